#include "engine/identify/calibrate.h"

#include "engine/core/linalg.h"
#include "engine/core/statistics.h"
#include "engine/identify/bootstrap.h"
#include "engine/identify/poles.h"
#include "engine/identify/radius.h"

#include <math.h>

enum {
    LONG_LOG = 5000,
    LONG_LOG_PER_REGRESSOR = 20,
    USUAL_TRIALS = 2000,
    LAGGED_TRIALS = 10000,
    POOLED_WALKS = 16
};

#define QUICK_WORK 3e8      // multiplications, in all the trials
#define LONG_LOG_WORK 4.5e6 // transitions times the square of the regressors

// In T steps, j poles on the unit circle are estimated as far as (SLOW_POLE + j SLOW_POLE_STEP) / T
// from it, so poles that near cannot be told from ones on it.
#define SLOW_POLE 20.0
#define SLOW_POLE_STEP 5.0
#define SLOW_POLE_LIMIT 0.5
#define EXPLOSIVE_GROWTH 20.0 // over a run

bool calibrate_is_long(int64_t transitions, int regressors) {
    double affordable = fmin(LONG_LOG, LONG_LOG_WORK / ((double)regressors * regressors));
    return (double)transitions > fmax(affordable, LONG_LOG_PER_REGRESSOR * regressors);
}

int calibrate_default_trials(Lags lags, int64_t transitions, double confidence) {
    int k = lags_regressors(lags);
    double work = calibrate_is_long(transitions, k)
                      ? 10 * bootstrap_work(k - lags.p, lags.p, lags.m, 0)
                      : bootstrap_work(k - lags.p, lags.p, lags.m, (double)transitions);
    // A lagged fit is simulated once and not twice. Its set is often near the edge of what can be
    // certified, where the quantile's own scatter would let the seed decide.
    double trials = lags_history(lags) > 1 ? fmin(LAGGED_TRIALS, 2 * QUICK_WORK / work)
                                           : fmin(USUAL_TRIALS, QUICK_WORK / work);
    return (int)fmax(bootstrap_fewest_trials(confidence), trials);
}

typedef struct {
    int count;
    double distance; // from the circle, within which they lie
} SlowPoles;

static SlowPoles slow_poles(Context *cx, Matrix A, double run_length) {
    Eigen poles = linalg_eigenvalues(cx, A);
    for (int i = 0; i < A.rows; i++)
        poles.real[i] = fabs(hypot(poles.real[i], poles.imaginary[i]) - 1);
    stats_sort(poles.real, A.rows);
    SlowPoles slow = {0};
    for (int j = 1; j <= A.rows; j++) {
        double distance = fmin(SLOW_POLE_LIMIT, (SLOW_POLE + j * SLOW_POLE_STEP) / run_length);
        if (poles.real[j - 1] <= distance)
            slow = (SlowPoles){j, distance};
    }
    return slow;
}

Matrix calibrate_worst_poles(Context *cx, Matrix A, double run_length) {
    return poles_gather(cx, A, 1, slow_poles(cx, A, run_length).distance);
}

// Where two modes explode at one rate, least squares finds only one, and the mirror image of the
// other (Nielsen, "Singular vector autoregressions with deterministic terms"). Returns that rate if
// the fitted poles could have come about so, and otherwise 0.
static double shared_explosion(Context *cx, Matrix A, double run_length, int64_t runs) {
    double rate = linalg_spectral_radius(cx, A);
    if (runs >= A.rows || run_length * log(rate) < log(EXPLOSIVE_GROWTH))
        return 0;
    Eigen poles = linalg_eigenvalues(cx, A);
    int alike = 0;
    for (int i = 0; i < A.rows; i++)
        alike += hypot(poles.real[i], poles.imaginary[i]) >=
                     1 / rate - fmin(SLOW_POLE_LIMIT, SLOW_POLE / run_length) &&
                 poles.imaginary[i] >= 0;
    return alike > runs ? rate : 0;
}

// The experiment in coordinates z = mean + root [x; e], in which the logged x and e are white. The
// triangular root makes e what is left of the input once its regression on the state is taken out.
typedef struct {
    Matrix mean, root, state_root;
    Matrix AB; // of the lagged state, in the log's units
    Experiment experiment;
} Whitened;

