// Every job type, in the order of the reference.
#include "api/job.h"

#include <string.h>

extern const JobType __attribute__((weak)) identify_job, predict_job, plan_job, lqr_job,
    riccati_job, evaluate_job, simulate_job, policy_gradient_job, adaptive_job, explore_job,
    ars_job, rollout_job, stable_matching_job, matching_job, sweep_job;

const JobType *const job_types[] = {
    &identify_job,        &predict_job,  &plan_job,     &lqr_job,
    &riccati_job,         &evaluate_job, &simulate_job, &policy_gradient_job,
    &adaptive_job,        &explore_job,  &ars_job,      &rollout_job,
    &stable_matching_job, &matching_job, &sweep_job,
};

const size_t job_type_count = COUNT_OF(job_types);

const JobType *job_type_named(Context *cx, const char *name, const char *field) {
    const char *names[COUNT_OF(job_types) + 1] = {0};
    for (size_t i = 0, count = 0; i < job_type_count; i++) {
        if (job_types[i] && strcmp(job_types[i]->name, name) == 0)
            return job_types[i];
        if (job_types[i])
            names[count++] = job_types[i]->name;
    }
    fail_field(cx, field, ERROR_INVALID, "%s must be one of %s; not \"%.80s\".%s", field,
               text_join(cx, names), name, text_suggestion(cx, name, names));
}
