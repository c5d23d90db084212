// One attempt at one job, on a worker: its claim, its run and the delivery of its outcome.
#pragma once

#include "api/submission.h"
#include "engine/core/pool.h"
#include "server/stamp.h"
#include "server/worker/remote_host.h"

#include <sys/queue.h>

typedef struct Assignment {
    Id job, attempt;
    Id type;
    uint64_t seed;
    double timeout;
    bool alone; // nothing may run beside it
    char path[160];

    Supervisor supervisor;
    Context cx;
    RemoteHost host;
    _Atomic double progress;
    Outcome outcome;

    // The worker's.
    struct Worker *worker;
    PoolTask in_pool;
    LIST_ENTRY(Assignment) in_worker;
} Assignment;

// NULL if the job has ended, or another worker has it. The caller frees it.
Assignment *assignment_claim(Context *cx, Link *link, const Options *options, Pool *pool,
                             const char *worker, Id job);
// Runs the job on this thread and delivers its outcome, trying until `delivery` is cancelled.
void assignment_run(Assignment *assignment, Supervisor *delivery);
// The assignment that this thread is computing for, or NULL. Safe in a signal handler.
const Assignment *assignment_current(void);
