// How far a least-squares fit of a dynamical system may be from the truth.
//
// The radius of the ellipsoid (see radius.h) is a bootstrap quantile. Its trials replay the logged
// excitation under the logged feedback, and have the slow poles moved onto the unit circle, where
// least squares is at its most biased: trials on the fitted poles give a set that is too small.
#pragma once

#include "engine/identify/lags.h"

enum { MAX_BOOTSTRAP_TRIALS = 200000 };

typedef struct {
    double confidence;
    int trials;        // 0 for as many as are quick to run
    bool white_inputs; // eps_A and eps_B from fresh white inputs, as in the thesis's Algorithm 2
    uint64_t seed;
} CalibrationSettings;

typedef struct {
    Uncertainty set; // on the lagged state; `left` is absent if there is no set
    double confidence, radius, fixed_radius, self_normalized_radius;
    int trials;
    bool simulated; // false for a long log, whose radius comes from the limiting distribution
} Calibration;

// A least-squares fit of full rank, and the log that it came from.
typedef struct {
    const Log *log;
    Lags lags;
    const Regression *regression;
    const Estimate *estimate;
    int64_t runs;
} LeastSquares;

// Whether a log has too many transitions to be simulated.
bool calibrate_is_long(int64_t transitions, int regressors);
int calibrate_default_trials(Lags lags, int64_t transitions, double confidence);
Calibration calibrate(Context *cx, LeastSquares fit, CalibrationSettings settings);

// A with its slow poles where the trials for the radius put them, for runs of that length.
Matrix calibrate_worst_poles(Context *cx, Matrix A, double run_length);

// The statistic of radius.h for the difference between the estimate and other coefficients.
double calibrate_distance(Context *cx, const Estimate *estimate, Matrix coefficients);
// Gives the set a new radius. The balls grow in proportion.
void calibrate_resize(Calibration *calibration, double radius);
