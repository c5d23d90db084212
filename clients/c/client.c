// A client's settings and errors, and calls in JSON.
#include "clients/c/client.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_RETRY_SECONDS = 30 };

static char *setting(const char *given, const char *variable, const char *usual) {
    const char *value = given ? given : getenv(variable);
    return strdup(value && *value ? value : usual);
}

Flyball *flyball_new(const FlyballOptions *options) {
    Flyball *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    FlyballOptions *own = &client->options;
    if (options)
        *own = *options;
    char *url = setting(own->url, "FLYBALL_URL", "http://127.0.0.1:8080");
    own->url = url;
    own->token = setting(own->token, "FLYBALL_TOKEN", "");
    own->cacert = setting(own->cacert, "FLYBALL_CACERT", "");
    if (own->retry_seconds == 0)
        own->retry_seconds = DEFAULT_RETRY_SECONDS;
    client->curl = curl_easy_init();
    if (!url || !own->token || !own->cacert || !client->curl) {
        flyball_free(client);
        return NULL;
    }
    for (size_t size = strlen(url); size > 0 && url[size - 1] == '/'; size--)
        url[size - 1] = 0;
    return client;
}

void flyball_free(Flyball *client) {
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    free((char *)client->options.url);
    free((char *)client->options.token);
    free((char *)client->options.cacert);
    free(client->reply);
    free(client);
}

const FlyballError *flyball_error(const Flyball *client) {
    return &client->error;
}

const char *flyball_reply_text(const Flyball *client) {
    return client->reply ? client->reply : "";
}

json_t *flyball_fail(Flyball *client, FlyballFailure failure, const char *code, const char *format,
                     ...) {
    FlyballError *error = &client->error;
    *error = (FlyballError){failure};
    snprintf(error->code, sizeof error->code, "%s", code);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
    return NULL;
}

static const char *member(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

void flyball_fail_with(Flyball *client, FlyballFailure failure, const json_t *problem) {
    FlyballError *error = &client->error;
    flyball_fail(client, failure, member(problem, "code"), "%s", member(problem, "detail"));
    snprintf(error->field, sizeof error->field, "%s", member(problem, "field"));
    snprintf(error->job, sizeof error->job, "%s", member(problem, "job"));
}

char *flyball_path(const char *pattern, ...) {
    char *path = NULL;
    size_t size;
    FILE *out = open_memstream(&path, &size);
    if (!out)
        return NULL;
    va_list values;
    va_start(values, pattern);
    bool failed = false;
    for (const char *hole; (hole = strstr(pattern, "{}")); pattern = hole + 2) {
        char *escaped = curl_easy_escape(NULL, va_arg(values, const char *), 0);
        failed |= !escaped || fprintf(out, "%.*s%s", (int)(hole - pattern), pattern, escaped) < 0;
        curl_free(escaped);
    }
    va_end(values);
    failed |= fputs(pattern, out) < 0;
    if (fclose(out) == 0 && !failed)
        return path;
    free(path);
    return NULL;
}

static json_t *exchange_json(Flyball *client, const Exchange *exchange) {
    if (!flyball_exchange(client, exchange))
        return NULL;
    if (client->reply_size == 0)
        return json_null();
    json_error_t error;
    json_t *reply = json_loadb(client->reply, client->reply_size, 0, &error);
    // A double may be written as a whole number that no integer holds.
    if (!reply && json_error_code(&error) == json_error_numeric_overflow)
        reply = json_loadb(client->reply, client->reply_size, JSON_DECODE_INT_AS_REAL, &error);
    return reply
               ? reply
               : flyball_fail(client, FLYBALL_UNREACHABLE, "bad_reply",
                              "the reply is not JSON (%s); is that a Flyball daemon?", error.text);
}

json_t *flyball_call(Flyball *client, const char *method, const char *path, const json_t *body) {
    char *text = body ? json_dumps(body, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    if (body && !text)
        return flyball_fail(client, FLYBALL_LOCAL, "out_of_memory", "cannot encode the request");
    json_t *reply = exchange_json(client, &(Exchange){method, path, .json = text});
    free(text);
    return reply;
}

bool flyball_download(Flyball *client, const char *path, FILE *out) {
    return flyball_exchange(client, &(Exchange){"GET", path, .download = out});
}

json_t *flyball_upload(Flyball *client, FILE *file, const char *name) {
    char *path = name ? flyball_path("/v1/datasets?name={}", name) : flyball_path("/v1/datasets");
    json_t *dataset = exchange_json(client, &(Exchange){"POST", path, .upload = file});
    free(path);
    return dataset;
}
