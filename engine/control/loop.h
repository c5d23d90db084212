// A plant under any controller, written as a larger plant under a static gain. Whatever applies to
// a gain, a certificate included, then applies to the controller.
//
// The state is [x; s; v]: the plant's, the controller's, and the present measurement noise if there
// is any. Errors in the plant's A and B stay in the leading block.
#pragma once

#include "engine/control/norms.h"

enum { LOOP_MAX_ORDER = 1000 }; // finding more poles than this cannot be cancelled in a second

typedef struct {
    Matrix A, B, W, K;
    int extra; // states past the plant's
    int order; // of x and s together: v only adds poles at zero
    // The closed loop, from [disturbances at the inputs; steps in the set points] to [measurements;
    // the controller's outputs].
    StateSpace transfer;
} Loop;

// Whether the input and the measurement of one step each depend on the other.
bool loop_is_instantaneous(const Model *model, Controller controller);
// (I - controller.D model.D)^-1, which resolves a loop that has no delay in it. Fails if singular.
Matrix loop_feedthrough(Context *cx, const Model *model, Controller controller);
Loop loop_close(Context *cx, const Model *model, Controller controller);
// The part of a system between `inputs` inputs from `first_input` on, and likewise outputs. Only A
// is shared.
StateSpace loop_channels(Context *cx, StateSpace system, int first_input, int inputs,
                         int first_output, int outputs);
