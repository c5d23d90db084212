// One mutex guards the queues and the list of open loops. Items are claimed without it.
#include "engine/core/pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_QUICK_THREADS = 8, MAX_SPARE_THREADS = 8, NICENESS_PER_LANE = 3 };

typedef struct Loop {
    LoopBody *body;
    void *argument;
    Supervisor *supervisor;
    size_t count;
    atomic_size_t next;
    int helpers;
    size_t failed_at; // `count` while no item has failed
    Error error;
    struct Loop *other;
} Loop;

typedef struct {
    Pool *pool;
    pthread_cond_t has_work;
    PoolTask queues[2]; // heads of circular lists, the second for background tasks
    atomic_int queued;
    Loop *loops;
    int width;
    // A task starts while fewer than `seats` are running. If helpers hold the seats, a spare thread
    // takes it, and they leave once they have finished their items, however long those are.
    int seats, running;
    atomic_int busy; // tasks and helpers
} LaneState;

struct Pool {
    pthread_mutex_t lock;
    pthread_cond_t helper_left;
    LaneState lanes[LANE_COUNT];
    bool stopping;
    int thread_count;
    pthread_t threads[POOL_MAX_WORKERS + MAX_SPARE_THREADS + 2 * MAX_QUICK_THREADS];
};

// One thread's part in a loop.
typedef struct {
    Loop *loop;
    const LaneState *yield_to; // a helper leaves when a task there needs its seat
    size_t index;
} Share;

static bool is_crowded(const LaneState *lane) {
    return atomic_load(&lane->queued) > 0 || atomic_load(&lane->busy) > lane->seats;
}

static void run_items(Context *cx, void *argument) {
    Share *share = argument;
    Loop *loop = share->loop;
    arena_reserve(cx, 1, 1); // keeps the first block from one item to the next
    ArenaMark mark = arena_mark(cx);
    while (!(share->yield_to && is_crowded(share->yield_to)) &&
           (share->index = atomic_fetch_add(&loop->next, 1)) < loop->count) {
        context_poll(cx);
        loop->body(cx, share->index, loop->argument);
        arena_release(cx, mark);
    }
}

static void work_on_loop(Pool *pool, Loop *loop, const LaneState *yield_to) {
    Context cx = {.supervisor = loop->supervisor};
    Share share = {loop, yield_to, 0};
    if (!context_try(&cx, run_items, &share)) {
        atomic_store(&loop->next, loop->count);
        pthread_mutex_lock(&pool->lock);
        if (share.index < loop->failed_at) {
            loop->failed_at = share.index;
            loop->error = cx.error;
        }
        pthread_mutex_unlock(&pool->lock);
    }
    context_close(&cx);
}

static Loop *loop_in_need(const LaneState *lane) {
    Loop *best = NULL;
    for (Loop *loop = lane->loops; loop; loop = loop->other)
        if (atomic_load(&loop->next) < loop->count && loop->helpers < lane->width - 1 &&
            (!best || loop->helpers <= best->helpers))
            best = loop;
    return best;
}

static void dequeue(LaneState *lane, PoolTask *task) {
    task->previous->next = task->next;
    task->next->previous = task->previous;
    task->waiting = false;
    atomic_fetch_sub(&lane->queued, 1);
}

