// The list of route tables, and the routes about the service itself.
#include "server/routes.h"

#include "server/backup.h"
#include "server/metrics.h"
#include "server/openapi.h"

const Route *const route_tables[] = {service_routes, dataset_routes, job_routes,
                                     live_routes,    worker_routes,  attempt_routes,
                                     input_routes,   web_routes,     NULL};

static const Field health_fields[] = {
    {"status", FIELD_TEXT, "Always ok."},
    {"version", FIELD_TEXT, "The release."},
    {0},
};

static void report_health(Request *request) {
    static const char body[] = "{\"status\":\"ok\",\"version\":\"" FLYBALL_VERSION "\"}\n";
    reply_bytes(request, 200, "application/json", (Bytes){body, sizeof body - 1});
}

static void describe_api(Request *request) {
    reply_json(request, 200, openapi_document(request->cx));
}

const Route service_routes[] = {
    {"GET", "/healthz", "Say whether the daemon is serving.", report_health, .reply = health_fields,
     .immediate = true, .public = true},
    {"GET", "/v1/openapi.json", "Describe this API.", describe_api,
     .media_type = "application/json", .public = true},
    {"GET", "/metrics", "Report counters and gauges to Prometheus.", metrics_report,
     .media_type = "text/plain"},
    {"GET", "/v1/backup", "Download a consistent copy of the database.", backup_download,
     .media_type = "application/vnd.sqlite3", .privileged = true},
    {0},
};
