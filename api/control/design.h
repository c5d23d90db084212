// The lqr job's methods: from a checked request to a controller and its certificate.
#pragma once

#include "api/control/certificate.h"
#include "api/control/regulator.h"
#include "engine/control/horizon.h"
#include "engine/control/servo.h"
#include "engine/control/sls.h"

typedef enum { DESIGN_AUTO, DESIGN_CE, DESIGN_ROBUST, DESIGN_SAMPLED, DESIGN_SLS } DesignMethod;

extern const char *const design_methods[]; // their names, NULL-terminated

// A request, as it applies to one model.
typedef struct {
    Plant plant;
    Weights weights;
    Evidence evidence;
    EquilibriumGoal goal;
    bool integral;
    double integral_time; // 0 to choose it
    bool predictor;       // an estimate may not use the newest output
    int fir_length;       // 0 to choose it
    int draws;
    int horizon; // 0 for an endless one
    Matrix terminal;
    uint64_t seed;
} DesignTask;

typedef struct {
    const DesignTask *task;
    DesignMethod method;
    OperatingPoint point;
    Servo servo;
    Matrix K, P; // on the servo's state; P is absent for `sls`
    Realization realization;
    double cost, spectral_radius;
    Eigen poles;
    int pole_count; // 0 for `sls`, whose loop is too large to be worth it
    Certificate certificate;
    Kalman kalman;     // if the state is estimated
    Sls sls;           // for that method
    Schedule schedule; // for a finite horizon
} Design;

// Finds the operating point and sets up the integrators.
Design design_start(Context *cx, const DesignTask *task);
// Completes the design. False if the method can promise less than it must; `design->certificate`
// then says why, and another method may be tried.
bool design_finish(Context *cx, Design *design, DesignMethod method);

// Each input's standard deviation under the model's noise, without limits. Not for a finite
// horizon.
Matrix design_input_std(Context *cx, const Design *design);
// Withdraws a finished design's certificate if noise keeps taking its inputs to their limits.
void design_heed_limits(Context *cx, Design *design);

// Whether `sampled` can take a state and inputs of these sizes.
bool design_can_sample(int states, int inputs);

extern const Field design_result_fields[];
json_t *design_json(Context *cx, const Design *design);
