// Both routines combine whole rows, four entries at a time.
#include "engine/core/tiny.h"

#include "engine/core/vectorize.h"

#include <math.h>
#include <string.h>

typedef double Quad __attribute__((vector_size(4 * sizeof(double)), may_alias));

// C's rows i and i + 1 (or i twice, if it is the last), from the padded rows of op(B).
ALWAYS_INLINE void multiply_rows(Matrix C, double alpha, Matrix A, Orientation a,
                                 Quad B[][TINY_ORDER / 4], double beta, int quads) {
    int inner = a == PLAIN ? A.cols : A.rows, down = a == PLAIN ? A.cols : 1,
        along = a == PLAIN ? 1 : A.cols;
    for (int i = 0; i < C.rows; i += 2) {
        int height = MIN(C.rows - i, 2);
        const double *upper = A.data + i * down, *lower = upper + (height - 1) * down;
        Quad sums[2][TINY_ORDER / 4] = {0}, rows[2][TINY_ORDER / 4];
        for (int k = 0; k < inner; k++)
            for (int q = 0; q < quads; q++) {
                sums[0][q] += upper[k * along] * B[k][q];
                sums[1][q] += lower[k * along] * B[k][q];
            }
        for (int q = 0; q < quads; q++) {
            rows[0][q] = alpha * sums[0][q];
            rows[1][q] = alpha * sums[1][q];
        }
        for (int r = 0; r < height; r++)
            for (int j = 0; j < 4 * quads; j++)
                if (j < 4 * quads - 3 || j < C.cols)
                    AT(C, i + r, j) =
                        ((double *)rows[r])[j] + (beta == 0 ? 0 : beta * AT(C, i + r, j));
    }
}

ALWAYS_INLINE void multiply(Matrix C, double alpha, Matrix A, Orientation a, Matrix B,
                            Orientation b, double beta, int quads) {
    int inner = b == PLAIN ? B.rows : B.cols, down = b == PLAIN ? B.cols : 1,
        along = b == PLAIN ? 1 : B.cols;
    Quad padded[TINY_ORDER][TINY_ORDER / 4];
    for (int k = 0; k < inner; k++)
        for (int q = 0; q < quads; q++) {
            const double *row = B.data + k * down;
            int j = 4 * q, last = q + 1 < quads ? j + 3 : C.cols - 1;
            padded[k][q] = (Quad){row[j * along], row[MIN(j + 1, last) * along],
                                  row[MIN(j + 2, last) * along], row[last * along]};
        }
    multiply_rows(C, alpha, A, a, padded, beta, quads);
}

VECTORIZED void tiny_gemm(Matrix C, double alpha, Matrix A, Orientation a, Matrix B, Orientation b,
                          double beta) {
    if (C.cols > 12)
        multiply(C, alpha, A, a, B, b, beta, 4);
    else if (C.cols > 8)
        multiply(C, alpha, A, a, B, b, beta, 3);
    else if (C.cols > 4)
        multiply(C, alpha, A, a, B, b, beta, 2);
    else if (C.cols > 0)
        multiply(C, alpha, A, a, B, b, beta, 1);
}

// Of [A X], with each part padded to whole quads.
typedef Quad Row[(TINY_ORDER + TINY_RIGHT_SIDES) / 4];

VECTORIZED bool tiny_solve(Matrix A, Matrix X) {
    if (A.rows < 1)
        return true;
    int n = A.rows, left = (n + 3) / 4, quads = left + (X.cols + 3) / 4;
    Row storage[TINY_ORDER];
    double *rows[TINY_ORDER];
    for (int i = 0; i < n; i++) {
        storage[i][left - 1] = storage[i][quads - 1] = (Quad){0};
        rows[i] = (double *)storage[i];
        memcpy(rows[i], mat_row(A, i), (size_t)n * sizeof(double));
        memcpy(rows[i] + 4 * left, mat_row(X, i), (size_t)X.cols * sizeof(double));
    }
    for (int k = 0; k < n; k++) {
        int best = k;
        for (int i = k + 1; i < n; i++)
            best = fabs(rows[i][k]) > fabs(rows[best][k]) ? i : best;
        double *chosen = rows[best];
        rows[best] = rows[k];
        rows[k] = chosen;
        if (chosen[k] == 0)
            return false;
        for (int i = k + 1; i < n; i++) {
            double factor = rows[i][k] / chosen[k];
            for (int q = k / 4; q < quads; q++)
                ((Quad *)rows[i])[q] -= factor * ((Quad *)chosen)[q];
        }
    }
    for (int k = n; k-- > 0;) {
        for (int q = left; q < quads; q++) {
            Quad rest = ((Quad *)rows[k])[q];
            for (int i = k + 1; i < n; i++)
                rest -= rows[k][i] * ((Quad *)rows[i])[q];
            ((Quad *)rows[k])[q] = rest / rows[k][k];
        }
        memcpy(mat_row(X, k), rows[k] + 4 * left, (size_t)X.cols * sizeof(double));
    }
    return true;
}
