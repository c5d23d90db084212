// The registry of live resources, and loading one from its snapshot and events.
#include "server/live/resource.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_IDLE = 500, EVENT_OVERHEAD_BYTES = 64, MEMORY_PER_STORED_BYTE = 4 };

struct Live {
    pthread_mutex_t lock;
    Resource *first; // the most recently used
    int idle;
    size_t idle_memory, most_idle_memory;
};

// An estimate, which cannot change while the resource has no user.
static size_t memory_of(const Resource *resource) {
    const Backlog *backlog = &resource->backlog;
    size_t state = resource->state
                       ? MEMORY_PER_STORED_BYTE * (backlog->snapshot_bytes + backlog->event_bytes)
                       : resource->saved.size;
    return state + resource->overlay.kept_bytes;
}

static void end_idleness(Live *live, const Resource *resource) {
    live->idle--;
    live->idle_memory -= memory_of(resource);
}

static void destroy_list(Resource *first) {
    for (Resource *resource = first, *next; resource; resource = next) {
        next = resource->next;
        resource_unload(resource);
        pthread_mutex_destroy(&resource->lock);
        free(resource);
    }
}

static void destroy_all(void *live) {
    destroy_list(((Live *)live)->first);
}

Live *resources_new(Context *cx, size_t idle_memory) {
    Live *live = NEW(cx, Live);
    *live = (Live){.lock = PTHREAD_MUTEX_INITIALIZER, .most_idle_memory = idle_memory};
    context_defer(cx, destroy_all, live);
    return live;
}

Resource *resource_acquire(Context *cx, Live *live, const char *id) {
    Id wanted = id_from(id);
    pthread_mutex_lock(&live->lock);
    Resource **link = &live->first;
    while (*link && strcmp((*link)->id.text, wanted.text) != 0)
        link = &(*link)->next;
    Resource *resource = *link;
    if (resource) {
        *link = resource->next;
        if (resource->users == 0)
            end_idleness(live, resource);
    } else if ((resource = malloc(sizeof *resource))) {
        *resource = (Resource){.id = wanted, .lock = PTHREAD_MUTEX_INITIALIZER};
    }
    if (resource) {
        resource->users++;
        resource->next = live->first;
        live->first = resource;
    }
    pthread_mutex_unlock(&live->lock);
    return heap_require(cx, resource);
}

static bool too_many_idle(const Live *live) {
    return live->idle > MOST_IDLE || (live->idle > 1 && live->idle_memory > live->most_idle_memory);
}

// Takes out of the registry `empty`, or without one the idle resource that was used longest ago.
static Resource *evict(Live *live, const Resource *empty, Resource *evicted_before) {
    Resource **chosen = NULL;
    for (Resource **link = &live->first; *link; link = &(*link)->next)
        if (empty ? *link == empty : (*link)->users == 0)
            chosen = link;
    assert(chosen);
    Resource *evicted = *chosen;
    *chosen = evicted->next;
    evicted->next = evicted_before;
    end_idleness(live, evicted);
    return evicted;
}

void resource_release(Live *live, Resource *resource) {
    Resource *evicted = NULL;
    pthread_mutex_lock(&live->lock);
    if (--resource->users == 0) {
        live->idle++;
        live->idle_memory += memory_of(resource);
        if (!resource->type)
            evicted = evict(live, resource, NULL);
        while (too_many_idle(live))
            evicted = evict(live, NULL, evicted);
    }
    pthread_mutex_unlock(&live->lock);
    destroy_list(evicted);
}

const LiveType *resource_type(const char *name) {
    for (size_t i = 0; i < learner_type_count; i++)
        if (strcmp(learner_types[i]->name, name) == 0)
            return learner_types[i];
    return strcmp(market_type.name, name) == 0 ? &market_type : NULL;
}

void resource_unload(Resource *resource) {
    if (resource->type && resource->state)
        resource->type->release(resource->state);
    free(resource->state);
    free((void *)resource->saved.data);
    free((void *)resource->entry.label);
    overlay_clear(&resource->overlay);
    resource->type = NULL;
    resource->state = NULL;
    resource->saved = (Bytes){0};
    resource->entry = (Entry){0};
}

Bytes resource_save(Context *cx, const LiveType *type, void *state) {
    Archive archive = archive_to_save(cx, type->version);
    type->archive(&archive, state);
    return archive_saved(&archive);
}

static void *restore(Context *cx, const LiveType *type, Bytes saved, void *state) {
    Archive archive = archive_to_load(cx, saved, type->version);
    type->archive(&archive, state);
    return state;
}

void *resource_state(Context *cx, const Resource *resource) {
    if (resource->state)
        return resource->state;
    return restore(cx, resource->type, resource->saved,
                   arena_alloc(cx, 1, resource->type->state_size));
}

void resource_apply(Context *cx, Resource *resource, Bytes event) {
    double started = clock_seconds();
    ArenaMark mark = arena_mark(cx);
    Archive archive = archive_to_load(cx, event, resource->type->version);
    resource->type->apply(&archive, resource->state);
    arena_release(cx, mark);
    resource->backlog.event_bytes += event.size + EVENT_OVERHEAD_BYTES;
    resource->backlog.apply_seconds += clock_seconds() - started;
}

void resource_keep(Context *cx, Resource *resource, Bytes saved) {
    void *copy = heap_require(cx, realloc((void *)resource->saved.data, saved.size));
    resource->saved = (Bytes){memcpy(copy, saved.data, saved.size), saved.size};
}

static void rebuild(Context *cx, Resource *resource, const Stored *stored) {
    const LiveType *type = resource->type = resource_type(stored->entry.type);
    if (!type)
        fail(cx, ERROR_CONFLICT, "A newer release of Flyball stored this. Upgrade to open it.");
    resource->entry = stored->entry;
    resource->entry.type = type->name;
    resource->entry.label = NULL;
    if (stored->entry.label)
        resource->entry.label = heap_require(cx, strdup(stored->entry.label));
    resource->committed = stored->entry.sequence;
    resource->backlog = (Backlog){.snapshot_bytes = stored->snapshot.size};
    if (!type->apply) {
        resource_keep(cx, resource, stored->snapshot);
        return;
    }
    resource->state = heap_require(cx, calloc(1, type->state_size));
    restore(cx, type, stored->snapshot, resource->state);
    for (int i = 0; i < stored->events.count; i++)
        resource_apply(cx, resource, sql_bytes(stored->events.row[i][0]));
}

static void write_nothing(Context *cx, Db *db, void *argument) {
    (void)cx, (void)db, (void)argument;
}

bool resource_load(Context *cx, Store *store, Resource *resource) {
    if (resource->type && !resource->stale)
        return true;
    if (resource->stale) // lets the writes under way finish first
        store_write(cx, store, write_nothing, NULL);
    resource_unload(resource);
    resource->stale = true; // until it is whole
    ArenaMark mark = arena_mark(cx);
    Stored stored;
    bool found = journal_load(cx, store, resource->id.text, &stored);
    if (found)
        rebuild(cx, resource, &stored);
    arena_release(cx, mark);
    resource->stale = false;
    return found;
}
