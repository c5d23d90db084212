// A stored job as the API shows it.
#pragma once

#include "server/http/request.h"
#include "server/jobs/records.h"

// Without `params` and `result`, as in a list.
extern const Field job_summary_fields[];
// The JSON Schemas of a request for a job, of a whole job, and of the reply to /v1/run.
json_t *job_request_schema(Context *cx, const Route *route);
json_t *job_schema(Context *cx, const Route *route);
json_t *job_run_schema(Context *cx, const Route *route);

// The columns that `job_summary` reads.
#define SELECT_JOBS                                                                                \
    "SELECT position, id, type, status, seed, timeout, label, parent, progress, error,"            \
    " compute_seconds, peak_bytes, created_at, started_at, finished_at FROM jobs"

json_t *job_summary(Request *request, const SqlValue *row);
// Fails with ERROR_NOT_FOUND.
json_t *job_summary_of(Request *request, const char *id);
JobStatus job_status_of(const json_t *summary);
// The whole job on one line: the summary, with its `params` and any `result`.
Bytes job_text(Request *request, const json_t *summary);
