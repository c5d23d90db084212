// libflyball: a client for the Flyball daemon. Link with `pkg-config --libs flyball`.
//
// Requests and replies are jansson values, laid out as in the REST API. A function borrows the
// values it is given, and the caller releases the one it returns with json_decref. NULL or false
// means failure, and `flyball_error` says why. One thread uses a client at a time.
//
// A call is tried again when the daemon is busy or the connection drops. Every POST carries an
// idempotency key, so that it takes effect once however often it is sent.
#ifndef FLYBALL_H
#define FLYBALL_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Flyball Flyball;

// A member left at zero takes its default.
typedef struct {
    const char *url;      // $FLYBALL_URL, or else http://127.0.0.1:8080
    const char *token;    // sent as a bearer token; $FLYBALL_TOKEN
    const char *cacert;   // a PEM file to trust instead of the system's; $FLYBALL_CACERT
    double retry_seconds; // how long to keep trying: 30; negative for a single try
    // Optional. Reports the share, from 0 to 1, of a transfer (`job` is NULL) or of a job awaited.
    void (*progress)(void *owner, const char *job, double fraction);
    void *owner;
} FlyballOptions;

typedef enum {
    FLYBALL_OK,
    FLYBALL_REFUSED,     // the daemon answered with a problem
    FLYBALL_JOB_FAILED,  // a job was accepted, and then failed or was cancelled
    FLYBALL_UNREACHABLE, // no answer came, or not from a Flyball daemon
    FLYBALL_LOCAL        // a file, an argument or memory, on this side
} FlyballFailure;

typedef struct {
    FlyballFailure failure;
    int http_status;   // 0 if there was no reply
    char code[64];     // stable, such as "not_certifiable"
    char field[256];   // the request field at fault, or empty
    char job[64];      // the job that failed, or empty
    char detail[1024]; // for people; it may quote their data, so escape it for where it is shown
} FlyballError;

// `options` may be NULL. Connects on first use, and returns NULL only for lack of memory.
Flyball *flyball_new(const FlyballOptions *options);
void flyball_free(Flyball *client);
// Both describe the last call, and last until the next. The text is the reply as it was sent.
const FlyballError *flyball_error(const Flyball *client);
const char *flyball_reply_text(const Flyball *client);

// Any call

// Fills each "{}" of `pattern` with the next string, escaped for a URL. The caller frees the path.
char *flyball_path(const char *pattern, ...);
// `body` may be NULL. An empty reply is JSON's null.
json_t *flyball_call(Flyball *client, const char *method, const char *path, const json_t *body);
// Streams the reply to a GET, such as a data set, a plot or an exported controller, into `out`.
bool flyball_download(Flyball *client, const char *path, FILE *out);

// Data sets and jobs

// Streams the rest of `file` into a new data set. `name` may be NULL.
json_t *flyball_upload(Flyball *client, FILE *file, const char *name);
// `request` is {type, params, seed?, ...}. Returns the job as it was queued.
json_t *flyball_submit(Flyball *client, const json_t *request);
// Returns the job once it has succeeded.
json_t *flyball_wait(Flyball *client, const char *job);
// `flyball_submit` and `flyball_wait`, in one round trip if the job is short.
json_t *flyball_job(Flyball *client, const json_t *request);
// Runs a job without storing it, and returns {result, compute_seconds}.
json_t *flyball_run(Flyball *client, const json_t *request);
json_t *flyball_cancel(Flyball *client, const char *job);
// The items of a list such as "/v1/jobs?status=running", across pages, up to `most` of them.
json_t *flyball_list(Flyball *client, const char *path, size_t most);

// Matrices, row-major

// NULL if an entry is not finite.
json_t *flyball_matrix(size_t rows, size_t cols, const double *entries);
// False unless `matrix` has that shape. A flat array is a column, and null becomes NaN.
bool flyball_read_matrix(const json_t *matrix, size_t rows, size_t cols, double *entries);

#ifdef __cplusplus
}
#endif

#endif
