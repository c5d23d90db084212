// Regressors made of a log's recent rows, and the state-space model that a regression on them is.
//
// To predict y[t+1], the regressors are
//
//     y[t] .. y[t-outputs+1],   u[t-delay-1] .. u[t-delay-inputs+1],   u[t-delay]
//
// which without a delay is [x[t]; u[t]] for the lagged state x. Measured states have the lags
// ONE_STEP. A delay of -1 brings in u[t+1], the feedthrough; there is then no such state.
#pragma once

#include "engine/control/model.h"
#include "engine/identify/log.h"
#include "engine/identify/regression.h"

enum { MAX_LAGS = 100 };

typedef struct {
    int m, p;                   // the log's outputs and inputs
    int outputs, inputs, delay; // how many rows of each, and how many recent inputs are left out
} Lags;

#define ONE_STEP(m, p) ((Lags){m, p, 1, 1, 0})

static inline int lags_regressors(Lags lags) {
    return lags.m * lags.outputs + lags.p * lags.inputs;
}

// The complete rows that must come before a predicted one.
static inline int lags_history(Lags lags) {
    return MAX(lags.outputs, lags.p > 0 ? lags.delay + lags.inputs : 0);
}

// The size of the lagged state, which holds the delayed inputs too.
static inline int lags_states(Lags lags) {
    return lags.m * lags.outputs + lags.p * (lags.delay + lags.inputs - 1);
}

// Where the log's `column`, `age` rows before t, is among the regressors; -1 if it is not.
int lags_position(Lags lags, int column, int age);

// What a regressor is: the reverse of `lags_position`.
typedef struct {
    int column, age;
} Lagged;

Lagged lags_regressor(Lags lags, int position);

// The regressors' positions by column, and within a column from the newest back.
int *lags_reading_order(Context *cx, Lags lags);

// Writes the regressors that predict the row at `next`, which has its history above it.
void lags_gather(Lags lags, const double *next, double *regressors);

// A chunk's transitions: a row [z y] for each row of the chunk that can be predicted.
typedef struct {
    Matrix rows;
    int *at; // the chunk's row that each predicts
} Transitions;

Transitions lags_transitions(Context *cx, Lags lags, const Chunk *chunk, int first, int end);

// Turns transitions [z y] into the rows of another regression, such as one on features of z.
typedef struct {
    int regressors;
    Matrix (*apply)(Context *cx, const void *map, Matrix transitions);
    const void *map;
} RowMap;

// One pass over the log. `map` and `runs`, the count of unbroken series, may be NULL.
Regression lags_regress(Context *cx, const Log *log, Lags lags, const RowMap *map, int64_t *runs);

// Spreads columns that follow the regressors over those of [x; u], with zeros for delayed inputs.
Matrix lags_spread(Context *cx, Lags lags, Matrix by_regressor);
// The model of measured states with these coefficients, constant and noise covariance.
Model lags_state_model(Context *cx, Matrix coefficients, Matrix constant, Matrix W);
// The same with a lagged state, and outputs that read its first entries exactly.
Model lags_output_model(Context *cx, Lags lags, Matrix coefficients, Matrix constant, Matrix W);

// The same for a delay of -1, in innovation form with the gain A C': the state holds each output
// less its feedthrough. `state_lags` receives the lags that describe it.
Model lags_feedthrough_model(Context *cx, Lags lags, Matrix coefficients, Matrix constant, Matrix W,
                             Lags *state_lags);

// "y", or "y[-2]": the regressor as a formula would name it.
const char *lags_name(Context *cx, Lags lags, const char *const *names, int position);
