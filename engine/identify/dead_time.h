// Looks for an input that acts later than a model's lags reach.
//
// In a log of a few steps, an input looks much like itself many rows earlier. A model without the
// dead time then gets the gain right and leaves residuals that are almost white, yet a controller
// for it can be unstable on the plant. Tests of many lags at once are too blunt to see that.
#pragma once

#include "engine/identify/lags.h"

typedef struct {
    double probability; // of so good a lag among all those tried; NaN if there was none to try
    int age;            // that lag: u[t-age] explains most of what the model leaves of y[t+1]
} DeadTime;

// Adds each older lag of each input to the regression, one at a time. A long log is excerpted.
DeadTime dead_time_test(Context *cx, const Log *log, Lags lags);
