// The live resources that are in memory. Each is loaded by its first call, and the least recently
// used make way for others.
#pragma once

#include "server/http/request.h"
#include "server/live/journal.h"
#include "server/live/overlay.h"

#include <pthread.h>

// A snapshot is due when replaying the events since the last would cost more than loading it.
typedef struct {
    size_t snapshot_bytes, event_bytes;
    double apply_seconds;
} Backlog;

typedef struct Resource {
    Id id;
    int users; // under the registry's lock; a user stays until its write has finished
    struct Resource *next;

    atomic_int_fast64_t committed; // a sequence known to be durable
    atomic_bool stale;             // memory may hold what the database does not
    atomic_bool snapshotting;

    pthread_mutex_t lock; // one call at a time; it guards all below
    const LiveType *type; // NULL until it is loaded
    Entry entry;          // its sequence counts changes that are not committed yet
    void *state;          // of a resident type
    Bytes saved;          // of any other: its archive
    Overlay overlay;
    Backlog backlog;
} Resource;

typedef struct Live Live;
// Those not in use keep about `idle_memory` bytes in all, though one of any size may stay.
Live *resources_new(Context *cx, size_t idle_memory);

// Never NULL, though the id may turn out to be unknown.
Resource *resource_acquire(Context *cx, Live *live, const char *id);
void resource_release(Live *live, Resource *resource);

// These need the resource's lock.

// Loads the resource if it is absent or stale. False if there is none with its id.
bool resource_load(Context *cx, Store *store, Resource *resource);
void resource_unload(Resource *resource);
// The resident state, or a private copy in the arena.
void *resource_state(Context *cx, const Resource *resource);
void resource_apply(Context *cx, Resource *resource, Bytes event);
void resource_keep(Context *cx, Resource *resource, Bytes saved);

Bytes resource_save(Context *cx, const LiveType *type, void *state);
// NULL if this release has none of that name.
const LiveType *resource_type(const char *name);
