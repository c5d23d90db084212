// What can be proved about an adaptive learner's present law.
//
// Its data come from a closed loop that the estimate itself steered, and it is asked at any time,
// so the set has the self-normalised radius and not a calibrated one.
#pragma once

#include "engine/online/adaptive.h"

// Running sums for a test of the model class: do earlier steps predict the residuals?
typedef struct {
    Matrix moments; // of [x; 1; u; earlier x and u; next x]
    double count;
    Matrix earlier; // [x; u] of the last few steps, newest first
    int known;      // how many of them belong to the present run
} ResidualCheck;

ResidualCheck assurance_check_new(Context *cx, RowLayout row);
// `transition` is one row of the learner's regression. Leaves the arena as it was.
void assurance_check_add(Context *cx, const AdaptiveSettings *settings, ResidualCheck *check,
                         const double *transition);

typedef struct {
    PlantEstimate estimate;
    Uncertainty set;
    double radius;
    double p_value; // of the residual test; NaN while there are too few samples

    // On the cost of the law without its dither, measured from the operating point.
    const char *reason; // why they are not proved, or NULL
    double fluctuation_bound, offset_bound;
} Assurance;

// False while there is no estimate.
bool assurance_assess(Context *cx, const AdaptiveSettings *settings, const Learner *learner,
                      const ResidualCheck *check, Assurance *assurance);
