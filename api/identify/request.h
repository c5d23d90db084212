// The params of an identify job, read and checked.
#pragma once

#include "api/identify/source.h"
#include "engine/identify/arx.h"
#include "engine/identify/nonlinear.h"
#include "engine/identify/outputs.h"

extern const Field identify_fields[];

typedef enum { OF_STATES, OF_LAGS, OF_SUBSPACE, OF_FEATURES } Family;

typedef struct {
    Source *source;
    bool has_states;
    double dt; // if it was given
    Family family;
    const char *method;
    bool keeps_arx; // beside a subspace model

    LinearSettings linear;
    ArxOrders orders;
    OutputSettings subspace;
    FeatureSettings features;
    double *point; // [y u] to linearise at, with NaN for the mean
} IdentifyRequest;

IdentifyRequest *request_read(Params params, uint64_t seed);
