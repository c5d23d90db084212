#include "engine/identify/plan.h"

#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"
#include "engine/control/robust.h"
#include "engine/core/linalg.h"
#include "engine/core/pool.h"
#include "engine/identify/bootstrap.h"
#include "engine/identify/calibrate.h"
#include "engine/identify/radius.h"

#include <math.h>

// Longer experiments are simulated at this length, and their errors scaled by the expected Gramian.
enum { SIMULATED_SAMPLES = 2000, USUAL_TRIALS = 400, CERTIFIED_TRIALS = 20, SEARCH_STEPS = 40 };

#define RESOLUTION 1.03

// Gramians

// For `steps` steps from rest: A^steps, the last covariance, and the sum of those before it.
typedef struct {
    double steps;
    Matrix power, last, sum;
} RunOfSteps;

static RunOfSteps join(Context *cx, RunOfSteps first, RunOfSteps second) {
    Matrix carry = mat_transpose(cx, first.power);
    RunOfSteps both = {first.steps + second.steps, mat_mul(cx, first.power, second.power),
                       mat_add(cx, first.last, mat_congruence(cx, carry, second.last)),
                       mat_add(cx, first.sum, mat_congruence(cx, carry, second.sum))};
    mat_axpy(both.sum, second.steps, first.last);
    return both;
}

static Matrix mean_covariance(Context *cx, Matrix A, Matrix forcing, uint64_t steps) {
    Matrix none = mat_zeros(cx, A.rows, A.rows);
    RunOfSteps total = {0, mat_identity(cx, A.rows), none, none}, doubled = {1, A, forcing, none};
    for (; steps > 0; steps /= 2) {
        if (steps % 2)
            total = join(cx, total, doubled);
        doubled = join(cx, doubled, doubled);
    }
    return mat_scaled(cx, 1 / total.steps, total.sum);
}

Matrix plan_mixing(Context *cx, const Setup *setup) {
    int n = setup->A.rows, p = setup->B.cols;
    Matrix mixing =
        mat_block_diagonal(cx, mat_identity(cx, n), mat_diagonal(cx, p, setup->input_std.data));
    mat_set_block(mixing, n, 0, mat_scaled(cx, -1, setup->K));
    return mixing;
}

Gramians plan_gramians(Context *cx, const Setup *setup, double samples) {
    int p = setup->B.cols;
    uint64_t steps = (uint64_t)(setup->run_length ? setup->run_length : samples);
    Matrix loop = model_closed_loop(cx, setup->A, setup->B, setup->K), B = mat_copy(cx, setup->B);
    mat_rescale(B, NULL, setup->input_std.data);
    Matrix unmixing = mat_transpose(cx, plan_mixing(cx, setup));
    Matrix by_input = mean_covariance(cx, loop, mat_mul_nt(cx, B, B), steps);
    Matrix by_noise = mean_covariance(cx, loop, setup->W, steps);
    return (Gramians){
        mat_congruence(cx, unmixing, mat_block_diagonal(cx, by_input, mat_identity(cx, p))),
        mat_congruence(cx, unmixing, mat_block_diagonal(cx, by_noise, mat_zeros(cx, p, p)))};
}

// The lower Cholesky factor of the expected covariance of [x; e].
static Matrix covariance_root(Context *cx, const Setup *setup, Matrix unmixing, double samples) {
    Matrix covariance = setup->steady, root;
    if (!covariance.data) {
        Gramians gramians = plan_gramians(cx, setup, samples);
        covariance = mat_add(cx, gramians.input, gramians.noise);
    }
    if (!linalg_cholesky(cx, mat_congruence(cx, mat_transpose(cx, unmixing), covariance), &root))
        fail(
            cx, ERROR_NOT_IDENTIFIABLE,
            "In this experiment some direction of the state is never excited, or is swamped by one "
            "that grows. Change `trajectory_length`, or give a stabilising K.");
    return root;
}

// Simulation

typedef struct {
    const Setup *setup;
    const Target *target;
    Matrix noise, unmixing;
    double optimal_cost;
    Need need; // of the fewest samples found so far that meet the target

    // Of the current simulation.
    Trials trials;
    Uncertainty set;
    double *outcomes;
} Study;

