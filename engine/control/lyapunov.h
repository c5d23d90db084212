// Discrete Lyapunov equations, by squaring (Smith, "Matrix equation XA + BX = C").
//
// A power of A that has shrunk to nothing proves that A is stable, so each routine also decides
// stability. They allocate only their result.
#pragma once

#include "engine/control/model.h"

// So a pole within about 1e-12 of the unit circle counts as on it.
enum { MAX_SQUARINGS = 45 };

// The cost-to-go X = A' X A + Q. False unless A is stable.
bool lyapunov_value(Context *cx, Matrix A, Matrix Q, Matrix *X);
// The steady covariance X = A X A' + W. False unless A is stable.
bool lyapunov_covariance(Context *cx, Matrix A, Matrix W, Matrix *X);
// Whether the spectral radius is below 1. Several times faster than finding the eigenvalues.
bool lyapunov_is_stable(Context *cx, Matrix A);

// Whether power' X power is below the rounding error of X, whatever the units of the state.
bool lyapunov_tail_is_negligible(Matrix power, Matrix X);

// The average cost of u = -K x under noise of covariance W; INFINITY if the loop is unstable.
double lyapunov_gain_cost(Context *cx, Matrix A, Matrix B, Matrix W, Weights weights, Matrix K);
