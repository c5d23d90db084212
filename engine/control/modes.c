// Spans the rows of H, H A, H A^2, .. with an orthonormal basis; the rest of the space is unseen.
#include "engine/control/modes.h"

#include "engine/control/doubling.h"
#include "engine/core/linalg.h"
#include "engine/core/span.h"

#include <math.h>

static const double NEW_DIRECTION = 1e-12; // the share of a row that must lie outside the span
static const double ON_CIRCLE = 1e-7;      // a double pole is only found to the root of rounding

// Changes the units of the state so that each weighted entry has weight 1.
static void equilibrate(Context *cx, StandardForm form) {
    int n = form.A.rows;
    double *up = NEW_ARRAY(cx, double, n), *down = NEW_ARRAY(cx, double, n);
    for (int i = 0; i < n; i++) {
        up[i] = AT(form.H, i, i) > 0 ? sqrt(AT(form.H, i, i)) : 1;
        down[i] = 1 / up[i];
    }
    mat_rescale(form.A, up, down);
    mat_rescale(form.H, down, down);
}

// The moduli of the modes of A that no row of C ever sees, as a column.
static Matrix unseen_moduli(Context *cx, Matrix A, Matrix C) {
    Span seen = span_empty(cx, A.rows);
    for (int i = 0; i < C.rows; i++)
        span_extend(cx, &seen, mat_rows(C, i, 1), NEW_DIRECTION);
    for (int i = 0; i < seen.rank && seen.rank < A.rows; i++)
        span_extend(cx, &seen, mat_mul(cx, mat_rows(seen.basis, i, 1), A), NEW_DIRECTION);
    Matrix unseen = span_complete(cx, seen), moduli = mat_zeros(cx, unseen.rows, 1);
    if (unseen.rows == 0)
        return moduli;
    Eigen modes = linalg_eigenvalues(cx, mat_mul(cx, unseen, mat_mul_nt(cx, A, unseen)));
    for (int i = 0; i < unseen.rows; i++)
        moduli.data[i] = hypot(modes.real[i], modes.imaginary[i]);
    return moduli;
}

bool modes_unweighted_on_circle(Context *cx, Matrix A, Matrix B, Weights weights) {
    StandardForm form;
    Matrix root;
    if (!linalg_cholesky(cx, weights.R, &root) ||
        !doubling_standard_form(cx, A, B, weights, &form) || !mat_is_finite(form.H) ||
        !linalg_is_semidefinite(cx, form.H))
        return false;
    equilibrate(cx, form);
    Matrix moduli = unseen_moduli(cx, form.A, form.H);
    for (int i = 0; i < moduli.rows; i++)
        if (fabs(moduli.data[i] - 1) < ON_CIRCLE)
            return true;
    return false;
}

bool modes_unreachable_and_unstable(Context *cx, Matrix A, Matrix B) {
    return mat_max_abs(unseen_moduli(cx, mat_transpose(cx, A), mat_transpose(cx, B))) >
           1 - ON_CIRCLE;
}
