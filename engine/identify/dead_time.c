#include "engine/identify/dead_time.h"

#include "engine/core/linalg.h"
#include "engine/core/statistics.h"

#include <math.h>

enum {
    OLDEST_AGE = 300,
    AGES_AT_ONCE = 16, // so that their rows stay in the cache
    TESTED_VALUES = 1 << 15,
    FEWEST_TESTED_ROWS = 2048,
    SEARCHED_VALUES = 1 << 21, // for the best excited rows
};

#define WORK 5e7             // multiplications
#define EXPLAINED_BELOW 1e-9 // the share of a lag that is left once the regressors are taken out

// A column for each transition: an orthonormal basis of the centred regressors, and below it the
// whitened residuals. Absent if there is no noise, or too few transitions to tell.
static Matrix basis_and_residuals(Context *cx, Lags lags, Matrix transitions) {
    int k = lags_regressors(lags);
    if (transitions.rows < 2 * (transitions.cols + 1))
        return (Matrix){0};
    Regression regression = regression_new(cx, k, lags.m);
    Matrix centred = mat_transpose(cx, transitions);
    regression_add(cx, &regression, transitions);
    Estimate estimate = regression_solve(cx, &regression, true);
    if (estimate.whitener.rows == 0)
        return (Matrix){0};
    for (int j = 0; j < centred.rows; j++)
        for (int t = 0; t < centred.cols; t++)
            AT(centred, j, t) -= regression.mean[j];
    Matrix regressors = mat_rows(centred, 0, k), residuals = mat_rows(centred, k, lags.m);
    mat_gemm(residuals, -1, estimate.coefficients, PLAIN, regressors, PLAIN, 1);
    Matrix basis = linalg_solve_lower(cx, estimate.root, PLAIN, regressors);
    for (int j = 0; j < k; j++)
        if (estimate.dependent[j])
            mat_fill(mat_rows(basis, j, 1), 0);
    return mat_vstack(cx, basis, mat_mul(cx, estimate.whitener, residuals));
}

static void subtract(Matrix row, double value) {
    for (int j = 0; j < row.cols; j++)
        row.data[j] -= value;
}

// A centred row for each age. Before its run began, an input counts as held at its first value.
static Matrix older_inputs(Context *cx, const Chunk *chunk, Transitions found, int column,
                           int first_age, int ages) {
    Matrix older = mat_uninitialized(cx, ages, found.rows.rows);
    for (int j = 0; j < older.cols; j++) {
        int t = found.at[j], history = chunk->history[t];
        for (int i = 0; i < ages; i++)
            AT(older, i, j) = AT(chunk->values, t - MIN(1 + first_age + i, history), column);
    }
    Matrix weights = mat_filled(cx, 1, older.cols, 1.0 / older.cols);
    for (int i = 0; i < ages; i++) {
        Matrix row = mat_rows(older, i, 1);
        // Taking the first value out first leaves a constant input exactly zero.
        subtract(row, row.data[0]);
        subtract(row, mat_dot(row, weights));
    }
    return older;
}

static double sum_of_squares(double *values, int count) {
    return mat_dot((Matrix){1, count, values}, (Matrix){1, count, values});
}

static DeadTime scan_ages(Context *cx, const Chunk *chunk, Lags lags) {
    DeadTime best = {NAN};
    Transitions found = lags_transitions(cx, lags, chunk, 0, chunk->values.rows);
    int k = lags_regressors(lags), first_age = lags.delay + lags.inputs, longest = 0, tried = 0;
    for (int j = 0; j < found.rows.rows; j++)
        longest = MAX(longest, chunk->history[found.at[j]]);
    int ages = (int)fmin(MIN(OLDEST_AGE, longest / 2) - first_age,
                         WORK / lags.p / fmax(1, (double)mat_size(found.rows)));
    Matrix known = ages > 0 ? basis_and_residuals(cx, lags, found.rows) : (Matrix){0};
    double highest = 0;
    int groups = known.data ? (ages + AGES_AT_ONCE - 1) / AGES_AT_ONCE : 0;
    for (int group = 0; group < lags.p * groups; group++) {
        int column = lags.m + group / groups, skipped = group % groups * AGES_AT_ONCE;
        context_poll(cx);
        ArenaMark mark = arena_mark(cx);
        Matrix older = older_inputs(cx, chunk, found, column, first_age + skipped,
                                    MIN(AGES_AT_ONCE, ages - skipped));
        Matrix products = mat_mul_nt(cx, older, known);
        for (int i = 0; i < older.rows; i++) {
            double whole = sum_of_squares(mat_row(older, i), older.cols);
            double novel = whole - sum_of_squares(mat_row(products, i), k);
            if (!(novel > EXPLAINED_BELOW * whole))
                continue;
            tried++;
            double statistic = sum_of_squares(mat_row(products, i) + k, known.rows - k) / novel;
            if (statistic > highest) {
                highest = statistic;
                best.age = first_age + skipped + i;
            }
        }
        arena_release(cx, mark);
    }
    if (tried > 0) // Lagrange's multiplier test, with Bonferroni's correction
        best.probability = fmin(1, tried * stats_chi_square_tail(highest, known.rows - k));
    return best;
}

DeadTime dead_time_test(Context *cx, const Log *log, Lags lags) {
    if (lags.p == 0)
        return (DeadTime){NAN};
    ArenaMark mark = arena_mark(cx);
    int columns = log_columns(log);
    Log searched = log_slice(log, 0, MIN(log->rows, SEARCHED_VALUES / columns));
    Log excerpt = log_excerpt(cx, &searched, MAX(FEWEST_TESTED_ROWS, TESTED_VALUES / columns));
    Chunk chunk = log_chunk(cx, &excerpt, 0, excerpt.rows);
    DeadTime found = scan_ages(cx, &chunk, lags);
    arena_release(cx, mark);
    return found;
}
