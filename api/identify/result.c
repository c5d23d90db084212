#include "api/identify/result.h"

#include "api/identify/features.h"
#include "engine/core/linalg.h"
#include "engine/identify/forecast.h"

enum { SHOWN_SINGULAR_VALUES = 60 };

const char *const subspace_method_names[] = {[N4SID] = "n4sid",
                                             [MOESP] = "moesp",
                                             [CVA] = "cva",
                                             [HO_KALMAN] = "ho_kalman",
                                             [NUCLEAR] = "nuclear",
                                             [WEIGHTED_HO_KALMAN] = "ho_kalman",
                                             NULL};

// Pieces

static json_t *name_model(const Subject *subject, json_t *model) {
    const Log *log = subject->log;
    return JSON_ADD(
        model, {"dt", subject->dt > 0 ? json_double(subject->dt) : json_null()},
        {subject->has_states ? "states" : "outputs", json_strings(log->names, log->outputs)},
        {"inputs", json_strings(log->names + log->outputs, log->inputs)});
}

static json_t *steady_state_gain(Context *cx, const Model *model) {
    Matrix gain, less = mat_sub(cx, mat_identity(cx, model->A.rows), model->A);
    if (model->B.cols == 0 || !linalg_try_solve(cx, less, model->B, &gain))
        return json_null();
    return json_matrix(model_has_outputs(model) ? mat_add(cx, mat_mul(cx, model->C, gain), model->D)
                                                : gain);
}

// {model, poles, spectral_radius, steady_state_gain}
static json_t *linear_model(Context *cx, const Subject *subject, const Model *model, Matrix L,
                            Matrix initial_state) {
    json_t *json = JSON_OF({"A", json_matrix(model->A)}, {"B", json_matrix(model->B)},
                           {"c", json_vector(model->c)}, {"W", json_matrix(model->W)});
    if (model_has_outputs(model))
        JSON_ADD(json, {"C", json_matrix(model->C)}, {"D", json_matrix(model->D)},
                 {"d", json_vector(model->d)}, {"V", json_matrix(model->V)},
                 {"cross", json_matrix(model->cross)}, {"L", json_matrix(L)},
                 {"initial_state", json_vector(initial_state)});
    if (model->memory.outputs > 0)
        JSON_ADD(json, {"memory", JSON_OF({"outputs", json_integer(model->memory.outputs)},
                                          {"inputs", json_integer(model->memory.inputs)})});
    Eigen poles = linalg_eigenvalues(cx, model->A);
    double radius = 0;
    for (int i = 0; i < model->A.rows; i++)
        radius = fmax(radius, hypot(poles.real[i], poles.imaginary[i]));
    return JSON_OF({"model", name_model(subject, json)},
                   {"poles", JSON_OF({"real", json_doubles(poles.real, model->A.rows)},
                                     {"imaginary", json_doubles(poles.imaginary, model->A.rows)})},
                   {"spectral_radius", json_double(radius)},
                   {"steady_state_gain", radius < 1 ? steady_state_gain(cx, model) : json_null()});
}

// The same for a regression on lags. Its state is the log's own if those are states, one step back.
static json_t *lagged_model(Context *cx, const Subject *subject, Lags lags, Matrix coefficients,
                            Matrix constant, Matrix W) {
    if (subject->has_states && lags_history(lags) == 1) {
        Model model = lags_state_model(cx, coefficients, constant, W);
        return linear_model(cx, subject, &model, (Matrix){0}, (Matrix){0});
    }
    Subject measured = *subject;
    measured.has_states = false;
    Model model = lags_output_model(cx, lags, coefficients, constant, W);
    return linear_model(cx, &measured, &model, mat_mul_nt(cx, model.A, model.C),
                        forecast_lagged_start(cx, &model, subject->log));
}

// Of the regression's columns first, first + 1, .. or, if there is a list, of those in it.
static json_t *ranges(Context *cx, const Regression *regression, const int *list, int first,
                      int count) {
    Matrix table = mat_uninitialized(cx, 4, count);
    for (int i = 0; i < count; i++) {
        int column = list ? list[first + i] : first + i;
        AT(table, 0, i) = regression->mean[column];
        AT(table, 1, i) = regression_std(regression, column);
        AT(table, 2, i) = regression->low[column];
        AT(table, 3, i) = regression->high[column];
    }
    return JSON_OF({"mean", json_doubles(mat_row(table, 0), count)},
                   {"std", json_doubles(mat_row(table, 1), count)},
                   {"min", json_doubles(mat_row(table, 2), count)},
                   {"max", json_doubles(mat_row(table, 3), count)});
}

