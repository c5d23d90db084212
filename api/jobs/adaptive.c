// The `adaptive` job: trials of a learner that controls, or predicts, a plant that it does not
// know.
#include "api/band.h"
#include "api/job.h"
#include "api/online/settings.h"
#include "engine/control/lyapunov.h"
#include "engine/core/linalg.h"

enum { MAX_SIZE = 100, MAX_HISTORY = 400 };
enum { STRATEGY_DRC = ADAPTIVE_KNOWN_B + 1, STRATEGY_PREDICTION };

static const char *const strategies[] = {ADAPTIVE_STRATEGIES, "drc", "prediction", NULL};

static const Field params[] = {
    MODEL_FIELD,
    {"strategy", FIELD_TEXT, "top_up for a measured state, and drc for outputs, by default.",
     .choices = strategies},
    {"horizon", FIELD_INTEGER, "Steps after the warm-up.", .fallback = "10000", .min = 1,
     .max = 1e9},
    {"trials", FIELD_INTEGER, "Independent runs.", .fallback = "100", .min = 1, .max = 100000},
    ADAPTIVE_FIELDS,
    {"lags", FIELD_INTEGER, "drc: Markov parameters to estimate. prediction: past steps to use.",
     .min = 1, .max = MAX_HISTORY},
    {"order", FIELD_INTEGER, "drc: past values of nature's y that an input depends on.", .min = 1,
     .max = MAX_HISTORY},
    {"step_size", FIELD_NUMBER, "drc: the size of the gradient steps, against the curvature.",
     .min = 0, .max = 1000, .open = true},
    {0},
};

static const Field curve_fields[] = {
    {"steps", FIELD_INTEGER, "Since the warm-up.", LIST},
    {"regret", FIELD_OBJECT, "Up to then.", .fields = band_fields},
    {"model_error", FIELD_OBJECT, "Of the estimate then in use.", .fields = band_fields},
    {0},
};

static const Field result[] = {
    {"strategy", FIELD_TEXT, "The strategy used."},
    {"regret", FIELD_OBJECT, "The cost above the optimal controller's or filter's, at the horizon.",
     .fields = band_point_fields},
    {"model_error", FIELD_OBJECT,
     "Frobenius norm, in [A B], the Markov parameters or the predictor's coefficients.",
     .fields = band_point_fields},
    {"cost", FIELD_OBJECT, "The true cost per step of the last gain, about its equilibrium.",
     .fields = band_point_fields},
    {"optimal_cost", FIELD_NUMBER, "The least such cost; for prediction, the least squared error."},
    {"fallback_share", FIELD_NUMBER, "Of trials in which the state ran away at least once."},
    {"diverged", FIELD_INTEGER, "Trials that overflowed. Their regret counts as infinite."},
    {"samples", FIELD_NUMBER, "Steps in one trial, with the warm-up."},
    {"curve", FIELD_OBJECT, "Percentiles over trials.", .fields = curve_fields},
    {0},
};

typedef struct {
    int strategy;
    Model truth;
    TrialPlan plan;
    AdaptiveSettings adaptive;
    OutputLearning output;
} Study;

// Each returns the seconds that one trial takes, roughly.

