// Descent on the gain of u = -K x, with exact or sampled gradients of the average cost.
//
// The exact steps and the zeroth-order estimate are from Fazel, Ge, Kakade and Mesbahi, "Global
// convergence of policy gradient methods for the linear quadratic regulator". REINFORCE is as in Tu
// and Recht, "The gap between model-based and model-free methods on the linear quadratic
// regulator".
#pragma once

#include "engine/control/model.h"

enum { POLICY_ROLLOUT_GROUP = 8 };

typedef enum {
    POLICY_GAUSS_NEWTON,
    POLICY_NATURAL,
    POLICY_EXACT,
    POLICY_ZEROTH_ORDER,
    POLICY_REINFORCE,
} PolicyMethod;

typedef struct {
    Matrix A, B, W;
    Weights weights; // jointly semidefinite, with R definite
    PolicyMethod method;
    int iterations;
    double step_size; // 0 chooses it
    double tolerance; // exact methods stop this near the optimum, relative to K

    // For sampled gradients.
    int rollouts, horizon; // per iteration; `rollouts` is in whole groups
    double exploration;    // the radius in K, or the input noise's deviation; 0 chooses it
    uint64_t seed;
} PolicySearch;

typedef struct {
    Matrix K;
    int iterations;
    // Before the first iteration, and after each. A sample is a simulated step, or for exact
    // methods one evaluation of the cost and its gradient.
    double *samples, *costs;
    int rejected; // steps that were shortened or dropped because the loop would be unstable
    bool converged;
    double step_size, exploration; // as chosen, for sampled gradients
} PolicyTrace;

static inline bool policy_is_sampled(PolicyMethod method) {
    return method == POLICY_ZEROTH_ORDER || method == POLICY_REINFORCE;
}

// A stabilising gain, by descent on a discounted cost whose discount is raised to 1 (Perdomo,
// Umenberger and Simchowitz, "Stabilizing dynamical systems via policy gradient methods").
Matrix policy_stabilize(Context *cx, Matrix A, Matrix B, Weights weights);
// K must stabilise the model, and every iterate does.
PolicyTrace policy_descend(Context *cx, const PolicySearch *settings, Matrix K);
// An estimate of the gradient at K, from rollouts alone. It may not be finite.
Matrix policy_sample_gradient(Context *cx, const PolicySearch *search, Matrix K, int iteration);
