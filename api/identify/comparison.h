// A model's output beside the log's, for the predict job and for plots.
#pragma once

#include "api/identify/source.h"
#include "engine/identify/forecast.h"

// What a predict job's params ask for.
typedef struct {
    Source *source;
    const FeatureModel *features; // or else:
    Model plant;
    Matrix L;        // absent if the model gives none
    int steps_ahead; // 0 for a free run
    double dt;       // of the model; 0 if unknown
} Prediction;

Prediction prediction_read(Params params);

typedef struct {
    int outputs;
    const char *const *names;
    Forecast forecast; // over all the rows

    // At most the points asked for: evenly spaced rows of the log. NaN where there is no value.
    int points;
    double *row;                // counted from the data set's start, and on through any others
    Matrix measured, predicted; // a row for each output, and a column for each point
} Comparison;

// `sink` also sees every row, and may be NULL.
Comparison prediction_run(const Prediction *prediction, int points, const ForecastSink *sink);
