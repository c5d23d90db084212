// Building JSON values. Their text is read in json_parse.c and written in json_write.c.
#include "api/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void *allocate_in_arena(size_t size) {
    Context *cx = context_current();
    if (!cx)
        abort();
    return arena_reserve(cx, size, 1);
}

static void leave_to_arena(void *memory) {
    (void)memory;
}

void json_setup(void) {
    json_set_alloc_funcs(allocate_in_arena, leave_to_arena);
    json_object_seed(0);
}

json_t *json_double(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_doubles(const double *values, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_double(values[i]));
    return array;
}

json_t *json_ints(const int *values, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(values[i]));
    return array;
}

// How many bytes at the start are one well-formed UTF-8 character; 0 if they are not.
static size_t character_length(const char *text) {
    unsigned char lead = (unsigned char)*text;
    size_t length = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    return length == 1 || json_stringn(text, strnlen(text, length)) ? length : 0;
}

static json_t *lossy_string(Context *cx, const char *text) {
    json_t *string = json_string(text);
    if (string)
        return string;
    Text repaired = {.cx = cx};
    while (*text) {
        size_t length = character_length(text);
        text_append(&repaired, length ? text : "\xEF\xBF\xBD", length ? length : 3);
        text += MAX(length, 1);
    }
    return json_string(repaired.data);
}

json_t *json_strings(const char *const *values, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, lossy_string(context_current(), values[i]));
    return array;
}

json_t *json_printf(Context *cx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(cx, format, arguments);
    va_end(arguments);
    return lossy_string(cx, text);
}

json_t *json_matrix(Matrix M) {
    if (!M.data)
        return json_null();
    json_t *rows = json_array();
    for (int i = 0; i < M.rows; i++)
        json_array_append_new(rows, json_doubles(mat_row(M, i), (size_t)M.cols));
    return rows;
}

json_t *json_vector(Matrix M) {
    return M.data ? json_doubles(M.data, mat_size(M)) : json_null();
}

json_t *json_add_members(json_t *object, const JsonMember *members) {
    // Taking a reference keeps a value whole if another owner later replaces it.
    for (; members->key; members++)
        if (members->value)
            json_object_set(object, members->key, members->value);
    return object;
}
