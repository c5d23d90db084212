// The server's own threads and their timed waits. Deadlines are on `clock_seconds`.
#pragma once

#include "engine/core/context.h"

#include <pthread.h>

// With a small stack, since there may be hundreds. `name` shows in top and gdb.
bool thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument);
// The same, failing with ERROR_MEMORY.
void thread_require(Context *cx, pthread_t *thread, const char *name, void *(*body)(void *),
                    void *argument);
// False once the deadline has passed.
bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline);
