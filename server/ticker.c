#include "server/ticker.h"

#include "server/log.h"
#include "server/thread.h"

typedef struct {
    const char *name;
    double interval_seconds;
    ContextBody *chore;
    void *argument;
    Supervisor supervisor;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t told_to_stop;
} Ticker;

static void *tick(void *argument) {
    Ticker *ticker = argument;
    Context cx = {&ticker->supervisor};
    while (!ticker->supervisor.cancelled) {
        if (!context_try(&cx, ticker->chore, ticker->argument) &&
            !error_is(&cx.error, ERROR_CANCELLED))
            log_line("warning", "%s: %s", ticker->name, cx.error.detail);
        context_close(&cx);
        pthread_mutex_lock(&ticker->lock);
        if (!ticker->supervisor.cancelled)
            thread_wait_until(&ticker->told_to_stop, &ticker->lock,
                              clock_seconds() + ticker->interval_seconds);
        pthread_mutex_unlock(&ticker->lock);
    }
    return NULL;
}

static void stop(void *argument) {
    Ticker *ticker = argument;
    pthread_mutex_lock(&ticker->lock);
    ticker->supervisor.cancelled = true;
    pthread_mutex_unlock(&ticker->lock);
    pthread_cond_signal(&ticker->told_to_stop);
    pthread_join(ticker->thread, NULL);
}

void ticker_start(Context *cx, const char *name, double interval_seconds, ContextBody *chore,
                  void *argument) {
    Ticker *ticker = NEW(cx, Ticker);
    *ticker = (Ticker){name,
                       interval_seconds,
                       chore,
                       argument,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .told_to_stop = PTHREAD_COND_INITIALIZER};
    thread_require(cx, &ticker->thread, name, tick, ticker);
    context_defer(cx, stop, ticker);
}
