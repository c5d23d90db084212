// Which worker holds which job. It is all in memory, and does no I/O.
//
// A job has at most one current attempt, and only that attempt may write. It lasts while its worker
// keeps reporting it. Time is counted in ticks, so a daemon that was paused revokes nothing.
#pragma once

#include "server/cluster/roster.h"
#include "server/jobs/task.h"

enum { TICKS_PER_LEASE = 10 };

typedef struct Board Board;

typedef struct {
    const char *job, *id;
} Attempt;

Board *board_new(Context *cx, Server *server);

// The scheduler's side. The board gives a task back through `scheduler_finish`.

void board_add(Board *board, Task *task);
// For a task that was cancelled: takes it off, or else tells the worker that holds it, if any.
bool board_withdraw(Board *board, Task *task);
// Picks up where the last run left a job. `worker` is NULL if nobody held it.
void board_restore(Board *board, Attempt attempt, const char *worker, int crashes, int losses);

// The broker's side. Only about a job per core is offered at a time, so that one submitted later
// does not wait for a whole sweep.

// The next job to publish, which now counts as offered. False if there was none by the deadline.
bool board_next_offer(Board *board, double deadline, Id *job);
// Makes every offered job wait to be published again.
void board_retract_offers(Board *board);

// The workers' side

// Gives the job to the attempt, unless another has it; then as `board_enter`.
Task *board_claim(Context *cx, Board *board, Attempt attempt, const char *worker);
// The task, for this thread alone until `board_leave`. Fails with ERROR_CONFLICT unless the attempt
// is the current one.
Task *board_enter(Context *cx, Board *board, Attempt attempt);

typedef enum {
    LEAVE_HELD,
    LEAVE_CHECKPOINTED, // it is getting somewhere, so its past workers are no longer held against
                        // it
    LEAVE_GIVEN_UP,     // for another attempt
    LEAVE_ENDED,        // its `ending` is filled in
} Leaving;

void board_leave(Board *board, Task *task, Leaving how);

typedef struct {
    int crashes, losses;
    bool suspect; // so many of its workers have vanished that it should have one to itself
} Blame;

Blame board_blame(Board *board, const Task *task);

void board_hear_worker(Context *cx, Board *board, const WorkerCard *card);
// Extends the attempt's lease. False if it should stop: it is not current, or was cancelled.
bool board_hear_attempt(Board *board, Attempt attempt, double progress);
// The worker has left, and its jobs go to others. `crashed` is the attempt to blame, or NULL.
void board_dismiss(Board *board, const char *worker, const char *crashed);
// Revokes what has been silent for a lease.
void board_tick(Board *board);

typedef struct {
    int workers, refusing, cores;
    int offered, held;
    uint64_t workers_lost, republished, refused;
} BoardCounts;

BoardCounts board_counts(Board *board);
// Copies of the workers, oldest first.
RosterEntry *board_workers(Context *cx, Board *board, int *count);
