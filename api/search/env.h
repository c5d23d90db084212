// The `env` parameter of the jobs that play episodes.
#pragma once

#include "api/control/model.h"
#include "api/search/presets.h"

enum { MAX_HORIZON = 1000000, MAX_LINEAR_SIZE = 400 };

extern const Field env_fields[];

#define ENV_FIELD                                                                                  \
    { "env", FIELD_OBJECT, "The task, and its model.", .required = true, .fields = env_fields }

typedef struct {
    int task, horizon;
    const Preset *preset;
    PhysicsSpec physics; // for a MuJoCo task
    Plant plant;         // for the linear one
    Weights weights;
} Env;

// Checks all that can be checked without running MuJoCo.
Env env_read(Params params);
// Roughly how long it takes one core to open the environment and take that many steps.
double env_seconds(const Env *env, double steps);
// `env` must outlive the result.
Environment env_open(Context *cx, const Env *env);
