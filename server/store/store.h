// The database: many readers, and one writer thread that commits whatever has queued up as a group.
#pragma once

#include "server/store/sql.h"

#include <semaphore.h>

typedef struct Store Store;

// Locks the file against a second daemon and migrates it. It closes with `cx`, after its queued
// writes have committed.
Store *store_open(Context *cx, const char *path);

const char *store_path(const Store *store);

typedef void StoreBody(Context *cx, Db *db, void *argument);

// Readers see every write whose commit has been reported, and never wait for the writer.
Rows store_select(Context *cx, Store *store, const Sql *sql);
// Runs `body` on one consistent snapshot.
void store_read(Context *cx, Store *store, StoreBody *body, void *argument);

// A change. The caller owns it, and all that `argument` points to, until it has finished.
typedef struct Write {
    // Runs on the writer's thread with a scratch `cx`. If it fails, only its own changes are
    // undone.
    StoreBody *apply;
    void *argument;
    // Writes commit in the order of submission, except that bulk ones, which give their size here,
    // keep their own order and yield to the others.
    size_t bulk_bytes;
    // Optional, in place of `store_wait`. Called on the writer's thread, in order, after the commit
    // or failure. It must be quick and never fail or wait; it may free or resubmit the write.
    void (*finished)(struct Write *write);
    // Nobody could repeat it, so if it fails it is tried again each second, until shutdown.
    bool persistent;

    bool failed;
    Error error;

    sem_t done;
    struct Write *next;
} Write;

void store_submit(Store *store, Write *write);
// Call it once. It blocks until the write is durable, or has failed; true for the first.
bool store_wait(Write *write);
// Waits for the small writes submitted so far.
void store_flush(Store *store);
// For shutdown: from now on a persistent write that fails is given up.
void store_stop_retrying(Store *store);
// Submits and waits, and fails as the write did.
void store_write(Context *cx, Store *store, StoreBody *apply, void *argument);
// The same for one statement. Returns how many rows it changed.
int store_run(Context *cx, Store *store, const Sql *sql);
