// The candidate models among which outputs.h chooses, and how one is built and scored.
#pragma once

#include "engine/identify/nuclear.h"
#include "engine/identify/outputs.h"
#include "engine/identify/refine.h"

// A log in standard units, and the part of it that is in memory.
typedef struct {
    const OutputSettings *settings;
    Log whole, excerpt, training; // each a part of the one before, or all of it
    Chunk rows;                   // of the excerpt
    bool by_prediction;
    bool feedthrough; // in the candidates as they are first compared
    double penalty;
} Workbench;

typedef struct {
    SubspaceMethod method;
    int horizon, order;
    bool feedthrough;
    bool keeps_poles; // outside the unit circle, which are otherwise reflected
    bool refined;
    double error;
} Recipe;

// The horizons that the training rows can support, shortest first. Fails if there is none.
int candidates_horizons(Context *cx, const Workbench *bench, int *horizons);
enum { MAX_HORIZONS = 5 };

// Fills those of the subspaces that are allocated. `nuclear` receives that method's impulse
// response, and may be NULL.
void candidates_subspaces(Context *cx, const Workbench *bench, const Log *log, int horizon,
                          const Subspace *subspaces, Nuclear *nuclear);
// The same for one recipe.
Subspace candidates_subspace(Context *cx, const Workbench *bench, const Log *log, Recipe recipe,
                             Nuclear *nuclear);
Freedom candidates_freedom(const Workbench *bench, bool feedthrough);
// Takes A and C from the subspace, and the rest from `log`. False if its poles are not acceptable.
bool candidates_build(Context *cx, const Workbench *bench, const Subspace *subspace, Recipe recipe,
                      const Log *log, Filter *filter);

// Minimises the error over all the filter's entries.
Filter candidates_refine(Context *cx, const Workbench *bench, const Filter *filter, Recipe recipe,
                         const Log *log);

// For each output, the errors' norm over that of its variation, on the excerpt's rows from `first`.
// Initial states are fitted to the rows before `known`.
double *candidates_errors(Context *cx, const Workbench *bench, const Filter *filter, int first,
                          int known);
// Their mean, raised by what fitting the initial states takes off it. INFINITY if the filter
// diverges.
double candidates_error(Context *cx, const Workbench *bench, const Filter *filter, int first,
                        int known);
