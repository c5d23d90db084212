// The daemon's parts, which live as long as it serves.
#pragma once

#include "engine/core/pool.h"
#include "server/options.h"

typedef struct Server {
    Options options;
    struct Store *store;
    Pool *pool;
    struct Notifier *notifier;
    struct Claims *claims;
    struct Scheduler *scheduler;
    struct Cluster *cluster; // NULL without --nats
    struct Live *live;
    struct Access *access;
    struct Webhooks *webhooks; // NULL when they are off
    struct Metrics *metrics;
    struct Http *http;
    atomic_size_t memory_promised; // to the jobs that are running
    atomic_bool stopping;          // set first on shutdown: whatever waits gives its answer now
} Server;
