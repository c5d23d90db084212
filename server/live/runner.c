// Runs calls on live resources.
//
// A call decides and applies its change under the resource's lock, queues the write, and lets go.
// So the next call need not wait for the disk, and many share one commit. Every reply, a refusal
// too, waits until all that it has seen is durable. If a write fails, so do those queued behind it,
// and the resource is loaded again.
#include "server/live/handlers.h"

#include "server/http/idempotency.h"
#include "server/jobs/store_host.h"
#include "server/live/live.h"
#include "server/live/resource.h"
#include "server/log.h"
#include "server/notifier.h"
#include "server/routes.h"

#include <time.h>

enum { LEAST_SNAPSHOT_BACKLOG = 64 << 10, LOCK_PATIENCE_NANOSECONDS = 10000000 };
static const double MOST_REPLAY_SECONDS = 1, RETRY_SECONDS = 0.05;

typedef struct Record {
    RecordKey key;
    Bytes value;
    struct Record *next;
} Record;

typedef struct {
    LiveRequest live; // first, so that a LiveRequest is its Call
    Request *request;
    const Route *route; // the request's own, unless it is reading a market for some other purpose
    StoreHost host;
    Resource *resource;
    int64_t position, seen; // the resource's, and its sequence before this call
    Bytes event, saved;     // the change: an event, a new state, or neither
    Record *records, **next_record;
    json_t *answer;
    Bytes reply;    // the answer, as it is sent
    Bytes snapshot; // due after this call
    Write write;
    // For loading and saving the whole state. Its type's limits bound that; under a request's limit
    // a resource could grow until it never opened again.
    Supervisor unlimited;
    Context whole;
} Call;

static Bytes read_record(LiveRequest *live, RecordKey key) {
    const Call *call = (Call *)live;
    const Bytes *pending = overlay_find(&call->resource->overlay, key);
    if (pending)
        return (Bytes){arena_copy(live->cx, pending->data, pending->size, 1), pending->size};
    return journal_read_record(live->cx, call->request->server->store, call->position, key);
}

static void write_record(LiveRequest *live, RecordKey key, Bytes value) {
    Call *call = (Call *)live;
    Record *record = *call->next_record = NEW(live->cx, Record);
    *record = (Record){key, value};
    call->next_record = &record->next;
}

const LiveCall *runner_find_call(const LiveType *type, const Route *route) {
    const char *path = route->path + strlen(family_of(route)->member_path);
    for (const LiveCall *call = type->calls; call->path; call++)
        if (strcmp(call->path, path) == 0 && strcmp(call->method, route->method) == 0)
            return call;
    return NULL;
}

static _Noreturn void fail_unknown(const Call *call) {
    const Request *request = call->request;
    fail(request->cx, ERROR_NOT_FOUND, "There is no %s \"%.80s\".", family_of(call->route)->noun,
         request->path_values[0]);
}

static void require_loaded(Call *call) {
    Request *request = call->request;
    Resource *resource = call->resource;
    const char *id = request->path_values[0];
    if (!resource_load(&call->whole, request->server->store, resource) ||
        strcmp(id, resource->id.text) != 0 ||
        entry_is_market(&resource->entry) != family_of(call->route)->markets)
        fail_unknown(call);
    overlay_prune(&resource->overlay, resource->committed);
    call->position = resource->entry.position;
    call->seen = resource->entry.sequence;
}

static bool changes(const Call *call) {
    return call->event.size || call->saved.size;
}

static void apply_change(Context *cx, Call *call) {
    Resource *resource = call->resource;
    resource->entry.sequence++;
    for (const Record *record = call->records; record; record = record->next)
        overlay_put(cx, &resource->overlay, resource->entry.sequence, record->key, record->value);
    if (call->event.size)
        resource_apply(cx, resource, call->event);
    else
        resource_keep(cx, resource, call->saved);
}

