// Reading scalars, lists and references. Matrices are in params_matrix.c.
#include "api/params.h"

#include <limits.h>
#include <string.h>

const char *param_path(Params params, const char *name) {
    return arena_printf(params.cx, "%s%s%s", params.path, *params.path && *name ? "." : "", name);
}

void param_fail(Params params, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *complaint = arena_vprintf(params.cx, format, arguments);
    va_end(arguments);
    const char *path = param_path(params, name);
    fail_field(params.cx, path, ERROR_INVALID, "%s %s", path, complaint);
}

bool param_has(Params params, const char *name) {
    const json_t *value = json_object_get(params.json, name);
    return value && !json_is_null(value);
}

void param_refuse(Params params, const char *const *names, const char *complaint) {
    for (; *names; names++)
        if (param_has(params, *names))
            param_fail(params, *names, "%s", complaint);
}

json_t *param_json(Params params, const char *name) {
    if (!param_has(params, name)) {
        const char *path = param_path(params, name);
        fail_field(params.cx, path, "missing_field", "%s is required.", path);
    }
    return json_object_get(params.json, name);
}

void param_set_default(Params params, const char *name, json_t *value) {
    if (!param_has(params, name))
        json_object_set(params.json, name, value);
}

bool param_bool(Params params, const char *name) {
    const json_t *value = param_json(params, name);
    if (!json_is_boolean(value))
        param_fail(params, name, "must be true or false.");
    return json_is_true(value);
}

double param_number(Params params, const char *name) {
    const json_t *value = param_json(params, name);
    if (!json_is_number(value))
        param_fail(params, name, "must be a number.");
    return json_number_value(value);
}

int64_t param_int64(Params params, const char *name) {
    const json_t *value = param_json(params, name);
    if (json_is_integer(value))
        return json_integer_value(value);
    double number = param_number(params, name);
    if (number != floor(number) || fabs(number) > 0x1p53)
        param_fail(params, name, "must be a whole number.");
    return (int64_t)number;
}

int param_int(Params params, const char *name) {
    int64_t value = param_int64(params, name);
    if (value < INT_MIN || value > INT_MAX)
        param_fail(params, name, "must be within %d of zero.", INT_MAX);
    return (int)value;
}

const char *param_text(Params params, const char *name) {
    const char *text = json_string_value(param_json(params, name));
    if (!text)
        param_fail(params, name, "must be text.");
    return text;
}

int param_int_or(Params params, const char *name, int fallback) {
    return param_has(params, name) ? param_int(params, name) : fallback;
}

int64_t param_int64_or(Params params, const char *name, int64_t fallback) {
    return param_has(params, name) ? param_int64(params, name) : fallback;
}

double param_number_or(Params params, const char *name, double fallback) {
    return param_has(params, name) ? param_number(params, name) : fallback;
}

const char *param_text_or(Params params, const char *name, const char *fallback) {
    return param_has(params, name) ? param_text(params, name) : fallback;
}

const char *param_label(Params params, const char *name) {
    enum { MAX_LABEL_BYTES = 256 };
    const char *label = param_text_or(params, name, NULL);
    if (label && strlen(label) > MAX_LABEL_BYTES)
        param_fail(params, name, "is limited to %d bytes.", MAX_LABEL_BYTES);
    return label;
}

int param_choice(Params params, const char *name, const char *const *choices) {
    const char *text = param_text(params, name);
    for (int i = 0; choices[i]; i++)
        if (strcmp(text, choices[i]) == 0)
            return i;
    param_fail(params, name, "must be one of %s; not \"%.80s\".", text_join(params.cx, choices),
               text);
}

int param_count(Params params, const char *name) {
    if (!param_has(params, name))
        return 0;
    const json_t *list = param_json(params, name);
    if (!json_is_array(list))
        param_fail(params, name, "must be an array.");
    return (int)json_array_size(list);
}

const char *const *param_texts(Params params, const char *name, int *count) {
    int length = param_count(params, name);
    const json_t *list = json_object_get(params.json, name);
    const char **texts = NEW_ARRAY(params.cx, const char *, length + 1);
    for (int i = 0; i < length; i++) {
        texts[i] = json_string_value(json_array_get(list, (size_t)i));
        if (!texts[i])
            param_fail(params, arena_printf(params.cx, "%s[%d]", name, i), "must be text.");
    }
    if (count)
        *count = length;
    return texts;
}

static Params nested(Params params, const char *name, json_t *object) {
    if (!json_is_object(object))
        param_fail(params, name, "must be an object.");
    return (Params){params.cx, params.host, object, param_path(params, name)};
}

Params param_object(Params params, const char *name) {
    return nested(params, name, param_json(params, name));
}

Params param_item(Params params, const char *name, int index) {
    return nested(params, arena_printf(params.cx, "%s[%d]", name, index),
                  json_array_get(param_json(params, name), (size_t)index));
}

static const Host *host_for(Params params, const char *name) {
    if (!params.host)
        param_fail(params, name, "cannot name something stored here. Give its value instead.");
    return params.host;
}

Dataset param_dataset(Params params, const char *name) {
    const Host *host = host_for(params, name);
    return host->dataset_open(params.cx, host, param_text(params, name));
}

Params param_job_result(Params params, const char *name, const char *type) {
    const Host *host = host_for(params, name);
    FinishedJob job = host->job_read(params.cx, host, param_text(params, name), false);
    if (strcmp(job.type, type) != 0)
        param_fail(params, name, "must name a job of type %s; this one's is %s.", type, job.type);
    return nested(params, name, job.result);
}
