// One thread takes jobs while a core is free, the pool runs them, and another thread reports.
#include "server/worker/worker.h"

#include "server/cluster/broker.h"
#include "server/cluster/retry.h"
#include "server/fatal.h"
#include "server/log.h"
#include "server/process.h"
#include "server/thread.h"
#include "server/worker/assignment.h"
#include "server/worker/last_words.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECEIVE_SECONDS 0.5
#define POLL_SECONDS 0.1
#define STOP_GRACE_SECONDS 2.0

typedef struct Worker {
    const Options *options;
    Id id;
    char host[72];
    Link *link;
    BrokerAddress broker;
    Pool *pool;
    Supervisor delivery; // outlasts the jobs' own, so that a cancelled job can still be reported
    atomic_bool left;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    LIST_HEAD(, Assignment) assignments;
    int count;
    Id queue;      // empty until the daemon has answered
    bool refusing; // the daemon is of another release
} Worker;

// Reporting

typedef struct {
    Id job, attempt;
    double progress;
    bool stopping;
} Standing;

static json_t *make_report(Context *cx, Worker *worker) {
    Standing standings[POOL_MAX_WORKERS];
    int count = 0;
    const Assignment *each;
    pthread_mutex_lock(&worker->lock);
    LIST_FOREACH(each, &worker->assignments, in_worker)
    standings[count++] =
        (Standing){each->job, each->attempt, each->progress, each->supervisor.cancelled};
    Id queue = worker->queue;
    pthread_mutex_unlock(&worker->lock);

    json_t *attempts = json_array();
    for (int i = 0; i < count; i++)
        json_array_append(attempts, JSON_OF({"job", json_string(standings[i].job.text)},
                                            {"attempt", json_string(standings[i].attempt.text)},
                                            {"progress", json_double(standings[i].progress)},
                                            {"stopping", json_boolean(standings[i].stopping)}));
    return JSON_OF({"host", json_printf(cx, "%s", worker->host)},
                   {"release", json_string(FLYBALL_VERSION)},
                   {"cores", json_integer(worker->options->workers)}, {"attempts", attempts},
                   {"queue", json_string(queue.text)});
}

static void obey(Worker *worker, Params orders) {
    const char *release = param_text(orders, "release"), *queue = param_text(orders, "queue");
    int stop_count;
    const char *const *stop = param_texts(orders, "stop", &stop_count);
    bool refusing = strcmp(release, FLYBALL_VERSION) != 0;
    Assignment *each;
    pthread_mutex_lock(&worker->lock);
    bool is_new = strcmp(queue, worker->queue.text) != 0;
    worker->queue = id_from(queue);
    worker->refusing = refusing;
    LIST_FOREACH(each, &worker->assignments, in_worker)
    for (int i = 0; i < stop_count; i++)
        if (strcmp(stop[i], each->attempt.text) == 0)
            each->supervisor.cancelled = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (is_new && refusing)
        log_line("error", "refusing work: the daemon is release %s, and this is " FLYBALL_VERSION,
                 release);
    else if (is_new)
        log_line("info", "working for %s", queue);
}

static const char *own_path(Context *cx, const Worker *worker) {
    return arena_printf(cx, "/v1/workers/%s", worker->id.text);
}

// The daemon sets the pace, by holding each reply until it has news or a report is due.
static void keep_reporting(Context *cx, void *argument) {
    Worker *worker = argument;
    for (ArenaMark mark = arena_mark(cx); !worker->left; arena_release(cx, mark)) {
        context_poll(cx);
        obey(worker,
             link_json(cx, worker->link, "PUT", own_path(cx, worker), make_report(cx, worker)));
    }
}

// Running

static void run_and_deliver(void *argument) {
    Assignment *assignment = argument;
    Worker *worker = assignment->worker;
    assignment_run(assignment, &worker->delivery);
    pthread_mutex_lock(&worker->lock);
    LIST_REMOVE(assignment, in_worker);
    worker->count--;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    free(assignment);
}

static void run_in_pool(void *assignment) {
    fatal_guard(run_and_deliver, assignment);
}

static void wait_for_change(Worker *worker) {
    thread_wait_until(&worker->changed, &worker->lock, clock_seconds() + POLL_SECONDS);
}

