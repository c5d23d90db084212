// Markets and learners over HTTP. api/live/live.h says what they are.
#pragma once

#include "server/server.h"

// Fills `live_routes` from the types' tables of calls. It stops when `cx` closes.
struct Live *live_start(Context *cx, Server *server);
