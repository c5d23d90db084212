// A linear plant, the cost of running it, and the set of plants that it may really be.
//
//     x[t+1] = A x + B u + c + w      w ~ (0, W)       n states, p inputs
//     y      = C x + D u + d + v      v ~ (0, V)       m outputs
//
// The feedback law is u = -K x, and a cost is the average of x'Qx + u'Ru + 2x'Su per step.
#pragma once

#include "engine/core/matrix.h"

// The state of a lagged (ARX) model: x[t] = [y[t]; ..; y[t-outputs+1]; u[t-1]; ..; u[t-inputs]].
typedef struct {
    int outputs, inputs; // both 0 for any other model
} Memory;

typedef struct {
    Matrix A, B, c, W;
    Matrix C, D, d, V; // all absent when the state is measured
    Matrix cross;      // E[w v'], n x m; absent likewise
    Memory memory;
    double dt; // 0 if unknown
} Model;

typedef struct {
    Matrix Q, R;
    Matrix S; // n x p; absent for zero
} Weights;

// s[t+1] = A s + B y and u = C s + D y, in deviations from an operating point. A static gain has no
// states, and D = -K.
typedef struct {
    Matrix A, B, C, D;
} Controller;

// Bounds on the inputs, as columns. A free side is infinite; both are absent without any limit.
typedef struct {
    Matrix min, max;
} Limits;

typedef struct {
    Matrix x, u, y; // y is x when the state is measured
} OperatingPoint;

// A controller as it runs. With s and e = y - point.y:
//
//     wanted = point.u + C s + D e,   u = wanted within the limits,
//     s[t+1] = A s + B e + windup (u - wanted).
typedef struct {
    Controller controller;
    Matrix windup; // states x inputs
    OperatingPoint point;
    Limits limits;
} Regulator;

// Every [A B] + left^(1/2) F right^(1/2) with |F| <= 1. Without `left` and `right`, every A and B
// within eps_A and eps_B in the spectral norm.
typedef struct {
    Matrix left, right; // n x n and (n + p) x (n + p), semidefinite
    double eps_A, eps_B;
    int exact_states; // of balls: trailing states that the errors neither read nor disturb
} Uncertainty;

static inline bool model_has_outputs(const Model *model) {
    return model->C.data != NULL;
}

// Whether the state can only be estimated: it is neither measured nor made of past measurements.
static inline bool model_needs_filter(const Model *model) {
    return model_has_outputs(model) && model->memory.outputs == 0;
}

// What a controller is given at each step: the outputs, or else the state.
static inline int model_measurements(const Model *model) {
    return model_has_outputs(model) ? model->C.rows : model->A.rows;
}

// M with zeros added below and to the right, up to the given shape.
Matrix model_pad(Context *cx, Matrix M, int rows, int cols);
// An F with F F' = M, for a semidefinite M, with a column for each positive entry of its diagonal.
Matrix model_thin_factor(Context *cx, Matrix M);
// M times the inverse of a covariance, or a pseudo-inverse that does not depend on units.
Matrix model_divide(Context *cx, Matrix M, Matrix covariance);
// [C D] or [I 0], which takes [x; u] to what is measured, less d and the noise.
Matrix model_readout(Context *cx, const Model *model);
// [I; -K], which takes x to [x; u].
Matrix model_state_and_input(Context *cx, Matrix K);
// A - B K.
Matrix model_closed_loop(Context *cx, Matrix A, Matrix B, Matrix K);
// Replaces A, B and c, read as rates, by their zero-order hold over `dt`. W is left per step.
void model_discretize(Context *cx, Model *model);

// u = -K y as a controller without states.
Controller model_static_controller(Context *cx, Matrix K);

// [Q S; S' R], and back.
Matrix weights_joint(Context *cx, Weights weights);
Weights weights_split(Context *cx, Matrix joint, int n);
// The same weights, for a state with `extra` more entries that cost nothing.
Weights weights_padded(Context *cx, Weights weights, int extra);
// The weight on x alone under u = -K x: Q + K'RK - SK - K'S'.
Matrix weights_under_gain(Context *cx, Weights weights, Matrix K);

// The set with every error multiplied by `factor`.
Uncertainty uncertainty_scaled(Context *cx, Uncertainty set, double factor);
// The same set, for a state with `extra` more entries whose dynamics are known exactly.
Uncertainty uncertainty_padded(Context *cx, Uncertainty set, int extra);
// An ellipsoid that contains the set. Balls give A the share `split` of its budget, in (0, 1).
Uncertainty uncertainty_as_ellipsoid(Context *cx, Uncertainty set, int n, int p, double split);
