// predict: a model's free run, or its predictions some steps ahead, against any log.
#include "api/control/model.h"
#include "api/identify/comparison.h"
#include "api/job.h"

enum { CURVE_POINTS = 400 };

static const Field params[] = {
    MODEL_FIELD,
    SOURCE_FIELDS,
    {"outputs", FIELD_TEXT,
     "The columns of its states or outputs, if they are not named as in the model.", ONE_OR_LIST},
    {"inputs", FIELD_TEXT, "The same for its inputs.", ONE_OR_LIST},
    {"steps_ahead", FIELD_INTEGER,
     "Predict from measurements this many rows old. A free run by default.", .min = 1,
     .max = MAX_STEPS_AHEAD},
    {"store", FIELD_BOOLEAN, "Keep every prediction as a data set.", .fallback = "true"},
    {0},
};

static const Field curve_fields[] = {
    {"row", FIELD_NUMBER, "Evenly spaced rows.", LIST},
    {"measured", FIELD_ANY, "A list of values for each output."},
    {"predicted", FIELD_ANY, "The same, with null where there is no prediction."},
    {0},
};

static const Field result[] = {
    {"outputs", FIELD_TEXT, "The columns predicted.", LIST},
    {"fit", FIELD_NUMBER, "For each: 100 (1 - |error| / |y - mean|). Null after a divergence.",
     LIST},
    {"rms", FIELD_NUMBER, "For each: the root mean square error.", LIST},
    {"rows", FIELD_INTEGER, "Rows predicted. The first of a run may go to finding its state."},
    {"diverged", FIELD_BOOLEAN,
     "A prediction strayed 100 times the log's range from it, which ended that run's."},
    {"diverged_at", FIELD_INTEGER, "The first row at which one did."},
    {"dataset", FIELD_TEXT,
     "The id of a data set with `row`, and NAME and NAME_predicted for each output."},
    {"curve", FIELD_OBJECT, "A sample of it.", .fields = curve_fields},
    {0},
};

// A log is usually laid out like the one that the model came from.
static void inherit_columns(const Job *job) {
    Params given = job->params;
    int count;
    const char *const *datasets = param_texts(given, "dataset", &count);
    if (count == 0 || !json_is_string(param_json(given, "model")))
        return;
    json_t *fitted =
        job->host->job_read(job->cx, job->host, param_text(given, "model"), true).params;
    Dataset dataset = job->host->dataset_open(job->cx, job->host, datasets[0]);
    static const char *const inherited[] = {"trajectory", "time"};
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        const char *name = json_string_value(json_object_get(fitted, inherited[i]));
        if (name && !param_has(given, inherited[i]) &&
            log_find_name(dataset.names, dataset.columns, name) >= 0)
            param_set_default(given, inherited[i], json_string(name));
    }
}

static void *prepare(Job *job, Demand *demand) {
    inherit_columns(job);
    Prediction *prediction = NEW(job->cx, Prediction);
    *prediction = prediction_read(job->params);
    const Log *log = &prediction->source->log;
    double n = prediction->plant.A.rows, steps = MAX(1, prediction->steps_ahead);
    double per_step = prediction->features ? 3e-8 * prediction->features->map.count
                                           : 1e-9 * n * (n + log_columns(log));
    demand->seconds = (double)log->rows * (steps * (1e-7 + per_step) + 2e-8 * log_columns(log)) +
                      model_riccati_seconds((int)n, log->outputs);
    demand->bytes =
        8 * (n * (steps + n * (20 + 5.0 * log->outputs)) + 1e6 + 4e4 * log_columns(log));
    demand->creates_dataset = param_bool(job->params, "store");
    return prediction;
}

typedef struct {
    const Host *host;
    const Source *source;
    Dataset dataset;
} Writer;

static void write_rows(Context *cx, void *target, const Chunk *chunk, Matrix predictions) {
    Writer *writer = target;
    Matrix rows = mat_uninitialized(cx, predictions.rows, 1 + 2 * predictions.cols);
    for (int t = 0; t < rows.rows; t++) {
        AT(rows, t, 0) = (double)source_row(writer->source, chunk->first + t);
        for (int i = 0; i < predictions.cols; i++) {
            AT(rows, t, 1 + 2 * i) = AT(chunk->values, t, i);
            AT(rows, t, 2 + 2 * i) = AT(predictions, t, i);
        }
    }
    writer->host->dataset_append(cx, writer->host, &writer->dataset, rows);
}

static Dataset create_dataset(const Job *job, const Log *log) {
    int count = 1 + 2 * log->outputs;
    const char **names = NEW_ARRAY(job->cx, const char *, count + 1);
    names[0] = "row";
    for (int j = 1; j < count; j++) {
        names[j] =
            arena_printf(job->cx, "%s%s", log->names[(j - 1) / 2], j % 2 ? "" : "_predicted");
        while (log_find_name(names, j, names[j]) != -1)
            names[j] = arena_printf(job->cx, "%s_", names[j]);
    }
    return job->host->dataset_create(job->cx, job->host, names, count);
}

static json_t *rows_with_gaps(Matrix M) {
    json_t *rows = json_array();
    for (int i = 0; i < M.rows; i++)
        json_array_append(rows, json_doubles(mat_row(M, i), M.cols));
    return rows;
}

static json_t *run(Job *job, void *prepared) {
    const Prediction *prediction = prepared;
    const Source *source = prediction->source;
    bool store = param_bool(job->params, "store");
    Writer writer = {job->host, source, store ? create_dataset(job, &source->log) : (Dataset){0}};
    Comparison found = prediction_run(prediction, CURVE_POINTS,
                                      store ? &(ForecastSink){write_rows, &writer} : NULL);
    Forecast forecast = found.forecast;
    if (forecast.scored == 0 && forecast.diverged_at < 0)
        param_fail(
            job->params, "dataset",
            "has no row that this model can predict: its runs of complete rows are too short.");
    return JSON_OF(
        {"outputs", json_strings(found.names, found.outputs)},
        {"fit", json_doubles(forecast.fit, found.outputs)},
        {"rms", json_doubles(forecast.rms, found.outputs)}, {"rows", json_integer(forecast.scored)},
        {"diverged", json_boolean(forecast.diverged_at >= 0)},
        {"diverged_at",
         forecast.diverged_at >= 0 ? json_integer(source_row(source, forecast.diverged_at)) : NULL},
        {"dataset", store ? json_string(writer.dataset.id) : NULL},
        {"curve", JSON_OF({"row", json_doubles(found.row, found.points)},
                          {"measured", rows_with_gaps(found.measured)},
                          {"predicted", rows_with_gaps(found.predicted)})});
}

const JobType predict_job = {
    .name = "predict",
    .summary = "Runs a model against a log, freely or some steps ahead, and scores its fit.",
    .params = params,
    .result = result,
    .example = "{\"model\": \"JOB\", \"dataset\": \"DATASET\", \"steps_ahead\": 10}",
    .prepare = prepare,
    .run = run,
};
