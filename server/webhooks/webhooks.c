#include "server/webhooks/webhooks.h"

#include "server/log.h"
#include "server/secret.h"
#include "server/ticker.h"
#include "server/webhooks/delivery.h"

enum { MAX_IN_FLIGHT = 32, MAX_URL_BYTES = 2048, POLL_MILLISECONDS = 200 };

// Seconds after each failed attempt: the schedule that Standard Webhooks gives.
static const double retry_delays[] = {5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400};

struct Webhooks {
    Allowlist *allowlist;
    Bytes secret;
    Store *store;
    CURLM *transfers;
    Delivery slots[MAX_IN_FLIGHT];
};

static void clean_up_curl(void *unused) {
    (void)unused;
    curl_global_cleanup();
}

Webhooks *webhooks_configure(Context *cx, const Options *options) {
    const char *secret = secret_from_environment(cx, "FLYBALL_WEBHOOK_SECRET");
    if (!options->webhook_hosts)
        return NULL;
    if (options->webhook_secret_file)
        secret = secret_from_file(cx, options->webhook_secret_file);
    Webhooks *webhooks = NEW(cx, Webhooks);
    webhooks->allowlist = allowlist_parse(cx, options->webhook_hosts);
    if (!secret || strncmp(secret, "whsec_", 6) != 0 ||
        !text_decode_base64(cx, (Bytes){secret + 6, strlen(secret + 6)}, &webhooks->secret) ||
        webhooks->secret.size < 24 || webhooks->secret.size > 64)
        fail(cx, ERROR_INVALID,
             "Webhooks need a secret, in --webhook-secret-file or FLYBALL_WEBHOOK_SECRET: "
             "\"whsec_\" "
             "and 24 to 64 random bytes in base64. `echo whsec_$(openssl rand -base64 32)` makes "
             "one.");
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        fail(cx, ERROR_INTERNAL, "libcurl could not start.");
    context_defer(cx, clean_up_curl, NULL);
    return webhooks;
}

void webhooks_check(const Webhooks *webhooks, Params params, const char *name) {
    const char *url = param_text(params, name);
    if (!webhooks)
        param_fail(params, name,
                   "cannot be used: this daemon was started without --webhook-hosts.");
    if (strlen(url) > MAX_URL_BYTES)
        param_fail(params, name, "is limited to %d bytes.", MAX_URL_BYTES);
    const char *refusal = allowlist_refusal(webhooks->allowlist, url);
    if (refusal)
        param_fail(params, name, "%s.", refusal);
}

void webhooks_register(Context *cx, Db *db, const char *job, const char *url) {
    db_run(cx, db,
           SQL("INSERT INTO webhooks (job, url) VALUES (?, ?)", sql_text(job), sql_text(url)));
}

typedef struct {
    Id job;
    int attempts;
    DeliveryResult result;
} Attempt;

typedef struct {
    int count;
    Attempt each[MAX_IN_FLIGHT];
} Attempts;

static void record_attempt(Context *cx, Db *db, const Attempt *attempt) {
    const DeliveryResult *result = &attempt->result;
    bool again =
        !result->delivered && !result->gone && attempt->attempts < (int)COUNT_OF(retry_delays);
    // The jitter keeps a receiver that was down from getting everything at once.
    double jitter = 1 + 0.1 * (double)seed_new() * 0x1p-53;
    double delay =
        again ? fmax(retry_delays[attempt->attempts] * jitter, fmin(result->retry_after, 86400))
              : NAN;
    db_run(cx, db,
           SQL("UPDATE webhooks SET attempts = attempts + 1, status = ?, due_at = ?, last_error = ?"
               " WHERE job = ?",
               sql_text(result->delivered ? "delivered"
                        : again           ? "pending"
                                          : "failed"),
               sql_real(time_now() + delay), sql_text(result->delivered ? NULL : result->error),
               sql_text(attempt->job.text)));
    db_run(cx, db,
           SQL("DELETE FROM webhooks WHERE job = ?1 AND due_at IS NULL"
               " AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = ?1)",
               sql_text(attempt->job.text)));
    if (!result->delivered)
        log_line("warning", "webhook of %s: %s", attempt->job.text, result->error);
}

static void record_attempts(Context *cx, Db *db, void *argument) {
    const Attempts *attempts = argument;
    for (int i = 0; i < attempts->count; i++)
        record_attempt(cx, db, &attempts->each[i]);
}

static Delivery *free_slot_for(Webhooks *webhooks, const char *job) {
    Delivery *found = NULL;
    for (Delivery *slot = webhooks->slots; slot < webhooks->slots + MAX_IN_FLIGHT; slot++) {
        if (!slot->transfer)
            found = slot;
        else if (strcmp(slot->job.text, job) == 0)
            return NULL;
    }
    return found;
}

