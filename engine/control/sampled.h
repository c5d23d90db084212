// The gain with the least mean cost over plants drawn from the estimate's error distribution. It
// proves nothing, but it needs far less data than a certificate does.
#pragma once

#include "engine/control/model.h"

enum {
    SAMPLED_MAX_STATES = 100,
    SAMPLED_MAX_GAIN_ENTRIES = 1500, // states times inputs
};

// Plants [A B] + left^(1/2) N right^(1/2), with N standard normal. After least squares with Gram
// matrix G, `left` is the noise covariance and `right` is G^-1.
typedef struct {
    Matrix A, B, left, right;
    uint64_t seed;
} Posterior;

// The draws that fall in the set most of the time. For an ellipsoid, `radius` is the quantile by
// which its `right` exceeds G^-1, or 0 if that is unknown.
Posterior sampled_posterior(Context *cx, Matrix A, Matrix B, Uncertainty set, double radius,
                            uint64_t seed);

// Minimises the mean cost over `draws` plants, without those that the starting gain cannot hold.
// The gain stabilises (A, B). Fails as `riccati_solve` does.
Matrix sampled_synthesize(Context *cx, const Posterior *posterior, Matrix W, Weights weights,
                          int draws);
// The share of `draws` plants, independent of those above, that u = -K x stabilises.
double sampled_stable_fraction(Context *cx, const Posterior *posterior, Matrix K, int draws);
