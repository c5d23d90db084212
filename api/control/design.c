// Each method finds a gain on the servo's state. The rest is shared: the controller that realises
// it, its cost and poles on the model, and the certificate.
#include "api/control/design.h"

#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"

const char *const design_methods[] = {"auto", "ce", "robust", "sampled", "sls", NULL};

bool design_can_sample(int states, int inputs) {
    return states <= SAMPLED_MAX_STATES && states * inputs <= SAMPLED_MAX_GAIN_ENTRIES;
}

Design design_start(Context *cx, const DesignTask *task) {
    const Model *model = &task->plant.model;
    Design design = {task, .point = regulator_find_point(cx, &task->plant, &task->goal)};
    if (!task->integral) {
        design.servo = servo_plain(cx, model, task->weights);
        return design;
    }
    EquilibriumGoal held = task->goal;
    if (!held.setpoint.data)
        held.setpoint = design.point.y;
    design.servo = servo_integrating(cx, model, task->weights, &held, task->integral_time);
    if (design.servo.tracked.rows == 0)
        fail_field(cx, "params.integral", "setpoint_unreachable",
                   "The inputs cannot move these measurements in steady state, so an integrator "
                   "could not correct them. Set `integral` to false, or choose other set points.");
    return design;
}

static Claim claim_of(Context *cx, const Design *design, Weights weights) {
    const DesignTask *task = design->task;
    const Servo *servo = &design->servo;
    return certificate_claim(cx, servo->model, &task->evidence, design->point,
                             (RobustProblem){servo->A, servo->B, servo->W, weights}, task->seed);
}

static void add_poles(Context *cx, Design *design, Matrix loop) {
    Eigen more = linalg_eigenvalues(cx, loop), *poles = &design->poles;
    int known = design->pole_count, count = loop.rows;
    poles->real =
        mat_vstack(cx, (Matrix){known, 1, poles->real}, (Matrix){count, 1, more.real}).data;
    poles->imaginary =
        mat_vstack(cx, (Matrix){known, 1, poles->imaginary}, (Matrix){count, 1, more.imaginary})
            .data;
    design->pole_count += count;
    for (int i = 0; i < count; i++)
        design->spectral_radius =
            fmax(design->spectral_radius, hypot(more.real[i], more.imaginary[i]));
}

static Matrix cost_to_go(Context *cx, Matrix loop, Weights weights, Matrix K) {
    Matrix P;
    if (!lyapunov_value(cx, loop, weights_under_gain(cx, weights, K), &P))
        fail(
            cx, ERROR_NUMERICAL,
            "The closed loop is too near instability, or its cost too large, for double precision. "
            "Rescale the model or the weights.");
    return P;
}

static void finish_regulator(Context *cx, Design *design, Matrix steady_gain) {
    Regulator *regulator = &design->realization.regulator;
    regulator->point = design->point;
    regulator->limits = design->task->goal.limits;
    if (steady_gain.data)
        servo_add_antiwindup(cx, &design->servo, steady_gain, design->spectral_radius, regulator);
}

// Takes K as the design's gain. P is its cost-to-go, if that is already known.
static void adopt_gain(Context *cx, Design *design, Matrix K, Matrix P) {
    const Servo *servo = &design->servo;
    const Model *model = servo->model;
    Matrix loop = model_closed_loop(cx, servo->A, servo->B, K);
    design->K = K;
    design->P = P.data ? P : cost_to_go(cx, loop, servo->weights, K);
    add_poles(cx, design, loop);
    if (model_needs_filter(model)) {
        design->kalman = kalman_design(cx, model);
        design->realization = servo_realize_filtered(cx, servo, &design->kalman, K, design->P,
                                                     !design->task->predictor);
        add_poles(cx, design,
                  model_closed_loop(cx, model->A, design->kalman.predictor_gain, model->C));
    } else {
        design->realization = servo_realize(cx, servo, model_static_controller(cx, K));
    }
    Matrix scored = servo->tracked.rows > 0 ? cost_to_go(cx, loop, servo->scored, K) : design->P;
    design->cost = mat_dot(scored, design->realization.noise) + design->realization.estimation_cost;
    finish_regulator(cx, design, K);
}

