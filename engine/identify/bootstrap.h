// Monte Carlo trials of an identification experiment: simulate a plant, fit it by least squares and
// measure the error. This is Algorithm 2 of Mania, "The sample complexity of simple reinforcement
// learning", with the noise and the excitation left open.
#pragma once

#include "engine/core/matrix.h"

// x[t+1] = constant + A x + B e + noise w, with w standard normal. The regressors are z = [x; e].
typedef struct {
    Matrix constant, A, B, noise;
    Matrix excitation; // e, a row for each transition; absent for fresh standard normals
    Matrix starts;     // a row for each run; absent for zero
} Experiment;

// An error E in the coefficients of w on z is measured as left E right. Its first `split` columns
// are the error in A, and the others that in B.
typedef struct {
    Matrix left, right;
    int split;
    bool keep; // the errors themselves
} ErrorUnits;

typedef struct {
    int runs;
    const int *lengths; // transitions in each run
    bool offset;        // the fit has a constant
    int trials;
    uint64_t seed;
} Design;

// One entry for each trial. A trial whose fit broke down has NaN.
typedef struct {
    double *ratios;            // the largest eigenvalue of W^-1 E G E', with W estimated too
    double *second_ratios;     // the same in the experiment for the errors, if there are two
    double *error_A, *error_B; // spectral norms
    Matrix errors;             // a row for each, if they are kept
} Trials;

// `ratios` come from one experiment and the errors from another of the same sizes, on the same
// noise. Either may be NULL.
Trials bootstrap_run(Context *cx, Design design, const Experiment *for_ratios,
                     const Experiment *for_errors, const ErrorUnits *units);
// The errors when G is the identity and does not depend on the noise, as on a long log.
Trials bootstrap_fixed(Context *cx, int trials, uint64_t seed, const ErrorUnits *units);

// The order statistic that a further trial stays below with probability `confidence` at least.
// Sorts the values. INFINITY if there are too few, or too many broke down.
double bootstrap_quantile(double *values, int trials, double confidence);
// The trials that leave ten beyond that quantile.
int bootstrap_fewest_trials(double confidence);
// Multiplications in one trial of one experiment.
double bootstrap_work(int states, int inputs, int noises, double transitions);
