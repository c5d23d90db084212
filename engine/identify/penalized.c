#include "engine/identify/penalized.h"

#include "engine/core/linalg.h"
#include "engine/core/pool.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

// Shares of a unit variance that a Gram matrix cannot tell from zero.
#define COLLINEAR_BELOW 1e-12
#define EXACT_BELOW 1e-13

// The regression's factor with columns of unit norm, and what they were divided by.
typedef struct {
    Matrix Z, Y;
    double *per_regressor, *target_norm;
} Scaled;

static Scaled scale_columns(Context *cx, const Regression *regression, bool offset) {
    int k = regression->regressors, m = regression->targets;
    Matrix R = regression_factor(cx, regression, offset);
    double *norm = NEW_ARRAY(cx, double, k + m), *inverse = NEW_ARRAY(cx, double, k + m);
    for (int j = 0; j < k + m; j++) {
        norm[j] = cblas_dnrm2(j + 1, R.data + j, R.cols);
        inverse[j] = norm[j] > 0 ? 1 / norm[j] : 0;
    }
    mat_rescale(R, NULL, inverse);
    return (Scaled){mat_block(cx, R, 0, 0, k + m, k), mat_block(cx, R, 0, k, k + m, m), inverse,
                    norm + k};
}

// Ridge

typedef struct {
    const double *values; // singular values of Z
    Matrix along;         // the targets in Z's left singular vectors
    double total;         // their sum of squares
    double rows;
} Spectrum;

static double ridge_parameters(const Spectrum *spectrum, double penalty) {
    double parameters = 0;
    for (int i = 0; i < spectrum->along.rows; i++)
        parameters += 1 - penalty / (pow(spectrum->values[i], 2) + penalty);
    return parameters;
}

static double cross_validate(const Spectrum *spectrum) {
    double best = 1, lowest = INFINITY;
    for (int step = 0; step <= 140; step++) {
        double penalty = pow(10, 2 - step / 10.0), error = spectrum->total;
        for (int i = 0; i < spectrum->along.rows; i++) {
            Matrix row = mat_rows(spectrum->along, i, 1);
            double left = penalty / (pow(spectrum->values[i], 2) + penalty);
            error -= (1 - left * left) * mat_dot(row, row);
        }
        double freedom = spectrum->rows - ridge_parameters(spectrum, penalty);
        double score = fmax(error, 0) / (freedom * freedom);
        if (freedom >= 1 && score <= lowest) {
            lowest = score;
            best = penalty;
        }
    }
    return best;
}

Penalized penalized_ridge(Context *cx, const Regression *regression, bool offset, double penalty) {
    int k = regression->regressors, m = regression->targets;
    Scaled scaled = scale_columns(cx, regression, offset);
    Svd svd = linalg_svd(cx, scaled.Z);
    Spectrum spectrum = {svd.values, mat_mul_tn(cx, svd.U, scaled.Y), mat_dot(scaled.Y, scaled.Y),
                         (double)(regression->count - offset)};
    if (penalty == 0)
        penalty = cross_validate(&spectrum);
    double *gain = NEW_ARRAY(cx, double, k), *penalties = NEW_ARRAY(cx, double, m);
    for (int i = 0; i < k; i++)
        gain[i] = svd.values[i] / (pow(svd.values[i], 2) + penalty);
    for (int i = 0; i < m; i++)
        penalties[i] = penalty;
    int parameters = (int)lround(ridge_parameters(&spectrum, penalty));
    mat_rescale(spectrum.along, gain, NULL);
    Matrix coefficients = mat_mul_tn(cx, spectrum.along, svd.Vt);
    mat_rescale(coefficients, scaled.target_norm, scaled.per_regressor);
    return (Penalized){regression_evaluate(cx, regression, offset, coefficients, parameters),
                       penalties};
}

// Lasso, by the homotopy of Efron, Hastie, Johnstone and Tibshirani, "Least angle regression". It
// follows the path exactly, where coordinate descent crawls among features that are nearly alike.

typedef struct {
    const Regression *regression;
    bool offset, debias;
    double penalty;
    Scaled scaled;
    Matrix G, cross; // Z'Z, and Y'Z
    Matrix coefficients;
    double *penalties;
} Lasso;

// A set of regressors, with the Cholesky factor of their Gram matrix.
typedef struct {
    int size, *members;
    Matrix L;
} Support;

static Support support_new(Context *cx, int k) {
    return (Support){0, NEW_ARRAY(cx, int, k), mat_uninitialized(cx, k, k)};
}

static void support_solve(const Support *support, CBLAS_TRANSPOSE transpose, double *x) {
    cblas_dtrsv(CblasRowMajor, CblasLower, transpose, CblasNonUnit, support->size, support->L.data,
                support->L.cols, x, 1);
}

