#include "server/http/connections.h"

#include "server/ticker.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

#define SCAN_SECONDS 0.5

typedef struct Connection {
    int socket;
    bool surplus;
    _Atomic ConnectionPhase phase;
    _Atomic double waiting_since;
    struct Connection *next, **link;
} Connection;

struct Connections {
    int idle_seconds, limit, count;
    pthread_mutex_t lock;
    Connection *first;
};

static void inspect(const Connection *connection, double patience, double now) {
    if (connection->phase == AWAITING_REQUEST && now - connection->waiting_since > patience)
        shutdown(connection->socket, SHUT_RDWR);
    // libmicrohttpd misses a close that arrives together with data. This makes it look again.
    struct pollfd socket = {connection->socket, POLLRDHUP, 0};
    if (connection->phase == RECEIVING_BODY && poll(&socket, 1, 0) > 0)
        shutdown(connection->socket, SHUT_RD);
}

// A socket is closed only after its notification, so under the lock each one here is still ours.
static void inspect_all(Context *cx, void *argument) {
    (void)cx;
    Connections *connections = argument;
    double now = clock_seconds();
    pthread_mutex_lock(&connections->lock);
    for (const Connection *each = connections->first; each; each = each->next)
        inspect(each, each->surplus ? 1 : connections->idle_seconds, now);
    pthread_mutex_unlock(&connections->lock);
}

Connections *connections_watch(Context *cx, int idle_seconds, int limit) {
    Connections *connections = NEW(cx, Connections);
    *connections = (Connections){idle_seconds, limit, .lock = PTHREAD_MUTEX_INITIALIZER};
    ticker_start(cx, "watchdog", SCAN_SECONDS, inspect_all, connections);
    return connections;
}

static Connection *add(Connections *connections, int socket) {
    Connection *opened = malloc(sizeof *opened);
    if (!opened)
        return NULL;
    *opened = (Connection){socket,
                           connections->count >= connections->limit,
                           AWAITING_REQUEST,
                           clock_seconds(),
                           connections->first,
                           &connections->first};
    if (opened->next)
        opened->next->link = &opened->next;
    connections->count += !opened->surplus;
    return connections->first = opened;
}

static void drop(Connections *connections, Connection *closed) {
    *closed->link = closed->next;
    if (closed->next)
        closed->next->link = closed->link;
    connections->count -= !closed->surplus;
    free(closed);
}

void connections_notify(void *argument, struct MHD_Connection *connection, void **slot,
                        enum MHD_ConnectionNotificationCode event) {
    Connections *connections = argument;
    pthread_mutex_lock(&connections->lock);
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *slot =
            add(connections,
                MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*slot)
        drop(connections, *slot);
    pthread_mutex_unlock(&connections->lock);
}

static Connection *record_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void connection_set_phase(struct MHD_Connection *connection, ConnectionPhase phase) {
    Connection *record = record_of(connection);
    if (record && phase == AWAITING_REQUEST)
        record->waiting_since = clock_seconds();
    if (record)
        record->phase = phase;
}

bool connection_is_surplus(struct MHD_Connection *connection) {
    const Connection *record = record_of(connection);
    return !record || record->surplus;
}

int connections_count(Connections *connections) {
    pthread_mutex_lock(&connections->lock);
    int count = connections->count;
    pthread_mutex_unlock(&connections->lock);
    return count;
}
