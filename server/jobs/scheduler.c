// Lock order: the scheduler's, then the board's, the pool's or the writer's.
#include "server/jobs/scheduler.h"

#include "api/problem.h"
#include "server/cluster/cluster.h"
#include "server/fatal.h"
#include "server/jobs/crashes.h"
#include "server/log.h"
#include "server/thread.h"

#include <search.h>

// While few jobs wait, each keeps what it prepared. Otherwise it is read back when its turn comes.
enum { MAX_PREPARED = 32, BULKY_RESULT_BYTES = 1 << 20 };
#define STOP_GRACE_SECONDS 2.0

struct Scheduler {
    Server *server;
    pthread_mutex_t lock;
    pthread_cond_t task_left;
    void *by_id; // a search tree
    Task *newest;
    int count;
    int in_pool;           // waiting there, running, or being recorded
    int unstored;          // calls of /v1/run that use the pool
    size_t unstored_bytes; // what they prepared, which has nowhere else to wait
    bool stopping;
};

static int compare_ids(const void *first, const void *second) {
    return strcmp(first, second);
}

static Task *find(Scheduler *scheduler, const char *id) {
    Task **found = tfind(id, &scheduler->by_id, compare_ids);
    return found ? *found : NULL;
}

static void enlist(Scheduler *scheduler, Task *task) {
    tsearch(task, &scheduler->by_id, compare_ids); // without memory, it only cannot be cancelled
    task->next = scheduler->newest;
    if (task->next)
        task->next->previous = task;
    scheduler->newest = task;
    scheduler->count++;
}

static void delist(Scheduler *scheduler, Task *task) {
    tdelete(task, &scheduler->by_id, compare_ids);
    *(task->previous ? &task->previous->next : &scheduler->newest) = task->next;
    if (task->next)
        task->next->previous = task->previous;
    scheduler->count--;
}

static void launch(Scheduler *scheduler, Task *task);

static void on_ending_recorded(Write *write) {
    Task *task = write->argument, *parent = task->parent;
    Scheduler *scheduler = task->server->scheduler;
    if (!write->failed) // otherwise the daemon is stopping, and the job runs again
        task_report_ending(task);

    pthread_mutex_lock(&scheduler->lock);
    delist(scheduler, task);
    if (parent) {
        parent->progress = 1 - (double)--parent->children_left / parent->children;
        if (parent->children_left == 0)
            launch(scheduler, parent);
    }
    pthread_mutex_unlock(&scheduler->lock);
    task_free(task);

    pthread_mutex_lock(&scheduler->lock);
    scheduler->in_pool--;
    pthread_cond_signal(&scheduler->task_left);
    pthread_mutex_unlock(&scheduler->lock);
}

static void record_ending(Task *task) {
    size_t size = task->ending.result.size;
    task->end_write = (Write){task_record_ending, task, size > BULKY_RESULT_BYTES ? size : 0,
                              on_ending_recorded, .persistent = true};
    store_submit(task->server->store, &task->end_write);
}

static void record_cancelled(Task *task) {
    task->ending = (Ending){outcome_of_error(&(Error){ERROR_CANCELLED}), .progress = task->progress,
                            .started_at = NAN};
    record_ending(task);
}

static void record_start(Context *cx, Db *db, void *argument) {
    const Task *task = argument;
    records_mark_running(cx, db, task->id.text, time_now());
}

static void ignore_outcome(Write *write) {
    (void)write;
}

