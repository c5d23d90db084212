// Taking in a request's body, within the limits. All but the steps run on the HTTP thread.
#pragma once

#include "server/http/exchange.h"

// `buffered` counts the bytes that all the daemon's requests hold.
void body_begin(Exchange *exchange, atomic_size_t *buffered);
void body_take(Exchange *exchange, Bytes data);
// Whether the route's `receive` must run before any more is taken.
bool body_piece_ready(const Exchange *exchange);
void body_release(Exchange *exchange);

void body_receive_step(Request *request);
// Hands over the last of the body, and runs the route's handler.
void body_handle_step(Request *request);