// For a job that must run alone, this waits for the others to end.
static void start(Context *cx, Worker *worker, Assignment *assignment) {
    assignment->worker = worker;
    assignment->in_pool = (PoolTask){run_in_pool, assignment, LANE_LONG};
    pthread_mutex_lock(&worker->lock);
    LIST_INSERT_HEAD(&worker->assignments, assignment, in_worker);
    worker->count++;
    while (assignment->alone && worker->count > 1 && !assignment->supervisor.cancelled &&
           !cx->supervisor->cancelled)
        wait_for_change(worker);
    pthread_mutex_unlock(&worker->lock);
    pool_submit(worker->pool, &assignment->in_pool);
}

static bool has_room(const Worker *worker) {
    const Assignment *newest = LIST_FIRST(&worker->assignments);
    return *worker->queue.text && !worker->refusing && !worker->left &&
           worker->count < worker->options->workers && !(newest && newest->alone);
}

// Returns the queue to take the next job from.
static Id wait_for_room(Context *cx, Worker *worker) {
    pthread_mutex_lock(&worker->lock);
    while (!has_room(worker) && !cx->supervisor->cancelled)
        wait_for_change(worker);
    Id queue = worker->queue;
    pthread_mutex_unlock(&worker->lock);
    context_poll(cx);
    return queue;
}

// Once it is claimed, a job is the daemon's to watch, and needs the broker no more.
static void keep_taking(Context *cx, void *argument) {
    Worker *worker = argument;
    Id queue = wait_for_room(cx, worker), job;
    Broker *broker = broker_connect(cx, &worker->broker, queue.text);
    broker_subscribe(cx, broker);
    ArenaMark mark = arena_mark(cx);
    for (Id current = queue; strcmp(current.text, queue.text) == 0;
         current = wait_for_room(cx, worker)) {
        if (!broker_receive(cx, broker, RECEIVE_SECONDS, &job))
            continue;
        if (worker->left || cx->supervisor->cancelled)
            return;
        Assignment *assignment =
            assignment_claim(cx, worker->link, worker->options, worker->pool, worker->id.text, job);
        broker_settle(broker);
        if (assignment)
            start(cx, worker, assignment);
        arena_release(cx, mark);
    }
}

// Stopping

static void stop_jobs(void *argument) {
    Worker *worker = argument;
    Assignment *each;
    double deadline = clock_seconds() + STOP_GRACE_SECONDS;
    pthread_mutex_lock(&worker->lock);
    LIST_FOREACH(each, &worker->assignments, in_worker)
    each->supervisor.cancelled = true;
    while (worker->count > 0) {
        worker->delivery.cancelled = clock_seconds() > deadline;
        wait_for_change(worker);
    }
    pthread_mutex_unlock(&worker->lock);
}

typedef struct {
    Worker *worker;
    const char *crashed;
} Farewell;

static void send_farewell(Context *cx, void *argument) {
    const Farewell *farewell = argument;
    const char *path = own_path(cx, farewell->worker);
    if (farewell->crashed)
        path = arena_printf(cx, "%s?crashed=%s", path, farewell->crashed);
    link_call(cx, farewell->worker->link, "DELETE", path, (Bytes){0});
}

static void leave(void *argument, const char *crashed) {
    Worker *worker = argument;
    worker->left = true;
    Supervisor brief = {.deadline = clock_seconds() + STOP_GRACE_SECONDS / 2};
    Context cx = {&brief};
    if (!context_try(&cx, send_farewell, &(Farewell){worker, crashed}))
        log_line("warning", "leaving without telling the daemon");
    context_close(&cx);
}

static void leave_in_peace(void *worker) {
    leave(worker, NULL);
}

static void stop_pool(void *pool) {
    pool_free(pool);
}

void worker_serve(Context *cx, void *options) {
    Worker *worker = NEW(cx, Worker);
    *worker = (Worker){options, id_new("wkr"), .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER};
    gethostname(worker->host, sizeof worker->host - 1);
    worker->broker = broker_address(cx, options);
    worker->link = link_open(cx, options);
    worker->pool = heap_require(cx, pool_new(worker->options->workers));
    context_defer(cx, stop_pool, worker->pool);
    last_words_watch(cx, leave, worker);
    log_line("info", "flyballd " FLYBALL_VERSION " as the worker %s, with %d cores",
             worker->id.text, worker->options->workers);

    context_defer(cx, leave_in_peace, worker);
    retry_start(cx, "daemon", keep_reporting, worker);
    context_defer(cx, stop_jobs, worker);
    retry_start(cx, "queue", keep_taking, worker);
    process_wait_for_stop();
    log_line("info", "stopping");
}
