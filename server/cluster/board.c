// Lock order: the scheduler's, then the board's, then the writer's or the notifier's.
#include "server/cluster/board.h"

#include "api/problem.h"
#include "server/jobs/scheduler.h"
#include "server/log.h"
#include "server/notifier.h"
#include "server/thread.h"

#include <search.h>

enum { MIN_OFFERS = 4, MAX_CRASHES = 2, LOSSES_TO_SUSPECT = 2, MAX_LOSSES = 3 };

// A worker's own lease runs out first, so an attempt that outlasts this was merely forgotten.
enum { FORGOTTEN_TICKS = TICKS_PER_LEASE + 4 };

typedef TAILQ_HEAD(TaskList, Task) TaskList;

struct Board {
    Server *server;
    pthread_mutex_t lock;
    pthread_cond_t may_offer;
    void *by_id; // a search tree
    TaskList stages[STAGE_COUNT];
    int sizes[STAGE_COUNT];
    TaskList ended; // to give back once the lock is released
    Roster roster;
    uint64_t workers_lost, republished, refused;
};

static int compare_ids(const void *first, const void *second) {
    return strcmp(first, second);
}

static void keep_task(void *task) {
    (void)task; // it is the scheduler's
}

static void close_board(void *argument) {
    Board *board = argument;
    tdestroy(board->by_id, keep_task);
    roster_clear(&board->roster);
}

