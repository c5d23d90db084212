// flyballd. Each part registers its own stop with the context, so they stop in reverse order.
#include "server/cluster/cluster.h"
#include "server/datasets/datasets.h"
#include "server/housekeeping.h"
#include "server/http/access.h"
#include "server/http/http.h"
#include "server/http/idempotency.h"
#include "server/jobs/scheduler.h"
#include "server/live/live.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/notifier.h"
#include "server/process.h"
#include "server/webhooks/webhooks.h"
#include "server/worker/worker.h"

#include <cblas.h>
#include <stdio.h>

static void stop_pool(void *pool) {
    pool_free(pool);
}

static void serve(Context *cx, void *argument) {
    Server *server = argument;
    const Options *options = &server->options;
    const Listener *listener = listener_open(cx, options->listen);
    server->access = access_new(cx, options, listener);
    server->cluster = cluster_new(cx, server);
    server->webhooks = webhooks_configure(cx, options);
    server->metrics = metrics_new(cx);
    server->store = store_open(cx, options->db);
    server->notifier = notifier_start(cx);
    server->claims = claims_new(cx);
    server->pool = heap_require(cx, pool_new(options->workers));
    context_defer(cx, stop_pool, server->pool);
    datasets_remove_orphans(cx, server->store);
    scheduler_start(cx, server);
    if (server->cluster)
        cluster_start(cx, server);
    server->live = live_start(cx, server);
    if (server->webhooks)
        webhooks_start(cx, server->webhooks, server->store);
    housekeeping_start(cx, server);
    http_start(cx, server, listener);

    log_line("info",
             "flyballd " FLYBALL_VERSION " on %s, with %d workers and OpenBLAS's %s kernels",
             options->db, options->workers, openblas_get_corename());
    printf("listening on %s://%s\n", options->tls_key ? "https" : "http", listener->authority);
    fflush(stdout);
    process_wait_for_stop();
    log_line("info", "stopping");
}

int main(int argc, char **argv) {
    Server server = {options_parse(argc, argv)};
    process_setup(argv);
    Supervisor unlimited = {0};
    Context cx = {&unlimited};
    bool served = server.options.worker ? context_try(&cx, worker_serve, &server.options)
                                        : context_try(&cx, serve, &server);
    if (!served)
        fprintf(stderr, "flyballd: %s\n", cx.error.detail);
    server.stopping = true;
    context_close(&cx);
    return served ? 0 : 1;
}
