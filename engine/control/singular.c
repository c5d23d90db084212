#include "engine/control/singular.h"

#include "engine/core/linalg.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>

enum { WORK_PER_COLUMN = 8 };

// Each array has a spare column, since the library's kernels may read just past the end.
Singular singular_new(Context *cx, int cols) {
    size_t entries = (size_t)cols * (cols + 1);
    return (Singular){cols, NEW_ARRAY(cx, double complex, entries),
                      NEW_ARRAY(cx, double complex, entries),
                      NEW_ARRAY(cx, double complex, (WORK_PER_COLUMN + 1) * cols),
                      NEW_ARRAY(cx, double, 3 * cols)};
}

bool singular_reaches(Singular *singular, const double complex *G, int rows, double level) {
    int n = singular->cols;
    double complex *gram = singular->gram, *room = singular->copy;
    double trace = 0;
    cblas_zherk(CblasColMajor, CblasLower, CblasNoTrans, n, rows, 1, G, n, 0, gram, n);
    for (int i = 0; i < n; i++)
        trace += creal(gram[i * (n + 1)]);
    if (trace <= level * level || level == 0)
        return trace > level * level;
    for (int i = 0; i < n * n; i++)
        room[i] = -gram[i];
    for (int i = 0; i < n; i++)
        room[i * (n + 1)] += level * level;
    return LAPACKE_zpotrf_work(LAPACK_COL_MAJOR, 'L', n, room, n) != 0;
}

void singular_values(Context *cx, Singular *singular, bool vectors, double *values) {
    int n = singular->cols;
    linalg_require_finite(cx, (Matrix){n, 2 * n, (double *)singular->gram});
    if (LAPACKE_zheev_work(LAPACK_COL_MAJOR, vectors ? 'V' : 'N', 'L', n, singular->gram, n, values,
                           singular->work, WORK_PER_COLUMN * n, singular->real_work) != 0)
        fail(cx, ERROR_NUMERICAL, "The singular values of a frequency response did not settle.");
    for (int i = 0; i < n; i++)
        values[i] = sqrt(fmax(values[i], 0));
}