Board *board_new(Context *cx, Server *server) {
    Board *board = NEW(cx, Board);
    *board = (Board){server, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        TAILQ_INIT(&board->stages[stage]);
    TAILQ_INIT(&board->ended);
    roster_init(&board->roster);
    context_defer(cx, close_board, board);
    return board;
}

static void unlock_and_give_back(Board *board) {
    Task *task = TAILQ_FIRST(&board->ended);
    TAILQ_INIT(&board->ended);
    pthread_mutex_unlock(&board->lock);
    for (Task *next; task; task = next) {
        next = TAILQ_NEXT(task, placement.in_stage);
        scheduler_finish(board->server->scheduler, task);
    }
}

// Stages

static Task *find(Board *board, const char *job) {
    Task **found = tfind(job, &board->by_id, compare_ids);
    return found ? *found : NULL;
}

typedef enum { TO_BACK, TO_FRONT } End;

static void move(Board *board, Task *task, Stage stage, End end) {
    Placement *placement = &task->placement;
    if (placement->stage != STAGE_NONE)
        TAILQ_REMOVE(&board->stages[placement->stage], task, placement.in_stage);
    board->sizes[placement->stage]--;
    board->sizes[stage]++;
    placement->stage = stage;
    if (stage == STAGE_NONE)
        tdelete(task, &board->by_id, compare_ids);
    else if (end == TO_FRONT)
        TAILQ_INSERT_HEAD(&board->stages[stage], task, placement.in_stage);
    else
        TAILQ_INSERT_TAIL(&board->stages[stage], task, placement.in_stage);
    pthread_cond_signal(&board->may_offer);
}

static void make_wait(Board *board, Task *task, End end) {
    move(board, task, task->in_pool.background ? STAGE_WAITING_BEHIND : STAGE_WAITING, end);
}

static void hold(Board *board, Task *task, const char *attempt, const char *worker) {
    move(board, task, STAGE_HELD, TO_BACK);
    task->placement.attempt = id_from(attempt);
    task->placement.worker = id_from(worker);
    task->placement.silent_ticks = 0;
    task_mark_started(task);
}

static void end(Board *board, Task *task) {
    move(board, task, STAGE_NONE, TO_BACK);
    TAILQ_INSERT_TAIL(&board->ended, task, placement.in_stage);
}

// Why the job should have no further attempt, or NULL.
static const Error *verdict(const Task *task) {
    static const Error cancelled = {ERROR_CANCELLED};
    static const Error crashed = {
        "crashed", "", "This job crashed two workers, so it will not run again. Please report it."};
    static const Error killed = {
        "killed_workers", "",
        "Three workers in a row died while running this job, the last with no other job, so it "
        "will not run again. It may use more memory than their machines have: see their logs."};
    return task->supervisor.cancelled               ? &cancelled
           : task->placement.crashes >= MAX_CRASHES ? &crashed
           : task->placement.losses >= MAX_LOSSES   ? &killed
                                                    : NULL;
}

static void revoke_attempt(Board *board, Task *task) {
    if (task->placement.busy) { // a later tick will
        task->placement.silent_ticks = FORGOTTEN_TICKS;
        return;
    }
    task->placement.datasets = NULL;
    task_reset(task);
    const Error *error = verdict(task);
    if (error) {
        task->ending =
            (Ending){outcome_of_error(error), .progress = task->progress, .started_at = NAN};
        end(board, task);
    } else {
        log_line("info", "%s is taken back from %s", task->id.text, task->placement.worker.text);
        make_wait(board, task, TO_FRONT);
    }
}

// The scheduler's side

void board_add(Board *board, Task *task) {
    pthread_mutex_lock(&board->lock);
    make_wait(board, task, TO_BACK);
    tsearch(task, &board->by_id, compare_ids);
    pthread_mutex_unlock(&board->lock);
}

bool board_withdraw(Board *board, Task *task) {
    pthread_mutex_lock(&board->lock);
    Stage stage = task->placement.stage;
    bool withdrawn = stage != STAGE_NONE && stage != STAGE_HELD;
    if (withdrawn)
        move(board, task, STAGE_NONE, TO_BACK);
    else if (stage == STAGE_HELD)
        notifier_announce(board->server->notifier, task->placement.worker.text);
    pthread_mutex_unlock(&board->lock);
    return withdrawn;
}

void board_restore(Board *board, Attempt attempt, const char *worker, int crashes, int losses) {
    pthread_mutex_lock(&board->lock);
    Task *task = find(board, attempt.job);
    if (task) {
        task->placement.crashes = crashes;
        task->placement.losses = losses;
        if (worker)
            hold(board, task, attempt.id, worker);
    }
    pthread_mutex_unlock(&board->lock);
}

// The broker's side

static Task *next_to_offer(Board *board) {
    if (board->sizes[STAGE_OFFERED] >= MAX(board->roster.cores, MIN_OFFERS))
        return NULL;
    Task *first = TAILQ_FIRST(&board->stages[STAGE_WAITING]);
    return first ? first : TAILQ_FIRST(&board->stages[STAGE_WAITING_BEHIND]);
}

bool board_next_offer(Board *board, double deadline, Id *job) {
    pthread_mutex_lock(&board->lock);
    Task *task;
    while (!(task = next_to_offer(board)) &&
           thread_wait_until(&board->may_offer, &board->lock, deadline)) {
    }
    if (task) {
        move(board, task, STAGE_OFFERED, TO_BACK);
        *job = task->id;
    }
    pthread_mutex_unlock(&board->lock);
    return task;
}

void board_retract_offers(Board *board) {
    pthread_mutex_lock(&board->lock);
    for (Task *task; (task = TAILQ_LAST(&board->stages[STAGE_OFFERED], TaskList));) {
        make_wait(board, task, TO_FRONT);
        board->republished++;
    }
    pthread_mutex_unlock(&board->lock);
}

// The workers' side

// The task, if that is its current attempt.
static Task *hear(Board *board, Attempt attempt) {
    Task *task = find(board, attempt.job);
    if (!task)
        return NULL;
    Placement *placement = &task->placement;
    if (strcmp(placement->lost_attempt.text, attempt.id) == 0) { // its worker was only slow
        placement->lost_attempt = (Id){0};
        placement->losses = MAX(placement->losses - 1, 0);
    }
    if (placement->stage != STAGE_HELD || strcmp(placement->attempt.text, attempt.id) != 0)
        return NULL;
    placement->silent_ticks = 0;
    return task;
}

Task *board_enter(Context *cx, Board *board, Attempt attempt) {
    pthread_mutex_lock(&board->lock);
    Task *task = hear(board, attempt);
    bool was_busy = task && task->placement.busy;
    if (task)
        task->placement.busy = true;
    else
        board->refused++;
    pthread_mutex_unlock(&board->lock);
    if (!task)
        fail(cx, ERROR_CONFLICT, "Job %.80s has ended, or is not this attempt's.", attempt.job);
    if (was_busy)
        fail(cx, ERROR_BUSY, "An earlier call of this attempt is still being served.");
    return task;
}

Task *board_claim(Context *cx, Board *board, Attempt attempt, const char *worker) {
    pthread_mutex_lock(&board->lock);
    Task *task = find(board, attempt.job);
    // A claim that was delayed on its way must not bring a revoked attempt back.
    if (task && task->placement.stage != STAGE_HELD &&
        strcmp(task->placement.attempt.text, attempt.id) != 0)
        hold(board, task, attempt.id, worker);
    pthread_mutex_unlock(&board->lock);
    return board_enter(cx, board, attempt);
}

void board_leave(Board *board, Task *task, Leaving how) {
    Placement *placement = &task->placement;
    pthread_mutex_lock(&board->lock);
    placement->busy = false;
    if (how == LEAVE_CHECKPOINTED) {
        placement->crashes = placement->losses = 0;
        placement->lost_attempt = (Id){0};
    } else if (how == LEAVE_GIVEN_UP) {
        revoke_attempt(board, task);
    } else if (how == LEAVE_ENDED) {
        RosterEntry *worker = roster_find(&board->roster, placement->worker.text);
        if (worker)
            worker->finished++;
        end(board, task);
    }
    unlock_and_give_back(board);
}

Blame board_blame(Board *board, const Task *task) {
    pthread_mutex_lock(&board->lock);
    const Placement *placement = &task->placement;
    Blame blame = {placement->crashes, placement->losses, placement->losses >= LOSSES_TO_SUSPECT};
    pthread_mutex_unlock(&board->lock);
    return blame;
}

void board_hear_worker(Context *cx, Board *board, const WorkerCard *card) {
    pthread_mutex_lock(&board->lock);
    RosterEntry *worker = roster_find(&board->roster, card->id.text);
    if (!worker) {
        worker = roster_add(&board->roster, card);
        pthread_cond_signal(&board->may_offer);
    }
    if (worker) {
        worker->silent_ticks = 0;
        worker->heard_at = time_now();
    }
    pthread_mutex_unlock(&board->lock);
    heap_require(cx, worker);
}

bool board_hear_attempt(Board *board, Attempt attempt, double progress) {
    pthread_mutex_lock(&board->lock);
    Task *task = hear(board, attempt);
    if (task && progress > task->progress)
        task->progress = progress;
    bool goes_on = task && !task->supervisor.cancelled;
    pthread_mutex_unlock(&board->lock);
    return goes_on;
}

// Revoking

static Task *next_held_by(Task *from, const char *worker) {
    while (from && strcmp(from->placement.worker.text, worker) != 0)
        from = TAILQ_NEXT(from, placement.in_stage);
    return from;
}

static Task *first_held_by(Board *board, const char *worker) {
    return next_held_by(TAILQ_FIRST(&board->stages[STAGE_HELD]), worker);
}

static void revoke_all(Board *board, const char *worker) {
    for (Task *task = first_held_by(board, worker), *next; task; task = next) {
        next = next_held_by(TAILQ_NEXT(task, placement.in_stage), worker);
        revoke_attempt(board, task);
    }
    RosterEntry *entry = roster_find(&board->roster, worker);
    if (entry)
        roster_remove(&board->roster, entry);
}

void board_dismiss(Board *board, const char *worker, const char *crashed) {
    pthread_mutex_lock(&board->lock);
    for (Task *task = first_held_by(board, worker); task && crashed;
         task = next_held_by(TAILQ_NEXT(task, placement.in_stage), worker))
        if (strcmp(task->placement.attempt.text, crashed) == 0) {
            task->placement.crashes++;
            log_line("error", "%s crashed %s", task->id.text, worker);
        }
    revoke_all(board, worker);
    unlock_and_give_back(board);
}

// Any of its jobs may have killed it, or none. The loss that fails a job must be its alone.
static void lose_worker(Board *board, Id worker) {
    log_line("warning", "%s has gone silent", worker.text);
    board->workers_lost++;
    Task *first = first_held_by(board, worker.text);
    for (Task *task = first, *next; task; task = next) {
        next = next_held_by(TAILQ_NEXT(task, placement.in_stage), worker.text);
        if ((task == first && !next) || task->placement.losses < LOSSES_TO_SUSPECT) {
            task->placement.losses++;
            task->placement.lost_attempt = task->placement.attempt;
        }
    }
    revoke_all(board, worker.text);
}

void board_tick(Board *board) {
    pthread_mutex_lock(&board->lock);
    for (RosterEntry *worker = TAILQ_FIRST(&board->roster.entries), *next; worker; worker = next) {
        next = TAILQ_NEXT(worker, in_order);
        if (++worker->silent_ticks > TICKS_PER_LEASE)
            lose_worker(board, worker->card.id);
    }
    for (Task *task = TAILQ_FIRST(&board->stages[STAGE_HELD]), *next; task; task = next) {
        next = TAILQ_NEXT(task, placement.in_stage);
        if (++task->placement.silent_ticks > FORGOTTEN_TICKS)
            revoke_attempt(board, task);
    }
    unlock_and_give_back(board);
}

// Looking

BoardCounts board_counts(Board *board) {
    pthread_mutex_lock(&board->lock);
    const Roster *roster = &board->roster;
    BoardCounts counts = {roster->count,
                          roster->refusing,
                          roster->cores,
                          board->sizes[STAGE_OFFERED],
                          board->sizes[STAGE_HELD],
                          board->workers_lost,
                          board->republished,
                          board->refused};
    pthread_mutex_unlock(&board->lock);
    return counts;
}

RosterEntry *board_workers(Context *cx, Board *board, int *count) {
    int room = board_counts(board).workers;
    RosterEntry *copies = NEW_ARRAY(cx, RosterEntry, room), *worker;
    const Task *task;
    *count = 0;
    pthread_mutex_lock(&board->lock);
    TAILQ_FOREACH(task, &board->stages[STAGE_HELD], placement.in_stage)
    if ((worker = roster_find(&board->roster, task->placement.worker.text)))
        worker->running++;
    TAILQ_FOREACH(worker, &board->roster.entries, in_order) {
        if (*count < room)
            copies[(*count)++] = *worker;
        worker->running = 0;
    }
    pthread_mutex_unlock(&board->lock);
    return copies;
}
