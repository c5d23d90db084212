#include "api/problem.h"

#include <string.h>

const Field problem_fields[] = {
    {"type", FIELD_TEXT, "Always about:blank; `code` tells problems apart."},
    {"title", FIELD_TEXT, "The name of the HTTP status."},
    {"status", FIELD_INTEGER, "The HTTP status."},
    {"code", FIELD_TEXT, "A stable name for the problem."},
    {"detail", FIELD_TEXT, "What went wrong, and what to do."},
    {"field", FIELD_TEXT, "The field at fault, such as params.Q, when there is one."},
    {"job", FIELD_TEXT, "The job that failed, when it was stored."},
    {0},
};

static const struct {
    const char *code;
    int status;
    const char *title;
} kinds[] = {
    {"", 422, "Unprocessable Content"},
    {ERROR_UNPARSABLE, 400, "Bad Request"},
    {"unauthorized", 401, "Unauthorized"},
    {"forbidden", 403, "Forbidden"},
    {ERROR_NOT_FOUND, 404, "Not Found"},
    {"method_not_allowed", 405, "Method Not Allowed"},
    {ERROR_CONFLICT, 409, "Conflict"},
    {ERROR_TOO_LARGE, 413, "Content Too Large"},
    {ERROR_MEMORY, 413, "Content Too Large"},
    {ERROR_BUSY, 429, "Too Many Requests"},
    {ERROR_INTERNAL, 500, "Internal Server Error"},
    {"storage_failure", 500, "Internal Server Error"},
    {ERROR_STOPPING, 503, "Service Unavailable"},
    {"too_many_connections", 503, "Service Unavailable"},
    {"storage_full", 507, "Insufficient Storage"},
};

int problem_status(const char *code) {
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].code, code) == 0)
            return kinds[i].status;
    return kinds[0].status;
}

json_t *problem_document(Context *cx, const Error *error, int status) {
    size_t kind = COUNT_OF(kinds) - 1;
    while (kind > 0 && kinds[kind].status != status)
        kind--;
    return JSON_OF({"type", json_string("about:blank")}, {"title", json_string(kinds[kind].title)},
                   {"status", json_integer(status)}, {"code", json_string(error->code)},
                   {"detail", json_printf(cx, "%s", error->detail)},
                   {"field", *error->field ? json_printf(cx, "%s", error->field) : NULL});
}
