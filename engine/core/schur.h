// The real Schur form, after balancing.
#pragma once

#include "engine/core/matrix.h"

// A = basis T inverse. T is upper triangular but for a 2 x 2 block for each complex pair.
typedef struct {
    Matrix T, basis, inverse;
} Schur;

// False if A is not finite, or the iteration fails.
bool schur_decompose(Context *cx, Matrix A, Schur *schur);