static void *serve_lane(void *argument) {
    LaneState *lane = argument;
    Pool *pool = lane->pool;
    int niceness = NICENESS_PER_LANE * (int)(&pool->lanes[LANE_SHORT] - lane);
    // On Linux, priority belongs to the thread.
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + niceness);
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        Loop *loop = loop_in_need(lane);
        if (atomic_load(&lane->queued) > 0 && lane->running < lane->seats) {
            PoolTask *task = lane->queues[lane->queues[0].next == &lane->queues[0]].next;
            dequeue(lane, task);
            PoolTask taken = *task;
            lane->running++;
            lane->busy++;
            pthread_mutex_unlock(&pool->lock);
            taken.run(taken.argument);
            pthread_mutex_lock(&pool->lock);
            lane->running--;
            lane->busy--;
        } else if (loop && lane->busy < lane->seats) {
            loop->helpers++;
            lane->busy++;
            pthread_mutex_unlock(&pool->lock);
            work_on_loop(pool, loop, lane);
            pthread_mutex_lock(&pool->lock);
            lane->busy--;
            if (--loop->helpers == 0)
                pthread_cond_broadcast(&pool->helper_left);
        } else {
            pthread_cond_wait(&lane->has_work, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static bool start_lane(Pool *pool, Lane which, int workers) {
    // A second quick thread even for one worker, in case a job outlasts its estimate.
    int seats = which == LANE_LONG ? workers : MIN(MAX(workers, 2), MAX_QUICK_THREADS);
    int threads = seats + (which == LANE_LONG ? MIN(workers - 1, MAX_SPARE_THREADS) : 0);
    LaneState *lane = &pool->lanes[which];
    lane->seats = seats;
    lane->pool = pool;
    lane->width = MIN(seats, workers);
    for (size_t i = 0; i < COUNT_OF(lane->queues); i++)
        lane->queues[i].next = lane->queues[i].previous = &lane->queues[i];
    for (int i = 0; i < threads; i++, pool->thread_count++)
        if (pthread_create(&pool->threads[pool->thread_count], NULL, serve_lane, lane) != 0)
            return false;
    return true;
}

Pool *pool_new(int workers) {
    Pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->helper_left, NULL);
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        pthread_cond_init(&pool->lanes[lane].has_work, NULL);
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        if (!start_lane(pool, lane, MIN(MAX(workers, 1), POOL_MAX_WORKERS))) {
            pool_free(pool);
            return NULL;
        }
    return pool;
}

void pool_free(Pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    for (int i = 0; i < LANE_COUNT; i++)
        pthread_cond_broadcast(&pool->lanes[i].has_work);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}

void pool_submit(Pool *pool, PoolTask *task) {
    LaneState *lane = &pool->lanes[task->lane];
    pthread_mutex_lock(&pool->lock);
    task->waiting = true;
    task->next = &lane->queues[task->background];
    task->previous = task->next->previous;
    task->previous->next = task;
    task->next->previous = task;
    atomic_fetch_add(&lane->queued, 1);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&lane->has_work);
}

bool pool_withdraw(Pool *pool, PoolTask *task) {
    pthread_mutex_lock(&pool->lock);
    bool waiting = task->waiting;
    if (waiting)
        dequeue(&pool->lanes[task->lane], task);
    pthread_mutex_unlock(&pool->lock);
    return waiting;
}

static LaneState *lane_of(const Supervisor *supervisor) {
    return &supervisor->pool->lanes[supervisor->lane];
}

int parallel_width(const Context *cx) {
    return cx->supervisor->pool ? lane_of(cx->supervisor)->width : 1;
}

static void share_loop(Pool *pool, LaneState *lane, Loop *loop) {
    pthread_mutex_lock(&pool->lock);
    loop->other = lane->loops;
    lane->loops = loop;
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 1; i < MIN(loop->count, (size_t)lane->width); i++)
        pthread_cond_signal(&lane->has_work);

    work_on_loop(pool, loop, NULL);

    pthread_mutex_lock(&pool->lock);
    Loop **link = &lane->loops;
    while (*link != loop)
        link = &(*link)->other;
    *link = loop->other;
    while (loop->helpers > 0)
        pthread_cond_wait(&pool->helper_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void parallel_for(Context *cx, size_t count, LoopBody *body, void *argument) {
    Supervisor *supervisor = cx->supervisor;
    Loop loop = {body, argument, supervisor, count, .failed_at = count};
    if (count < 2 || parallel_width(cx) < 2) {
        ArenaMark mark = arena_mark(cx);
        run_items(cx, &(Share){&loop});
        arena_release(cx, mark);
        return;
    }
    share_loop(supervisor->pool, lane_of(supervisor), &loop);
    if (loop.failed_at < count)
        fail_with(cx, &loop.error);
}
