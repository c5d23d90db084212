#include "api/identify/request.h"

#include "api/identify/result.h"
#include "engine/identify/bootstrap.h"

#include <string.h>

static const Field library_fields[] = {
    {"polynomial", FIELD_INTEGER, "All products of up to this many columns and lags.",
     .fallback = "1", .min = 0, .max = 20},
    {"trigonometric", FIELD_INTEGER, "sin(k z) and cos(k z) of each, for k up to this.",
     .fallback = "0", .min = 0, .max = 50},
    {0},
};

const Field identify_fields[] = {
    SOURCE_FIELDS,
    {"states", FIELD_TEXT, "Columns that together are the whole state.", ONE_OR_LIST},
    {"outputs", FIELD_TEXT, "Or columns that are measured outputs.", ONE_OR_LIST},
    {"inputs", FIELD_TEXT, "Columns of inputs. A row holds those applied at its time.",
     ONE_OR_LIST},
    {"dt", FIELD_NUMBER, "The sample time, when there is no `time`.", .min = 0, .max = INFINITY,
     .open = true},
    {"method", FIELD_TEXT,
     "By default least_squares for states and formulas, lasso for a library, and auto for outputs.",
     .choices = CHOICES("auto", "least_squares", "ridge", "lasso", "arx", "ho_kalman", "n4sid",
                        "moesp", "cva", "nuclear")},
    {"offset", FIELD_BOOLEAN, "Fit a constant term.", .fallback = "true"},
    {"confidence", FIELD_NUMBER, "Of the uncertainty set. 0.95 by default.", .min = 0.5,
     .max = 0.9999},
    {"bootstrap_trials", FIELD_INTEGER,
     "By default 2000 for states and 10000 for lags, or fewer for a large fit.", .min = 1,
     .max = MAX_BOOTSTRAP_TRIALS},
    {"bootstrap_inputs", FIELD_TEXT,
     "For eps_A and eps_B: replay the logged excitation (default), or draw white inputs.",
     .choices = CHOICES("replay", "white")},
    {"lags", FIELD_INTEGER,
     "Past outputs in an ARX model or a library. Chosen from the log by default.", .min = 1,
     .max = MAX_LAGS},
    {"input_lags", FIELD_INTEGER, "Past inputs, after the delay. By default as many as `lags`.",
     .min = 1, .max = MAX_LAGS},
    {"delay", FIELD_INTEGER,
     "Rows of input delay beyond one, taken as known. Chosen along with the lags by default.",
     .min = 0, .max = MAX_LAGS},
    {"order", FIELD_INTEGER, "States of a subspace model. Chosen by default.", .min = 1,
     .max = MAX_ORDER},
    {"horizon", FIELD_INTEGER, "Its past and future horizon. Chosen by default.", .min = 2,
     .max = MAX_HORIZON},
    {"feedback", FIELD_BOOLEAN, "Whether the log was taken in closed loop. Tested for by default."},
    {"feedthrough", FIELD_BOOLEAN,
     "Whether inputs act on the outputs of their own row. Tested for by default."},
    {"refine", FIELD_BOOLEAN, "Try prediction-error refinement. By default only auto does."},
    {"penalty", FIELD_NUMBER,
     "Of ridge, lasso or nuclear, on standardised columns. Chosen by default.", .min = 0,
     .max = 1e12, .open = true},
    {"debias", FIELD_BOOLEAN, "Refit what the lasso keeps by least squares. True by default."},
    {"features", FIELD_TEXT, "Formulas over the columns, such as sin(angle) or y[-1]*u.",
     ONE_OR_LIST},
    {"library", FIELD_OBJECT, "Generated features, which follow those.", .fields = library_fields},
    {"increment", FIELD_BOOLEAN, "Fit the features to the change in the state. False by default."},
    {"linearize_at", FIELD_OBJECT,
     "{column: value}: where to linearise features. The log's mean by default."},
    {0},
};

// Which fields each kind of fit uses.
enum {
    CALIBRATED = 1 << 0,
    WITH_LAGS = 1 << 1,
    WITH_DELAY = 1 << 2,
    SUBSPACE = 1 << 3,
    CLOSED_LOOP = 1 << 4,
    PENALIZED = 1 << 5,
    SPARSE = 1 << 6,
    NONLINEAR = 1 << 7,
    BALLS = 1 << 8,
    DIRECT = 1 << 9,
};