static Whitened whiten(Context *cx, LeastSquares fit) {
    const Estimate *estimate = fit.estimate;
    Lags undelayed = fit.lags;
    undelayed.delay = 0;
    Model model =
        lags_output_model(cx, undelayed, estimate->coefficients, estimate->constant, estimate->W);
    int n = model.A.rows, p = model.B.cols;
    Whitened white = {estimate->offset ? mat_from(cx, n + p, 1, fit.regression->mean)
                                       : mat_zeros(cx, n + p, 1),
                      mat_scaled(cx, 1 / sqrt((double)estimate->count), estimate->root)};
    white.state_root = mat_block(cx, white.root, 0, 0, n, n);
    white.AB = mat_hstack(cx, model.A, model.B);

    Matrix drift = mat_sub(cx, model.c, mat_rows(white.mean, 0, n));
    mat_gemm(drift, 1, white.AB, PLAIN, white.mean, PLAIN, 1);
    Matrix noise = mat_zeros(cx, n, estimate->noise.cols);
    mat_set_block(noise, 0, 0, estimate->noise);
    Matrix AB = linalg_solve_lower(cx, white.state_root, PLAIN, mat_mul(cx, white.AB, white.root));
    white.experiment = (Experiment){linalg_solve_lower(cx, white.state_root, PLAIN, drift),
                                    mat_block(cx, AB, 0, 0, n, n), mat_block(cx, AB, 0, n, n, p),
                                    linalg_solve_lower(cx, white.state_root, PLAIN, noise)};
    return white;
}

typedef struct {
    Lags lags;
    const Whitened *white;
    Matrix excitation, starts;
    int *lengths;
} Recording;

static void record_chunk(Context *cx, const Chunk *chunk, void *argument) {
    Recording *recording = argument;
    int k = lags_regressors(recording->lags), n = recording->starts.cols;
    Transitions found =
        lags_transitions(cx, recording->lags, chunk, chunk->lead, chunk->values.rows);
    Matrix z = mat_uninitialized(cx, k, found.rows.rows);
    for (int j = 0; j < k; j++)
        for (int t = 0; t < z.cols; t++)
            AT(z, j, t) = AT(found.rows, t, j) - recording->white->mean.data[j];
    z = linalg_solve_lower(cx, recording->white->root, PLAIN, z);
    for (int t = 0; t < z.cols; t++) {
        if (chunk->history[found.at[t]] == lags_history(recording->lags)) {
            for (int j = 0; j < n; j++)
                AT(recording->starts, recording->starts.rows, j) = AT(z, j, t);
            recording->starts.rows++;
        }
        for (int j = n; j < k; j++)
            AT(recording->excitation, recording->excitation.rows, j - n) = AT(z, j, t);
        recording->excitation.rows++;
        recording->lengths[recording->starts.rows - 1]++;
    }
}

// Gives the experiment the log's starts and excitation, and returns the lengths of its runs.
static int *record(Context *cx, LeastSquares fit, Whitened *white) {
    Experiment *experiment = &white->experiment;
    experiment->excitation = mat_zeros(cx, (int)fit.estimate->count, experiment->B.cols);
    experiment->starts = mat_zeros(cx, (int)fit.runs, experiment->A.rows);
    Recording recording = {fit.lags, white, mat_rows(experiment->excitation, 0, 0),
                           mat_rows(experiment->starts, 0, 0), NEW_ARRAY(cx, int, fit.runs)};
    Scan scan = log_plan_scan(fit.log, lags_history(fit.lags) + 1, 0);
    scan.parts = 1;
    log_scan(cx, scan, record_chunk, &recording);
    return recording.lengths;
}

// The thesis's experiment: no feedback, and independent inputs with the logged variances.
static Experiment with_white_inputs(Context *cx, LeastSquares fit, const Whitened *white,
                                    ErrorUnits *units) {
    int n = white->state_root.rows, k = white->root.rows;
    Matrix root = mat_zeros(cx, k, k);
    mat_set_block(root, 0, 0, white->state_root);
    for (int j = n; j < k; j++)
        AT(root, j, j) = mat_norm(mat_rows(white->root, j, 1));
    Matrix AB = linalg_solve_lower(cx, white->state_root, PLAIN, mat_mul(cx, white->AB, root));
    units->right =
        lags_spread(cx, fit.lags, linalg_solve_lower(cx, root, PLAIN, mat_identity(cx, k)));
    return (Experiment){white->experiment.constant, mat_block(cx, AB, 0, 0, n, n),
                        mat_block(cx, AB, 0, n, n, k - n), white->experiment.noise,
                        .starts = white->experiment.starts};
}

