// Jobs as rows of the database. What takes a Db runs inside a write or a read.
#pragma once

#include "api/submission.h"
#include "server/store/store.h"

typedef struct {
    const char *id, *type, *label, *parent;
    uint64_t seed;
    double timeout; // 0 for none
    double expected_seconds;
    Bytes params;
    Bytes echo; // empty when it is the same
} NewJob;

// Writes `params` and their echo as text.
void records_set_params(Context *cx, NewJob *job, json_t *params);
void records_insert(Context *cx, Db *db, const NewJob *job);
// Fails if something named has been deleted since it was read.
void records_pin(Context *cx, Db *db, const char *id, References references);
// Fails with ERROR_CONFLICT if an unfinished job needs the data set or job, or a child of it.
void records_require_unpinned(Context *cx, Db *db, const char *target);

void records_mark_running(Context *cx, Db *db, const char *id, double started_at);
void records_save_checkpoint(Context *cx, Db *db, const char *id, Bytes state);
// Commits a write that calls the above. Its failure is only logged: it must not end the job.
bool records_commit_checkpoint(Store *store, const char *id, StoreBody *save, void *argument);

typedef struct {
    Outcome outcome;
    Bytes result; // the outcome's, as text
    double progress, started_at;
    size_t peak_bytes;
} Ending;

// Does nothing, and returns false, if the job has already ended.
bool records_finish(Context *cx, Db *db, const char *id, const Ending *ending);
// Fails with ERROR_CONFLICT unless the job has ended and no other needs it.
void records_delete(Context *cx, Db *db, const char *id);

// Empty if the job has none of that kind.
Bytes records_document(Context *cx, Db *db, const char *id, const char *kind);
JobStatus records_status(const char *name);
_Noreturn void records_fail_missing(Context *cx, const char *id);
