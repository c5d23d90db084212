// Linear policies in requests and replies, and as programs.
#pragma once

#include "api/params.h"
#include "engine/search/policy.h"

extern const Field policy_fields[], action_limit_fields[];

#define POLICY_FIELD(help)                                                                         \
    { "policy", FIELD_JOB, help, .fields = policy_fields }

// `count` is that of the observations behind the normaliser.
json_t *policy_json(const Policy *policy, double count);

// Reads the member `policy`: an object, or the id of an ars job. Either size may be ANY_SIZE, and
// `count` may be NULL.
Policy policy_read(Params params, int actions, int observations, double *count);
// Sets the limits from the member `action_limits`, if there is one.
void policy_read_limits(Params params, Policy *policy);

extern const char *const policy_export_formats[];
void policy_export(Text *out, const Policy *policy, const char *format);
