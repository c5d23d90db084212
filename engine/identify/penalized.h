// Ridge and lasso estimates of a regression.
//
// Penalties act on regressors and targets scaled to unit variance, so they do not depend on units.
// With T rows and coefficients b, each target minimises
//
//     |y - Z b|^2 / (2 T) + penalty |b|^2 / 2      or      |y - Z b|^2 / (2 T) + penalty |b|_1
#pragma once

#include "engine/identify/regression.h"

typedef struct {
    Estimate estimate; // without `root` and `dependent`
    double *penalties; // one for each target
} Penalized;

// A `penalty` of 0 is chosen by generalised cross-validation.
Penalized penalized_ridge(Context *cx, const Regression *regression, bool offset, double penalty);

// Equations 55 and 56 of Tsiamis, Ziemann, Matni and Pappas, "Statistical learning theory for
// control". A `penalty` of 0 is chosen along the whole path by the extended Bayesian information
// criterion, which then also prunes the support. With `debias` the support is refitted by least
// squares.
Penalized penalized_lasso(Context *cx, const Regression *regression, bool offset, double penalty,
                          bool debias);