static const struct {
    const char *field;
    int needs;
    const char *users;
} optional_fields[] = {
    {"confidence", CALIBRATED, "least_squares, ridge, arx and auto, without features"},
    {"bootstrap_trials", CALIBRATED, "least_squares, ridge, arx and auto, without features"},
    {"bootstrap_inputs", BALLS, "least_squares and ridge on `states`, without features"},
    {"lags", WITH_LAGS, "arx and lasso on `outputs`, and a `library`"},
    {"input_lags", WITH_LAGS, "arx and lasso on `outputs`, and a `library`"},
    {"delay", WITH_DELAY, "arx and lasso on `outputs`"},
    {"order", SUBSPACE, "auto, ho_kalman, n4sid, moesp, cva and nuclear on `outputs`"},
    {"horizon", SUBSPACE, "auto, ho_kalman, n4sid, moesp, cva and nuclear on `outputs`"},
    {"feedthrough", DIRECT,
     "auto, ho_kalman, n4sid, moesp, cva, nuclear and a `library` on `outputs`"},
    {"refine", SUBSPACE, "auto, ho_kalman, n4sid, moesp, cva and nuclear on `outputs`"},
    {"feedback", CLOSED_LOOP, "every method on `outputs` but nuclear"},
    {"penalty", PENALIZED, "ridge, lasso and nuclear"},
    {"debias", SPARSE, "lasso"},
    {"increment", NONLINEAR, "`features` and a `library`"},
    {"linearize_at", NONLINEAR, "`features` and a `library`"},
};

static bool is(const IdentifyRequest *request, const char *method) {
    return strcmp(request->method, method) == 0;
}

static void choose_method(Params params, IdentifyRequest *request) {
    bool library = param_has(params, "library"),
         features = library || param_has(params, "features");
    bool regression = features || request->has_states;
    if (!param_has(params, "method") ||
        (regression && strcmp(param_text(params, "method"), "auto") == 0))
        JSON_ADD(params.json, {"method", json_string(library      ? "lasso"
                                                     : regression ? "least_squares"
                                                                  : "auto")});
    request->method = param_text(params, "method");
    bool estimator = is(request, "least_squares") || is(request, "ridge");
    if (regression && !estimator && !is(request, "lasso"))
        param_fail(
            params, "method", "must be least_squares, ridge or lasso with %s.",
            features ? "features"
                     : "`states`. If the columns are not the whole state, give them as `outputs`");
    if (!regression && estimator)
        param_fail(params, "method",
                   "%s is for `states` and features. Least squares on `outputs` is arx.",
                   request->method);
    request->family = features                                     ? OF_FEATURES
                      : regression                                 ? OF_STATES
                      : is(request, "arx") || is(request, "lasso") ? OF_LAGS
                                                                   : OF_SUBSPACE;
    request->keeps_arx = is(request, "auto");
}

static int uses_of(Params params, const IdentifyRequest *request) {
    bool lasso = is(request, "lasso"), nuclear = is(request, "nuclear");
    int uses = (lasso ? SPARSE : 0) | (lasso || nuclear || is(request, "ridge") ? PENALIZED : 0);
    switch (request->family) {
    case OF_STATES:
        return uses | (lasso ? 0 : CALIBRATED | BALLS);
    case OF_LAGS:
        return uses | WITH_LAGS | WITH_DELAY | CLOSED_LOOP | (lasso ? 0 : CALIBRATED);
    case OF_SUBSPACE:
        return uses | SUBSPACE | DIRECT | (nuclear ? 0 : CLOSED_LOOP) |
               (request->keeps_arx ? CALIBRATED : 0);
    default:
        uses |= NONLINEAR;
        return param_has(params, "library") ? uses | WITH_LAGS | (request->has_states ? 0 : DIRECT)
                                            : uses;
    }
}

