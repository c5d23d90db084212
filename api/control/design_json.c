// The lqr job's result.
#include "api/control/design.h"

#include "engine/control/margins.h"

enum { MAX_CHECKED_POLES = 100 };

static const double FRAGILE = 0.2; // a disk margin that deserves a warning

static const Field integral_fields[] = {
    {"measurements", FIELD_TEXT, "Those whose errors are summed: z[t+1] = z + (y - y0).", LIST},
    {"K", FIELD_MATRIX, "The gain on those sums: u gains -K z."},
    {"time", FIELD_NUMBER, "The time constant, in steps, that their weight aims at."},
    {0},
};

static const Field estimator_fields[] = {
    {"form", FIELD_TEXT, "Whether u[t] uses y[t].", .choices = CHOICES("current", "predictor")},
    {"filter_gain", FIELD_MATRIX, "x[t|t] = x + filter_gain e, for the innovation e."},
    {"predictor_gain", FIELD_MATRIX, "x[t+1] = A x + B u + c + predictor_gain e."},
    {"covariance", FIELD_MATRIX, "Of the error of x, the prediction."},
    {0},
};

static const Field response_fields[] = {
    {"x", FIELD_MATRIX, "The state's response to a disturbance, one matrix per step.", LIST},
    {"u", FIELD_MATRIX, "The inputs' response.", LIST},
    {0},
};

static const Field saturation_fields[] = {
    {"headroom", FIELD_NUMBER, "Per input: from the operating point to the nearer limit.", LIST},
    {"state_range", FIELD_NUMBER,
     "Per state: how far it alone may stray before an input saturates.", LIST},
    {"safe_range", FIELD_NUMBER,
     "Per state: how far it alone may start, for no input to saturate later either.", LIST},
    {"input_std", FIELD_NUMBER, "Per input: its standard deviation under the model's noise.", LIST},
    {"share", FIELD_NUMBER, "Per input: the share of steps at which that would pass a limit.",
     LIST},
    {0},
};

const Field design_result_fields[] = {
    {"method", FIELD_TEXT, "The method that gave the controller.", .choices = design_methods + 1},
    {"fit", FIELD_TEXT, "The member of the identify result that was designed for.",
     .choices = CHOICES("model", "arx")},
    {"law", FIELD_TEXT, "How to apply the result."},
    {"measurements", FIELD_TEXT, "Names of what the controller reads.", LIST},
    {"inputs", FIELD_TEXT, "Names of what it sets.", LIST},
    {"K", FIELD_MATRIX, "The gain on the state. For `sls` and a finite horizon, the first one."},
    {"P", FIELD_MATRIX, "Its cost-to-go on the model, over the state and then any integrators."},
    {"cost", FIELD_NUMBER, "Average cost per step on the model, from the operating point."},
    {"spectral_radius", FIELD_NUMBER, "Of the closed loop on the model."},
    {"poles", FIELD_OBJECT, "Of that loop.", .fields = regulator_poles_fields},
    {"dt", FIELD_NUMBER, "The sample time, if the model has one."},
    {"operating_point", FIELD_OBJECT, "The equilibrium that is held.",
     .fields = regulator_point_fields},
    {"extrapolates", FIELD_BOOLEAN, "That point lies outside the range of the log."},
    {"controller", FIELD_OBJECT, "The whole controller, if it is dynamic.",
     .fields = regulator_controller_fields},
    {"integral", FIELD_OBJECT, "The integral action.", .fields = integral_fields},
    {"estimator", FIELD_OBJECT, "The Kalman filter, if the state is estimated.",
     .fields = estimator_fields},
    {"gains", FIELD_MATRIX, "For a finite horizon: u[t] = u0 - gains[t] (x[t] - x0).", LIST},
    {"fir_length", FIELD_INTEGER, "For `sls`: the length of the response."},
    {"response", FIELD_OBJECT, "For `sls`: the closed loop's response.", .fields = response_fields},
    {"input_limits", FIELD_OBJECT, "As requested.", .fields = regulator_limits_fields},
    {"saturation", FIELD_OBJECT, "The region in which no limit acts, and so the certificate holds.",
     .fields = saturation_fields},
    {"certificate", FIELD_OBJECT, "What is proved about the real plant.",
     .fields = certificate_fields},
    {"warnings", FIELD_TEXT, "What to know before running it.", LIST},
    {0},
};

static json_t *matrices_json(const Matrix *matrices, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_matrix(matrices[i]));
    return list;
}

