// Linear policies, and the running statistics that normalise their observations.
#pragma once

#include "engine/core/matrix.h"

// action = clip(M ((observation - mean) / std), min, max)
typedef struct {
    Matrix M;           // actions x observations
    double *mean, *std; // per observation; std is finite and positive
    double *min, *max;  // per action; infinite where there is no limit
} Policy;

// Zero weights, a normaliser that changes nothing, and no limits.
Policy policy_new(Context *cx, int actions, int observations);
void policy_assign(Policy *target, const Policy *source);
// `scratch` has room for one observation.
void policy_act(const Policy *policy, const double *observation, double *scratch, double *action);

typedef struct {
    int size;
    double count;
    double *mean, *squares; // the sum of squared deviations from the mean
} Moments;

Moments moments_new(Context *cx, int size);
// Welford's update. A constant coordinate keeps exactly zero spread.
void moments_add(Moments *moments, const double *sample);
void moments_merge(Moments *total, const Moments *part);
