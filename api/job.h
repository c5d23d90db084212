// What a job type is. Each lives in one file of api/jobs, and has one row in api/job_types.c.
#pragma once

#include "api/params.h"

typedef struct {
    Context *cx;
    const Host *host;
    Params params;
    uint64_t seed;
    References references; // what `params` name, which stays until the job ends
} Job;

// What a job will take, roughly, known before it is admitted.
typedef struct {
    double seconds; // on one core; it picks the lane, so be right within a few times
    double bytes;   // at its peak; over the daemon's limit it is refused
    bool creates_dataset;
} Demand;

#define SHORT_JOB_SECONDS 0.05
#define MEDIUM_JOB_SECONDS 2.0

typedef struct {
    const char *name;
    const char *summary; // one line
    const Field *params;
    const Field *result;
    const char *example; // `params` as JSON, for the reference

    // Reads and checks every parameter, quickly: no solving, and no pass over a data set. A failure
    // here refuses the request with nothing stored. Returns what `run` needs, in the job's arena.
    // It may be called again, on the same params with their defaults, before a run.
    void *(*prepare)(Job *job, Demand *demand);
    // After a cancel it may catch the error and return what it has, to be kept with the job.
    json_t *(*run)(Job *job, void *prepared);

    // Optional: jobs that must end before this one runs, as [{type, params, seed, label, seconds}].
    // It holds no worker meanwhile, and then finds them with the host's `job_children`.
    json_t *(*children)(Job *job, void *prepared);

    // Optional: writes a finished job as a program, in one of `export_formats`.
    const char *const *export_formats;
    void (*export)(Job *job, Params result, const char *format, Text *out);

    // Optional, for sweeps: the dotted paths, in the result, of the number that ranks runs and of
    // the samples spent.
    const char *score;
    bool lower_is_better;
    const char *samples;
} JobType;

extern const JobType *const job_types[];
extern const size_t job_type_count;

// Fails, blaming `field`, if there is none of that name.
const JobType *job_type_named(Context *cx, const char *name, const char *field);