static const char *law_of(const Design *design) {
    bool at_zero = mat_max_abs(design->point.x) == 0 && mat_max_abs(design->point.u) == 0;
    if (design->task->horizon > 0)
        return at_zero ? "u[t] = -gains[t] x[t]" : "u[t] = u0 - gains[t] (x[t] - x0)";
    if (design->realization.regulator.controller.A.rows > 0)
        return "u = u0 + C s + D (y - y0); s[t+1] = A s + B (y - y0)";
    return at_zero ? "u = -K x" : "u = u0 - K (x - x0)";
}

static json_t *integral_json(Context *cx, const Design *design) {
    Matrix tracked = design->servo.tracked, K = design->K;
    const char *const *names = model_measurement_names(&design->task->plant);
    const char **summed = NEW_ARRAY(cx, const char *, tracked.rows);
    for (int i = 0; i < tracked.rows; i++)
        for (int j = 0; j < tracked.cols; j++)
            if (AT(tracked, i, j) != 0)
                summed[i] = names[j];
    return JSON_OF(
        {"measurements", json_strings(summed, (size_t)tracked.rows)},
        {"K", json_matrix(mat_block(cx, K, 0, K.cols - tracked.rows, K.rows, tracked.rows))},
        {"time", json_double(design->servo.integral_time)});
}

static json_t *estimator_json(const Design *design) {
    const Kalman *kalman = &design->kalman;
    return JSON_OF({"form", json_string(design->task->predictor ? "predictor" : "current")},
                   {"filter_gain", json_matrix(kalman->filter_gain)},
                   {"predictor_gain", json_matrix(kalman->predictor_gain)},
                   {"covariance", json_matrix(kalman->covariance)});
}

// Warns of each value that the log never reached, and returns whether there was one.
static bool leaves_log(Context *cx, Matrix values, Logged log, const char *const *names,
                       json_t *warnings) {
    bool outside = false;
    for (int i = 0; log.min.data && i < values.rows; i++) {
        double low = log.min.data[i], high = log.max.data[i], value = values.data[i];
        if (value >= low && value <= high)
            continue;
        outside = true;
        json_array_append_new(
            warnings,
            json_printf(cx,
                        "The operating point has \"%s\" = %.6g, outside the logged range [%.6g, "
                        "%.6g]. The data cannot show that the plant is still linear there.",
                        names[i], value, low, high));
    }
    return outside;
}

// A fitted model is never exact, and without a certificate only the margin shows what that may do.
static void warn_if_fragile(Context *cx, const Design *design, json_t *warnings) {
    const Model *model = design->servo.model;
    if (!design->task->plant.identified || !design->certificate.reason || design->pole_count == 0 ||
        design->pole_count > MAX_CHECKED_POLES)
        return;
    Loop loop = loop_close(cx, model, design->realization.regulator.controller);
    double disk = margins_joint_disk(cx, &loop, design->task->weights.R);
    if (disk < FRAGILE)
        json_array_append_new(
            warnings, json_printf(cx,
                                  "The loop is fragile: its disk margin is %.2g, so an error of "
                                  "about %.2g%% in the plant's response may destabilise it. Raise "
                                  "R, and see what evaluate says, before running it.",
                                  disk, 100 * disk));
}

// Saturation

static Matrix state_range(Context *cx, const Design *design, Matrix headroom) {
    int steps = MAX(design->task->horizon, 1);
    const Matrix *gains = design->task->horizon > 0 ? design->schedule.gains : &design->K;
    Matrix range = mat_filled(cx, design->servo.model->A.rows, 1, INFINITY);
    for (int t = 0; t < steps; t++)
        for (int i = 0; i < headroom.rows; i++)
            for (int j = 0; j < range.rows; j++)
                range.data[j] = fmin(range.data[j], headroom.data[i] / fabs(AT(gains[t], i, j)));
    return range;
}

// x'Px never rises without noise, so the loop stays inside the largest such ellipsoid that fits
// between the limits. With a certificate's P that holds for every plant in the set.
static Matrix safe_range(Context *cx, const Design *design, Matrix headroom) {
    Matrix P = design->certificate.P.data ? design->certificate.P : design->P, K = design->K;
    Matrix divided = model_divide(cx, K, P), reach = mat_mul_nt(cx, divided, K);
    if (mat_norm(model_closed_loop(cx, K, divided, P)) > 1e-6 * mat_norm(K))
        return (Matrix){0}; // some state moves an input but costs nothing, so P says nothing of it
    double level = INFINITY;
    for (int i = 0; i < K.rows; i++)
        level = fmin(level, headroom.data[i] * headroom.data[i] / fabs(AT(reach, i, i)));
    Matrix range = mat_uninitialized(cx, design->servo.model->A.rows, 1);
    for (int j = 0; j < range.rows; j++)
        range.data[j] = sqrt(level / fabs(AT(P, j, j)));
    return range;
}