static void design_schedule(Context *cx, Design *design) {
    const DesignTask *task = design->task;
    const Model *model = &task->plant.model;
    design->schedule = horizon_solve(cx, model, task->weights, task->terminal, task->horizon);
    design->K = design->schedule.gains[0];
    design->P = design->schedule.P;
    design->cost = design->schedule.cost;
    design->spectral_radius = NAN;
    design->realization.regulator.limits = task->goal.limits;
    design->certificate = certificate_withheld(
        "finite_horizon",
        "A certificate bounds the cost of a loop that runs for ever. Leave out `horizon` for one.");
}

static void design_ce(Context *cx, Design *design) {
    const DesignTask *task = design->task;
    const Servo *servo = &design->servo;
    Riccati optimal = riccati_solve(cx, servo->A, servo->B, servo->weights);
    adopt_gain(cx, design, optimal.K, optimal.P);
    if (certificate_is_barred(&task->evidence, &design->certificate))
        return;
    if (model_needs_filter(servo->model)) {
        Loop loop = loop_close(cx, servo->model, design->realization.regulator.controller);
        Claim claim = certificate_claim_loop(cx, servo->model, &task->evidence, design->point,
                                             &loop, task->weights, task->seed);
        design->certificate = certificate_for_gain(cx, &claim, loop.K);
    } else {
        Claim claim = claim_of(cx, design, servo->scored);
        design->certificate = certificate_for_gain(cx, &claim, optimal.K);
    }
}

// Records why no gain was certified. A fault of the model itself fails here, under its own name.
static void explain_failure(Context *cx, Design *design, const Claim *claim) {
    riccati_solve(cx, claim->problem.A, claim->problem.B, claim->problem.weights);
    design->certificate = certificate_set_too_large(cx, claim, (Matrix){0});
}

static bool design_robust(Context *cx, Design *design) {
    if (certificate_is_barred(&design->task->evidence, &design->certificate))
        return false;
    Claim claim = claim_of(cx, design, design->servo.weights);
    Guarantee guarantee, tighter;
    if (!robust_synthesize(cx, &claim.problem, &guarantee)) {
        explain_failure(cx, design, &claim);
        return false;
    }
    // The bound so far also counts the integrators' own weight, which is no cost to the user.
    claim.problem.weights = design->servo.scored;
    if (design->servo.tracked.rows > 0 &&
        robust_certify(cx, &claim.problem, guarantee.K, &tighter) &&
        tighter.bound < guarantee.bound)
        guarantee = tighter;
    design->certificate = certificate_from_guarantee(cx, &claim, &guarantee);
    if (design->certificate.reason)
        return false;
    if (design->task->plant.identified)
        certificate_add_stable_fraction(cx, &claim, guarantee.K, &design->certificate);
    adopt_gain(cx, design, guarantee.K, (Matrix){0});
    return true;
}

static bool design_sampled(Context *cx, Design *design) {
    const DesignTask *task = design->task;
    if (!task->evidence.has_set)
        return !certificate_is_barred(&task->evidence, &design->certificate);
    Claim claim = claim_of(cx, design, design->servo.scored);
    Posterior posterior = certificate_posterior(cx, &claim);
    Matrix K =
        sampled_synthesize(cx, &posterior, design->servo.W, design->servo.weights, task->draws);
    design->certificate = certificate_for_gain(cx, &claim, K);
    double fraction = design->certificate.stable_fraction;
    if (!design->certificate.reason || !(fraction < task->evidence.confidence)) {
        adopt_gain(cx, design, K, (Matrix){0});
        return true;
    }
    claim.problem.weights = design->servo.weights;
    Guarantee guarantee;
    if (robust_synthesize(cx, &claim.problem, &guarantee))
        design->certificate.detail = "Use method \"robust\", which certifies a gain for this set.";
    else
        explain_failure(cx, design, &claim);
    design->certificate.detail = arena_printf(
        cx,
        "The best sampled gain stabilises only %.1f%% of the plausible plants, short of %g%%. %s",
        100 * fraction, 100 * task->evidence.confidence, design->certificate.detail);
    return false;
}

