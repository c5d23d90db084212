// Active learning of x[t+1] = coefficients phi(x, u) + w: Algorithm 3 of Mania, "The sample
// complexity of simple reinforcement learning". Simulated trials and live learners are both this.
#pragma once

#include "engine/online/planner.h"
#include "engine/online/sums.h"
#include "engine/online/trials.h"

#define ERROR_DIVERGED "diverged"

typedef struct {
    FeatureSystem system;
    bool active; // otherwise every input is random
    int warmup;  // random steps before the first plan
    int horizon; // steps in a plan
    double beta; // a measurement with phi' G^-1 phi above it is taken at once
    double forgetting;
} ExploreSettings;

typedef struct {
    Matrix moments; // of [phi; next x]
    double count;   // the samples' total weight
    int64_t steps;
    Random random;

    // As of the last plan.
    Matrix coefficients;
    Matrix novelty;        // |novelty phi|^2 = phi' G^-1 phi
    Matrix inputs, states; // the reference: each step's input, and the state that it leads to
    int position;          // the next step of it; `horizon` when there is no plan

    int64_t plans, opportunities;
} Explorer;

Explorer explore_start(Context *cx, const ExploreSettings *settings, Random random);
// Writes the input for the state x. These two leave the arena as it was.
void explore_decide(Context *cx, const ExploreSettings *settings, Explorer *explorer, Matrix x,
                    Matrix input);
// False, with nothing learned, if the features or the next state are not finite.
bool explore_learn(Context *cx, const ExploreSettings *settings, Explorer *explorer, Matrix x,
                   Matrix input, Matrix next);

// Least squares on all that was learned. False while there are too few samples.
bool explore_fit(Context *cx, const Explorer *explorer, Fit *fit);
// The Gram matrix of the features.
Matrix explore_gram(Context *cx, const Explorer *explorer);

// Trials, in trials_explore.c.

typedef struct {
    Matrix coefficients, W, start;
} FeaturePlant;

typedef struct {
    int points;
    int64_t *steps;
    Matrix error;      // trials x points: spectral norm of the error in the coefficients
    Matrix excitation; // likewise: the least eigenvalue of the Gram matrix

    // Of the first trial.
    Explorer explorer;
    Matrix log; // a row [x u] for each step, and a last one without an input; may be absent
} ExploreRecord;

// Fails with ERROR_DIVERGED if the plant's state overflows.
ExploreRecord explore_simulate(Context *cx, const FeaturePlant *truth,
                               const ExploreSettings *settings, TrialPlan plan, bool keep_log);
