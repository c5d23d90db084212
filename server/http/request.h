// What a route's handler sees of HTTP.
//
// A request is served in steps. Each runs on a request thread, inside `context_try`, while the
// connection is suspended; so a step may read the database and wait for a commit, and a failure
// becomes a problem document. A step ends by replying, or by sleeping until a later step.
#pragma once

#include "api/params.h"
#include "server/server.h"

enum {
    MAX_PATH_VALUES = 4,
    MAX_JSON_BYTES = 32 << 20,
    MAX_JSON_VALUES = 4000000,
};

typedef struct Request Request;
typedef void RequestStep(Request *request);

// A table of routes ends with {0}. It is also the source of the OpenAPI document.
typedef struct Route {
    const char *method;
    const char *path; // such as "/v1/jobs/{id}/cancel"
    const char *summary;
    RequestStep *handle;
    const Field *query; // checked before the first step; NULL takes none
    const Field *body;  // if given, the body is parsed as JSON and checked before `handle`
    const Field *reply;
    int status;             // on success; 200 if it is left out
    const char *media_type; // of a reply that is not JSON

    // For a body or reply that no single table describes: its JSON Schema.
    json_t *(*body_schema)(Context *cx, const struct Route *route);
    json_t *(*reply_schema)(Context *cx, const struct Route *route);

    // If given, the body may be any size: this step gets each piece in `bytes`, before `handle`.
    RequestStep *receive;
    bool idempotent;        // takes an Idempotency-Key
    bool privileged;        // a GET that a read-only token may not make
    bool immediate;         // never blocks, so it is answered on the HTTP thread
    bool numerical;         // may call OpenBLAS, so it runs on fewer threads
    bool laborious;         // may compute for seconds outside the pool, so few run at once
    bool may_be_unfinished; // may also answer 202
    bool public;            // needs no token
    bool quiet;             // so frequent that only its failures are logged
    const void *detail;     // for a handler that serves several routes
} Route;

struct Request {
    Server *server;
    Context *cx; // lives until the reply has been sent
    const Route *route;
    const char *path;                         // as it was sent
    const char *path_values[MAX_PATH_VALUES]; // decoded, one per {placeholder}
    Params query;
    Bytes bytes; // the body as it was sent
    Params body; // when the route has a table for it
    MatrixForm matrices;
    void *state; // the handler's own, from one step to the next
};

// NULL if it is absent.
const char *request_header(Request *request, const char *name);
// The body as JSON, within the limits above. An empty body is {}.
json_t *request_json(Context *cx, const Request *request);
// Frees `bytes`, so that a long wait does not keep other large bodies out.
void request_drop_body(Request *request);
// Whether the client has closed its connection.
bool request_abandoned(const Request *request);

// Call before looking at the state that `request_sleep` would wait for.
void request_watch(Request *request, const char *topic);
// Runs `next` when the watched topic is announced, the deadline passes or the daemon is stopping.
// Return from the step straight after.
void request_sleep(Request *request, double deadline, RequestStep *next);

// What is replied must live in `request->cx`, or be static.
void reply_json(Request *request, int status, const json_t *value);
// What `reply_json` would send, for a reply that is recorded before it is sent.
Bytes reply_text(Request *request, const json_t *value);
void reply_bytes(Request *request, int status, const char *media_type, Bytes body);
void reply_problem(Request *request, int status, const json_t *problem);
void reply_header(Request *request, const char *name, const char *value);
// A reply of unknown length. `produce` runs whenever the client is ready for more, and calls
// `reply_piece` or `reply_later`; doing neither ends the reply. What it allocates is freed between
// runs.
void reply_stream(Request *request, const char *media_type, RequestStep *produce);
void reply_piece(Request *request, Bytes piece);
// As `request_sleep`, with `produce` as the next step.
void reply_later(Request *request, double deadline);

// Lists answer {items, next}, newest first.
#define PAGE_FIELDS                                                                                \
    {                                                                                              \
        "limit",          FIELD_INTEGER, "The most items to return.",                              \
        .fallback = "50", .min = 1,      .max = 1000},                                             \
    {                                                                                              \
        "after", FIELD_INTEGER, "The `next` of the page before."                                   \
    }
#define PAGE_OF(item_fields)                                                                       \
    ((const Field[]){                                                                              \
        {"items", FIELD_OBJECT, "Newest first.", LIST, .fields = (item_fields)},                   \
        {"next", FIELD_INTEGER, "Pass it as `after` for the next page; null on the last."},        \
        {0}})
