// The `explore` job: trials of active or random data collection on a system given by its features.
#include "api/band.h"
#include "api/job.h"
#include "api/online/settings.h"

#include <string.h>

static const Field params[] = {
    EXPLORE_FIELDS,
    {"coefficients", FIELD_MATRIX, "The truth: states x features.", .required = true},
    {"W", FIELD_MATRIX, "Covariance of w.", .fallback = "1"},
    {"initial_state", FIELD_MATRIX, "Where each trial starts.", .fallback = "0"},
    {"steps", FIELD_INTEGER, "Samples in each trial, with the warm-up.", .fallback = "1000",
     .min = 1, .max = 1e7},
    {"trials", FIELD_INTEGER, "Independent runs.", .fallback = "1", .min = 1, .max = 10000},
    {"keep_log", FIELD_BOOLEAN, "Store the first trial's states and inputs as a data set.",
     .fallback = "true"},
    {0},
};

static const Field curve_fields[] = {
    {"samples", FIELD_INTEGER, "Steps so far.", LIST},
    {"error", FIELD_OBJECT, "In the coefficients.", .fields = band_fields},
    {"excitation", FIELD_OBJECT, "The least eigenvalue of the features' Gram matrix.",
     .fields = band_fields},
    {0},
};

static const Field result[] = {
    {"error", FIELD_NUMBER, "Spectral norm of the error in the coefficients: the trials' median."},
    {"samples", FIELD_INTEGER, "Steps in one trial."},
    {"dataset", FIELD_TEXT, "The first trial's log, which the members below describe."},
    EXPLORER_RESULT_FIELDS,
    {"curve", FIELD_OBJECT, "Percentiles over trials.", .fields = curve_fields},
    {0},
};

typedef struct {
    ExploreSetup setup;
    FeaturePlant truth;
    TrialPlan plan;
    bool keep_log;
} Study;

static void *prepare(Job *job, Demand *demand) {
    Params given = job->params;
    Study *study = NEW(job->cx, Study);
    study->setup = online_read_explore(given);
    const ExploreSettings *settings = &study->setup.settings;
    const FeatureMap *features = &settings->system.features;
    int n = features->lags.m, k = features->count;
    study->truth = (FeaturePlant){param_matrix(given, "coefficients", n, k),
                                  param_weight(given, "W", n, SEMIDEFINITE),
                                  param_vector(given, "initial_state", n)};
    study->plan = (TrialPlan){param_int(given, "trials"), param_int64(given, "steps"), job->seed};
    study->keep_log = param_bool(given, "keep_log");

    double steps = (double)study->plan.horizon, letters = 0;
    for (int i = 0; i < k; i++)
        letters += (double)strlen(features->texts[i]);
    double evaluation = 3e-8 + 2e-10 * letters + 1e-10 * k * k;
    demand->seconds = study->plan.trials *
                      (steps * evaluation * (settings->active ? 500 : 30) + 1e-7 * k * k * k);
    demand->bytes =
        2e7 + 2500.0 * study->plan.trials + study->keep_log * 8 * steps * (n + features->lags.p);
    demand->creates_dataset = study->keep_log;
    return study;
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    const Study *study = prepared;
    ExploreRecord record =
        explore_simulate(cx, &study->truth, &study->setup.settings, study->plan, study->keep_log);
    Band error = stats_band(cx, record.error);
    json_t *reply = JSON_OF({"error", json_double(error.median[record.points - 1])},
                            {"samples", json_integer(study->plan.horizon)});
    if (study->keep_log) {
        Dataset log = job->host->dataset_create(cx, job->host, study->setup.names, record.log.cols);
        job->host->dataset_append(cx, job->host, &log, record.log);
        JSON_ADD(reply, {"dataset", json_string(log.id)});
    }
    online_describe_explorer(cx, &study->setup, &record.explorer, reply);
    json_t *curve = JSON_OF({"samples", online_steps_json(record.steps, record.points)},
                            {"error", band_json(error)},
                            {"excitation", band_json(stats_band(cx, record.excitation))});
    return JSON_ADD(reply, {"curve", curve});
}

const JobType explore_job = {
    .name = "explore",
    .summary = "Simulate choosing the inputs that identify a nonlinear system fastest.",
    .params = params,
    .result = result,
    .example = "{\"states\": [\"speed\", \"angle\"], \"inputs\": [\"torque\"], "
               "\"features\": [\"speed\", \"sin(angle)\", \"torque\"], \"increment\": true, "
               "\"coefficients\": [[-0.05, -0.49, 0.05], [0.05, 0, 0]], \"W\": 1e-4, "
               "\"input_limits\": {\"min\": -2, \"max\": 2}, \"steps\": 200, \"keep_log\": false}",
    .prepare = prepare,
    .run = run,
    .score = "error",
    .lower_is_better = true,
    .samples = "samples",
};
