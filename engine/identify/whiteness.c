#include "engine/identify/whiteness.h"

#include "engine/core/statistics.h"
#include "engine/identify/products.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum {
    FURTHER_LAGS = 20,
    MAX_CORRELATIONS = 400000,
    FEWEST_PAIRS = 10,
    MAX_TESTED_INPUTS = 400,
    ROWS_PER_TESTED_INPUT = 8,
    BLOCK_ROWS = 256,
};

// The thorough tests look at evenly spaced chunks of a long log, for about this many
// multiplications.
#define THOROUGH_WORK 4e8

// Lagrange's multiplier test of the residuals on `count` lagged inputs, given `given` regressors.
typedef struct {
    int given, count;
    Lagged *columns; // the given ones, then the tested
} InputTest;

// Sums over one part of the log. The columns of the first three run from the longest lag to 1.
typedef struct {
    Matrix products; // e[t] e[t-lag]', side by side
    Matrix weights;  // |e[t]|^2 |e[t-lag]|^2
    Matrix pairs;
    Matrix grams[2]; // of [1 columns e], for the thorough input test and the nearest
} Sums;

typedef struct {
    Predictor predictor;
    const double *centre;
    int lags;
    int64_t stride; // between the chunks that are tested thoroughly
    InputTest tests[2];
    Sums *sums;
} Pass;

static InputTest input_test(Context *cx, Lags lags, int given, int first_age, int end_age) {
    InputTest test = {given, 0, NEW_ARRAY(cx, Lagged, given + lags.p * (end_age - first_age))};
    for (int j = 0; j < given; j++)
        test.columns[j] = lags_regressor(lags, j);
    for (int age = first_age; age < end_age; age++)
        for (int column = lags.m; column < lags.m + lags.p; column++)
            if (lags_position(lags, column, age) < 0)
                test.columns[given + test.count++] = (Lagged){column, age};
    return test;
}

// An input from before the run began counts as its mean.
static void add_input_products(Context *cx, const Pass *pass, const InputTest *test,
                               const Chunk *chunk, Transitions white, Matrix gram) {
    int columns = test->given + test->count;
    Matrix block = mat_uninitialized(cx, BLOCK_ROWS, gram.rows);
    for (int first = 0; first < white.rows.rows; first += BLOCK_ROWS) {
        context_poll(cx);
        int rows = MIN(BLOCK_ROWS, white.rows.rows - first);
        for (int i = 0; i < rows; i++) {
            int t = white.at[first + i];
            double *row = mat_row(block, i);
            row[0] = 1;
            for (int j = 0; j < columns; j++) {
                Lagged at = test->columns[j];
                row[1 + j] =
                    at.age < chunk->history[t]
                        ? AT(chunk->values, t - 1 - at.age, at.column) - pass->centre[at.column]
                        : 0;
            }
            memcpy(row + 1 + columns, mat_row(white.rows, first + i),
                   white.rows.cols * sizeof *row);
        }
        cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, gram.cols, rows, 1, block.data,
                    block.cols, 1, gram.data, gram.cols);
        cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, white.rows.cols, gram.cols, rows, 1,
                    block.data + gram.cols, block.cols, block.data, block.cols, 1,
                    mat_row(gram, gram.cols), gram.cols);
    }
}

// Adds the products of the rows of `series` with those up to `lags` before, to the end of `sums`.
static void add_lagged(Context *cx, Matrix sums, Matrix series, int lags) {
    Matrix found = mat_zeros(cx, series.cols, lags * series.cols);
    products_add(found, mat_row(series, lags), series.data, series.cols, series.rows - lags);
    for (int i = 0; i < found.rows; i++)
        for (int j = 0; j < found.cols; j++)
            AT(sums, i, sums.cols - found.cols + j) += AT(found, i, j);
}

// Zeros between the series of residuals keep pairs from spanning two of them.
static void add_autocorrelations(Context *cx, const Chunk *chunk, Transitions white, int lags,
                                 const Sums *sums) {
    for (int first = 0, end; first < white.rows.rows; first = end) {
        ArenaMark mark = arena_mark(cx);
        Matrix series = mat_zeros(cx, 2 * BLOCK_ROWS + 2 * lags, white.rows.cols);
        Matrix squares = mat_zeros(cx, series.rows, 1), present = mat_zeros(cx, series.rows, 1);
        int used = 0;
        for (end = first; end < white.rows.rows && used + lags < series.rows; end++, used++) {
            int t = white.at[end];
            if (end == first || white.at[end - 1] != t - 1 || chunk->history[t] == 0)
                used += lags;
            Matrix residual = mat_rows(white.rows, end, 1);
            mat_assign(mat_rows(series, used, 1), residual);
            squares.data[used] = mat_dot(residual, residual);
            present.data[used] = 1;
        }
        add_lagged(cx, sums->products, mat_rows(series, 0, used), lags);
        add_lagged(cx, sums->weights, mat_rows(squares, 0, used), lags);
        add_lagged(cx, sums->pairs, mat_rows(present, 0, used), lags);
        arena_release(cx, mark);
        context_poll(cx);
    }
}

