// One request and its reply, as the files of this folder see them.
//
// The HTTP thread owns an exchange, except from `steps_submit` until the connection is resumed.
#pragma once

#include "server/http/request.h"
#include "server/notifier.h"
#include "server/stamp.h"

#include <microhttpd.h>
#include <nettle/sha2.h>

enum { MAX_REPLY_HEADERS = 6 };

typedef struct {
    int status; // 0 until there is a reply
    const char *media_type;
    Bytes body; // of a stream, what is left of its current piece
    int header_count;
    const char *headers[MAX_REPLY_HEADERS][2];
    RequestStep *produce;
    ArenaMark before_pieces;
    bool streaming, ended, broken;
} Reply;

typedef struct Exchange {
    Request request; // first, so that a Request is its Exchange
    Supervisor supervisor;
    Context cx;
    struct MHD_Connection *connection;
    int socket;
    const char *method;
    Id id;
    double started_at;

    Text buffer;             // the body, or the piece of it that `receive` has not seen
    uint64_t received;       // bytes of body so far
    uint64_t discarded;      // of those, the ones that came after a refusal
    size_t budgeted;         // and the ones counted against the daemon's buffers
    atomic_size_t *buffered; // that count, of all requests
    Context body_cx;         // holds a large body, so that it can go before the reply
    struct sha256_ctx hash;  // of the body, when it has an idempotency key
    const char *idempotency_key;
    struct Exchange *next_claim;
    struct MHD_PostProcessor *form; // of an upload by `curl -F`
    const char *form_field;

    RequestStep *step;
    struct Exchange *next_ready;
    Watcher watcher;
    double sleep_until; // 0 unless the step asked to sleep
    Reply reply;
} Exchange;

static inline Exchange *exchange_of(Request *request) {
    return (Exchange *)request;
}

// Runs `body` on this thread. If it fails, the failure becomes the reply.
void exchange_try(Exchange *exchange, ContextBody *body, void *argument);
