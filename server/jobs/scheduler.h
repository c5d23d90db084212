// The stored jobs that have not ended: starting them, cancelling them, recording how they end.
//
// A job's id is announced (see notifier.h) once its ending has committed.
#pragma once

#include "server/jobs/task.h"

typedef struct Scheduler Scheduler;

// Takes up the jobs that the last run left unfinished. Closing `cx` gives the running ones a moment
// to end, and leaves the rest for the next start.
void scheduler_start(Context *cx, Server *server);

// Fails with a 429 unless there is room for that many more unfinished jobs.
void scheduler_require_room(Context *cx, Scheduler *scheduler, int jobs);
// Counts a prepared task that is not stored as one of them until `cx` closes, or fails likewise.
void scheduler_admit_unstored(Context *cx, Scheduler *scheduler, const Task *task);
// Takes over `tasks`, whose rows have committed: a job, then its children if it has any.
void scheduler_take(Scheduler *scheduler, Task **tasks, int count);
// Takes back a task that was left to workers, and records its `ending`.
void scheduler_finish(Scheduler *scheduler, Task *task);
// Stops the job and its children, soon. Does nothing if it has ended.
void scheduler_cancel(Scheduler *scheduler, const char *id);

// What the job's row does not say yet.
typedef struct {
    double started_at; // NaN unless it is running
    double progress;
} Activity;

Activity scheduler_activity(Scheduler *scheduler, const char *id);

typedef struct {
    int queued, running;
} Backlog;

Backlog scheduler_backlog(Scheduler *scheduler);