static void test_chunk(Context *cx, const Chunk *chunk, void *argument) {
    const Pass *pass = argument;
    const Sums *sums = &pass->sums[chunk->part];
    Transitions white = pass->predictor.residuals(cx, pass->predictor.model, chunk);
    white.rows = mat_mul_nt(cx, white.rows, pass->predictor.estimate->whitener);
    bool thorough = chunk->index % pass->stride == pass->stride / 2;
    add_autocorrelations(cx, chunk, white, thorough ? pass->lags : 1, sums);
    for (int which = !thorough; which < 2; which++)
        if (pass->tests[which].count > 0)
            add_input_products(cx, pass, &pass->tests[which], chunk, white, sums->grams[which]);
}

typedef struct {
    double value, dof;
} ChiSquare;

static double probability(ChiSquare statistic) {
    if (statistic.dof == 0)
        return NAN;
    return isfinite(statistic.value) ? stats_chi_square_tail(statistic.value, statistic.dof) : 0;
}

static ChiSquare input_statistic(const InputTest *test, Matrix gram) {
    ChiSquare statistic = {0};
    products_factor(gram, 1e-10);
    for (int j = 1 + test->given; j < gram.cols; j++)
        for (int i = gram.cols; i < gram.rows && AT(gram, j, j) > 0; i++) {
            statistic.value += AT(gram, i, j) * AT(gram, i, j);
            statistic.dof++;
        }
    return statistic;
}

// Each lag is scaled by its own sum of squares, so noise with heavy tails is not taken for
// dynamics.
static ChiSquare autocorrelation_statistic(Context *cx, const Sums *sums, int lags,
                                           ChiSquare statistic) {
    int r = sums->products.rows;
    for (int at = sums->pairs.cols - lags; at < sums->pairs.cols; at++) {
        if (sums->pairs.data[at] < FEWEST_PAIRS || sums->weights.data[at] == 0)
            continue;
        Matrix products = mat_block(cx, sums->products, 0, at * r, r, r);
        statistic.value += r * r * mat_dot(products, products) / sums->weights.data[at];
        statistic.dof += r * r;
    }
    return statistic;
}

static void describe_autocorrelation(Context *cx, const Sums *sums, Matrix noise,
                                     Whiteness *result) {
    int r = noise.cols, lags = 0, last = sums->pairs.cols - 1;
    while (lags <= last && sums->pairs.data[last - lags] >= FEWEST_PAIRS)
        lags++;
    result->autocorrelation = mat_zeros(cx, noise.rows, lags);
    result->band = NEW_ARRAY(cx, double, lags);
    for (int lag = 0; lag < lags; lag++) {
        double pairs = sums->pairs.data[last - lag];
        Matrix half = mat_mul(cx, noise, mat_block(cx, sums->products, 0, (last - lag) * r, r, r));
        for (int i = 0; i < noise.rows; i++) {
            Matrix row = mat_rows(noise, i, 1);
            double variance = mat_dot(row, row);
            AT(result->autocorrelation, i, lag) =
                variance > 0 ? mat_dot(mat_rows(half, i, 1), row) / (pairs * variance) : 0;
        }
        result->band[lag] = stats_normal_quantile(0.975) / sqrt(pairs);
    }
}

static Sums sum_parts(Context *cx, Scan scan, Pass *pass) {
    int r = pass->predictor.estimate->whitener.rows;
    pass->sums = NEW_ARRAY(cx, Sums, scan.parts);
    for (Sums *sums = pass->sums; sums < pass->sums + scan.parts; sums++) {
        *sums = (Sums){mat_zeros(cx, r, pass->lags * r), mat_zeros(cx, 1, pass->lags),
                       mat_zeros(cx, 1, pass->lags)};
        for (int which = 0; which < 2; which++) {
            int columns = 1 + pass->tests[which].given + pass->tests[which].count;
            sums->grams[which] = mat_zeros(cx, columns + r, columns);
        }
    }
    log_scan(cx, scan, test_chunk, pass);
    Sums total = pass->sums[0];
    for (const Sums *sums = pass->sums + 1; sums < pass->sums + scan.parts; sums++) {
        mat_axpy(total.products, 1, sums->products);
        mat_axpy(total.weights, 1, sums->weights);
        mat_axpy(total.pairs, 1, sums->pairs);
        for (int which = 0; which < 2; which++)
            mat_axpy(total.grams[which], 1, sums->grams[which]);
    }
    return total;
}

