#include "engine/identify/theory.h"

#include "engine/control/norms.h"
#include "engine/control/riccati.h"
#include "engine/core/linalg.h"
#include "engine/identify/radius.h"

#include <math.h>

enum { MAX_TRANSIENT_STEPS = 20000 };

static double least_eigenvalue(Context *cx, Matrix M) {
    return linalg_symmetric_eigenvalues(cx, M)[0];
}

static double scalar_samples(double a, double error, double confidence) {
    double logarithm = log(2 / (1 - confidence)), slack = fabs(a) - error;
    if (error >= 1 || confidence <= 0.5)
        return NAN;
    if (slack <= 1)
        return ceil((8 / error + 4 * (1 - slack * slack) / (error * error)) * logarithm);
    return ceil(
        fmax(8 / (slack * slack - 1) * logarithm, 4 * log(1 / error) / log(slack) + 8 * logarithm));
}

typedef struct {
    const Setup *setup;
    double error, confidence;
} Ellipsoid;

// The ellipsoid's longest axis, at the expected Gram matrix.
static double ellipsoid_shortfall(Context *cx, double samples, void *argument) {
    const Ellipsoid *ellipsoid = argument;
    const Setup *setup = ellipsoid->setup;
    ArenaMark mark = arena_mark(cx);
    Gramians gramians = plan_gramians(cx, setup, fmin(samples, MAX_PLAN_SAMPLES));
    Matrix covariance = mat_add(cx, gramians.input, gramians.noise);
    double least = mat_is_finite(covariance) ? least_eigenvalue(cx, covariance) : 0;
    double radius =
        radius_self_normalized(setup->A.rows, covariance.rows, samples, ellipsoid->confidence);
    double axis = sqrt(radius * linalg_spectral_norm(cx, setup->W) / (samples * fmax(least, 0)));
    arena_release(cx, mark);
    return axis / ellipsoid->error;
}

static double ellipsoid_samples(Context *cx, const Setup *setup, double error, double confidence) {
    if (!(error > 0))
        return NAN;
    return plan_search(cx, ellipsoid_shortfall, &(Ellipsoid){setup, error, confidence},
                       setup->A.rows + setup->B.cols + 1, MAX(1, setup->run_length));
}

// The theorem's cost is the root of the one used here.
static double robust_error(Context *cx, const Setup *setup, const Target *target, Matrix K) {
    int n = setup->A.rows;
    StateSpace resolvent = {model_closed_loop(cx, setup->A, setup->B, K), mat_identity(cx, n),
                            mat_identity(cx, n), mat_zeros(cx, n, n)};
    double excess = target->kind == TARGET_COST ? fmin(1, sqrt(1 + target->value) - 1) : 1;
    return excess / (5 * (1 + linalg_spectral_norm(cx, K)) * norms_h_infinity(cx, resolvent).bound);
}

// The supremum of |M^k| / rate^k. Once a power is back below 1, no later one sets a record.
static double transient(Context *cx, Matrix M, double rate) {
    Matrix power = mat_identity(cx, M.rows);
    double peak = 1, norm = INFINITY;
    for (int k = 1; k <= MAX_TRANSIENT_STEPS && norm > 1; k++) {
        context_poll(cx);
        ArenaMark mark = arena_mark(cx);
        mat_assign(power, mat_scaled(cx, 1 / rate, mat_mul(cx, power, M)));
        norm = linalg_spectral_norm(cx, power);
        peak = fmax(peak, norm);
        arena_release(cx, mark);
    }
    return norm <= 1 ? peak : NAN;
}

