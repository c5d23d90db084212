#include "engine/identify/linear.h"

#include "engine/identify/penalized.h"

#include <inttypes.h>
#include <math.h>

enum { FEWEST_PENALIZED_ROWS = 5, NAMED_COLUMNS = 8 };

void linear_require_full_rank(Context *cx, const Regression *regression, const Estimate *estimate,
                              const char *const *names) {
    int dependent = 0;
    while (dependent < regression->regressors && !estimate->dependent[dependent])
        dependent++;
    if (dependent == regression->regressors)
        return;
    const bool *explains = regression_explainers(cx, regression, estimate->offset, dependent);
    const char *list = "";
    for (int j = 0, named = 0; j < dependent && named <= NAMED_COLUMNS; j++)
        if (explains[j])
            list = arena_printf(cx, "%s%s%.40s", list, *list ? ", " : "",
                                named++ < NAMED_COLUMNS ? names[j] : "...");
    if (!*list)
        fail(
            cx, ERROR_NOT_IDENTIFIABLE,
            "%.60s never changes, so the log cannot show its effect. Leave it out, or record a log "
            "in which it varies.",
            names[dependent]);
    fail(cx, ERROR_NOT_IDENTIFIABLE,
         "%.60s is an exact linear function of %s, so the log cannot tell their effects apart. If "
         "it "
         "is an input under feedback, record a log with noise added to it; otherwise leave it out.",
         names[dependent], list);
}

static int64_t fewest_rows(const Regression *regression, const LinearSettings *settings) {
    // The noise covariance needs more degrees of freedom than it has rows.
    return regression->regressors + settings->offset + regression->targets + 1;
}

static void require_rows(Context *cx, const Regression *regression,
                         const LinearSettings *settings) {
    bool penalized = settings->estimator != LEAST_SQUARES;
    int64_t needed = penalized ? FEWEST_PENALIZED_ROWS : fewest_rows(regression, settings);
    if (regression->count < needed)
        fail(cx, ERROR_NOT_IDENTIFIABLE,
             "The log has %" PRId64 " usable transitions, and this model needs at least %" PRId64
             ". A transition needs consecutive rows of one run with no missing cell. Record more "
             "rows, or fit a smaller model.",
             regression->count, needed);
}

Estimate linear_estimate(Context *cx, const Regression *regression, const char *const *names,
                         const LinearSettings *settings, double **penalties) {
    require_rows(cx, regression, settings);
    if (settings->estimator == LEAST_SQUARES) {
        Estimate estimate = regression_solve(cx, regression, settings->offset);
        if (names)
            linear_require_full_rank(cx, regression, &estimate, names);
        return estimate;
    }
    Penalized found = settings->estimator == RIDGE
                          ? penalized_ridge(cx, regression, settings->offset, settings->penalty)
                          : penalized_lasso(cx, regression, settings->offset, settings->penalty,
                                            settings->debias);
    *penalties = found.penalties;
    return found.estimate;
}

double *linear_centre(Context *cx, Lags lags, const Regression *regression) {
    double *centre = NEW_ARRAY(cx, double, lags.m + lags.p);
    for (int column = 0; column < lags.m + lags.p; column++)
        centre[column] =
            regression->mean[lags_position(lags, column, column < lags.m ? 0 : lags.delay)];
    return centre;
}

// Without noise, several outputs can have more lags between them than the plant has states. The
// spare ones are then dependent, and the fit is exact without them.
static bool has_only_spare_lags(Lags lags, const Estimate *estimate) {

    for (int j = 0; j < lags_regressors(lags); j++)
        if (estimate->dependent[j] && (j < lags.m || j >= lags_regressors(lags) - lags.p))
            return false;
    return estimate->noise.cols == 0;
}

LinearFit linear_fit(Context *cx, const Log *log, Lags lags, const LinearSettings *settings) {
    LinearFit fit = {lags};
    fit.regression = lags_regress(cx, log, lags, NULL, &fit.runs);
    fit.estimate = linear_estimate(cx, &fit.regression, NULL, settings, &fit.penalties);
    int k = lags_regressors(lags);
    if (settings->estimator == LEAST_SQUARES && fit.estimate.rank < k &&
        !has_only_spare_lags(lags, &fit.estimate)) {
        const char **names = NEW_ARRAY(cx, const char *, k);
        for (int j = 0; j < k; j++)
            names[j] = lags_name(cx, lags, log->names, j);
        linear_require_full_rank(cx, &fit.regression, &fit.estimate, names);
    }
    fit.whiteness = whiteness_of_regression(cx, log, lags, NULL, &fit.estimate,
                                            linear_centre(cx, lags, &fit.regression));
    fit.dead_time = dead_time_test(cx, log, lags);
    fit.whiteness.white &= !(fit.dead_time.probability < WHITENESS_LEVEL);
    return fit;
}

void linear_calibrate(Context *cx, const Log *log, LinearFit *fit, const LinearSettings *settings) {
    const Regression *regression = &fit->regression;
    if (settings->estimator == LASSO || regression->count < fewest_rows(regression, settings))
        return;
    bool ridge = settings->estimator == RIDGE;
    Estimate unbiased = ridge ? regression_solve(cx, regression, settings->offset) : fit->estimate;
    // Shrinking a direction that has no noise would put the truth outside any set of this shape.
    if (unbiased.rank < regression->regressors || (ridge && unbiased.noise.cols < fit->lags.m))
        return;
    LeastSquares least_squares = {log, fit->lags, regression, &unbiased, fit->runs};
    fit->calibration = calibrate(cx, least_squares, settings->calibration);
    if (ridge) { // the set about the ridge estimate that holds all of the unbiased one
        double distance = calibrate_distance(cx, &unbiased, fit->estimate.coefficients);
        calibrate_resize(&fit->calibration, pow(sqrt(fit->calibration.radius) + sqrt(distance), 2));
    }
}