// A factor of W without its zero columns.
static Matrix noise_factor(Context *cx, Matrix W) {
    Matrix full = mat_transpose(cx, linalg_factor_semidefinite(cx, W)),
           kept = mat_zeros(cx, W.rows, W.rows);
    kept.rows = 0;
    for (int j = 0; j < full.rows; j++) {
        bool matters = false;
        for (int i = 0; i < W.rows; i++)
            matters |= AT(W, i, i) > 0 && pow(AT(full, j, i), 2) > 1e-12 * AT(W, i, i);
        if (matters)
            mat_assign(mat_rows(kept, kept.rows++, 1), mat_rows(full, j, 1));
    }
    return mat_transpose(cx, kept);
}

static Design design_of(Context *cx, const Study *study, double samples) {
    const Setup *setup = study->setup;
    int simulated = (int)fmin(samples, SIMULATED_SAMPLES);
    int length = setup->run_length ? setup->run_length : simulated;
    int runs = (simulated + length - 1) / length, *lengths = NEW_ARRAY(cx, int, runs);
    for (int run = 0; run < runs; run++)
        lengths[run] = length;
    int trials = MAX(USUAL_TRIALS, bootstrap_fewest_trials(study->target->confidence));
    return (Design){runs, lengths, true, trials, study->target->seed};
}

// The experiment is run with the state whitened, which keeps its fits well conditioned.
static void simulate(Context *cx, Study *study, double samples) {
    const Setup *setup = study->setup;
    int n = setup->A.rows, p = setup->B.cols, k = n + p;
    Design design = design_of(cx, study, samples);
    int simulated = design.runs * design.lengths[0];
    Matrix root = covariance_root(cx, setup, study->unmixing, simulated);
    Matrix state_root = mat_block(cx, root, 0, 0, n, n);
    Matrix whitening = mat_block_diagonal(cx, state_root, mat_identity(cx, p));
    Matrix AB = mat_mul(cx, mat_hstack(cx, setup->A, setup->B),
                        mat_mul(cx, plan_mixing(cx, setup), whitening));
    AB = linalg_solve_lower(cx, state_root, PLAIN, AB);
    Experiment experiment = {.A = mat_block(cx, AB, 0, 0, n, n),
                             .B = mat_block(cx, AB, 0, n, n, p),
                             .noise = linalg_solve_lower(cx, state_root, PLAIN, study->noise)};
    if (setup->signal.data) {
        experiment.excitation = mat_uninitialized(cx, simulated, p);
        for (int t = 0; t < simulated; t++)
            mat_assign(mat_rows(experiment.excitation, t, 1),
                       mat_rows(setup->signal, t % setup->signal.rows, 1));
    }

    // inverse_root' inverse_root is the inverse of the whole experiment's expected Gram matrix.
    Matrix inverse_root = linalg_solve_lower(
        cx, covariance_root(cx, setup, study->unmixing, samples), PLAIN, study->unmixing);
    mat_scale(inverse_root, 1 / sqrt(samples));
    Matrix right = linalg_solve_lower(cx, whitening, PLAIN, mat_mul(cx, root, inverse_root));
    ErrorUnits units = {study->noise, mat_scaled(cx, sqrt(simulated), right), n,
                        study->target->kind != TARGET_ERROR};
    bool certifying = study->target->kind == TARGET_CERTIFICATE;
    Experiment worst = experiment;
    if (certifying)
        worst.A = calibrate_worst_poles(cx, experiment.A,
                                        setup->run_length ? setup->run_length : samples);
    study->trials = bootstrap_run(cx, design, certifying ? &worst : NULL, &experiment, &units);

    double confidence = study->target->confidence;
    study->set = (Uncertainty){
        .eps_A = bootstrap_quantile(study->trials.error_A, design.trials, confidence),
        .eps_B = bootstrap_quantile(study->trials.error_B, design.trials, confidence)};
    if (certifying) {
        double radius = fmax(bootstrap_quantile(study->trials.ratios, design.trials, confidence),
                             radius_fixed(study->noise.cols, k, simulated - k - 1, confidence));
        study->set.left = setup->W;
        study->set.right = mat_scaled(cx, radius, mat_mul_tn(cx, inverse_root, inverse_root));
    }
}

