// libmicrohttpd calls `advance` once for a request's headers, once for each piece of its body, and
// then until there is a reply. A reply can be queued only on the first call or after the body, and
// one on the first closes the connection; so a refusal usually waits for the body to be discarded.
#include "server/http/http.h"

#include "api/problem.h"
#include "server/http/body.h"
#include "server/http/connections.h"
#include "server/http/router.h"
#include "server/http/steps.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/secret.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REQUEST_MEMORY_BYTES = 768 << 20,
    REQUEST_THREADS = 256,
    NUMERICAL_THREADS = 48, // with the pool's, fewer than the 128 buffers of Debian's OpenBLAS
    LABORIOUS_THREADS = 4,
    CONNECTION_BUFFER_BYTES = 32 << 10, // cleared for every request, and held while idle
    SURPLUS_CONNECTIONS = 256,          // accepted past the limit, only to be refused
    MIN_BODY_BYTES_PER_SECOND = 1000,
    STREAM_BLOCK_BYTES = 64 << 10,
    MAX_DISCARDED_BYTES = 128 << 20, // of a refused body, so that the client gets to read why
};
#define STOP_GRACE_SECONDS 3.0

struct Http {
    Server *server;
    struct MHD_Daemon *daemon;
    Steps *steps, *numerical_steps, *laborious_steps;
    Connections *connections;
    atomic_int exchanges;
    atomic_size_t buffered;
};

static Steps *steps_of(const Exchange *exchange) {
    const Http *http = exchange->request.server->http;
    const Route *route = exchange->request.route;
    return route->laborious   ? http->laborious_steps
           : route->numerical ? http->numerical_steps
                              : http->steps;
}

static void continue_after_sleep(void *exchange) {
    steps_continue(steps_of(exchange), exchange);
}

static Exchange *exchange_new(Http *http, struct MHD_Connection *connection, const char *method,
                              const char *path) {
    Exchange *exchange = malloc(sizeof *exchange);
    if (!exchange)
        return NULL;
    *exchange = (Exchange){
        .request = {http->server, &exchange->cx, .path = path},
        .supervisor = {http->server->pool, LANE_SHORT,
                       MIN((size_t)http->server->options.job_memory_mb << 20, REQUEST_MEMORY_BYTES),
                       .owner = exchange},
        .cx = {&exchange->supervisor},
        .connection = connection,
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .method = method,
        .id = id_new("req"),
        .started_at = clock_seconds(),
        .buffer = {&exchange->cx},
        .watcher = {continue_after_sleep, exchange},
    };
    connection_set_phase(connection, RECEIVING_BODY);
    http->exchanges++;
    return exchange;
}

static void exchange_free(void *argument, struct MHD_Connection *connection, void **slot,
                          enum MHD_RequestTerminationCode how) {
    Http *http = argument;
    Exchange *exchange = *slot;
    if (!exchange)
        return;
    double seconds = clock_seconds() - exchange->started_at;
    if (exchange->reply.status / 100 != 2 || !exchange->request.route->quiet)
        log_line("info", "%s %.16s %.300s %d %.1f ms%s", exchange->id.text, exchange->method,
                 exchange->request.path, exchange->reply.status, 1e3 * seconds,
                 how == MHD_REQUEST_TERMINATED_COMPLETED_OK ? "" : " dropped");
    metrics_count_request(http->server->metrics, exchange->request.route, exchange->reply.status,
                          seconds);
    connection_set_phase(connection, AWAITING_REQUEST);
    notifier_unsubscribe(http->server->notifier, &exchange->watcher);
    body_release(exchange);
    context_close(&exchange->cx);
    free(exchange);
    http->exchanges--;
}

static void produce_step(Request *request) {
    Exchange *exchange = exchange_of(request);
    Reply *reply = &exchange->reply;
    arena_release(request->cx, reply->before_pieces);
    reply->produce(request);
    reply->ended = reply->body.size == 0 && exchange->sleep_until == 0;
}

static ssize_t read_stream(void *argument, uint64_t position, char *out, size_t room) {
    (void)position;
    Exchange *exchange = argument;
    Reply *reply = &exchange->reply;
    size_t size = MIN(room, reply->body.size);
    if (size > 0) {
        memcpy(out, reply->body.data, size);
        reply->body = (Bytes){(const char *)reply->body.data + size, reply->body.size - size};
        return (ssize_t)size;
    }
    if (reply->ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    reply->streaming = true;
    if (reply->broken || !steps_submit(steps_of(exchange), exchange, produce_step))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    return 0;
}

static enum MHD_Result send_reply(Exchange *exchange) {
    const Reply *reply = &exchange->reply;
    struct MHD_Response *response =
        reply->produce ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES,
                                                           read_stream, exchange, NULL)
                       : MHD_create_response_from_buffer(reply->body.size, (void *)reply->body.data,
                                                         MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    if (reply->media_type)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply->media_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "X-Request-Id", exchange->id.text);
    for (int i = 0; i < reply->header_count; i++)
        MHD_add_response_header(response, reply->headers[i][0], reply->headers[i][1]);
    enum MHD_Result queued = MHD_queue_response(exchange->connection, reply->status, response);
    MHD_destroy_response(response);
    return queued;
}

