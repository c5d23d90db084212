// Jobs and lists, on top of `flyball_call`.
#include "clients/c/client.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_SIZE = 200 };

static json_t *call_and_free(Flyball *client, const char *method, char *path) {
    json_t *reply = flyball_call(client, method, path, NULL);
    free(path);
    return reply;
}

static bool has_status(const json_t *job, const char *wanted) {
    const char *status = json_string_value(json_object_get(job, "status"));
    return status && strcmp(status, wanted) == 0;
}

// Takes over `job`, which may be NULL, and follows it to its end.
static json_t *follow(Flyball *client, json_t *job) {
    const FlyballOptions *options = &client->options;
    const char *id;
    while ((id = json_string_value(json_object_get(job, "id"))) &&
           (has_status(job, "queued") || has_status(job, "running"))) {
        if (options->progress)
            options->progress(options->owner, id,
                              json_number_value(json_object_get(job, "progress")));
        char *path = flyball_path("/v1/jobs/{}?wait={}", id, options->progress ? "1" : "30");
        json_decref(job);
        job = call_and_free(client, "GET", path);
    }
    if (!job || has_status(job, "succeeded"))
        return job;
    if (has_status(job, "failed"))
        flyball_fail_with(client, FLYBALL_JOB_FAILED, json_object_get(job, "error"));
    else if (has_status(job, "cancelled"))
        flyball_fail(client, FLYBALL_JOB_FAILED, "cancelled", "the job was cancelled");
    else
        flyball_fail(client, FLYBALL_UNREACHABLE, "bad_reply", "the reply is not a job");
    snprintf(client->error.job, sizeof client->error.job, "%s", id ? id : "");
    json_decref(job);
    return NULL;
}

json_t *flyball_submit(Flyball *client, const json_t *request) {
    return flyball_call(client, "POST", "/v1/jobs", request);
}

json_t *flyball_wait(Flyball *client, const char *job) {
    return follow(client, call_and_free(client, "GET", flyball_path("/v1/jobs/{}", job)));
}

json_t *flyball_job(Flyball *client, const json_t *request) {
    return follow(client, flyball_call(client, "POST", "/v1/jobs?wait=1", request));
}

json_t *flyball_run(Flyball *client, const json_t *request) {
    return flyball_call(client, "POST", "/v1/run", request);
}

json_t *flyball_cancel(Flyball *client, const char *job) {
    return call_and_free(client, "POST", flyball_path("/v1/jobs/{}/cancel", job));
}

static json_t *next_page(Flyball *client, const char *path, const json_t *previous, size_t most) {
    char after[32] = "", *whole = NULL;
    if (previous)
        snprintf(after, sizeof after, "&after=%" JSON_INTEGER_FORMAT,
                 json_integer_value(json_object_get(previous, "next")));
    if (!path || asprintf(&whole, "%s%climit=%zu%s", path, strchr(path, '?') ? '&' : '?',
                          most < PAGE_SIZE ? most : PAGE_SIZE, after) < 0)
        whole = NULL;
    return call_and_free(client, "GET", whole);
}

json_t *flyball_list(Flyball *client, const char *path, size_t most) {
    json_t *items = json_array(), *page = NULL;
    while (json_array_size(items) < most &&
           (!page || json_is_integer(json_object_get(page, "next")))) {
        json_t *previous = page;
        page = next_page(client, path, previous, most - json_array_size(items));
        json_decref(previous);
        if (page && json_array_extend(items, json_object_get(page, "items")) == 0)
            continue;
        if (page)
            flyball_fail(client, FLYBALL_UNREACHABLE, "bad_reply", "the reply is not a list");
        json_decref(items);
        items = NULL;
        break;
    }
    json_decref(page);
    return items;
}
