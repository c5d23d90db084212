// All that a job may ask of storage. The daemon implements it on SQLite.
//
// A function that cannot do its work fails through `cx`. What a job writes becomes visible together
// with its result, or never.
#pragma once

#include "api/json.h"

typedef struct {
    const char *id;
    int64_t rows;
    int columns;
    const char *const *names; // NULL-terminated
    json_t *description;      // as `table_reader_finish` made it
} Dataset;

typedef struct {
    const char *type;
    uint64_t seed;
    json_t *params, *result; // `params` is NULL unless it was asked for
} FinishedJob;

typedef struct Host Host;
struct Host {
    Dataset (*dataset_open)(Context *cx, const Host *host, const char *id);
    // Fills `rows`, which has all the columns, from row `first` on. An empty cell is NaN. Any
    // thread may call it; about a megabyte at a time is fastest.
    void (*dataset_read)(Context *cx, const Host *host, const Dataset *dataset, int64_t first,
                         Matrix rows);
    // A new, empty data set. `dataset_append` adds to it, and counts the rows in `dataset`.
    Dataset (*dataset_create)(Context *cx, const Host *host, const char *const *names, int columns);
    void (*dataset_append)(Context *cx, const Host *host, Dataset *dataset, Matrix rows);

    FinishedJob (*job_read)(Context *cx, const Host *host, const char *id, bool with_params);
    // The running job's children, in order, as [{id, status, error}].
    json_t *(*job_children)(Context *cx, const Host *host);

    // Durable on return. After a restart the job runs again, and `checkpoint_load` gives it the
    // last bytes saved; their size is 0 if there are none. A job that is not stored saves nothing,
    // and a checkpoint that the disk cannot take is skipped.
    void (*checkpoint_save)(Context *cx, const Host *host, Bytes state);
    Bytes (*checkpoint_load)(Context *cx, const Host *host);
};
