// Plots, and the web page.
#include "server/routes.h"

#include "api/plots/views.h"
#include "server/jobs/store_host.h"
#include "server/live/live.h"
#include "server/web/files.h"

#define PLOT_FIELDS                                                                                \
    {"view", FIELD_TEXT, "One of those that `plots` lists; the first by default."}, {              \
        "width", FIELD_INTEGER, "In pixels.", .fallback = "800", .min = 280, .max = 4000           \
    }
#define COLUMNS_FIELD                                                                              \
    { "columns", FIELD_TEXT, "The signals to draw, separated by commas; the first few by default." }

static const Field job_query[] = {PLOT_FIELDS, COLUMNS_FIELD, {0}};
static const Field market_query[] = {PLOT_FIELDS, {0}};

static const Field dataset_query[] = {
    PLOT_FIELDS,
    COLUMNS_FIELD,
    {"first", FIELD_INTEGER, "The first row to draw, from 0.", .min = 0, .max = INFINITY},
    {"end", FIELD_INTEGER, "The row after the last.", .min = 1, .max = INFINITY},
    {0},
};

static const Field view_fields[] = {
    {"name", FIELD_TEXT, "Pass it as `view`."},
    {"summary", FIELD_TEXT, "What it shows."},
    {0},
};

static const Field list_fields[] = {
    {"views", FIELD_OBJECT, "The default comes first.", LIST, .fields = view_fields},
    {0},
};

// With the list of views, or with one of them, whichever the route promises.
static void answer(Request *request, const Host *host, const char *type, json_t *params,
                   json_t *result) {
    Context *cx = request->cx;
    Plotted plotted = {type,
                       request->path_values[0],
                       {cx, host, params, "params"},
                       {cx, host, result, "result"},
                       request->query};
    if (request->route->reply) {
        reply_json(request, 200, JSON_OF({"views", views_list(&plotted)}));
        return;
    }
    Bytes svg = views_draw(&plotted, param_int(request->query, "width"));
    reply_header(request, "Content-Security-Policy", "default-src 'none'");
    reply_bytes(request, 200, request->route->media_type, svg);
}

static void plot_job(Request *request) {
    StoreHost store = store_host(request->server->store, NULL);
    FinishedJob job = store.host.job_read(request->cx, &store.host, request->path_values[0], true);
    answer(request, &store.host, job.type, job.params, job.result);
}

static void plot_dataset(Request *request) {
    StoreHost store = store_host(request->server->store, NULL);
    Dataset dataset = store.host.dataset_open(request->cx, &store.host, request->path_values[0]);
    answer(request, &store.host, "dataset", NULL, JSON_OF({"dataset", json_string(dataset.id)}));
}

static void plot_market(Request *request) {
    json_t *overview = live_read_market(request, "/overview", plot_market);
    if (overview)
        answer(request, NULL, "market", NULL, overview);
}

const Route web_routes[] = {
    {"GET", "/v1/jobs/{id}/plot.svg", "Plot a job's result.", plot_job, job_query,
     .media_type = "image/svg+xml", .laborious = true},
    {"GET", "/v1/jobs/{id}/plots", "List the views of a job's result.", plot_job,
     .reply = list_fields, .numerical = true},
    {"GET", "/v1/datasets/{id}/plot.svg", "Plot a data set.", plot_dataset, dataset_query,
     .media_type = "image/svg+xml", .laborious = true},
    {"GET", "/v1/datasets/{id}/plots", "List the views of a data set.", plot_dataset,
     .reply = list_fields},
    {"GET", "/v1/markets/{id}/plot.svg", "Plot a market.", plot_market, market_query,
     .media_type = "image/svg+xml"},
    {"GET", "/v1/markets/{id}/plots", "List the views of a market.", plot_market,
     .reply = list_fields},
    {"GET", "/", "Get the web page.", files_serve, .media_type = "text/html", .immediate = true,
     .public = true},
    {"GET", "/page/{file}", "Get one of the web page's files.", files_serve, .media_type = "*/*",
     .immediate = true, .public = true},
    {0},
};
