// Feature maps: the phi of x[t+1] = coefficients phi(x[t], u[t]) + c, equation 3.3.1 of Mania, "The
// sample complexity of simple reinforcement learning".
//
// A feature is a formula over the log's columns, in which y[-2] is y two rows earlier, and u[1] is
// u one row later. It is evaluated on the regressors of `lags`; with no such index, these are
// simply [x; u].
#pragma once

#include "engine/core/formula.h"
#include "engine/identify/lags.h"

enum { MAX_FEATURES = 1000 };

typedef struct {
    int count;
    const char *const *texts;
    Formula **formulas;
    Lags lags;
} FeatureMap;

// `names` has the m states or outputs, then the p inputs. A bad formula fails on `field`[i].
FeatureMap features_compile(Context *cx, const char *const *texts, int count,
                            const char *const *names, int m, int p, const char *field);

// Each row of `points` starts with the regressors. Its features go to the start of that row of
// `out`.
void features_evaluate(Context *cx, const FeatureMap *map, Matrix points, Matrix out);
// The derivatives at one point: a row for each feature, and a column for each regressor.
Matrix features_jacobian(Context *cx, const FeatureMap *map, const double *point);

// y[t+1] = coefficients phi + constant. With `increment`, y[t] is added: equation 3.3.2.
typedef struct {
    FeatureMap map;
    Matrix coefficients, constant;
    bool increment;
} FeatureModel;

// y[t+1] from the regressors.
void features_predict(const FeatureModel *model, const double *point, double *next);
// y[t+1] = slopes z + constant to first order about the regressors `point`, a column.
void features_linearize(Context *cx, const FeatureModel *model, Matrix point, Matrix *slopes,
                        Matrix *constant);

typedef struct {
    int polynomial;    // products of up to this many regressors
    int trigonometric; // sin(k z) and cos(k z) of each regressor, for k up to this
} Library;

// How many formulas the library has, which may be far more than MAX_FEATURES.
double features_library_size(Library library, Lags lags);
// Writes them to `texts`, lowest degree first.
void features_library(Context *cx, Library library, Lags lags, const char *const *names,
                      const char **texts);
