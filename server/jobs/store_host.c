#include "server/jobs/store_host.h"

#include "server/datasets/datasets.h"
#include "server/jobs/records.h"
#include "server/stamp.h"

typedef struct CreatedDataset {
    DatasetWriter *writer;
    Dataset dataset;
    struct CreatedDataset *next;
} CreatedDataset;

static StoreHost *self(const Host *host) {
    return (StoreHost *)host;
}

static Dataset open_dataset(Context *cx, const Host *host, const char *id) {
    return dataset_open(cx, self(host)->store, id);
}

static void read_dataset(Context *cx, const Host *host, const Dataset *dataset, int64_t first,
                         Matrix rows) {
    dataset_read(cx, self(host)->store, dataset, first, rows);
}

static Dataset create_dataset(Context *cx, const Host *host, const char *const *names,
                              int columns) {
    if (!self(host)->job)
        fail(cx, "creates_dataset", "This job creates a data set, so submit it to /v1/jobs.");
    CreatedDataset *created = NEW(cx, CreatedDataset);
    created->writer = dataset_writer_new(cx, self(host)->store);
    created->dataset = (Dataset){dataset_writer_id(created->writer), 0, columns, names,
                                 JSON_OF({"columns", json_strings(names, (size_t)columns)})};
    created->next = self(host)->created;
    self(host)->created = created;
    return created->dataset;
}

static void append_rows(Context *cx, const Host *host, Dataset *dataset, Matrix rows) {
    CreatedDataset *created = self(host)->created;
    while (strcmp(created->dataset.id, dataset->id) != 0)
        created = created->next;
    dataset_writer_append(cx, created->writer, rows);
    dataset->rows = created->dataset.rows += rows.rows;
}

void store_host_finish(Context *cx, const StoreHost *host) {
    for (const CreatedDataset *created = host->created; created; created = created->next) {
        json_t *kinds = json_array();
        for (int j = 0; j < created->dataset.columns; j++)
            json_array_append(kinds, json_string("number"));
        json_t *description =
            JSON_ADD(created->dataset.description, {"rows", json_integer(created->dataset.rows)},
                     {"kinds", kinds});
        dataset_writer_finish(cx, created->writer, arena_printf(cx, "from %s", host->job),
                              description, time_now());
    }
}

void store_host_publish(Context *cx, Db *db, const StoreHost *host) {
    for (const CreatedDataset *created = host->created; created; created = created->next)
        dataset_writer_publish(cx, db, created->writer);
}

static FinishedJob read_job(Context *cx, const Host *host, const char *id, bool with_params) {
    Rows found = store_select(
        cx, self(host)->store,
        SQL("SELECT type, status, seed,"
            " (SELECT body FROM job_documents WHERE job = ?1 AND kind = 'result'),"
            " (SELECT body FROM job_documents WHERE ?2 AND job = ?1 AND kind = 'params')"
            " FROM jobs WHERE id = ?1",
            sql_text(id), sql_int(with_params)));
    if (found.count == 0)
        records_fail_missing(cx, id);
    const SqlValue *row = found.row[0];
    if (records_status(row[1].text) <= JOB_RUNNING)
        fail(cx, ERROR_CONFLICT, "Job %s is still %s. Wait for it with GET /v1/jobs/%s?wait=60.",
             id, row[1].text, id);
    if (!row[3].text)
        fail(cx, "no_result", "Job %s has no result: its status is %s.", id, row[1].text);
    return (FinishedJob){row[0].text, (uint64_t)row[2].integer,
                         with_params ? json_parse(cx, sql_bytes(row[4])) : NULL,
                         json_parse(cx, sql_bytes(row[3]))};
}

static json_t *list_children(Context *cx, const Host *host) {
    Rows rows =
        store_select(cx, self(host)->store,
                     SQL("SELECT id, status, error FROM jobs WHERE parent = ? ORDER BY position",
                         sql_text(self(host)->job)));
    json_t *children = json_array();
    for (int i = 0; i < rows.count; i++) {
        const SqlValue *row = rows.row[i];
        json_array_append(
            children,
            JSON_OF({"id", json_string(row[0].text)}, {"status", json_string(row[1].text)},
                    {"error", row[2].text ? json_parse(cx, sql_bytes(row[2])) : NULL}));
    }
    return children;
}

typedef struct {
    const char *job;
    Bytes state;
} Checkpoint;

static void write_checkpoint(Context *cx, Db *db, void *argument) {
    const Checkpoint *checkpoint = argument;
    records_save_checkpoint(cx, db, checkpoint->job, checkpoint->state);
}

static void save_checkpoint(Context *cx, const Host *host, Bytes state) {
    (void)cx;
    Checkpoint checkpoint = {self(host)->job, state};
    if (checkpoint.job)
        records_commit_checkpoint(self(host)->store, checkpoint.job, write_checkpoint, &checkpoint);
}

static void read_checkpoint(Context *cx, Db *db, void *argument) {
    Checkpoint *checkpoint = argument;
    checkpoint->state = records_document(cx, db, checkpoint->job, "checkpoint");
}

static Bytes load_checkpoint(Context *cx, const Host *host) {
    Checkpoint checkpoint = {self(host)->job};
    if (checkpoint.job)
        store_read(cx, self(host)->store, read_checkpoint, &checkpoint);
    return checkpoint.state;
}

StoreHost store_host(Store *store, const char *job) {
    return (StoreHost){{open_dataset, read_dataset, create_dataset, append_rows, read_job,
                        list_children, save_checkpoint, load_checkpoint},
                       store,
                       job};
}
