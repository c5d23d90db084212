// Linear regression of targets y on regressors z, fed a block of rows at a time.
//
// What is kept is the triangular factor of the centred rows, so memory follows the columns, and the
// answer has the accuracy of a QR decomposition whatever the offsets and units.
#pragma once

#include "engine/core/matrix.h"

typedef struct {
    int regressors, targets; // a row is [z y]
    int64_t count;
    double *mean, *low, *high; // of each column
    Matrix R;                  // upper triangular: R'R is the Gram matrix of the centred rows
} Regression;

Regression regression_new(Context *cx, int regressors, int targets);
// Adds finite rows, and overwrites them. These two leave the arena as it was.
void regression_add(Context *cx, Regression *regression, Matrix rows);
void regression_merge(Context *cx, Regression *regression, const Regression *other);
// The regression on some of the regressors, in the order given.
Regression regression_select(Context *cx, const Regression *regression, const int *regressors,
                             int count);
double regression_std(const Regression *regression, int column);
// The upper triangular factor of the rows: centred with `offset`, and as they are without.
Matrix regression_factor(Context *cx, const Regression *regression, bool offset);

// The same factor, in which each regressor that the earlier ones explain is marked in `dependent`
// and replaced by a unit column that explains nothing.
Matrix regression_reduced_factor(Context *cx, const Regression *regression, bool offset,
                                 bool *dependent);

// y = coefficients z + constant + w.
typedef struct {
    Matrix coefficients, constant;
    bool offset; // without it the constant is zero
    int64_t count, dof;
    Matrix W; // the covariance of w, over `dof`

    // W = noise noise' and whitener noise = I, leaving out directions that hold only rounding.
    Matrix noise, whitener;

    Matrix root;     // lower triangular: root root' is G, the regressors' Gram matrix
    bool *dependent; // regressors that were dropped, with a coefficient of zero
    int rank;
} Estimate;

// Fails with ERROR_NUMERICAL if the rows overflowed. W is zero when no degree of freedom is left.
Estimate regression_solve(Context *cx, const Regression *regression, bool offset);
// The estimate that other coefficients make, with `parameters` of them free in each row. It has no
// `root` and no `dependent`.
Estimate regression_evaluate(Context *cx, const Regression *regression, bool offset,
                             Matrix coefficients, int parameters);
// Marks the earlier regressors that a dependent one is a combination of.
bool *regression_explainers(Context *cx, const Regression *regression, bool offset, int dependent);
