// Spans the rows of H, H A, H A^2, .. with an orthonormal basis; the rest of the space is unseen.
#include "engine/control/modes.h"

#include "engine/control/doubling.h"
#include "engine/core/linalg.h"

#include <math.h>

static const double NEW_DIRECTION = 1e-12; // the share of a row that must lie outside the span
static const double ON_CIRCLE = 1e-7;      // a double pole is only found to the root of rounding

// Adds the part of `row` that is new to the first `*rank` rows of the basis.
static void extend(Context *cx, Matrix basis, int *rank, Matrix row) {
    if (*rank == basis.rows)
        return;
    context_poll(cx);
    ArenaMark mark = arena_mark(cx);
    Matrix known = mat_rows(basis, 0, *rank), rest = mat_transpose(cx, row);
    for (int pass = 0; pass < 2; pass++)
        mat_gemm(rest, -1, known, TRANSPOSED, mat_mul(cx, known, rest), PLAIN, 1);
    double length = mat_norm(rest);
    if (length > NEW_DIRECTION * mat_norm(row))
        mat_assign(mat_rows(basis, (*rank)++, 1), mat_scaled(cx, 1 / length, rest));
    arena_release(cx, mark);
}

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

bool modes_unweighted_on_circle(Context *cx, Matrix A, Matrix B, Weights weights) {
    StandardForm form;
    Matrix root;
    if (!linalg_cholesky(cx, weights.R, &root) ||
        !doubling_standard_form(cx, A, B, weights, &form) || !mat_is_finite(form.H) ||
        !linalg_is_semidefinite(cx, form.H))
        return false;
    equilibrate(cx, form);
    int n = A.rows, rank = 0;
    Matrix basis = mat_zeros(cx, n, n);
    for (int i = 0; i < n; i++)
        extend(cx, basis, &rank, mat_rows(form.H, i, 1));
    for (int i = 0; i < rank && rank < n; i++)
        extend(cx, basis, &rank, mat_mul(cx, mat_rows(basis, i, 1), form.A));
    if (rank == n)
        return false;

    Matrix unseen = mat_identity(cx, n);
    mat_gemm(unseen, -1, basis, TRANSPOSED, basis, PLAIN, 1);
    Eigen modes = linalg_eigenvalues(cx, mat_mul(cx, unseen, mat_mul(cx, form.A, unseen)));
    for (int i = 0; i < n; i++)
        if (fabs(hypot(modes.real[i], modes.imaginary[i]) - 1) < ON_CIRCLE)
            return true;
    return false;
}
