// The steady Kalman filter of a model with outputs. With the innovation e = y - C x - D u - d:
//
//     x[t|t] = x + filter_gain e,    x[t+1] = A x + B u + c + predictor_gain e.
#pragma once

#include "engine/control/model.h"

typedef struct {
    Matrix filter_gain, predictor_gain;
    Matrix covariance; // of the error of x, the prediction
    Matrix innovation; // the covariance of e
} Kalman;

// Fails with ERROR_NOT_DETECTABLE if no stable filter is optimal.
Kalman kalman_design(Context *cx, const Model *model);
