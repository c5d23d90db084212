// The parts of the evaluate job's result that describe a stable loop.
#pragma once

#include "api/control/certificate.h"
#include "engine/core/linalg.h"

typedef struct {
    const Plant *plant;
    const char *const *measurements;
    Loop loop;
    Weights weights; // on the loop's state
    Eigen poles;
    double spectral_radius;
} Analysis;

extern const Field analysis_margins_fields[], analysis_step_fields[], analysis_tolerance_fields[];

// From noise of unit covariance to the root of the stage cost.
double analysis_h_infinity(Context *cx, const Analysis *analysis);
json_t *analysis_margins(Context *cx, const Analysis *analysis);
json_t *analysis_steps(Context *cx, const Analysis *analysis);
// The largest balls around A and B that the loop is proved to tolerate.
json_t *analysis_tolerance(Context *cx, const Analysis *analysis);