static json_t *saturation_json(Context *cx, const Design *design, json_t *warnings) {
    Limits limits = design->task->goal.limits;
    Matrix below = mat_sub(cx, design->point.u, limits.min),
           above = mat_sub(cx, limits.max, design->point.u);
    Matrix headroom = mat_zeros(cx, below.rows, 1);
    for (int i = 0; i < headroom.rows; i++)
        headroom.data[i] = fmax(fmin(below.data[i], above.data[i]), 0);
    json_t *saturation = JSON_OF({"headroom", json_vector(headroom)},
                                 {"state_range", json_vector(state_range(cx, design, headroom))});
    if (design->task->horizon > 0)
        return saturation;
    if (design->P.data && !model_needs_filter(design->servo.model))
        JSON_ADD(saturation, {"safe_range", json_vector(safe_range(cx, design, headroom))});
    Matrix std = design_input_std(cx, design);
    Matrix share = regulator_share_past(cx, limits, design->point.u, std);
    for (int i = 0; i < share.rows; i++)
        if (share.data[i] > CERTIFICATE_SATURATED_SHARE)
            json_array_append_new(
                warnings, json_printf(cx,
                                      "Noise alone would take \"%s\" past a limit at %.0f%% of "
                                      "steps. The cost describes the loop without limits; a larger "
                                      "R keeps it inside them.",
                                      design->task->plant.inputs[i], 100 * share.data[i]));
    return JSON_ADD(saturation, {"input_std", json_vector(std)}, {"share", json_vector(share)});
}

json_t *design_json(Context *cx, const Design *design) {
    const Plant *plant = &design->task->plant;
    const Model *model = &plant->model;
    const Regulator *regulator = &design->realization.regulator;
    const Sls *sls = &design->sls;
    int p = model->B.cols, horizon = design->task->horizon;
    const char *const *measurements = model_measurement_names(plant);
    json_t *warnings = json_array();
    bool extrapolates =
        leaves_log(cx, design->point.y, model_logged_measurements(plant), measurements, warnings);
    extrapolates |= leaves_log(cx, design->point.u, plant->u, plant->inputs, warnings);
    warn_if_fragile(cx, design, warnings);
    return JSON_OF(
        {"method", json_string(design_methods[design->method])},
        {"law", json_string(law_of(design))},
        {"measurements", json_strings(measurements, (size_t)model_measurements(model))},
        {"inputs", json_strings(plant->inputs, (size_t)p)},
        {"K", json_matrix(mat_block(cx, design->K, 0, 0, p, model->A.rows))},
        {"P", json_matrix(design->P)}, {"cost", json_double(design->cost)},
        {"spectral_radius", json_double(design->spectral_radius)},
        {"poles",
         design->pole_count > 0 ? regulator_poles_json(design->poles, design->pole_count) : NULL},
        {"dt", model->dt > 0 ? json_double(model->dt) : json_null()},
        {"operating_point", regulator_point_json(design->point)},
        {"extrapolates", json_boolean(extrapolates)},
        {"controller",
         regulator->controller.A.rows > 0 ? regulator_controller_json(regulator) : NULL},
        {"integral", design->servo.tracked.rows > 0 ? integral_json(cx, design) : NULL},
        {"estimator", design->kalman.covariance.data ? estimator_json(design) : NULL},
        {"gains", horizon > 0 ? matrices_json(design->schedule.gains, horizon) : NULL},
        {"fir_length", sls->length > 0 ? json_integer(sls->length) : NULL},
        {"response", sls->length > 0 ? JSON_OF({"x", matrices_json(sls->x, sls->length)},
                                               {"u", matrices_json(sls->u, sls->length)})
                                     : NULL},
        {"input_limits", regulator_limits_json(regulator->limits)},
        {"saturation", regulator->limits.min.data ? saturation_json(cx, design, warnings) : NULL},
        {"certificate", certificate_json(&design->certificate)}, {"warnings", warnings});
}