static json_t *lagged_ranges(Context *cx, const Subject *subject, Lags lags,
                             const Regression *regression) {
    int n = lags_states(lags), *sources = NEW_ARRAY(cx, int, n + lags.p);
    Lags full = {lags.m, lags.p, lags.outputs, lags.delay + lags.inputs, 0};
    for (int i = 0; i < n + lags.p; i++) { // an input that is left out borrows from the newest kept
        Lagged entry = lags_regressor(full, i);
        sources[i] = lags_position(lags, entry.column,
                                   entry.column < lags.m ? entry.age : MAX(entry.age, lags.delay));
    }
    bool outputs = !subject->has_states || n > lags.m;
    return JSON_OF({"x", ranges(cx, regression, sources, 0, n)},
                   {"u", ranges(cx, regression, sources, n, lags.p)},
                   {"y", outputs ? ranges(cx, regression, NULL, 0, lags.m) : NULL});
}

static json_t *residual_correlation(Context *cx, const Whiteness *whiteness) {
    int count = whiteness->autocorrelation.cols, *lags = NEW_ARRAY(cx, int, count);
    for (int i = 0; i < count; i++)
        lags[i] = i + 1;
    return count == 0 ? NULL
                      : JSON_OF({"lag", json_ints(lags, count)},
                                {"values", json_matrix(whiteness->autocorrelation)},
                                {"band", json_doubles(whiteness->band, count)});
}

// The targets' spreads are those of the regression's columns from `first`.
static json_t *diagnostics(Context *cx, const Subject *subject, const Estimate *estimate,
                           const Whiteness *whiteness, const Regression *regression, int first) {
    double *fit = NEW_ARRAY(cx, double, estimate->W.rows);
    for (int i = 0; i < estimate->W.rows; i++) {
        double squares = AT(estimate->W, i, i) * (double)estimate->dof / (double)estimate->count;
        fit[i] = 100 * (1 - sqrt(squares) / regression_std(regression, first + i));
    }
    return JSON_OF(
        {"transitions", json_integer(estimate->count)}, {"dof", json_integer(estimate->dof)},
        {"gaps", json_integer(subject->gaps)}, {"offset", json_boolean(estimate->offset)},
        {"residuals_white", json_boolean(whiteness->white)},
        {"p_values", JSON_OF({"autocorrelation", json_double(whiteness->p_autocorrelation)},
                             {"inputs", json_double(whiteness->p_inputs)},
                             {"nearest", json_double(whiteness->p_nearest)})},
        {"one_step_fit", json_doubles(fit, estimate->W.rows)},
        {"residual_correlation", residual_correlation(cx, whiteness)});
}

static json_t *lags_json(Lags lags, int delay) {
    return JSON_OF({"outputs", json_integer(lags.outputs)},
                   {"inputs", json_integer(lags.p > 0 ? lags.delay + lags.inputs - delay : 0)},
                   {"delay", json_integer(delay)});
}

json_t *result_uncertainty(const Calibration *calibration) {
    if (!calibration->set.left.data)
        return NULL;
    return JSON_OF(
        {"confidence", json_double(calibration->confidence)},
        {"eps_A", json_double(calibration->set.eps_A)},
        {"eps_B", json_double(calibration->set.eps_B)},
        {"left", json_matrix(calibration->set.left)},
        {"right", json_matrix(calibration->set.right)},
        {"radius", json_double(calibration->radius)},
        {"fixed_regressor_radius", json_double(calibration->fixed_radius)},
        {"self_normalized_radius", json_double(calibration->self_normalized_radius)},
        {"calibration", json_string(calibration->simulated ? "bootstrap" : "asymptotic")},
        {"trials", json_integer(calibration->trials)});
}

// Whole results

