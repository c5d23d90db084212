// Fitting a feature model: formulas, a library, or both.
#pragma once

#include "engine/identify/features.h"
#include "engine/identify/feedback.h"
#include "engine/identify/linear.h"

typedef struct {
    const char *const *formulas;
    int count;
    const char *field; // of the formulas, for their errors
    Library library;
    int output_lags, input_lags; // of the library; 0 to choose them by the free run
    Decision feedthrough;        // whether the library has the inputs of the row being predicted
    bool increment;
} FeatureSettings;

// The library's regressors with these lags, once `feedthrough` is decided.
Lags nonlinear_lags(const FeatureSettings *features, const Log *log, int outputs, int inputs);
// The formulas, then the library with these lags. Fails with ERROR_TOO_LARGE past MAX_FEATURES.
FeatureMap nonlinear_features(Context *cx, const FeatureSettings *features, Lags lags,
                              const char *const *names);

typedef struct {
    FeatureModel model;
    Estimate estimate;
    double *penalties;
    Regression linear; // on the regressors themselves, for their means and ranges
    int64_t runs;
    Whiteness whiteness;

    // If the lags were chosen: the percent fit of each output's free run over the last quarter of
    // the log, by a model of the rest. NaN if it diverged.
    double *held_out_fit;
    int64_t held_out_rows;
} FeatureFit;

FeatureFit nonlinear_fit(Context *cx, const Log *log, const FeatureSettings *features,
                         const LinearSettings *settings);
