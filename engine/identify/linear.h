// Fits that are linear in a log's recent rows: measured states, and ARX models of outputs.
#pragma once

#include "engine/identify/calibrate.h"
#include "engine/identify/dead_time.h"
#include "engine/identify/whiteness.h"

enum { MAX_REGRESSORS = 600 };

typedef enum { LEAST_SQUARES, RIDGE, LASSO } Estimator;

typedef struct {
    Estimator estimator;
    bool offset;
    double penalty; // 0 to choose one
    bool debias;    // of the lasso
    CalibrationSettings calibration;
} LinearSettings;

typedef struct {
    Lags lags;
    Regression regression;
    int64_t runs;
    Estimate estimate;
    double *penalties;   // of each target; NULL for least squares
    Whiteness whiteness; // not white, too, if a dead time is missing
    DeadTime dead_time;
    Calibration calibration;
} LinearFit;

// Fits the regression, and tests its residuals. Least squares fails with ERROR_NOT_IDENTIFIABLE,
// naming the columns, if the log does not determine the answer.
LinearFit linear_fit(Context *cx, const Log *log, Lags lags, const LinearSettings *settings);
// Adds the confidence set. The lasso has none, nor has a ridge fit that least squares could not
// make.
void linear_calibrate(Context *cx, const Log *log, LinearFit *fit, const LinearSettings *settings);

// The chosen estimator on any regression, whose regressors have these names.
Estimate linear_estimate(Context *cx, const Regression *regression, const char *const *names,
                         const LinearSettings *settings, double **penalties);
// Fails with ERROR_NOT_IDENTIFIABLE, naming the first dependent regressor and what it depends on.
void linear_require_full_rank(Context *cx, const Regression *regression, const Estimate *estimate,
                              const char *const *names);
// A row of the log made of the means of the newest regressors.
double *linear_centre(Context *cx, Lags lags, const Regression *regression);
