// LAPACK is column-major, so it sees each matrix here as its transpose. The routines use that where
// they can, and copy only where they must.
#include "engine/core/linalg.h"

#include "engine/core/tiny.h"

#include <assert.h>
#include <cblas.h>
#include <float.h>
#include <lapacke.h>
#include <math.h>

// Up to this order, plain loops beat the cost of calling the library.
enum { SMALL_ORDER = 8 };

void linalg_require_finite(Context *cx, Matrix M) {
    if (!mat_is_finite(M))
        fail(cx, ERROR_NUMERICAL,
             "The computation overflowed. Rescale the problem so that its numbers are nearer 1.");
}

static void require_converged(Context *cx, int info, const char *what) {
    if (info != 0)
        fail(cx, ERROR_NUMERICAL, "The %s did not converge. Rescale the problem.", what);
}

static void require_finite_values(Context *cx, double *values, int count) {
    linalg_require_finite(cx, (Matrix){count, 1, values});
}

static Matrix scratch_copy(Context *cx, Matrix A) {
    linalg_require_finite(cx, A);
    return mat_copy(cx, A);
}

static bool solve_large(Context *cx, Matrix A, Matrix X) {
    int n = A.rows;
    Matrix factors = mat_transpose(cx, A);
    int *pivots = NEW_ARRAY(cx, int, n);
    if (LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, n, n, factors.data, n, pivots) != 0)
        return false;
    for (int k = 0; k < n; k++)
        if (pivots[k] - 1 != k)
            cblas_dswap(X.cols, mat_row(X, k), 1, mat_row(X, pivots[k] - 1), 1);
    cblas_dtrsm(CblasRowMajor, CblasLeft, CblasUpper, CblasTrans, CblasUnit, n, X.cols, 1,
                factors.data, n, X.data, X.cols);
    cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasTrans, CblasNonUnit, n, X.cols, 1,
                factors.data, n, X.data, X.cols);
    return true;
}

bool linalg_try_solve(Context *cx, Matrix A, Matrix B, Matrix *X) {
    assert(A.rows == A.cols && A.rows == B.rows);
    *X = mat_copy(cx, B);
    if (!mat_is_finite(A))
        return false;
    ArenaMark mark = arena_mark(cx);
    bool solved = A.rows <= TINY_ORDER && B.cols <= TINY_RIGHT_SIDES
                      ? tiny_solve(A, *X)
                      : A.rows == 0 || B.cols == 0 || solve_large(cx, A, *X);
    arena_release(cx, mark);
    return solved && mat_is_finite(*X);
}

Matrix linalg_solve(Context *cx, Matrix A, Matrix B) {
    Matrix X;
    if (!linalg_try_solve(cx, A, B, &X))
        fail(cx, ERROR_NUMERICAL,
             "A linear system was singular, or overflowed. Rescale the problem.");
    return X;
}

Matrix linalg_inverse(Context *cx, Matrix A) {
    return linalg_solve(cx, A, mat_identity(cx, A.rows));
}

Matrix linalg_least_squares(Context *cx, Matrix A, Matrix B, double cutoff, int *rank) {
    assert(A.rows == B.rows);
    Matrix X = mat_zeros(cx, A.cols, B.cols);
    ArenaMark mark = arena_mark(cx);
    Svd svd = linalg_svd(cx, A);
    int size = MIN(A.rows, A.cols), kept = 0;
    double *reciprocals = NEW_ARRAY(cx, double, size);
    for (; kept < size && svd.values[kept] > cutoff * svd.values[0]; kept++)
        reciprocals[kept] = 1 / svd.values[kept];
    Matrix projected = mat_mul_tn(cx, svd.U, B);
    mat_rescale(projected, reciprocals, NULL);
    mat_gemm(X, 1, svd.Vt, TRANSPOSED, projected, PLAIN, 0);
    arena_release(cx, mark);
    linalg_require_finite(cx, X);
    if (rank)
        *rank = kept;
    return X;
}

static bool cholesky_small(Matrix L) {
    for (int i = 0; i < L.rows; i++)
        for (int j = 0; j <= i; j++) {
            double rest = AT(L, i, j);
            for (int k = 0; k < j; k++)
                rest -= AT(L, i, k) * AT(L, j, k);
            if (i == j && !(rest > 0))
                return false;
            AT(L, i, j) = i == j ? sqrt(rest) : rest / AT(L, j, j);
        }
    return true;
}