static double cost_of_whole_loop(Context *cx, const Design *design) {
    Loop loop = loop_close(cx, design->servo.model, design->realization.regulator.controller);
    Weights weights = weights_padded(cx, design->task->weights, loop.extra);
    return lyapunov_gain_cost(cx, loop.A, loop.B, loop.W, weights, loop.K);
}

static bool design_sls(Context *cx, Design *design) {
    if (certificate_is_barred(&design->task->evidence, &design->certificate))
        return false;
    const Servo *servo = &design->servo;
    Claim claim = claim_of(cx, design, servo->weights);
    Guarantee simple;
    // `sls` takes balls only around the whole state, so with integrators it gets the ellipsoid that
    // served the static gain best.
    bool partial = claim.problem.set.exact_states > 0;
    if (partial && robust_synthesize(cx, &claim.problem, &simple))
        claim.problem.set = simple.ellipsoid;
    Sls *sls = &design->sls;
    if (claim.problem.set.exact_states > 0 ||
        !sls_synthesize(cx, &claim.problem, design->task->fir_length, sls)) {
        if (robust_synthesize(cx, &claim.problem, &simple))
            design->certificate = certificate_withheld(
                "set_too_large", "No response of this length can be certified. Raise `fir_length`, "
                                 "or use method \"robust\", which certifies a gain for this set.");
        else
            explain_failure(cx, design, &claim);
        return false;
    }
    claim.problem.weights = servo->scored;
    Guarantee guarantee = {sls->steady_gain, .bound = sls->bound, .ellipsoid = claim.problem.set};
    design->certificate = certificate_from_guarantee(cx, &claim, &guarantee);
    design->K = mat_scaled(cx, -1, sls->controller.D);
    design->realization = servo_realize(cx, servo, sls->controller);
    design->cost = servo->tracked.rows > 0 ? cost_of_whole_loop(cx, design) : sls->cost;
    design->spectral_radius = sls->spectral_radius;
    finish_regulator(cx, design, sls->steady_gain);
    return !design->certificate.reason;
}

static bool design_auto(Context *cx, Design *design) {
    const Evidence *evidence = &design->task->evidence;
    if (!evidence->has_set || model_needs_filter(design->servo.model) || design->task->horizon > 0)
        return design_finish(cx, design, DESIGN_CE);
    if (design_finish(cx, design, DESIGN_ROBUST))
        return true;
    if (design_can_sample(design->servo.A.rows, design->servo.B.cols))
        return design_finish(cx, design, DESIGN_SAMPLED);
    return evidence->contradicted && design_finish(cx, design, DESIGN_CE);
}

bool design_finish(Context *cx, Design *design, DesignMethod method) {
    design->method = method;
    switch (method) {
    case DESIGN_AUTO:
        return design_auto(cx, design);
    case DESIGN_ROBUST:
        return design_robust(cx, design);
    case DESIGN_SAMPLED:
        return design_sampled(cx, design);
    case DESIGN_SLS:
        return design_sls(cx, design);
    case DESIGN_CE:
        break;
    }
    if (design->task->horizon > 0)
        design_schedule(cx, design);
    else
        design_ce(cx, design);
    return true;
}

Matrix design_input_std(Context *cx, const Design *design) {
    const Servo *servo = &design->servo;
    Matrix covariance = mat_copy(cx, design->realization.input_noise), X;
    for (int k = 0; k < design->sls.length; k++)
        mat_axpy(covariance, 1, mat_congruence(cx, mat_transpose(cx, design->sls.u[k]), servo->W));
    if (design->sls.length == 0 &&
        lyapunov_covariance(cx, model_closed_loop(cx, servo->A, servo->B, design->K),
                            design->realization.noise, &X))
        mat_axpy(covariance, 1, mat_congruence(cx, mat_transpose(cx, design->K), X));
    return regulator_input_std(cx, covariance);
}

void design_heed_limits(Context *cx, Design *design) {
    const DesignTask *task = design->task;
    if (task->goal.limits.min.data && !design->certificate.reason)
        certificate_heed_limits(cx,
                                regulator_share_past(cx, task->goal.limits, design->point.u,
                                                     design_input_std(cx, design)),
                                task->plant.inputs, &design->certificate);
}
