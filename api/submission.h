// A job from its request to its outcome, wherever it runs.
#pragma once

#include "api/job.h"

enum { MAX_RESULT_BYTES = 256 << 20 };

typedef struct {
    const JobType *type;
    Job job;
    void *prepared;
    Demand demand;
} Submission;

// Checks `params`, fills in their defaults, and prepares the job. `path` is where they sit in the
// request. It refuses a job that would need more memory than the supervisor of `cx` allows.
Submission *submission_prepare(Context *cx, const Host *host, const JobType *type, json_t *params,
                               const char *path, uint64_t seed);
// `params` with bulky values replaced by a summary; `params` itself if there are none.
json_t *submission_echo(json_t *params);

typedef enum { JOB_QUEUED, JOB_RUNNING, JOB_SUCCEEDED, JOB_FAILED, JOB_CANCELLED } JobStatus;
extern const char *const job_status_names[];

typedef struct {
    JobStatus status;
    json_t *result; // a job that was stopped may have one too
    Error error;    // unless it succeeded
    double compute_seconds;
} Outcome;

// Never fails: a failure is an outcome. `timeout` is in seconds, or 0 for none.
Outcome submission_run(Submission *submission, double timeout);
Outcome outcome_of_error(const Error *error);
