// The tasks by name, and the settings with which each has been seen to train.
#pragma once

#include "engine/search/physics.h"
#include "engine/search/train.h"

// MuJoCo's tasks come first, as PhysicsTask numbers them.
enum { TASK_LINEAR = PHYSICS_CUSTOM + 1, TASK_CARTPOLE, TASK_PENDULUM, TASK_COUNT };

extern const char *const task_names[];

typedef struct {
    ArsSettings settings;
    int evaluate_every;
    Fidelity rough;    // a member that is 0 is as the task has it
    double bonus_kept; // the share of the survival bonus left in, where without it falling at once
                       // wins
} Recipe;

typedef struct {
    int horizon;
    double survival_bonus;
    int64_t iterations, steps; // the budget: one of the two
    double step_seconds;       // on one core, roughly
    Recipe faithful, fast;
} Preset;

extern const Preset task_presets[TASK_COUNT];
