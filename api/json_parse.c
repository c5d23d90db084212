// Parsing JSON. jansson reads about 50 MB/s, which for a large matrix takes longer than solving it.
// So long arrays of numbers and long plain strings are lifted out and read directly, and jansson
// parses what is left, with a marker in the place of each. Anything unusual stays for jansson, and
// an error is found again in the original, so what is accepted and what is said do not change.
#include "api/json.h"

#include "api/formats/number.h"

#include <stdlib.h>
#include <string.h>

enum { WORTH_LIFTING = 48, WORTH_SCANNING = 2048, EXACT_INTEGER_DIGITS = 15 };
enum { FLAGS = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY };

// A marker is a string of a NUL and an index. No other string may hold a NUL.
#define ESCAPED_NUL "\\u0000"

static const char *skip_space(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

static bool digit_at(const char *at, const char *end) {
    return at < end && *at >= '0' && *at <= '9';
}

// NULL unless it is a number as JSON spells them.
static json_t *read_number(const char **cursor, const char *end) {
    const char *start = *cursor, *digits = start + (start < end && *start == '-'), *rest = digits;
    while (digit_at(rest, end))
        rest++;
    double value;
    if (rest == digits || (*digits == '0' && rest > digits + 1) ||
        (rest < end && *rest == '.' && !digit_at(rest + 1, end)))
        return NULL;
    *cursor = number_parse(start, end, '.', &value);
    if (*cursor != rest)
        return json_real(value);
    return rest - digits <= EXACT_INTEGER_DIGITS ? json_integer((json_int_t)value) : NULL;
}

// Each reader starts at the opening character, and on success moves past the closing one.
static json_t *read_numbers(const char **cursor, const char *end) {
    const char *at = skip_space(*cursor + 1, end);
    if (!digit_at(at + (at < end && *at == '-'), end) ||
        memchr(at, ']', (size_t)MIN(end - at, WORTH_LIFTING)))
        return NULL;
    json_t *array = json_array();
    for (json_t *number; (number = read_number(&at, end)); at = skip_space(at + 1, end)) {
        json_array_append_new(array, number);
        at = skip_space(at, end);
        if (at < end && *at == ']') {
            *cursor = at + 1;
            return array;
        }
        if (at == end || *at != ',')
            break;
    }
    return NULL;
}

static bool is_plain(const char *text, size_t length) {
    unsigned char unusual = 0;
    for (size_t i = 0; i < length; i++)
        unusual |= (text[i] == '\\') | ((unsigned char)(text[i] - ' ') > '~' - ' ');
    return !unusual;
}

// This one moves past the string even when it leaves it to jansson.
static json_t *read_string(const char **cursor, const char *end) {
    const char *first = *cursor + 1, *quote = memchr(first, '"', (size_t)(end - first));
    if (quote && is_plain(first, (size_t)(quote - first))) {
        *cursor = quote + 1;
        const char *next = skip_space(*cursor, end);
        bool is_key = next < end && *next == ':';
        return quote - first < WORTH_LIFTING || is_key
                   ? NULL
                   : json_stringn_nocheck(first, (size_t)(quote - first));
    }
    const char *at = first;
    while (at < end && *at != '"')
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    *cursor = at + (at < end);
    return NULL;
}

static void lift(Bytes text, Text *rest, json_t *lifted) {
    const char *at = text.data, *end = at + text.size, *copied = at;
    while (at < end) {
        const char *start = at;
        json_t *value = *at == '"'   ? read_string(&at, end)
                        : *at == '[' ? read_numbers(&at, end)
                                     : NULL;
        at += at == start;
        if (!value)
            continue;
        text_append(rest, copied, (size_t)(start - copied));
        text_printf(rest, "\"" ESCAPED_NUL "%zu\"", json_array_size(lifted));
        json_array_append_new(lifted, value);
        copied = at;
    }
    text_append(rest, copied, (size_t)(end - copied));
}

static json_t *put_back(json_t *value, const json_t *lifted) {
    const char *text = json_string_value(value);
    if (text && !*text && json_string_length(value) > 0)
        return json_array_get(lifted, strtoul(text + 1, NULL, 10));
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set(value, i, put_back(json_array_get(value, i), lifted));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set(value, at, put_back(json_object_iter_value(at), lifted));
    return value;
}

static json_t *parse_quickly(Context *cx, Bytes text) {
    if (text.size < WORTH_SCANNING ||
        memmem(text.data, text.size, ESCAPED_NUL, strlen(ESCAPED_NUL)))
        return NULL;
    Text rest = {.cx = cx};
    json_t *lifted = json_array();
    lift(text, &rest, lifted);
    return put_back(json_loadb(rest.data, rest.size, FLAGS | JSON_ALLOW_NUL, NULL), lifted);
}

static const char *advice_for(const json_error_t *error) {
    if (json_error_code(error) == json_error_numeric_overflow)
        return " Write a whole number past 2^63 with an exponent, and keep all below 1e308.";
    if (strstr(error->text, "near 'NaN'") || strstr(error->text, "near 'Infinity'") ||
        strstr(error->text, "near '-'"))
        return " JSON has no NaN or Infinity: send a finite number, or null for one not known.";
    return "";
}

json_t *json_parse(Context *cx, Bytes text) {
    // Windows tools write a byte order mark, and RFC 8259 lets a parser skip it.
    if (text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0)
        text = (Bytes){(const char *)text.data + 3, text.size - 3};
    json_t *value = parse_quickly(cx, text);
    json_error_t error;
    if (!value && !(value = json_loadb(text.size ? text.data : "", text.size, FLAGS, &error)))
        fail(cx, ERROR_UNPARSABLE, "The JSON is not valid at line %d, column %d: %s.%s", error.line,
             error.column, error.text, advice_for(&error));
    return value;
}
