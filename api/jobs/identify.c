// identify: a model of a plant from its log, and how far that model can be trusted.
#include "api/identify/request.h"
#include "api/identify/result.h"
#include "api/job.h"
#include "engine/core/pool.h"
#include "engine/identify/bootstrap.h"

// Rough rates on one core.
#define SECONDS_PER_VALUE 1e-8
#define SECONDS_PER_PRODUCT 1.5e-10

static double regression_products(const IdentifyRequest *request, double regressors) {
    const Log *log = &request->source->log;
    double size = regressors + log->outputs, rows = (double)log->rows;
    double products = 2 * (rows + 10 * size) * size * size + 4e8 * fmin(1, rows * size / 2e5);
    const CalibrationSettings *settings = &request->linear.calibration;
    if (settings->confidence == 0)
        return products;
    Lags lags = {log->outputs, log->inputs, MAX(1, (int)regressors / log_columns(log))};
    lags.inputs = lags.outputs;
    int trials = settings->trials ? settings->trials
                                  : calibrate_default_trials(lags, log->rows, settings->confidence);
    bool simulated = !calibrate_is_long(log->rows, (int)regressors);
    return products +
           2.0 * trials * bootstrap_work(lags_states(lags), lags.p, lags.m, simulated ? rows : 0);
}

static double subspace_products(const IdentifyRequest *request, double window) {
    const Log *log = &request->source->log;
    const OutputSettings *settings = &request->subspace;
    double order = settings->order ? settings->order : 8, rows = (double)log->rows;
    double per_row = 400 + log->outputs * pow(order * (log->inputs + 2), 2);
    double candidates =
        (settings->order ? 1 : 10) * (settings->horizon ? 1 : 5) * (request->keeps_arx ? 4 : 1);
    return (candidates + 20) * fmin(rows, 16384) * per_row +
           rows * (per_row + window * log_columns(log)) +
           (settings->method == NUCLEAR ? 2000 : 5) * window * window * window;
}

static void *prepare(Job *job, Demand *demand) {
    IdentifyRequest *request = request_read(job->params, job->seed);
    const Log *log = &request->source->log;
    double columns = log_columns(log), size = columns, products = 0;
    if (request->family == OF_FEATURES) {
        const FeatureSettings *features = &request->features;
        Lags lags = {log->outputs, log->inputs, features->output_lags, features->input_lags};
        size =
            lags.outputs ? features->count + features_library_size(features->library, lags) : 500;
    } else if (request->family == OF_LAGS || request->keeps_arx) {
        int lags = MAX(request->orders.output_lags, request->orders.input_lags);
        size = lags > 0 ? lags * columns
                        : fmax(columns, fmin(20 * columns, fmin(300, (double)log->rows / 8)));
    }
    if (request->family != OF_SUBSPACE || request->keeps_arx)
        products = regression_products(request, size);
    if (request->family == OF_SUBSPACE) {
        int horizon = request->subspace.horizon;
        double window = horizon ? 2 * horizon * columns : fmin(60 * columns, MAX_WINDOW_VALUES);
        products += subspace_products(request, window);
        double unknowns = MAX(request->subspace.order, 8) * (1 + columns);
        size = fmax(fmax(size, window), unknowns * sqrt(log->outputs / 12.0));
    }
    demand->seconds =
        SECONDS_PER_VALUE * (double)log->rows * columns + SECONDS_PER_PRODUCT * products;
    // Sums for each part of a pass, and each thread's chunk and trials.
    double square = pow(size + columns, 2), chunk = fmin((double)log->rows, 16384) * (columns + 20);
    demand->bytes =
        8 * (20 * square + 4 * chunk + parallel_width(job->cx) * (12 * square + 2 * chunk));
    return request;
}

typedef struct {
    const IdentifyRequest *request;
    const Subject *subject;
    json_t *result;
} Attempt;

