#include "server/cluster/protocol.h"

#include <stdio.h>
#include <string.h>

enum { VALUES_PER_CALL = 1 << 17 };

int protocol_rows_per_call(int columns) {
    return MAX(VALUES_PER_CALL / columns, 1);
}

static void copy_member(char *out, size_t size, const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    if (text)
        snprintf(out, size, "%s", text);
}

Error protocol_error(const json_t *problem) {
    Error error = {ERROR_INTERNAL};
    copy_member(error.code, sizeof error.code, problem, "code");
    copy_member(error.field, sizeof error.field, problem, "field");
    copy_member(error.detail, sizeof error.detail, problem, "detail");
    return error;
}

const char *protocol_take_url(Context *cx, const char *argument) {
    const char *copy = arena_printf(cx, "%s", argument), *at = strrchr(argument, '@');
    if (at)
        memset((char *)argument, '*', (size_t)(at - argument));
    return copy;
}