static void refuse_unused(Params params, const IdentifyRequest *request, int uses) {
    for (size_t i = 0; i < COUNT_OF(optional_fields); i++)
        if (param_has(params, optional_fields[i].field) && !(uses & optional_fields[i].needs))
            param_fail(params, optional_fields[i].field,
                       "is not used by this fit with %s. It is for %s.", request->method,
                       optional_fields[i].users);
    if (request->source->log.inputs == 0)
        param_refuse(params,
                     CHOICES("input_lags", "delay", "feedback", "feedthrough", "bootstrap_inputs"),
                     "needs `inputs`.");
}

static bool flag(Params params, const char *name, bool otherwise) {
    param_set_default(params, name, json_boolean(otherwise));
    return param_bool(params, name);
}

static Decision decision(Params params, const char *name) {
    return !param_has(params, name) ? DECIDE : param_bool(params, name) ? YES : NO;
}

static CalibrationSettings read_calibration(Params params, uint64_t seed) {
    param_set_default(params, "confidence", json_double(0.95));
    CalibrationSettings settings = {
        param_number(params, "confidence"), param_int_or(params, "bootstrap_trials", 0),
        param_has(params, "bootstrap_inputs") &&
            strcmp(param_text(params, "bootstrap_inputs"), "white") == 0,
        seed};
    int fewest = (int)ceil(1 / (1 - settings.confidence) - 1e-9);
    if (settings.trials > 0 && settings.trials < fewest)
        param_fail(params, "bootstrap_trials",
                   "must be at least %d to reach a confidence of %g; %d would be better.", fewest,
                   settings.confidence, bootstrap_fewest_trials(settings.confidence));
    return settings;
}

static void require_regressors(Params params, const char *field, Lags lags) {
    int regressors = lags_states(lags) + lags.p;
    if (regressors > MAX_REGRESSORS)
        fail_field(params.cx, param_path(params, field), ERROR_TOO_LARGE,
                   "Those lags of these columns make %d regressors; the limit is %d.", regressors,
                   MAX_REGRESSORS);
}

static ArxOrders read_orders(Params params, const Log *log) {
    int outputs = param_int_or(params, "lags", CHOOSE),
        inputs = param_int_or(params, "input_lags", outputs);
    int delay = param_int_or(params, "delay", inputs == CHOOSE ? CHOOSE : 0);
    require_regressors(
        params,
        param_has(params, "lags")    ? "lags"
        : param_has(params, "delay") ? "delay"
                                     : "input_lags",
        (Lags){log->outputs, log->inputs, MAX(outputs, 1), MAX(inputs, 1), MAX(delay, 0)});
    return (ArxOrders){outputs, inputs == CHOOSE ? CHOOSE : delay + inputs, delay,
                       decision(params, "feedback")};
}

static OutputSettings read_subspace(Params params, const IdentifyRequest *request) {
    const Log *log = &request->source->log;
    OutputSettings settings = {request->keeps_arx
                                   ? SUBSPACE_METHODS
                                   : param_choice(params, "method", subspace_method_names),
                               param_int_or(params, "order", 0),
                               param_int_or(params, "horizon", 0),
                               request->linear.offset,
                               flag(params, "refine", request->keeps_arx),
                               decision(params, "feedback"),
                               decision(params, "feedthrough"),
                               request->linear.penalty};
    if (settings.method == NUCLEAR && log->inputs == 0)
        param_fail(params, "inputs", "is required by nuclear, which fits an impulse response.");
    if (log_columns(log) > MAX_SUBSPACE_COLUMNS)
        fail_field(params.cx, param_path(params, "outputs"), ERROR_TOO_LARGE,
                   "With the inputs that is %d columns, and %s takes %d. Use arx or lasso.",
                   log_columns(log), request->method, MAX_SUBSPACE_COLUMNS);
    if (settings.order > outputs_largest_order(log->outputs, log->inputs))
        fail_field(params.cx, param_path(params, "order"), ERROR_TOO_LARGE,
                   "With this many columns the order can be at most %d.",
                   outputs_largest_order(log->outputs, log->inputs));
    int shortest = outputs_shortest_horizon(settings.order, log->outputs);
    if (settings.horizon > 0 && settings.horizon < shortest)
        param_fail(params, "horizon", "must be at least %d for an order of %d.", shortest,
                   settings.order);
    int horizon = MAX(settings.horizon, shortest), values = 2 * horizon * log_columns(log);
    if (values > MAX_WINDOW_VALUES || horizon > MAX_HORIZON)
        fail_field(
            params.cx, param_path(params, settings.horizon ? "horizon" : "order"), ERROR_TOO_LARGE,
            "A horizon of %d on %d columns makes windows of %d values; the limits are %d and %d.",
            horizon, log_columns(log), values, MAX_HORIZON, MAX_WINDOW_VALUES);
    return settings;
}