// The least of l^(5/2) beta^(2 (l - 1)) (1 + 1 / nu) over the plant's (l, nu)-controllabilities.
static double controllability_factor(Context *cx, const Setup *setup, double beta) {
    int n = setup->A.rows;
    Matrix block = setup->B, gramian = mat_zeros(cx, n, n);
    double least = INFINITY;
    for (int l = 1; l <= n; l++, block = mat_mul(cx, setup->A, block)) {
        mat_gemm(gramian, 1, block, PLAIN, block, TRANSPOSED, 1);
        double square = mat_is_finite(gramian) ? least_eigenvalue(cx, gramian) : 0;
        if (square > 1e-13 * mat_trace(gramian))
            least = fmin(least, pow(l, 2.5) * pow(beta, 2 * (l - 1)) * (1 + 1 / sqrt(square)));
    }
    return least;
}

static double certainty_equivalent_error(Context *cx, const Setup *setup, const Target *target,
                                         Weights weights, Riccati optimum) {
    double least_Q = least_eigenvalue(cx, weights.Q), least_R = least_eigenvalue(cx, weights.R);
    if (target->kind != TARGET_COST || setup->B.cols > setup->A.rows || least_Q <= 0 ||
        least_R <= 0)
        return NAN;
    // The weights are scaled so that R's least eigenvalue is 1.
    double A = linalg_spectral_norm(cx, setup->A), B = linalg_spectral_norm(cx, setup->B);
    double P = linalg_spectral_norm(cx, optimum.P) / least_R;
    double bound = 1 + fmax(fmax(A, B), fmax(P, linalg_spectral_norm(cx, optimum.K)));
    Matrix loop = model_closed_loop(cx, setup->A, setup->B, optimum.K);
    double gamma = (1 + linalg_spectral_radius(cx, loop)) / 2;
    double excess = fmin(1, target->value * mat_trace(optimum.P) / least_R);
    double riccati_error =
        sqrt(excess * (1 - gamma * gamma) / (200 * setup->B.cols * pow(bound, 9))) /
        transient(cx, loop, gamma);

    // With rho = |A| the plant's own transient factor is 1. The error is below `riccati_error`.
    double spread = fmax(linalg_spectral_norm(cx, weights.Q), linalg_spectral_norm(cx, weights.R)) /
                    fmin(least_Q, least_R);
    double gain = 32 * controllability_factor(cx, setup, fmax(1, A + riccati_error)) *
                  pow(1 + B, 2) * P * spread;
    return isfinite(gain) ? riccati_error / fmax(gain, 1) : NAN;
}

Theory theory_bounds(Context *cx, const Setup *setup, const Target *target) {
    Theory theory = {NAN, NAN, {NAN, NAN}, {NAN, NAN}};
    if (target->kind == TARGET_ERROR) {
        if (setup->A.rows == 1 && setup->B.cols == 0 && setup->run_length == 0)
            theory.scalar_samples =
                scalar_samples(setup->A.data[0], target->value, target->confidence);
        theory.ellipsoid_samples = ellipsoid_samples(cx, setup, target->value, target->confidence);
        return theory;
    }
    Matrix root;
    bool crossed = target->weights.S.data && mat_max_abs(target->weights.S) > 0;
    if (crossed || !linalg_cholesky(cx, setup->W, &root))
        return theory;
    Setup white = *setup;
    white.A = linalg_solve_lower(cx, root, PLAIN, mat_mul(cx, setup->A, root));
    white.B = linalg_solve_lower(cx, root, PLAIN, setup->B);
    white.K = mat_mul(cx, setup->K, root);
    white.W = mat_identity(cx, root.rows);
    Weights weights = {mat_congruence(cx, root, target->weights.Q), target->weights.R};
    Riccati optimum = riccati_solve(cx, white.A, white.B, weights);
    theory.robust.error = robust_error(cx, &white, target, optimum.K);
    theory.robust.samples = ellipsoid_samples(cx, &white, theory.robust.error, target->confidence);
    double error = certainty_equivalent_error(cx, &white, target, weights, optimum);
    theory.certainty_equivalent =
        (Allowance){error, ellipsoid_samples(cx, &white, error, target->confidence)};
    return theory;
}
