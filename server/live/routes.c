// The routes of markets and learners, made from their types' tables of calls.
#include "server/live/live.h"

#include "server/live/handlers.h"
#include "server/live/resource.h"
#include "server/routes.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

enum { MOST_ROUTES = 48, MOST_TYPES = 8, LONGEST_PATH = 96 };

Route live_routes[MOST_ROUTES + 1];
static char paths[MOST_ROUTES][LONGEST_PATH];
static const char *learner_names[MOST_TYPES + 1];

static const LiveType *const market_types[] = {&market_type};
static const Family markets = {true, "market", "/v1/markets/{id}", market_types, 1};
static Family learners = {false, "learner", "/v1/learners/{id}", learner_types};

static const Field new_learner_fields[] = {
    {"type", FIELD_TEXT, "What it learns.", .required = true, .choices = learner_names},
    {"params", FIELD_OBJECT, "The type's parameters.", .fallback = "{}"},
    LIVE_CREATION_FIELDS,
    {0},
};

static const Field entry_fields[] = {
    {"id", FIELD_TEXT, "Opaque."},
    {"type", FIELD_TEXT, "Of a learner."},
    {"label", FIELD_TEXT, "As it was given."},
    {"seed", FIELD_INTEGER, "Given, or drawn."},
    {"created_at", FIELD_TEXT, "In RFC 3339."},
    {0},
};

static const Field page_query[] = {PAGE_FIELDS, {0}};

static json_t *properties_of(json_t *schema) {
    return json_object_get(schema, "properties");
}

static json_t *description_schema(Context *cx, const LiveType *type) {
    json_t *schema = fields_schema(cx, entry_fields, SCHEMA_OF_REPLY);
    json_object_update(properties_of(schema),
                       properties_of(fields_schema(cx, type->calls[0].reply, SCHEMA_OF_REPLY)));
    if (type != &market_type)
        JSON_ADD(properties_of(schema), {"params", JSON_OF({"type", json_string("object")})});
    return schema;
}

static json_t *new_learner_schema(Context *cx, const LiveType *type) {
    json_t *schema = fields_schema(cx, new_learner_fields, SCHEMA_OF_REQUEST);
    json_t *params = fields_schema(cx, type->params, SCHEMA_OF_REQUEST);
    json_t *example = json_parse(cx, (Bytes){type->example, strlen(type->example)});
    JSON_ADD(properties_of(schema), {"type", JSON_OF({"const", json_string(type->name)})},
             {"params", JSON_ADD(params, {"examples", json_pack("[O]", example)})});
    return JSON_ADD(schema, {"description", json_string(type->summary)});
}

// NULL if the type does not have the route's call.
static json_t *schema_for(Context *cx, const Route *route, const LiveType *type, SchemaUse use) {
    if (route->handle == collection_create)
        return use == SCHEMA_OF_REPLY ? description_schema(cx, type) : new_learner_schema(cx, type);
    const LiveCall *call = runner_find_call(type, route);
    if (call == type->calls)
        return description_schema(cx, type);
    return call ? fields_schema(cx, use == SCHEMA_OF_REPLY ? call->reply : call->body, use) : NULL;
}

static json_t *schema_of_any_type(Context *cx, const Route *route, SchemaUse use) {
    const Family *family = route->detail;
    json_t *schemas = json_array();
    for (size_t i = 0; i < family->type_count; i++) {
        const LiveType *type = family->types[i];
        json_t *schema = schema_for(cx, route, type, use);
        if (schema)
            json_array_append(schemas, JSON_ADD(schema, {"title", json_string(type->name)}));
    }
    return json_array_size(schemas) == 1 ? json_array_get(schemas, 0) : JSON_OF({"anyOf", schemas});
}

static json_t *body_schema(Context *cx, const Route *route) {
    return schema_of_any_type(cx, route, SCHEMA_OF_REQUEST);
}

static json_t *reply_schema(Context *cx, const Route *route) {
    return schema_of_any_type(cx, route, SCHEMA_OF_REPLY);
}

static const Route collection_routes[] = {
    {"POST", "/v1/markets", "Create a market, or import one.", collection_create,
     .reply_schema = reply_schema, .status = 201, .idempotent = true, .detail = &markets},
    {"GET", "/v1/markets", "List markets.", collection_list, page_query,
     .reply = PAGE_OF(entry_fields), .detail = &markets},
    {"DELETE", "/v1/markets/{id}", "Delete a market and all its rounds.", runner_delete,
     .status = 204, .detail = &markets},
    {"POST", "/v1/learners", "Create a learner.", collection_create, .body = new_learner_fields,
     .body_schema = body_schema, .reply_schema = reply_schema, .status = 201, .idempotent = true,
     .numerical = true, .detail = &learners},
    {"GET", "/v1/learners", "List learners.", collection_list, page_query,
     .reply = PAGE_OF(entry_fields), .detail = &learners},
    {"DELETE", "/v1/learners/{id}", "Delete a learner.", runner_delete, .status = 204,
     .detail = &learners},
};

// Types that have a call in common share its route. A learner's body is checked once its type is
// known; a market's, which may be large, before its lock is taken.
static void add_call(const Family *family, const LiveType *type, const LiveCall *call) {
    size_t count = 0;
    for (const Route *route = live_routes; route->path; route++, count++)
        if (route->handle == runner_call && route->detail == family &&
            runner_find_call(type, route) == call)
            return;
    assert(count < MOST_ROUTES);
    snprintf(paths[count], LONGEST_PATH, "%s%s", family->member_path, call->path);
    bool of_learner = family == &learners, posts = strcmp(call->method, "POST") == 0;
    live_routes[count] = (Route){
        call->method,
        paths[count],
        of_learner && call == type->calls ? "Read what a learner has learned." : call->summary,
        runner_call,
        call->query,
        .body = of_learner ? NULL : call->body,
        .body_schema = of_learner && posts ? body_schema : NULL,
        .reply_schema = reply_schema,
        .idempotent = posts && !call->only_reads,
        .numerical = of_learner,
        .detail = family,
    };
}

static void add_calls(const Family *family, const LiveType *type) {
    for (const LiveCall *call = type->calls; call->path; call++)
        add_call(family, type, call);
}

static void build_routes(void) {
    memcpy(live_routes, collection_routes, sizeof collection_routes);
    live_routes[0].body = market_type.params;
    add_calls(&markets, &market_type);
    learners.type_count = learner_type_count;
    assert(learner_type_count <= MOST_TYPES);
    for (size_t i = 0; i < learner_type_count; i++) {
        learner_names[i] = learner_types[i]->name;
        add_calls(&learners, learner_types[i]);
    }
}

Live *live_start(Context *cx, Server *server) {
    build_routes();
    return resources_new(cx, (size_t)server->options.job_memory_mb << 20);
}
