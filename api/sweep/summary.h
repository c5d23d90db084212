// What the runs at one point of a sweep's grid add up to.
#pragma once

#include "api/job.h"

typedef struct {
    const char *score, *samples; // dotted paths in a run's result; either may be NULL
    bool lower_is_better;
    double threshold; // NaN for none
} Scoring;

typedef struct {
    json_t *json;
    double merit; // the median score, negated if lower is better; -infinity if there is none
    double samples;
} PointSummary;

// The runs are `children` [first, first + count), from the host. A run with no score counts as the
// worst.
PointSummary sweep_summarise(Job *job, const Scoring *scoring, json_t *children, int first,
                             int count);
