#include "engine/identify/arx.h"

#include "engine/core/linalg.h"

#include <math.h>

enum { SEARCHED_LAGS = 20, ROWS_PER_REGRESSOR = 8, SEARCHED_REGRESSORS = 300 };

// Residuals below this share of an output's spread are rounding, and all equally good.
#define EXACT_BELOW 1e-10
// A dead time is taken in on less evidence than rejects a model: missing one is the greater harm.
#define SUSPECT_BELOW 0.01

// One regression on the longest lags, of which every candidate is a selection.
typedef struct {
    Lags widest;
    int fewest_inputs; // lags of them
    Regression regression;
    bool offset;
    Matrix misfit; // log det of the residuals' Gram matrix, by output lags and input lags, less one
} Search;

// The most lags that leave enough transitions, and at least half of them.
static int affordable_lags(Context *cx, const Log *log, int delay) {
    const int64_t *counts = log_count_histories(cx, log, SEARCHED_LAGS + delay);
    int columns = log_columns(log),
        lags = MAX(1, MIN(SEARCHED_LAGS, SEARCHED_REGRESSORS / columns));
    while (lags > 1 && (counts[0] < (int64_t)ROWS_PER_REGRESSOR * lags * columns ||
                        2 * counts[lags + delay] < counts[1 + delay]))
        lags--;
    return lags;
}

// The regression on `outputs` lags of y, then on u lag by lag from `newest` to `oldest`, which may
// run either way.
static Regression select_lags(Context *cx, Lags lags, const Regression *regression, int outputs,
                              int newest, int oldest, int *positions) {
    int count = 0, step = oldest >= newest ? 1 : -1;
    for (; count < lags.m * outputs; count++)
        positions[count] = count;
    for (int age = newest; age != oldest + step; age += step)
        for (int j = 0; j < lags.p; j++)
            positions[count++] = lags_position(lags, lags.m + j, age);
    return regression_select(cx, regression, positions, count);
}

// The misfits as the last `count` - 1 groups of p regressors come in, one group at a time.
static void nested_misfits(Context *cx, const Regression *regression, bool offset, int p, int count,
                           double *out) {
    int k = regression->regressors, m = regression->targets;
    Matrix R = regression_reduced_factor(cx, regression, offset, NEW_ARRAY(cx, bool, k));
    double *inverse = NEW_ARRAY(cx, double, m);
    for (int j = 0; j < m; j++)
        inverse[j] = 1 / fmax(regression_std(regression, k + j), 1e-150);
    for (int i = 0; i < count; i++) {
        int used = k - (count - 1 - i) * p;
        Matrix residuals = mat_block(cx, R, used, k, k + m - used, m);
        mat_rescale(residuals, NULL, inverse);
        const double *values = linalg_singular_values(cx, residuals);
        out[i] = 0;
        for (int j = 0; j < m; j++)
            out[i] += 2 * log(fmax(values[j] / sqrt((double)regression->count), EXACT_BELOW));
    }
}

static Search search_lags(Context *cx, const Log *log, Lags widest, int fewest_inputs,
                          bool offset) {
    Search search = {widest, fewest_inputs, lags_regress(cx, log, widest, NULL, NULL), offset,
                     mat_zeros(cx, widest.outputs, widest.inputs)};
    int *positions = NEW_ARRAY(cx, int, lags_regressors(widest));
    for (int outputs = 1; outputs <= widest.outputs && search.regression.count > 0; outputs++) {
        ArenaMark mark = arena_mark(cx);
        Regression selected = select_lags(cx, widest, &search.regression, outputs, widest.delay,
                                          widest.delay + widest.inputs - 1, positions);
        nested_misfits(cx, &selected, offset, widest.p, widest.inputs,
                       mat_row(search.misfit, outputs - 1));
        arena_release(cx, mark);
    }
    return search;
}

static double hannan_quinn_price(int64_t rows) {
    return 2 * log(log(fmax((double)rows, 16)));
}

