// Runs a linear plant under a controller, with Gaussian noise and input limits.
#pragma once

#include "engine/control/model.h"

#define ERROR_DIVERGED "diverged"

typedef struct {
    const Model *model;
    Regulator regulator;
    bool on_state;      // the controller is given the state, even though the model has outputs
    bool noisy;         // w and v are drawn
    Matrix start;       // the state at step 0
    Matrix input_std;   // of white noise added to the controller's output, before the limits
    Matrix excitation;  // steps x inputs, added there too; may be absent
    Matrix disturbance; // added to the input at the plant, and not recorded
    uint64_t seed;
} Scenario;

typedef struct Simulator Simulator;

// If the plant and the controller both have a D, the loop has no delay, and must have no limits.
Simulator *simulator_new(Context *cx, const Scenario *scenario);
// Goes back to step 0, with the noise of that trajectory.
void simulator_restart(Simulator *simulator, uint64_t trajectory);
// Writes the present [x; u; y], without y if the state is measured, and advances. Returns whether
// an input was at a limit. Fails with ERROR_DIVERGED on overflow.
bool simulator_step(Context *cx, Simulator *simulator, double *row);
