// Simulated trials of an online learner against a true plant, four at a time.
//
// Regret sums (u - u*)' (R + B'PB) (u - u*), where u* is what the optimal controller would do now.
// That has the mean of the usual regret, without its noise. Warm-up steps are not counted.
#pragma once

#include "engine/core/quad.h"
#include "engine/online/adaptive.h"

typedef struct {
    int trials;
    int64_t horizon;
    uint64_t seed;
} TrialPlan;

// A row for each trial and a column for each point. What a diverged trial records is INFINITY.
typedef struct {
    int points;
    int64_t *steps;
    Matrix regret;
    Matrix model_error; // Frobenius norm
    Matrix final_cost;  // of the last gain on the true plant; absent for output models
    int *fallbacks;
    double optimal_cost;
} TrialRecord;

// `truth` is in deviations from the operating point, and the initial gain stabilises it.
TrialRecord trials_adaptive(Context *cx, const Model *truth, const AdaptiveSettings *settings,
                            TrialPlan plan);

// Learners that see only outputs. The model's constants play no part.
typedef struct {
    int warmup;
    Matrix input_std;
    int lags; // Markov parameters estimated, or past steps that the predictor uses

    // For control.
    Matrix Q, R; // Q weighs the outputs
    int order;   // past values of nature's y that the input depends on
    double step_size;
} OutputLearning;

// The disturbance-response controller, tuned by online gradient descent: equation 54 of Tsiamis,
// Ziemann, Matni and Pappas, "Statistical learning theory for control". The plant is stable and has
// no feedthrough. The error is that of the Markov parameters.
TrialRecord trials_disturbance_response(Context *cx, const Model *truth,
                                        const OutputLearning *settings, TrialPlan plan);
// Predicts each output by least squares on the past, under random inputs. Regret sums the squared
// distance from the Kalman filter's prediction, and the error is that of its coefficients.
TrialRecord trials_prediction(Context *cx, const Model *truth, const OutputLearning *settings,
                              TrialPlan plan);

// For the files that run trials.

// Where a curve is recorded: steps that look smooth on both a logarithmic and a linear axis.
int64_t *trials_checkpoints(Context *cx, int64_t horizon, int *count);

typedef struct {
    int first, lanes; // of the trials
    RandomLanes random;
} TrialGroup;

typedef void GroupRunner(Context *cx, const void *study, TrialGroup group, TrialRecord *record);

TrialRecord trials_record_new(Context *cx, TrialPlan plan);
void trials_run(Context *cx, TrialPlan plan, GroupRunner *run, const void *study,
                TrialRecord *record);
// Records one trial at one point.
void trials_note(TrialRecord *record, int trial, int point, double regret, double model_error);