static void begin_those_due(Context *cx, Webhooks *webhooks) {
    Rows due = store_select(cx, webhooks->store,
                            SQL("SELECT job, attempts, url, payload FROM webhooks WHERE due_at <= ?"
                                " ORDER BY due_at LIMIT ?",
                                sql_real(time_now()), sql_int(MAX_IN_FLIGHT)));
    Attempts refused = {0};
    for (int i = 0; i < due.count; i++) {
        const SqlValue *row = due.row[i];
        Delivery *slot = free_slot_for(webhooks, row[0].text);
        if (allowlist_refusal(webhooks->allowlist, row[2].text)) { // the list has changed since
            refused.each[refused.count++] = (Attempt){id_from(row[0].text),
                                                      (int)row[1].integer,
                                                      {.error = "Its host is no longer allowed."}};
        } else if (slot) {
            *slot = (Delivery){id_from(row[0].text), (int)row[1].integer,
                               .allowlist = webhooks->allowlist};
            delivery_begin(cx, slot, webhooks->secret, row[2].text, row[3].text);
            curl_multi_add_handle(webhooks->transfers, slot->transfer);
        }
    }
    if (refused.count > 0)
        store_write(cx, webhooks->store, record_attempts, &refused);
}

static int record_those_ended(Context *cx, Webhooks *webhooks) {
    int running, left;
    curl_multi_perform(webhooks->transfers, &running);
    Attempts ended = {0};
    for (const CURLMsg *message; (message = curl_multi_info_read(webhooks->transfers, &left));) {
        char *slot;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &slot);
        Delivery *delivery = (Delivery *)slot;
        CURLcode code = message->data.result;
        curl_multi_remove_handle(webhooks->transfers, delivery->transfer);
        Attempt *attempt = &ended.each[ended.count++];
        *attempt = (Attempt){delivery->job, delivery->attempts};
        attempt->result = delivery_end(delivery, code);
    }
    if (ended.count > 0)
        store_write(cx, webhooks->store, record_attempts, &ended);
    return ended.count;
}

// An attempt that cannot be recorded is made again; receivers tell repeats by their webhook-id.
static void deliver(Context *cx, void *argument) {
    Webhooks *webhooks = argument;
    for (;;) {
        context_poll(cx);
        ArenaMark mark = arena_mark(cx);
        begin_those_due(cx, webhooks);
        if (record_those_ended(cx, webhooks) == 0)
            curl_multi_poll(webhooks->transfers, NULL, 0, POLL_MILLISECONDS, NULL);
        arena_release(cx, mark);
    }
}

static void abandon_transfers(void *argument) {
    Webhooks *webhooks = argument;
    for (Delivery *slot = webhooks->slots; slot < webhooks->slots + MAX_IN_FLIGHT; slot++)
        delivery_end(slot, CURLE_ABORTED_BY_CALLBACK);
    curl_multi_cleanup(webhooks->transfers);
}

void webhooks_start(Context *cx, Webhooks *webhooks, Store *store) {
    webhooks->store = store;
    webhooks->transfers = heap_require(cx, curl_multi_init());
    context_defer(cx, abandon_transfers, webhooks);
    ticker_start(cx, "webhooks", retry_delays[0], deliver, webhooks);
}

const Field webhook_fields[] = {
    {"status", FIELD_TEXT, "Where it stands.",
     .choices = CHOICES("pending", "delivered", "failed")},
    {"attempts", FIELD_INTEGER, "How many have been made."},
    {"next_attempt_at", FIELD_TEXT, "When the next is due."},
    {"last_error", FIELD_TEXT, "Why the last one failed."},
    {0},
};

// The URL is left out, since it often holds a secret of the receiver's.
void webhooks_show(Request *request) {
    const char *job = request->path_values[0];
    Rows found =
        store_select(request->cx, request->server->store,
                     SQL("SELECT status, attempts, due_at, last_error FROM webhooks WHERE job = ?",
                         sql_text(job)));
    if (found.count == 0)
        fail(request->cx, ERROR_NOT_FOUND, "There is no job \"%.80s\" with a webhook.", job);
    const SqlValue *row = found.row[0];
    reply_json(request, 200,
               JSON_OF({"status", json_string(row[0].text)},
                       {"attempts", json_integer(row[1].integer)},
                       {"next_attempt_at", json_time(row[2].real)},
                       {"last_error", row[3].text ? json_string(row[3].text) : json_null()}));
}
