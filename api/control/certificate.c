// Turns a proved bound into a certificate, or says why there is none and what would bring one.
#include "api/control/certificate.h"

#include "engine/control/allowance.h"
#include "engine/identify/whiteness.h"

static const double DEFAULT_CONFIDENCE = 0.95;

#define FOR_THE_RECORD "How identify came by the set; accepted so that its result can be pasted."

const Field certificate_uncertainty_fields[] = {
    {"eps_A", FIELD_NUMBER, "Bound on the spectral norm of the error in A.", .min = 0,
     .max = 1e100},
    {"eps_B", FIELD_NUMBER, "Bound on the spectral norm of the error in B.", .min = 0,
     .max = 1e100},
    {"left", FIELD_MATRIX,
     "With `right`, the set [A B] + left^(1/2) F right^(1/2), |F| <= 1. It replaces the two "
     "balls."},
    {"right", FIELD_MATRIX, "Of the size of the state and the inputs together."},
    {"radius", FIELD_NUMBER, "`sampled` draws F from normals of variance 1 / radius.", .min = 0,
     .max = INFINITY, .open = true},
    {"confidence", FIELD_NUMBER, "The share of draws that `sampled` must stabilise; 0.95.",
     .min = 0, .max = 1, .open = true},
    {"fixed_regressor_radius", FIELD_NUMBER, FOR_THE_RECORD},
    {"self_normalized_radius", FIELD_NUMBER, FOR_THE_RECORD},
    {"calibration", FIELD_TEXT, FOR_THE_RECORD},
    {"trials", FIELD_INTEGER, FOR_THE_RECORD},
    {0},
};

const Field certificate_fields[] = {
    {"certified", FIELD_BOOLEAN,
     "The bound is proved for every plant in the set, and the data do not contradict the model."},
    {"reason", FIELD_TEXT, "Why not.",
     .choices = CHOICES("no_uncertainty", "set_too_large", "residuals_correlated", "unstable",
                        "finite_horizon", "inputs_saturate")},
    {"detail", FIELD_TEXT, "The same in words, with what to do."},
    {"confidence", FIELD_NUMBER, "That the set holds the plant, if it was estimated."},
    {"cost_bound", FIELD_NUMBER, "On the average cost per step: the sum of the next two."},
    {"fluctuation_bound", FIELD_NUMBER, "The part about the loop's own equilibrium."},
    {"offset_bound", FIELD_NUMBER, "The part from that equilibrium missing the operating point."},
    {"stable_fraction", FIELD_NUMBER,
     "The share of freshly drawn plants that are stabilised. It proves nothing."},
    {"tolerance", FIELD_NUMBER, "If the set is too large: the factor by which it must shrink."},
    {"data_factor", FIELD_NUMBER, "About how many times as much data that takes."},
    {"P", FIELD_MATRIX,
     "The proof: x'Px falls by the stage cost or more on every plant in the set."},
    {0},
};

static void read_set(Params given, const Model *model, Evidence *evidence) {
    int n = model->A.rows, p = model->B.cols;
    Uncertainty *set = &evidence->set;
    if (param_has(given, "left") || param_has(given, "right")) {
        set->left = param_weight(given, "left", n, SEMIDEFINITE);
        set->right = param_weight(given, "right", n + p, SEMIDEFINITE);
        evidence->radius = param_number_or(given, "radius", 0);
    } else if (param_has(given, "eps_A") || param_has(given, "eps_B")) {
        *set = (Uncertainty){.eps_A = param_number_or(given, "eps_A", 0),
                             .eps_B = param_number_or(given, "eps_B", 0)};
    } else {
        param_fail(given, "eps_A", "or eps_B is required, or else left and right.");
    }
    evidence->has_set = true;
    evidence->confidence = param_number_or(given, "confidence", evidence->confidence);
}

// The controller of a lagged model relies on the rows that only shift, so they cannot be in doubt.
static void confine_to_outputs(Params given, const Model *model, Uncertainty *set) {
    int m = model->C.rows;
    if (!set->left.data)
        param_fail(given, "left", "and right are required for a model with `memory`.");
    if (mat_max_abs(mat_rows(set->left, m, model->A.rows - m)) > 0)
        param_fail(given, "left", "must be zero past its first %d row(s): the rest only shift.", m);
}

#define CONTRADICTED                                                                               \
    "The fit's residuals are correlated, so the data contradict this model and its uncertainty "   \
    "means nothing. "

static bool test_rejects(Params diagnostics, const char *test) {
    return param_has(diagnostics, "p_values") &&
           param_number_or(param_object(diagnostics, "p_values"), test, 1) < WHITENESS_LEVEL;
}

