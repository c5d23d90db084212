// Poles are moved in the real Schur form, which unlike an eigenvector basis exists for a chain of
// integrators and is always well conditioned.
#include "engine/identify/poles.h"

#include "engine/core/linalg.h"

#include <lapacke.h>
#include <math.h>

typedef struct {
    Matrix T, Z; // A = Z' T Z, with T lower block triangular
    double *real, *imaginary;
} Schur;

static Schur schur(Context *cx, Matrix A) {
    int n = A.rows, unused;
    linalg_require_finite(cx, A);
    Schur form = {mat_copy(cx, A), mat_zeros(cx, n, n), NEW_ARRAY(cx, double, n),
                  NEW_ARRAY(cx, double, n)};
    int size = 64 * n;
    if (LAPACKE_dgees_work(LAPACK_COL_MAJOR, 'V', 'N', NULL, n, form.T.data, n, &unused, form.real,
                           form.imaginary, form.Z.data, n, NEW_ARRAY(cx, double, size), size,
                           NULL) != 0)
        fail(cx, ERROR_NUMERICAL, "The poles of the fitted model could not be found.");
    return form;
}

static Matrix assemble(Context *cx, const Schur *form) {
    return mat_mul_tn(cx, form->Z, mat_mul(cx, form->T, form->Z));
}

static int block_size(const Schur *form, int i) {
    return form->imaginary[i] != 0 ? 2 : 1;
}

static void scale_block(const Schur *form, int i, double factor) {
    for (int a = 0; a < block_size(form, i); a++)
        for (int b = 0; b < block_size(form, i); b++)
            AT(form->T, i + a, i + b) *= factor;
}

Matrix poles_onto_circle(Context *cx, Matrix A, double distance) {
    Schur form = schur(cx, A);
    for (int i = 0; i < A.rows; i += block_size(&form, i)) {
        double modulus = hypot(form.real[i], form.imaginary[i]);
        if (hypot(form.real[i] - 1, form.imaginary[i]) <= distance) {
            AT(form.T, i, i) = 1;
            if (block_size(&form, i) == 2) {
                double *above = &AT(form.T, i, i + 1), *below = &AT(form.T, i + 1, i);
                *(fabs(*above) < fabs(*below) ? above : below) = 0;
                AT(form.T, i + 1, i + 1) = 1;
            }
        } else if (fabs(modulus - 1) <= distance) {
            scale_block(&form, i, 1 / modulus);
        }
    }
    return assemble(cx, &form);
}

bool poles_reflect(Context *cx, Matrix *A) {
    Schur form = schur(cx, *A);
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

int poles_near_circle(Context *cx, Matrix A, double distance) {
    Eigen poles = linalg_eigenvalues(cx, A);
    int count = 0;
    for (int i = 0; i < A.rows; i++)
        count += fabs(hypot(poles.real[i], poles.imaginary[i]) - 1) <= distance;
    return count;
}