json_t *result_of_states(Context *cx, const Subject *subject, const LinearFit *fit) {
    const Estimate *estimate = &fit->estimate;
    json_t *checks = diagnostics(cx, subject, estimate, &fit->whiteness, &fit->regression,
                                 fit->regression.regressors);
    JSON_ADD(json_object_get(checks, "p_values"),
             {"dead_time", json_double(fit->dead_time.probability)});
    return JSON_ADD(lagged_model(cx, subject, fit->lags, estimate->coefficients, estimate->constant,
                                 estimate->W),
                    {"uncertainty", result_uncertainty(&fit->calibration)},
                    {"diagnostics", JSON_ADD(checks, {"runs", json_integer(fit->runs)})},
                    {"log", lagged_ranges(cx, subject, fit->lags, &fit->regression)},
                    {"penalty", fit->penalties ? json_doubles(fit->penalties, fit->lags.m) : NULL});
}

json_t *result_of_arx(Context *cx, const Subject *subject, const Arx *arx) {
    const LinearFit *fit = &arx->fit;
    Matrix coefficients = mat_uninitialized(cx, fit->lags.m, lags_regressors(fit->lags));
    const char **terms = NEW_ARRAY(cx, const char *, coefficients.cols);
    const int *order = lags_reading_order(cx, fit->lags);
    for (int j = 0; j < coefficients.cols; j++) {
        terms[j] = lags_name(cx, fit->lags, subject->log->names, order[j]);
        for (int i = 0; i < coefficients.rows; i++)
            AT(coefficients, i, j) = AT(fit->estimate.coefficients, i, order[j]);
    }
    json_t *result = result_of_states(cx, subject, fit);
    JSON_ADD(json_object_get(json_object_get(result, "diagnostics"), "p_values"),
             {"feedthrough", json_double(arx->feedback.p_instantaneous)},
             {"feedback", json_double(arx->feedback.probability)});
    return JSON_ADD(result, {"lags", lags_json(fit->lags, arx->delay)},
                    {"equations", features_equations(cx, subject->log->names, terms, coefficients,
                                                     fit->estimate.constant, false)});
}

static json_t *selection_json(Context *cx, const OutputFit *fit) {
    const Selection *selection = &fit->selection;
    double *percent = NEW_ARRAY(cx, double, selection->count);
    for (int i = 0; i < selection->count; i++)
        percent[i] = 100 * (1 - selection->errors[i]);
    return JSON_OF({"criterion", json_string(fit->by_prediction ? "one_step" : "free_run")},
                   {"candidates", json_integer(selection->candidates)},
                   {"feedthrough", json_boolean(fit->feedthrough)},
                   {"refined", json_boolean(fit->refined)},
                   {"weighted", json_boolean(fit->method != HO_KALMAN && fit->method != NUCLEAR)},
                   {"curve", JSON_OF({"order", json_ints(selection->orders, selection->count)},
                                     {"fit", json_doubles(percent, selection->count)})});
}

json_t *result_of_outputs(Context *cx, const Subject *subject, const OutputFit *fit) {
    int n = fit->model.A.rows, m = subject->log->outputs;
    const Selection *selection = &fit->selection;
    json_t *checks = diagnostics(cx, subject, &fit->innovations, &fit->whiteness, &fit->columns, 0);
    JSON_ADD(checks, {"transitions", json_integer(fit->transitions)});
    JSON_ADD(json_object_get(checks, "p_values"),
             {"feedback", json_double(selection->feedback.probability)});
    bool nuclear = fit->method == NUCLEAR;
    return JSON_ADD(
        linear_model(cx, subject, &fit->model, fit->L, fit->initial_state),
        {"method", json_string(subspace_method_names[fit->method])}, {"order", json_integer(n)},
        {"horizon", json_integer(fit->horizon)},
        {"hankel_singular_values",
         json_doubles(fit->singular_values,
                      MIN(fit->singular_count, MAX(2 * n, SHOWN_SINGULAR_VALUES)))},
        {"held_out", JSON_OF({"rows", json_integer(selection->held_out_rows)},
                             {"fit", json_doubles(selection->free_run_fit, m)},
                             {"one_step_fit", json_doubles(selection->one_step_fit, m)})},
        {"selection", selection_json(cx, fit)}, {"diagnostics", checks},
        {"log", JSON_OF({"x", ranges(cx, &fit->states, NULL, 0, n)},
                        {"u", ranges(cx, &fit->columns, NULL, m, subject->log->inputs)},
                        {"y", ranges(cx, &fit->columns, NULL, 0, m)})},
        {"penalty", nuclear ? json_doubles(&fit->penalty, 1) : NULL},
        {"impulse_response", nuclear ? json_matrix(fit->impulse_response) : NULL});
}

