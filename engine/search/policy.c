// Linear policies and running moments. The simulator program links this too, without BLAS.
#include "engine/search/policy.h"

#include <math.h>
#include <string.h>

static double *filled(Context *cx, int count, double value) {
    double *values = NEW_ARRAY(cx, double, count);
    for (int i = 0; i < count; i++)
        values[i] = value;
    return values;
}

Policy policy_new(Context *cx, int actions, int observations) {
    return (Policy){
        .M = {actions, observations, NEW_ARRAY(cx, double, (size_t)actions *observations)},
        .mean = filled(cx, observations, 0),
        .std = filled(cx, observations, 1),
        .min = filled(cx, actions, -INFINITY),
        .max = filled(cx, actions, INFINITY),
    };
}

void policy_assign(Policy *target, const Policy *source) {
    memcpy(target->M.data, source->M.data, mat_size(source->M) * sizeof(double));
    memcpy(target->mean, source->mean, source->M.cols * sizeof(double));
    memcpy(target->std, source->std, source->M.cols * sizeof(double));
    memcpy(target->min, source->min, source->M.rows * sizeof(double));
    memcpy(target->max, source->max, source->M.rows * sizeof(double));
}

void policy_act(const Policy *policy, const double *observation, double *scratch, double *action) {
    for (int j = 0; j < policy->M.cols; j++)
        scratch[j] = (observation[j] - policy->mean[j]) / policy->std[j];
    for (int i = 0; i < policy->M.rows; i++) {
        double sum = 0;
        for (int j = 0; j < policy->M.cols; j++)
            sum += AT(policy->M, i, j) * scratch[j];
        action[i] = MIN(policy->max[i], MAX(policy->min[i], sum));
    }
}

Moments moments_new(Context *cx, int size) {
    return (Moments){size, 0, NEW_ARRAY(cx, double, size), NEW_ARRAY(cx, double, size)};
}

void moments_add(Moments *moments, const double *sample) {
    double share = 1 / ++moments->count;
    for (int j = 0; j < moments->size; j++) {
        double deviation = sample[j] - moments->mean[j];
        moments->mean[j] += share * deviation;
        moments->squares[j] += deviation * (sample[j] - moments->mean[j]);
    }
}

void moments_merge(Moments *total, const Moments *part) {
    if (part->count == 0)
        return;
    double share = part->count / (total->count + part->count);
    for (int j = 0; j < total->size; j++) {
        double apart = part->mean[j] - total->mean[j];
        total->mean[j] += share * apart;
        total->squares[j] += part->squares[j] + apart * apart * share * total->count;
    }
    total->count += part->count;
}
