// ARX models, y[t+1] = sum A_j y[t-j] + sum B_j u[t-j] + c + w, with the lags chosen from the log.
#pragma once

#include "engine/identify/feedback.h"
#include "engine/identify/linear.h"

enum { CHOOSE = -1 };

// Each is a count of rows, or CHOOSE. Inputs are counted from u[t], delayed ones included.
typedef struct {
    int output_lags, input_lags, delay;
    Decision feedback;
} ArxOrders;

typedef struct {
    LinearFit fit;
    int delay; // the newest input with a coefficient is u[t-delay]
    // An ARX model has no feedthrough. Residuals that move with the input of their own row
    // contradict it, unless the log is of a closed loop, where the input moves with them.
    Feedback feedback;
} Arx;

// Takes the lags that the Hannan-Quinn criterion prefers, or longer ones if only those leave white
// residuals. A delay that is given is taken as known. One that is chosen zeroes its coefficients,
// but they stay in the confidence set, since the log cannot prove that they are zero.
// With the lasso, all the lags that the log can support are offered to it.
Arx arx_fit(Context *cx, const Log *log, ArxOrders orders, const LinearSettings *settings);
// Adds the confidence set.
void arx_calibrate(Context *cx, const Log *log, Arx *arx, const LinearSettings *settings);
