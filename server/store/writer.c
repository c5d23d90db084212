// Group commit. A commit costs one fsync however much it holds, so writes that arrive during one
// share the next.
#include "server/store/writer.h"

#include "server/log.h"
#include "server/thread.h"

// Bulk bytes in one commit: few while small writes are waiting on commits, many when none are.
enum { BULK_WHEN_BUSY = 1 << 19, BULK_WHEN_QUIET = 8 << 20 };
#define QUIET_SECONDS 1.0
#define RETRY_SECONDS 1.0

typedef struct {
    Write *first, *last;
} Queue;

struct Writer {
    Db *db;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    Queue small, bulk, postponed;
    double last_small_at, retry_at;
    bool in_bulk; // the last group had bulk writes
    bool giving_up, stopping;
};

static void push(Queue *queue, Write *write) {
    write->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = write;
    queue->last = write;
}

static void enqueue(Writer *writer, Write *write) {
    write->failed = false;
    push(write->bulk_bytes ? &writer->bulk : &writer->small, write);
}

static void wait_for_writes(Writer *writer) {
    while (!writer->small.first && !writer->bulk.first && !writer->stopping)
        if (!writer->postponed.first)
            pthread_cond_wait(&writer->has_work, &writer->lock);
        else if (!thread_wait_until(&writer->has_work, &writer->lock, writer->retry_at))
            break;
    if (writer->giving_up || clock_seconds() >= writer->retry_at)
        for (Write *write; (write = writer->postponed.first);) {
            writer->postponed.first = write->next;
            enqueue(writer, write);
        }
}

static bool is_busy(const Writer *writer) {
    return clock_seconds() - writer->last_small_at < QUIET_SECONDS;
}

// Takes every small write, and bulk ones unless small ones waited for the last. NULL when it is
// time to stop.
static Write *take_group(Writer *writer) {
    pthread_mutex_lock(&writer->lock);
    do
        wait_for_writes(writer);
    while (!writer->small.first && !writer->bulk.first && !writer->stopping);
    writer->in_bulk = writer->bulk.first && !(writer->in_bulk && writer->small.first);
    Queue group = writer->small;
    if (group.first)
        writer->last_small_at = clock_seconds();
    writer->small = (Queue){0};
    size_t allowance = !writer->in_bulk ? 0 : is_busy(writer) ? BULK_WHEN_BUSY : BULK_WHEN_QUIET;
    for (size_t taken = 0; taken < allowance && writer->bulk.first;) {
        Write *write = writer->bulk.first;
        writer->bulk.first = write->next;
        taken += write->bulk_bytes;
        push(&group, write);
    }
    pthread_mutex_unlock(&writer->lock);
    return group.first;
}

typedef struct {
    Db *db;
    Write *write;
} Step;

static void apply_write(Context *cx, void *argument) {
    const Step *step = argument;
    step->write->apply(cx, step->db, step->write->argument);
}

static void commit_group(Context *cx, void *argument) {
    const Step *first = argument;
    Db *db = first->db;
    db_run(cx, db, SQL("BEGIN IMMEDIATE"));
    for (Write *write = first->write; write; write = write->next) {
        ArenaMark mark = arena_mark(cx);
        db_run(cx, db, SQL("SAVEPOINT one_write"));
        if (!context_try(cx, apply_write, &(Step){db, write})) {
            write->failed = true;
            write->error = cx->error;
            if (!db_in_transaction(db)) // SQLite gave up the whole group, as it may on a full disk
                fail_with(cx, &write->error);
            db_run(cx, db, SQL("ROLLBACK TO one_write"));
        }
        db_run(cx, db, SQL("RELEASE one_write"));
        arena_release(cx, mark);
    }
    db_run(cx, db, SQL("COMMIT"));
}

static void roll_back(Context *cx, void *db) {
    if (db_in_transaction(db))
        db_run(cx, db, SQL("ROLLBACK"));
}

// What one write found wrong may rest on another of the group, so all take the group's error.
static void abandon_group(Context *cx, Db *db, Write *group) {
    log_line("error", "a commit failed: %s", cx->error.detail);
    for (Write *write = group; write; write = write->next) {
        write->failed = true;
        write->error = cx->error;
    }
    context_try(cx, roll_back, db);
}

static bool postpone(Writer *writer, Write *write) {
    if (!write->persistent || !write->failed)
        return false;
    pthread_mutex_lock(&writer->lock);
    bool again = !writer->giving_up;
    if (again) {
        push(&writer->postponed, write);
        writer->retry_at = clock_seconds() + RETRY_SECONDS;
    }
    pthread_mutex_unlock(&writer->lock);
    return again;
}

static void report(Writer *writer, Write *group) {
    for (Write *write = group, *next; write; write = next) {
        next = write->next; // its owner may free it from here on
        if (postpone(writer, write))
            continue;
        if (write->finished)
            write->finished(write);
        else
            sem_post(&write->done);
    }
}

// Left to pile up in the log, bulk writes would be copied to the database in one long pause.
static void checkpoint(Context *cx, void *db) {
    db_select(cx, db, SQL("PRAGMA wal_checkpoint(PASSIVE)"));
}

static void *write_groups(void *argument) {
    Writer *writer = argument;
    Supervisor unlimited = {0};
    Context cx = {.supervisor = &unlimited};
    for (Write *group; (group = take_group(writer));) {
        if (!context_try(&cx, commit_group, &(Step){writer->db, group}))
            abandon_group(&cx, writer->db, group);
        report(writer, group);
        if (writer->in_bulk && is_busy(writer))
            context_try(&cx, checkpoint, writer->db);
        context_close(&cx);
    }
    return NULL;
}

static void stop(void *argument) {
    Writer *writer = argument;
    pthread_mutex_lock(&writer->lock);
    writer->giving_up = writer->stopping = true;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->has_work);
    pthread_join(writer->thread, NULL);
}

Writer *writer_start(Context *cx, Db *db) {
    Writer *writer = NEW(cx, Writer);
    *writer =
        (Writer){.db = db, .lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
    thread_require(cx, &writer->thread, "writer", write_groups, writer);
    context_defer(cx, stop, writer);
    return writer;
}

void writer_submit(Writer *writer, Write *write) {
    sem_init(&write->done, 0, 0);
    pthread_mutex_lock(&writer->lock);
    enqueue(writer, write);
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->has_work);
}

void writer_stop_retrying(Writer *writer) {
    pthread_mutex_lock(&writer->lock);
    writer->giving_up = true;
    pthread_mutex_unlock(&writer->lock);
}
