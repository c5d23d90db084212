#include "server/http/exchange.h"

#include "api/problem.h"
#include "server/log.h"

#include <assert.h>
#include <poll.h>
#include <string.h>

const char *request_header(Request *request, const char *name) {
    return MHD_lookup_connection_value(exchange_of(request)->connection, MHD_HEADER_KIND, name);
}

// An upper bound, since it also counts inside strings: every value but the first follows a comma or
// an opening bracket.
static size_t count_values(Bytes text) {
    const char *bytes = text.data;
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += bytes[i] == ',' || bytes[i] == '[' || bytes[i] == '{';
    return count;
}

json_t *request_json(Context *cx, const Request *request) {
    Bytes text = request->bytes;
    if (text.size > MAX_JSON_VALUES && count_values(text) > MAX_JSON_VALUES)
        fail(cx, ERROR_TOO_LARGE,
             "A JSON body is limited to %d values. Send a large matrix as {shape, base64}, or "
             "upload it and send {dataset}.",
             MAX_JSON_VALUES);
    return text.size ? json_parse(cx, text) : json_object();
}

bool request_abandoned(const Request *request) {
    struct pollfd socket = {((const Exchange *)request)->socket, POLLRDHUP, 0};
    return poll(&socket, 1, 0) > 0;
}

void request_watch(Request *request, const char *topic) {
    notifier_subscribe(request->server->notifier, &exchange_of(request)->watcher, topic);
}

void request_sleep(Request *request, double deadline, RequestStep *next) {
    Exchange *exchange = exchange_of(request);
    exchange->step = next;
    exchange->sleep_until = deadline;
}

void reply_bytes(Request *request, int status, const char *media_type, Bytes body) {
    Reply *reply = &exchange_of(request)->reply;
    reply->status = status;
    reply->media_type = media_type;
    reply->body = body;
}

Bytes reply_text(Request *request, const json_t *value) {
    Text text = {.cx = request->cx};
    json_write(&text, value, request->matrices);
    text_put(&text, "\n");
    return (Bytes){text.data, text.size};
}

void reply_json(Request *request, int status, const json_t *value) {
    reply_bytes(request, status, "application/json", reply_text(request, value));
}

void reply_problem(Request *request, int status, const json_t *problem) {
    reply_bytes(request, status, "application/problem+json", reply_text(request, problem));
    if (status == 429 || status == 503)
        reply_header(request, "Retry-After", "1");
}

void reply_header(Request *request, const char *name, const char *value) {
    Reply *reply = &exchange_of(request)->reply;
    assert(reply->header_count < MAX_REPLY_HEADERS);
    reply->headers[reply->header_count][0] = name;
    reply->headers[reply->header_count++][1] = value;
}

void reply_stream(Request *request, const char *media_type, RequestStep *produce) {
    reply_bytes(request, 200, media_type, (Bytes){0});
    Reply *reply = &exchange_of(request)->reply;
    reply->produce = produce;
    reply->before_pieces = arena_mark(request->cx);
}

void reply_piece(Request *request, Bytes piece) {
    exchange_of(request)->reply.body = piece;
}

void reply_later(Request *request, double deadline) {
    exchange_of(request)->sleep_until = deadline;
}

static void reply_with_error(Context *cx, void *argument) {
    Exchange *exchange = argument;
    int status = problem_status(cx->error.code);
    if (status >= 500)
        log_line("error", "%s: %s", exchange->id.text, cx->error.detail);
    exchange->supervisor.memory_limit = 0; // the failure may be that it was reached
    reply_problem(&exchange->request, status, problem_document(cx, &cx->error, status));
}

void exchange_try(Exchange *exchange, ContextBody *body, void *argument) {
    if (context_try(&exchange->cx, body, argument))
        return;
    Reply *reply = &exchange->reply;
    exchange->sleep_until = 0;
    if (reply->streaming) { // too late for a status: the client sees the reply cut short
        log_line("warning", "%s: %s", exchange->id.text, exchange->cx.error.detail);
        reply->broken = true;
        return;
    }
    reply->produce = NULL;
    if (!context_try(&exchange->cx, reply_with_error, exchange))
        reply_bytes(&exchange->request, 503, NULL, (Bytes){0});
}
