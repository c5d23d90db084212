// The largest singular values of small complex matrices, through their Gram matrices.
//
// A matrix G is row-major. LAPACK reads it as its transpose T, so the Gram matrix is T T^H.
#pragma once

#include "engine/core/matrix.h"

#include <complex.h>
#undef I // a common name for the identity

typedef struct {
    int cols;
    double complex *gram, *copy, *work;
    double *real_work;
} Singular;

// Scratch for matrices with that many columns.
Singular singular_new(Context *cx, int cols);
// Takes a finite G, and tells whether a singular value reaches `level`. This is several times
// faster than finding them.
bool singular_reaches(Singular *singular, const double complex *G, int rows, double level);
// Those of the matrix last taken, ascending. With `vectors`, `gram` then holds T's left singular
// vectors, by columns.
void singular_values(Context *cx, Singular *singular, bool vectors, double *values);
