// plan: how many samples an experiment needs, why, and an input that needs fewer.
#include "api/control/model.h"
#include "api/job.h"
#include "engine/core/linalg.h"
#include "engine/identify/bootstrap.h"
#include "engine/identify/multisine.h"
#include "engine/identify/theory.h"

#define RUN_GROWTH 10.0 // of an unstable plant's state in a run of the default length

static const Field params[] = {
    MODEL_FIELD,
    {"target_error", FIELD_NUMBER, "The error allowed in A and in B, in the spectral norm.",
     .min = 0, .max = INFINITY, .open = true},
    {"target_cost", FIELD_NUMBER,
     "Or the cost allowed above the optimum: 0.05 for 5%. With neither, the target is a "
     "certificate.",
     .min = 0, .max = INFINITY, .open = true},
    {"confidence", FIELD_NUMBER, "The probability of meeting the target.", .fallback = "0.95",
     .min = 0.5, .max = 0.999},
    Q_FIELD,
    R_FIELD,
    S_FIELD,
    {"input_std", FIELD_MATRIX,
     "Of each input's excitation, which sets the power limit. As logged, or 1."},
    {"K", FIELD_MATRIX, "A gain to run the experiment under: u = -K x + excitation."},
    {"trajectory_length", FIELD_INTEGER,
     "Steps in each run, from rest. One run by default, unless the loop is unstable.", .min = 2,
     .max = 10000},
    {"period", FIELD_INTEGER,
     "Of the multisine, in steps. By default it resolves the slowest mode.", .min = 8,
     .max = MAX_MULTISINE_PERIOD},
    {0},
};

static const Field allowance_fields[] = {
    {"error", FIELD_NUMBER,
     "The error in A and B that the theorem allows, with the noise scaled to one."},
    {"samples", FIELD_NUMBER, "The samples that bring the confidence ellipsoid within it."},
    {0},
};

static const Field bound_fields[] = {
    {"scalar", FIELD_NUMBER, "Samples by Mania's Theorem 3.2.4, for one state and no input."},
    {"ellipsoid", FIELD_NUMBER, "Samples by the self-normalised confidence ellipsoid."},
    {"robust", FIELD_OBJECT, "By Theorem 4.1.8, for a robust controller.",
     .fields = allowance_fields},
    {"certainty_equivalent", FIELD_OBJECT, "By Theorem 4.2.1.", .fields = allowance_fields},
    {0},
};

static const Field gramian_fields[] = {
    {"input", FIELD_MATRIX, "The covariance of [x; u] that the excitation causes."},
    {"noise", FIELD_MATRIX, "That which the noise causes."},
    {"least", FIELD_NUMBER, "The least eigenvalue of their sum."},
    {"least_excited", FIELD_NUMBER, "Its direction in [x; u].", LIST},
    {0},
};

static const Field spectrum_fields[] = {
    {"frequency", FIELD_NUMBER, "Cycles per step.", LIST},
    {"amplitude", FIELD_MATRIX, "A row for each input."},
    {0},
};

static const Field input_fields[] = {
    {"signal", FIELD_MATRIX,
     "One period, a row for each step. Repeat it, about the operating point."},
    {"peak", FIELD_NUMBER, "The largest magnitude of each input.", LIST},
    {"spectrum", FIELD_OBJECT, "Its sines, as a curve.", .fields = spectrum_fields},
    {"least", FIELD_NUMBER, "The least eigenvalue of the steady covariance of [x; u] under it."},
    {"gain", FIELD_NUMBER, "That over the same under white noise of equal power."},
    {"samples", FIELD_NUMBER, "The transitions that meet the target with it, in one run."},
    {0},
};

static const Field result[] = {
    {"target", FIELD_TEXT, "What was planned for.",
     .choices = CHOICES("error", "cost", "certificate")},
    {"samples", FIELD_NUMBER,
     "Transitions needed under white noise, by simulation; null past 1e15."},
    {"trajectories", FIELD_NUMBER, "The runs that they make."},
    {"eps_A", FIELD_NUMBER, "The error in A to expect with them, at that confidence."},
    {"eps_B", FIELD_NUMBER, "The same for B."},
    {"bounds", FIELD_OBJECT, "What theory guarantees to be enough; null where it does not apply.",
     .fields = bound_fields},
    {"gramians", FIELD_OBJECT, "Averaged over a run of white noise.", .fields = gramian_fields},
    {"snr", FIELD_NUMBER,
     "The least excitation over the largest noise variance. Samples go as its inverse."},
    {"input", FIELD_OBJECT, "A multisine of the same power, if the loop is stable.",
     .fields = input_fields},
    {0},
};