static double prepare_state_feedback(Params given, const Plant *plant, Study *study) {
    Context *cx = given.cx;
    if (model_has_outputs(&plant->model))
        param_fail(given, "strategy",
                   "needs a measured state. With outputs use drc or prediction.");
    model_require_inputs(given, "model", plant);
    param_refuse(given, CHOICES("lags", "order", "step_size"), "applies only to output models.");
    if (study->strategy != ADAPTIVE_ROBUST && study->strategy != ADAPTIVE_OPTIMISM)
        param_refuse(given, CHOICES("confidence"), "applies only to robust and optimism.");
    AdaptiveSetup setup = online_read_adaptive(given, plant, study->strategy);
    AdaptiveSettings *settings = &study->adaptive;
    Model *truth = &study->truth;
    *settings = setup.settings;
    settings->B = truth->B;
    settings->trust_initial_gain = true;
    if (!lyapunov_is_stable(cx, model_closed_loop(cx, truth->A, truth->B, settings->initial_gain)))
        param_fail(given, "initial_gain",
                   "must stabilise the model under u = -K x. An lqr job gives such a gain.");

    truth->c = mat_sub(cx, truth->c, setup.x);
    mat_gemm(truth->c, 1, mat_hstack(cx, truth->A, truth->B), PLAIN,
             mat_vstack(cx, setup.x, setup.u), PLAIN, 1);
    bool drifts = mat_max_abs(truth->c) > 1e-12 * mat_max_abs(setup.x);
    param_set_default(given, "offset", json_boolean(drifts));
    settings->offset = param_bool(given, "offset");
    if (drifts && !settings->offset)
        param_fail(given, "offset",
                   "must be true: the model does not rest at the operating point.");

    RowLayout row = adaptive_layout(settings);
    double steps = (double)study->plan.horizon + settings->warmup;
    double epochs = 10 * log(steps) + 10 * (1 - settings->forgetting) * steps;
    double solves = study->strategy == ADAPTIVE_ROBUST     ? 30
                    : study->strategy == ADAPTIVE_OPTIMISM ? 8
                                                           : 2;
    return steps * (5e-9 + 2e-10 * row.width * row.width) +
           epochs * solves * model_riccati_seconds(row.n, row.p);
}

static int read_response_settings(Params given, const Plant *plant, double radius, Study *study) {
    const Model *model = &plant->model;
    OutputLearning *settings = &study->output;
    model_require_inputs(given, "model", plant);
    if (radius >= 1)
        param_fail(given, "model", "must be stable for drc, but has a pole of size %g.", radius);
    if (mat_max_abs(model->D) > 0)
        param_fail(given, "model", "must have D = 0 for drc, whose input uses the present output.");
    model_read_weights(given, plant);
    if (!model_weighs_outputs(given, plant))
        param_fail(given, "Q", "must weigh the outputs: the learner never sees the state.");
    settings->Q = param_weight(given, "Q", model->C.rows, SEMIDEFINITE);
    settings->R = param_weight(given, "R", model->B.cols, DEFINITE);

    // Long enough for the response to fall to 1 / sqrt(horizon).
    double settling = model->A.rows - 0.5 * log((double)study->plan.horizon) / log(radius);
    int most = MIN(100, MAX_HISTORY / MAX(model->B.cols, model->C.rows));
    param_set_default(given, "lags", json_integer((int)fmin(ceil(settling), most)));
    param_set_default(given, "order", json_integer(MIN(param_int(given, "lags"), MIN(most, 12))));
    param_set_default(given, "step_size", json_integer(2));
    settings->order = param_int(given, "order");
    if (settings->order * model->C.rows > MAX_HISTORY)
        param_fail(given, "order", "times the outputs may be at most %d.", MAX_HISTORY);
    settings->step_size = param_number(given, "step_size");
    return param_int(given, "lags") * model->B.cols;
}

static double prepare_outputs(Params given, const Plant *plant, Study *study) {
    const Model *model = &plant->model;
    OutputLearning *settings = &study->output;
    if (!model_has_outputs(model))
        param_fail(given, "strategy", "needs a model with outputs. Give C and V.");
    param_refuse(given,
                 CHOICES("S", "initial_gain", "operating_point", "offset", "input_limits",
                         "exploration", "confidence", "forgetting"),
                 "applies only to a model whose state is measured.");
    int p = model->B.cols, m = model->C.rows, regressors, warmup;
    double radius = linalg_spectral_radius(given.cx, model->A),
           horizon = (double)study->plan.horizon;
    if (study->strategy == STRATEGY_DRC) {
        regressors = read_response_settings(given, plant, radius, study);
        warmup = 10 * MAX(regressors, (int)sqrt(horizon));
    } else {
        param_refuse(given, CHOICES("Q", "R", "order", "step_size"), "has no part in prediction.");
        if (radius > 1 + 1e-6)
            param_fail(given, "model", "grows without bound: it has a pole of size %g.", radius);
        int lags = MIN((int)ceil(1.5 * log(horizon + 1)), (MAX_HISTORY - p) / (m + p));
        param_set_default(given, "lags", json_integer(lags));
        regressors = p + param_int(given, "lags") * (m + p);
        warmup = 4 * regressors;
    }
    settings->lags = param_int(given, "lags");
    if (regressors > MAX_HISTORY)
        param_fail(given, "lags", "makes %d regressors; the limit is %d.", regressors, MAX_HISTORY);
    settings->input_std = online_usual_dither(given.cx, plant, (Limits){0});
    settings->warmup = online_read_warmup(given, warmup, &settings->input_std);
    if (study->strategy == STRATEGY_DRC && settings->warmup < 2 * regressors + m)
        param_fail(param_object(given, "warmup"), "steps",
                   "must be at least %d, to estimate %d Markov parameters.", 2 * regressors + m,
                   settings->lags);
    double products = study->strategy == STRATEGY_DRC ? 4.0 * regressors * settings->order * m
                                                      : 0.5 * regressors * regressors;
    return (horizon + settings->warmup) * (2e-8 + 2e-10 * (products + (double)mat_size(model->A)));
}

