#include "server/housekeeping.h"

#include "server/http/idempotency.h"
#include "server/log.h"
#include "server/stamp.h"
#include "server/thread.h"

enum { ROWS_PER_WRITE = 500 };
#define INTERVAL_SECONDS 600.0

typedef struct {
    Server *server;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t told_to_stop;
    bool stopping;
} Housekeeper;

static void remove_expired(Context *cx, void *argument) {
    Server *server = argument;
    while (!server->stopping &&
           store_run(cx, server->store,
                     SQL("DELETE FROM idempotency_keys WHERE rowid IN"
                         " (SELECT rowid FROM idempotency_keys WHERE created_at < ? LIMIT ?)",
                         sql_real(time_now() - IDEMPOTENCY_SECONDS), sql_int(ROWS_PER_WRITE)))) {
    }
}

static void *keep_house(void *argument) {
    Housekeeper *keeper = argument;
    Supervisor unlimited = {0};
    Context cx = {&unlimited};
    for (bool stopping = false; !stopping;) {
        if (!context_try(&cx, remove_expired, keeper->server))
            log_line("warning", "housekeeping failed: %s", cx.error.detail);
        context_close(&cx);
        pthread_mutex_lock(&keeper->lock);
        if (!keeper->stopping)
            thread_wait_until(&keeper->told_to_stop, &keeper->lock,
                              clock_seconds() + INTERVAL_SECONDS);
        stopping = keeper->stopping;
        pthread_mutex_unlock(&keeper->lock);
    }
    return NULL;
}

static void stop(void *argument) {
    Housekeeper *keeper = argument;
    pthread_mutex_lock(&keeper->lock);
    keeper->stopping = true;
    pthread_mutex_unlock(&keeper->lock);
    pthread_cond_signal(&keeper->told_to_stop);
    pthread_join(keeper->thread, NULL);
}

void housekeeping_start(Context *cx, Server *server) {
    Housekeeper *keeper = NEW(cx, Housekeeper);
    *keeper = (Housekeeper){server, .lock = PTHREAD_MUTEX_INITIALIZER,
                            .told_to_stop = PTHREAD_COND_INITIALIZER};
    thread_require(cx, &keeper->thread, "housekeeping", keep_house, keeper);
    context_defer(cx, stop, keeper);
}
