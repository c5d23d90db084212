// The daemon's side of --nats: it publishes the jobs on its board, and watches its workers.
#pragma once

#include "server/cluster/board.h"
#include "server/cluster/broker.h"

typedef struct Cluster {
    Board *board;
    BrokerAddress broker;
    // Each run draws a name, so daemons can share a broker even if one's database is a copy.
    Id queue, last_queue;
    double lease_seconds;
    atomic_bool connected;
} Cluster;

// NULL without --nats. Call before the scheduler starts, and `cluster_start` after.
Cluster *cluster_new(Context *cx, Server *server);
void cluster_start(Context *cx, Server *server);
// For a route: fails without --nats.
Cluster *cluster_of(const Request *request);
// An id that a worker drew; fails if it could not be kept whole.
Id cluster_id(const Request *request, const char *text);
void cluster_write_metrics(Text *out, Cluster *cluster);
