#include "server/openapi.h"

#include "api/job.h"
#include "api/problem.h"
#include "server/routes.h"

#include <ctype.h>
#include <string.h>

static const char skeleton[] =
    "{\"openapi\": \"3.1.0\","
    " \"info\": {\"title\": \"Flyball\", \"version\": \"" FLYBALL_VERSION "\", \"description\":"
    "  \"Learns to decide from data, and says how far the answer can be trusted.\"},"
    " \"security\": [{}, {\"token\": []}],"
    " \"paths\": {},"
    " \"components\": {"
    "  \"securitySchemes\": {\"token\": {\"type\": \"http\", \"scheme\": \"bearer\"}},"
    "  \"parameters\": {"
    "   \"matrices\": {\"name\": \"matrices\", \"in\": \"query\","
    "    \"description\": \"How the reply writes matrices.\","
    "    \"schema\": {\"type\": \"string\", \"enum\": [\"rows\", \"base64\"], \"default\": "
    "\"rows\"}},"
    "   \"idempotency\": {\"name\": \"Idempotency-Key\", \"in\": \"header\","
    "    \"description\": \"The same key and body get the first reply again.\","
    "    \"schema\": {\"type\": \"string\", \"minLength\": 1, \"maxLength\": 255}}},"
    "  \"schemas\": {"
    "   \"Matrix\": {"
    "    \"description\": \"Rows; a flat array or one number where that is clear; row-major"
    " little-endian doubles in base64; or a data set.\","
    "    \"anyOf\": ["
    "     {\"type\": \"array\","
    "      \"items\": {\"type\": \"array\", \"items\": {\"type\": [\"number\", \"null\"]}}},"
    "     {\"type\": \"array\", \"items\": {\"type\": [\"number\", \"null\"]}},"
    "     {\"type\": \"number\"},"
    "     {\"type\": \"object\", \"required\": [\"shape\", \"base64\"], \"properties\": {"
    "      \"shape\": {\"type\": \"array\", \"items\": {\"type\": \"integer\"}},"
    "      \"base64\": {\"type\": \"string\"}}},"
    "     {\"type\": \"object\", \"required\": [\"dataset\"],"
    "      \"properties\": {\"dataset\": {\"type\": \"string\"}}}]}}}}";

json_t *openapi_reference(const char *name) {
    return JSON_OF({"$ref", json_sprintf("#/components/schemas/%s", name)});
}

static void add_job_schemas(Context *cx, json_t *schemas, const JobType *type) {
    json_t *params = fields_schema(cx, type->params, SCHEMA_OF_REQUEST);
    json_t *example = json_parse(cx, (Bytes){type->example, strlen(type->example)});
    JSON_ADD(params, {"description", json_string(type->summary)},
             {"examples", json_pack("[O]", example)});
    json_object_set(schemas, arena_printf(cx, "%s.params", type->name), params);
    json_object_set(schemas, arena_printf(cx, "%s.result", type->name),
                    fields_schema(cx, type->result, SCHEMA_OF_REPLY));
}

static json_t *parameters_of(Context *cx, const Route *route) {
    json_t *parameters = json_array(), *schema;
    for (const char *open = route->path; (open = strchr(open, '{')); open++)
        json_array_append(parameters,
                          json_pack("{ss% ss sb s{ss}}", "name", open + 1, strcspn(open + 1, "}"),
                                    "in", "path", "required", true, "schema", "type", "string"));
    const char *name;
    json_t *query =
        json_object_get(fields_schema(cx, route->query, SCHEMA_OF_REQUEST), "properties");
    json_object_foreach (query, name, schema)
        json_array_append(parameters,
                          JSON_OF({"name", json_string(name)}, {"in", json_string("query")},
                                  {"description", json_object_get(schema, "description")},
                                  {"schema", schema}));
    if (route->reply_schema)
        json_array_append(parameters,
                          json_pack("{ss}", "$ref", "#/components/parameters/matrices"));
    if (route->idempotent)
        json_array_append(parameters,
                          json_pack("{ss}", "$ref", "#/components/parameters/idempotency"));
    return parameters;
}

static json_t *content(const char *media_type, json_t *schema) {
    return JSON_OF({media_type, JSON_OF({"schema", schema})});
}

static json_t *response(const char *description, json_t *body) {
    return JSON_OF({"description", json_string(description)}, {"content", body});
}

static json_t *responses_of(Context *cx, const Route *route) {
    json_t *schema = route->reply_schema ? route->reply_schema(cx, route)
                     : route->reply      ? fields_schema(cx, route->reply, SCHEMA_OF_REPLY)
                                         : NULL;
    const char *media_type = schema ? "application/json" : route->media_type;
    json_t *body = media_type ? content(media_type, schema) : NULL;
    const char *status = arena_printf(cx, "%d", route->status ? route->status : 200);
    return JSON_OF(
        {status, response("Done.", body)},
        {"202", route->may_be_unfinished
                    ? response("Accepted, and has not succeeded: see `status`.", body)
                    : NULL},
        {"default", response("Refused, or failed.",
                             content("application/problem+json", openapi_reference("Problem")))});
}

static json_t *operation_of(Context *cx, const Route *route) {
    json_t *schema = route->body_schema ? route->body_schema(cx, route)
                     : route->body      ? fields_schema(cx, route->body, SCHEMA_OF_REQUEST)
                                        : NULL;
    json_t *body =
        JSON_OF({"content", content(route->receive ? "*/*" : "application/json", schema)});
    return JSON_OF({"summary", json_string(route->summary)},
                   {"parameters", parameters_of(cx, route)}, {"requestBody", schema ? body : NULL},
                   {"responses", responses_of(cx, route)},
                   {"security", route->public ? json_array() : NULL});
}

static void add_route(Context *cx, json_t *paths, const Route *route) {
    char *method = arena_printf(cx, "%s", route->method);
    for (char *letter = method; *letter; letter++)
        *letter = (char)tolower(*letter);
    if (!json_object_get(paths, route->path))
        json_object_set(paths, route->path, json_object());
    json_object_set(json_object_get(paths, route->path), method, operation_of(cx, route));
}

json_t *openapi_document(Context *cx) {
    json_t *document = json_parse(cx, (Bytes){skeleton, sizeof skeleton - 1});
    json_t *schemas = json_object_get(json_object_get(document, "components"), "schemas");
    JSON_ADD(schemas, {"Problem", fields_schema(cx, problem_fields, SCHEMA_OF_REPLY)});
    for (size_t i = 0; i < job_type_count; i++)
        add_job_schemas(cx, schemas, job_types[i]);
    for (const Route *const *table = route_tables; *table; table++)
        for (const Route *route = *table; route->path; route++)
            add_route(cx, json_object_get(document, "paths"), route);
    return document;
}
