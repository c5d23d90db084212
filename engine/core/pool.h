// The one thread pool: whole jobs in lanes by their length, and the parallel loops inside them.
//
// The thread that starts a loop works on it too, so nested loops cannot deadlock. Each lane has
// threads of its own, at a lower priority the longer its work, so a quick job never waits.
#pragma once

#include "engine/core/context.h"

enum { POOL_MAX_WORKERS = 48 }; // OpenBLAS allows only so many callers at once

// The caller owns a task, and keeps it until `run` starts or `pool_withdraw` succeeds.
typedef struct PoolTask {
    void (*run)(void *argument);
    void *argument;
    Lane lane;
    bool background; // starts only when no other task of its lane is waiting
    bool waiting;
    struct PoolTask *previous, *next;
} PoolTask;

// NULL if the threads cannot be started.
Pool *pool_new(int workers);
// Waits for the running tasks, and drops those that have not started.
void pool_free(Pool *pool);
void pool_submit(Pool *pool, PoolTask *task);
// False if the task has already started.
bool pool_withdraw(Pool *pool, PoolTask *task);

// `cx` is scratch, freed after each item: results go to memory that the caller allocated.
typedef void LoopBody(Context *cx, size_t index, void *argument);

// Runs `body` for each index below `count`, polling between items. If items fail, so does the loop,
// with the error of the lowest one. For the same bits at any worker count, let nothing about an
// item depend on `parallel_width`, and reduce in index order afterwards.
void parallel_for(Context *cx, size_t count, LoopBody *body, void *argument);
// The most threads that can work on one loop at once.
int parallel_width(const Context *cx);
