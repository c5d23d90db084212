// /v1/jobs and /v1/run
#include "server/routes.h"

#include "server/http/page.h"
#include "server/jobs/handlers.h"
#include "server/jobs/scheduler.h"
#include "server/jobs/view.h"
#include "server/webhooks/webhooks.h"

#define CANCEL_WAIT_SECONDS 5.0

static const Field wait_query[] = {
    {"wait", FIELD_NUMBER, "Seconds to wait for the job to end before answering.", .fallback = "0",
     .min = 0, .max = 86400},
    {0},
};

static const Field list_query[] = {
    {"status", FIELD_TEXT, "Only jobs with this status.", .choices = job_status_names},
    {"type", FIELD_TEXT, "Only jobs of this type."},
    {"label", FIELD_TEXT, "Only jobs with this label."},
    {"parent", FIELD_TEXT, "Only the runs of this sweep."},
    PAGE_FIELDS,
    {0},
};

static SqlValue filter(const Request *request, const char *name) {
    return sql_text(param_text_or(request->query, name, NULL));
}

static void list(Request *request) {
    if (param_has(request->query, "type"))
        job_type_named(request->cx, param_text(request->query, "type"), "type");
    Rows rows = store_select(
        request->cx, request->server->store,
        SQL(SELECT_JOBS " WHERE position < ?1 AND (?3 IS NULL OR status = ?3)"
                        " AND (?4 IS NULL OR type = ?4) AND (?5 IS NULL OR label = ?5)"
                        " AND (?6 IS NULL OR parent = ?6) ORDER BY position DESC LIMIT ?2",
            page_before(request), page_limit(request), filter(request, "status"),
            filter(request, "type"), filter(request, "label"), filter(request, "parent")));
    reply_page(request, rows, job_summary);
}

static void show(Request *request) {
    jobs_answer_after(request, request->path_values[0], param_number(request->query, "wait"),
                      ANSWER_AS_QUERY);
}

static void cancel(Request *request) {
    const char *id = request->path_values[0];
    Store *store = request->server->store;
    // First in memory, so that a job can be stopped even when the disk is full.
    scheduler_cancel(request->server->scheduler, id);
    store_run(request->cx, store,
              SQL("UPDATE jobs SET cancel_requested = 1"
                  " WHERE (id = ?1 OR parent = ?1) AND finished_at IS NULL",
                  sql_text(id)));
    scheduler_cancel(request->server->scheduler, id); // in case it was being taken in just now
    jobs_answer_after(request, id, CANCEL_WAIT_SECONDS, ANSWER_AS_QUERY);
}

static void delete_row(Context *cx, Db *db, void *id) {
    records_delete(cx, db, id);
}

static void delete_job(Request *request) {
    store_write(request->cx, request->server->store, delete_row, (void *)request->path_values[0]);
    reply_bytes(request, 204, NULL, (Bytes){0});
}

static void export(Request *request) {
    Context *cx = request->cx;
    StoreHost host = store_host(request->server->store, NULL);
    FinishedJob finished = host.host.job_read(cx, &host.host, request->path_values[0], true);
    const JobType *type = job_type_named(cx, finished.type, "type");
    if (!type->export)
        fail(cx, "not_exportable", "A job of type %s has nothing to export.", type->name);
    int format = param_choice(request->query, "format", type->export_formats);
    Job job = {cx, &host.host, {cx, &host.host, finished.params, "params"}, finished.seed};
    Text program = {.cx = cx};
    type->export(&job, (Params){cx, &host.host, finished.result, "result"},
                 type->export_formats[format], &program);
    reply_bytes(request, 200, "text/plain; charset=utf-8", (Bytes){program.data, program.size});
}

const Route job_routes[] = {
    {"POST", "/v1/jobs", "Submit a job.", jobs_submit, wait_query, .status = 201,
     .body_schema = job_request_schema, .reply_schema = job_schema, .idempotent = true,
     .may_be_unfinished = true, .numerical = true},
    {"POST", "/v1/run", "Run a job and answer with its result, storing nothing.", jobs_run_unstored,
     .body_schema = job_request_schema, .reply_schema = job_run_schema, .numerical = true},
    {"GET", "/v1/jobs", "List jobs.", list, list_query, .reply = PAGE_OF(job_summary_fields)},
    {"GET", "/v1/jobs/{id}", "Get a job, with its result once it has one.", show, wait_query,
     .reply_schema = job_schema},
    {"DELETE", "/v1/jobs/{id}", "Delete a job that has ended, and a sweep's runs with it.",
     delete_job, .status = 204},
    {"POST", "/v1/jobs/{id}/cancel", "Stop a job. One that has ended stays as it is.", cancel,
     .reply_schema = job_schema},
    {"GET", "/v1/jobs/{id}/events", "Follow a job: `progress` events, then one `done`.",
     jobs_stream_events, .media_type = "text/event-stream"},
    {"GET", "/v1/jobs/{id}/webhook", "See whether a job's webhook was delivered.", webhooks_show,
     .reply = webhook_fields},
    {"GET", "/v1/jobs/{id}/export", "Get a controller or policy as a program.", export,
     (const Field[]){{"format", FIELD_TEXT, "c, python or matlab.", .fallback = "\"c\""}, {0}},
     .media_type = "text/plain", .numerical = true},
    {0},
};