bool linalg_cholesky(Context *cx, Matrix A, Matrix *L) {
    assert(A.rows == A.cols);
    int n = A.rows;
    *L = mat_copy(cx, A);
    if (!mat_is_finite(A))
        return false;
    bool definite = n <= SMALL_ORDER
                        ? cholesky_small(*L)
                        : LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', n, L->data, n) == 0;
    for (int i = 0; i < n; i++)
        for (int j = i + 1; j < n; j++)
            AT(*L, i, j) = 0;
    return definite && mat_is_finite(*L);
}

Matrix linalg_solve_lower(Context *cx, Matrix L, Orientation orientation, Matrix B) {
    assert(L.rows == L.cols && L.rows == B.rows);
    Matrix X = mat_copy(cx, B);
    if (mat_size(X) > 0)
        cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower,
                    orientation == PLAIN ? CblasNoTrans : CblasTrans, CblasNonUnit, X.rows, X.cols,
                    1, L.data, L.cols, X.data, X.cols);
    linalg_require_finite(cx, X);
    return X;
}

// LAPACK's answer to a workspace query, allocated.
static double *workspace(Context *cx, double size) {
    return arena_reserve(cx, (size_t)size + 1, sizeof(double));
}

// Destroys A. With `job` 'V' it leaves the eigenvectors in its rows.
static void symmetric_eigen(Context *cx, char job, Matrix A, double *values) {
    assert(A.rows == A.cols);
    int n = A.rows, integers = 0;
    double size = 0;
    if (n == 0)
        return;
    LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, job, 'L', n, A.data, n, values, &size, -1, &integers, -1);
    int info =
        LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, job, 'L', n, A.data, n, values, workspace(cx, size),
                            (int)size, NEW_ARRAY(cx, int, integers), integers);
    require_converged(cx, info, "eigenvalue iteration");
    require_finite_values(cx, values, n);
}

SymmetricEigen linalg_symmetric_eigen(Context *cx, Matrix A) {
    SymmetricEigen eigen = {NEW_ARRAY(cx, double, A.rows), scratch_copy(cx, A)};
    ArenaMark mark = arena_mark(cx);
    symmetric_eigen(cx, 'V', eigen.vectors, eigen.values);
    mat_assign(eigen.vectors, mat_transpose(cx, eigen.vectors));
    arena_release(cx, mark);
    return eigen;
}

double *linalg_symmetric_eigenvalues(Context *cx, Matrix A) {
    double *values = NEW_ARRAY(cx, double, A.rows);
    ArenaMark mark = arena_mark(cx);
    symmetric_eigen(cx, 'N', scratch_copy(cx, A), values);
    arena_release(cx, mark);
    return values;
}

// A in units that make its diagonal 1, where that is positive; `scales` takes it back.
static Matrix equilibrated(Context *cx, Matrix A, double *scales) {
    double *reciprocals = NEW_ARRAY(cx, double, A.rows);
    for (int i = 0; i < A.rows; i++) {
        scales[i] = AT(A, i, i) > 0 ? sqrt(AT(A, i, i)) : 0;
        reciprocals[i] = scales[i] > 0 ? 1 / scales[i] : 0;
    }
    Matrix unit = mat_copy(cx, A);
    mat_rescale(unit, reciprocals, NULL);
    mat_rescale(unit, NULL, reciprocals);
    return unit;
}

Matrix linalg_factor_semidefinite(Context *cx, Matrix A) {
    Matrix F;
    if (linalg_cholesky(cx, A, &F))
        return F;
    linalg_require_finite(cx, A);
    ArenaMark mark = arena_mark(cx);
    double *scales = NEW_ARRAY(cx, double, A.rows);
    SymmetricEigen eigen = linalg_symmetric_eigen(cx, equilibrated(cx, A, scales));
    for (int i = 0; i < A.rows; i++)
        eigen.values[i] = sqrt(fmax(eigen.values[i], 0));
    mat_rescale(eigen.vectors, scales, eigen.values);
    mat_assign(F, eigen.vectors);
    arena_release(cx, mark);
    return F;
}

