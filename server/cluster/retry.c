#include "server/cluster/retry.h"

#include "server/log.h"
#include "server/ticker.h"

#include <string.h>
#include <unistd.h>

#define RETRY_SECONDS 0.25
#define RECOVERED_SECONDS 10.0 // after working this long, the same failure is news again

typedef struct {
    const char *name;
    ContextBody *work;
    void *argument;
    Error last;
} Retry;

static void try_once(Context *cx, void *argument) {
    Retry *retry = argument;
    double start = clock_seconds();
    if (context_try(cx, retry->work, retry->argument) || error_is(&cx->error, ERROR_CANCELLED))
        return;
    if (strcmp(cx->error.detail, retry->last.detail) != 0 ||
        clock_seconds() > start + RECOVERED_SECONDS)
        log_line("warning", "%s: %s", retry->name, cx->error.detail);
    retry->last = cx->error;
}

void retry_start(Context *cx, const char *name, ContextBody *work, void *argument) {
    Retry *retry = NEW(cx, Retry);
    *retry = (Retry){name, work, argument};
    ticker_start(cx, name, RETRY_SECONDS, try_once, retry);
}

void retry_pause(Context *cx, double seconds) {
    for (double end = clock_seconds() + seconds; clock_seconds() < end; usleep(20000))
        context_poll(cx);
}
