// What a worker reads for a job: data sets and earlier results, as api/host.h gives them.
#include "server/routes.h"

#include "server/cluster/protocol.h"
#include "server/datasets/datasets.h"
#include "server/jobs/store_host.h"

static Dataset dataset_named(const Request *request) {
    return dataset_open(request->cx, request->server->store, request->path_values[0]);
}

static void describe_dataset(Request *request) {
    reply_json(request, 200, JSON_OF({"description", dataset_named(request).description}));
}

static void send_rows(Request *request) {
    Dataset dataset = dataset_named(request);
    int64_t first = param_int64(request->query, "first");
    int64_t most = MIN(dataset.rows - first, protocol_rows_per_call(dataset.columns));
    int count = param_int(request->query, "count");
    if (count > most)
        param_fail(request->query, "count", "is limited to %ld from that row.", MAX(most, 0));
    Matrix rows = mat_uninitialized(request->cx, count, dataset.columns);
    dataset_read(request->cx, request->server->store, &dataset, first, rows);
    reply_bytes(request, 200, "application/octet-stream",
                (Bytes){rows.data, mat_size(rows) * sizeof(double)});
}

static void send_result(Request *request) {
    StoreHost host = store_host(request->server->store, NULL);
    FinishedJob job = host.host.job_read(request->cx, &host.host, request->path_values[0],
                                         param_bool(request->query, "params"));
    reply_json(request, 200,
               JSON_OF({"type", json_string(job.type)},
                       {"seed", json_integer((json_int_t)job.seed)}, {"params", job.params},
                       {"result", job.result}));
}

static const Field description_fields[] = {
    {"description", FIELD_OBJECT, "Its columns, rows and labels."},
    {0},
};

static const Field span_query[] = {
    {"first", FIELD_INTEGER, "The first row.", .required = true, .min = 0, .max = INFINITY},
    {"count", FIELD_INTEGER, "How many: a megabyte at most.", .required = true, .min = 1,
     .max = 1e9},
    {0},
};

static const Field result_query[] = {
    {"params", FIELD_BOOLEAN, "Whether to send its params too.", .fallback = "false"},
    {0},
};

static const Field result_fields[] = {
    {"type", FIELD_TEXT, "The job's type."},
    {"seed", FIELD_INTEGER, "Its seed."},
    {"params", FIELD_OBJECT, "Its params, whole."},
    {"result", FIELD_OBJECT, "Its result."},
    {0},
};

const Route input_routes[] = {
    {"GET", WORK_PATH "/datasets/{id}", "For workers: open a data set.", describe_dataset,
     .reply = description_fields, .privileged = true},
    {"GET", WORK_PATH "/datasets/{id}/rows", "For workers: read rows, as little-endian doubles.",
     send_rows, span_query, .quiet = true, .media_type = "application/octet-stream",
     .privileged = true},
    {"GET", WORK_PATH "/results/{id}", "For workers: read a job that has ended.", send_result,
     result_query, .reply = result_fields, .privileged = true},
    {0},
};
