#include "server/jobs/task.h"

#include "server/log.h"
#include "server/metrics.h"
#include "server/notifier.h"
#include "server/webhooks/webhooks.h"

#include <stdlib.h>
#include <unistd.h>

enum { NEGLIGIBLE_BYTES = 16 << 20, MEMORY_CHECK_MICROSECONDS = 20000 };

const Field task_fields[] = {
    {"type", FIELD_TEXT, "The kind of job, such as identify or lqr.", .required = true},
    {"params", FIELD_OBJECT, "The type's parameters.", .fallback = "{}"},
    {"seed", FIELD_INTEGER, "Fixes every random draw. One is drawn if it is left out.", .min = 0,
     .max = INFINITY},
    {"timeout", FIELD_NUMBER, "Seconds that it may run; for a sweep, each of its runs.", .min = 0,
     .max = 1e9, .open = true},
    {"label", FIELD_TEXT, "Your own name for it, to filter lists by."},
    {"webhook", FIELD_TEXT, "A URL to POST to when it ends, on a host that the daemon allows."},
    {0},
};

static void note_progress(void *owner, double fraction) {
    Task *task = owner;
    if (fraction > task->progress)
        task->progress = fmin(fraction, 1);
}

const Task *task_current(void) {
    const Context *cx = context_current();
    return cx && cx->supervisor->progress == note_progress ? cx->supervisor->owner : NULL;
}

Task *task_new(Context *cx, Server *server, const char *id) {
    Task *task = heap_require(cx, malloc(sizeof *task));
    *task = (Task){
        .id = id ? id_from(id) : id_new("run"),
        .server = server,
        .supervisor = {server->pool, LANE_SHORT, (size_t)server->options.job_memory_mb << 20,
                       .progress = note_progress, .owner = task},
        .cx = {&task->supervisor},
        .host = store_host(server->store, id ? task->id.text : NULL),
        .started_at = NAN,
    };
    return task;
}

void task_free(void *task) {
    context_close(&((Task *)task)->cx);
    free(task);
}

void task_set_lane(Task *task, double expected_seconds) {
    task->in_pool.lane = task->supervisor.lane = expected_seconds < SHORT_JOB_SECONDS ? LANE_SHORT
                                                 : expected_seconds < MEDIUM_JOB_SECONDS
                                                     ? LANE_MEDIUM
                                                     : LANE_LONG;
}

bool task_is_tiny(const Task *task) {
    const Submission *submission = task->submission;
    return submission->demand.seconds < TINY_JOB_SECONDS && !submission->type->children;
}

static void read_request(Context *cx, void *request) {
    Task *task = cx->supervisor->owner;
    Params body = {cx, NULL, request_json(cx, request), ""};
    fields_check(cx, task_fields, body.json, "", NULL);
    const JobType *type = job_type_named(cx, param_text(body, "type"), "type");
    task->timeout = param_number_or(body, "timeout", 0);
    task->label = param_label(body, "label");
    if (param_has(body, "webhook")) {
        if (!task->host.job)
            param_fail(body, "webhook", "is for stored jobs. Submit this one to /v1/jobs.");
        webhooks_check(task->server->webhooks, body, "webhook");
        task->webhook = param_text(body, "webhook");
    }
    uint64_t seed = param_has(body, "seed") ? (uint64_t)param_int64(body, "seed") : seed_new();
    task->submission =
        submission_prepare(cx, &task->host.host, type, param_json(body, "params"), "params", seed);
    task_set_lane(task, task->submission->demand.seconds);
}

void task_read_request(Task *task, Request *request) {
    if (!context_try(&task->cx, read_request, request))
        fail_with(request->cx, &task->cx.error);
}

