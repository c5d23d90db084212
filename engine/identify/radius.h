// Radii of the confidence ellipsoid of a regression.
//
// With G the regressors' Gram matrix, W the estimated noise and E the error in the coefficients,
// each bounds the largest eigenvalue of W^-1 E G E'. The set is left = W, right = radius G^-1.
#pragma once

#include <stdint.h>

// The `confidence` quantile when the regressors do not depend on the noise: Roy's largest root. It
// is exact for one target or one regressor, and otherwise follows Johnstone, "Multivariate analysis
// and Jacobi ensembles". It is too small for a short log of a slow plant: see calibrate.h.
// INFINITY if `dof` is below `targets`.
double radius_fixed(int targets, int regressors, int64_t dof, double confidence);

// The self-normalised bound, equation 18 of Tsiamis, Ziemann, Matni and Pappas, "Statistical
// learning theory for control", regularised by one sample's worth of G.
double radius_self_normalized(int targets, int regressors, double samples, double confidence);
