// Guaranteed-cost control: a static gain, and a bound on its cost over a whole set of plants.
//
// For a multiplier m > 0, the error in [A B] is played by an adversary of Gramian left / m, who
// pays with the stage weight m * right. A solution P of that game's Riccati equation is a Lyapunov
// function of every plant in the set, and trace(P W) bounds the cost of each. The search is over m
// and, for balls, over how the budget is split between A and B.
#pragma once

#include "engine/control/model.h"

#define ERROR_NOT_CERTIFIABLE "not_certifiable"

typedef struct {
    Matrix A, B, W;
    Weights weights; // jointly semidefinite
    Uncertainty set;
} RobustProblem;

typedef struct {
    Matrix K, P;
    double bound; // on the average cost of u = -K x, for every plant in the set
    double multiplier;
    Uncertainty ellipsoid; // what was proved: the set itself, or one that contains the balls
} Guarantee;

// The gain with the least bound. False if no gain can be certified.
bool robust_synthesize(Context *cx, const RobustProblem *problem, Guarantee *guarantee);
// The least bound for the given gain. False if none can be proved.
bool robust_certify(Context *cx, const RobustProblem *problem, Matrix K, Guarantee *guarantee);
// The largest factor by which the set's errors can be multiplied with K, or with some gain if K is
// absent, still certified; at most 1% low. 0 if the model itself cannot be stabilised.
double robust_tolerance(Context *cx, const RobustProblem *problem, Matrix K);
