#include "api/identify/comparison.h"

#include "api/control/model.h"
#include "api/identify/features.h"

// The columns that `params` names in place of the model's own.
static ColumnList columns_for(Params params, const char *field, const char *const *names,
                              int count) {
    if (!param_has(params, field))
        return (ColumnList){"model", names, count};
    ColumnList given = source_columns(params, field);
    if (given.count != count)
        param_fail(params, field, "names %d columns, but the model has %d.", given.count, count);
    return given;
}

static Prediction read_nonlinear(Params params, Params model) {
    ColumnList outputs = source_columns(model, param_has(model, "states") ? "states" : "outputs");
    ColumnList inputs = source_columns(model, "inputs");
    const char **names = NEW_ARRAY(params.cx, const char *, outputs.count + inputs.count + 1);
    for (int j = 0; j < outputs.count + inputs.count; j++)
        names[j] = j < outputs.count ? outputs.names[j] : inputs.names[j - outputs.count];
    FeatureModel *features = NEW(params.cx, FeatureModel);
    *features = features_read_model(model, names, outputs.count, inputs.count);
    return (Prediction){source_read(params,
                                    columns_for(params, "outputs", outputs.names, outputs.count),
                                    columns_for(params, "inputs", inputs.names, inputs.count)),
                        features, .dt = param_number_or(model, "dt", 0)};
}

static Prediction read_linear(Params params) {
    Plant plant = model_read(params, "model");
    const Model *model = &plant.model;
    int m = model_measurements(model);
    ColumnList outputs =
        columns_for(params, "outputs", model_has_outputs(model) ? plant.outputs : plant.states, m);
    Source *source =
        source_read(params, outputs, columns_for(params, "inputs", plant.inputs, model->B.cols));
    Matrix L = {0};
    if (param_has(plant.fields, "L"))
        L = param_matrix(plant.fields, "L", model->A.rows, m);
    return (Prediction){source, .plant = *model, .L = L, .dt = model->dt};
}

Prediction prediction_read(Params params) {
    int steps_ahead = param_int_or(params, "steps_ahead", 0);
    Params model = {0};
    if (json_is_string(param_json(params, "model")))
        model = param_object(param_job_result(params, "model", "identify"), "model");
    Prediction prediction = model.json && param_has(model, "features")
                                ? read_nonlinear(params, model)
                                : read_linear(params);
    prediction.steps_ahead = steps_ahead;
    return prediction;
}

typedef struct {
    Comparison *comparison;
    int64_t first, stride;
    const ForecastSink *next;
} Sampler;

static void sample(Context *cx, void *target, const Chunk *chunk, Matrix predictions) {
    const Sampler *sampler = target;
    Comparison *comparison = sampler->comparison;
    for (int64_t point = (chunk->first + sampler->stride - 1) / sampler->stride;
         point * sampler->stride < chunk->first + predictions.rows; point++) {
        int64_t t = point * sampler->stride - chunk->first;
        comparison->row[point] = (double)(sampler->first + point * sampler->stride);
        for (int i = 0; i < comparison->outputs; i++) {
            AT(comparison->measured, i, point) = AT(chunk->values, t, i);
            AT(comparison->predicted, i, point) = AT(predictions, t, i);
        }
    }
    if (sampler->next)
        sampler->next->write(cx, sampler->next->target, chunk, predictions);
}

Comparison prediction_run(const Prediction *prediction, int points, const ForecastSink *sink) {
    Source *source = prediction->source;
    Context *cx = source->params.cx;
    Log log = source_open(source);
    if (source->dt > 0 && prediction->dt > 0 &&
        fabs(source->dt - prediction->dt) > SAME_RATE * prediction->dt)
        param_fail(source->params, "time",
                   "steps by %g, but the model's sample time is %g. Resample the log.", source->dt,
                   prediction->dt);
    int64_t stride = MAX(1, (log.rows + points - 1) / points);
    points = (int)((log.rows + stride - 1) / stride);
    Comparison comparison = {log.outputs,
                             log.names,
                             .points = points,
                             .row = NEW_ARRAY(cx, double, points),
                             .measured = mat_zeros(cx, log.outputs, points),
                             .predicted = mat_zeros(cx, log.outputs, points)};
    Sampler sampler = {&comparison, source->parts->first, stride, sink};
    Forecaster forecaster = prediction->features
                                ? forecaster_of_features(prediction->features)
                                : forecaster_of_model(cx, &prediction->plant, prediction->L,
                                                      prediction->steps_ahead > 0);
    comparison.forecast =
        forecast(cx, &forecaster, &log, prediction->steps_ahead, &(ForecastSink){sample, &sampler});
    return comparison;
}
