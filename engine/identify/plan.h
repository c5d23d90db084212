// How many samples an experiment on a known plant needs, found by simulating it.
#pragma once

#include "engine/control/model.h"

enum { MAX_PLAN_REGRESSORS = 100 };

#define MAX_PLAN_SAMPLES 1e15

// u = -K x + input_std e, from rest, with e of unit power in each input.
typedef struct {
    Matrix A, B, W;
    Matrix K;         // zero for open loop
    Matrix input_std; // a column
    int run_length;   // 0 for one run
    Matrix signal;    // one period of e, a row for each step; absent for white noise
    Matrix steady;    // with a signal: the covariance of [x; u] that it sustains
} Setup;

// The part of the covariance of [x; u] that the input causes, and the part that the noise does,
// averaged over a run of white noise.
typedef struct {
    Matrix input, noise;
} Gramians;

Gramians plan_gramians(Context *cx, const Setup *setup, double samples);
// [I 0; -K diag(input_std)], which takes [x; e] to [x; u].
Matrix plan_mixing(Context *cx, const Setup *setup);

typedef enum {
    TARGET_ERROR,      // of A and of B, in the spectral norm
    TARGET_COST,       // the excess cost of the certainty-equivalent gain, relative to the optimum
    TARGET_CERTIFICATE // a robust gain for the whole confidence set
} TargetKind;

typedef struct {
    TargetKind kind;
    double value, confidence;
    Weights weights;
    uint64_t seed;
} Target;

typedef struct {
    double samples;      // transitions; INFINITY past MAX_PLAN_SAMPLES
    double eps_A, eps_B; // with that many, at the target's confidence
} Need;

// Fails with ERROR_NOT_IDENTIFIABLE if the experiment leaves some direction unexcited.
Need plan_samples(Context *cx, const Setup *setup, const Target *target);

// By how much the error with that many samples exceeds what is wanted. It falls as they grow.
typedef double Shortfall(Context *cx, double samples, void *argument);
// The fewest samples, from `fewest` on and in multiples of `unit`, whose shortfall is at most 1.
double plan_search(Context *cx, Shortfall *shortfall, void *argument, double fewest, double unit);