static const char *advice_on_residuals(const Plant *plant, Params diagnostics) {
    if (!model_has_outputs(&plant->model))
        return CONTRADICTED "Call identify with the measured columns as `outputs` and method "
                            "\"arx\", which chooses enough lags.";
    if (test_rejects(diagnostics, "feedthrough") && !test_rejects(diagnostics, "autocorrelation") &&
        !test_rejects(diagnostics, "inputs"))
        return CONTRADICTED
            "The outputs move with the inputs of their own row. If a row holds the input that led "
            "up to it, move the inputs up one row. If the inputs were computed from that row's "
            "outputs, call identify with `feedback` true.";
    return CONTRADICTED "Call identify with method \"arx\" and no lags, so that it chooses enough. "
                        "If you did, the plant may be nonlinear or drifting, so log it over a "
                        "narrower range; or slower than the lags reach, so sample it less often.";
}

static void read_diagnostics(const Plant *plant, Evidence *evidence) {
    Params diagnostics = param_object(plant->fit, "diagnostics");
    evidence->contradicted =
        param_has(diagnostics, "residuals_white") && !param_bool(diagnostics, "residuals_white");
    evidence->advice = advice_on_residuals(plant, diagnostics);
    if (!param_has(diagnostics, "dof"))
        return;
    evidence->transitions = param_number(diagnostics, "transitions");
    evidence->dof = fmax(param_number(diagnostics, "dof"), 1);
    bool has_constant = !param_has(diagnostics, "offset") || param_bool(diagnostics, "offset");
    if (has_constant && plant->x.mean.data && plant->u.mean.data)
        evidence->centre = mat_vstack(diagnostics.cx, plant->x.mean, plant->u.mean);
}

Evidence certificate_read_evidence(Params params, const Plant *plant) {
    Evidence evidence = {.confidence = DEFAULT_CONFIDENCE};
    if (plant->identified)
        read_diagnostics(plant, &evidence);
    Params owner = plant->identified && !param_has(params, "uncertainty") ? plant->fit : params;
    if (!param_has(owner, "uncertainty"))
        return evidence;
    Params given = param_object(owner, "uncertainty");
    read_set(given, &plant->model, &evidence);
    if (plant->model.memory.outputs > 0 && plant->model.A.rows > plant->model.C.rows)
        confine_to_outputs(given, &plant->model, &evidence.set);
    return evidence;
}

bool certificate_can_use_arx(Params params, const Plant *plant) {
    return plant->identified && param_has(plant->fit, "arx") &&
           model_weighs_outputs(params, plant) && !param_has(params, "uncertainty");
}

Claim certificate_claim(Context *cx, const Model *model, const Evidence *evidence,
                        OperatingPoint point, RobustProblem loop, uint64_t seed) {
    loop.set = uncertainty_padded(cx, evidence->set, loop.A.rows - model->A.rows);
    return (Claim){model, evidence, point, loop, seed};
}

Claim certificate_claim_loop(Context *cx, const Model *model, const Evidence *evidence,
                             OperatingPoint point, const Loop *loop, Weights weights,
                             uint64_t seed) {
    RobustProblem problem = {loop->A, loop->B, loop->W, weights_padded(cx, weights, loop->extra)};
    return certificate_claim(cx, model, evidence, point, problem, seed);
}

Posterior certificate_posterior(Context *cx, const Claim *claim) {
    return sampled_posterior(cx, claim->problem.A, claim->problem.B, claim->problem.set,
                             claim->evidence->radius, claim->seed);
}

Certificate certificate_withheld(const char *reason, const char *detail) {
    return (Certificate){reason, detail, NAN, NAN, NAN, NAN, NAN, NAN};
}

bool certificate_is_barred(const Evidence *evidence, Certificate *certificate) {
    if (evidence->has_set && evidence->contradicted)
        *certificate = certificate_withheld("residuals_correlated", evidence->advice);
    else if (!evidence->has_set)
        *certificate = certificate_withheld(
            "no_uncertainty",
            "The model comes with no uncertainty, so nothing is proved about the real plant. Give "
            "`uncertainty`, or use an identify job fitted by least_squares or arx.");
    return !evidence->has_set || evidence->contradicted;
}

static Offsets offsets_of(Context *cx, const Claim *claim) {
    const Model *model = claim->model;
    const Evidence *evidence = claim->evidence;
    int n = model->A.rows, p = model->B.cols, size = claim->problem.A.rows;
    Matrix z = mat_vstack(cx, claim->point.x, claim->point.u);
    Matrix drift = mat_sub(cx, model->c, claim->point.x);
    mat_gemm(drift, 1, mat_hstack(cx, model->A, model->B), PLAIN, z, PLAIN, 1);
    Offsets offsets = {.drift = model_pad(cx, drift, size, 1)};
    if (evidence->centre.data) {
        mat_axpy(z, -1, evidence->centre);
        offsets.mean_error =
            allowance_for_mean(cx, model_pad(cx, model->W, size, size), evidence->transitions,
                               evidence->dof, evidence->confidence);
    }
    offsets.lever = mat_vstack(cx, model_pad(cx, mat_rows(z, 0, n), size, 1), mat_rows(z, n, p));
    return offsets;
}

