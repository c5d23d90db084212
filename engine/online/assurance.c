#include "engine/online/assurance.h"

#include "engine/control/allowance.h"
#include "engine/control/lyapunov.h"
#include "engine/core/linalg.h"
#include "engine/core/statistics.h"
#include "engine/identify/whiteness.h"
#include "engine/online/sums.h"

#include <math.h>
#include <string.h>

enum { CHECKED_LAGS = 3, LEAST_CHECK_DOF = 30 };

#define HEADROOM 3.0 // standard deviations between the steady input and its limits

// The residual test

ResidualCheck assurance_check_new(Context *cx, RowLayout row) {
    int earlier = CHECKED_LAGS * (row.n + row.p), width = row.width + earlier;
    return (ResidualCheck){mat_zeros(cx, width, width), .earlier = mat_zeros(cx, earlier, 1)};
}

void assurance_check_add(Context *cx, const AdaptiveSettings *settings, ResidualCheck *check,
                         const double *transition) {
    RowLayout row = adaptive_layout(settings);
    int size = row.n + row.p, length = check->earlier.rows;
    double *earlier = check->earlier.data;
    if (check->known == CHECKED_LAGS) {
        ArenaMark mark = arena_mark(cx);
        Matrix all = mat_uninitialized(cx, 1, check->moments.cols);
        memcpy(all.data, transition, row.next * sizeof(double));
        memcpy(all.data + row.next, earlier, length * sizeof(double));
        memcpy(all.data + row.next + length, transition + row.next, row.n * sizeof(double));
        mat_gemm(check->moments, 1, all, TRANSPOSED, all, PLAIN, settings->forgetting);
        check->count = settings->forgetting * check->count + 1;
        arena_release(cx, mark);
    }
    memmove(earlier + size, earlier, (length - size) * sizeof(double));
    memcpy(earlier, transition, row.n * sizeof(double));
    memcpy(earlier + row.n, transition + row.input, row.p * sizeof(double));
    check->known = MIN(check->known + 1, CHECKED_LAGS);
}

// The logarithm of the determinant of the residuals' sums of squares.
static double log_volume(Context *cx, const Fit *fit) {
    Matrix root;
    double volume = 0;
    if (!linalg_cholesky(cx, fit->W, &root))
        return NAN;
    for (int i = 0; i < root.rows; i++)
        volume += log(AT(root, i, i) * AT(root, i, i) * fit->dof);
    return volume;
}

// Wilks's likelihood ratio, with Bartlett's correction.
static double residual_p_value(Context *cx, RowLayout row, const ResidualCheck *check) {
    int length = check->earlier.rows;
    Matrix chosen = mat_zeros(cx, check->moments.rows, row.width);
    for (int i = 0; i < row.width; i++)
        AT(chosen, i < row.next ? i : i + length, i) = 1;
    Fit plain, longer;
    if (!sums_fit(cx, check->moments, row.next + length, check->count, &longer) ||
        longer.dof < LEAST_CHECK_DOF + row.n ||
        !sums_fit(cx, mat_congruence(cx, chosen, check->moments), row.next, check->count, &plain))
        return NAN;
    int added = longer.rank - plain.rank;
    double statistic = (longer.dof - (row.n - added + 1) / 2.0) *
                       (log_volume(cx, &plain) - log_volume(cx, &longer));
    if (isnan(statistic))
        return NAN;
    return added > 0 && statistic > 0 ? stats_chi_square_tail(statistic, added * row.n) : 1;
}

// The bounds

// Whether the inputs keep clear of their limits in steady operation about z = [x; u].
static bool has_headroom(Context *cx, const AdaptiveSettings *settings,
                         const PlantEstimate *estimate, Matrix K, Matrix z) {
    Matrix X;
    if (!settings->limits.min.data)
        return true;
    if (!lyapunov_covariance(cx, model_closed_loop(cx, estimate->A, estimate->B, K), estimate->W,
                             &X))
        return false;
    Matrix U = mat_congruence(cx, mat_transpose(cx, K), X);
    for (int i = 0; i < K.rows; i++) {
        double u = z.data[K.cols + i], reach = HEADROOM * sqrt(fmax(AT(U, i, i), 0));
        if (u - reach < settings->limits.min.data[i] || u + reach > settings->limits.max.data[i])
            return false;
    }
    return true;
}

