#include "engine/identify/nonlinear.h"

#include "engine/core/pool.h"
#include "engine/identify/forecast.h"

#include <math.h>

enum { SEARCHED_LAGS = 10, SEARCHED_FEATURES = 500, SEARCHED_ROWS = 16384 };

#define TRAINING_SHARE 0.75
#define MARGIN 1.05 // by which more lags must lower the error

Lags nonlinear_lags(const FeatureSettings *features, const Log *log, int outputs, int inputs) {
    int feedthrough = features->feedthrough == YES;
    return (Lags){log->outputs, log->inputs, outputs, inputs + feedthrough, -feedthrough};
}

FeatureMap nonlinear_features(Context *cx, const FeatureSettings *features, Lags lags,
                              const char *const *names) {
    double size = features->count + features_library_size(features->library, lags);
    if (size > MAX_FEATURES)
        fail_field(cx, features->field, ERROR_TOO_LARGE,
                   "That makes %.0f features; the limit is %d. Lower the degree or the lags.", size,
                   MAX_FEATURES);
    const char **texts = NEW_ARRAY(cx, const char *, (int)size + 1);
    for (int i = 0; i < features->count; i++)
        texts[i] = features->formulas[i];
    features_library(cx, features->library, lags, names, texts + features->count);
    return features_compile(cx, texts, (int)size, names, lags.m, lags.p, features->field);
}

static Matrix feature_rows(Context *cx, const void *argument, Matrix transitions) {
    const FeatureModel *model = argument;
    int count = model->map.count, m = model->map.lags.m, k = transitions.cols - m;
    Matrix rows = mat_uninitialized(cx, transitions.rows, count + m);
    features_evaluate(cx, &model->map, transitions, rows);
    for (int t = 0; t < rows.rows; t++)
        for (int i = 0; i < m; i++)
            AT(rows, t, count + i) =
                AT(transitions, t, k + i) - (model->increment ? AT(transitions, t, i) : 0);
    if (mat_is_finite(rows))
        return rows;
    size_t at = 0;
    while (isfinite(rows.data[at]))
        at++;
    fail(cx, ERROR_NUMERICAL,
         "The feature %.200s is undefined or overflows on some rows of the log. Guard it, as in "
         "sqrt(max(x, 0)), or rescale the columns.",
         model->map.texts[MIN(count - 1, (int)(at % rows.cols))]);
}

static void estimate(Context *cx, const Log *log, const LinearSettings *settings, FeatureFit *fit) {
    FeatureModel *model = &fit->model;
    RowMap map = {model->map.count, feature_rows, model};
    Regression regression = lags_regress(cx, log, model->map.lags, &map, &fit->runs);
    fit->estimate = linear_estimate(cx, &regression, model->map.texts, settings, &fit->penalties);
    model->coefficients = fit->estimate.coefficients;
    model->constant = fit->estimate.constant;
}

typedef struct {
    Log excerpt;
    int64_t split;
    const FeatureSettings *features;
    const LinearSettings *settings;
    Matrix held_out_fits; // a row for each count of lags
    double errors[SEARCHED_LAGS];
} LagSearch;

typedef struct {
    LagSearch *search;
    int index;
} LagTrial;

static void try_lags(Context *cx, void *argument) {
    const LagTrial *trial = argument;
    LagSearch *search = trial->search;
    const Log *log = &search->excerpt;
    Lags lags = nonlinear_lags(search->features, log, trial->index + 1, trial->index + 1);
    FeatureFit fit = {{nonlinear_features(cx, search->features, lags, log->names),
                       .increment = search->features->increment}};
    Log training = log_slice(log, 0, search->split),
        rest = log_slice(log, search->split, log->rows);
    estimate(cx, &training, search->settings, &fit);
    Forecaster forecaster = forecaster_of_features(&fit.model);
    const double *on_training = forecast(cx, &forecaster, &training, 0, NULL).fit;
    const double *on_rest = forecast(cx, &forecaster, &rest, 0, NULL).fit;
    double error = 0;
    for (int i = 0; i < log->outputs; i++) {
        AT(search->held_out_fits, trial->index, i) = on_rest[i];
        error += 200 - on_training[i] - on_rest[i];
    }
    search->errors[trial->index] = isfinite(error) ? fmax(error, 1e-5) : INFINITY;
}

static void attempt_lags(Context *cx, size_t index, void *argument) {
    LagSearch *search = argument;
    // The slowest goes first.
    LagTrial trial = {search, search->held_out_fits.rows - 1 - (int)index};
    search->errors[trial.index] = INFINITY;
    context_attempt(cx, try_lags, &trial);
}

static int choose_lags(Context *cx, const Log *log, const FeatureSettings *features,
                       const LinearSettings *settings, FeatureFit *fit) {
    LagSearch search = {log_excerpt(cx, log, SEARCHED_ROWS), 0, features, settings};
    search.split = (int64_t)(TRAINING_SHARE * (double)search.excerpt.rows);
    int most = 1, chosen = 0;
    for (; most < SEARCHED_LAGS; most++) {
        Lags more = nonlinear_lags(features, log, most + 1, most + 1);
        double size = features->count + features_library_size(features->library, more);
        if (size > SEARCHED_FEATURES || 2 * size > (double)search.split)
            break;
    }
    search.held_out_fits = mat_filled(cx, most, log->outputs, NAN);
    parallel_for(cx, most, attempt_lags, &search);
    for (int i = 1; i < most; i++)
        if (search.errors[i] * MARGIN < search.errors[chosen])
            i = ++chosen;
    fit->held_out_fit = mat_row(search.held_out_fits, chosen);
    fit->held_out_rows = search.excerpt.rows - search.split;
    return chosen + 1;
}

FeatureFit nonlinear_fit(Context *cx, const Log *log, const FeatureSettings *features,
                         const LinearSettings *settings) {
    FeatureFit fit = {.model.increment = features->increment};
    FeatureSettings decided = *features;
    if (decided.feedthrough == DECIDE) {
        Feedback feedback = feedback_test(cx, log);
        decided.feedthrough =
            feedback.p_instantaneous < WHITENESS_LEVEL && !feedback_matters(feedback) ? YES : NO;
    }
    if (decided.output_lags == 0) {
        decided.output_lags = decided.input_lags = choose_lags(cx, log, &decided, settings, &fit);
        context_progress(cx, 0.6);
    }
    fit.model.map = nonlinear_features(
        cx, &decided, nonlinear_lags(&decided, log, decided.output_lags, decided.input_lags),
        log->names);
    Lags lags = fit.model.map.lags;
    estimate(cx, log, settings, &fit);
    fit.linear = lags_regress(cx, log, lags, NULL, NULL);
    RowMap map = {fit.model.map.count, feature_rows, &fit.model};
    fit.whiteness = whiteness_of_regression(cx, log, lags, &map, &fit.estimate,
                                            linear_centre(cx, lags, &fit.linear));
    return fit;
}
