// Every job type, in the order of the reference.
#include "api/job.h"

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
