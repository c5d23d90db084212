// /v1/datasets
#include "server/routes.h"

#include "api/formats/table.h"
#include "server/datasets/datasets.h"
#include "server/http/idempotency.h"
#include "server/http/page.h"
#include "server/stamp.h"

enum { DOWNLOAD_VALUES = 1 << 15 };

static const Field dataset_fields[] = {
    {"id", FIELD_TEXT, "What jobs call it."},
    {"name", FIELD_TEXT, "As given at the upload."},
    {"columns", FIELD_TEXT, "The names of its columns.", LIST},
    {"rows", FIELD_INTEGER, "How many rows it has."},
    {"kinds", FIELD_TEXT, "Per column: number, time or text.", LIST},
    {"units", FIELD_TEXT, "Per column, if the file has a line of units.", LIST},
    {"first_line", FIELD_INTEGER, "The line of the file on which the rows begin."},
    {"times", FIELD_OBJECT, "Per time column: what its seconds count from, and how it is written."},
    {"created_at", FIELD_TEXT, "When it was stored."},
    {"compute_seconds", FIELD_NUMBER, "In reply to an upload: the time spent parsing."},
    {0},
};

static json_t *describe(const char *id, const char *name, json_t *description, double created_at) {
    json_t *dataset =
        JSON_OF({"id", json_string(id)}, {"name", name ? json_string(name) : json_null()});
    json_object_update(dataset, description);
    return JSON_ADD(dataset, {"created_at", json_time(created_at)});
}

typedef struct {
    Request *request;
    const char *name;
    TableReader *reader;
    DatasetWriter *writer;
    double parsing_seconds;
    Bytes reply;
} Upload;

static void store_rows(Context *cx, void *target, Matrix rows) {
    Upload *upload = target;
    double start = clock_seconds();
    dataset_writer_append(cx, upload->writer, rows);
    upload->parsing_seconds -= clock_seconds() - start;
}

static void receive_piece(Request *request) {
    Upload *upload = request->state;
    if (!upload) {
        upload = request->state = NEW(request->cx, Upload);
        upload->request = request;
        upload->name = param_label(request->query, "name");
        upload->writer = dataset_writer_new(request->cx, request->server->store);
        upload->reader = table_reader_new(request->cx, (TableSink){store_rows, upload});
    }
    double start = clock_seconds();
    if (request->bytes.size > 0)
        table_reader_feed(upload->reader, request->bytes);
    upload->parsing_seconds += clock_seconds() - start;
}

static void publish(Context *cx, Db *db, void *argument) {
    const Upload *upload = argument;
    dataset_writer_publish(cx, db, upload->writer);
    idempotency_record(cx, db, upload->request, 201, upload->reply);
}

static void finish_upload(Request *request) {
    Context *cx = request->cx;
    Upload *upload = request->state;
    if (idempotency_replayed(request))
        return;
    double start = clock_seconds(), now = time_now();
    json_t *description = table_reader_finish(upload->reader);
    upload->parsing_seconds += clock_seconds() - start;
    dataset_writer_finish(cx, upload->writer, upload->name, description, now);

    const char *id = dataset_writer_id(upload->writer);
    json_t *dataset = describe(id, upload->name, description, now);
    upload->reply = reply_text(
        request, JSON_ADD(dataset, {"compute_seconds", json_double(upload->parsing_seconds)}));
    store_write(cx, request->server->store, publish, upload);
    reply_header(request, "Location", arena_printf(cx, "/v1/datasets/%s", id));
    reply_bytes(request, 201, "application/json", upload->reply);
}

#define SELECT_DATASETS "SELECT position, id, name, description, created_at FROM datasets"

static json_t *describe_row(Request *request, const SqlValue *row) {
    return describe(row[1].text, row[2].text, json_parse(request->cx, sql_bytes(row[3])),
                    row[4].real);
}

static void list(Request *request) {
    Rows rows =
        store_select(request->cx, request->server->store,
                     SQL(SELECT_DATASETS " WHERE position < ? ORDER BY position DESC LIMIT ?",
                         page_before(request), page_limit(request)));
    reply_page(request, rows, describe_row);
}

static void show(Request *request) {
    const char *id = request->path_values[0];
    Rows rows = store_select(request->cx, request->server->store,
                             SQL(SELECT_DATASETS " WHERE id = ?", sql_text(id)));
    if (rows.count == 0)
        dataset_fail_missing(request->cx, id);
    reply_json(request, 200, describe_row(request, rows.row[0]));
}

static void delete_dataset(Request *request) {
    dataset_delete(request->cx, request->server->store, request->path_values[0]);
    reply_bytes(request, 204, NULL, (Bytes){0});
}

typedef struct {
    Dataset dataset;
    int64_t next_row;
    bool header_sent;
} Download;

static void send_rows(Request *request) {
    Download *download = request->state;
    const Dataset *dataset = &download->dataset;
    Text text = {.cx = request->cx};
    if (!download->header_sent)
        table_write_header(&text, dataset->description);
    download->header_sent = true;
    int count =
        (int)MIN(dataset->rows - download->next_row, DOWNLOAD_VALUES / dataset->columns + 1);
    Matrix rows = mat_uninitialized(request->cx, count, dataset->columns);
    dataset_read(request->cx, request->server->store, dataset, download->next_row, rows);
    download->next_row += count;
    table_write_rows(&text, dataset->description, rows);
    reply_piece(request, (Bytes){text.data, text.size});
}

static void download(Request *request) {
    Download *state = request->state = NEW(request->cx, Download);
    state->dataset = dataset_open(request->cx, request->server->store, request->path_values[0]);
    reply_stream(request, "text/csv; charset=utf-8", send_rows);
}

static json_t *upload_schema(Context *cx, const Route *route) {
    (void)cx, (void)route;
    return JSON_OF(
        {"description", json_string("Delimited text, a .npy array, or JSON {columns, rows}; "
                                    "as the whole body, or as the one file of a form.")});
}

const Route dataset_routes[] = {
    {"POST", "/v1/datasets", "Upload a data set.", finish_upload,
     .query = (const Field[]){{"name", FIELD_TEXT, "A name to know it by."}, {0}},
     .reply = dataset_fields, .status = 201, .body_schema = upload_schema, .receive = receive_piece,
     .idempotent = true},
    {"GET", "/v1/datasets", "List data sets.", list, .query = (const Field[]){PAGE_FIELDS, {0}},
     .reply = PAGE_OF(dataset_fields)},
    {"GET", "/v1/datasets/{id}", "Describe a data set.", show, .reply = dataset_fields},
    {"DELETE", "/v1/datasets/{id}", "Delete a data set that no unfinished job needs.",
     delete_dataset, .status = 204},
    {"GET", "/v1/datasets/{id}/data", "Download a data set as CSV.", download,
     .media_type = "text/csv"},
    {0},
};
