// Tries doubling from a zero terminal cost, then from a positive one, then Newton's method from any
// stabilising gain. When all three fail, it finds out why.
#include "engine/control/riccati.h"

#include "engine/control/doubling.h"
#include "engine/control/lyapunov.h"
#include "engine/control/modes.h"
#include "engine/core/linalg.h"

#include <float.h>
#include <math.h>

enum {
    SLOW_STEPS = 14, // more doubling steps than this mean a pole within 1e-3 of the unit circle
    MAX_NEWTON_STEPS = 60,
};

static const double WANTED_ERROR = 1e-12;
static const double ACCEPTED_ERROR = 1e-4;
static const double ACCEPTED_RESIDUAL = 1e-8;

typedef struct {
    Matrix A, B;
    Weights weights;
} Equation;

bool riccati_gain(Context *cx, Matrix A, Matrix B, Weights weights, Matrix P, Matrix *K) {
    Matrix BtP = mat_mul_tn(cx, B, P), curvature = mat_copy(cx, weights.R);
    Matrix pull = weights.S.data ? mat_transpose(cx, weights.S) : mat_zeros(cx, B.cols, A.cols);
    mat_gemm(curvature, 1, BtP, PLAIN, B, PLAIN, 1);
    mat_gemm(pull, 1, BtP, PLAIN, A, PLAIN, 1);
    return linalg_try_solve(cx, curvature, pull, K);
}

static double relative_size(const Equation *equation, Matrix defect, Matrix P) {
    double size = mat_norm(defect);
    return size == 0 ? 0 : size / fmax(mat_norm(P), mat_norm(equation->weights.Q));
}

// Fills in the gain and the residual of `found->P`. False unless the gain is stabilising.
static bool assess(Context *cx, const Equation *equation, Riccati *found) {
    if (!riccati_gain(cx, equation->A, equation->B, equation->weights, found->P, &found->K))
        return false;
    ArenaMark mark = arena_mark(cx);
    Matrix loop = model_closed_loop(cx, equation->A, equation->B, found->K);
    Matrix defect = mat_congruence(cx, loop, found->P);
    mat_axpy(defect, -1, found->P);
    mat_axpy(defect, 1, weights_under_gain(cx, equation->weights, found->K));
    found->residual = relative_size(equation, defect, found->P);
    bool stable = lyapunov_is_stable(cx, loop);
    arena_release(cx, mark);
    return stable;
}

// Newton steps

static long double wide_dot(const double *a, const long double *b, int count) {
    long double even = 0, odd = 0;
    for (int k = 0; k + 1 < count; k += 2) {
        even += a[k] * b[k];
        odd += a[k + 1] * b[k + 1];
    }
    return even + odd + (count % 2 ? a[count - 1] * b[count - 1] : 0);
}

// Q_K + (A - BK)' P (A - BK) - P in long double, a column at a time. An error in K changes it only
// to second order, so K itself needs no extra digits.
static Matrix wide_defect(Context *cx, const Equation *equation, Matrix P, Matrix K) {
    int n = P.rows, size = n + K.rows;
    Matrix dynamics = mat_hstack(cx, equation->A, equation->B);
    Matrix transposed = mat_transpose(cx, dynamics), joint = weights_joint(cx, equation->weights);
    Matrix law = mat_transpose(cx, model_state_and_input(cx, K));
    Matrix defect = mat_uninitialized(cx, n, n);
    long double *z = NEW_ARRAY(cx, long double, size), *slope = NEW_ARRAY(cx, long double, size);
    long double *next = NEW_ARRAY(cx, long double, n), *value = NEW_ARRAY(cx, long double, n);
    for (int j = 0; j < n; j++) {
        context_poll(cx);
        for (int i = 0; i < size; i++)
            z[i] = AT(law, j, i);
        for (int i = 0; i < n; i++)
            next[i] = AT(dynamics, i, j) + wide_dot(mat_row(dynamics, i) + n, z + n, K.rows);
        for (int i = 0; i < n; i++)
            value[i] = wide_dot(mat_row(P, i), next, n);
        for (int i = 0; i < size; i++)
            slope[i] = wide_dot(mat_row(transposed, i), value, n) + AT(joint, i, j) +
                       wide_dot(mat_row(joint, i) + n, z + n, K.rows);
        for (int i = j; i < n; i++)
            AT(defect, i, j) = AT(defect, j, i) =
                (double)(slope[i] + wide_dot(mat_row(law, i) + n, slope + n, K.rows) - AT(P, i, j));
    }
    return defect;
}

// Replaces P by the cost of its gain, and K by the gain of that. Returns the relative change.
static double newton_step(Context *cx, const Equation *equation, Riccati *found) {
    ArenaMark mark = arena_mark(cx);
    Matrix loop = model_closed_loop(cx, equation->A, equation->B, found->K), correction, K;
    double change = NAN;
    if (lyapunov_value(cx, loop, wide_defect(cx, equation, found->P, found->K), &correction)) {
        mat_axpy(found->P, 1, correction);
        if (riccati_gain(cx, equation->A, equation->B, equation->weights, found->P, &K)) {
            mat_assign(found->K, K);
            change = relative_size(equation, correction, found->P);
        }
    }
    arena_release(cx, mark);
    return change;
}

