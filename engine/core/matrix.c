#include "engine/core/matrix.h"

#include "engine/core/tiny.h"
#include "engine/core/vectorize.h"

#include <assert.h>
#include <cblas.h>
#include <math.h>
#include <string.h>

// Below this many multiplications, a call to BLAS costs more than the product, and takes a lock.
enum { SMALL_PRODUCT = 250 };

Matrix mat_uninitialized(Context *cx, int rows, int cols) {
    assert(rows >= 0 && cols >= 0);
    return (Matrix){rows, cols, arena_reserve(cx, (size_t)rows * (size_t)cols, sizeof(double))};
}

Matrix mat_zeros(Context *cx, int rows, int cols) {
    Matrix M = mat_uninitialized(cx, rows, cols);
    memset(M.data, 0, mat_size(M) * sizeof(double));
    return M;
}

Matrix mat_filled(Context *cx, int rows, int cols, double value) {
    Matrix M = mat_uninitialized(cx, rows, cols);
    mat_fill(M, value);
    return M;
}

Matrix mat_identity(Context *cx, int n) {
    Matrix M = mat_zeros(cx, n, n);
    mat_add_identity(M, 1);
    return M;
}

Matrix mat_diagonal(Context *cx, int n, const double *entries) {
    Matrix M = mat_zeros(cx, n, n);
    for (int i = 0; i < n; i++)
        AT(M, i, i) = entries[i];
    return M;
}

Matrix mat_from(Context *cx, int rows, int cols, const double *entries) {
    return (Matrix){rows, cols,
                    arena_copy(cx, entries, (size_t)rows * (size_t)cols, sizeof(double))};
}

Matrix mat_copy(Context *cx, Matrix M) {
    return mat_from(cx, M.rows, M.cols, M.data);
}

Matrix mat_transpose(Context *cx, Matrix M) {
    enum { TILE = 16 }; // rows read together, so that each written cache line is filled at once
    Matrix T = mat_uninitialized(cx, M.cols, M.rows);
    for (int first = 0; first < M.rows; first += TILE)
        for (int j = 0; j < M.cols; j++)
            for (int i = first; i < MIN(first + TILE, M.rows); i++)
                AT(T, j, i) = AT(M, i, j);
    return T;
}

Matrix mat_block(Context *cx, Matrix M, int row, int col, int rows, int cols) {
    assert(row + rows <= M.rows && col + cols <= M.cols);
    Matrix block = mat_uninitialized(cx, rows, cols);
    for (int i = 0; i < rows && cols > 0; i++)
        memcpy(mat_row(block, i), &AT(M, row + i, col), (size_t)cols * sizeof(double));
    return block;
}

void mat_set_block(Matrix target, int row, int col, Matrix block) {
    assert(row + block.rows <= target.rows && col + block.cols <= target.cols);
    for (int i = 0; i < block.rows && block.cols > 0; i++)
        memcpy(&AT(target, row + i, col), mat_row(block, i), (size_t)block.cols * sizeof(double));
}

Matrix mat_hstack(Context *cx, Matrix left, Matrix right) {
    assert(left.rows == right.rows);
    Matrix M = mat_uninitialized(cx, left.rows, left.cols + right.cols);
    mat_set_block(M, 0, 0, left);
    mat_set_block(M, 0, left.cols, right);
    return M;
}

Matrix mat_vstack(Context *cx, Matrix top, Matrix bottom) {
    assert(top.cols == bottom.cols);
    Matrix M = mat_uninitialized(cx, top.rows + bottom.rows, top.cols);
    mat_set_block(M, 0, 0, top);
    mat_set_block(M, top.rows, 0, bottom);
    return M;
}

Matrix mat_block_diagonal(Context *cx, Matrix first, Matrix second) {
    Matrix M = mat_zeros(cx, first.rows + second.rows, first.cols + second.cols);
    mat_set_block(M, 0, 0, first);
    mat_set_block(M, first.rows, first.cols, second);
    return M;
}

Matrix mat_add(Context *cx, Matrix A, Matrix B) {
    Matrix sum = mat_copy(cx, A);
    mat_axpy(sum, 1, B);
    return sum;
}

Matrix mat_sub(Context *cx, Matrix A, Matrix B) {
    Matrix difference = mat_copy(cx, A);
    mat_axpy(difference, -1, B);
    return difference;
}

Matrix mat_scaled(Context *cx, double factor, Matrix M) {
    Matrix scaled = mat_copy(cx, M);
    mat_scale(scaled, factor);
    return scaled;
}

// Steps between consecutive rows and columns of op(M).
typedef struct {
    size_t row, col;
} Strides;

static Strides strides_of(Matrix M, Orientation orientation) {
    return orientation == PLAIN ? (Strides){(size_t)M.cols, 1} : (Strides){1, (size_t)M.cols};
}

static void small_gemm(Matrix C, double alpha, const double *A, Strides a, const double *B,
                       Strides b, int inner, double beta) {
    for (int i = 0; i < C.rows; i++)
        for (int j = 0; j < C.cols; j++) {
            double sum = 0;
            for (int k = 0; k < inner; k++)
                sum += A[i * a.row + k * a.col] * B[k * b.row + j * b.col];
            AT(C, i, j) = beta == 0 ? alpha * sum : alpha * sum + beta * AT(C, i, j);
        }
}

