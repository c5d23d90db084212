#include "server/http/steps.h"

#include "server/http/idempotency.h"
#include "server/thread.h"

struct Steps {
    pthread_mutex_t lock;
    pthread_cond_t has_work, all_resumed;
    Exchange *first, *last;
    int ready, idle, suspended, thread_count, most_threads;
    bool draining, stopping;
    pthread_t *threads;
};

static void call_step(Context *cx, void *argument) {
    (void)cx;
    Exchange *exchange = argument;
    exchange->step(&exchange->request);
}

// True when the connection is to be resumed.
static bool run_step(Exchange *exchange) {
    Server *server = exchange->request.server;
    exchange->sleep_until = 0;
    exchange_try(exchange, call_step, exchange);
    idempotency_release(&exchange->request);
    if (exchange->sleep_until == 0)
        return true;
    notifier_sleep(server->notifier, &exchange->watcher,
                   server->stopping ? clock_seconds() : exchange->sleep_until);
    return false;
}

static void *serve(void *argument) {
    Steps *steps = argument;
    pthread_mutex_lock(&steps->lock);
    while (!steps->stopping) {
        Exchange *exchange = steps->first;
        if (!exchange) {
            steps->idle++;
            pthread_cond_wait(&steps->has_work, &steps->lock);
            steps->idle--;
            continue;
        }
        steps->first = exchange->next_ready;
        steps->ready--;
        pthread_mutex_unlock(&steps->lock);
        bool finished = run_step(exchange);
        if (finished)
            MHD_resume_connection(exchange->connection);
        pthread_mutex_lock(&steps->lock);
        if (finished && --steps->suspended == 0)
            pthread_cond_signal(&steps->all_resumed);
    }
    pthread_mutex_unlock(&steps->lock);
    return NULL;
}

void steps_continue(Steps *steps, Exchange *exchange) {
    exchange->next_ready = NULL;
    pthread_mutex_lock(&steps->lock);
    *(steps->first ? &steps->last->next_ready : &steps->first) = exchange;
    steps->last = exchange;
    if (++steps->ready > steps->idle && steps->thread_count < steps->most_threads &&
        thread_start(&steps->threads[steps->thread_count], "request", serve, steps))
        steps->thread_count++;
    pthread_mutex_unlock(&steps->lock);
    pthread_cond_signal(&steps->has_work);
}

bool steps_submit(Steps *steps, Exchange *exchange, RequestStep *step) {
    pthread_mutex_lock(&steps->lock);
    bool allowed = !steps->draining;
    steps->suspended += allowed;
    pthread_mutex_unlock(&steps->lock);
    if (allowed) {
        exchange->step = step;
        MHD_suspend_connection(exchange->connection);
        steps_continue(steps, exchange);
    }
    return allowed;
}

void steps_drain(Steps *steps) {
    pthread_mutex_lock(&steps->lock);
    steps->draining = true;
    while (steps->suspended > 0)
        pthread_cond_wait(&steps->all_resumed, &steps->lock);
    pthread_mutex_unlock(&steps->lock);
}

static void stop(void *argument) {
    Steps *steps = argument;
    pthread_mutex_lock(&steps->lock);
    steps->stopping = true;
    pthread_mutex_unlock(&steps->lock);
    pthread_cond_broadcast(&steps->has_work);
    for (int i = 0; i < steps->thread_count; i++)
        pthread_join(steps->threads[i], NULL);
}

Steps *steps_start(Context *cx, int most_threads) {
    Steps *steps = NEW(cx, Steps);
    *steps = (Steps){.lock = PTHREAD_MUTEX_INITIALIZER,
                     .has_work = PTHREAD_COND_INITIALIZER,
                     .all_resumed = PTHREAD_COND_INITIALIZER,
                     .thread_count = 1,
                     .most_threads = most_threads,
                     .threads = NEW_ARRAY(cx, pthread_t, most_threads)};
    thread_require(cx, &steps->threads[0], "request", serve, steps);
    context_defer(cx, stop, steps);
    return steps;
}
