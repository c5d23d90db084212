// GET /metrics, in Prometheus's text format.
#pragma once

#include "api/submission.h"
#include "server/http/request.h"

typedef struct Metrics Metrics;

Metrics *metrics_new(Context *cx);
// `route` is NULL for a request that matched none.
void metrics_count_request(Metrics *metrics, const Route *route, int status, double seconds);
void metrics_count_job(Metrics *metrics, JobStatus status, double compute_seconds);
void metrics_report(Request *request);
// Writes a metric that has one value and no labels. `kind` is "gauge" or "counter".
void metrics_write(Text *out, const char *name, const char *kind, const char *help, double value);
