#include "server/thread.h"

#include <time.h>

enum { STACK_BYTES = 1 << 20 };

bool thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = pthread_create(thread, &attributes, body, argument) == 0;
    pthread_attr_destroy(&attributes);
    if (started)
        pthread_setname_np(*thread, name);
    return started;
}

void thread_require(Context *cx, pthread_t *thread, const char *name, void *(*body)(void *),
                    void *argument) {
    if (!thread_start(thread, name, body, argument))
        fail(cx, ERROR_MEMORY, "Could not start the %s thread.", name);
}

bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline) {
    time_t whole = (time_t)deadline;
    struct timespec until = {whole, (long)(1e9 * (deadline - (double)whole))};
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until) == 0;
}
