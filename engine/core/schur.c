// LAPACK works on the transposes, which are our matrices in its column order.
#include "engine/core/schur.h"

#include <lapacke.h>

bool schur_decompose(Context *cx, Matrix A, Schur *schur) {
    if (!mat_is_finite(A))
        return false;
    int n = A.rows, first = 0, last = 0, selected = 0, work_size = 64 * n;
    Matrix T = mat_transpose(cx, A), turn = mat_uninitialized(cx, n, n);
    double *scale = NEW_ARRAY(cx, double, n), *work = NEW_ARRAY(cx, double, work_size);
    double *real = NEW_ARRAY(cx, double, n), *imaginary = NEW_ARRAY(cx, double, n);
    if (LAPACKE_dgebal_work(LAPACK_COL_MAJOR, 'S', n, T.data, n, &first, &last, scale) != 0 ||
        LAPACKE_dgees_work(LAPACK_COL_MAJOR, 'V', 'N', NULL, n, T.data, n, &selected, real,
                           imaginary, turn.data, n, work, work_size, NULL) != 0)
        return false;
    *schur = (Schur){mat_transpose(cx, T), mat_transpose(cx, turn), turn};
    mat_rescale(schur->basis, scale, NULL);
    for (int i = 0; i < n; i++)
        scale[i] = 1 / scale[i];
    mat_rescale(schur->inverse, NULL, scale);
    return mat_is_finite(schur->T);
}