static void run_and_record(void *argument) {
    Task *task = argument;
    Scheduler *scheduler = task->server->scheduler;
    if (task->in_pool.lane != LANE_SHORT) { // not worth a commit for a job about to end
        task->start_write = (Write){record_start, task, .finished = ignore_outcome};
        store_submit(task->server->store, &task->start_write);
    }
    task_run(task);

    pthread_mutex_lock(&scheduler->lock);
    if (task->interrupted && task->ending.outcome.status == JOB_CANCELLED) {
        scheduler->in_pool--;
        pthread_cond_signal(&scheduler->task_left);
    } else {
        record_ending(task);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

static void run_in_pool(void *task) {
    fatal_guard(run_and_record, task);
}

static void launch(Scheduler *scheduler, Task *task) {
    if (scheduler->stopping)
        return;
    const Cluster *cluster = scheduler->server->cluster;
    if (cluster && task->in_pool.lane == LANE_LONG && !task->children &&
        !task->supervisor.cancelled) {
        board_add(cluster->board, task);
        return;
    }
    scheduler->in_pool++;
    task->in_pool.run = run_in_pool;
    task->in_pool.argument = task;
    if (task->supervisor.cancelled)
        record_cancelled(task);
    else
        pool_submit(scheduler->server->pool, &task->in_pool);
}

static void adopt(Task *parent, Task *child) {
    child->parent = parent;
    child->in_pool.background = true; // a job submitted later does not wait for a whole sweep
    task_set_lane(child, INFINITY);
    parent->children_left++;
}

void scheduler_take(Scheduler *scheduler, Task **tasks, int count) {
    Task *first = tasks[0];
    pthread_mutex_lock(&scheduler->lock);
    bool starts_soon =
        scheduler->count < MAX_PREPARED && first->in_pool.lane != LANE_LONG && count == 1;
    pthread_mutex_unlock(&scheduler->lock);
    if (!starts_soon) {
        context_close(&first->cx);
        first->submission = NULL;
    }
    first->children = count - 1;
    pthread_mutex_lock(&scheduler->lock);
    for (int i = 0; i < count; i++) {
        enlist(scheduler, tasks[i]);
        if (i > 0)
            adopt(first, tasks[i]);
    }
    for (int i = count > 1; i < count; i++)
        launch(scheduler, tasks[i]);
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_require_room(Context *cx, Scheduler *scheduler, int jobs) {
    int limit = scheduler->server->options.max_queued;
    pthread_mutex_lock(&scheduler->lock);
    int count = scheduler->count + scheduler->unstored;
    pthread_mutex_unlock(&scheduler->lock);
    if (count + jobs > limit)
        fail(cx, jobs > limit ? ERROR_TOO_LARGE : ERROR_BUSY,
             "Unfinished jobs are limited to %d (--max-queued); there are %d, and this adds %d.",
             limit, count, jobs);
}

typedef struct {
    Scheduler *scheduler;
    size_t bytes;
} Admission;

static void end_admission(void *argument) {
    const Admission *admission = argument;
    Scheduler *scheduler = admission->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->unstored--;
    scheduler->unstored_bytes -= admission->bytes;
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_admit_unstored(Context *cx, Scheduler *scheduler, const Task *task) {
    scheduler_require_room(cx, scheduler, 1);
    Admission *admission = NEW(cx, Admission);
    *admission = (Admission){scheduler, task->supervisor.memory_used};
    pthread_mutex_lock(&scheduler->lock);
    bool alone = scheduler->unstored++ == 0;
    size_t bytes = scheduler->unstored_bytes += admission->bytes;
    pthread_mutex_unlock(&scheduler->lock);
    context_defer(cx, end_admission, admission);
    int limit_mb = scheduler->server->options.job_memory_mb;
    if (!alone && bytes > (size_t)limit_mb << 20)
        fail(cx, ERROR_BUSY,
             "The inputs of all calls to /v1/run are limited to %d MB (--job-memory). Try again "
             "shortly, or use /v1/jobs.",
             limit_mb);
}

void scheduler_finish(Scheduler *scheduler, Task *task) {
    pthread_mutex_lock(&scheduler->lock);
    scheduler->in_pool++;
    record_ending(task);
    pthread_mutex_unlock(&scheduler->lock);
}

static void cancel(Scheduler *scheduler, Task *task) {
    task->supervisor.cancelled = true;
    const Cluster *cluster = scheduler->server->cluster;
    if (cluster && board_withdraw(cluster->board, task))
        launch(scheduler, task); // which records the cancel
    else if (pool_withdraw(scheduler->server->pool, &task->in_pool))
        record_cancelled(task);
}

void scheduler_cancel(Scheduler *scheduler, const char *id) {
    pthread_mutex_lock(&scheduler->lock);
    Task *task = find(scheduler, id);
    if (task)
        cancel(scheduler, task);
    if (task && task->children_left > 0)
        for (Task *other = scheduler->newest; other; other = other->next)
            if (other->parent == task)
                cancel(scheduler, other);
    pthread_mutex_unlock(&scheduler->lock);
}

Activity scheduler_activity(Scheduler *scheduler, const char *id) {
    pthread_mutex_lock(&scheduler->lock);
    const Task *task = find(scheduler, id);
    Activity activity = {task ? task->started_at : NAN, task ? task->progress : 0};
    pthread_mutex_unlock(&scheduler->lock);
    return activity;
}

Backlog scheduler_backlog(Scheduler *scheduler) {
    Backlog backlog = {0};
    pthread_mutex_lock(&scheduler->lock);
    for (const Task *task = scheduler->newest; task; task = task->next)
        ++*(isnan(task->started_at) ? &backlog.queued : &backlog.running);
    pthread_mutex_unlock(&scheduler->lock);
    return backlog;
}

static void stop(void *argument) {
    Scheduler *scheduler = argument;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    for (Task *task = scheduler->newest; task; task = task->next)
        scheduler->in_pool -= pool_withdraw(scheduler->server->pool, &task->in_pool);
    double deadline = clock_seconds() + STOP_GRACE_SECONDS;
    while (scheduler->in_pool > 0 &&
           thread_wait_until(&scheduler->task_left, &scheduler->lock, deadline)) {
    }
    for (Task *task = scheduler->newest; task; task = task->next)
        task->interrupted = !atomic_exchange(&task->supervisor.cancelled, true);
    pthread_mutex_unlock(&scheduler->lock);
    store_stop_retrying(scheduler->server->store);

    pthread_mutex_lock(&scheduler->lock);
    while (scheduler->in_pool > 0)
        pthread_cond_wait(&scheduler->task_left, &scheduler->lock);
    pthread_mutex_unlock(&scheduler->lock);
    store_flush(scheduler->server->store); // a task may still be in the queue as `start_write`
    while (scheduler->newest) {
        Task *task = scheduler->newest;
        delist(scheduler, task);
        task_free(task);
    }
}

static void recover(Context *cx, Scheduler *scheduler) {
    Store *store = scheduler->server->store;
    Rows rows = store_select(cx, store,
                             SQL("SELECT id, parent, expected_seconds, cancel_requested,"
                                 " (SELECT count(*) FROM jobs WHERE parent = job.id)"
                                 " FROM jobs AS job WHERE status IN ('queued', 'running')"
                                 " ORDER BY position"));
    if (rows.count == 0)
        return;
    log_line("info", "taking up %d unfinished jobs", rows.count);
    Task **tasks = NEW_ARRAY(cx, Task *, rows.count);
    for (int i = 0; i < rows.count; i++) {
        const SqlValue *row = rows.row[i];
        Task *task = tasks[i] = task_new(cx, scheduler->server, row[0].text);
        Task *parent = row[1].text ? find(scheduler, row[1].text) : NULL;
        task_set_lane(task, row[2].real);
        task->supervisor.cancelled = row[3].integer != 0;
        task->children = (int)row[4].integer;
        enlist(scheduler, task);
        if (parent)
            adopt(parent, task);
    }
    pthread_mutex_lock(&scheduler->lock);
    for (int i = 0; i < rows.count; i++)
        if (tasks[i]->children_left == 0)
            launch(scheduler, tasks[i]);
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_start(Context *cx, Server *server) {
    Scheduler *scheduler = server->scheduler = NEW(cx, Scheduler);
    *scheduler = (Scheduler){server, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    crashes_watch(cx, server->store, server->options.db);
    context_defer(cx, stop, scheduler);
    ArenaMark mark = arena_mark(cx);
    recover(cx, scheduler);
    arena_release(cx, mark);
}
