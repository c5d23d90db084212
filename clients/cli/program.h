// Memory and failure in a program that does one thing and exits: nothing is freed piecemeal, and
// an error ends it.
#pragma once

#include <jansson.h>
#include <stdarg.h>
#include <stdbool.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

typedef enum {
    EXIT_REFUSED = 1,
    EXIT_USAGE,
    EXIT_UNREACHABLE,
    EXIT_NOT_FOUND,
    EXIT_UNCERTIFIED,
    EXIT_FILE
} ExitCode;

_Noreturn void die(ExitCode code, const char *format, ...) PRINTF_LIKE(2, 3);

// Each owns its argument until exit, and returns it. `held` dies on NULL.
void *held(void *memory);
json_t *held_json(json_t *value);

char *text_of(const char *format, ...) PRINTF_LIKE(1, 2);
char *text_of_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
// A JSON string. Dies unless `text` is UTF-8.
json_t *string_of(const char *text);

// The value at a dotted path such as "result.model.A". NULL if it is absent or null.
json_t *value_at(const json_t *value, const char *path);
const char *text_at(const json_t *value, const char *path); // "" if there is none
double number_at(const json_t *value, const char *path);    // NaN if there is none
// Sets a borrowed value at a dotted path, making the objects on the way. NULL sets nothing.
void set_at(json_t *object, const char *path, json_t *value);
