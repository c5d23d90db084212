#include "engine/identify/forecast.h"

#include "engine/control/riccati.h"

#include <math.h>
#include <string.h>

// A prediction this many times an output's range away from it has diverged.
#define DIVERGED_ABOVE 100

Forecaster forecaster_of_features(const FeatureModel *model) {
    return (Forecaster){model, .history = lags_history(model->map.lags)};
}

static Matrix kalman_gain(Context *cx, const Model *model) {
    Matrix gain = mat_zeros(cx, model->C.rows, model->A.rows);
    if (!riccati_try(cx, mat_transpose(cx, model->A), mat_transpose(cx, model->C),
                     (Weights){model->W, model->V, model->cross}, gain, (Matrix){0}))
        fail(cx, ERROR_NOT_DETECTABLE,
             "The model has no Kalman filter to predict with. Give it L, or ask for a free run.");
    return mat_transpose(cx, gain);
}

Forecaster forecaster_of_model(Context *cx, const Model *model, Matrix L, bool corrected) {
    Forecaster forecaster = {.filter = filter_of_model(cx, model)};
    if (!model_has_outputs(model) || model->memory.outputs > 0) {
        forecaster.history = MAX(model->memory.outputs, model->memory.inputs + 1);
        L = mat_mul_nt(cx, model->A, forecaster.filter.C);
    } else if (!corrected) {
        return forecaster;
    }
    forecaster.filter =
        filter_add_gain(cx, &forecaster.filter, L.data ? L : kalman_gain(cx, model));
    return forecaster;
}

typedef struct {
    double count, mean, variation, error; // the last two are sums of squares
} Tally;

typedef struct {
    const Forecaster *forecaster;
    const Log *log;
    const ForecastSink *sink;
    Regression columns;
    bool free;

    // Row j has gone j steps without a measurement. A free run has one row, and takes none.
    // The state of a nonlinear model is the rows before.
    Matrix states;
    Matrix row, next, window, regressors; // scratch
    enum { WAITING, RUNNING, DIVERGED } phase;
    int warming; // rows to go before the state is known

    Tally *tallies;
    Forecast result;
} Walk;

static void observe(const Walk *walk, const double *state, const double *row, double *y) {
    const Filter *filter = &walk->forecaster->filter;
    const FeatureModel *nonlinear = walk->forecaster->nonlinear;
    int m = walk->log->outputs, n = walk->states.cols;
    if (nonlinear) {
        memcpy(walk->window.data, state, n * sizeof *state);
        memcpy(walk->window.data + n, row, walk->row.rows * sizeof *row);
        lags_gather(nonlinear->map.lags, walk->window.data + n, walk->regressors.data);
        features_predict(nonlinear, walk->regressors.data, y);
        return;
    }
    if (walk->forecaster->history > 0) {
        memcpy(y, state, m * sizeof *y);
        return;
    }
    for (int i = 0; i < m; i++) {
        y[i] = filter->d.data[i];
        for (int j = 0; j < filter->C.cols; j++)
            y[i] += AT(filter->C, i, j) * state[j];
        for (int j = 0; j < filter->D.cols; j++)
            y[i] += AT(filter->D, i, j) * row[m + j];
    }
}

// Predictions stand in for the outputs that are missing, or not to be used. `predicted` is that of
// this state if it is already known, or else NULL.
static void advance(const Walk *walk, const double *state, const double *row,
                    const double *predicted, bool measured, double *out) {
    int m = walk->log->outputs, n = walk->states.cols, columns = walk->row.rows;
    if (predicted)
        memcpy(walk->row.data, predicted, m * sizeof *predicted);
    else
        observe(walk, state, row, walk->row.data);
    for (int j = 0; j < walk->row.rows; j++)
        if (j >= m || (measured && !isnan(row[j])))
            walk->row.data[j] = row[j];
    if (walk->forecaster->nonlinear) {
        memcpy(walk->next.data, state + columns, (n - columns) * sizeof *state);
        memcpy(walk->next.data + n - columns, walk->row.data, columns * sizeof *state);
    } else {
        const Filter *filter = &walk->forecaster->filter;
        mat_assign(walk->next, filter->c);
        mat_gemm(walk->next, 1, filter->A, PLAIN, (Matrix){n, 1, (double *)state}, PLAIN, 1);
        mat_gemm(walk->next, 1, filter->B, PLAIN, walk->row, PLAIN, 1);
    }
    memcpy(out, walk->next.data, n * sizeof *out);
}

static Matrix fitted_start(Context *cx, const Filter *filter, const Log *log, const Chunk *chunk,
                           int t) {
    int wanted = filter_settling_rows(filter);
    Chunk ahead = *chunk;
    if (t + wanted > chunk->values.rows) {
        ahead = log_chunk(cx, log, chunk->first + t, MIN(log->rows, chunk->first + t + wanted));
        t = 0;
    }
    ahead.values.rows = MIN(ahead.values.rows, t + wanted);
    Stretch stretch = {t, t};
    log_next_stretch(&ahead, &stretch);
    return filter_initial_state(cx, filter, log_stretch_rows(&ahead, stretch), (Matrix){0});
}

static void start(Context *cx, Walk *walk, const Chunk *chunk, int t) {
    const Forecaster *forecaster = walk->forecaster;
    ArenaMark mark = arena_mark(cx);
    Matrix state = forecaster->history > 0
                       ? mat_zeros(cx, walk->states.cols, 1)
                       : fitted_start(cx, &forecaster->filter, walk->log, chunk, t);
    for (int j = 0; j < walk->states.rows; j++)
        memcpy(mat_row(walk->states, j), state.data, state.rows * sizeof(double));
    walk->warming = forecaster->history;
    walk->phase = RUNNING;
    arena_release(cx, mark);
}

