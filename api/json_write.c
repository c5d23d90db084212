// JSON text. jansson's own writer prints 17 digits where the contract wants the shortest form.
#include "api/json.h"

#include <math.h>
#include <string.h>

static void write_string(Text *out, const char *string, size_t length) {
    text_append(out, "\"", 1);
    size_t plain_from = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)string[i];
        if (c >= 0x20 && c != '"' && c != '\\')
            continue;
        text_append(out, string + plain_from, i - plain_from);
        plain_from = i + 1;
        if (c == '\n')
            text_put(out, "\\n");
        else if (c < 0x20)
            text_printf(out, "\\u%04x", c);
        else
            text_append(out, (char[]){'\\', (char)c}, 2);
    }
    text_append(out, string + plain_from, length - plain_from);
    text_append(out, "\"", 1);
}

static void write_integer(Text *out, json_int_t value) {
    char digits[24], *end = digits + sizeof digits, *first = end;
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (value < 0)
        *--first = '-';
    text_append(out, first, (size_t)(end - first));
}

// Rows of equal length that hold only reals, and nulls for those that are not finite. Lists of
// integers, such as indices, are not matrices.
static bool is_matrix(const json_t *rows) {
    size_t cols = json_array_size(json_array_get(rows, 0));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (json_array_size(row) != cols)
            return false;
        for (size_t j = 0; j < cols; j++)
            if (!json_is_real(json_array_get(row, j)) && !json_is_null(json_array_get(row, j)))
                return false;
    }
    return cols > 0;
}

static void write_base64_matrix(Text *out, const json_t *rows) {
    Matrix M = mat_uninitialized(out->cx, (int)json_array_size(rows),
                                 (int)json_array_size(json_array_get(rows, 0)));
    for (int i = 0; i < M.rows; i++) {
        const json_t *row = json_array_get(rows, (size_t)i);
        for (int j = 0; j < M.cols; j++) {
            const json_t *entry = json_array_get(row, (size_t)j);
            AT(M, i, j) = json_is_null(entry) ? NAN : json_real_value(entry);
        }
    }
    text_printf(out, "{\"shape\":[%d,%d],\"base64\":\"", M.rows, M.cols);
    text_base64(out, (Bytes){M.data, mat_size(M) * sizeof(double)});
    text_put(out, "\"}");
}

static void write_array(Text *out, const json_t *array, MatrixForm form) {
    if (form == MATRICES_AS_BASE64 && is_matrix(array)) {
        write_base64_matrix(out, array);
        return;
    }
    text_append(out, "[", 1);
    for (size_t i = 0, size = json_array_size(array); i < size; i++) {
        text_append(out, ",", i > 0);
        json_write(out, json_array_get(array, i), form);
    }
    text_append(out, "]", 1);
}

static void write_object(Text *out, const json_t *object, MatrixForm form) {
    const char *key;
    const json_t *value;
    bool first = true;
    text_append(out, "{", 1);
    json_object_foreach ((json_t *)object, key, value) {
        text_append(out, ",", !first);
        first = false;
        write_string(out, key, strlen(key));
        text_append(out, ":", 1);
        json_write(out, value, form);
    }
    text_append(out, "}", 1);
}

void json_write(Text *out, const json_t *value, MatrixForm form) {
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_OBJECT:
        write_object(out, value, form);
        break;
    case JSON_ARRAY:
        write_array(out, value, form);
        break;
    case JSON_STRING:
        write_string(out, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER:
        write_integer(out, json_integer_value(value));
        break;
    case JSON_REAL:
        text_real(out, json_real_value(value));
        break;
    case JSON_TRUE:
        text_put(out, "true");
        break;
    case JSON_FALSE:
        text_put(out, "false");
        break;
    case JSON_NULL:
        text_put(out, "null");
        break;
    }
}

Bytes json_to_text(Context *cx, const json_t *value) {
    Text text = {.cx = cx};
    json_write(&text, value, MATRICES_AS_ROWS);
    return (Bytes){text.data, text.size};
}