// Where the law comes to rest on the estimate, as [x; u]. The loop is stable.
static Matrix resting_point(Context *cx, const PlantEstimate *estimate, const Learner *learner) {
    Matrix gap = mat_scaled(cx, -1, model_closed_loop(cx, estimate->A, estimate->B, learner->K));
    mat_add_identity(gap, 1);
    Matrix force = mat_add(cx, estimate->c, mat_mul(cx, estimate->B, learner->feedforward));
    Matrix x = linalg_solve(cx, gap, force);
    return mat_vstack(cx, x, mat_sub(cx, learner->feedforward, mat_mul(cx, learner->K, x)));
}

// The cost of resting at z, and of the distance from z that the errors can add to that.
static double offset_bound(Context *cx, const AdaptiveSettings *settings, const Learner *learner,
                           const RobustProblem *problem, double radius, Matrix z) {
    RowLayout row = adaptive_layout(settings);
    Matrix moments = sums_unpack(cx, learner->moments, row.width), lever = mat_copy(cx, z);
    for (int i = 0; i < row.n + row.p; i++)
        lever.data[i] -= AT(moments, row.n, i < row.n ? i : i + 1) / learner->count;
    // The constant's error has the set's own radius, as the fit treats it as one more regressor.
    Matrix mean_error = linalg_factor_semidefinite(cx, problem->set.left);
    mat_scale(mean_error, sqrt(radius / learner->count));
    Offsets offsets = {lever, mat_zeros(cx, row.n, 1), mean_error};
    double resting = mat_congruence(cx, z, weights_joint(cx, settings->weights)).data[0];
    double root =
        sqrt(fmax(resting, 0)) + sqrt(allowance_for_offsets(cx, problem, learner->K, offsets));
    return root * root;
}

static const char *prove(Context *cx, const AdaptiveSettings *settings, const Learner *learner,
                         Assurance *assurance) {
    const PlantEstimate *estimate = &assurance->estimate;
    if (!estimate->complete)
        return "not_identifiable";
    if (isnan(assurance->p_value))
        return "too_few_samples";
    if (assurance->p_value < WHITENESS_LEVEL)
        return "residuals_correlated";
    if (settings->forgetting < 1) // the set then holds an average of past plants, not today's
        return "plant_may_drift";

    Matrix W =
        mat_scaled(cx, allowance_for_noise(estimate->dof, settings->confidence), estimate->W);
    RobustProblem problem = {estimate->A, estimate->B, W, settings->weights, assurance->set};
    Guarantee guarantee;
    if (!robust_certify(cx, &problem, learner->K, &guarantee))
        return "set_too_large";
    Matrix z = resting_point(cx, estimate, learner);
    if (!has_headroom(cx, settings, estimate, learner->K, z))
        return "inputs_saturate";
    assurance->fluctuation_bound = guarantee.bound;
    assurance->offset_bound =
        settings->offset ? offset_bound(cx, settings, learner, &problem, assurance->radius, z) : 0;
    return isfinite(assurance->offset_bound) ? NULL : "set_too_large";
}

bool assurance_assess(Context *cx, const AdaptiveSettings *settings, const Learner *learner,
                      const ResidualCheck *check, Assurance *assurance) {
    RowLayout row = adaptive_layout(settings);
    const PlantEstimate *estimate = &assurance->estimate;
    if (!adaptive_estimate(cx, settings, learner, &assurance->estimate))
        return false;
    assurance->radius = sums_radius(row.n, row.next, learner->count, settings->confidence);
    assurance->set =
        (Uncertainty){estimate->W, mat_scaled(cx, assurance->radius, estimate->spread)};
    assurance->p_value = residual_p_value(cx, row, check);
    assurance->reason = prove(cx, settings, learner, assurance);
    return true;
}