static bool has_diverged(const Walk *walk, const double *prediction) {
    const Regression *columns = &walk->columns;
    for (int i = 0; i < walk->log->outputs; i++) {
        double range = columns->high[i] - columns->low[i];
        if (!(fabs(prediction[i] - columns->mean[i]) <=
              DIVERGED_ABOVE * (range > 0 ? range : 1 + fabs(columns->mean[i]))))
            return true;
    }
    return false;
}

static void tally(Walk *walk, const double *measured, const double *prediction) {
    for (int i = 0; i < walk->log->outputs; i++) {
        Tally *sums = &walk->tallies[i];
        if (isnan(measured[i]))
            continue;
        double step = measured[i] - sums->mean;
        sums->mean += step / ++sums->count;
        sums->variation += step * (measured[i] - sums->mean);
        sums->error += (measured[i] - prediction[i]) * (measured[i] - prediction[i]);
    }
    walk->result.scored++;
}

static bool has_feedthrough(const Forecaster *forecaster) {
    return forecaster->nonlinear ? forecaster->nonlinear->map.lags.delay < 0
                                 : forecaster->history == 0;
}

static void walk_row(Context *cx, Walk *walk, const Chunk *chunk, int t, Matrix prediction) {
    const double *row = mat_row(chunk->values, t);
    int m = walk->log->outputs, last = walk->states.rows - 1;
    bool driven = mat_is_finite((Matrix){1, walk->log->inputs, (double *)row + m});
    if (chunk->starts[t] || (walk->warming > 0 && !chunk->complete[t]))
        walk->phase = WAITING;
    if (walk->phase == WAITING && chunk->complete[t])
        start(cx, walk, chunk, t);
    if (walk->phase != RUNNING)
        return;
    if (walk->warming == 0 && (driven || !has_feedthrough(walk->forecaster))) {
        observe(walk, mat_row(walk->states, last), row, prediction.data);
        if (has_diverged(walk, prediction.data)) {
            mat_fill(prediction, NAN);
            walk->phase = DIVERGED;
            if (walk->result.diverged_at < 0)
                walk->result.diverged_at = chunk->first + t;
            return;
        }
        tally(walk, row, prediction.data);
    }
    if (!driven) {
        walk->phase = WAITING;
        return;
    }
    for (int j = last; j >= 0; j--)
        advance(walk, mat_row(walk->states, MAX(0, j - 1)), row,
                last == 0 && walk->warming == 0 ? prediction.data : NULL,
                walk->warming > 0 || (j == 0 && !walk->free), mat_row(walk->states, j));
    walk->warming = MAX(0, walk->warming - 1);
}

static void walk_chunk(Context *cx, const Chunk *chunk, void *argument) {
    Walk *walk = argument;
    Matrix predictions = mat_filled(cx, chunk->values.rows, walk->log->outputs, NAN);
    for (int t = 0; t < predictions.rows; t++) {
        if (walk->states.rows > 1 || t % 256 == 0)
            context_poll(cx);
        walk_row(cx, walk, chunk, t, mat_rows(predictions, t, 1));
    }
    if (walk->sink)
        walk->sink->write(cx, walk->sink->target, chunk, predictions);
}

Forecast forecast(Context *cx, const Forecaster *forecaster, const Log *log, int steps_ahead,
                  const ForecastSink *sink) {
    int m = log->outputs;
    int n =
        forecaster->nonlinear ? forecaster->history * log_columns(log) : forecaster->filter.A.rows;
    Walk walk = {forecaster,
                 log,
                 sink,
                 log_summary(cx, log),
                 steps_ahead == 0,
                 mat_zeros(cx, MAX(1, steps_ahead), n),
                 mat_zeros(cx, log_columns(log), 1),
                 mat_zeros(cx, n, 1),
                 mat_zeros(cx, n + log_columns(log), 1),
                 mat_zeros(cx, n + log_columns(log), 1),
                 .tallies = NEW_ARRAY(cx, Tally, m),
                 .result = {NEW_ARRAY(cx, double, m), NEW_ARRAY(cx, double, m), 0, -1}};
    Scan scan = log_plan_scan(log, 0, 0);
    scan.parts = 1;
    log_scan(cx, scan, walk_chunk, &walk);
    for (int i = 0; i < m; i++) {
        Tally sums = walk.tallies[i];
        double error = walk.result.diverged_at < 0 ? sums.error : NAN;
        walk.result.fit[i] = 100 * (1 - sqrt(error / sums.variation));
        walk.result.rms[i] = sqrt(error / sums.count);
    }
    return walk.result;
}

Matrix forecast_lagged_start(Context *cx, const Model *model, const Log *log) {
    Forecaster forecaster = forecaster_of_model(cx, model, (Matrix){0}, true);
    Matrix rows = log_first_stretch(cx, log, 2 * forecaster.history);
    Lags lags = {log->outputs, log->inputs, model->memory.outputs, model->memory.inputs + 1, 0};
    Matrix held = mat_uninitialized(cx, model->A.rows, 1);
    for (int i = 0; i < held.rows; i++)
        held.data[i] = rows.data[lags_regressor(lags, i).column];
    return filter_initial_state(cx, &forecaster.filter, rows, held);
}