void mat_gemm(Matrix C, double alpha, Matrix A, Orientation a, Matrix B, Orientation b,
              double beta) {
    int inner = a == PLAIN ? A.cols : A.rows;
    assert(C.rows == (a == PLAIN ? A.rows : A.cols) && C.cols == (b == PLAIN ? B.cols : B.rows));
    assert(inner == (b == PLAIN ? B.rows : B.cols));
    enum CBLAS_TRANSPOSE op_a = a == PLAIN ? CblasNoTrans : CblasTrans;
    enum CBLAS_TRANSPOSE op_b = b == PLAIN ? CblasNoTrans : CblasTrans;
    if (C.cols > 1 && MAX(inner, MAX(C.rows, C.cols)) <= TINY_ORDER)
        tiny_gemm(C, alpha, A, a, B, b, beta);
    else if (mat_size(C) * (size_t)inner < SMALL_PRODUCT)
        small_gemm(C, alpha, A.data, strides_of(A, a), B.data, strides_of(B, b), inner, beta);
    else if (C.cols == 1 && beta != 0)
        cblas_dgemv(CblasRowMajor, op_a, A.rows, A.cols, alpha, A.data, A.cols, B.data, 1, beta,
                    C.data, 1);
    else
        cblas_dgemm(CblasRowMajor, op_a, op_b, C.rows, C.cols, inner, alpha, A.data, A.cols, B.data,
                    B.cols, beta, C.data, C.cols);
}

static Matrix product(Context *cx, Matrix A, Orientation a, Matrix B, Orientation b) {
    int rows = a == PLAIN ? A.rows : A.cols, cols = b == PLAIN ? B.cols : B.rows;
    // Adding to zeros takes the faster matrix-vector path.
    Matrix C = cols == 1 ? mat_zeros(cx, rows, 1) : mat_uninitialized(cx, rows, cols);
    mat_gemm(C, 1, A, a, B, b, cols == 1);
    return C;
}

Matrix mat_mul(Context *cx, Matrix A, Matrix B) {
    return product(cx, A, PLAIN, B, PLAIN);
}

Matrix mat_mul_tn(Context *cx, Matrix A, Matrix B) {
    return product(cx, A, TRANSPOSED, B, PLAIN);
}

Matrix mat_mul_nt(Context *cx, Matrix A, Matrix B) {
    return product(cx, A, PLAIN, B, TRANSPOSED);
}

Matrix mat_congruence(Context *cx, Matrix A, Matrix P) {
    Matrix result = mat_uninitialized(cx, A.cols, A.cols);
    ArenaMark mark = arena_mark(cx);
    mat_gemm(result, 1, A, TRANSPOSED, mat_mul(cx, P, A), PLAIN, 0);
    arena_release(cx, mark);
    mat_symmetrize(result);
    return result;
}

void mat_assign(Matrix target, Matrix source) {
    assert(mat_size(target) == mat_size(source));
    if (mat_size(source) > 0)
        memmove(target.data, source.data, mat_size(source) * sizeof(double));
}

void mat_fill(Matrix M, double value) {
    for (size_t i = 0; i < mat_size(M); i++)
        M.data[i] = value;
}

void mat_axpy(Matrix target, double factor, Matrix M) {
    assert(target.rows == M.rows && target.cols == M.cols);
    for (size_t i = 0; i < mat_size(M); i++)
        target.data[i] += factor * M.data[i];
}

void mat_scale(Matrix M, double factor) {
    for (size_t i = 0; i < mat_size(M); i++)
        M.data[i] *= factor;
}

void mat_rescale(Matrix M, const double *by_row, const double *by_col) {
    for (int i = 0; i < M.rows; i++)
        for (int j = 0; j < M.cols; j++)
            AT(M, i, j) *= (by_row ? by_row[i] : 1) * (by_col ? by_col[j] : 1);
}

void mat_add_identity(Matrix M, double factor) {
    for (int i = 0; i < MIN(M.rows, M.cols); i++)
        AT(M, i, i) += factor;
}

void mat_symmetrize(Matrix M) {
    assert(M.rows == M.cols);
    for (int i = 0; i < M.rows; i++)
        for (int j = 0; j < i; j++)
            AT(M, i, j) = AT(M, j, i) = 0.5 * AT(M, i, j) + 0.5 * AT(M, j, i);
}

double mat_trace(Matrix M) {
    double sum = 0;
    for (int i = 0; i < MIN(M.rows, M.cols); i++)
        sum += AT(M, i, i);
    return sum;
}

double mat_dot(Matrix A, Matrix B) {
    assert(mat_size(A) == mat_size(B));
    return cblas_ddot((int)mat_size(A), A.data, 1, B.data, 1);
}

double mat_norm(Matrix M) {
    double squares = mat_dot(M, M);
    bool in_range = squares > 1e-280 && squares < 1e280;
    return in_range || isnan(squares) ? sqrt(squares) : cblas_dnrm2((int)mat_size(M), M.data, 1);
}

// Without its sign, a double orders as its bits do, with NaN above infinity. Integers vectorise.
VECTORIZED static double largest_magnitude(const double *values, size_t count) {
    int64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        largest = MAX(largest, bits & INT64_MAX);
    }
    double magnitude;
    memcpy(&magnitude, &largest, sizeof magnitude);
    return magnitude;
}

double mat_max_abs(Matrix M) {
    return largest_magnitude(M.data, mat_size(M));
}

bool mat_is_finite(Matrix M) {
    return isfinite(mat_max_abs(M));
}
