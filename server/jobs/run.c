// POST /v1/run: a job that is answered and not stored. It stops if its caller leaves.
#include "server/jobs/handlers.h"

#include "api/problem.h"
#include "server/jobs/scheduler.h"
#include "server/notifier.h"

#define CALLER_CHECK_SECONDS 0.25

typedef struct {
    Task *task;
    atomic_bool done;
} Run;

static void answer(Request *request, const Task *task) {
    const Outcome *outcome = &task->ending.outcome;
    if (outcome->status == JOB_CANCELLED)
        fail(request->cx, ERROR_STOPPING, "The run was stopped. Send it again, or use /v1/jobs.");
    if (outcome->status == JOB_FAILED)
        fail_with(request->cx, &outcome->error);
    reply_json(request, 200,
               JSON_OF({"type", json_string(task->submission->type->name)},
                       {"seed", json_integer((json_int_t)task->submission->job.seed)},
                       {"compute_seconds", json_double(outcome->compute_seconds)},
                       {"peak_bytes", json_integer((json_int_t)task->ending.peak_bytes)},
                       {"result", outcome->result}));
}

static void run_in_pool(void *argument) {
    Run *run = argument;
    Id id = run->task->id;
    Notifier *notifier = run->task->server->notifier;
    task_run(run->task);
    run->done = true; // the request may free everything from here on
    notifier_announce(notifier, id.text);
}

static void answer_when_done(Request *request) {
    Run *run = request->state;
    Task *task = run->task;
    if (!run->done && (request->server->stopping || request_abandoned(request))) {
        task->supervisor.cancelled = true;
        if (pool_withdraw(request->server->pool, &task->in_pool))
            run_in_pool(run); // which now ends at once
    }
    if (run->done)
        answer(request, task);
    else
        request_sleep(request, clock_seconds() + CALLER_CHECK_SECONDS, answer_when_done);
}

void jobs_run_unstored(Request *request) {
    Context *cx = request->cx;
    Run *run = request->state = NEW(cx, Run);
    Task *task = run->task = task_new(cx, request->server, NULL);
    context_defer(cx, task_free, task);
    task_read_request(task, request);
    const Submission *submission = task->submission;
    if (submission->demand.creates_dataset || submission->type->children)
        fail(cx, "must_be_stored", "This job creates %s, so submit it to /v1/jobs.",
             submission->type->children ? "other jobs" : "a data set");
    if (task_is_tiny(task)) {
        task_run(task);
        answer(request, task);
        return;
    }
    request_drop_body(request);
    scheduler_admit_unstored(cx, request->server->scheduler, task);
    task->in_pool.run = run_in_pool;
    task->in_pool.argument = run;
    request_watch(request, task->id.text);
    pool_submit(request->server->pool, &task->in_pool);
    answer_when_done(request);
}