Certificate certificate_from_guarantee(Context *cx, const Claim *claim,
                                       const Guarantee *guarantee) {
    const Evidence *evidence = claim->evidence;
    RobustProblem proved = claim->problem;
    proved.set = guarantee->ellipsoid;
    Certificate certificate = certificate_withheld(NULL, NULL);
    certificate.fluctuation_bound = guarantee->bound;
    certificate.offset_bound =
        allowance_for_offsets(cx, &proved, guarantee->K, offsets_of(cx, claim));
    certificate.P = guarantee->P;
    if (evidence->dof > 0) {
        certificate.confidence = evidence->confidence;
        certificate.fluctuation_bound *= allowance_for_noise(evidence->dof, evidence->confidence);
    }
    if (!isfinite(certificate.fluctuation_bound + certificate.offset_bound))
        return certificate_withheld("set_too_large",
                                    "The loop is stable on the whole set, but its steady error at "
                                    "this operating point has no bound. Shrink the set.");
    return certificate;
}

Certificate certificate_set_too_large(Context *cx, const Claim *claim, Matrix K) {
    const char *subject = K.data ? "This controller cannot" : "No controller can";
    Certificate certificate = certificate_withheld("set_too_large", NULL);
    double tolerance = certificate.tolerance = fmin(robust_tolerance(cx, &claim->problem, K), 0.99);
    double transitions = claim->evidence->transitions;
    if (tolerance == 0) {
        certificate.detail = arena_printf(cx,
                                          "%s be certified for this set, or for any smaller one: "
                                          "the loop is too close to instability.",
                                          subject);
        return certificate;
    }
    // Errors fall with the square root of the data.
    certificate.data_factor = 1 / (tolerance * tolerance);
    const char *count = transitions > 0
                            ? arena_printf(cx, " (%.0f transitions in place of %.0f)",
                                           ceil(transitions * certificate.data_factor), transitions)
                            : "";
    certificate.detail = arena_printf(cx,
                                      "%s be certified for the whole uncertainty set. The set must "
                                      "shrink to %.3g of its size, which takes "
                                      "about %.3g times as much data%s, or stronger excitation.",
                                      subject, tolerance, certificate.data_factor, count);
    return certificate;
}

void certificate_add_stable_fraction(Context *cx, const Claim *claim, Matrix K,
                                     Certificate *certificate) {
    if (claim->evidence->contradicted || K.cols > SAMPLED_MAX_STATES)
        return;
    Posterior posterior = certificate_posterior(cx, claim);
    // Enough draws to expect fifty failures at the confidence level, where that is affordable.
    double draws = fmin(fmax(50 / (1 - claim->evidence->confidence), 1000), 1e9 / pow(K.cols, 3));
    certificate->stable_fraction =
        sampled_stable_fraction(cx, &posterior, K, (int)fmin(draws, 1e5));
}

Certificate certificate_for_gain(Context *cx, const Claim *claim, Matrix K) {
    Certificate certificate;
    if (certificate_is_barred(claim->evidence, &certificate))
        return certificate;
    Guarantee guarantee;
    certificate = robust_certify(cx, &claim->problem, K, &guarantee)
                      ? certificate_from_guarantee(cx, claim, &guarantee)
                      : certificate_set_too_large(cx, claim, K);
    certificate_add_stable_fraction(cx, claim, K, &certificate);
    return certificate;
}

void certificate_heed_limits(Context *cx, Matrix share, const char *const *inputs,
                             Certificate *certificate) {
    for (int i = 0; i < share.rows && !certificate->reason; i++)
        if (share.data[i] > CERTIFICATE_SATURATED_SHARE)
            *certificate = certificate_withheld(
                "inputs_saturate",
                arena_printf(cx,
                             "The loop is proved only while no limit acts, and noise alone would "
                             "take \"%.80s\" past one at %.0f%% of steps. Raise R, widen the "
                             "limits, or move the operating point away from them.",
                             inputs[i], 100 * share.data[i]));
}

json_t *certificate_json(const Certificate *certificate) {
    const char *reason = certificate->reason, *detail = certificate->detail;
    double tolerance = certificate->tolerance, data_factor = certificate->data_factor;
    return JSON_OF(
        {"certified", json_boolean(!reason)},
        {"reason", reason ? json_string(reason) : json_null()},
        {"detail", detail ? json_string(detail) : NULL},
        {"confidence",
         isnan(certificate->confidence) ? NULL : json_double(certificate->confidence)},
        {"cost_bound", json_double(certificate->fluctuation_bound + certificate->offset_bound)},
        {"fluctuation_bound", json_double(certificate->fluctuation_bound)},
        {"offset_bound", json_double(certificate->offset_bound)},
        {"stable_fraction", json_double(certificate->stable_fraction)},
        {"tolerance", isnan(tolerance) ? NULL : json_double(tolerance)},
        {"data_factor", isnan(data_factor) ? NULL : json_double(data_factor)},
        {"P", certificate->P.data ? json_matrix(certificate->P) : NULL});
}
