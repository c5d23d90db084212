// The regulator over a finite number of steps.
#pragma once

#include "engine/control/model.h"

typedef struct {
    Matrix *gains; // u[t] = -gains[t] x[t]
    Matrix P;      // the cost-to-go at the first step
    double cost;   // expected, per step, from x = 0, with the terminal cost included
} Schedule;

// The last state costs x' terminal x.
Schedule horizon_solve(Context *cx, const Model *model, Weights weights, Matrix terminal,
                       int steps);
