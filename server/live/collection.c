// Creating and listing markets and learners.
#include "server/live/handlers.h"

#include "api/submission.h"
#include "server/http/idempotency.h"
#include "server/http/page.h"
#include "server/jobs/store_host.h"
#include "server/live/resource.h"

static json_t *entry_json(const Entry *entry) {
    return JSON_OF({"id", json_string(entry->id.text)},
                   {"type", entry_is_market(entry) ? NULL : json_string(entry->type)},
                   {"label", entry->label ? json_string(entry->label) : json_null()},
                   {"seed", json_integer((json_int_t)entry->seed)},
                   {"created_at", json_time(entry->created)});
}

json_t *collection_describe(const Entry *entry, json_t *description, json_t *params) {
    json_t *reply = entry_json(entry);
    json_object_update(reply, description);
    return JSON_ADD(reply, {"params", params});
}

typedef struct {
    Request *request;
    Entry entry;
    Bytes state, params, reply;
} Creation;

static void store_creation(Context *cx, Db *db, void *argument) {
    const Creation *creation = argument;
    int64_t position = journal_create(cx, db, &creation->entry);
    journal_write_snapshot(cx, db, position, 0, creation->state);
    if (creation->params.size)
        journal_write_record(cx, db, position, PARAMS_RECORD, creation->params);
    idempotency_record(cx, db, creation->request, 201, creation->reply);
}

void collection_create(Request *request) {
    Context *cx = request->cx;
    if (idempotency_replayed(request))
        return;
    const Family *family = family_of(request->route);
    StoreHost host = store_host(request->server->store, NULL);
    Params body = {cx, &host.host, request->body.json, ""}, params = body;
    const LiveType *type = &market_type;
    if (!family->markets) {
        type = resource_type(param_text(body, "type"));
        params = param_object(body, "params");
        fields_check(cx, type->params, params.json, params.path, NULL);
    }
    Entry entry = {
        .id = id_new(family->noun),
        .type = type->name,
        .label = param_label(body, "label"),
        .seed = param_has(body, "seed") ? (uint64_t)param_int64(body, "seed") : seed_new(),
        .created = time_now(),
    };
    void *state = arena_alloc(cx, 1, type->state_size);
    if (type->release)
        context_defer(cx, type->release, state);
    type->create(params, entry.seed, state);

    Creation creation = {request, entry, resource_save(cx, type, state)};
    json_t *echoed = family->markets ? NULL : submission_echo(params.json);
    if (echoed)
        creation.params = json_to_text(cx, echoed);
    LiveRequest first = {cx, .body = request->query, .query = request->query};
    json_t *description = type->calls[0].run(&first, state);
    creation.reply = reply_text(request, collection_describe(&entry, description, echoed));
    store_write(cx, request->server->store, store_creation, &creation);
    reply_header(request, "Location",
                 arena_printf(cx, "%s/%s", request->route->path, entry.id.text));
    reply_bytes(request, 201, "application/json", creation.reply);
}

static json_t *listed(Request *request, const SqlValue *row) {
    (void)request;
    Entry entry = journal_entry(row);
    return entry_json(&entry);
}

void collection_list(Request *request) {
    Rows rows =
        store_select(request->cx, request->server->store,
                     SQL("SELECT " ENTRY_COLUMNS " FROM live_resources "
                         "WHERE id IS NOT NULL AND (type = ?) = ? AND position < ? "
                         "ORDER BY position DESC LIMIT ?",
                         sql_text(market_type.name), sql_int(family_of(request->route)->markets),
                         page_before(request), page_limit(request)));
    reply_page(request, rows, listed);
}
