// JSON values, on jansson.
//
// jansson allocates from the arena of the running `context_try`. So values are never freed one by
// one (no json_decref), building one cannot return NULL for lack of memory, and a value lives as
// long as that arena. To keep one longer, keep its text. Do not grow a value between an
// `arena_mark` and its release.
#pragma once

#include "api/text.h"
#include "engine/core/matrix.h"

#include <jansson.h>

// Call once, before any thread starts.
void json_setup(void);

// Fails with ERROR_UNPARSABLE, naming the line and column.
json_t *json_parse(Context *cx, Bytes text);

typedef enum { MATRICES_AS_ROWS, MATRICES_AS_BASE64 } MatrixForm;

void json_write(Text *out, const json_t *value, MatrixForm form);
Bytes json_to_text(Context *cx, const json_t *value);

// Every double goes through `json_double` or what is built on it: json_real and json_pack's "f"
// drop a value that is not finite, where the contract wants null.
json_t *json_double(double value);
json_t *json_doubles(const double *values, size_t count);
json_t *json_ints(const int *values, size_t count);
json_t *json_strings(const char *const *values, size_t count);
json_t *json_matrix(Matrix M); // rows; null for an absent matrix
json_t *json_vector(Matrix M); // flat; null for an absent matrix
// A formatted string, in which bytes that are not UTF-8 become U+FFFD.
json_t *json_printf(Context *cx, const char *format, ...) PRINTF_LIKE(2, 3);

typedef struct {
    const char *key;
    json_t *value; // NULL leaves the member out
} JsonMember;

// JSON_OF({"K", json_matrix(K)}, {"cost", json_double(cost)}) builds an object, in that order.
// JSON_ADD(object, ...) sets members of an existing one, and returns it.
#define JSON_OF(...) JSON_ADD(json_object(), __VA_ARGS__)
#define JSON_ADD(object, ...)                                                                      \
    json_add_members(object, (const JsonMember[]){__VA_ARGS__, {NULL, NULL}})
json_t *json_add_members(json_t *object, const JsonMember *members);
