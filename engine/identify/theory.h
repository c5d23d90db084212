// The sample sizes that the finite-sample theorems guarantee to be enough, where their constants
// are explicit. Theorems are from Mania, "The sample complexity of simple reinforcement learning";
// the confidence ellipsoid is equation 18 of Tsiamis, Ziemann, Matni and Pappas, "Statistical
// learning theory for control". Each figure is NaN where its assumptions do not hold.
#pragma once

#include "engine/identify/plan.h"

// A theorem on control allows an error in A and B, which the ellipsoid turns into samples. Both are
// worked out in coordinates where the noise has unit covariance, as the theorems assume.
typedef struct {
    double error, samples;
} Allowance;

typedef struct {
    double scalar_samples;          // Theorem 3.2.4: one state, no input, one run
    double ellipsoid_samples;       // for a target error
    Allowance robust;               // Theorem 4.1.8
    Allowance certainty_equivalent; // Theorem 4.2.1, with Proposition 4.2.9
} Theory;

Theory theory_bounds(Context *cx, const Setup *setup, const Target *target);
