// Running a model against a log: freely, or a fixed number of steps ahead of its measurements.
#pragma once

#include "engine/identify/features.h"
#include "engine/identify/filter.h"

enum { MAX_STEPS_AHEAD = 1000 };

typedef struct {
    const FeatureModel *nonlinear; // or else:
    Filter filter;
    // The rows that give away the state, if it is made of them. With 0 it is fitted to the first
    // few.
    int history;
} Forecaster;

Forecaster forecaster_of_features(const FeatureModel *model);
// A model with outputs and no memory needs an innovation gain if it is `corrected` by measurements:
// L, or if that is absent the Kalman gain of its noise.
Forecaster forecaster_of_model(Context *cx, const Model *model, Matrix L, bool corrected);

typedef struct {
    // Takes each chunk in order, with a row of predictions for each of its rows; NaN for none.
    void (*write)(Context *cx, void *target, const Chunk *chunk, Matrix predictions);
    void *target;
} ForecastSink;

typedef struct {
    // For each output: 100 (1 - |error| / |y - mean|), and the root mean square error. NaN after a
    // divergence, which ends the predictions of that run.
    double *fit, *rms;
    int64_t scored;      // rows
    int64_t diverged_at; // the first such row, or -1
} Forecast;

// `steps_ahead` is 0 for a free run. The model starts afresh with each run, and after a missing
// input. `sink` may be NULL.
Forecast forecast(Context *cx, const Forecaster *forecaster, const Log *log, int steps_ahead,
                  const ForecastSink *sink);
// The lagged state at the log's first complete row, with the rows before it fitted to those after.
Matrix forecast_lagged_start(Context *cx, const Model *model, const Log *log);