Whiteness whiteness_test(Context *cx, const Log *log, Predictor predictor, const double *centre) {
    Whiteness result = {true, NAN, NAN, NAN};
    int r = predictor.estimate->whitener.rows;
    if (r == 0)
        return result;
    Lags lags = predictor.lags;
    int64_t rows = predictor.estimate->count;
    int used = lags.delay + lags.inputs;
    int64_t affordable = MIN(MAX_TESTED_INPUTS, rows / ROWS_PER_TESTED_INPUT) / MAX(lags.p, 1);
    int further = (int)MAX(1, MIN(FURTHER_LAGS, affordable));
    Pass pass = {predictor, centre, FURTHER_LAGS + (lags.outputs > 1 ? lags.outputs : 0),
                 .tests = {input_test(cx, lags, lags_regressors(lags), 0, used + further)}};
    pass.lags = (int)MAX(1, MIN(MIN(pass.lags, MAX_CORRELATIONS / (r * r)), rows / 4));

    Scan scan = log_plan_scan(log, MAX(lags_history(lags), used + further), 0);
    double columns = pass.tests[0].given + pass.tests[0].count;
    double work = (double)log->rows * (columns * (columns / 2 + r) + (double)pass.lags * r * r);
    pass.stride = (int64_t)fmin((double)scan.chunks, ceil(work / THOROUGH_WORK));
    if (pass.stride > 1)
        pass.tests[1] = input_test(cx, lags, 0, used, used + 1);

    Sums sums = sum_parts(cx, scan, &pass);
    ChiSquare nearest_input = input_statistic(&pass.tests[1], sums.grams[1]);
    result.p_nearest = probability(autocorrelation_statistic(cx, &sums, 1, nearest_input));
    result.p_autocorrelation =
        probability(autocorrelation_statistic(cx, &sums, pass.lags, (ChiSquare){0}));
    result.p_inputs = probability(input_statistic(&pass.tests[0], sums.grams[0]));
    result.white = !(fmin(result.p_nearest, fmin(result.p_autocorrelation, result.p_inputs)) <
                     WHITENESS_LEVEL);
    describe_autocorrelation(cx, &sums, predictor.estimate->noise, &result);
    return result;
}

typedef struct {
    Lags lags;
    const RowMap *map;
    const Estimate *estimate;
} Fitted;

static Transitions regression_residuals(Context *cx, const void *model, const Chunk *chunk) {
    const Fitted *fitted = model;
    Matrix coefficients = fitted->estimate->coefficients;
    int m = coefficients.rows, k = coefficients.cols;
    Transitions all = {mat_uninitialized(cx, chunk->values.rows, m),
                       NEW_ARRAY(cx, int, chunk->values.rows)};
    all.rows.rows = 0;
    for (int first = chunk->lead; first < chunk->values.rows; first += BLOCK_ROWS) {
        ArenaMark mark = arena_mark(cx);
        Transitions found = lags_transitions(cx, fitted->lags, chunk, first,
                                             MIN(first + BLOCK_ROWS, chunk->values.rows));
        Matrix rows =
            fitted->map ? fitted->map->apply(cx, fitted->map->map, found.rows) : found.rows;
        Matrix residuals = mat_rows(all.rows, all.rows.rows, rows.rows);
        for (int t = 0; t < rows.rows; t++) {
            for (int i = 0; i < m; i++)
                AT(residuals, t, i) = AT(rows, t, k + i) - fitted->estimate->constant.data[i];
            all.at[all.rows.rows++] = found.at[t];
        }
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows.rows, m, k, -1, rows.data,
                    rows.cols, coefficients.data, k, 1, residuals.data, m);
        arena_release(cx, mark);
    }
    return all;
}

Whiteness whiteness_of_regression(Context *cx, const Log *log, Lags lags, const RowMap *map,
                                  const Estimate *estimate, const double *centre) {
    Fitted fitted = {lags, map, estimate};
    return whiteness_test(cx, log, (Predictor){regression_residuals, &fitted, lags, estimate},
                          centre);
}
