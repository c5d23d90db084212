// The tables of migrations/002_live.sql. Functions that take a `Db` belong inside a write.
#pragma once

#include "api/live/live.h"
#include "server/stamp.h"
#include "server/store/store.h"

// A resource's row.
typedef struct {
    int64_t position;
    Id id;
    const char *type, *label;
    uint64_t seed;
    double created;
    int64_t sequence;
} Entry;

#define ENTRY_COLUMNS "position, id, type, label, seed, created, sequence"
Entry journal_entry(const SqlValue *row);

static inline bool entry_is_market(const Entry *entry) {
    return strcmp(entry->type, market_type.name) == 0;
}

// A learner's `params`, as they are echoed. Kinds from 0 up are the types' own.
#define PARAMS_RECORD ((RecordKey){.kind = -1})

typedef struct {
    Entry entry;
    Bytes snapshot;
    Rows events; // in order, one blob each
} Stored;

// False if there is no such resource.
bool journal_load(Context *cx, Store *store, const char *id, Stored *stored);
Bytes journal_read_record(Context *cx, Store *store, int64_t position, RecordKey key);

// Returns the new resource's position.
int64_t journal_create(Context *cx, Db *db, const Entry *entry);
// Fails unless the last change stored is `from`. So when a change is lost, all that were decided on
// top of it are refused.
void journal_advance(Context *cx, Db *db, int64_t position, int64_t from, int64_t to);
void journal_add_event(Context *cx, Db *db, int64_t position, int64_t sequence, Bytes event);
void journal_write_record(Context *cx, Db *db, int64_t position, RecordKey key, Bytes value);
// Replaces the snapshot, and drops the events that it covers.
void journal_write_snapshot(Context *cx, Db *db, int64_t position, int64_t sequence, Bytes state);
// The same a piece at a time, as bulk writes that hold up nobody else.
void journal_stream_snapshot(Context *cx, Store *store, int64_t position, int64_t sequence,
                             Bytes state);

// False if no market, or no learner, has that id.
bool journal_delete(Context *cx, Store *store, const char *id, bool market);
// Removes what deleted resources left behind, as bulk writes.
void journal_purge(Context *cx, Store *store);