typedef struct {
    Setup setup;
    Target target;
    int period;
} Request;

// The plant whose state a log would give: the model itself, or the ARX model kept beside it.
static Plant read_plant(Params given) {
    Plant plant = model_read(given, "model");
    if (plant.identified && param_has(plant.fit, "arx"))
        plant = model_read_fit(param_object(plant.fit, "arx"));
    const Model *model = &plant.model;
    if (model_has_outputs(model) && model->memory.outputs == 0)
        param_fail(given, "model",
                   "must have a measured or a lagged state. Identify it with `states`, or with the "
                   "method arx.");
    if (model->A.rows + model->B.cols > MAX_PLAN_REGRESSORS)
        fail_field(given.cx, param_path(given, "model"), ERROR_TOO_LARGE,
                   "The model has %d states and inputs; the limit for a plan is %d.",
                   model->A.rows + model->B.cols, MAX_PLAN_REGRESSORS);
    if (mat_max_abs(model->W) == 0)
        param_fail(given, "model",
                   "has no noise, so a handful of samples identify it exactly. Give W.");
    return plant;
}

static Target read_target(const Job *job, const Plant *plant) {
    Params given = job->params;
    Target target = {TARGET_CERTIFICATE, 1, param_number(given, "confidence"), .seed = job->seed};
    if (param_has(given, "target_error")) {
        param_refuse(given, CHOICES("target_cost", "Q", "R", "S"),
                     "cannot be given with `target_error`.");
        target.kind = TARGET_ERROR;
        target.value = param_number(given, "target_error");
        return target;
    }
    if (plant->model.B.cols == 0)
        param_fail(given, "target_error", "is required for a plant without inputs.");
    if (param_has(given, "target_cost")) {
        target.kind = TARGET_COST;
        target.value = param_number(given, "target_cost");
    }
    target.weights = model_read_weights(given, plant);
    return target;
}

static Matrix read_input_std(Params given, const Plant *plant) {
    int p = plant->model.B.cols;
    if (p == 0) {
        param_refuse(given, CHOICES("input_std", "K", "period"), "needs a plant with inputs.");
        return mat_zeros(given.cx, 0, 1);
    }
    param_set_default(given, "input_std",
                      plant->u.std.data ? json_vector(plant->u.std) : json_integer(1));
    Matrix std = param_vector(given, "input_std", p);
    for (int j = 0; j < p; j++)
        if (std.data[j] <= 0)
            param_fail(given, "input_std", "must be positive.");
    return std;
}

static void *prepare(Job *job, Demand *demand) {
    Params given = job->params;
    Plant plant = read_plant(given);
    const Model *model = &plant.model;
    int n = model->A.rows, p = model->B.cols;
    Request *request = NEW(job->cx, Request);
    Matrix input_std = read_input_std(given, &plant);
    request->setup =
        (Setup){model->A,
                model->B,
                model->W,
                param_has(given, "K") ? param_matrix(given, "K", p, n) : mat_zeros(job->cx, p, n),
                input_std,
                param_int_or(given, "trajectory_length", 0)};
    request->target = read_target(job, &plant);
    request->period = param_int_or(given, "period", 0);
    if (request->period > 0 && request->period < 2 * (n + p) + 1)
        param_fail(given, "period", "must be at least %d to excite every direction.",
                   2 * (n + p) + 1);
    double trials = fmax(400, bootstrap_fewest_trials(request->target.confidence));
    double solves = request->target.kind == TARGET_ERROR ? 0 : fmax(trials, 2000);
    demand->seconds = 12 * (2e-10 * trials * bootstrap_work(n, p, n, 2000) +
                            solves * model_riccati_seconds(n, p));
    demand->bytes = 8 * (trials * n + 2.0 * MAX_MULTISINE_PERIOD * (p + 4) + 1000 * n) * (n + p);
    return request;
}

