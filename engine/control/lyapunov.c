// Sums the series X = Q + A'QA + .. by doubling its length at each step.
#include "engine/control/lyapunov.h"

#include <float.h>
#include <math.h>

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

// Replaces a power of A by its square. False once that shows A to be unstable: no power of a stable
// matrix has a trace above n.
static bool square(Context *cx, Matrix *power, Matrix *scratch) {
    if (power->rows > 32)
        context_poll(cx);
    mat_gemm(*scratch, 1, *power, PLAIN, *power, PLAIN, 0);
    Matrix squared = *scratch;
    *scratch = *power;
    *power = squared;
    return fabs(mat_trace(squared)) <= 2 * squared.rows;
}

// X holds Q on entry, and `power` holds A, which is overwritten.
static bool sum_series(Context *cx, Matrix power, Matrix X) {
    Matrix scratch = mat_uninitialized(cx, X.rows, X.rows);
    for (int i = 0; !lyapunov_tail_is_negligible(power, X); i++) {
        mat_gemm(scratch, 1, X, PLAIN, power, PLAIN, 0);
        mat_gemm(X, 1, power, TRANSPOSED, scratch, PLAIN, 1);
        if (i == MAX_SQUARINGS || !square(cx, &power, &scratch))
            return false;
    }
    mat_symmetrize(X);
    return mat_is_finite(X);
}

bool lyapunov_value(Context *cx, Matrix A, Matrix Q, Matrix *X) {
    *X = mat_copy(cx, Q);
    ArenaMark mark = arena_mark(cx);
    bool stable = sum_series(cx, mat_copy(cx, A), *X);
    arena_release(cx, mark);
    return stable;
}

bool lyapunov_covariance(Context *cx, Matrix A, Matrix W, Matrix *X) {
    *X = mat_copy(cx, W);
    ArenaMark mark = arena_mark(cx);
    bool stable = sum_series(cx, mat_transpose(cx, A), *X);
    arena_release(cx, mark);
    return stable;
}

bool lyapunov_is_stable(Context *cx, Matrix A) {
    ArenaMark mark = arena_mark(cx);
    Matrix power = mat_copy(cx, A), scratch = mat_uninitialized(cx, A.rows, A.rows);
    bool stable = true;
    for (int i = 0; stable && !(mat_dot(power, power) < 0.01); i++)
        stable = i < MAX_SQUARINGS && square(cx, &power, &scratch);
    arena_release(cx, mark);
    return stable;
}

double lyapunov_gain_cost(Context *cx, Matrix A, Matrix B, Matrix W, Weights weights, Matrix K) {
    ArenaMark mark = arena_mark(cx);
    Matrix P = weights_under_gain(cx, weights, K);
    double cost = sum_series(cx, model_closed_loop(cx, A, B, K), P) ? mat_dot(P, W) : INFINITY;
    arena_release(cx, mark);
    return cost;
}
