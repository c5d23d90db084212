// Least squares from running sums of products, which can forget and cost the same at every step.
#pragma once

#include "engine/core/quad.h"

// The lower triangle of sum v v' is packed by rows.
static inline int sums_size(int width) {
    return width * (width + 1) / 2;
}

ALWAYS_INLINE void sums_add(Quad *restrict packed, double forgetting, const Quad *restrict row,
                            int width) {
    for (int i = 0; i < width; i++)
        for (int j = 0; j <= i; j++, packed++)
            *packed = forgetting * *packed + row[i] * row[j];
}

Matrix sums_unpack(Context *cx, Matrix packed, int width);

// y = coefficients z + w, for rows v = [z; y].
typedef struct {
    Matrix coefficients;
    Matrix W;        // the covariance of w; never below what rounding in the sums could hide
    Matrix spread;   // G^-1, for the Gram matrix G of z
    bool *dependent; // regressors that earlier ones explain; zero in `coefficients` and `spread`
    int rank;
    double dof;
} Fit;

// `count` is the rows' total weight. False if the sums overflowed, or leave no degree of freedom.
bool sums_fit(Context *cx, Matrix moments, int regressors, double count, Fit *fit);
// A bound on the largest eigenvalue of W^-1 E G E', for the error E in the coefficients, that holds
// whatever rule chose the regressors. It allows for W being estimated.
double sums_radius(int targets, int regressors, double count, double confidence);
