// State-space models from a log of inputs and outputs, with whatever is not given chosen from it.
//
// Candidates are fitted to the first three quarters of the log, and judged on all of it. The lowest
// order that comes close to the best wins, and is fitted again to every row. A plant in open loop
// is judged by its free run. One under feedback, or without inputs, is judged by its one-step
// predictions, since a free run then rewards the wrong model.
#pragma once

#include "engine/identify/feedback.h"
#include "engine/identify/subspace.h"
#include "engine/identify/whiteness.h"

enum { MAX_ORDER = 100, MAX_HORIZON = 100, MAX_WINDOW_VALUES = 1200, MAX_SUBSPACE_COLUMNS = 64 };

typedef struct {
    SubspaceMethod method; // SUBSPACE_METHODS to choose; HO_KALMAN tries both its forms
    int order, horizon;    // 0 to choose
    bool offset, refine;
    Decision feedback, feedthrough;
    double penalty; // of NUCLEAR; 0 to choose
} OutputSettings;

// What the choice rested on. Errors are means over the outputs, relative to their spread.
typedef struct {
    int candidates;
    int count, *orders;
    double *errors; // of the best candidate of each order

    int64_t held_out_rows;
    // Percent fits on those rows, for each output, before the last fit took them in. NaN if the
    // free run diverged.
    double *free_run_fit, *one_step_fit;
    Feedback feedback;
} Selection;

typedef struct {
    Model model; // in the log's units and innovation form: W = L V L'
    Matrix L, initial_state;

    SubspaceMethod method;
    int horizon;
    bool by_prediction, feedthrough, refined;
    int singular_count;
    double *singular_values;
    double penalty;
    Matrix impulse_response; // of NUCLEAR

    Selection selection;
    int64_t transitions;
    Regression columns, states;
    Estimate innovations;
    Whiteness whiteness;
} OutputFit;

// Shift invariance needs a block row to spare.
static inline int outputs_shortest_horizon(int order, int outputs) {
    return MAX(2, (order + outputs - 1) / outputs + 1);
}

// The highest order whose equations for B and L are of a size that can be solved.
int outputs_largest_order(int outputs, int inputs);

// Fails with ERROR_NOT_IDENTIFIABLE if the log is too short, or a column is constant or redundant.
OutputFit outputs_fit(Context *cx, const Log *log, const OutputSettings *settings);