static json_t *allowance_json(Allowance allowance) {
    return isnan(allowance.error) ? json_null()
                                  : JSON_OF({"error", json_double(allowance.error)},
                                            {"samples", json_double(allowance.samples)});
}

static json_t *bounds_json(Theory theory) {
    return JSON_OF({"scalar", json_double(theory.scalar_samples)},
                   {"ellipsoid", json_double(theory.ellipsoid_samples)},
                   {"robust", allowance_json(theory.robust)},
                   {"certainty_equivalent", allowance_json(theory.certainty_equivalent)});
}

static json_t *input_json(Context *cx, const Request *request) {
    Setup setup = request->setup;
    int period = request->period ? request->period : multisine_default_period(cx, &setup);
    Multisine multisine;
    if (!multisine_design(cx, &setup, period, &multisine))
        return json_null();
    setup.run_length = 0;
    setup.signal = multisine.signal;
    setup.steady = multisine.steady;
    double samples = plan_samples(cx, &setup, &request->target).samples;

    mat_rescale(multisine.signal, NULL, setup.input_std.data);
    mat_rescale(multisine.amplitudes, setup.input_std.data, NULL);
    Matrix peak = mat_zeros(cx, setup.B.cols, 1),
           frequency = mat_zeros(cx, multisine.amplitudes.cols, 1);
    for (int j = 0; j < peak.rows; j++)
        peak.data[j] = mat_max_abs(mat_block(cx, multisine.signal, 0, j, period, 1));
    for (int f = 0; f < frequency.rows; f++)
        frequency.data[f] = (f + 1.0) / period;
    return JSON_OF({"signal", json_matrix(multisine.signal)}, {"peak", json_vector(peak)},
                   {"spectrum", JSON_OF({"frequency", json_vector(frequency)},
                                        {"amplitude", json_matrix(multisine.amplitudes)})},
                   {"least", json_double(multisine.least)},
                   {"gain", json_double(multisine.least / multisine.least_under_white)},
                   {"samples", json_double(samples)});
}

static json_t *run(Job *job, void *prepared) {
    static const char *const targets[] = {"error", "cost", "certificate"};
    Context *cx = job->cx;
    Request *request = prepared;
    Setup *setup = &request->setup;
    double radius = linalg_spectral_radius(cx, model_closed_loop(cx, setup->A, setup->B, setup->K));
    if (setup->run_length == 0 && radius > 1 + 1e-6)
        setup->run_length = (int)fmin(1000, fmax(setup->A.rows + 2, log(RUN_GROWTH) / log(radius)));
    Need need = plan_samples(cx, setup, &request->target);
    context_progress(cx, 0.5);

    Gramians gramians = plan_gramians(cx, setup, fmin(need.samples, MAX_PLAN_SAMPLES));
    SymmetricEigen excitation =
        linalg_symmetric_eigen(cx, mat_add(cx, gramians.input, gramians.noise));
    double length = setup->run_length ? setup->run_length : need.samples;
    return JSON_OF(
        {"target", json_string(targets[request->target.kind])},
        {"samples", json_double(need.samples)},
        {"trajectories", json_double(need.samples / length)}, {"eps_A", json_double(need.eps_A)},
        {"eps_B", json_double(need.eps_B)},
        {"bounds", bounds_json(theory_bounds(cx, setup, &request->target))},
        {"gramians",
         JSON_OF({"input", json_matrix(gramians.input)}, {"noise", json_matrix(gramians.noise)},
                 {"least", json_double(excitation.values[0])},
                 {"least_excited",
                  json_vector(mat_block(cx, excitation.vectors, 0, 0, gramians.input.rows, 1))})},
        {"snr", json_double(excitation.values[0] / linalg_spectral_norm(cx, setup->W))},
        {"input", input_json(cx, request)});
}

const JobType plan_job = {
    .name = "plan",
    .summary =
        "Finds how many samples reach an error, a cost or a certificate, and designs an input.",
    .params = params,
    .result = result,
    .example = "{\"model\": {\"A\": [[0.9, 0.2], [0, 0.7]], \"B\": [0, 0.3], \"W\": 0.01}, "
               "\"target_error\": 0.02}",
    .prepare = prepare,
    .run = run,
};