static void *prepare(Job *job, Demand *demand) {
    Params given = job->params;
    Plant plant = model_read(given, "model");
    int size = plant.model.A.rows + plant.model.B.cols + plant.model.C.rows;
    if (size > MAX_SIZE)
        fail_field(job->cx, param_path(given, "model"), ERROR_TOO_LARGE,
                   "adaptive takes up to %d states, inputs and outputs together.", MAX_SIZE);
    param_set_default(given, "strategy",
                      json_string(model_has_outputs(&plant.model) ? "drc" : "top_up"));
    Study *study = NEW(job->cx, Study);
    study->strategy = param_choice(given, "strategy", strategies);
    study->truth = plant.model;
    study->plan = (TrialPlan){param_int(given, "trials"), param_int64(given, "horizon"), job->seed};
    double seconds = study->strategy >= STRATEGY_DRC ? prepare_outputs(given, &plant, study)
                                                     : prepare_state_feedback(given, &plant, study);
    demand->seconds = seconds * MAX(study->plan.trials, QUAD);
    demand->bytes = 3000.0 * study->plan.trials + 3e7;
    return study;
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    const Study *study = prepared;
    const Model *truth = &study->truth;
    TrialRecord record = study->strategy == STRATEGY_DRC
                             ? trials_disturbance_response(cx, truth, &study->output, study->plan)
                         : study->strategy == STRATEGY_PREDICTION
                             ? trials_prediction(cx, truth, &study->output, study->plan)
                             : trials_adaptive(cx, truth, &study->adaptive, study->plan);
    int last = record.points - 1, fell_back = 0, diverged = 0;
    for (int trial = 0; trial < study->plan.trials; trial++) {
        fell_back += record.fallbacks[trial] > 0;
        diverged += !isfinite(AT(record.regret, trial, last));
    }
    json_t *curve = JSON_OF({"steps", online_steps_json(record.steps, record.points)},
                            {"regret", band_json(stats_band(cx, record.regret))},
                            {"model_error", band_json(stats_band(cx, record.model_error))});
    int warmup = study->strategy >= STRATEGY_DRC ? study->output.warmup : study->adaptive.warmup;
    return JSON_OF(
        {"strategy", json_string(strategies[study->strategy])},
        {"regret", band_point_json(cx, record.regret, last)},
        {"model_error", band_point_json(cx, record.model_error, last)},
        {"cost", record.final_cost.data ? band_point_json(cx, record.final_cost, 0) : NULL},
        {"optimal_cost", json_double(record.optimal_cost)},
        {"fallback_share", json_double((double)fell_back / study->plan.trials)},
        {"diverged", json_integer(diverged)},
        {"samples", json_integer(study->plan.horizon + warmup)}, {"curve", curve});
}

const JobType adaptive_job = {
    .name = "adaptive",
    .summary =
        "Simulate a learner that controls a plant while it estimates it, and measure regret.",
    .params = params,
    .result = result,
    .example = "{\"model\": {\"A\": [[0.9, 0.3], [0, 0.9]], \"B\": [0, 0.3]}, \"horizon\": 1000}",
    .prepare = prepare,
    .run = run,
    .score = "regret.median",
    .lower_is_better = true,
    .samples = "samples",
};
