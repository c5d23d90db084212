// The HTTP server, on one libmicrohttpd thread that never blocks.
#pragma once

#include "server/http/listener.h"
#include "server/server.h"

typedef struct Http Http;

// When `cx` closes, it lets the requests under way finish, briefly, and stops.
void http_start(Context *cx, Server *server, const Listener *listener);
int http_connections(const Http *http);
