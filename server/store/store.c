// Opening the database, and its pool of readers.
#include "server/store/store.h"

#include "server/log.h"
#include "server/store/migrate.h"
#include "server/store/writer.h"
#include "server/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_READERS = 24 };

struct Store {
    const char *path;
    int locked_file;
    Db *writable;
    Writer *writer;
    pthread_mutex_t lock;
    pthread_cond_t reader_returned;
    Db *idle[MAX_READERS]; // a stack; NULL stands for a connection not opened yet
    int idle_count;
};

// Closing any descriptor of the file would drop SQLite's own locks, so ours goes last.
static void close_store(void *argument) {
    Store *store = argument;
    for (int i = 0; i < MAX_READERS; i++)
        db_close(store->idle[i]);
    db_close(store->writable);
    close(store->locked_file);
}

// A file that was there already, such as a restored backup, may have any mode.
static void make_private(Context *cx, const char *path) {
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *file = arena_printf(cx, "%s%s", path, suffixes[i]);
        if (chmod(file, 0600) != 0 && errno != ENOENT)
            log_line("warning", "Cannot make %s private: %s.", file, strerror(errno));
    }
}

Store *store_open(Context *cx, const char *path) {
    Store *store = NEW(cx, Store);
    *store = (Store){.lock = PTHREAD_MUTEX_INITIALIZER,
                     .reader_returned = PTHREAD_COND_INITIALIZER,
                     .idle_count = MAX_READERS};
    // Private to its owner; SQLite gives its side files the same mode.
    store->locked_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->locked_file < 0)
        fail(cx, ERROR_STORAGE, "Cannot open %s: %s.", path, strerror(errno));
    context_defer(cx, close_store, store);
    if (flock(store->locked_file, LOCK_EX | LOCK_NB) != 0)
        fail(cx, ERROR_CONFLICT,
             "%s is in use by another flyballd. Stop it, or choose another --db.", path);
    // SQLite would take a bare ":memory:" or "file:..." for something other than that file.
    store->path = arena_printf(cx, "%s%s", *path == '/' ? "" : "./", path);
    store->writable = db_open(cx, store->path, true);
    migrate(cx, store->writable, path);
    make_private(cx, path);
    store->writer = writer_start(cx, store->writable);
    return store;
}

const char *store_path(const Store *store) {
    return store->path;
}

typedef struct {
    Store *store;
    Db *db;
    StoreBody *body;
    void *argument;
} Reading;

static void run_reading(Context *cx, void *argument) {
    Reading *reading = argument;
    if (!reading->db)
        reading->db = db_open(cx, reading->store->path, false);
    db_run(cx, reading->db, SQL("BEGIN"));
    reading->body(cx, reading->db, reading->argument);
    db_run(cx, reading->db, SQL("COMMIT"));
}

void store_read(Context *cx, Store *store, StoreBody *body, void *argument) {
    pthread_mutex_lock(&store->lock);
    while (store->idle_count == 0)
        pthread_cond_wait(&store->reader_returned, &store->lock);
    Reading reading = {store, store->idle[--store->idle_count], body, argument};
    pthread_mutex_unlock(&store->lock);

    bool done = context_try(cx, run_reading, &reading);
    if (!done) { // the surest way to end its transaction
        db_close(reading.db);
        reading.db = NULL;
    }

    pthread_mutex_lock(&store->lock);
    store->idle[store->idle_count++] = reading.db;
    pthread_mutex_unlock(&store->lock);
    pthread_cond_signal(&store->reader_returned);
    if (!done)
        fail_with(cx, &cx->error);
}

typedef struct {
    const Sql *sql;
    Rows rows;
    int changed;
} Statement;

static void select_rows(Context *cx, Db *db, void *argument) {
    Statement *statement = argument;
    statement->rows = db_select(cx, db, statement->sql);
}

Rows store_select(Context *cx, Store *store, const Sql *sql) {
    Statement statement = {sql};
    store_read(cx, store, select_rows, &statement);
    return statement.rows;
}

void store_submit(Store *store, Write *write) {
    writer_submit(store->writer, write);
}

bool store_wait(Write *write) {
    while (sem_wait(&write->done) != 0) { // interrupted
    }
    return !write->failed;
}

static void change_nothing(Context *cx, Db *db, void *unused) {
    (void)cx, (void)db, (void)unused;
}

void store_flush(Store *store) {
    Write write = {change_nothing};
    store_submit(store, &write);
    store_wait(&write);
}

void store_stop_retrying(Store *store) {
    writer_stop_retrying(store->writer);
}

void store_write(Context *cx, Store *store, StoreBody *apply, void *argument) {
    Write write = {apply, argument};
    store_submit(store, &write);
    if (!store_wait(&write))
        fail_with(cx, &write.error);
}

static void run_statement(Context *cx, Db *db, void *argument) {
    Statement *statement = argument;
    statement->changed = db_run(cx, db, statement->sql);
}

int store_run(Context *cx, Store *store, const Sql *sql) {
    Statement statement = {sql};
    store_write(cx, store, run_statement, &statement);
    return statement.changed;
}
