#include "server/metrics.h"

#include "server/cluster/cluster.h"
#include "server/http/http.h"
#include "server/jobs/scheduler.h"
#include "server/machine.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MAX_SERIES = 512 };

static const double latency_bounds[] = {0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60};

// Labelled by the route's pattern, never by what a client sent, so the series stay few.
typedef struct {
    const Route *route;
    int status;
    uint64_t count, within[COUNT_OF(latency_bounds)];
    double seconds;
} Series;

typedef struct {
    int series_count;
    Series series[MAX_SERIES];
    uint64_t jobs[JOB_CANCELLED + 1];
    double compute_seconds;
} Counts;

struct Metrics {
    pthread_mutex_t lock;
    Counts counts;
    double started_at;
};

Metrics *metrics_new(Context *cx) {
    Metrics *metrics = NEW(cx, Metrics);
    pthread_mutex_init(&metrics->lock, NULL);
    metrics->started_at = time_now();
    return metrics;
}

void metrics_count_request(Metrics *metrics, const Route *route, int status, double seconds) {
    Counts *counts = &metrics->counts;
    pthread_mutex_lock(&metrics->lock);
    int at = 0;
    while (at < counts->series_count &&
           (counts->series[at].route != route || counts->series[at].status != status))
        at++;
    if (at == counts->series_count && at < MAX_SERIES)
        counts->series[counts->series_count++] = (Series){route, status};
    if (at < MAX_SERIES) {
        Series *series = &counts->series[at];
        series->count++;
        series->seconds += seconds;
        for (size_t i = 0; i < COUNT_OF(latency_bounds); i++)
            series->within[i] += seconds <= latency_bounds[i];
    }
    pthread_mutex_unlock(&metrics->lock);
}

void metrics_count_job(Metrics *metrics, JobStatus status, double compute_seconds) {
    pthread_mutex_lock(&metrics->lock);
    metrics->counts.jobs[status]++;
    metrics->counts.compute_seconds += isnan(compute_seconds) ? 0 : compute_seconds;
    pthread_mutex_unlock(&metrics->lock);
}

static void write_heading(Text *out, const char *name, const char *kind, const char *help) {
    text_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind);
}

void metrics_write(Text *out, const char *name, const char *kind, const char *help, double value) {
    write_heading(out, name, kind, help);
    text_printf(out, "%s %.15g\n", name, value);
}

static void write_requests(Text *out, const Counts *counts) {
    const char *name = "flyball_request_seconds";
    write_heading(out, name, "histogram", "Requests, from their headers to the end of the reply.");
    for (const Series *each = counts->series; each < counts->series + counts->series_count;
         each++) {
        const char *labels = arena_printf(out->cx, "method=\"%s\",route=\"%s\",status=\"%d\"",
                                          each->route ? each->route->method : "",
                                          each->route ? each->route->path : "", each->status);
        for (size_t i = 0; i < COUNT_OF(latency_bounds); i++)
            text_printf(out, "%s_bucket{%s,le=\"%g\"} %lu\n", name, labels, latency_bounds[i],
                        each->within[i]);
        text_printf(out, "%s_bucket{%s,le=\"+Inf\"} %lu\n", name, labels, each->count);
        text_printf(out, "%s_sum{%s} %.9g\n%s_count{%s} %lu\n", name, labels, each->seconds, name,
                    labels, each->count);
    }
}

static void write_jobs(Text *out, Server *server, const Counts *counts) {
    write_heading(out, "flyball_jobs_total", "counter", "Stored jobs that have ended.");
    for (JobStatus status = JOB_SUCCEEDED; status <= JOB_CANCELLED; status++)
        text_printf(out, "flyball_jobs_total{status=\"%s\"} %lu\n", job_status_names[status],
                    counts->jobs[status]);
    metrics_write(out, "flyball_job_compute_seconds_total", "counter", "Their time in the engine.",
                  counts->compute_seconds);
    Backlog backlog = scheduler_backlog(server->scheduler);
    metrics_write(out, "flyball_jobs_queued", "gauge", "Jobs that are waiting.", backlog.queued);
    metrics_write(out, "flyball_jobs_running", "gauge", "Jobs that are running.", backlog.running);
}

static void write_storage(Text *out, Store *store) {
    const SqlValue *row =
        store_select(out->cx, store,
                     SQL("SELECT page_count * page_size, freelist_count * page_size,"
                         " (SELECT count(*) FROM webhooks WHERE due_at IS NOT NULL)"
                         " FROM pragma_page_count, pragma_page_size, pragma_freelist_count"))
            .row[0];
    metrics_write(out, "flyball_database_bytes", "gauge", "The size of the database.", row[0].real);
    metrics_write(out, "flyball_database_free_bytes", "gauge", "How much of it awaits reuse.",
                  row[1].real);
    metrics_write(out, "flyball_webhooks_pending", "gauge", "Webhooks still to deliver.",
                  row[2].real);
}

static double open_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return NAN;
    int count = -3; // ".", ".." and the folder itself
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void write_process(Text *out, const Metrics *metrics) {
    metrics_write(out, "process_cpu_seconds_total", "counter", "Processor time used.",
                  (double)clock() / CLOCKS_PER_SEC);
    metrics_write(out, "process_resident_memory_bytes", "gauge", "Memory in use.",
                  machine_resident_bytes());
    metrics_write(out, "process_open_fds", "gauge", "Open file descriptors.", open_descriptors());
    metrics_write(out, "process_start_time_seconds", "gauge", "When it started.",
                  metrics->started_at);
}

void metrics_report(Request *request) {
    Server *server = request->server;
    Metrics *metrics = server->metrics;
    Counts *counts = NEW(request->cx, Counts);
    pthread_mutex_lock(&metrics->lock);
    *counts = metrics->counts;
    pthread_mutex_unlock(&metrics->lock);

    Text out = {.cx = request->cx};
    write_requests(&out, counts);
    metrics_write(&out, "flyball_connections", "gauge", "Open connections.",
                  http_connections(server->http));
    write_jobs(&out, server, counts);
    if (server->cluster)
        cluster_write_metrics(&out, server->cluster);
    write_storage(&out, server->store);
    write_process(&out, metrics);
    reply_bytes(request, 200, "text/plain; version=0.0.4; charset=utf-8",
                (Bytes){out.data, out.size});
}