// The shortfall of one simulated fit. An excess cost grows as the square of the error.
static void judge_fit(Context *cx, size_t index, void *argument) {
    const Study *study = argument;
    const Setup *setup = study->setup;
    Weights weights = study->target->weights;
    int n = setup->A.rows, p = setup->B.cols;
    Matrix error = {n, n + p, mat_row(study->trials.errors, (int)index)}, K = mat_zeros(cx, p, n);
    Matrix A = mat_add(cx, setup->A, mat_block(cx, error, 0, 0, n, n));
    Matrix B = mat_add(cx, setup->B, mat_block(cx, error, 0, n, n, p));
    study->outcomes[index] = INFINITY;
    if (!mat_is_finite(error))
        return;
    if (study->target->kind == TARGET_CERTIFICATE) {
        if (mat_is_finite(study->set.right))
            study->outcomes[index] =
                1 / robust_tolerance(cx, &(RobustProblem){A, B, setup->W, weights, study->set},
                                     (Matrix){0});
    } else if (riccati_try(cx, A, B, weights, K, (Matrix){0})) {
        double excess =
            lyapunov_gain_cost(cx, setup->A, setup->B, setup->W, weights, K) / study->optimal_cost -
            1;
        study->outcomes[index] = sqrt(fmax(excess, 0) / study->target->value);
    }
}

static double simulated_shortfall(Context *cx, double samples, void *argument) {
    Study *study = argument;
    const Target *target = study->target;
    ArenaMark mark = arena_mark(cx);
    simulate(cx, study, samples);
    double shortfall = fmax(study->set.eps_A, study->set.eps_B) / target->value;
    if (target->kind != TARGET_ERROR) {
        bool few = target->kind == TARGET_CERTIFICATE;
        int count = few ? CERTIFIED_TRIALS : design_of(cx, study, samples).trials;
        study->outcomes = NEW_ARRAY(cx, double, count);
        parallel_for(cx, count, judge_fit, study);
        shortfall = bootstrap_quantile(study->outcomes, count,
                                       fmin(target->confidence, count / (count + 1.0)));
    }
    if (shortfall <= 1 && samples < study->need.samples)
        study->need = (Need){samples, study->set.eps_A, study->set.eps_B};
    arena_release(cx, mark);
    return shortfall;
}

double plan_search(Context *cx, Shortfall *shortfall, void *argument, double fewest, double unit) {
    double low = (ceil(fewest / unit) - 1) * unit, high = INFINITY; // too few, and enough
    double samples = ceil(5 * fewest / unit) * unit;
    for (int step = 0; step < SEARCH_STEPS && high > fmax(low * RESOLUTION, low + unit); step++) {
        double factor = shortfall(cx, samples, argument);
        *(factor <= 1 ? &high : &low) = samples;
        // Errors usually fall as the root of the samples. Where they do not, halve the bracket.
        double guess = samples * (isfinite(factor) ? factor * factor : 8);
        guess *= factor <= 1 ? 1 / sqrt(RESOLUTION) : sqrt(RESOLUTION);
        if (isfinite(high) && (step >= 6 || guess <= low || guess >= high))
            guess = sqrt(fmax(low, unit) * high);

        samples = fmin(fmax(round(guess / unit) * unit, low + unit), high - unit);
    }
    return high;
}

static double bounded_shortfall(Context *cx, double samples, void *argument) {
    return samples > MAX_PLAN_SAMPLES ? INFINITY : simulated_shortfall(cx, samples, argument);
}

Need plan_samples(Context *cx, const Setup *setup, const Target *target) {
    Study study = {setup, target, noise_factor(cx, setup->W),
                   linalg_inverse(cx, plan_mixing(cx, setup)), .need = {INFINITY, NAN, NAN}};
    if (target->kind != TARGET_ERROR)
        study.optimal_cost =
            mat_dot(riccati_solve(cx, setup->A, setup->B, target->weights).P, setup->W);
    double fewest = study.unmixing.rows + study.noise.cols + 2;
    plan_search(cx, bounded_shortfall, &study, fewest, MAX(1, setup->run_length));
    return study.need;
}
