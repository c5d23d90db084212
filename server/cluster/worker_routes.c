// /v1/workers
#include "server/routes.h"

#include "server/cluster/cluster.h"
#include "server/log.h"

#include <stdio.h>

#define LONGEST_HOLD_SECONDS 2.0

static const Field worker_fields[] = {
    {"id", FIELD_TEXT, "Drawn when it started."},
    {"host", FIELD_TEXT, "The name of its machine."},
    {"release", FIELD_TEXT, "Its release."},
    {"status", FIELD_TEXT, "It is refusing if its release is not the daemon's.",
     .choices = CHOICES("working", "idle", "refusing")},
    {"cores", FIELD_INTEGER, "The most jobs that it runs at once."},
    {"running", FIELD_INTEGER, "The jobs that it holds now."},
    {"finished", FIELD_INTEGER, "The jobs that it has ended since it joined."},
    {"heard_at", FIELD_TEXT, "When it last reported."},
    {0},
};

static void list(Request *request) {
    Context *cx = request->cx;
    const Cluster *cluster = request->server->cluster;
    int count = 0;
    const RosterEntry *workers = cluster ? board_workers(cx, cluster->board, &count) : NULL;
    json_t *items = json_array();
    for (int i = 0; i < count; i++) {
        const RosterEntry *worker = &workers[i];
        const char *status = worker->refusing ? "refusing" : worker->running ? "working" : "idle";
        json_array_append(items, JSON_OF({"id", json_string(worker->card.id.text)},
                                         {"host", json_printf(cx, "%s", worker->card.host)},
                                         {"release", json_printf(cx, "%s", worker->card.release)},
                                         {"status", json_string(status)},
                                         {"cores", json_integer(worker->card.cores)},
                                         {"running", json_integer(worker->running)},
                                         {"finished", json_integer(worker->finished)},
                                         {"heard_at", json_time(worker->heard_at)}));
    }
    reply_json(request, 200, JSON_OF({"items", items}));
}

static const Field attempt_fields[] = {
    {"job", FIELD_TEXT, "The job.", .required = true},
    {"attempt", FIELD_TEXT, "The id that it was claimed under.", .required = true},
    {"progress", FIELD_NUMBER, "The share that is done.", .fallback = "0", .min = 0, .max = 1},
    {"stopping", FIELD_BOOLEAN, "Whether it already knows to stop.", .fallback = "false"},
    {0},
};

static const Field report_fields[] = {
    {"host", FIELD_TEXT, "The name of its machine.", .required = true},
    {"release", FIELD_TEXT, "Its release.", .required = true},
    {"cores", FIELD_INTEGER, "The most jobs that it runs at once.", .required = true, .min = 1,
     .max = POOL_MAX_WORKERS},
    {"attempts", FIELD_OBJECT, "What it is running.", LIST, .fields = attempt_fields},
    {"queue", FIELD_TEXT,
     "The queue that it knows of. If that is right, the reply waits for news."},
    {0},
};

static const Field orders_fields[] = {
    {"release", FIELD_TEXT, "The daemon's. A worker of another takes no jobs."},
    {"queue", FIELD_TEXT, "The JetStream stream to take jobs from."},
    {"stop", FIELD_TEXT, "Attempts that were cancelled or revoked.", LIST},
    {0},
};

// Renews the reported attempts, and returns those that have yet to learn that they should stop.
static json_t *hear_attempts(Request *request) {
    json_t *stop = json_array();
    for (int i = 0; i < param_count(request->body, "attempts"); i++) {
        Params item = param_item(request->body, "attempts", i);
        Attempt attempt = {param_text(item, "job"), param_text(item, "attempt")};
        if (!board_hear_attempt(cluster_of(request)->board, attempt,
                                param_number(item, "progress")) &&
            !param_bool(item, "stopping"))
            json_array_append(stop, json_string(attempt.id));
    }
    return stop;
}

static void give_orders(Request *request) {
    reply_json(request, 200,
               JSON_OF({"release", json_string(FLYBALL_VERSION)},
                       {"queue", json_string(cluster_of(request)->queue.text)},
                       {"stop", request->state}));
}

// The reply is held back, and the worker reports again as soon as it comes. So this sets the pace,
// and a cancel need only announce the worker's id.
static void hear_report(Request *request) {
    const Cluster *cluster = cluster_of(request);
    Params body = request->body;
    WorkerCard card = {cluster_id(request, request->path_values[0]),
                       .cores = param_int(body, "cores")};
    snprintf(card.host, sizeof card.host, "%s", param_text(body, "host"));
    snprintf(card.release, sizeof card.release, "%s", param_text(body, "release"));
    request_watch(request, card.id.text);
    board_hear_worker(request->cx, cluster->board, &card);
    request->state = hear_attempts(request);
    if (json_array_size(request->state) > 0 || !param_has(body, "queue") ||
        strcmp(param_text(body, "queue"), cluster->queue.text) != 0)
        give_orders(request);
    else
        request_sleep(request,
                      clock_seconds() + fmin(cluster->lease_seconds / 5, LONGEST_HOLD_SECONDS),
                      give_orders);
}

static void dismiss(Request *request) {
    Id worker = cluster_id(request, request->path_values[0]);
    log_line("info", "%s is leaving", worker.text);
    board_dismiss(cluster_of(request)->board, worker.text,
                  json_string_value(json_object_get(request->query.json, "crashed")));
    store_run(request->cx, request->server->store,
              SQL("UPDATE attempts SET worker = NULL WHERE worker = ?"
                  " AND job IN (SELECT id FROM jobs WHERE status = 'running')",
                  sql_text(worker.text)));
    reply_bytes(request, 204, NULL, (Bytes){0});
}

const Route worker_routes[] = {
    {"GET", "/v1/workers", "List the remote workers.", list,
     .reply =
         (const Field[]){{"items", FIELD_OBJECT, "Oldest first.", LIST, .fields = worker_fields},
                         {0}}},
    {"PUT", "/v1/workers/{id}", "For workers: report, and wait briefly for orders.", hear_report,
     .body = report_fields, .reply = orders_fields, .quiet = true},
    {"DELETE", "/v1/workers/{id}", "For workers: leave, and give back every job.", dismiss,
     (const Field[]){{"crashed", FIELD_TEXT, "The attempt that crashed the worker."}, {0}},
     .status = 204},
    {0},
};
