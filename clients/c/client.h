// What the library's files share. None of it is exported.
#pragma once

#include "clients/c/flyball.h"

#include <curl/curl.h>

#pragma GCC visibility push(hidden)

struct Flyball {
    FlyballOptions options; // with defaults, and its own copies of the strings
    CURL *curl;             // keeps the connection between calls
    bool has_connected;
    FlyballError error;
    char *reply;
    size_t reply_size;
};

typedef struct {
    const char *method, *path;
    const char *json; // the body, or NULL
    FILE *upload;     // or the body from a file
    FILE *download;   // takes a successful reply, instead of `client->reply`
} Exchange;

// Records the error, and returns NULL.
json_t *flyball_fail(Flyball *client, FlyballFailure failure, const char *code, const char *format,
                     ...) __attribute__((format(printf, 4, 5)));
// Records a problem document as the error.
void flyball_fail_with(Flyball *client, FlyballFailure failure, const json_t *problem);
// Sends a request until it is answered or time is up. False unless the status is 2xx.
bool flyball_exchange(Flyball *client, const Exchange *exchange);

#pragma GCC visibility pop