bool linalg_is_semidefinite(Context *cx, Matrix A) {
    // A coordinate with no weight of its own may hold only the rounding of the others.
    double rounding = 16 * A.rows * DBL_EPSILON * mat_max_abs(A);
    if (!isfinite(rounding))
        return false;
    for (int i = 0; i < A.rows; i++)
        if (AT(A, i, i) <= 0 && mat_max_abs(mat_rows(A, i, 1)) > rounding)
            return false;
    ArenaMark mark = arena_mark(cx);
    Matrix unit = equilibrated(cx, A, NEW_ARRAY(cx, double, A.rows)), factor;
    mat_add_identity(unit, 1e-10);
    bool semidefinite = linalg_cholesky(cx, unit, &factor);
    arena_release(cx, mark);
    return semidefinite;
}

Eigen linalg_eigenvalues(Context *cx, Matrix A) {
    assert(A.rows == A.cols);
    int n = A.rows;
    linalg_require_finite(cx, A);
    Eigen eigen = {NEW_ARRAY(cx, double, n), NEW_ARRAY(cx, double, n)};
    if (n == 0)
        return eigen;
    ArenaMark mark = arena_mark(cx);
    Matrix columns = mat_transpose(cx, A);
    double size = 0;
    LAPACKE_dgeev_work(LAPACK_COL_MAJOR, 'N', 'N', n, columns.data, n, eigen.real, eigen.imaginary,
                       NULL, 1, NULL, 1, &size, -1);
    int info =
        LAPACKE_dgeev_work(LAPACK_COL_MAJOR, 'N', 'N', n, columns.data, n, eigen.real,
                           eigen.imaginary, NULL, 1, NULL, 1, workspace(cx, size), (int)size);
    require_converged(cx, info, "eigenvalue iteration");
    require_finite_values(cx, eigen.real, n);
    require_finite_values(cx, eigen.imaginary, n);
    arena_release(cx, mark);
    return eigen;
}

double linalg_spectral_radius(Context *cx, Matrix A) {
    ArenaMark mark = arena_mark(cx);
    Eigen eigen = linalg_eigenvalues(cx, A);
    double radius = 0;
    for (int i = 0; i < A.rows; i++)
        radius = fmax(radius, hypot(eigen.real[i], eigen.imaginary[i]));
    arena_release(cx, mark);
    return radius;
}

// Decomposing A' swaps the two factors and transposes each, which is what row-major order needs.
static Svd decompose(Context *cx, Matrix A, bool with_vectors) {
    int k = MIN(A.rows, A.cols);
    Svd svd = {.values = NEW_ARRAY(cx, double, k + 1)};
    if (with_vectors) {
        svd.U = mat_uninitialized(cx, A.rows, k);
        svd.Vt = mat_uninitialized(cx, k, A.cols);
    }
    if (k == 0)
        return svd;
    ArenaMark mark = arena_mark(cx);
    Matrix copy = scratch_copy(cx, A);
    char job = with_vectors ? 'S' : 'N';
    int *integers = NEW_ARRAY(cx, int, 8 * k);
    double size = 0;
    LAPACKE_dgesdd_work(LAPACK_COL_MAJOR, job, A.cols, A.rows, copy.data, A.cols, svd.values,
                        svd.Vt.data, A.cols, svd.U.data, k, &size, -1, integers);
    int info = LAPACKE_dgesdd_work(LAPACK_COL_MAJOR, job, A.cols, A.rows, copy.data, A.cols,
                                   svd.values, svd.Vt.data, A.cols, svd.U.data, k,
                                   workspace(cx, size), (int)size, integers);
    arena_release(cx, mark);
    require_converged(cx, info, "singular value decomposition");
    require_finite_values(cx, svd.values, k);
    return svd;
}

Svd linalg_svd(Context *cx, Matrix A) {
    return decompose(cx, A, true);
}

double *linalg_singular_values(Context *cx, Matrix A) {
    return decompose(cx, A, false).values;
}

double linalg_spectral_norm(Context *cx, Matrix A) {
    ArenaMark mark = arena_mark(cx);
    double norm = linalg_singular_values(cx, A)[0];
    arena_release(cx, mark);
    return norm;
}
