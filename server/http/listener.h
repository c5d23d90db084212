// The listening socket.
#pragma once

#include "engine/core/context.h"

typedef struct {
    int socket;
    const char *authority; // HOST:PORT, with the port that was really bound
    bool loopback;
} Listener;

// `address` is HOST:PORT, with an IPv6 host in brackets. The socket closes with `cx`.
Listener *listener_open(Context *cx, const char *address);
