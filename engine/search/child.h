// One simulator process, and a conversation with it that a cancel or a timeout can interrupt.
#pragma once

#include "engine/core/context.h"

#include <sys/types.h>

#define ERROR_SIMULATOR "simulator_failed"

typedef struct {
    pid_t pid; // 0 when there is no process
    int socket;
} Child;

// Starts flyball-mujoco, found beside this program or in ../libexec/flyball.
void child_start(Context *cx, Child *child);
// Kills and reaps the process, if there is one.
void child_stop(Child *child);

// If the process has died, these fail with ERROR_SIMULATOR and say how.
void child_send(Context *cx, Child *child, const Bytes *pieces, size_t count);
void child_receive(Context *cx, Child *child, void *data, size_t size);
