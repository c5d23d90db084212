#include "server/cluster/cluster.h"

#include "server/cluster/retry.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/ticker.h"

#define AUDIT_SECONDS 0.25

Cluster *cluster_new(Context *cx, Server *server) {
    if (!server->options.nats)
        return NULL;
    Cluster *cluster = NEW(cx, Cluster);
    cluster->board = board_new(cx, server);
    cluster->broker = broker_address(cx, &server->options);
    cluster->queue = id_new("flyball");
    cluster->lease_seconds = server->options.lease_seconds;
    return cluster;
}

Cluster *cluster_of(const Request *request) {
    if (!request->server->cluster)
        fail(request->cx, ERROR_NOT_FOUND, "This daemon takes no workers. Start it with --nats.");
    return request->server->cluster;
}

Id cluster_id(const Request *request, const char *text) {
    if (!*text || strlen(text) >= sizeof(Id))
        fail(request->cx, ERROR_INVALID, "The id of a worker or an attempt has 1 to %zu bytes.",
             sizeof(Id) - 1);
    return id_from(text);
}

static void note_disconnected(void *cluster) {
    ((Cluster *)cluster)->connected = false;
}

// A worker claims a job before it settles it, and only this thread publishes. So if the queue is
// looked at first, and holds fewer jobs than are on offer, some were lost.
static void audit(Context *cx, Cluster *cluster, Broker *broker) {
    int64_t depth = broker_depth(cx, broker);
    if (depth < board_counts(cluster->board).offered)
        fail(cx, "broker_failure", "It has lost jobs, which will be published again.");
}

// Whatever went wrong, the cure is the same: an empty queue, filled again from the board.
static void feed_queue(Context *cx, void *argument) {
    Cluster *cluster = argument;
    Broker *broker = broker_connect(cx, &cluster->broker, cluster->queue.text);
    if (*cluster->last_queue.text)
        broker_remove_queue(broker, cluster->last_queue.text);
    broker_create_queue(cx, broker, cluster->lease_seconds / 3);
    cluster->last_queue = (Id){0};
    board_retract_offers(cluster->board);
    log_line("info", "publishing jobs on the broker, as %s", cluster->queue.text);
    cluster->connected = true;
    context_defer(cx, note_disconnected, cluster);
    for (;;) {
        double due = clock_seconds() + AUDIT_SECONDS;
        for (Id job; clock_seconds() < due && board_next_offer(cluster->board, due, &job);)
            broker_publish(cx, broker, job.text);
        context_poll(cx);
        audit(cx, cluster, broker);
    }
}

static void replace_queue_name(Context *cx, Db *db, void *argument) {
    Cluster *cluster = argument;
    Rows last = db_select(cx, db, SQL("DELETE FROM broker_queue RETURNING name"));
    if (last.count > 0)
        cluster->last_queue = id_from(last.row[0][0].text);
    db_run(cx, db, SQL("INSERT INTO broker_queue VALUES (?)", sql_text(cluster->queue.text)));
}

static void restore_attempts(Context *cx, Db *db, void *board) {
    Rows rows = db_select(cx, db,
                          SQL("SELECT job, attempt, worker, attempts.crashes, losses"
                              " FROM jobs JOIN attempts ON job = id"
                              " WHERE status = 'running' AND release = ?",
                              sql_text(FLYBALL_VERSION)));
    for (int i = 0; i < rows.count; i++) {
        const SqlValue *row = rows.row[i];
        board_restore(board, (Attempt){row[0].text, row[1].text}, row[2].text, (int)row[3].integer,
                      (int)row[4].integer);
    }
}

static void tick(Context *cx, void *board) {
    (void)cx;
    board_tick(board);
}

void cluster_start(Context *cx, Server *server) {
    Cluster *cluster = server->cluster;
    store_write(cx, server->store, replace_queue_name, cluster);
    store_read(cx, server->store, restore_attempts, cluster->board);
    ticker_start(cx, "leases", cluster->lease_seconds / TICKS_PER_LEASE, tick, cluster->board);
    retry_start(cx, "broker", feed_queue, cluster);
}

void cluster_write_metrics(Text *out, Cluster *cluster) {
    BoardCounts counts = board_counts(cluster->board);
    metrics_write(out, "flyball_broker_connected", "gauge", "Whether jobs can be published.",
                  cluster->connected);
    metrics_write(out, "flyball_workers", "gauge", "Remote workers.", counts.workers);
    metrics_write(out, "flyball_workers_refusing", "gauge", "Those of another release.",
                  counts.refusing);
    metrics_write(out, "flyball_worker_cores", "gauge", "The cores of the others.", counts.cores);
    metrics_write(out, "flyball_worker_jobs_running", "gauge", "Jobs that workers hold.",
                  counts.held);
    metrics_write(out, "flyball_workers_lost_total", "counter", "Workers that went silent.",
                  (double)counts.workers_lost);
    metrics_write(out, "flyball_jobs_republished_total", "counter",
                  "Jobs published again after the broker failed.", (double)counts.republished);
    metrics_write(out, "flyball_worker_calls_refused_total", "counter",
                  "Calls about a job that had ended, or was another worker's.",
                  (double)counts.refused);
}