// What poles on the unit circle add to the radius however long the log is: as much as they add for
// that many random walks alone, which is the case of Dickey and Fuller.
static double unit_root_excess(Context *cx, LeastSquares fit, Matrix A,
                               CalibrationSettings settings) {
    double length = (double)fit.estimate->count / (double)fit.runs;
    int walks = slow_poles(cx, A, length / 2).count;
    if (walks == 0 || length < 2)
        return 0;
    int steps = 400 + 20 * walks;
    int runs = (int)fmax(fmin((double)fit.runs, POOLED_WALKS), ceil(steps / length));
    int *lengths = NEW_ARRAY(cx, int, runs);
    for (int run = 0; run < runs; run++)
        lengths[run] = MAX(2, steps / runs);
    Matrix I = mat_identity(cx, walks);
    Experiment walk = {.A = I, .B = mat_zeros(cx, walks, 0), .noise = I};
    int trials = calibrate_default_trials(ONE_STEP(walks, 0), steps, settings.confidence);
    Design design = {runs, lengths, fit.estimate->offset, trials, settings.seed};
    double *ratios = bootstrap_run(cx, design, &walk, NULL, NULL).ratios;
    int dof = runs * lengths[0] - walks - design.offset;
    return fmax(0, bootstrap_quantile(ratios, trials, settings.confidence) -
                       radius_fixed(walks, walks, dof, settings.confidence));
}

static void set_balls(Calibration *calibration, Trials trials, double factor) {
    calibration->set.eps_A =
        factor * bootstrap_quantile(trials.error_A, calibration->trials, calibration->confidence);
    calibration->set.eps_B =
        factor * bootstrap_quantile(trials.error_B, calibration->trials, calibration->confidence);
}

// Sets the radius, and the balls if they are wanted. Either is infinite if the trials broke down.
static void simulate(Context *cx, LeastSquares fit, Whitened *white, ErrorUnits units,
                     CalibrationSettings settings, Calibration *calibration) {
    Design design = {(int)fit.runs, record(cx, fit, white), fit.estimate->offset,
                     calibration->trials, settings.seed};
    double length = (double)fit.estimate->count / (double)fit.runs;
    Experiment worst = {.A = calibrate_worst_poles(cx, white->experiment.A, length),
                        .B = white->experiment.B,
                        .noise = white->experiment.noise,
                        .excitation = white->experiment.excitation};
    units.right = mat_scaled(cx, sqrt((double)fit.estimate->count), units.right);
    Experiment fitted =
        settings.white_inputs ? with_white_inputs(cx, fit, white, &units) : white->experiment;
    // On a lagged state the balls are of little use, and not worth a second simulation.
    bool balls = settings.white_inputs || lags_history(fit.lags) == 1;
    Trials trials = bootstrap_run(cx, design, &worst, balls ? &fitted : NULL, &units);
    calibration->radius = bootstrap_quantile(trials.ratios, design.trials, settings.confidence);
    double rate = shared_explosion(cx, white->experiment.A, length, fit.runs);
    if (rate > 0) {
        worst.A = poles_gather(cx, white->experiment.A, rate,
                               rate - 1 / rate + fmin(SLOW_POLE_LIMIT, SLOW_POLE / length));
        double *ratios = bootstrap_run(cx, design, &worst, NULL, NULL).ratios;
        calibration->radius = fmax(calibration->radius,
                                   bootstrap_quantile(ratios, design.trials, settings.confidence));
    }
    if (!balls)
        return;
    // The balls are short by as much as the ellipsoid would be, had the poles not been moved.
    double unmoved = bootstrap_quantile(trials.second_ratios, design.trials, settings.confidence);
    if (!settings.white_inputs &&
        isfinite(unmoved)) // the circle is not always the worst place for a pole
        calibration->radius = fmax(calibration->radius, unmoved);
    set_balls(calibration, trials,
              settings.white_inputs ? 1 : sqrt(fmax(1, calibration->radius / unmoved)));
}

