#include "server/http/router.h"

#include "server/http/access.h"
#include "server/routes.h"

#include <stdlib.h>
#include <string.h>

// The path is matched before it is decoded, so that an id may hold an escaped slash.
static bool path_matches(const char *pattern, const char *path, Bytes values[MAX_PATH_VALUES]) {
    for (int found = 0; *pattern;) {
        if (*pattern == '{') {
            size_t length = strcspn(path, "/");
            if (length == 0)
                return false;
            values[found++] = (Bytes){path, length};
            path += length;
            pattern = strchr(pattern, '}') + 1;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *path == '\0';
}

static const char *decoded(Context *cx, Bytes escaped) {
    char *text = arena_printf(cx, "%.*s", (int)escaped.size, (const char *)escaped.data);
    if (MHD_http_unescape(text) != strlen(text) || !json_string(text))
        fail(cx, ERROR_UNPARSABLE, "The URL must be percent-encoded UTF-8, without %%00.");
    return text;
}

static const Route *find_route(Request *request, const char *method) {
    Context *cx = request->cx;
    Text allowed = {.cx = cx};
    for (const Route *const *table = route_tables; *table; table++)
        for (const Route *route = *table; route->path; route++) {
            Bytes values[MAX_PATH_VALUES] = {0};
            if (!path_matches(route->path, request->path, values))
                continue;
            if (strcmp(route->method, method) != 0) {
                text_printf(&allowed, "%s%s", allowed.size ? ", " : "", route->method);
                continue;
            }
            for (int i = 0; i < MAX_PATH_VALUES && values[i].data; i++)
                request->path_values[i] = decoded(cx, values[i]);
            return route;
        }
    if (allowed.size == 0)
        fail(cx, ERROR_NOT_FOUND, "There is nothing at %.200s. /v1/openapi.json lists the paths.",
             request->path);
    reply_header(request, "Allow", allowed.data);
    fail(cx, "method_not_allowed", "%.200s takes %s.", request->path, allowed.data);
}

typedef struct {
    const char *name, *value;
} Argument;

static enum MHD_Result collect_argument(void *cursor, enum MHD_ValueKind kind, const char *name,
                                        const char *value) {
    (void)kind;
    *(*(Argument **)cursor)++ = (Argument){name, value ? value : ""};
    return MHD_YES;
}

// A query holds only text, so a value is read as JSON where its field wants a number or a boolean.
static json_t *typed_value(const Field *fields, const char *name, const char *text) {
    for (const Field *field = fields; field->name; field++)
        if (strcmp(field->name, name) == 0 && field->type <= FIELD_NUMBER) {
            json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
            return value ? value : json_string(text);
        }
    return json_string(text);
}

static void read_query(Exchange *exchange) {
    static const Field none[] = {{0}};
    static const char *const forms[] = {"rows", "base64", NULL};
    Request *request = &exchange->request;
    Context *cx = request->cx;
    const Field *fields = request->route->query ? request->route->query : none;
    int count = MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL);
    Argument *arguments = NEW_ARRAY(cx, Argument, count), *cursor = arguments;
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, collect_argument,
                              &cursor);

    Params query = request->query = (Params){cx, NULL, json_object(), ""};
    for (const Argument *argument = arguments; argument < cursor; argument++) {
        const char *name = decoded(cx, (Bytes){argument->name, strlen(argument->name)});
        const char *text = decoded(cx, (Bytes){argument->value, strlen(argument->value)});
        if (*name)
            json_object_set(query.json, name, typed_value(fields, name, text));
    }
    if (param_has(query, "matrices")) { // every route takes it
        request->matrices = (MatrixForm)param_choice(query, "matrices", forms);
        json_object_del(query.json, "matrices");
    }
    fields_check(cx, fields, query.json, "", NULL);
}

void router_resolve(Exchange *exchange) {
    // libmicrohttpd leaves the body out of the reply to a HEAD.
    const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method;
    exchange->request.route = find_route(&exchange->request, method);
    access_check(exchange->request.server->access, &exchange->request);
    read_query(exchange);
}