static void prepare_from_store(Context *cx, Task *task) {
    context_poll(cx);
    Rows found =
        store_select(cx, task->server->store,
                     SQL("SELECT type, seed, coalesce(timeout, 0), body FROM jobs, job_documents"
                         " WHERE id = ?1 AND job = ?1 AND kind = 'params'",
                         sql_text(task->id.text)));
    if (found.count == 0)
        records_fail_missing(cx, task->id.text);
    const SqlValue *row = found.row[0];
    const JobType *type = job_type_named(cx, row[0].text, "type");
    task->timeout = type->children ? 0 : row[2].real;
    task->submission =
        submission_prepare(cx, &task->host.host, type, json_parse(cx, sql_bytes(row[3])), "params",
                           (uint64_t)row[1].integer);
}

void task_require_result_size(Context *cx, size_t bytes) {
    if (bytes > MAX_RESULT_BYTES)
        fail(cx, ERROR_TOO_LARGE, "A result is limited to %d MB of JSON. Ask for less.",
             MAX_RESULT_BYTES >> 20);
}

static void make_result_storable(Context *cx, void *argument) {
    Task *task = argument;
    Bytes text = json_to_text(cx, task->ending.outcome.result);
    task_require_result_size(cx, text.size);
    store_host_finish(cx, &task->host);
    task->ending.result = text;
}

void task_make_storable(Task *task) {
    if (task->ending.outcome.result && !context_try(&task->cx, make_result_storable, task))
        task->ending.outcome = outcome_of_error(&task->cx.error);
}

void task_mark_started(Task *task) {
    task->started_at = time_now();
    if (task->parent && isnan(task->parent->started_at))
        task->parent->started_at = task->started_at;
}

void task_reset(Task *task) {
    context_close(&task->cx);
    task->host = store_host(task->server->store, task->id.text);
    task->started_at = NAN;
}

static void return_memory(void *argument) {
    const Task *task = argument;
    task->server->memory_promised -= task->memory_promised;
}

// Jobs that each fit could together get the daemon killed, and again at every restart.
static void wait_for_memory(Context *cx, Task *task) {
    Server *server = task->server;
    size_t total = (size_t)server->options.total_memory_mb << 20;
    size_t needed = (size_t)task->submission->demand.bytes;
    if (needed <= NEGLIGIBLE_BYTES)
        return;
    for (;; usleep(MEMORY_CHECK_MICROSECONDS)) {
        context_poll(cx);
        size_t others = server->memory_promised;
        if ((others == 0 || others + needed <= total) &&
            atomic_compare_exchange_strong(&server->memory_promised, &others, others + needed))
            break;
    }
    task->memory_promised = needed;
    context_defer(cx, return_memory, task);
}

static void get_ready(Context *cx, void *argument) {
    Task *task = argument;
    if (!task->submission)
        prepare_from_store(cx, task);
    wait_for_memory(cx, task);
    task_mark_started(task);
}

void task_run(Task *task) {
    Ending *ending = &task->ending;
    if (context_try(&task->cx, get_ready, task))
        ending->outcome = submission_run(task->submission,
                                         options_timeout(&task->server->options, task->timeout));
    else
        ending->outcome = outcome_of_error(&task->cx.error);
    ending->started_at = task->started_at;
    ending->progress = task->progress;
    ending->peak_bytes = task->supervisor.memory_peak;
    if (task->host.job)
        task_make_storable(task);
}

void task_record_ending(Context *cx, Db *db, void *argument) {
    const Task *task = argument;
    if (records_finish(cx, db, task->id.text, &task->ending) && task->ending.result.size > 0)
        store_host_publish(cx, db, &task->host);
}

void task_report_ending(const Task *task) {
    const Outcome *outcome = &task->ending.outcome;
    if (outcome->status == JOB_FAILED)
        log_line("info", "%s failed: %s", task->id.text, outcome->error.code);
    else
        log_line("info", "%s %s", task->id.text, job_status_names[outcome->status]);
    metrics_count_job(task->server->metrics, outcome->status, outcome->compute_seconds);
    notifier_announce(task->server->notifier, task->id.text);
}