static void admit(Context *cx, void *argument) {
    Exchange *exchange = argument;
    Server *server = exchange->request.server;
    if (server->stopping)
        fail(cx, ERROR_STOPPING, "The daemon is shutting down. Try again when it is back.");
    if (connection_is_surplus(exchange->connection))
        fail(cx, "too_many_connections", "Connections are limited to %d (--max-connections).",
             server->options.max_connections);
    router_resolve(exchange);
    body_begin(exchange, &server->http->buffered);
}

// Whether the client will not send its body until told to, or discarding it would take too much.
static bool must_refuse_now(Exchange *exchange) {
    const char *length = request_header(&exchange->request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return request_header(&exchange->request, MHD_HTTP_HEADER_EXPECT) ||
           (length && strtoull(length, NULL, 10) > MAX_DISCARDED_BYTES) ||
           connection_is_surplus(exchange->connection);
}

static void take_data(Context *cx, void *data) {
    Exchange *exchange = cx->supervisor->owner;
    body_take(exchange, *(Bytes *)data);
}

static bool keeps_connection(const Http *http, const Exchange *exchange) {
    const Options *options = &http->server->options;
    double allowed_seconds =
        options->idle_seconds + (double)exchange->received / MIN_BODY_BYTES_PER_SECOND;
    // An upload that fails on an early line is read to its end, or its sender would not learn why.
    bool within_limit = exchange->reply.status == 400 && exchange->request.route &&
                        exchange->request.route->receive &&
                        exchange->received <= (uint64_t)options->max_upload_mb << 20;
    return clock_seconds() - exchange->started_at <= allowed_seconds &&
           (within_limit || exchange->discarded <= MAX_DISCARDED_BYTES);
}

static enum MHD_Result on_body(Http *http, Exchange *exchange, const char *data, size_t *size) {
    // Leaving the data untaken is what stops libmicrohttpd from calling again while suspended.
    if (!exchange->reply.status && body_piece_ready(exchange))
        return steps_submit(steps_of(exchange), exchange, body_receive_step) ? MHD_YES : MHD_NO;
    exchange->received += *size;
    if (!exchange->reply.status)
        exchange_try(exchange, take_data, &(Bytes){data, *size});
    else
        exchange->discarded += *size;
    *size = 0;
    return keeps_connection(http, exchange) ? MHD_YES : MHD_NO;
}

static void handle_here(Context *cx, void *request) {
    (void)cx;
    body_handle_step(request);
}

static enum MHD_Result advance(void *argument, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *data,
                               size_t *size, void **slot) {
    (void)version;
    Http *http = argument;
    Exchange *exchange = *slot;
    if (!exchange) {
        exchange = *slot = exchange_new(http, connection, method, path);
        if (!exchange)
            return MHD_NO;
        exchange_try(exchange, admit, exchange);
        bool refuse = exchange->reply.status && must_refuse_now(exchange);
        return refuse ? send_reply(exchange) : MHD_YES;
    }
    if (*size > 0)
        return on_body(http, exchange, data, size);
    connection_set_phase(connection, ANSWERING);
    if (!exchange->reply.status && exchange->request.route->immediate)
        exchange_try(exchange, handle_here, &exchange->request);
    if (exchange->reply.status)
        return send_reply(exchange);
    return steps_submit(steps_of(exchange), exchange, body_handle_step) ? MHD_YES : MHD_NO;
}

// The router decodes, once it has split the path.
static size_t leave_escaped(void *unused, struct MHD_Connection *connection, char *text) {
    (void)unused, (void)connection;
    return strlen(text);
}

// Stopping libmicrohttpd while a connection is suspended would abort the process.
static void stop(void *argument) {
    Http *http = argument;
    MHD_quiesce_daemon(http->daemon);
    notifier_announce_all(http->server->notifier);
    double deadline = clock_seconds() + STOP_GRACE_SECONDS;
    while (http->exchanges > 0 && clock_seconds() < deadline)
        usleep(2000);
    steps_drain(http->steps);
    steps_drain(http->numerical_steps);
    steps_drain(http->laborious_steps);
    MHD_stop_daemon(http->daemon);
}

void http_start(Context *cx, Server *server, const Listener *listener) {
    Http *http = server->http = NEW(cx, Http);
    http->server = server;
    http->steps = steps_start(cx, REQUEST_THREADS);
    http->numerical_steps = steps_start(cx, NUMERICAL_THREADS);
    http->laborious_steps = steps_start(cx, LABORIOUS_THREADS);
    const Options *options = &server->options;
    http->connections = connections_watch(cx, options->idle_seconds, options->max_connections);
    if (!options->tls_certificate != !options->tls_key)
        fail(cx, ERROR_INVALID, "--tls-cert and --tls-key go together.");
    bool tls = options->tls_key;
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener->socket},
        {MHD_OPTION_CONNECTION_LIMIT, options->max_connections + SURPLUS_CONNECTIONS},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)connections_notify, http->connections},
        {MHD_OPTION_CONNECTION_TIMEOUT, options->idle_seconds},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BUFFER_BYTES},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)exchange_free, http},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)leave_escaped},
        {tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? secret_from_file(cx, options->tls_certificate) : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? secret_from_file(cx, options->tls_key) : NULL},
        {MHD_OPTION_END},
    };
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0), 0, NULL,
        NULL, advance, http, MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    if (!http->daemon)
        fail(cx, ERROR_INTERNAL, "The HTTP server could not start.%s",
             tls ? " Are the certificate and key a pair, in PEM, with no passphrase?" : "");
    context_defer(cx, stop, http);
}

int http_connections(const Http *http) {
    return connections_count(http->connections);
}
