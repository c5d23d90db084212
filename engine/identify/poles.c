// Poles are moved in the real Schur form, which unlike an eigenvector basis exists for a chain of
// integrators and is always well conditioned.
#include "engine/identify/poles.h"

#include "engine/core/linalg.h"

#include <lapacke.h>
#include <math.h>

typedef struct {
    Matrix T, Z; // A = Z' T Z, with T lower block triangular
    double *real, *imaginary;
} OrthogonalSchur;

static OrthogonalSchur schur(Context *cx, Matrix A) {
    int n = A.rows, unused;
    linalg_require_finite(cx, A);
    OrthogonalSchur form = {mat_copy(cx, A), mat_zeros(cx, n, n), NEW_ARRAY(cx, double, n),
                            NEW_ARRAY(cx, double, n)};
    int size = 64 * n;
    if (LAPACKE_dgees_work(LAPACK_COL_MAJOR, 'V', 'N', NULL, n, form.T.data, n, &unused, form.real,
                           form.imaginary, form.Z.data, n, NEW_ARRAY(cx, double, size), size,
                           NULL) != 0)
        fail(cx, ERROR_NUMERICAL, "The poles of the fitted model could not be found.");
    return form;
}

static Matrix assemble(Context *cx, const OrthogonalSchur *form) {
    return mat_mul_tn(cx, form->Z, mat_mul(cx, form->T, form->Z));
}

static int block_size(const OrthogonalSchur *form, int i) {
    return form->imaginary[i] != 0 ? 2 : 1;
}

static void scale_block(const OrthogonalSchur *form, int i, double factor) {
    for (int a = 0; a < block_size(form, i); a++)
        for (int b = 0; b < block_size(form, i); b++)
            AT(form->T, i + a, i + b) *= factor;
}

Matrix poles_gather(Context *cx, Matrix A, double pole, double distance) {
    OrthogonalSchur form = schur(cx, A);
    int n = A.rows, gathered = 0;
    lapack_logical *near = NEW_ARRAY(cx, lapack_logical, n);
    for (int i = 0; i < n; i++)
        near[i] = hypot(form.real[i] - pole, form.imaginary[i]) <= distance;
    // Poles too close together to be swapped stay where they are, and may as well stand for each
    // other.
    LAPACKE_dtrsen_work(LAPACK_COL_MAJOR, 'N', 'V', near, n, form.T.data, n, form.Z.data, n,
                        form.real, form.imaginary, &gathered, NULL, NULL, NEW_ARRAY(cx, double, n),
                        n, NEW(cx, lapack_int), 1);
    mat_set_block(form.T, 0, 0, mat_scaled(cx, pole, mat_identity(cx, gathered)));
    for (int i = gathered; i < n; i += block_size(&form, i)) {
        double modulus = hypot(form.real[i], form.imaginary[i]);
        if (fabs(modulus - pole) <= distance)
            scale_block(&form, i, pole / modulus);
    }
    return assemble(cx, &form);
}

bool poles_reflect(Context *cx, Matrix *A) {
    OrthogonalSchur form = schur(cx, *A);
    bool moved = false;
    for (int i = 0; i < A->rows; i += block_size(&form, i)) {
        double modulus = hypot(form.real[i], form.imaginary[i]);
        if (modulus > 1) {
            scale_block(&form, i, 1 / (modulus * modulus));
            moved = true;
        }
    }
    if (moved)
        *A = assemble(cx, &form);
    return moved;
}
