#include "engine/identify/regression.h"

#include "engine/core/linalg.h"
#include "engine/core/vectorize.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { REFLECTED_ROWS = 48 }; // few enough to stay in cache

// A Gram matrix loses the square of the condition number, so this keeps eight digits at worst.
#define GRAM_CONDITION_LIMIT 1e4
// Relative to a column's size, what is left of it below these is rounding.
#define DEPENDENT_BELOW 1e-11
#define NOISELESS_BELOW 1e-12

Regression regression_new(Context *cx, int regressors, int targets) {
    int width = regressors + targets;
    Regression regression = {regressors,
                             targets,
                             0,
                             NEW_ARRAY(cx, double, width),
                             NEW_ARRAY(cx, double, width),
                             NEW_ARRAY(cx, double, width),
                             mat_zeros(cx, width, width)};
    for (int j = 0; j < width; j++) {
        regression.low[j] = INFINITY;
        regression.high[j] = -INFINITY;
    }
    return regression;
}

// Householder reflections that move `rows` into the triangle R.
VECTORIZED static void reflect(Matrix R, Matrix rows, double *restrict work) {
    int width = R.cols;
    for (int j = 0; j < width; j++) {
        double below = 0;
        for (int i = 0; i < rows.rows; i++)
            below += AT(rows, i, j) * AT(rows, i, j);
        if (below == 0)
            continue;
        double *restrict top = mat_row(R, j);
        double norm = sqrt(top[j] * top[j] + below), lead = top[j] + norm;
        for (int k = j + 1; k < width; k++)
            work[k] = lead * top[k];
        for (int i = 0; i < rows.rows; i++) {
            const double *row = mat_row(rows, i);
            for (int k = j + 1; k < width; k++)
                work[k] += row[j] * row[k];
        }
        // The row's sign is flipped as well, which keeps the diagonal positive.
        for (int k = j + 1; k < width; k++) {
            work[k] /= norm;
            top[k] = work[k] - top[k];
        }
        top[j] = norm;
        for (int i = 0; i < rows.rows; i++) {
            double *restrict row = mat_row(rows, i), share = row[j] / lead;
            for (int k = j + 1; k < width; k++)
                row[k] -= share * work[k];
        }
    }
}

// Makes R the factor of [R; rows], and overwrites the rows.
static void absorb(Context *cx, Matrix R, Matrix rows) {
    double *work = NEW_ARRAY(cx, double, R.cols);
    for (int first = 0; first < rows.rows; first += REFLECTED_ROWS) {
        context_poll(cx);
        reflect(R, mat_rows(rows, first, MIN(REFLECTED_ROWS, rows.rows - first)), work);
    }
}

// The factor of `rows` by way of their Gram matrix, which is several times faster. False if that
// would lose accuracy.
static bool factor_by_gram(Context *cx, Matrix rows, Matrix *R) {
    int width = rows.cols;
    Matrix G = mat_zeros(cx, width, width);
    cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, width, rows.rows, 1, rows.data, width, 0,
                G.data, width);
    double *norm = NEW_ARRAY(cx, double, width), *inverse = NEW_ARRAY(cx, double, width);
    for (int j = 0; j < width; j++) {
        norm[j] = sqrt(AT(G, j, j));
        inverse[j] = norm[j] > 0 ? 1 / norm[j] : 0;
    }
    mat_rescale(G, inverse, inverse);
    for (int j = 0; j < width; j++)
        AT(G, j, j) = 1;
    double reciprocal = 0;
    if (!mat_is_finite(G) || LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', width, G.data, width) != 0)
        return false;
    LAPACKE_dtrcon_work(LAPACK_COL_MAJOR, '1', 'L', 'N', width, G.data, width, &reciprocal,
                        NEW_ARRAY(cx, double, 3 * width), NEW_ARRAY(cx, lapack_int, width));
    mat_rescale(G, NULL, norm);
    *R = G;
    return reciprocal > 1 / GRAM_CONDITION_LIMIT;
}

