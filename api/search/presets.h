// The tasks by name, and the settings with which each has been seen to train.
#pragma once

#include "engine/search/ars.h"
#include "engine/search/physics.h"

// MuJoCo's tasks come first, as PhysicsTask numbers them.
enum { TASK_LINEAR = PHYSICS_CUSTOM + 1, TASK_CARTPOLE, TASK_PENDULUM, TASK_COUNT };

extern const char *const task_names[];

typedef struct {
    ArsSettings settings;
    int evaluate_every;
    int rough_steps; // Euler steps for each action on the cheap likeness; 0 if it has none
} Recipe;

typedef struct {
    int horizon;
    double survival_bonus;
    int64_t iterations, steps; // the budget: one of the two
    double step_seconds;       // on one core, roughly
    Recipe faithful, fast;
} Preset;

extern const Preset task_presets[TASK_COUNT];
