// What a log says of how its inputs came about, from an autoregression of all its columns.
#pragma once

#include "engine/identify/log.h"

typedef enum { NO, YES, DECIDE } Decision;

// Each probability is that of so much evidence by chance; NaN if the log is too short to tell.
typedef struct {
    // Granger's test: earlier outputs help to predict the inputs, as they do in closed loop.
    double probability;
    double share; // of what the inputs' own past leaves unexplained, beyond chance
    // Outputs and inputs are surprising together, under feedback or else through feedthrough. An
    // input with large jumps is judged by those alone, which feedback does not cause.
    double p_instantaneous;
} Feedback;

Feedback feedback_test(Context *cx, const Log *log);
// Whether feedback is both certain and more than slight.
bool feedback_matters(Feedback feedback);
