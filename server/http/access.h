// Who may call: the holder of a token or, when there are none, a program on this machine.
#pragma once

#include "server/http/listener.h"
#include "server/http/request.h"

typedef struct Access Access;

// Reads the tokens. Fails if there are none and the listener is not on loopback.
Access *access_new(Context *cx, const Options *options, const Listener *listener);
// Fails with a 401 or 403.
void access_check(const Access *access, Request *request);
