// Sums of products along a series, whose windows overlap in memory in a way that BLAS does not
// allow.
#pragma once

#include "engine/core/matrix.h"

// sums[i][j] += a[t * stride + i] * b[t * stride + j], for each t below `count`.
void products_add(Matrix sums, const double *a, const double *b, int stride, int count);

// The lower triangular L with L L' = G for a Gram matrix given by its lower triangle, of which only
// the first G.cols columns need exist. A column that the earlier ones explain, to within
// `tolerance` of its square, is left zero. Overwrites G.
void products_factor(Matrix G, double tolerance);
