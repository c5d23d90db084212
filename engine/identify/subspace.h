// The poles and output map of a plant, from the column space of its observability matrix.
//
// N4SID, MOESP and CVA regress the future outputs on the past, and differ in how they weigh the
// result (Van Overschee and De Moor, "A unifying theorem for three subspace system identification
// algorithms"). Ho-Kalman realises the Markov parameters of a long ARX fit, as in Tsiamis, Ziemann,
// Matni and Pappas, "Statistical learning theory for control". Its weighted form first
// multiplies their Hankel matrix by the root of the past's covariance, so that parameters which the
// log barely determines count for little.
#pragma once

#include "engine/identify/compress.h"
#include "engine/identify/filter.h"

typedef enum {
    N4SID,
    MOESP,
    CVA,
    HO_KALMAN,
    NUCLEAR,
    WEIGHTED_HO_KALMAN,
    SUBSPACE_METHODS
} SubspaceMethod;

// The caller allocates the members, so that several can be filled side by side.
typedef struct {
    Matrix observability;    // a column for each state, the most important first
    double *singular_values; // as many
    Matrix gain;             // Ho-Kalman's innovation gain, with a row for each state; or zero
} Subspace;

Subspace subspace_new(Context *cx, int outputs, int horizon);

// Fills those of the `subspaces` that are allocated, but for NUCLEAR. With `predictor` they
// describe the one-step predictor and not the plant. That needs no independence between inputs and
// noise, so it holds under feedback (Jansson, "Subspace identification and ARX modeling").
void subspace_find(Context *cx, const Compression *compression, bool predictor, bool feedthrough,
                   const Subspace subspaces[SUBSPACE_METHODS]);
// The same from a Hankel matrix of Markov parameters.
void subspace_of_hankel(Context *cx, Matrix hankel, const Subspace *subspace);

// A filter with A and C by shift invariance, and nothing else. The order is at most
// outputs (horizon - 1).
Filter subspace_realize(Context *cx, const Subspace *subspace, int order, int inputs);
