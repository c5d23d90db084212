// Simulates a policy in a market whose true means are known, and measures regret and stability.
#pragma once

#include "engine/core/statistics.h"
#include "engine/matching/policy.h"
#include "engine/matching/stable.h"

typedef struct {
    // The agents' utilities are the true means. An agent without an arm earns 0.
    KnownMarket truth;
    Policy policy;
    bool bernoulli;
    double noise; // the Gaussian's standard deviation; 1/2 for Bernoulli rewards
    int64_t horizon;
    int trials, points;
    int liar;             // an agent that submits the same ranking in every round, or NOBODY
    const double *claims; // its scores for the arms
} Experiment;

// Cumulative regret on the true means, against one stable matching: (5.1.1) and (5.1.2).
typedef struct {
    int *assignment;
    Band *curves; // per agent
} Regret;

typedef struct {
    double *rounds; // the curves' x axis, which ends at the horizon
    Regret optimal, pessimal;
    Band stable_share; // of the rounds so far
} Outcome;

// The trials take up the part of the job's progress from `progress_from` to `progress_to`.
Outcome experiment_run(Context *cx, const Experiment *experiment, uint64_t seed,
                       double progress_from, double progress_to);

// The thesis's bounds assume unit noise; here gaps are measured in units of the noise.

// The h of Theorem 5.2.1, rounded up.
double experiment_theorem_h(Context *cx, const Experiment *experiment);
// Per agent: Theorem 5.2.1's bound on optimal regret for etc, and Corollary 5.2.7's on pessimal
// regret for ucb. NULL, with the assumption that fails in `reason`, if neither applies.
double *experiment_bound(Context *cx, const Experiment *experiment, const char **reason);
