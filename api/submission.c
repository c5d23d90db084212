#include "api/submission.h"

#include <stdio.h>

// An echo keeps a matrix up to about 32 x 32, and text up to a page.
enum { BULKY_VALUES = 1100, BULKY_TEXT = 2048 };

const char *const job_status_names[] = {"queued", "running",   "succeeded",
                                        "failed", "cancelled", NULL};

typedef struct {
    const Host *host;
    const char *id;
} Probe;

static void probe_dataset(Context *cx, void *argument) {
    const Probe *probe = argument;
    probe->host->dataset_open(cx, probe->host, probe->id);
}

static void probe_job(Context *cx, void *argument) {
    const Probe *probe = argument;
    probe->host->job_read(cx, probe->host, probe->id, false);
}

// Storage does not know which field named an id, so after a failure each is tried in turn.
static void blame_reference(Context *cx, const Host *host, json_t *references, ContextBody *probe) {
    size_t i;
    json_t *reference;
    json_array_foreach (references, i, reference) {
        const char *id = json_string_value(json_object_get(reference, "id"));
        if (context_attempt(cx, probe, &(Probe){host, id}))
            continue;
        Error error = cx->error;
        fail_field(cx, json_string_value(json_object_get(reference, "field")),
                   error_is(&error, ERROR_NOT_FOUND) ? "unknown_id" : error.code, "%s",
                   error.detail);
    }
}

static void prepare(Context *cx, void *argument) {
    (void)cx;
    Submission *submission = argument;
    submission->prepared = submission->type->prepare(&submission->job, &submission->demand);
}

Submission *submission_prepare(Context *cx, const Host *host, const JobType *type, json_t *params,
                               const char *path, uint64_t seed) {
    Submission *submission = NEW(cx, Submission);
    *submission = (Submission){type, {cx, host, {cx, host, params, path}, seed}};
    References *references = &submission->job.references;
    fields_check(cx, type->params, params, path, references);
    if (!context_attempt(cx, prepare, submission)) {
        Error error = cx->error;
        if (!*error.field) {
            blame_reference(cx, host, references->datasets, probe_dataset);
            blame_reference(cx, host, references->jobs, probe_job);
        }
        fail_with(cx, &error);
    }
    size_t limit = cx->supervisor->memory_limit;
    if (limit > 0 && !(submission->demand.bytes <= (double)limit))
        fail(cx, ERROR_TOO_LARGE,
             "This job would need about %.0f MB, and one job's memory is limited to %zu MB "
             "(--job-memory). Ask for less.",
             submission->demand.bytes / (1 << 20), limit >> 20);
    return submission;
}

// Stops counting once it is past `enough`.
static size_t count_values(json_t *value, size_t enough) {
    size_t count = 1;
    for (size_t i = 0; i < json_array_size(value) && count <= enough; i++)
        count += count_values(json_array_get(value, i), enough - count);
    for (void *at = json_object_iter(value); at && count <= enough;
         at = json_object_iter_next(value, at))
        count += count_values(json_object_iter_value(at), enough - count);
    return count;
}

static json_t *omitted_matrix(size_t rows, size_t cols) {
    return JSON_OF({"omitted", cols ? json_sprintf("%zu x %zu entries", rows, cols)
                                    : json_sprintf("%zu entries", rows)});
}

static json_t *echo_packed(json_t *matrix, const json_t *shape) {
    size_t rows = (size_t)json_integer_value(json_array_get(shape, 0));
    size_t cols = (size_t)json_integer_value(json_array_get(shape, 1));
    return rows * MAX(cols, 1) > BULKY_VALUES ? omitted_matrix(rows, cols) : matrix;
}

json_t *submission_echo(json_t *params) {
    const json_t *shape = json_object_get(params, "shape");
    if (json_is_array(shape) && json_is_string(json_object_get(params, "base64")))
        return echo_packed(params, shape);
    if (json_string_length(params) > BULKY_TEXT)
        return JSON_OF({"omitted", json_sprintf("%zu bytes of text", json_string_length(params))});
    if (json_is_array(params) && count_values(params, BULKY_VALUES) > BULKY_VALUES)
        return omitted_matrix(json_array_size(params), json_array_size(json_array_get(params, 0)));
    if (json_object_size(params) > BULKY_VALUES)
        return JSON_OF({"omitted", json_sprintf("%zu members", json_object_size(params))});
    json_t *echo = params, *member;
    const char *key;
    json_object_foreach (params, key, member) {
        json_t *summary = submission_echo(member);
        if (summary == member)
            continue;
        echo = echo == params ? json_copy(params) : echo;
        json_object_set(echo, key, summary);
    }
    return echo;
}

Outcome outcome_of_error(const Error *error) {
    JobStatus status = error_is(error, ERROR_CANCELLED) ? JOB_CANCELLED : JOB_FAILED;
    return (Outcome){status, NULL, *error, NAN};
}

typedef struct {
    Submission *submission;
    json_t *result;
} Run;

static void run(Context *cx, void *argument) {
    Run *work = argument;
    context_poll(cx);
    work->result = work->submission->type->run(&work->submission->job, work->submission->prepared);
    context_poll(cx); // a job that caught its cancel has a result, but did not succeed
}

Outcome submission_run(Submission *submission, double timeout) {
    Context *cx = submission->job.cx;
    double start = clock_seconds();
    cx->supervisor->deadline = timeout > 0 ? start + timeout : 0;
    Run work = {submission};
    Outcome outcome = {JOB_SUCCEEDED};
    if (!context_try(cx, run, &work))
        outcome = outcome_of_error(&cx->error);
    cx->supervisor->deadline = 0;
    outcome.result = work.result;
    outcome.compute_seconds = clock_seconds() - start;
    return outcome;
}
