// Dense row-major matrices, passed by value and allocated in the context's arena.
//
// A vector is a matrix with one column. Either dimension may be zero. Functions that take a
// context return a new matrix; the others write to their first argument. Shapes must agree.
#pragma once

#include "engine/core/context.h"

typedef struct {
    int rows, cols;
    double *data; // NULL marks an optional matrix as absent
} Matrix;

#define AT(M, i, j) ((M).data[(size_t)(i) * (size_t)(M).cols + (size_t)(j)])

static inline size_t mat_size(Matrix M) {
    return (size_t)M.rows * (size_t)M.cols;
}

static inline double *mat_row(Matrix M, int row) {
    return M.data + (size_t)row * (size_t)M.cols;
}

// A view, sharing M's memory.
static inline Matrix mat_rows(Matrix M, int first, int count) {
    return (Matrix){count, M.cols, mat_row(M, first)};
}

// A view of all the entries as one row.
static inline Matrix mat_as_row(Matrix M) {
    return (Matrix){1, M.rows * M.cols, M.data};
}

Matrix mat_zeros(Context *cx, int rows, int cols);
Matrix mat_filled(Context *cx, int rows, int cols, double value);
Matrix mat_uninitialized(Context *cx, int rows, int cols);
Matrix mat_identity(Context *cx, int n);
Matrix mat_diagonal(Context *cx, int n, const double *entries);
Matrix mat_from(Context *cx, int rows, int cols, const double *entries);
Matrix mat_copy(Context *cx, Matrix M);
Matrix mat_transpose(Context *cx, Matrix M);
Matrix mat_block(Context *cx, Matrix M, int row, int col, int rows, int cols);
Matrix mat_hstack(Context *cx, Matrix left, Matrix right);
Matrix mat_vstack(Context *cx, Matrix top, Matrix bottom);
Matrix mat_block_diagonal(Context *cx, Matrix first, Matrix second);

Matrix mat_add(Context *cx, Matrix A, Matrix B);
Matrix mat_sub(Context *cx, Matrix A, Matrix B);
Matrix mat_scaled(Context *cx, double factor, Matrix M);
Matrix mat_mul(Context *cx, Matrix A, Matrix B);        // A B
Matrix mat_mul_tn(Context *cx, Matrix A, Matrix B);     // A' B
Matrix mat_mul_nt(Context *cx, Matrix A, Matrix B);     // A B'
Matrix mat_congruence(Context *cx, Matrix A, Matrix P); // A' P A, made exactly symmetric

typedef enum { PLAIN, TRANSPOSED } Orientation;

// C = alpha op(A) op(B) + beta C. C shares no memory with A or B, and is not read when beta is 0.
void mat_gemm(Matrix C, double alpha, Matrix A, Orientation a, Matrix B, Orientation b,
              double beta);
void mat_assign(Matrix target, Matrix source);
void mat_fill(Matrix M, double value);
void mat_set_block(Matrix target, int row, int col, Matrix block);
void mat_axpy(Matrix target, double factor, Matrix M); // target += factor M
void mat_scale(Matrix M, double factor);
// M = diag(by_row) M diag(by_col); NULL stands for ones.
void mat_rescale(Matrix M, const double *by_row, const double *by_col);
void mat_add_identity(Matrix M, double factor);
void mat_symmetrize(Matrix M);

double mat_trace(Matrix M);
double mat_dot(Matrix A, Matrix B); // trace(A' B)
double mat_norm(Matrix M);          // Frobenius
double mat_max_abs(Matrix M);       // NaN if any entry is
bool mat_is_finite(Matrix M);