static void decide(Context *cx, void *argument) {
    static const Field no_fields[] = {{0}};
    Call *call = argument;
    Request *request = call->request;
    Resource *resource = call->resource;
    require_loaded(call);
    const LiveType *type = resource->type;
    const LiveCall *wanted = runner_find_call(type, call->route);
    if (!wanted)
        fail(cx, ERROR_NOT_FOUND, "A learner of type %s has no call %s %s.", type->name,
             call->route->method, call->route->path);
    if (!call->route->body) {
        call->live.body = (Params){cx, NULL, request_json(cx, request), ""};
        fields_check(cx, wanted->body ? wanted->body : no_fields, call->live.body.json, "", NULL);
    }

    call->live.body.host = &call->host.host;
    Archive event = archive_to_save(cx, type->version);
    size_t empty_size = event.saved.size;
    call->live.event = &event;
    void *state = resource_state(cx, resource);
    json_t *reply = wanted->run(&call->live, state);
    if (wanted == type->calls) {
        Bytes params = type == &market_type ? (Bytes){0} : read_record(&call->live, PARAMS_RECORD);
        reply = collection_describe(&resource->entry, reply,
                                    params.size ? json_parse(cx, params) : NULL);
    }
    call->answer = reply;
    call->reply = reply_text(request, reply);

    if (event.saved.size > empty_size) {
        call->event = archive_saved(&event);
    } else if (!type->apply && strcmp(wanted->method, "GET") != 0) {
        Bytes saved = resource_save(cx, type, state), before = resource->saved;
        if (saved.size != before.size || memcmp(saved.data, before.data, saved.size) != 0)
            call->saved = saved;
    }
    if (changes(call))
        apply_change(cx, call);
}

static void take_snapshot(Context *cx, void *argument) {
    Call *call = argument;
    Resource *resource = call->resource;
    Backlog backlog = resource->backlog;
    bool due = backlog.event_bytes > MAX(backlog.snapshot_bytes, LEAST_SNAPSHOT_BACKLOG) ||
               backlog.apply_seconds > MOST_REPLAY_SECONDS;
    if (!due || resource->snapshotting)
        return;
    // If this fails, the next try waits for as many events again.
    resource->backlog = (Backlog){.snapshot_bytes = backlog.snapshot_bytes + backlog.event_bytes};
    call->snapshot = resource_save(cx, resource->type, resource->state);
    resource->backlog.snapshot_bytes = call->snapshot.size;
    resource->snapshotting = true;
}

static void store_snapshot(Context *cx, void *argument) {
    const Call *call = argument;
    journal_stream_snapshot(cx, call->request->server->store, call->position, call->seen + 1,
                            call->snapshot);
}

static void log_no_snapshot(const Call *call) {
    log_line("warning", "%s: no snapshot: %s", call->resource->id.text, call->whole.error.detail);
}

static void store_call(Context *cx, Db *db, void *argument) {
    const Call *call = argument;
    int64_t sequence = call->seen + changes(call);
    journal_advance(cx, db, call->position, call->seen, sequence);
    if (call->event.size)
        journal_add_event(cx, db, call->position, sequence, call->event);
    if (call->saved.size)
        journal_write_snapshot(cx, db, call->position, sequence, call->saved);
    for (const Record *record = call->records; record; record = record->next)
        journal_write_record(cx, db, call->position, record->key, record->value);
    if (call->reply.size)
        idempotency_record(cx, db, call->request, 200, call->reply);
}

