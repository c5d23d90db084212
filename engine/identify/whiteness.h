// Tests of whether a model's one-step residuals are noise, as every confidence set assumes.
#pragma once

#include "engine/identify/lags.h"

#define WHITENESS_LEVEL 1e-3 // a test rejects below this probability

// Anything that predicts a log's outputs one step ahead.
typedef struct {
    // A row of residuals for each row past the chunk's lead that can be predicted.
    Transitions (*residuals)(Context *cx, const void *model, const Chunk *chunk);
    const void *model;
    Lags lags;                // the rows that it already uses
    const Estimate *estimate; // for its noise, whitener and count
} Predictor;

typedef struct {
    bool white;
    // Probabilities of so much correlation by chance. NaN where there was nothing to test.
    double p_autocorrelation; // with earlier residuals: Hosking's portmanteau test
    double p_inputs;          // with earlier inputs that the model leaves out
    double p_nearest;         // with the nearest of both, over every row of even a long log

    Matrix autocorrelation; // a row for each output, and a column for each lag from 1
    double *band;           // white noise stays within this at 95% of lags
} Whiteness;

// `centre` is a typical row of the log, such as its mean.
Whiteness whiteness_test(Context *cx, const Log *log, Predictor predictor, const double *centre);
// The same for a regression from `lags_regress`.
Whiteness whiteness_of_regression(Context *cx, const Log *log, Lags lags, const RowMap *map,
                                  const Estimate *estimate, const double *centre);