static bool refine(Context *cx, const Equation *equation, Riccati *found) {
    double previous = INFINITY;
    for (int i = 0; i < MAX_NEWTON_STEPS; i++) {
        double change = newton_step(cx, equation, found);
        if (isnan(change))
            return false;
        // Once rounding rules, the steps stop shrinking, and their size is that of P's error.
        found->error = change;
        bool settled = change < 1e-11 || (change >= previous && change < ACCEPTED_ERROR);
        if (settled && assess(cx, equation, found) && found->residual <= ACCEPTED_RESIDUAL)
            return true;
        previous = change;
    }
    return false;
}

// The ways in

// Returns the number of doubling steps, or 0 unless they led to a stabilising gain.
static int solve_from(Context *cx, const Equation *equation, Matrix start, Riccati *found) {
    Doubling problem = {equation->A, equation->B, equation->weights, start};
    int steps = doubling_solve(cx, &problem, &found->P);
    return steps > 0 && assess(cx, equation, found) ? steps : 0;
}

// A multiple of the identity on the scale of the solution. As a terminal cost it exposes unstable
// modes that Q does not see, and makes up for a singular R.
static Matrix positive_cost(Context *cx, const Equation *equation) {
    double reach = mat_dot(equation->B, equation->B), level = mat_norm(equation->weights.Q);
    if (level == 0)
        level = mat_norm(equation->weights.R) / reach;
    return mat_scaled(cx, level > 0 && isfinite(level) ? level : 1,
                      mat_identity(cx, equation->A.rows));
}

// Any stabilising gain: that of plain weights, in which each input has unit reach.
static bool stabilize(Context *cx, const Equation *equation, Riccati *found) {
    int n = equation->A.rows, p = equation->B.cols;
    Equation plain = {equation->A, equation->B, {mat_identity(cx, n), mat_identity(cx, p)}};
    for (int j = 0; j < p; j++) {
        double reach = mat_norm(mat_block(cx, equation->B, 0, j, n, 1));
        AT(plain.weights.R, j, j) = reach > 0 ? reach * reach : 1;
    }
    return solve_from(cx, &plain, (Matrix){0}, found) > 0;
}

static _Noreturn void fail_unsolved(Context *cx, const Equation *equation, bool stabilizable) {
    Matrix A = equation->A, B = equation->B;
    if (!isfinite(mat_dot(A, A) * mat_dot(B, B)))
        fail(cx, ERROR_NUMERICAL,
             "A and B are so large that their products overflow. Rescale them.");
    if (!stabilizable || modes_unreachable_and_unstable(cx, A, B))
        fail(cx, ERROR_NOT_STABILIZABLE,
             "No gain stabilises this plant: it has a mode on or outside the unit circle that the "
             "inputs cannot move, or can barely move. Check A and B, or add an input that does.");
    if (modes_unweighted_on_circle(cx, A, B, equation->weights))
        fail(cx, ERROR_NOT_DETECTABLE,
             "A mode on the unit circle, such as an integrator, has no weight, so no stabilising "
             "gain is optimal. Give every such state a positive weight in Q.");
    fail(cx, ERROR_NUMERICAL,
         "The Riccati equation has no stabilising solution that double precision can hold. The "
         "plant can be stabilised, so either its inputs barely reach some mode, or the weights are "
         "at fault: R + B'PB may be singular, or they may be too indefinite.");
}

Riccati riccati_solve(Context *cx, Matrix A, Matrix B, Weights weights) {
    Equation equation = {A, B, weights};
    Riccati found = {0};
    int steps = solve_from(cx, &equation, (Matrix){0}, &found);
    // A loop with a memory of 2^steps magnifies the residual about that much.
    found.error = ldexp(found.residual + DBL_EPSILON, steps - 5);
    if (steps > 0 && steps <= SLOW_STEPS && found.error < WANTED_ERROR)
        return found;
    if ((steps == 0 || steps > SLOW_STEPS) && modes_unweighted_on_circle(cx, A, B, weights))
        fail_unsolved(cx, &equation, stabilize(cx, &equation, &found));
    if (steps > 0 && refine(cx, &equation, &found))
        return found;
    if (solve_from(cx, &equation, positive_cost(cx, &equation), &found) &&
        refine(cx, &equation, &found))
        return found;
    bool stabilizable = stabilize(cx, &equation, &found);
    if (stabilizable && refine(cx, &equation, &found))
        return found;
    fail_unsolved(cx, &equation, stabilizable || steps > 0);
}

bool riccati_try(Context *cx, Matrix A, Matrix B, Weights weights, Matrix K, Matrix P) {
    ArenaMark mark = arena_mark(cx);
    Equation equation = {A, B, weights};
    Riccati found;
    bool solved = solve_from(cx, &equation, (Matrix){0}, &found) && found.residual <= 1e-6;
    if (!solved)
        solved = solve_from(cx, &equation, positive_cost(cx, &equation), &found) &&
                 found.residual <= 1e-6;
    if (solved) {
        mat_assign(K, found.K);
        if (P.data)
            mat_assign(P, found.P);
    }
    arena_release(cx, mark);
    return solved;
}
