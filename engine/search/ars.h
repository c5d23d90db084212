// Augmented Random Search: Algorithm 1 of Mania, "The sample complexity of simple reinforcement
// learning". This is the update alone; whoever plays the episodes, a job or a caller, drives it:
//
//     directions = ars_directions(...)
//     for each candidate: play ars_candidate(...), and pass ars_observe what it saw
//     ars_update(..., returns)
#pragma once

#include "engine/search/policy.h"

// BRS is basic random search, and V1 divides its step by the spread of the returns. V2 also
// normalises the observations. With -t, only the `top` best directions count.
//
// FAST is not in the thesis. It normalises as V2 does, but tries each direction one way only, moves
// to a mean of the best candidates weighted by rank, as evolution strategies do, and answers with a
// running average of where it has been.
typedef enum { ARS_BRS, ARS_V1, ARS_V1_T, ARS_V2, ARS_V2_T, ARS_FAST } ArsVariant;

typedef struct {
    ArsVariant variant;
    double step_size, noise;
    int directions, top;
} ArsSettings;

typedef struct {
    ArsSettings settings;
    uint64_t seed;
    int64_t iteration;
    Policy policy;            // its M keeps the weights of ignored coordinates; see ars_policy
    Moments seen;             // in all finished iterations
    Moments pending;          // in this one
    Matrix observation_scale; // the usual size of each, as a column
    Matrix action_scale;      // likewise
    Matrix average;           // of M over the last few iterations, for ARS_FAST
} Ars;

static inline bool ars_normalizes(ArsVariant variant) {
    return variant == ARS_V2 || variant == ARS_V2_T || variant == ARS_FAST;
}

static inline bool ars_selects(ArsVariant variant) {
    return variant == ARS_V1_T || variant == ARS_V2_T || variant == ARS_FAST;
}

static inline int ars_candidates(ArsSettings settings) {
    return settings.variant == ARS_FAST ? settings.directions : 2 * settings.directions;
}

// `blank` and `action_scale` are as in an Environment.
Ars ars_new(Context *cx, ArsSettings settings, uint64_t seed, const Policy *blank,
            const double *action_scale);
// Goes on from a policy whose normaliser rests on `count` observations, or on an unknown number if
// that is 0. The limits stay as they were.
void ars_start_from(Ars *ars, const Policy *start, double count);

// The current policy, in which a coordinate that has never varied has a zero column.
void ars_policy(const Ars *ars, Policy *out);

// This iteration's directions, one to a row. They depend on the seed and the iteration alone.
Matrix ars_directions(Context *cx, const Ars *ars);
// Candidate 2k is M + noise * direction k, and 2k + 1 is M - noise * direction k.
// For ARS_FAST, candidate k is M + noise * direction k.
void ars_candidate(const Ars *ars, Matrix directions, int index, Matrix M);
void ars_observe(Ars *ars, const Moments *seen);
// Takes a finite return for each candidate, and ends the iteration. If those that count are all
// equal, the weights stay as they are.
void ars_update(Context *cx, Ars *ars, Matrix directions, const double *returns);
