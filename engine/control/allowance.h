// What a cost bound must add when more than A and B is in doubt: the noise level and the offset.
#pragma once

#include "engine/control/robust.h"

// The factor by which a covariance estimated on `dof` degrees of freedom may be too small. It is
// exceeded with probability (1 - confidence) / 2.
double allowance_for_noise(double dof, double confidence);

// A matrix M such that the error of a fitted model at the mean of its regressors is M w for some
// |w| <= 1, but for a probability of (1 - confidence) / 2. W is the estimated noise covariance.
Matrix allowance_for_mean(Context *cx, Matrix W, double transitions, double dof, double confidence);

// The constant forces on a loop that runs about an operating point z0 = [x0; u0].
typedef struct {
    Matrix lever;      // z0 less the point at which errors in [A B] have no effect
    Matrix drift;      // x[t+1] - x0 at z0 on the model itself; zero at an equilibrium
    Matrix mean_error; // from `allowance_for_mean`; absent if the constant term is known
} Offsets;

// A bound on the steady cost, measured from z0, that they can cause under the steady gain K on any
// plant in the set. INFINITY if there is none.
double allowance_for_offsets(Context *cx, const RobustProblem *problem, Matrix K, Offsets offsets);