// False if the members already explain the regressor.
static bool support_add(Support *support, Matrix G, int regressor) {
    double *row = mat_row(support->L, support->size);
    for (int i = 0; i < support->size; i++)
        row[i] = AT(G, regressor, support->members[i]);
    support_solve(support, CblasNoTrans, row);
    double left = AT(G, regressor, regressor) - cblas_ddot(support->size, row, 1, row, 1);
    if (left <= COLLINEAR_BELOW)
        return false;
    row[support->size] = sqrt(left);
    support->members[support->size++] = regressor;
    return true;
}

static void support_remove(Support *support, int position) {
    Matrix L = support->L;
    support->size--;
    for (int i = position; i < support->size; i++) {
        support->members[i] = support->members[i + 1];
        memcpy(mat_row(L, i), mat_row(L, i + 1), (i + 2) * sizeof(double));
    }
    for (int j = position; j < support->size; j++) {
        double norm = hypot(AT(L, j, j), AT(L, j, j + 1));
        cblas_drot(support->size - j, &AT(L, j, j), L.cols, &AT(L, j, j + 1), L.cols,
                   AT(L, j, j) / norm, AT(L, j, j + 1) / norm);
    }
}

// Leaves L^-1 Z'y in `work`, and returns the share of the target that the support leaves.
static double unexplained(const Support *support, const double *cross, double *work) {
    for (int i = 0; i < support->size; i++)
        work[i] = cross[support->members[i]];
    support_solve(support, CblasNoTrans, work);
    return 1 - cblas_ddot(support->size, work, 1, work, 1);
}

// Chen and Chen, "Extended Bayesian information criteria for model selection with large model
// spaces".
static double criterion(const Lasso *lasso, double share, int size) {
    double rows = (double)lasso->regression->count;
    return rows * log(fmax(share, EXACT_BELOW)) + size * (log(rows) + log(lasso->G.rows));
}

typedef enum { OUTSIDE, INSIDE, COLLINEAR } Standing;

typedef struct {
    Support support;
    Standing *standing;
    double penalty;
    double *coefficients, *correlation; // Z'(y - Z b), which is +-penalty on the support
    double *direction, *change;
    int just_left;
} Path;

// Lowers the penalty until a regressor enters or leaves, or to `floor`.
static void path_step(Path *path, Matrix G, double floor) {
    Support *support = &path->support;
    for (int i = 0; i < support->size; i++)
        path->direction[i] = copysign(1, path->correlation[support->members[i]]);
    support_solve(support, CblasNoTrans, path->direction);
    support_solve(support, CblasTrans, path->direction);
    memset(path->change, 0, G.rows * sizeof(double));
    for (int i = 0; i < support->size; i++)
        cblas_daxpy(G.rows, path->direction[i], mat_row(G, support->members[i]), 1, path->change,
                    1);

    double step = path->penalty - floor;
    int entering = -1, leaving = -1;
    for (int j = 0; j < G.rows; j++)
        for (int sign = -1; sign <= 1 && path->standing[j] == OUTSIDE; sign += 2) {
            double gap = fmax(0, path->penalty - sign * path->correlation[j]);
            double closing = 1 - sign * path->change[j];
            bool returning = j == path->just_left && sign * path->correlation[j] > 0;
            if (closing > 0 && gap < step * closing && !returning) {
                step = gap / closing;
                entering = j;
            }
        }
    for (int i = 0; i < support->size; i++) {
        double to_zero = -path->coefficients[support->members[i]] / path->direction[i];
        if (to_zero > 0 && to_zero < step) {
            step = to_zero;
            leaving = i;
        }
    }
    for (int i = 0; i < support->size; i++)
        path->coefficients[support->members[i]] += step * path->direction[i];
    cblas_daxpy(G.rows, -step, path->change, 1, path->correlation, 1);
    path->penalty = entering < 0 && leaving < 0 ? floor : path->penalty - step;
    path->just_left = leaving >= 0 ? support->members[leaving] : -1;
    if (leaving >= 0) {
        path->coefficients[path->just_left] = 0;
        path->standing[path->just_left] = OUTSIDE;
        support_remove(support, leaving);
    } else if (entering >= 0) {
        path->standing[entering] = support_add(support, G, entering) ? INSIDE : COLLINEAR;
    }
}

