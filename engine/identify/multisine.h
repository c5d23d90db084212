// A periodic input that excites a plant's least excited direction as much as its power allows.
#pragma once

#include "engine/identify/plan.h"

enum { MAX_MULTISINE_PERIOD = 8192 };

typedef struct {
    Matrix signal;     // e over one period, a row for each step. Its mean square per input is 1
    Matrix amplitudes; // a row for each input, and a column for each of 1, 2, .. cycles per period
    Matrix steady;     // the covariance of [x; u] that it sustains, noise included
    double least, least_under_white; // eigenvalues of that, and of white noise's at equal power
} Multisine;

// Long enough to resolve the slowest mode.
int multisine_default_period(Context *cx, const Setup *setup);
// False unless the setup has inputs and its loop is stable.
bool multisine_design(Context *cx, const Setup *setup, int period, Multisine *multisine);
