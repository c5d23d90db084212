// Decompositions over LAPACK. Inputs are never modified.
//
// LAPACK can loop for ever on Inf, so every routine here screens its input and output. Those that
// return a bool answer false for a matrix that is not finite; the rest fail with ERROR_NUMERICAL.
#pragma once

#include "engine/core/matrix.h"

// Fails with ERROR_NUMERICAL unless M is finite. Call it before any direct use of LAPACK.
void linalg_require_finite(Context *cx, Matrix M);

// X = A^-1 B. False if A is singular.
bool linalg_try_solve(Context *cx, Matrix A, Matrix B, Matrix *X);
Matrix linalg_solve(Context *cx, Matrix A, Matrix B);
Matrix linalg_inverse(Context *cx, Matrix A);
// The X of least norm that minimises |A X - B|, ignoring singular values below `cutoff` times the
// largest. `rank` may be NULL.
Matrix linalg_least_squares(Context *cx, Matrix A, Matrix B, double cutoff, int *rank);

// The lower triangular L with L L' = A. False unless A is positive definite.
bool linalg_cholesky(Context *cx, Matrix A, Matrix *L);
// op(L)^-1 B for a lower triangular L.
Matrix linalg_solve_lower(Context *cx, Matrix L, Orientation orientation, Matrix B);

typedef struct {
    double *values; // ascending
    Matrix vectors; // in columns
} SymmetricEigen;

SymmetricEigen linalg_symmetric_eigen(Context *cx, Matrix A);
double *linalg_symmetric_eigenvalues(Context *cx, Matrix A); // ascending
// An F with F F' = A for a semidefinite A, accurate whatever the units of A's coordinates.
Matrix linalg_factor_semidefinite(Context *cx, Matrix A);
// Whether a symmetric A is positive semidefinite up to rounding, whatever its units.
bool linalg_is_semidefinite(Context *cx, Matrix A);

typedef struct {
    double *real, *imaginary; // a conjugate pair is adjacent, with the positive part first
} Eigen;

Eigen linalg_eigenvalues(Context *cx, Matrix A);
double linalg_spectral_radius(Context *cx, Matrix A);

typedef struct {
    Matrix U, Vt;   // thin: A = U diag(values) Vt
    double *values; // descending, min(rows, cols) of them
} Svd;

Svd linalg_svd(Context *cx, Matrix A);
double *linalg_singular_values(Context *cx, Matrix A);
double linalg_spectral_norm(Context *cx, Matrix A);
