// How each strategy picks its gain and its dither from an estimate.
#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"
#include "engine/control/robust.h"
#include "engine/core/linalg.h"
#include "engine/core/statistics.h"
#include "engine/identify/radius.h"
#include "engine/online/adaptive.h"

#include <math.h>

enum { THOMPSON_DRAWS = 16, OPTIMISM_TRIES = 12 };

// The optimal control of one model.
typedef struct {
    Matrix plant, K, P; // `plant` is [A B]
} Optimum;

static Matrix state_part(Context *cx, Matrix plant) {
    return mat_block(cx, plant, 0, 0, plant.rows, plant.rows);
}

static Matrix input_part(Context *cx, Matrix plant) {
    return mat_block(cx, plant, 0, plant.rows, plant.rows, plant.cols - plant.rows);
}

static bool optimum_of(Context *cx, Matrix plant, Weights weights, Optimum *optimum) {
    int n = plant.rows;
    *optimum =
        (Optimum){plant, mat_uninitialized(cx, plant.cols - n, n), mat_uninitialized(cx, n, n)};
    return riccati_try(cx, state_part(cx, plant), input_part(cx, plant), weights, optimum->K,
                       optimum->P);
}

static bool stabilizes(Context *cx, const PlantEstimate *estimate, Matrix K) {
    return lyapunov_is_stable(cx, model_closed_loop(cx, estimate->A, estimate->B, K));
}

// With L = A - BK and H = R + B'PB, an error D in B costs about trace(H^-1 D'PLXL'PD) a step, and
// dither of variance v costs v trace(H). Their sum over time is least when the information about B
// is 2 c sqrt(t), where c^2 = trace(H^-1) trace(L'PWPLX) / (2 trace(H)). Returns the variance that
// reaches this by the epoch's end, in units of the warm-up's.
static double missing_variance(Context *cx, const AdaptiveSettings *settings,
                               const PlantEstimate *estimate, const Optimum *optimum, double count,
                               double epoch) {
    int n = estimate->A.rows, p = estimate->B.cols;
    const double *unit = settings->input_std.data;
    Matrix L = model_closed_loop(cx, estimate->A, estimate->B, optimum->K), X, inverse;
    Matrix H = mat_add(cx, settings->weights.R, mat_congruence(cx, estimate->B, optimum->P));
    mat_rescale(H, unit, unit);
    if (!lyapunov_covariance(cx, L, estimate->W, &X) ||
        !linalg_try_solve(cx, H, mat_identity(cx, p), &inverse))
        return 1;
    double exposure = mat_dot(mat_congruence(cx, mat_mul(cx, optimum->P, L), estimate->W), X);
    double c = sqrt(mat_trace(inverse) * fmax(exposure, 0) / (2 * mat_trace(H)));

    double ignorance = 0, kept = pow(settings->forgetting, epoch);
    for (int i = 0; i < p; i++)
        ignorance += AT(estimate->spread, n + i, n + i) * unit[i] * unit[i];
    double wanted =
        2 * c * sqrt(kept * count + epoch) * settings->exploration * settings->exploration;
    return (wanted - kept * p / ignorance) / epoch;
}

static bool robust_gain(Context *cx, const AdaptiveSettings *settings,
                        const PlantEstimate *estimate, Matrix *K) {
    int n = estimate->A.rows;
    double radius =
        radius_fixed(n, estimate->spread.rows, (int64_t)estimate->dof, settings->confidence);
    RobustProblem problem = {estimate->A,
                             estimate->B,
                             estimate->W,
                             settings->weights,
                             {estimate->W, mat_scaled(cx, radius, estimate->spread)}};
    Guarantee guarantee;
    if (!isfinite(radius) || !robust_synthesize(cx, &problem, &guarantee))
        return false;
    *K = guarantee.K;
    return true;
}

