#include "server/http/body.h"

#include "api/problem.h"

#include <stdlib.h>
#include <string.h>

enum {
    PIECE_BYTES = 1 << 20,
    UPLOAD_BYTES = 12 << 20, // what an upload holds in all: its piece, its rows, its queued chunks
    SMALL_BODY_BYTES = 16 << 10,
    MAX_BUFFERED_BYTES = 256 << 20,
    MAX_KEY_LENGTH = 255,
};

static void require_within_limit(Exchange *exchange, uint64_t size) {
    const Request *request = &exchange->request;
    int limit_mb = request->server->options.max_upload_mb;
    if (request->route->receive && size > (uint64_t)limit_mb << 20)
        fail(request->cx, ERROR_TOO_LARGE, "An upload is limited to %d MB (--max-upload).",
             limit_mb);
    if (!request->route->receive && size > MAX_JSON_BYTES)
        fail(request->cx, ERROR_TOO_LARGE,
             "A JSON body is limited to %d MB. Upload a large matrix as a data set, and send "
             "{dataset}.",
             MAX_JSON_BYTES >> 20);
}

// Small bodies are never refused, so large ones cannot shut out a market's calls.
static void budget(Exchange *exchange, size_t size) {
    if (size <= MAX(exchange->budgeted, SMALL_BODY_BYTES))
        return;
    if (*exchange->buffered + size - exchange->budgeted > MAX_BUFFERED_BYTES)
        fail(&exchange->cx, ERROR_BUSY,
             "Large bodies being received are limited to %d MB in all. Try again shortly.",
             MAX_BUFFERED_BYTES >> 20);
    *exchange->buffered += size - exchange->budgeted;
    exchange->budgeted = size;
}

static void keep(Context *cx, void *data) {
    Exchange *exchange = cx->supervisor->owner;
    text_append(&exchange->buffer, ((Bytes *)data)->data, ((Bytes *)data)->size);
}

static void keep_form_part(Context *cx, void *argument) {
    Exchange *exchange = cx->supervisor->owner;
    const char *field = *(const char **)argument;
    if (exchange->form_field)
        fail(cx, ERROR_UNPARSABLE,
             "A form must hold one file, and \"%.80s\" is a second part. Put a name in the query, "
             "as ?name=.",
             field);
    exchange->form_field = arena_printf(cx, "%s", field);
}

// libmicrohttpd calls this, so a failure must not unwind out of it.
static enum MHD_Result take_form_data(void *argument, enum MHD_ValueKind kind, const char *field,
                                      const char *filename, const char *type, const char *encoding,
                                      const char *data, uint64_t offset, size_t size) {
    (void)kind, (void)filename, (void)type, (void)encoding;
    Exchange *exchange = argument;
    field = field ? field : "";
    if (offset == 0 && size > 0)
        exchange_try(exchange, keep_form_part, &field);
    exchange_try(exchange, keep, &(Bytes){data, size});
    return exchange->reply.status ? MHD_NO : MHD_YES;
}

void body_begin(Exchange *exchange, atomic_size_t *buffered) {
    Request *request = &exchange->request;
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *type = request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE);
    uint64_t size = length ? strtoull(length, NULL, 10) : 0;
    require_within_limit(exchange, size);
    exchange->buffered = buffered;
    exchange->body_cx.supervisor = &exchange->supervisor;
    if (!length || size > SMALL_BODY_BYTES)
        exchange->buffer.cx = &exchange->body_cx;
    if (request->route->receive)
        budget(exchange, length ? MIN(8 * size, UPLOAD_BYTES) : UPLOAD_BYTES);
    else if (size > 0) {
        budget(exchange, size);
        text_reserve(&exchange->buffer, size);
    }

    const char *key =
        request->route->idempotent ? request_header(request, "Idempotency-Key") : NULL;
    if (key && (!*key || strlen(key) > MAX_KEY_LENGTH))
        fail(request->cx, ERROR_UNPARSABLE, "An Idempotency-Key has 1 to %d characters.",
             MAX_KEY_LENGTH);
    exchange->idempotency_key = key;
    sha256_init(&exchange->hash);

    const char *form = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;
    if (request->route->receive && type && strncasecmp(type, form, strlen(form)) == 0)
        exchange->form =
            MHD_create_post_processor(exchange->connection, 64 << 10, take_form_data, exchange);
}

void body_take(Exchange *exchange, Bytes data) {
    require_within_limit(exchange, exchange->received);
    if (!exchange->request.route->receive)
        budget(exchange, exchange->received);
    if (!exchange->form)
        keep(&exchange->cx, &data);
    else if (MHD_post_process(exchange->form, data.data, data.size) != MHD_YES &&
             !exchange->reply.status)
        fail(&exchange->cx, ERROR_UNPARSABLE, "The multipart form is malformed.");
}

bool body_piece_ready(const Exchange *exchange) {
    return exchange->request.route->receive && exchange->buffer.size >= PIECE_BYTES;
}

static bool close_form(Exchange *exchange) {
    bool whole = !exchange->form || MHD_destroy_post_processor(exchange->form) == MHD_YES;
    exchange->form = NULL;
    return whole;
}

void request_drop_body(Request *request) {
    Exchange *exchange = exchange_of(request);
    request->bytes = (Bytes){0};
    context_close(&exchange->body_cx);
    if (exchange->budgeted > 0)
        *exchange->buffered -= exchange->budgeted;
    exchange->budgeted = 0;
}

void body_release(Exchange *exchange) {
    close_form(exchange);
    request_drop_body(&exchange->request);
}

static void present_buffer(Exchange *exchange) {
    Bytes bytes = {exchange->buffer.data, exchange->buffer.size};
    exchange->request.bytes = bytes;
    if (exchange->idempotency_key && bytes.size > 0)
        sha256_update(&exchange->hash, bytes.size, bytes.data);
}

void body_receive_step(Request *request) {
    Exchange *exchange = exchange_of(request);
    present_buffer(exchange);
    exchange->buffer.size = 0;
    request->route->receive(request);
}

void body_handle_step(Request *request) {
    Exchange *exchange = exchange_of(request);
    const Route *route = request->route;
    if (!close_form(exchange))
        fail(request->cx, ERROR_UNPARSABLE, "The multipart form is cut short.");
    if (route->receive)
        body_receive_step(request);
    else
        present_buffer(exchange);
    if (route->body) {
        request->body = (Params){request->cx, NULL, request_json(request->cx, request), ""};
        fields_check(request->cx, route->body, request->body.json, "", NULL);
    }
    route->handle(request);
}
