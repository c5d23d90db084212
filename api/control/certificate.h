// What is known about a plant's error, and what that lets a reply claim about a loop.
#pragma once

#include "api/control/model.h"
#include "engine/control/loop.h"
#include "engine/control/robust.h"
#include "engine/control/sampled.h"

extern const Field certificate_uncertainty_fields[], certificate_fields[];

#define UNCERTAINTY_FIELD                                                                          \
    {                                                                                              \
        "uncertainty", FIELD_OBJECT,                                                               \
            "The set of plants to certify for, about the discrete A and B. By default that of an " \
            "identified model.",                                                                   \
            .fields = certificate_uncertainty_fields                                               \
    }

#define CERTIFICATE_SATURATED_SHARE 0.01 // of steps at a limit, past which a loop is not linear

typedef struct {
    bool has_set;
    Uncertainty set;
    double confidence;
    double radius;      // by which `right` exceeds G^-1; 0 if unknown
    bool contradicted;  // the residuals reject the model
    const char *advice; // what to do about that
    // Of a fitted model; both 0 when W and c are given, not estimated.
    double transitions, dof;
    Matrix centre; // the mean of [x; u], if the constant term was fitted about it
} Evidence;

// Reads `uncertainty` from `params`, or else from the plant's fit.
Evidence certificate_read_evidence(Params params, const Plant *plant);

// Whether the plant's identify job keeps an ARX model that can stand in for it, which it can if the
// request says nothing about the plant's own state.
bool certificate_can_use_arx(Params params, const Plant *plant);

// A loop to judge. Its state starts with the plant's.
typedef struct {
    const Model *model;
    const Evidence *evidence;
    OperatingPoint point;
    RobustProblem problem;
    uint64_t seed;
} Claim;

// `weights` are on the loop's whole state.
Claim certificate_claim(Context *cx, const Model *model, const Evidence *evidence,
                        OperatingPoint point, RobustProblem loop, uint64_t seed);
// The same for a loop closed around the model, with `weights` on the plant's state.
Claim certificate_claim_loop(Context *cx, const Model *model, const Evidence *evidence,
                             OperatingPoint point, const Loop *loop, Weights weights,
                             uint64_t seed);
Posterior certificate_posterior(Context *cx, const Claim *claim);

// A number that does not apply is NaN.
typedef struct {
    const char *reason; // a code; NULL when certified
    const char *detail; // for people
    double confidence, fluctuation_bound, offset_bound, stable_fraction;
    double tolerance;   // if the set is too large: the factor by which it must shrink
    double data_factor; // and so about how many times the data that takes
    Matrix P;           // the Lyapunov matrix of the proof, if it has one
} Certificate;

Certificate certificate_withheld(const char *reason, const char *detail);
// Whether the evidence rules out any certificate. If so, fills in why.
bool certificate_is_barred(const Evidence *evidence, Certificate *certificate);
// Adds the allowances to a proved bound. `guarantee->K` is the steady gain, and its P may be
// absent.
Certificate certificate_from_guarantee(Context *cx, const Claim *claim, const Guarantee *guarantee);
// Says by how much the set is too large for K, or for every gain if K is absent.
Certificate certificate_set_too_large(Context *cx, const Claim *claim, Matrix K);
// Tries to certify the stabilising gain K.
Certificate certificate_for_gain(Context *cx, const Claim *claim, Matrix K);
// Fills in the share of drawn plants that K stabilises, unless the evidence gives it no meaning.
void certificate_add_stable_fraction(Context *cx, const Claim *claim, Matrix K,
                                     Certificate *certificate);
// The proof is of the linear loop, so it is withdrawn if any input is often at a limit. `share` has
// each one's share of such steps.
void certificate_heed_limits(Context *cx, Matrix share, const char *const *inputs,
                             Certificate *certificate);

json_t *certificate_json(const Certificate *certificate);
