// Idempotency keys: the same key and body, on the same path, get the first reply again.
#pragma once

#include "server/http/request.h"
#include "server/store/store.h"

enum { IDEMPOTENCY_SECONDS = 2 * 86400 };

// The keys that requests are working on now.
typedef struct Claims Claims;
Claims *claims_new(Context *cx);

typedef struct {
    int status; // 0 for a request with a new key, or with none
    Bytes body;
} FirstReply;

// Call once the whole body has arrived. It waits for a duplicate that is under way, and holds the
// key until this step ends. The same key with another body fails with ERROR_CONFLICT.
FirstReply idempotency_claim(Request *request);
// The same, replying with the first reply if there is one; then it returns true.
bool idempotency_replayed(Request *request);
// Call inside the write that has the effect. It does nothing for a request without a key.
void idempotency_record(Context *cx, Db *db, const Request *request, int status, Bytes body);
void idempotency_release(Request *request);