// The lags with the least misfit when each coefficient costs `price`. A plant's predictor has as
// many lags of its inputs as of its outputs. A step test barely shows the later ones, and dropping
// them for that would leave them out of the confidence set.
static Lags best_lags(const Search *search, ArxOrders orders, double price) {
    Lags best = search->widest, lags = best;
    double lowest = INFINITY;
    for (lags.outputs = orders.output_lags == CHOOSE ? 1 : best.outputs;
         lags.outputs <= search->widest.outputs; lags.outputs++)
        for (lags.inputs = MIN(MAX(lags.outputs, search->fewest_inputs), search->widest.inputs);
             lags.inputs <= search->widest.inputs; lags.inputs++) {
            double score = (double)search->regression.count *
                               AT(search->misfit, lags.outputs - 1, lags.inputs - 1) +
                           price * lags.m * lags_regressors(lags);
            if (score < lowest) {
                lowest = score;
                best = lags;
            }
        }
    return best;
}

static int best_delay(Context *cx, const LinearFit *fit) {
    Lags lags = fit->lags;
    Regression oldest_first = select_lags(cx, lags, &fit->regression, lags.outputs, lags.inputs - 1,
                                          0, NEW_ARRAY(cx, int, lags_regressors(lags)));
    double *misfits = NEW_ARRAY(cx, double, lags.inputs), lowest = INFINITY;
    nested_misfits(cx, &oldest_first, fit->estimate.offset, lags.p, lags.inputs, misfits);
    int64_t rows = fit->regression.count;
    int best = 0;
    for (int kept = 1; kept <= lags.inputs; kept++) {
        double score =
            (double)rows * misfits[kept - 1] + hannan_quinn_price(rows) * lags.m * lags.p * kept;
        if (score < lowest) {
            lowest = score;
            best = lags.inputs - kept;
        }
    }
    return best;
}

// Refits without the delayed inputs. The noise stays that of the full fit, which the set rests on.
static void impose_delay(Context *cx, Arx *arx) {
    LinearFit *fit = &arx->fit;
    int *positions = NEW_ARRAY(cx, int, lags_regressors(fit->lags));
    Regression selected = select_lags(cx, fit->lags, &fit->regression, fit->lags.outputs,
                                      arx->delay, fit->lags.inputs - 1, positions);
    Estimate delayed = regression_solve(cx, &selected, fit->estimate.offset);
    Matrix coefficients = mat_zeros(cx, fit->lags.m, lags_regressors(fit->lags));
    for (int i = 0; i < coefficients.rows; i++)
        for (int j = 0; j < selected.regressors; j++)
            AT(coefficients, i, positions[j]) = AT(delayed.coefficients, i, j);
    fit->estimate.coefficients = coefficients;
    fit->estimate.constant = delayed.constant;
}

typedef struct {
    const Log *log;
    const LinearSettings *settings;
    Lags lags;
    LinearFit fit;
} Attempt;

static void attempt_fit(Context *cx, void *argument) {
    Attempt *attempt = argument;
    attempt->fit = linear_fit(cx, attempt->log, attempt->lags, attempt->settings);
}

static LinearFit fit_best(Context *cx, const Log *log, Lags widest, int fewest_inputs,
                          ArxOrders orders, const LinearSettings *settings) {
    Search search = search_lags(cx, log, widest, fewest_inputs, settings->offset);
    Lags tried = best_lags(&search, orders, hannan_quinn_price(search.regression.count));
    LinearFit first = linear_fit(cx, log, tried, settings);
    const double prices[] = {2, 0}; // Akaike's, and none
    for (size_t i = 0; i < COUNT_OF(prices) && !first.whiteness.white; i++) {
        Attempt longer = {log, settings, best_lags(&search, orders, prices[i])};
        if (lags_regressors(longer.lags) <= lags_regressors(tried))
            continue;
        if (context_attempt(cx, attempt_fit, &longer) && longer.fit.whiteness.white)
            return longer.fit;
        tried = longer.lags;
    }
    return first;
}