// Records the block's means and ranges, and centres it. Summing about the first row leaves a
// constant column exactly zero.
VECTORIZED static void centre(Matrix rows, double *restrict mean, double *restrict low,
                              double *restrict high) {
    for (int i = 0; i < rows.rows; i++) {
        const double *row = mat_row(rows, i);
        for (int j = 0; j < rows.cols; j++) {
            mean[j] += row[j] - rows.data[j];
            low[j] = MIN(low[j], row[j]);
            high[j] = MAX(high[j], row[j]);
        }
    }
    for (int j = 0; j < rows.cols; j++)
        mean[j] = rows.data[j] + mean[j] / rows.rows;
    for (int i = 0; i < rows.rows; i++) {
        double *restrict row = mat_row(rows, i);
        for (int j = 0; j < rows.cols; j++)
            row[j] -= mean[j];
    }
}

// Takes in `count` rows with the given mean, whose centred Gram matrix is that of `spread`.
static void combine(Context *cx, Regression *regression, int64_t count, const double *mean,
                    Matrix spread) {
    double share = (double)count / (double)(regression->count + count);
    double weight = sqrt((double)regression->count * share);
    Matrix between = mat_uninitialized(cx, 1, spread.cols);
    for (int j = 0; j < spread.cols; j++) {
        between.data[j] = weight * (mean[j] - regression->mean[j]);
        regression->mean[j] += share * (mean[j] - regression->mean[j]);
    }
    regression->count += count;
    absorb(cx, regression->R, spread);
    absorb(cx, regression->R, between);
}

void regression_add(Context *cx, Regression *regression, Matrix rows) {
    if (mat_size(rows) == 0)
        return;
    ArenaMark mark = arena_mark(cx);
    double *mean = NEW_ARRAY(cx, double, rows.cols);
    centre(rows, mean, regression->low, regression->high);
    Matrix factor;
    bool compressed = rows.rows >= 3 * rows.cols && factor_by_gram(cx, rows, &factor);
    combine(cx, regression, rows.rows, mean, compressed ? factor : rows);
    arena_release(cx, mark);
}

void regression_merge(Context *cx, Regression *regression, const Regression *other) {
    if (other->count == 0)
        return;
    ArenaMark mark = arena_mark(cx);
    for (int j = 0; j < other->R.cols; j++) {
        regression->low[j] = MIN(regression->low[j], other->low[j]);
        regression->high[j] = MAX(regression->high[j], other->high[j]);
    }
    combine(cx, regression, other->count, other->mean, mat_copy(cx, other->R));
    arena_release(cx, mark);
}

Regression regression_select(Context *cx, const Regression *regression, const int *regressors,
                             int count) {
    Regression selected = regression_new(cx, count, regression->targets);
    selected.count = regression->count;
    ArenaMark mark = arena_mark(cx);
    Matrix columns = mat_uninitialized(cx, regression->R.rows, selected.R.cols);
    for (int j = 0; j < columns.cols; j++) {
        int source = j < count ? regressors[j] : regression->regressors + j - count;
        selected.mean[j] = regression->mean[source];
        selected.low[j] = regression->low[source];
        selected.high[j] = regression->high[source];
        for (int i = 0; i < columns.rows; i++)
            AT(columns, i, j) = AT(regression->R, i, source);
    }
    absorb(cx, selected.R, columns);
    arena_release(cx, mark);
    return selected;
}

static double centred_norm(const Regression *regression, int column) {
    return cblas_dnrm2(column + 1, regression->R.data + column, regression->R.cols);
}

// With the offset: the size that rounding errors are relative to.
static double raw_norm(const Regression *regression, int column) {
    return hypot(centred_norm(regression, column),
                 sqrt((double)regression->count) * regression->mean[column]);
}

double regression_std(const Regression *regression, int column) {
    return centred_norm(regression, column) / sqrt((double)MAX(regression->count, 1));
}

Matrix regression_factor(Context *cx, const Regression *regression, bool offset) {
    Matrix R = mat_copy(cx, regression->R);
    if (!offset) {
        Matrix mean = {1, R.cols, regression->mean};
        absorb(cx, R, mat_scaled(cx, sqrt((double)regression->count), mean));
    }
    if (!mat_is_finite(R))
        fail(cx, ERROR_NUMERICAL,
             "The values are so large that their squares overflow. Rescale them.");
    return R;
}

Matrix regression_reduced_factor(Context *cx, const Regression *regression, bool offset,
                                 bool *dependent) {
    Matrix R = regression_factor(cx, regression, offset);
    Matrix rest = mat_uninitialized(cx, 1, R.cols);
    for (int j = 0; j < regression->regressors; j++) {
        dependent[j] = AT(R, j, j) <= DEPENDENT_BELOW * raw_norm(regression, j);
        if (!dependent[j])
            continue;
        for (int i = 0; i <= j; i++)
            AT(R, i, j) = 0;
        mat_assign(rest, mat_rows(R, j, 1));
        mat_fill(mat_rows(R, j, 1), 0);
        absorb(cx, R, rest);
        AT(R, j, j) = 1;
    }
    return R;
}

