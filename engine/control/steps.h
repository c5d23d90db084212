// The responses of a stable system to a unit step at each input.
#pragma once

#include "engine/control/norms.h"

// Every step is sampled at first. A slow system is then sampled ever more sparsely, so that a few
// hundred samples reach its end.
typedef struct {
    int samples;
    double *times;
    Matrix *responses; // one per input: outputs x samples
    Matrix final;      // outputs x inputs
} StepResponses;

StepResponses steps_respond(Context *cx, StateSpace system, double spectral_radius);

// The first sampled time from which the first `outputs` outputs all stay within 2% of their final
// values, each on the scale of its largest magnitude.
double steps_settling_time(const StepResponses *steps, int input, int outputs);
