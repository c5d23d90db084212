#include "server/jobs/view.h"

#include "api/problem.h"
#include "server/jobs/scheduler.h"
#include "server/openapi.h"

enum {
    ID = 1,
    TYPE,
    STATUS,
    SEED,
    TIMEOUT,
    LABEL,
    PARENT,
    PROGRESS,
    ERROR,
    COMPUTE_SECONDS,
    PEAK_BYTES,
    CREATED_AT,
    STARTED_AT,
    FINISHED_AT
};

const Field job_summary_fields[] = {
    {"id", FIELD_TEXT, "What other requests call it."},
    {"type", FIELD_TEXT, "The kind of job."},
    {"status", FIELD_TEXT, "Where it stands.", .choices = job_status_names},
    {"progress", FIELD_NUMBER, "The share that is done, from 0 to 1."},
    {"seed", FIELD_INTEGER, "As given, or as drawn."},
    {"timeout", FIELD_NUMBER, "As given."},
    {"label", FIELD_TEXT, "As given."},
    {"parent", FIELD_TEXT, "The sweep that it belongs to."},
    {"created_at", FIELD_TEXT, "When it was submitted."},
    {"started_at", FIELD_TEXT, "When it first ran."},
    {"finished_at", FIELD_TEXT, "When it ended."},
    {"compute_seconds", FIELD_NUMBER, "The wall time of the engine call."},
    {"peak_bytes", FIELD_INTEGER, "The most memory that it held."},
    {"error", FIELD_OBJECT, "Why it failed.", .fields = problem_fields},
    {0},
};

static json_t *text_if_any(SqlValue value) {
    return value.text ? json_string(value.text) : NULL;
}

static json_t *summarise(Context *cx, const SqlValue *row, Activity activity) {
    JobStatus status = records_status(row[STATUS].text);
    double progress = row[PROGRESS].real, started_at = row[STARTED_AT].real;
    if (status <= JOB_RUNNING) {
        status = isnan(activity.started_at) ? JOB_QUEUED : JOB_RUNNING;
        progress = activity.progress;
        started_at = fmin(started_at, activity.started_at);
    }
    return JSON_OF(
        {"id", json_string(row[ID].text)}, {"type", json_string(row[TYPE].text)},
        {"status", json_string(job_status_names[status])}, {"progress", json_double(progress)},
        {"seed", json_integer(row[SEED].integer)},
        {"timeout", row[TIMEOUT].type ? json_double(row[TIMEOUT].real) : NULL},
        {"label", text_if_any(row[LABEL])}, {"parent", text_if_any(row[PARENT])},
        {"created_at", json_time(row[CREATED_AT].real)}, {"started_at", json_time(started_at)},
        {"finished_at", json_time(row[FINISHED_AT].real)},
        {"compute_seconds", json_double(row[COMPUTE_SECONDS].real)},
        {"peak_bytes", row[PEAK_BYTES].type ? json_integer(row[PEAK_BYTES].integer) : NULL},
        {"error", row[ERROR].text ? json_parse(cx, sql_bytes(row[ERROR])) : NULL});
}

json_t *job_summary(Request *request, const SqlValue *row) {
    return summarise(request->cx, row,
                     scheduler_activity(request->server->scheduler, row[ID].text));
}

json_t *job_summary_of(Request *request, const char *id) {
    // In this order, a job that ends in between is not shown as queued again.
    Activity activity = scheduler_activity(request->server->scheduler, id);
    Rows found = store_select(request->cx, request->server->store,
                              SQL(SELECT_JOBS " WHERE id = ?", sql_text(id)));
    if (found.count == 0)
        records_fail_missing(request->cx, id);
    return summarise(request->cx, found.row[0], activity);
}

JobStatus job_status_of(const json_t *summary) {
    return records_status(json_string_value(json_object_get(summary, "status")));
}

typedef struct {
    const char *id;
    bool ended;
    Bytes params, result;
} Documents;

static void read_documents(Context *cx, Db *db, void *argument) {
    Documents *documents = argument;
    documents->params = records_document(cx, db, documents->id, "echo");
    if (documents->params.size == 0)
        documents->params = records_document(cx, db, documents->id, "params");
    if (documents->params.size == 0)
        records_fail_missing(cx, documents->id);
    if (documents->ended)
        documents->result = records_document(cx, db, documents->id, "result");
}

// Stored text goes out as it is, unless its matrices are wanted in another form.
Bytes job_text(Request *request, const json_t *summary) {
    Documents documents = {json_string_value(json_object_get(summary, "id")),
                           job_status_of(summary) > JOB_RUNNING};
    store_read(request->cx, request->server->store, read_documents, &documents);
    Text text = {.cx = request->cx};
    text_reserve(&text, documents.params.size + documents.result.size + 2048);
    json_write(&text, summary, MATRICES_AS_ROWS);
    text.size--; // reopens the object
    text_put(&text, ",\"params\":");
    text_append(&text, documents.params.data, documents.params.size);
    if (documents.result.size > 0)
        text_put(&text, ",\"result\":");
    if (documents.result.size > 0 && request->matrices != MATRICES_AS_ROWS)
        json_write(&text, json_parse(request->cx, documents.result), request->matrices);
    else
        text_append(&text, documents.result.data, documents.result.size);
    text_put(&text, "}\n");
    return (Bytes){text.data, text.size};
}

static json_t *schema_of(Context *cx, const JobType *type, const char *part) {
    return openapi_reference(arena_printf(cx, "%s.%s", type->name, part));
}

// Makes the member `part` of an object depend on its `type`.
static json_t *by_type(Context *cx, json_t *schema, const char *part) {
    json_t *cases = json_array();
    for (size_t i = 0; i < job_type_count; i++)
        json_array_append(cases,
                          json_pack("{s{s{ss}sO}}", "properties", "type", "const",
                                    job_types[i]->name, part, schema_of(cx, job_types[i], part)));
    return JSON_ADD(schema, {"oneOf", cases});
}

json_t *job_request_schema(Context *cx, const Route *route) {
    (void)route;
    return by_type(cx, fields_schema(cx, task_fields, SCHEMA_OF_REQUEST), "params");
}

json_t *job_schema(Context *cx, const Route *route) {
    (void)route;
    json_t *schema = fields_schema(cx, job_summary_fields, SCHEMA_OF_REPLY);
    JSON_ADD(json_object_get(schema, "properties"),
             {"params", json_pack("{ssss}", "type", "object", "description",
                                  "With their defaults, and with bulky values summarised.")},
             {"result", json_pack("{ss}", "type", "object")});
    return by_type(cx, schema, "result");
}

json_t *job_run_schema(Context *cx, const Route *route) {
    (void)route;
    static const Field fields[] = {
        {"type", FIELD_TEXT, "The kind of job."},
        {"seed", FIELD_INTEGER, "As given, or as drawn."},
        {"compute_seconds", FIELD_NUMBER, "The wall time of the engine call."},
        {"peak_bytes", FIELD_INTEGER, "The most memory that it held."},
        {"result", FIELD_OBJECT, "What the job found."},
        {0},
    };
    return by_type(cx, fields_schema(cx, fields, SCHEMA_OF_REPLY), "result");
}
