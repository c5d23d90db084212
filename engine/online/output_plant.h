// A plant with outputs, simulated in its innovation form:
//
//     x[t+1] = A x + B u + L e,      y = C x + D u + e,
//
// where x is the steady Kalman filter's prediction. Inputs and outputs have the same law as the
// plant's own, and the optimal prediction and control are functions of x and e.
#pragma once

#include "engine/control/model.h"
#include "engine/core/quad.h"

typedef struct {
    int n, p, m;
    Matrix L, covariance, noise; // of e, which is noise times a standard normal
    Matrix dynamics, readout;    // act on [x; u; normals]
} Innovations;

Innovations output_innovations(Context *cx, const Model *model);

// Four such plants.
typedef struct {
    const Innovations *form;
    RandomLanes random;
    Quad *values; // [x; u; normals]
    Quad *input;  // within `values`
    Quad *next;
} OutputPlants;

OutputPlants output_plants_new(Context *cx, const Innovations *form, RandomLanes random);

// Draws the step's noise, and with `input_std` a random input; otherwise the input is left zero.
ALWAYS_INLINE void output_plants_measure(OutputPlants *plants, const double *input_std, Quad *y) {
    const Innovations *form = plants->form;
    quad_normals(&plants->random, plants->input, form->p + form->m);
    for (int i = 0; i < form->p; i++)
        plants->input[i] *= input_std ? input_std[i] : 0;
    quad_apply(y, form->readout, plants->values);
}

ALWAYS_INLINE void output_plants_advance(OutputPlants *plants) {
    quad_apply(plants->next, plants->form->dynamics, plants->values);
    for (int i = 0; i < plants->form->n; i++)
        plants->values[i] = plants->next[i];
}

// Puts `count` new values at the front of a history of `length`, and drops the oldest.
ALWAYS_INLINE void output_remember(Quad *history, int length, const Quad *values, int count) {
    for (int i = length - 1; i >= count; i--)
        history[i] = history[i - count];
    for (int i = 0; i < count; i++)
        history[i] = values[i];
}
