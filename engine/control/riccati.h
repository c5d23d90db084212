// The stabilising solution of the discrete algebraic Riccati equation
//
//     P = Q + A'PA - (A'PB + S) (R + B'PB)^-1 (B'PA + S')
//
// by structure-preserving doubling (Chu, Fan, Lin and Wang, "Structure-preserving algorithms for
// periodic discrete-time algebraic Riccati equations"), then Newton steps where they are needed.
// Every answer is checked by its residual and by the stability of A - B K.
#pragma once

#include "engine/control/model.h"

#define ERROR_NOT_STABILIZABLE "not_stabilizable"
#define ERROR_NOT_DETECTABLE "not_detectable"

typedef struct {
    Matrix P, K;
    double residual; // Frobenius norm of the equation's two sides' difference, relative to P
    double error;    // a rough estimate of P's relative error
} Riccati;

// To full accuracy. The weights may be indefinite and R singular. Fails with one of the codes above
// or, when neither is the cause, with ERROR_NUMERICAL.
Riccati riccati_solve(Context *cx, Matrix A, Matrix B, Weights weights);

// For inner loops: no refinement and no diagnosis. Writes K (p x n) and, unless it is absent, P
// (n x n), and leaves the arena as it was. False, with both untouched, if there is no solution.
bool riccati_try(Context *cx, Matrix A, Matrix B, Weights weights, Matrix K, Matrix P);

// The gain (R + B'PB)^-1 (B'PA + S') for any P. False if R + B'PB is singular.
bool riccati_gain(Context *cx, Matrix A, Matrix B, Weights weights, Matrix P, Matrix *K);