static double *read_point(Params params, const Log *log) {
    Matrix point = mat_filled(params.cx, 1, log_columns(log), NAN);
    if (!param_has(params, "linearize_at"))
        return point.data;
    Params given = param_object(params, "linearize_at");
    const char *name;
    json_t *value;
    json_object_foreach (given.json, name, value) {
        int column = log_find_name(log->names, point.cols, name);
        if (column < 0)
            param_fail(given, name, "is not one of the columns being fitted: %s.",
                       text_join(params.cx, log->names));
        if (!json_is_number(value))
            param_fail(given, name, "must be a number.");
        point.data[column] = json_number_value(value);
    }
    return point.data;
}

static FeatureSettings read_features(Params params, const IdentifyRequest *request) {
    const Log *log = &request->source->log;
    FeatureSettings features = {
        .increment = flag(params, "increment", false), .output_lags = 1, .input_lags = 1};
    features.formulas = param_texts(params, "features", &features.count);
    features.field = param_path(
        params, features.count > 0 || !param_has(params, "library") ? "features" : "library");
    if (param_has(params, "library")) {
        Params library = param_object(params, "library");
        features.library =
            (Library){param_int(library, "polynomial"), param_int(library, "trigonometric")};
        features.output_lags = param_int_or(
            params, "lags", request->has_states ? 1 : param_int_or(params, "input_lags", 0));
        features.input_lags = param_int_or(params, "input_lags", features.output_lags);
        features.feedthrough =
            request->has_states || log->inputs == 0 ? NO : decision(params, "feedthrough");
    }
    Lags lags =
        nonlinear_lags(&features, log, MAX(features.output_lags, 1), MAX(features.input_lags, 1));
    if (features.count + features_library_size(features.library, lags) == 0)
        fail_field(params.cx, features.field, ERROR_INVALID, "%s must give at least one feature.",
                   features.field);
    require_regressors(params, "features",
                       nonlinear_features(params.cx, &features, lags, log->names).lags);
    return features;
}

IdentifyRequest *request_read(Params params, uint64_t seed) {
    IdentifyRequest *request = NEW(params.cx, IdentifyRequest);
    request->has_states = param_has(params, "states");
    if (request->has_states && param_has(params, "outputs"))
        param_fail(params, "states", "cannot be given with `outputs`: choose one.");
    if (!request->has_states && !param_has(params, "outputs"))
        param_fail(params, "outputs",
                   "is required: name the measured columns. If they are the plant's whole state, "
                   "give them as `states`.");
    if (param_has(params, "dt") && param_has(params, "time"))
        param_fail(params, "dt", "cannot be given with `time`, which sets it.");
    request->dt = param_number_or(params, "dt", 0);
    request->source =
        source_read(params, source_columns(params, request->has_states ? "states" : "outputs"),
                    source_columns(params, "inputs"));
    choose_method(params, request);
    int uses = uses_of(params, request);
    refuse_unused(params, request, uses);

    request->linear =
        (LinearSettings){is(request, "lasso")   ? LASSO
                         : is(request, "ridge") ? RIDGE
                                                : LEAST_SQUARES,
                         param_bool(params, "offset"), param_number_or(params, "penalty", 0),
                         (uses & SPARSE) && flag(params, "debias", true)};
    if (uses & CALIBRATED)
        request->linear.calibration = read_calibration(params, seed);
    request->orders = (ArxOrders){CHOOSE, CHOOSE, CHOOSE, decision(params, "feedback")};
    if (request->family == OF_LAGS)
        request->orders = read_orders(params, &request->source->log);
    if (request->family == OF_SUBSPACE)
        request->subspace = read_subspace(params, request);
    if (request->family == OF_FEATURES) {
        request->features = read_features(params, request);
        request->point = read_point(params, &request->source->log);
    }
    return request;
}
