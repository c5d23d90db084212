// How much may change at the plant's inputs before a stable loop goes unstable.
//
// T is the closed loop from a disturbance at the inputs to the controller's
// outputs. Multiplying an input by g puts a pole wherever g = 1 + 1 / T.
#pragma once

#include "engine/control/loop.h"
#include "engine/core/linalg.h"

typedef struct {
    double gain_low, gain_high; // stable for factors strictly between; at least 0; may be INFINITY
    double phase;               // radians; INFINITY if no shift destabilises
    double delay;               // steps; likewise
    double crossover;           // the frequency of the phase margin, in radians per step; or NaN
} Margins;

// For one input, with the other loops closed. `poles` lists `count` of T; any others are at zero.
Margins margins_classical(Context *cx, StateSpace T, Eigen poles, int count);

// The size of the balanced disk of gain and phase changes (Seiler, Packard and Gahinet, "An
// introduction to disk margins"). For several inputs it is a lower bound, for all changing at once.
double margins_disk(Context *cx, StateSpace T);
// The same for all of a loop's inputs, scaled by the weight R so that their units do not matter.
double margins_joint_disk(Context *cx, const Loop *loop, Matrix R);