// For a log that is too long to simulate, or on which the trials broke down.
static double limiting_radius(Context *cx, LeastSquares fit, Matrix A, CalibrationSettings settings,
                              double fixed) {
    double length = (double)fit.estimate->count / (double)fit.runs;
    double radius = fixed + unit_root_excess(cx, fit, A, settings);
    double rate = shared_explosion(cx, A, length, fit.runs);
    if (rate == 0)
        return radius;
    return pow(sqrt(radius) + sqrt((double)fit.estimate->count * (rate * rate - 1)), 2);
}

// Draws with the regressors held fixed if the radius allows that, and else the balls around the
// ellipsoid.
static void balls_without_simulation(Context *cx, ErrorUnits units, uint64_t seed,
                                     Calibration *calibration) {
    int n = units.split, k = units.right.rows;
    if (calibration->radius > calibration->fixed_radius) {
        double reach = sqrt(calibration->radius) * linalg_spectral_norm(cx, units.left);
        calibration->set.eps_A =
            reach * linalg_spectral_norm(cx, mat_block(cx, units.right, 0, 0, k, n));
        calibration->set.eps_B =
            reach *
            linalg_spectral_norm(cx, mat_block(cx, units.right, 0, n, k, units.right.cols - n));
        return;
    }
    double known_noise = radius_fixed(units.left.cols, k, INT64_MAX, calibration->confidence);
    set_balls(calibration, bootstrap_fixed(cx, calibration->trials, seed, &units),
              sqrt(calibration->radius / known_noise));
}

Calibration calibrate(Context *cx, LeastSquares fit, CalibrationSettings settings) {
    const Estimate *estimate = fit.estimate;
    int k = lags_regressors(fit.lags), n = lags_states(fit.lags), noises = estimate->noise.cols;
    Calibration calibration = {
        .set = {.eps_A = INFINITY, .eps_B = INFINITY},
        .confidence = settings.confidence,
        .radius = INFINITY,
        .fixed_radius =
            radius_fixed(noises ? noises : fit.lags.m, k, estimate->dof, settings.confidence),
        .self_normalized_radius =
            radius_self_normalized(fit.lags.m, k, (double)estimate->count, settings.confidence),
        .trials = settings.trials
                      ? settings.trials
                      : calibrate_default_trials(fit.lags, estimate->count, settings.confidence)};
    Matrix inverse_root = linalg_solve_lower(cx, estimate->root, PLAIN, mat_identity(cx, k));
    // Without noise, W holds the rounding errors.
    ErrorUnits units = {noises ? estimate->noise : linalg_factor_semidefinite(cx, estimate->W),
                        lags_spread(cx, fit.lags, inverse_root), n};

    if (noises > 0) {
        Whitened white = whiten(cx, fit);
        if (!calibrate_is_long(estimate->count, k))
            simulate(cx, fit, &white, units, settings, &calibration);
        calibration.simulated = isfinite(calibration.radius);
        if (!calibration.simulated)
            calibration.radius =
                limiting_radius(cx, fit, white.experiment.A, settings, calibration.fixed_radius);
    }
    calibration.radius =
        noises ? fmax(calibration.radius, calibration.fixed_radius) : calibration.fixed_radius;
    if (!isfinite(calibration.set.eps_A + calibration.set.eps_B))
        balls_without_simulation(cx, units, settings.seed, &calibration);

    calibration.set.left = mat_zeros(cx, n, n);
    mat_set_block(calibration.set.left, 0, 0, estimate->W);
    calibration.set.right =
        mat_scaled(cx, calibration.radius, mat_mul_tn(cx, units.right, units.right));
    mat_symmetrize(calibration.set.right);
    return calibration;
}

double calibrate_distance(Context *cx, const Estimate *estimate, Matrix coefficients) {
    if (estimate->whitener.rows == 0)
        return 0;
    Matrix error =
        mat_mul(cx, estimate->whitener, mat_sub(cx, coefficients, estimate->coefficients));
    return pow(linalg_spectral_norm(cx, mat_mul(cx, error, estimate->root)), 2);
}

void calibrate_resize(Calibration *calibration, double radius) {
    double growth = radius / calibration->radius;
    mat_scale(calibration->set.right, growth);
    calibration->set.eps_A *= sqrt(growth);
    calibration->set.eps_B *= sqrt(growth);
    calibration->radius = radius;
}