// Writes the coefficients at the given penalty, or at the one whose support is best, and returns
// it.
static double follow_path(Context *cx, const Lasso *lasso, int target, double *out) {
    int k = lasso->G.rows;
    const double *cross = mat_row(lasso->cross, target);
    // No support leaves less than all the regressors do, which tells when to give up on the path.
    double least =
        pow(cblas_dnrm2(lasso->cross.rows, &AT(lasso->scaled.Y, k, target), lasso->cross.rows), 2);
    Path path = {support_new(cx, k),
                 NEW_ARRAY(cx, Standing, k),
                 fmax(lasso->penalty, 2),
                 NEW_ARRAY(cx, double, k),
                 arena_copy(cx, cross, k, sizeof(double)),
                 NEW_ARRAY(cx, double, k),
                 NEW_ARRAY(cx, double, k),
                 -1};
    double *work = NEW_ARRAY(cx, double, k), lowest = INFINITY, chosen = lasso->penalty;
    for (int steps = 0; path.penalty > lasso->penalty && steps < 20 * k + 100; steps++) {
        context_poll(cx);
        int size = path.support.size;
        double score = criterion(lasso, unexplained(&path.support, cross, work), size);
        bool saturated = 2 * size >= lasso->regression->count;
        if (lasso->penalty == 0 && (saturated || criterion(lasso, least, size) > lowest))
            break;
        path_step(&path, lasso->G, lasso->penalty);
        if (lasso->penalty > 0 || score < lowest) {
            lowest = score;
            chosen = path.penalty;
            memcpy(out, path.coefficients, k * sizeof(double));
        }
    }
    return chosen;
}

// Drops, one at a time, the members that the criterion is better without.
static void prune(Context *cx, const Lasso *lasso, const double *cross, Support *support) {
    double *fitted = NEW_ARRAY(cx, double, support->size);
    double *column = NEW_ARRAY(cx, double, support->size);
    double *variance =
        NEW_ARRAY(cx, double, support->size); // the diagonal of the inverse Gram matrix
    for (int i = 0; i < support->size; i++) {
        memset(column, 0, support->size * sizeof(double));
        column[i] = 1;
        support_solve(support, CblasNoTrans, column);
        variance[i] = cblas_ddot(support->size, column, 1, column, 1);
    }
    while (support->size > 0) {
        context_poll(cx);
        int size = support->size, weakest = 0;
        double share = unexplained(support, cross, fitted), loss = INFINITY;
        support_solve(support, CblasTrans, fitted);
        for (int i = 0; i < size; i++)
            if (variance[i] > 0 && fitted[i] * fitted[i] / variance[i] < loss) {
                loss = fitted[i] * fitted[i] / variance[i];
                weakest = i;
            }
        if (criterion(lasso, share + loss, size - 1) > criterion(lasso, share, size))
            return;
        memset(column, 0, size * sizeof(double));
        column[weakest] = 1;
        support_solve(support, CblasNoTrans, column);
        support_solve(support, CblasTrans, column);
        for (int i = 0; i < size; i++)
            if (i != weakest)
                variance[i - (i > weakest)] = variance[i] - column[i] * column[i] / column[weakest];
        support_remove(support, weakest);
    }
}

static void solve_target(Context *cx, size_t target, void *argument) {
    const Lasso *lasso = argument;
    int k = lasso->G.rows;
    const double *cross = mat_row(lasso->cross, (int)target);
    double *out = mat_row(lasso->coefficients, (int)target);
    lasso->penalties[target] = follow_path(cx, lasso, (int)target, out);
    if (!lasso->debias)
        return;
    Support support = support_new(cx, k);
    for (int j = 0; j < k; j++)
        if (out[j] != 0)
            support_add(&support, lasso->G, j);
    if (lasso->penalty == 0)
        prune(cx, lasso, cross, &support);

    // One round of refinement on the factor itself wins back the digits that the Gram matrix lost.
    memset(out, 0, k * sizeof(double));
    double *update = NEW_ARRAY(cx, double, k);
    for (int round = 0; round < 2; round++) {
        Matrix residual = mat_block(cx, lasso->scaled.Y, 0, (int)target, lasso->scaled.Y.rows, 1);
        mat_gemm(residual, -1, lasso->scaled.Z, PLAIN, (Matrix){k, 1, out}, PLAIN, 1);
        unexplained(&support, mat_mul_tn(cx, lasso->scaled.Z, residual).data, update);
        support_solve(&support, CblasTrans, update);
        for (int i = 0; i < support.size; i++)
            out[support.members[i]] += update[i];
    }
}

Penalized penalized_lasso(Context *cx, const Regression *regression, bool offset, double penalty,
                          bool debias) {
    int k = regression->regressors, m = regression->targets;
    Scaled scaled = scale_columns(cx, regression, offset);
    Lasso lasso = {regression,
                   offset,
                   debias,
                   penalty,
                   scaled,
                   mat_mul_tn(cx, scaled.Z, scaled.Z),
                   mat_mul_tn(cx, scaled.Y, scaled.Z),
                   mat_zeros(cx, m, k),
                   NEW_ARRAY(cx, double, m)};
    parallel_for(cx, m, solve_target, &lasso);
    int kept = 0;
    for (size_t i = 0; i < mat_size(lasso.coefficients); i++)
        kept += lasso.coefficients.data[i] != 0;
    mat_rescale(lasso.coefficients, scaled.target_norm, scaled.per_regressor);
    return (Penalized){regression_evaluate(cx, regression, offset, lasso.coefficients, kept / m),
                       lasso.penalties};
}
