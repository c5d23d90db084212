// Where a job that runs on workers stands. It is part of the job's task, and the board's to change.
#pragma once

#include "server/stamp.h"

#include <sys/queue.h>

// A job waits, is offered on the broker, and is then held by a worker. Each stage has a list.
typedef enum {
    STAGE_NONE,
    STAGE_WAITING,
    STAGE_WAITING_BEHIND, // a sweep's run, which lets other jobs go first
    STAGE_OFFERED,
    STAGE_HELD,
    STAGE_COUNT
} Stage;

typedef struct {
    Stage stage;
    TAILQ_ENTRY(Task) in_stage;
    int crashes, losses; // of its workers, since its last checkpoint
    Id lost_attempt;     // the last to count as a loss

    // While it is held.
    Id attempt, worker;
    int silent_ticks;
    bool busy;                     // a request is acting for the attempt, so it cannot be revoked
    struct DraftDataset *datasets; // in the task's arena, oldest first
} Placement;