static json_t *linearized_with_feedthrough(Context *cx, const Subject *subject,
                                           const FeatureFit *fit, Matrix point, Matrix slopes,
                                           Matrix constant) {
    Lags lags = fit->model.map.lags, full;
    Model model = lags_feedthrough_model(cx, lags, slopes, constant, fit->estimate.W, &full);
    Subject measured = *subject;
    measured.has_states = false;
    int n = model.A.rows, m = lags.m, *sources = NEW_ARRAY(cx, int, n + lags.p);
    for (int i = 0; i < n + lags.p; i++)
        sources[i] = lags_position(lags, lags_regressor(full, i).column, 0);
    Regression about_point = fit->linear, of_state = fit->linear;
    about_point.mean = point.data;
    Matrix state = mat_copy(cx, point);
    mat_gemm(mat_rows(state, 0, m), -1, model.D, PLAIN, mat_rows(point, sources[n], lags.p), PLAIN,
             1);
    of_state.mean = state.data;
    return JSON_ADD(
        linear_model(cx, &measured, &model, mat_mul_nt(cx, model.A, model.C), (Matrix){0}),
        {"log", JSON_OF({"x", ranges(cx, &of_state, sources, 0, n)},
                        {"u", ranges(cx, &about_point, sources, n, lags.p)},
                        {"y", ranges(cx, &about_point, NULL, 0, m)})});
}

// NULL if the model has no derivative there. The means of its `log` are the point.
static json_t *linearized(Context *cx, const Subject *subject, const FeatureFit *fit,
                          const double *row, json_t *checks) {
    Lags lags = fit->model.map.lags;
    const double *centre = linear_centre(cx, lags, &fit->linear);
    Matrix point = mat_uninitialized(cx, lags_regressors(lags), 1), slopes, constant;
    for (int j = 0; j < point.rows; j++) {
        int column = lags_regressor(lags, j).column;
        point.data[j] = isnan(row[column]) ? centre[column] : row[column];
    }
    features_linearize(cx, &fit->model, point, &slopes, &constant);
    if (!mat_is_finite(slopes) || !mat_is_finite(constant))
        return NULL;
    if (lags.delay < 0)
        return JSON_ADD(linearized_with_feedthrough(cx, subject, fit, point, slopes, constant),
                        {"diagnostics", checks});
    Regression about_point = fit->linear;
    about_point.mean = point.data;
    return JSON_ADD(lagged_model(cx, subject, lags, slopes, constant, fit->estimate.W),
                    {"diagnostics", checks},
                    {"log", lagged_ranges(cx, subject, lags, &about_point)});
}

json_t *result_of_features(Context *cx, const Subject *subject, const FeatureFit *fit,
                           const double *point) {
    const FeatureModel *model = &fit->model;
    Lags lags = model->map.lags;
    json_t *checks = diagnostics(cx, subject, &fit->estimate, &fit->whiteness, &fit->linear,
                                 fit->linear.regressors);
    JSON_ADD(checks, {"runs", json_integer(fit->runs)});
    json_t *json = JSON_ADD(features_model_json(model), {"W", json_matrix(fit->estimate.W)});
    return JSON_OF(
        {"model", name_model(subject, json)},
        {"equations", features_equations(cx, subject->log->names, model->map.texts,
                                         model->coefficients, model->constant, model->increment)},
        {"lags", lags_json(lags, lags.delay)},
        {"penalty", fit->penalties ? json_doubles(fit->penalties, lags.m) : NULL},
        {"held_out", fit->held_out_fit ? JSON_OF({"rows", json_integer(fit->held_out_rows)},
                                                 {"fit", json_doubles(fit->held_out_fit, lags.m)})
                                       : NULL},
        {"diagnostics", checks},
        {"log",
         JSON_OF({subject->has_states ? "x" : "y", ranges(cx, &fit->linear, NULL, 0, lags.m)},
                 {"u", ranges(cx, &fit->linear, NULL, fit->linear.regressors - lags.p, lags.p)})},
        {"linearized", linearized(cx, subject, fit, point, checks)});
}
