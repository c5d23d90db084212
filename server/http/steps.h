// The request threads. They are started as needed, so that many requests can wait on one commit.
#pragma once

#include "server/http/exchange.h"

typedef struct Steps Steps;

// Stops when `cx` closes.
Steps *steps_start(Context *cx, int most_threads);
// Suspends the connection, runs `step` and whatever it sleeps until, then resumes the connection.
// False if that is no longer allowed. Only the HTTP thread may call it.
bool steps_submit(Steps *steps, Exchange *exchange, RequestStep *step);
// Goes on with an exchange that has slept.
void steps_continue(Steps *steps, Exchange *exchange);
// Refuses new steps, and returns when no connection is suspended.
void steps_drain(Steps *steps);