static void fit_companion(Context *cx, void *argument) {
    Attempt *companion = argument;
    const IdentifyRequest *request = companion->request;
    Arx arx = arx_fit(cx, companion->subject->log, request->orders, &request->linear);
    if (!arx.fit.whiteness.white)
        return;
    arx_calibrate(cx, companion->subject->log, &arx, &request->linear);
    if (arx.fit.calibration.set.left.data)
        companion->result = result_of_arx(cx, companion->subject, &arx);
}

static void fit_subspace_model(Context *cx, void *argument) {
    Attempt *attempt = argument;
    OutputFit fit = outputs_fit(cx, attempt->subject->log, &attempt->request->subspace);
    attempt->result = result_of_outputs(cx, attempt->subject, &fit);
}

static json_t *fit_subspace(Job *job, const IdentifyRequest *request, const Subject *subject) {
    Attempt best = {request, subject}, companion = best;
    bool fitted = context_attempt(job->cx, fit_subspace_model, &best);
    Error error = job->cx->error;
    context_progress(job->cx, 0.8);
    if (request->keeps_arx)
        context_attempt(job->cx, fit_companion, &companion);
    if (fitted)
        return JSON_ADD(best.result, {"arx", companion.result});
    // A log can be too short for any subspace method, and yet do for a few lags.
    if (!companion.result || request->subspace.order || request->subspace.horizon)
        fail_with(job->cx, &error);
    return JSON_ADD(companion.result, {"method", json_string("arx")});
}

static json_t *fit_states(Job *job, const IdentifyRequest *request, const Subject *subject) {
    const Log *log = subject->log;
    LinearFit fit = linear_fit(job->cx, log, ONE_STEP(log->outputs, log->inputs), &request->linear);
    if (request->linear.calibration.white_inputs &&
        calibrate_is_long(fit.estimate.count, log_columns(log)))
        param_fail(job->params, "bootstrap_inputs",
                   "does not apply to a log this long, which is not simulated. Leave it out.");
    context_progress(job->cx, 0.5);
    linear_calibrate(job->cx, log, &fit, &request->linear);
    return result_of_states(job->cx, subject, &fit);
}

static json_t *fit_lags(Job *job, const IdentifyRequest *request, const Subject *subject) {
    Arx arx = arx_fit(job->cx, subject->log, request->orders, &request->linear);
    context_progress(job->cx, 0.5);
    arx_calibrate(job->cx, subject->log, &arx, &request->linear);
    return result_of_arx(job->cx, subject, &arx);
}

static json_t *fit_features(Job *job, const IdentifyRequest *request, const Subject *subject) {
    FeatureFit fit = nonlinear_fit(job->cx, subject->log, &request->features, &request->linear);
    json_t *result = result_of_features(job->cx, subject, &fit, request->point);
    if (param_has(job->params, "linearize_at") && !json_object_get(result, "linearized"))
        param_fail(job->params, "linearize_at",
                   "is a point at which the model has no finite derivative.");
    return result;
}

static json_t *run(Job *job, void *prepared) {
    static json_t *(*const fit[])(Job *, const IdentifyRequest *,
                                  const Subject *) = {[OF_STATES] = fit_states,
                                                      [OF_LAGS] = fit_lags,
                                                      [OF_SUBSPACE] = fit_subspace,
                                                      [OF_FEATURES] = fit_features};
    const IdentifyRequest *request = prepared;
    Log log = source_open(request->source);
    Subject subject = {&log, request->has_states, fmax(request->dt, request->source->dt),
                       request->source->gaps};
    json_t *result = JSON_OF({"method", json_string(request->method)});
    json_object_update(result, fit[request->family](job, request, &subject));
    return result;
}

const JobType identify_job = {
    .name = "identify",
    .summary = "Fits a model to a log, with a confidence set where one can be had.",
    .params = identify_fields,
    .result = identify_result_fields,
    .example =
        "{\"dataset\": \"DATASET\", \"inputs\": [\"power\"], \"outputs\": [\"temperature\"]}",
    .prepare = prepare,
    .run = run,
};
