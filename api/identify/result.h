// The result of an identify job: its field tables, and the engine's fits as JSON.
#pragma once

#include "api/fields.h"
#include "engine/identify/arx.h"
#include "engine/identify/nonlinear.h"
#include "engine/identify/outputs.h"

extern const Field identify_result_fields[];
extern const Field identified_model_fields[]; // linear or with features
extern const Field identified_uncertainty_fields[];

// The job's method for each SubspaceMethod.
extern const char *const subspace_method_names[];

// What every fit of one job shares.
typedef struct {
    const Log *log;
    bool has_states; // the log's outputs are its states
    double dt;
    int64_t gaps;
} Subject;

json_t *result_uncertainty(const Calibration *calibration);
json_t *result_of_states(Context *cx, const Subject *subject, const LinearFit *fit);
json_t *result_of_arx(Context *cx, const Subject *subject, const Arx *arx);
json_t *result_of_outputs(Context *cx, const Subject *subject, const OutputFit *fit);
// `point` is the row [y u] to linearise at, with NaN for the log's mean.
json_t *result_of_features(Context *cx, const Subject *subject, const FeatureFit *fit,
                           const double *point);
