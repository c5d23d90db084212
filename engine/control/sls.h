// Robust synthesis over finite impulse responses: problem (4.1.24) of Mania, "The sample complexity
// of simple reinforcement learning".
//
// The response x[t] = sum X_k w[t-k], u[t] = sum U_k w[t-k] is chosen to minimise its nominal cost
// over (1 - gamma)^2, where gamma bounds the loop gain that the set's errors and the truncated tail
// can add. That quotient bounds the cost on every plant in the set.
#pragma once

#include "engine/control/robust.h"

enum {
    SLS_MAX_STATES = 64,
    SLS_MAX_LENGTH = 512,
    SLS_MAX_ORDER = 1280, // states times length, about the order of the controller
};

typedef struct {
    int length;
    Matrix *x, *u;                // `length` each: X_1 = I, .. (n x n) and U_1, .. (p x n)
    Controller controller;        // from the state; of order n (length - 1)
    Matrix steady_gain;           // the K with u = -K x at any equilibrium; absent if there is none
    double bound;                 // on the average cost, for every plant in the set
    double gamma;                 // below 1
    double cost, spectral_radius; // of the controller on the model itself, exactly
    int iterations;
} Sls;

// A `length` of 0 is chosen: doubled until that gains under 1%. R must be definite; W may be
// singular. False if no response of that length can be certified. Fails as `riccati_solve` does,
// and with ERROR_TOO_LARGE past the limits above.
bool sls_synthesize(Context *cx, const RobustProblem *problem, int length, Sls *result);
