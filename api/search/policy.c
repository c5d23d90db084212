// Linear policies to and from JSON.
#include "api/search/policy.h"

const Field action_limit_fields[] = {
    {"min", FIELD_ANY, "The least of each action, or one number for all. Null sets no limit."},
    {"max", FIELD_ANY, "The greatest, likewise."},
    {0},
};

const Field policy_fields[] = {
    {"M", FIELD_MATRIX, "Actions x observations: the action is M ((observation - mean) / std).",
     .required = true},
    {"mean", FIELD_MATRIX, "Per observation; zero by default."},
    {"std", FIELD_MATRIX, "Per observation, above zero; one by default."},
    {"count", FIELD_NUMBER, "How many observations `mean` and `std` were taken over.", .min = 0,
     .max = 1e18},
    {"action_limits", FIELD_OBJECT, "What to clip the action to. Null if it is not clipped.",
     .fields = action_limit_fields},
    {0},
};

json_t *policy_json(const Policy *policy, double count) {
    size_t p = (size_t)policy->M.rows, n = (size_t)policy->M.cols;
    bool limited = false;
    for (size_t i = 0; i < p; i++)
        limited = limited || isfinite(policy->min[i]) || isfinite(policy->max[i]);
    json_t *limits =
        JSON_OF({"min", json_doubles(policy->min, p)}, {"max", json_doubles(policy->max, p)});
    return JSON_OF({"M", json_matrix(policy->M)}, {"mean", json_doubles(policy->mean, n)},
                   {"std", json_doubles(policy->std, n)},
                   {"count", json_integer((json_int_t)count)},
                   {"action_limits", limited ? limits : json_null()});
}

static void read_limit(Params limits, const char *name, double *values, int count) {
    if (!param_has(limits, name))
        return;
    json_t *given = param_json(limits, name);
    if (json_is_array(given) && json_array_size(given) != (size_t)count)
        param_fail(limits, name, "must have %d entries, one for each action.", count);
    for (int i = 0; i < count; i++) {
        const json_t *entry = json_is_array(given) ? json_array_get(given, (size_t)i) : given;
        if (json_is_number(entry))
            values[i] = json_number_value(entry);
        else if (!json_is_null(entry))
            param_fail(limits, name, "must hold numbers, or null for no limit.");
    }
}

void policy_read_limits(Params params, Policy *policy) {
    if (!param_has(params, "action_limits"))
        return;
    Params limits = param_object(params, "action_limits");
    read_limit(limits, "min", policy->min, policy->M.rows);
    read_limit(limits, "max", policy->max, policy->M.rows);
    for (int i = 0; i < policy->M.rows; i++)
        if (policy->min[i] > policy->max[i])
            param_fail(limits, "min", "is above max for action %d.", i);
}

Policy policy_read(Params params, int actions, int observations, double *count) {
    Params source = json_is_string(param_json(params, "policy"))
                        ? param_job_result(params, "policy", "ars")
                        : params;
    Params given = param_object(source, "policy");
    given.path = param_path(params, "policy");
    Matrix M = param_matrix(given, "M", actions, observations);
    Policy policy = policy_new(params.cx, M.rows, M.cols);
    policy.M = M;
    if (param_has(given, "mean"))
        policy.mean = param_vector(given, "mean", M.cols).data;
    if (param_has(given, "std"))
        policy.std = param_vector(given, "std", M.cols).data;
    for (int j = 0; j < M.cols; j++)
        if (policy.std[j] < 1e-100 || policy.std[j] > 1e100 || fabs(policy.mean[j]) > 1e100)
            param_fail(given, fabs(policy.mean[j]) > 1e100 ? "mean" : "std",
                       "is out of range at entry %d: std must be positive, and both within 1e100.",
                       j);
    policy_read_limits(given, &policy);
    if (count)
        *count = param_number_or(given, "count", 0);
    return policy;
}
