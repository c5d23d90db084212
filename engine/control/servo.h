// From a plant to a state-feedback problem, and from its gain back to a controller that can run.
//
// The design state is [x; z], where z[t+1] = z + (y - y0) sums the errors of the tracked
// measurements. The controller gets x by measuring it, from its memory of a lagged model's outputs
// and inputs, or from a Kalman filter.
#pragma once

#include "engine/control/equilibrium.h"
#include "engine/control/kalman.h"

typedef struct {
    const Model *model;
    Matrix A, B, W;
    Weights weights; // to design with: z has a weight
    Weights scored;  // to report with: the user's own
    Matrix tracked;  // integrators x measurements: picks each one's measurement
    double integral_time;
} Servo;

// Without integrators.
Servo servo_plain(Context *cx, const Model *model, Weights weights);
// With an integrator for each independent set point of the goal. They are weighted so that an error
// dies away in about `integral_time` steps; 0 chooses that from the speed of the loop without them.
Servo servo_integrating(Context *cx, const Model *model, Weights weights,
                        const EquilibriumGoal *goal, double integral_time);

// What a gain on the design state comes to.
typedef struct {
    Regulator regulator; // without its point and limits
    // The design state, or its estimate, moves as if under noise of this covariance.
    Matrix noise;
    // What the error of an estimate adds to the inputs' covariance, and to the cost.
    Matrix input_noise;
    double estimation_cost;
} Realization;

// For a measured or lagged state. `law` acts on the design state.
Realization servo_realize(Context *cx, const Servo *servo, Controller law);
// For the optimal gain K and cost-to-go P on an estimated state. With `current` the input at t uses
// the output at t; without, only those before it.
Realization servo_realize_filtered(Context *cx, const Servo *servo, const Kalman *kalman, Matrix K,
                                   Matrix P, bool current);

// The least cost that any controller reaches from the model's measurements.
double servo_optimal_cost(Context *cx, const Model *model, Weights weights);

// Makes the integrators let go while an input is at its limit (back-calculation), faster than the
// loop's slowest pole but not in one step. K is the steady gain on the design state.
void servo_add_antiwindup(Context *cx, const Servo *servo, Matrix K, double spectral_radius,
                          Regulator *regulator);
