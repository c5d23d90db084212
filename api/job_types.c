// Every job type, in the order of the reference.
#include "api/job.h"

#include <string.h>

// clang-format off
#define JOB_TYPES(JOB) \
    JOB(identify) \
    JOB(predict) \
    JOB(plan) \
    JOB(lqr) \
    JOB(riccati) \
    JOB(evaluate) \
    JOB(simulate) \
    JOB(policy_gradient) \
    JOB(adaptive) \
    JOB(explore) \
    JOB(ars) \
    JOB(rollout) \
    JOB(stable_matching) \
    JOB(matching) \
    JOB(sweep)
// clang-format on

#define DECLARATION(name) extern const JobType name##_job;
#define ADDRESS(name) &name##_job,

JOB_TYPES(DECLARATION)

const JobType *const job_types[] = {JOB_TYPES(ADDRESS)};
const size_t job_type_count = COUNT_OF(job_types);

const JobType *job_type_named(Context *cx, const char *name, const char *field) {
    const char *names[COUNT_OF(job_types) + 1] = {0};
    for (size_t i = 0; i < job_type_count; i++) {
        if (strcmp(job_types[i]->name, name) == 0)
            return job_types[i];
        names[i] = job_types[i]->name;
    }
    fail_field(cx, field, ERROR_INVALID, "%s must be one of %s; not \"%.80s\".%s", field,
               text_join(cx, names), name, text_suggestion(cx, name, names));
}