// Completes an estimate from rows whose Gram matrix is that of the residuals.
static void describe_residuals(Context *cx, const Regression *regression, Matrix residuals,
                               Estimate *estimate) {
    int k = regression->regressors, m = regression->targets;
    estimate->constant = mat_zeros(cx, m, 1);
    if (estimate->offset) {
        memcpy(estimate->constant.data, regression->mean + k, m * sizeof(double));
        mat_gemm(estimate->constant, -1, estimate->coefficients, PLAIN,
                 (Matrix){k, 1, regression->mean}, PLAIN, 1);
    }
    estimate->count = regression->count;
    estimate->dof = regression->count - estimate->rank - estimate->offset;
    double per_dof = estimate->dof > 0 ? 1 / (double)estimate->dof : 0;
    estimate->W = mat_scaled(cx, per_dof, mat_mul_tn(cx, residuals, residuals));
    mat_symmetrize(estimate->W);

    double *size = NEW_ARRAY(cx, double, m), *inverse = NEW_ARRAY(cx, double, m);
    for (int j = 0; j < m; j++) {
        size[j] = raw_norm(regression, k + j);
        inverse[j] = size[j] > 0 ? 1 / size[j] : 0;
    }
    mat_rescale(residuals, NULL, inverse);
    Svd svd = linalg_svd(cx, residuals);
    int rank = 0;
    double *std = NEW_ARRAY(cx, double, m), *per_std = NEW_ARRAY(cx, double, m);
    for (; rank < m && per_dof > 0 && svd.values[rank] > NOISELESS_BELOW; rank++) {
        std[rank] = svd.values[rank] * sqrt(per_dof);
        per_std[rank] = 1 / std[rank];
    }
    estimate->whitener = mat_rows(svd.Vt, 0, rank);
    estimate->noise = mat_transpose(cx, estimate->whitener);
    mat_rescale(estimate->whitener, per_std, inverse);
    mat_rescale(estimate->noise, size, std);
}

Estimate regression_solve(Context *cx, const Regression *regression, bool offset) {
    int k = regression->regressors, m = regression->targets;
    Estimate estimate = {.offset = offset, .dependent = NEW_ARRAY(cx, bool, k)};
    Matrix R = regression_reduced_factor(cx, regression, offset, estimate.dependent);
    for (int j = 0; j < k; j++)
        estimate.rank += !estimate.dependent[j];
    estimate.root = mat_transpose(cx, mat_block(cx, R, 0, 0, k, k));
    estimate.coefficients = mat_transpose(
        cx, linalg_solve_lower(cx, estimate.root, TRANSPOSED, mat_block(cx, R, 0, k, k, m)));
    describe_residuals(cx, regression, mat_block(cx, R, k, k, m, m), &estimate);
    return estimate;
}

Estimate regression_evaluate(Context *cx, const Regression *regression, bool offset,
                             Matrix coefficients, int parameters) {
    int k = regression->regressors, m = regression->targets;
    Estimate estimate = {.coefficients = coefficients, .offset = offset, .rank = parameters};
    Matrix R = regression_factor(cx, regression, offset);
    Matrix residuals = mat_block(cx, R, 0, k, R.rows, m);
    mat_gemm(residuals, -1, mat_block(cx, R, 0, 0, R.rows, k), PLAIN, coefficients, TRANSPOSED, 1);
    describe_residuals(cx, regression, residuals, &estimate);
    return estimate;
}

bool *regression_explainers(Context *cx, const Regression *regression, bool offset, int dependent) {
    Regression earlier = *regression;
    earlier.regressors = dependent;
    earlier.targets = 1;
    earlier.R = mat_block(cx, regression->R, 0, 0, dependent + 1, dependent + 1);
    const double *weights = regression_solve(cx, &earlier, offset).coefficients.data;
    bool *explains = NEW_ARRAY(cx, bool, regression->regressors);
    for (int j = 0; j < dependent; j++)
        explains[j] =
            fabs(weights[j]) * raw_norm(regression, j) > 1e-6 * raw_norm(regression, dependent);
    return explains;
}
