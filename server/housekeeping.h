// Removing what has expired, at the start and now and then.
#pragma once

#include "server/server.h"

// Stops when `cx` closes.
void housekeeping_start(Context *cx, Server *server);
