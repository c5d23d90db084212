#include "server/http/idempotency.h"

#include "server/http/exchange.h"
#include "server/thread.h"

struct Claims {
    pthread_mutex_t lock;
    pthread_cond_t released;
    Exchange *holders;
};

Claims *claims_new(Context *cx) {
    Claims *claims = NEW(cx, Claims);
    *claims = (Claims){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return claims;
}

static bool is_held(const Claims *claims, const Exchange *wanted) {
    for (const Exchange *holder = claims->holders; holder; holder = holder->next_claim)
        if (strcmp(holder->idempotency_key, wanted->idempotency_key) == 0 &&
            strcmp(holder->request.path, wanted->request.path) == 0)
            return true;
    return false;
}

typedef struct {
    uint8_t bytes[SHA256_DIGEST_SIZE];
} Fingerprint;

static Fingerprint fingerprint_of(const Exchange *exchange) {
    struct sha256_ctx hash = exchange->hash;
    Fingerprint fingerprint;
    sha256_digest(&hash, sizeof fingerprint, fingerprint.bytes);
    return fingerprint;
}

FirstReply idempotency_claim(Request *request) {
    Exchange *exchange = exchange_of(request);
    Claims *claims = request->server->claims;
    if (!exchange->idempotency_key)
        return (FirstReply){0};
    pthread_mutex_lock(&claims->lock);
    while (is_held(claims, exchange))
        pthread_cond_wait(&claims->released, &claims->lock);
    exchange->next_claim = claims->holders;
    claims->holders = exchange;
    pthread_mutex_unlock(&claims->lock);

    Fingerprint fingerprint = fingerprint_of(exchange);
    Rows first = store_select(request->cx, request->server->store,
                              SQL("SELECT fingerprint = ?, status, reply FROM idempotency_keys "
                                  "WHERE path = ? AND key = ?",
                                  sql_blob((Bytes){&fingerprint, sizeof fingerprint}),
                                  sql_text(request->path), sql_text(exchange->idempotency_key)));
    if (first.count == 0)
        return (FirstReply){0};
    if (!first.row[0][0].integer)
        fail(request->cx, ERROR_CONFLICT,
             "This Idempotency-Key was used here with another body. Use a new key for a new "
             "request.");
    return (FirstReply){(int)first.row[0][1].integer, sql_bytes(first.row[0][2])};
}

bool idempotency_replayed(Request *request) {
    FirstReply first = idempotency_claim(request);
    if (first.status)
        reply_bytes(request, first.status, "application/json", first.body);
    return first.status != 0;
}

void idempotency_record(Context *cx, Db *db, const Request *request, int status, Bytes body) {
    const Exchange *exchange = (const Exchange *)request;
    if (!exchange->idempotency_key)
        return;
    Fingerprint fingerprint = fingerprint_of(exchange);
    db_run(cx, db,
           SQL("INSERT INTO idempotency_keys VALUES (?, ?, ?, ?, ?, ?)", sql_text(request->path),
               sql_text(exchange->idempotency_key),
               sql_blob((Bytes){&fingerprint, sizeof fingerprint}), sql_real(time_now()),
               sql_int(status), sql_blob(body)));
}

void idempotency_release(Request *request) {
    Exchange *exchange = exchange_of(request);
    Claims *claims = request->server->claims;
    if (!exchange->idempotency_key)
        return;
    pthread_mutex_lock(&claims->lock);
    Exchange **link = &claims->holders;
    while (*link && *link != exchange)
        link = &(*link)->next_claim;
    if (*link)
        *link = exchange->next_claim;
    pthread_mutex_unlock(&claims->lock);
    pthread_cond_broadcast(&claims->released);
}