typedef struct {
    const Log *log;
    const LinearSettings *settings;
    ArxOrders orders;
    Lags widest;
    int fewest_inputs;
    LinearFit fit;
} Reach;

static void attempt_reach(Context *cx, void *argument) {
    Reach *reach = argument;
    reach->fit = fit_best(cx, reach->log, reach->widest, reach->fewest_inputs, reach->orders,
                          reach->settings);
}

// The best fit among `widest`. If that lacks a dead time, one that reaches it and passes instead.
static LinearFit fit_with_dead_time(Context *cx, const Log *log, Lags widest, ArxOrders orders,
                                    const LinearSettings *settings) {
    bool chosen = orders.input_lags == CHOOSE;
    LinearFit first = fit_best(cx, log, widest, chosen ? 1 : widest.inputs, orders, settings);
    if (!chosen || !(first.dead_time.probability < SUSPECT_BELOW))
        return first;
    Reach reach = {log, settings, orders, widest, first.dead_time.age + 1 - widest.delay};
    reach.widest.inputs = MIN(reach.fewest_inputs + widest.inputs, MAX_LAGS - widest.delay);
    int regressors = lags_regressors(reach.widest);
    bool affordable = reach.fewest_inputs <= reach.widest.inputs &&
                      regressors <= SEARCHED_REGRESSORS &&
                      first.regression.count >= (int64_t)ROWS_PER_REGRESSOR / 2 * regressors;
    return affordable && context_attempt(cx, attempt_reach, &reach) && reach.fit.whiteness.white
               ? reach.fit
               : first;
}

Arx arx_fit(Context *cx, const Log *log, ArxOrders orders, const LinearSettings *settings) {
    if (log->inputs == 0)
        orders = (ArxOrders){orders.output_lags, 1, 0};
    Arx arx = {.delay = MAX(orders.delay, 0), .feedback = {NAN, NAN, NAN}};
    bool searching = orders.output_lags == CHOOSE || orders.input_lags == CHOOSE;
    int most = searching ? affordable_lags(cx, log, arx.delay) : 0;
    Lags widest = {log->outputs, log->inputs,
                   orders.output_lags == CHOOSE ? most : orders.output_lags,
                   orders.input_lags == CHOOSE ? most : orders.input_lags - arx.delay, arx.delay};
    bool least_squares = settings->estimator == LEAST_SQUARES;
    arx.fit = searching && least_squares ? fit_with_dead_time(cx, log, widest, orders, settings)
                                         : linear_fit(cx, log, widest, settings);
    if (orders.delay == CHOOSE && least_squares)
        arx.delay = best_delay(cx, &arx.fit);
    if (arx.delay > arx.fit.lags.delay)
        impose_delay(cx, &arx);

    if (log->inputs > 0 && orders.feedback != YES && arx.fit.estimate.noise.cols > 0)
        arx.feedback = feedback_test(cx, log);
    bool open_loop = orders.feedback == NO || arx.feedback.probability >= WHITENESS_LEVEL;
    if (open_loop && arx.feedback.p_instantaneous < WHITENESS_LEVEL)
        arx.fit.whiteness.white = false;
    return arx;
}

void arx_calibrate(Context *cx, const Log *log, Arx *arx, const LinearSettings *settings) {
    LinearFit *fit = &arx->fit, full = *fit;
    if (arx->delay == fit->lags.delay) {
        linear_calibrate(cx, log, fit, settings);
        return;
    }
    // The set is centred on the delayed fit. The step to it is orthogonal to that fit's own error.
    full.estimate = regression_solve(cx, &fit->regression, settings->offset);
    linear_calibrate(cx, log, &full, settings);
    fit->calibration = full.calibration;
    if (fit->calibration.set.left.data)
        calibrate_resize(&fit->calibration,
                         fit->calibration.radius +
                             calibrate_distance(cx, &full.estimate, fit->estimate.coefficients));
}
