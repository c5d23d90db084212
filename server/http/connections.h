// The open connections: how many there are, and which are too slow.
//
// libmicrohttpd's own timeout is for silence, which a byte a second defeats. So a connection is
// also cut when its next request's headers have not all arrived within that time.
#pragma once

#include "engine/core/context.h"

#include <microhttpd.h>

typedef struct Connections Connections;

// Stops when `cx` closes.
Connections *connections_watch(Context *cx, int idle_seconds, int limit);
// For MHD_OPTION_NOTIFY_CONNECTION, with the Connections as its argument.
void connections_notify(void *argument, struct MHD_Connection *connection, void **slot,
                        enum MHD_ConnectionNotificationCode event);

typedef enum { AWAITING_REQUEST, RECEIVING_BODY, ANSWERING } ConnectionPhase;

void connection_set_phase(struct MHD_Connection *connection, ConnectionPhase phase);
// Whether it was opened past the limit, and is kept only to be told so.
bool connection_is_surplus(struct MHD_Connection *connection);
int connections_count(Connections *connections);
