// The optimiser behind `sls_synthesize`. It works on a grid of frequencies and proves nothing.
//
// Over responses Phi_k = [X_k; U_k] with X_1 = I and X_(k+1) = [A B] Phi_k, it minimises
//
//     sum trace(Phi_k' cost Phi_k) / (1 - gamma)^2,   gamma = peak |exposure Phi(z)| + |X_(L+1)|.
#pragma once

#include "engine/core/matrix.h"

typedef struct {
    Matrix dynamics; // [A B]
    Matrix cost;     // [Q S; S' R]
    Matrix exposure; // (n + p) x (n + p): what the uncertainty feeds on
    // For balls: the first n rows of `exposure` are divided by sqrt(a), the rest by sqrt(1 - a),
    // and a is optimised too, starting from this value. 0 for no split.
    double split;
    double typical_cost; // a first scale for the penalties
    int length, points;
} SlsProgram;

typedef struct {
    Matrix taps;     // row k is Phi_(k+1), flattened
    Matrix exposure; // with the split applied
    double value;    // as the grid sees it; INFINITY if no response was found with gamma < 1
    double gamma;
    int iterations;
} SlsIterate;

SlsIterate sls_solve(Context *cx, const SlsProgram *program);
