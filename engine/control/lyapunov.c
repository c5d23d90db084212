// Sums the series X = Q + A'QA + .. by doubling its length at each step.
#include "engine/control/lyapunov.h"

#include "engine/core/schur.h"

#include <float.h>
#include <math.h>

static const double MAX_CANCELLATION = 1e5;

bool lyapunov_tail_is_negligible(Matrix power, Matrix X) {
    if (!(mat_dot(power, power) < 1e-8))
        return false;
    int n = X.rows;
    double largest = 0;
    for (int i = 0; i < n; i++)
        largest = fmax(largest, fabs(AT(X, i, i)));
    for (int j = 0; j < n; j++) {
        double tail = 0;
        for (int i = 0; i < n; i++)
            tail += AT(power, i, j) * AT(power, i, j) * fabs(AT(X, i, i));
        if (tail > DBL_EPSILON * (fabs(AT(X, j, j)) + 1e-30 * largest))
            return false;
    }
    return true;
}

// The diagonal of |A| |A|. Unlike a norm it does not depend on units, and for a stable A it is only
// large if squaring A cancels large terms.
static double cancellation(Matrix A) {
    double sum = 0;
    for (int i = 0; i < A.rows; i++)
        for (int j = 0; j < i; j++)
            sum += fabs(AT(A, i, j) * AT(A, j, i));
    return sum;
}

typedef enum { STABLE, UNSTABLE, INACCURATE } Verdict;

// Adds the rest of the series to X, which holds Q, unless X is absent.
static Verdict square_until_small(Context *cx, Matrix A, Matrix X) {
    int n = A.rows;
    Matrix power = mat_copy(cx, A), scratch = mat_uninitialized(cx, n, n);
    for (int i = 0; i <= MAX_SQUARINGS; i++) {
        if (X.data ? lyapunov_tail_is_negligible(power, X) : mat_dot(power, power) < 0.01)
            return STABLE;
        if (!(fabs(mat_trace(power)) <= 2 * n)) // no power of a stable matrix has such a trace
            return UNSTABLE;
        if (cancellation(power) > MAX_CANCELLATION * n)
            return INACCURATE;
        if (n > 32)
            context_poll(cx);
        if (X.data) {
            mat_gemm(scratch, 1, X, PLAIN, power, PLAIN, 0);
            mat_gemm(X, 1, power, TRANSPOSED, scratch, PLAIN, 1);
        }
        mat_gemm(scratch, 1, power, PLAIN, power, PLAIN, 0);
        Matrix squared = scratch;
        scratch = power;
        power = squared;
    }
    return UNSTABLE;
}

// Squaring a triangular matrix cancels nothing on its diagonal, so the poles stay where they are.
static Verdict square_in_schur_form(Context *cx, Matrix A, Matrix Q, Matrix X) {
    Schur schur;
    if (!schur_decompose(cx, A, &schur))
        return UNSTABLE;
    Matrix turned = Q.data ? mat_congruence(cx, schur.basis, Q) : Q;
    Verdict verdict = square_until_small(cx, schur.T, turned);
    if (Q.data)
        mat_assign(X, mat_congruence(cx, schur.inverse, turned));
    return verdict;
}

// Writes the solution to X. Without Q and X, only decides stability.
static bool solve(Context *cx, Matrix A, Matrix Q, Matrix X) {
    mat_assign(X, Q);
    Verdict verdict = square_until_small(cx, A, X);
    if (verdict == INACCURATE)
        verdict = square_in_schur_form(cx, A, Q, X);
    mat_symmetrize(X);
    return verdict == STABLE && mat_is_finite(X);
}

bool lyapunov_value(Context *cx, Matrix A, Matrix Q, Matrix *X) {
    *X = mat_uninitialized(cx, Q.rows, Q.cols);
    ArenaMark mark = arena_mark(cx);
    bool stable = solve(cx, A, Q, *X);
    arena_release(cx, mark);
    return stable;
}

bool lyapunov_covariance(Context *cx, Matrix A, Matrix W, Matrix *X) {
    *X = mat_uninitialized(cx, W.rows, W.cols);
    ArenaMark mark = arena_mark(cx);
    bool stable = solve(cx, mat_transpose(cx, A), W, *X);
    arena_release(cx, mark);
    return stable;
}

bool lyapunov_is_stable(Context *cx, Matrix A) {
    ArenaMark mark = arena_mark(cx);
    bool stable = solve(cx, A, (Matrix){0}, (Matrix){0});
    arena_release(cx, mark);
    return stable;
}

double lyapunov_gain_cost(Context *cx, Matrix A, Matrix B, Matrix W, Weights weights, Matrix K) {
    ArenaMark mark = arena_mark(cx);
    Matrix stage = weights_under_gain(cx, weights, K), P;
    double cost =
        lyapunov_value(cx, model_closed_loop(cx, A, B, K), stage, &P) ? mat_dot(P, W) : INFINITY;
    arena_release(cx, mark);
    return cost;
}
