// Markets and learners over HTTP. api/live/live.h says what they are.
#pragma once

#include "server/http/request.h"

// Fills `live_routes` from the types' tables of calls. It stops when `cx` closes.
struct Live *live_start(Context *cx, Server *server);
// Removes what deleted resources left behind.
void live_purge(Context *cx, void *server);

// The reply to a GET call, such as "/overview", on the market that the request's path names. NULL
// if the market is busy: the request then sleeps, and `again` runs next.
json_t *live_read_market(Request *request, const char *call_path, RequestStep *again);
