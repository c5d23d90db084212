// Data sets in the database: a row that describes each, and its numbers in chunks.
#pragma once

#include "api/host.h"
#include "server/store/store.h"

_Noreturn void dataset_fail_missing(Context *cx, const char *id);

Dataset dataset_open(Context *cx, Store *store, const char *id);
void dataset_read(Context *cx, Store *store, const Dataset *dataset, int64_t first, Matrix rows);
// Fails with ERROR_CONFLICT while a job needs it. The space is freed in the background.
void dataset_delete(Context *cx, Store *store, const char *id);
// Removes what an earlier run left half written or half deleted. Call it before any writer exists.
void datasets_remove_orphans(Context *cx, Store *store);

// A data set being written. Nobody sees it until it is published; if `cx` closes first, or the
// publishing write fails, it is removed.
typedef struct DatasetWriter DatasetWriter;

DatasetWriter *dataset_writer_new(Context *cx, Store *store);
const char *dataset_writer_id(const DatasetWriter *writer);
void dataset_writer_append(Context *cx, DatasetWriter *writer, Matrix rows);
// Waits for the chunks that are queued. `description` loses its labels, which are stored apart.
void dataset_writer_finish(Context *cx, DatasetWriter *writer, const char *name,
                           json_t *description, double created_at);
// Call inside a write, after `dataset_writer_finish`.
void dataset_writer_publish(Context *cx, Db *db, const DatasetWriter *writer);
