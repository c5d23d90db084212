// The frequency response and the H-infinity norm of a discrete-time system.
//
// Frequencies are angles in radians per step, from 0 to pi.
#pragma once

#include "engine/control/model.h"

#include <complex.h>
#undef I // a common name for the identity

// G(z) = C (zI - A)^-1 B + D. It has a controller's four matrices, and may have no states.
typedef Controller StateSpace;

// A system brought to Hessenberg form once, so that each frequency takes n^2 work per input.
typedef struct FrequencyResponse FrequencyResponse;

FrequencyResponse *norms_prepare_response(Context *cx, StateSpace system);
// Writes G(e^(j angle)), outputs x inputs and row-major. False at a pole. The system need not be
// stable. One thread uses a response at a time.
bool norms_response_at(FrequencyResponse *response, double angle, double complex *G);
// The largest singular value of G(e^(j angle)); INFINITY at a pole.
double norms_gain_at(Context *cx, FrequencyResponse *response, double angle);

typedef struct {
    double bound; // no gain exceeds it; INFINITY unless the system is stable
    double peak;  // a gain that is reached, within 1e-6 of the bound but for rounding
    double angle; // where it is reached
} HInfinity;

// Rests on a level-set test over all frequencies, not on a grid (Bruinsma and Steinbuch, "A fast
// algorithm to compute the H-infinity norm of a transfer function matrix").
HInfinity norms_h_infinity(Context *cx, StateSpace system);
