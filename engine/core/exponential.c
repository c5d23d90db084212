// Scaling and squaring, carried out on exp(A) - I, so that the slow modes of a stiff matrix keep
// their digits however many squarings the fast ones need.
#include "engine/core/exponential.h"

#include "engine/core/linalg.h"

#include <math.h>

enum { TAYLOR_TERMS = 12 }; // exact to rounding for a norm below 1/4

Matrix exponential_of(Context *cx, Matrix A) {
    int n = A.rows, exponent = 0;
    linalg_require_finite(cx, A);
    frexp(mat_norm(A), &exponent);
    int squarings = MAX(exponent + 2, 0);
    Matrix small = mat_scaled(cx, ldexp(1, -squarings), A);
    Matrix excess = mat_zeros(cx, n, n), previous = mat_uninitialized(cx, n, n);
    for (int term = TAYLOR_TERMS; term > 0; term--) {
        context_poll(cx);
        mat_assign(previous, excess);
        mat_add_identity(previous, 1);
        mat_gemm(excess, 1.0 / term, small, PLAIN, previous, PLAIN, 0);
    }
    for (int i = 0; i < squarings; i++) {
        context_poll(cx);
        mat_assign(previous, excess);
        mat_gemm(excess, 1, previous, PLAIN, previous, PLAIN, 2);
        linalg_require_finite(cx, excess);
    }
    mat_add_identity(excess, 1);
    return excess;
}
