#include "server/worker/assignment.h"

#include "api/problem.h"
#include "server/cluster/protocol.h"
#include "server/jobs/task.h"
#include "server/log.h"

#include <stdlib.h>

static void note_progress(void *owner, double fraction) {
    Assignment *assignment = owner;
    if (fraction > assignment->progress)
        assignment->progress = fmin(fraction, 1);
}

const Assignment *assignment_current(void) {
    const Context *cx = context_current();
    return cx && cx->supervisor->progress == note_progress ? cx->supervisor->owner : NULL;
}

typedef struct {
    Link *link;
    const char *path, *worker;
    Params grant;
} Claim;

static void send_claim(Context *cx, void *argument) {
    Claim *claim = argument;
    claim->grant = link_json(
        cx, claim->link, "PUT", claim->path,
        JSON_OF({"worker", json_string(claim->worker)}, {"release", json_string(FLYBALL_VERSION)}));
}

Assignment *assignment_claim(Context *cx, Link *link, const Options *options, Pool *pool,
                             const char *worker, Id job) {
    if (!*job.text || job.text[strspn(job.text, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return NULL; // whoever can reach the broker can publish anything
    Id attempt = id_new("try");
    Claim claim = {link, arena_printf(cx, WORK_PATH "/jobs/%s/%s", job.text, attempt.text), worker};
    if (!context_try(cx, send_claim, &claim)) {
        if (error_is(&cx->error, ERROR_CONFLICT))
            return NULL;
        fail_with(cx, &cx->error);
    }
    Params grant = claim.grant;
    size_t memory_mb = (size_t)MIN(options->job_memory_mb, param_int(grant, "memory_mb"));
    Assignment granted = {job,
                          attempt,
                          id_from(param_text(grant, "type")),
                          (uint64_t)param_int64(grant, "seed"),
                          options_timeout(options, param_number(grant, "timeout")),
                          param_bool(grant, "alone"),
                          .supervisor = {pool, LANE_LONG, memory_mb << 20}};
    Assignment *assignment = heap_require(cx, malloc(sizeof *assignment));
    *assignment = granted;
    snprintf(assignment->path, sizeof assignment->path, "%s", claim.path);
    assignment->supervisor.progress = note_progress;
    assignment->supervisor.owner = assignment;
    assignment->cx.supervisor = &assignment->supervisor;
    assignment->host = remote_host(link, assignment->path);
    return assignment;
}

static void compute(Context *cx, void *argument) {
    Assignment *assignment = argument;
    Bytes params = remote_host_call(cx, &assignment->host, "GET", "/params", (Bytes){0});
    Submission *submission = submission_prepare(cx, &assignment->host.host,
                                                job_type_named(cx, assignment->type.text, "type"),
                                                json_parse(cx, params), "params", assignment->seed);
    assignment->outcome = submission_run(submission, assignment->timeout);
}

static void deliver(Context *cx, void *argument) {
    const Assignment *assignment = argument;
    const Outcome *outcome = &assignment->outcome;
    json_t *summary =
        JSON_OF({"status", json_string(job_status_names[outcome->status])},
                {"error",
                 outcome->status == JOB_FAILED ? problem_document(cx, &outcome->error, 422) : NULL},
                {"datasets", json_integer(assignment->host.created_count)},
                {"progress", json_double(assignment->progress)},
                {"compute_seconds", json_double(outcome->compute_seconds)},
                {"peak_bytes", json_integer((json_int_t)assignment->supervisor.memory_peak)},
                {"result", outcome->result});
    Bytes body = json_to_text(cx, summary);
    task_require_result_size(cx, body.size);
    link_call(cx, assignment->host.link, "PUT", arena_printf(cx, "%s/outcome", assignment->path),
              body);
}

void assignment_run(Assignment *assignment, Supervisor *delivery) {
    if (!context_try(&assignment->cx, compute, assignment))
        assignment->outcome = outcome_of_error(&assignment->cx.error);
    Context cx = {delivery};
    bool delivered = context_try(&cx, deliver, assignment);
    if (!delivered && !error_is(&cx.error, ERROR_CONFLICT) &&
        !error_is(&cx.error, ERROR_CANCELLED)) { // the daemon cannot take it, and the job says why
        assignment->outcome = outcome_of_error(&cx.error);
        delivered = context_try(&cx, deliver, assignment);
    }
    if (delivered)
        log_line("info", "%s %s", assignment->job.text,
                 job_status_names[assignment->outcome.status]);
    else
        log_line("warning", "%s was dropped: %s", assignment->job.text, cx.error.detail);
    context_close(&cx);
    context_close(&assignment->cx);
}
