// A worker's calls to its daemon, from any thread, on connections that are kept.
#pragma once

#include "api/params.h"
#include "server/options.h"

typedef struct Link Link;

// Reads --server, and the token. Call before any thread starts. It closes with `cx`.
Link *link_open(Context *cx, const Options *options);

// Returns the reply's body, or fails with the daemon's error. While the daemon is away, busy or
// does not accept the token, it tries again until `cx` is cancelled.
Bytes link_call(Context *cx, Link *link, const char *method, const char *path, Bytes body);
// The same in JSON. `body` may be NULL.
Params link_json(Context *cx, Link *link, const char *method, const char *path, const json_t *body);
// `text` as one segment of a path.
const char *link_escape(Context *cx, const char *text);