// Takes the resource's lock. Behind a slow call the request sleeps and tries `again`, so a queue on
// one resource does not use up the threads that serve the others.
static Call *enter(Request *request, const Route *route, RequestStep *again) {
    Call *call = NEW(request->cx, Call);
    *call = (Call){
        .live = {request->cx, request->body, request->query, request->path_values + 1,
                 .record_read = read_record, .record_write = write_record},
        .request = request,
        .route = route,
        .host = store_host(request->server->store, NULL),
        .resource = resource_acquire(request->cx, request->server->live, request->path_values[0]),
        .next_record = &call->records,
        .write = {store_call, call},
        .whole = {&call->unlimited},
    };
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += LOCK_PATIENCE_NANOSECONDS;
    until =
        (struct timespec){until.tv_sec + until.tv_nsec / 1000000000, until.tv_nsec % 1000000000};
    if (pthread_mutex_timedlock(&call->resource->lock, &until) == 0)
        return call;
    request_watch(request, call->resource->id.text);
    request_sleep(request, clock_seconds() + RETRY_SECONDS, again);
    resource_release(request->server->live, call->resource);
    return NULL;
}

static void unlock(Call *call) {
    pthread_mutex_unlock(&call->resource->lock);
    notifier_announce(call->request->server->notifier, call->resource->id.text);
}

// False if the call's write failed. Without its snapshot a resource only takes longer to load.
static bool await_commit(Call *call) {
    Resource *resource = call->resource;
    bool durable = store_wait(&call->write);
    int_fast64_t known = resource->committed, sequence = call->seen + changes(call);
    while (durable && known < sequence &&
           !atomic_compare_exchange_weak(&resource->committed, &known, sequence)) {
    }
    if (!durable)
        resource->stale = true;
    if (call->snapshot.size) {
        if (durable && !context_try(&call->whole, store_snapshot, call))
            log_no_snapshot(call);
        resource->snapshotting = false;
    }
    return durable;
}

// Runs a call that holds its resource's lock, and returns once its reply may be sent.
static void perform(Call *call) {
    Request *request = call->request;
    Context *cx = request->cx;
    Resource *resource = call->resource;
    bool decided = context_try(cx, decide, call);
    Error error = cx->error;
    if (!decided) {
        if (changes(call)) // it stopped halfway through applying them
            resource->stale = true;
        call->event = call->saved = call->reply = (Bytes){0};
        call->records = NULL;
    } else if (call->event.size && !context_try(&call->whole, take_snapshot, call)) {
        log_no_snapshot(call);
    }
    bool keyed = decided && call->route->idempotent && request_header(request, "Idempotency-Key");
    bool writes = changes(call) || keyed || call->seen > resource->committed;
    if (writes)
        store_submit(request->server->store, &call->write);
    unlock(call);

    bool durable = !writes || await_commit(call);
    context_close(&call->whole);
    resource_release(request->server->live, resource);
    if (!durable || !decided)
        fail_with(cx, durable ? &error : &call->write.error);
}

void runner_call(Request *request) {
    Call *call = idempotency_replayed(request) ? NULL : enter(request, request->route, runner_call);
    if (!call)
        return;
    perform(call);
    reply_bytes(request, 200, "application/json", call->reply);
}

json_t *live_read_market(Request *request, const char *call_path, RequestStep *again) {
    const char *path = arena_printf(request->cx, "/v1/markets/{id}%s", call_path);
    const Route *route = live_routes;
    while (strcmp(route->path, path) != 0 || strcmp(route->method, "GET") != 0)
        route++;
    Call *call = enter(request, route, again);
    if (!call)
        return NULL;
    perform(call);
    return call->answer;
}

static void delete_resource(Context *cx, void *argument) {
    Call *call = argument;
    Request *request = call->request;
    if (!journal_delete(cx, request->server->store, request->path_values[0],
                        family_of(call->route)->markets))
        fail_unknown(call);
    resource_unload(call->resource);
}

void live_purge(Context *cx, void *server) {
    journal_purge(cx, ((Server *)server)->store);
}

void runner_delete(Request *request) {
    Call *call = enter(request, request->route, runner_delete);
    if (!call)
        return;
    bool deleted = context_try(request->cx, delete_resource, call);
    unlock(call);
    resource_release(request->server->live, call->resource);
    if (!deleted)
        fail_with(request->cx, &request->cx->error);
    context_try(request->cx, live_purge, request->server); // or else housekeeping will
    reply_bytes(request, 204, NULL, (Bytes){0});
}
