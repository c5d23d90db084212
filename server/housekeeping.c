#include "server/housekeeping.h"

#include "server/http/idempotency.h"
#include "server/live/live.h"
#include "server/stamp.h"
#include "server/ticker.h"

enum { ROWS_PER_WRITE = 100, SECONDS_PER_DAY = 86400 };
#define INTERVAL_SECONDS 600.0

static void delete_in_batches(Context *cx, Store *store, const Sql *sql) {
    while (store_run(cx, store, sql) > 0)
        context_poll(cx);
}

static void remove_expired(Context *cx, void *argument) {
    Server *server = argument;
    live_purge(cx, server);
    delete_in_batches(cx, server->store,
                      SQL("DELETE FROM idempotency_keys WHERE rowid IN"
                          " (SELECT rowid FROM idempotency_keys WHERE created_at < ? LIMIT ?)",
                          sql_real(time_now() - IDEMPOTENCY_SECONDS),
                          sql_int(10 * ROWS_PER_WRITE)));
    if (server->options.keep_days == 0)
        return;
    // A sweep's runs go with it, unless one of them is needed.
    double oldest = time_now() - (double)server->options.keep_days * SECONDS_PER_DAY;
    delete_in_batches(cx, server->store,
                      SQL("DELETE FROM jobs WHERE position IN (SELECT position FROM jobs"
                          " WHERE finished_at < ? AND parent IS NULL AND id NOT IN"
                          "  (SELECT coalesce(parent, id) FROM pins JOIN jobs ON id = target)"
                          " LIMIT ?)",
                          sql_real(oldest), sql_int(ROWS_PER_WRITE)));
}

void housekeeping_start(Context *cx, Server *server) {
    ticker_start(cx, "housekeeping", INTERVAL_SECONDS, remove_expired, server);
}
