// Following a job until it ends: by `?wait=`, or as server-sent events. Neither holds a thread.
#include "server/jobs/handlers.h"

#include "server/jobs/scheduler.h"
#include "server/jobs/view.h"

#define PROGRESS_SECONDS 0.2
#define HEARTBEAT_SECONDS 10.0 // a client that has gone is noticed only by writing to it
#define ABANDON_SECONDS 5.0

typedef struct {
    const char *id;
    double deadline;
    AnswerStyle style;
    bool may_fail; // the caller waited, so a failure is its answer
} Wait;

static void answer_when_due(Request *request) {
    const Wait *wait = request->state;
    ArenaMark mark = arena_mark(request->cx);
    json_t *summary = job_summary_of(request, wait->id);
    JobStatus status = job_status_of(summary);
    double now = clock_seconds();
    if (status <= JOB_RUNNING && now < wait->deadline && !request->server->stopping &&
        !request_abandoned(request)) {
        arena_release(request->cx, mark);
        request_sleep(request, fmin(wait->deadline, now + ABANDON_SECONDS), answer_when_due);
    } else if (wait->style == ANSWER_AS_QUERY) {
        reply_bytes(request, 200, "application/json", job_text(request, summary));
    } else if (status == JOB_FAILED && wait->may_fail) {
        reply_problem(request, 422,
                      JSON_ADD(json_object_get(summary, "error"), {"job", json_string(wait->id)}));
    } else {
        reply_header(request, "Location", arena_printf(request->cx, "/v1/jobs/%s", wait->id));
        reply_bytes(request, status == JOB_SUCCEEDED ? 201 : 202, "application/json",
                    job_text(request, summary));
    }
}

void jobs_answer_after(Request *request, const char *id, double seconds, AnswerStyle style) {
    Wait wait = {id, clock_seconds() + seconds, style, seconds > 0};
    request->state = arena_copy(request->cx, &wait, 1, sizeof wait);
    if (seconds > 0)
        request_watch(request, id);
    answer_when_due(request);
}

typedef struct {
    JobStatus status;
    double progress, sent_at;
} Followed;

static void send_event(Request *request) {
    Followed *last = request->state;
    if (last->status > JOB_RUNNING || request->server->stopping)
        return;
    json_t *summary = job_summary_of(request, request->path_values[0]);
    Followed now = {job_status_of(summary), json_number_value(json_object_get(summary, "progress")),
                    clock_seconds()};
    bool done = now.status > JOB_RUNNING;
    Text event = {.cx = request->cx};
    if (done || now.status != last->status || now.progress != last->progress) {
        Bytes line = done ? job_text(request, summary) : reply_text(request, summary);
        text_printf(&event, "event: %s\ndata: ", done ? "done" : "progress");
        text_append(&event, line.data, line.size);
        text_put(&event, "\n");
    } else if (now.sent_at > last->sent_at + HEARTBEAT_SECONDS) {
        text_put(&event, ": waiting\n\n");
    }
    bool too_soon = !done && now.sent_at < last->sent_at + PROGRESS_SECONDS;
    if (event.size == 0 || too_soon) {
        reply_later(request, now.sent_at + PROGRESS_SECONDS);
        return;
    }
    *last = now;
    reply_piece(request, (Bytes){event.data, event.size});
}

void jobs_stream_events(Request *request) {
    const char *id = request->path_values[0];
    request_watch(request, id);
    job_summary_of(request, id); // a 404 while there can still be one
    request->state = arena_copy(request->cx, &(Followed){.progress = -1}, 1, sizeof(Followed));
    reply_header(request, "Cache-Control", "no-store");
    reply_stream(request, "text/event-stream", send_event);
}
