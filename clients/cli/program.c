// Held memory, dying, and paths into JSON.
#include "clients/cli/program.h"

#include "clients/cli/terminal.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef struct Held {
    void *memory;
    struct Held *previous;
} Held;

static Held *holdings;

void *held(void *memory) {
    Held *entry = memory ? malloc(sizeof *entry) : NULL;
    if (!entry) {
        fputs("flyball: out of memory\n", stderr);
        exit(EXIT_FILE);
    }
    *entry = (Held){memory, holdings};
    holdings = entry;
    return memory;
}

json_t *held_json(json_t *value) {
    return value ? held(value) : NULL;
}

char *text_of_list(const char *format, va_list arguments) {
    char *text;
    return held(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_of(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = text_of_list(format, arguments);
    va_end(arguments);
    return text;
}

void die(ExitCode code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = text_of_list(format, arguments);
    va_end(arguments);
    progress_clear();
    fflush(stdout);
    fprintf(stderr, "flyball: %s\n", plain(message));
    exit((int)code);
}

json_t *string_of(const char *text) {
    json_t *string = held_json(json_string(text));
    if (!string)
        die(EXIT_USAGE, "\"%.60s\" is not UTF-8 text", text);
    return string;
}

json_t *value_at(const json_t *value, const char *path) {
    size_t size = strcspn(path, ".");
    json_t *member = json_object_getn(value, path, size);
    if (path[size])
        return value_at(member, path + size + 1);
    return json_is_null(member) ? NULL : member;
}

const char *text_at(const json_t *value, const char *path) {
    const char *text = json_string_value(value_at(value, path));
    return text ? text : "";
}

double number_at(const json_t *value, const char *path) {
    const json_t *number = value_at(value, path);
    return json_is_number(number) ? json_number_value(number) : NAN;
}

void set_at(json_t *object, const char *path, json_t *value) {
    if (!value)
        return;
    size_t size = strcspn(path, ".");
    const char *key = json_string_value(string_of(text_of("%.*s", (int)size, path)));
    if (!path[size]) {
        json_object_set(object, key, value);
        return;
    }
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    if (!json_is_object(json_object_get(object, key)))
        die(EXIT_USAGE, "%s cannot be set, because %s already has a value without fields", path,
            key);
    set_at(json_object_get(object, key), path + size + 1, value);
}
