// Telling a caller's URL that its job has ended, from an outbox in the database.
#pragma once

#include "server/http/request.h"
#include "server/store/store.h"

typedef struct Webhooks Webhooks;

// Reads the settings; NULL if webhooks are off. Call it before any thread starts.
Webhooks *webhooks_configure(Context *cx, const Options *options);
// Delivers until `cx` closes.
void webhooks_start(Context *cx, Webhooks *webhooks, Store *store);

// Fails unless the member `name` is a URL that may be called.
void webhooks_check(const Webhooks *webhooks, Params params, const char *name);
// Call inside the write that inserts the job.
void webhooks_register(Context *cx, Db *db, const char *job, const char *url);

extern const Field webhook_fields[];
void webhooks_show(Request *request);