// Abeille and Lazaric, "Improved regret bounds for Thompson sampling in linear quadratic control
// problems". A draw whose gain would not hold the estimate is rejected.
static void thompson_gain(Context *cx, const AdaptiveSettings *settings,
                          const PlantEstimate *estimate, Random *random, Optimum *optimum) {
    Matrix left = linalg_factor_semidefinite(cx, estimate->W);
    Matrix right = linalg_factor_semidefinite(cx, estimate->spread);
    for (int draw = 0; draw < THOMPSON_DRAWS; draw++) {
        Matrix noise = random_normal_matrix(cx, random, left.rows, right.rows);
        Matrix plant = mat_copy(cx, optimum->plant);
        mat_gemm(plant, settings->exploration, mat_mul(cx, left, noise), PLAIN, right, TRANSPOSED,
                 1);
        Optimum drawn;
        if (optimum_of(cx, plant, settings->weights, &drawn) && stabilizes(cx, estimate, drawn.K)) {
            *optimum = drawn;
            return;
        }
    }
}

// The model in the ellipsoid that lies furthest down the cost's gradient, 2 P L X [I, -K'].
static Matrix most_hopeful(Context *cx, const PlantEstimate *estimate, const Optimum *at,
                           double radius) {
    Matrix centre = mat_hstack(cx, estimate->A, estimate->B), X;
    Matrix lift = mat_vstack(cx, mat_identity(cx, at->K.cols), mat_scaled(cx, -1, at->K));
    Matrix L = mat_mul(cx, at->plant, lift);
    if (!lyapunov_covariance(cx, L, estimate->W, &X))
        return at->plant;
    Matrix gradient = mat_mul_nt(cx, mat_mul(cx, mat_mul(cx, at->P, L), X), lift);
    Matrix direction = mat_mul(cx, mat_mul(cx, estimate->W, gradient), estimate->spread);
    double length = sqrt(mat_dot(gradient, direction));
    if (length > 0)
        mat_axpy(centre, -radius / length, direction);
    return centre;
}

// Abbasi-Yadkori and Szepesvari, "Regret bounds for the adaptive control of linear quadratic
// systems". The problem is not convex; conditional gradient steps find a local answer.
static void optimistic_gain(Context *cx, const AdaptiveSettings *settings,
                            const PlantEstimate *estimate, Optimum *optimum) {
    double parameters = (double)mat_size(optimum->plant), step = 1;
    double radius =
        settings->exploration * sqrt(stats_chi_square_quantile(settings->confidence, parameters));
    for (int tries = 0; tries < OPTIMISM_TRIES; tries++) {
        Matrix plant = mat_scaled(cx, 1 - step, optimum->plant);
        mat_axpy(plant, step, most_hopeful(cx, estimate, optimum, radius));
        Optimum next;
        double cost = mat_dot(optimum->P, estimate->W), gain = -1;
        if (optimum_of(cx, plant, settings->weights, &next) && stabilizes(cx, estimate, next.K))
            gain = cost - mat_dot(next.P, estimate->W);
        if (gain > 0)
            *optimum = next;
        else
            step /= 2;
        if (fabs(gain) < 1e-6 * cost && gain != -1)
            break;
    }
}

bool adaptive_choose(Context *cx, const AdaptiveSettings *settings, const PlantEstimate *estimate,
                     int64_t epoch, Learner *learner) {
    Optimum optimum;
    bool found =
        optimum_of(cx, mat_hstack(cx, estimate->A, estimate->B), settings->weights, &optimum);
    double variance = found ? 0 : 1, strength = settings->exploration * settings->exploration;
    if (found && settings->strategy == ADAPTIVE_TOP_UP)
        variance =
            missing_variance(cx, settings, estimate, &optimum, learner->count, (double)epoch);
    if (found && settings->strategy == ADAPTIVE_CE)
        variance = strength / sqrt(learner->count);
    if (found && settings->strategy == ADAPTIVE_ROBUST) {
        found = robust_gain(cx, settings, estimate, &optimum.K);
        variance = found ? strength / cbrt(learner->count) : 1;
    }
    if (found && settings->strategy == ADAPTIVE_THOMPSON)
        thompson_gain(cx, settings, estimate, &learner->random, &optimum);
    if (found && settings->strategy == ADAPTIVE_OPTIMISM)
        optimistic_gain(cx, settings, estimate, &optimum);

    mat_assign(learner->dither, settings->input_std);
    mat_scale(learner->dither, sqrt(fmin(fmax(variance, 0), 1)));
    if (found)
        mat_assign(learner->K, optimum.K);
    return found;
}
