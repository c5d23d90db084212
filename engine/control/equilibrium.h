// Where a plant can rest: the points with x = A x + B u + c.
#pragma once

#include "engine/control/model.h"

// All vectors are columns, and any may be absent.
typedef struct {
    Matrix setpoint; // one value per measurement; NaN leaves it free
    Limits limits;
    Matrix centre, spread; // of [y; u]: the point to be near, and the unit of distance. 0 and 1
    Matrix state_spread;   // the typical size of each state, for deciding ranks
} EquilibriumGoal;

// The equilibria at a set point: [x; u] = point + directions t.
typedef struct {
    bool exist;
    Matrix point, directions;
    // Per measurement: it has a set point, and is not already fixed by those before it.
    bool *independent;
} Equilibria;

// Uses the goal's set point and state spread only.
Equilibria equilibrium_set(Context *cx, const Model *model, const EquilibriumGoal *goal);

typedef enum { EQUILIBRIUM_FOUND, EQUILIBRIUM_NONE, EQUILIBRIUM_PAST_LIMITS } EquilibriumStatus;

// The equilibrium at the set point that is nearest the centre. If that is past the limits, the
// nearest that keeps clear of them; and when none is within them, `point` still holds the first.
EquilibriumStatus equilibrium_find(Context *cx, const Model *model, const EquilibriumGoal *goal,
                                   OperatingPoint *point);

// The state that gives the measurement y under the input u and is closest to rest. False if no
// state gives it.
bool equilibrium_state_for(Context *cx, const Model *model, Matrix y, Matrix u, Matrix *x);
