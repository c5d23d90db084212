// A job in memory, from its request until its ending is known. It has an arena of its own.
#pragma once

#include "server/cluster/placement.h"
#include "server/http/request.h"
#include "server/jobs/records.h"
#include "server/jobs/store_host.h"
#include "server/stamp.h"

// Handing a job this short to another thread would cost a good part of running it.
#define TINY_JOB_SECONDS 0.001

typedef struct Task {
    Id id; // first, so that the scheduler can look a task up by an id
    Server *server;
    Supervisor supervisor;
    Context cx;
    StoreHost host;
    Submission *submission;      // NULL while a queued job is only in the database
    const char *label, *webhook; // in the arena, like the submission
    double timeout;
    size_t memory_promised; // its share of --total-memory, until its arena closes

    _Atomic double progress;
    _Atomic double started_at; // NaN until it runs
    Ending ending;
    PoolTask in_pool;
    Placement placement; // instead, when it runs on a worker

    // The scheduler's, under its lock.
    struct Task *parent, *previous, *next;
    int children, children_left;
    bool interrupted; // by a shutdown, so it runs again at the next start
    Write start_write, end_write;
} Task;

// The fields of a request for a job.
extern const Field task_fields[];

// `id` names a stored job; NULL makes a task that stores nothing.
Task *task_new(Context *cx, Server *server, const char *id);
void task_free(void *task);
// Checks the request and prepares the job, failing through `request->cx`.
void task_read_request(Task *task, Request *request);
void task_set_lane(Task *task, double expected_seconds);
bool task_is_tiny(const Task *task);
// Runs the job on this thread, and fills in `ending`.
void task_run(Task *task);
// For a job that runs elsewhere: it has started; or it has not after all, and what it wrote goes.
void task_mark_started(Task *task);
void task_reset(Task *task);
// Readies the result in `ending`, and the job's data sets, to be recorded; or makes it a failure.
void task_make_storable(Task *task);
void task_require_result_size(Context *cx, size_t bytes);
// The task that this thread is working for, or NULL. Safe in a signal handler.
const Task *task_current(void);
// A write's body, for a Task: records the ending, and publishes the job's data sets.
void task_record_ending(Context *cx, Db *db, void *argument);
// Once that has committed: logs it, counts it, and wakes those who wait for the job.
void task_report_ending(const Task *task);
