// Products and Lyapunov equations, for LANES plants at once.
#include "engine/control/batch.h"

#include <math.h>

enum { MAX_BATCH_SQUARINGS = 30 };

Batch batch_uninitialized(Context *cx, int rows, int cols) {
    // One spare entry, so that the rest can start on a cache line.
    size_t size = sizeof(double[LANES]);
    char *memory = arena_reserve(cx, (size_t)rows * (size_t)cols + 1, size);
    return (Batch){rows, cols, cols, 1, (void *)(memory + size - (uintptr_t)memory % size)};
}

Batch batch_repeat(Context *cx, Matrix M) {
    Batch batch = batch_uninitialized(cx, M.rows, M.cols);
    for (size_t i = 0; i < mat_size(M); i++)
        for (int lane = 0; lane < LANES; lane++)
            batch.entries[i][lane] = M.data[i];
    return batch;
}

void batch_clear_lane(Batch M, int lane) {
    for (int i = 0; i < M.rows; i++)
        for (int j = 0; j < M.cols; j++)
            BATCH_AT(M, i, j)[lane] = 0;
}

void batch_extract(double *out, Batch M, int lane) {
    for (int i = 0; i < M.rows; i++)
        for (int j = 0; j < M.cols; j++)
            *out++ = BATCH_AT(M, i, j)[lane];
}

// Half of the lanes: one AVX2 register. The compiler keeps arrays of these in registers, as it
// does not for arrays of doubles.
typedef double Half __attribute__((vector_size(LANES / 2 * sizeof(double)), may_alias, aligned(8)));

// Entries (i, j) to (i + height - 1, j + width - 1) of the product.
ALWAYS_INLINE void multiply_tile(Batch C, BatchUpdate update, Batch A, Batch B, int i, int j,
                                 int height, int width) {
    Half sums[2][2][2] = {0};
    for (int k = 0; k < A.cols; k++)
        for (int h = 0; h < 2; h++)
            for (int r = 0; r < height; r++)
                for (int c = 0; c < width; c++)
                    sums[r][c][h] +=
                        ((Half *)BATCH_AT(A, i + r, k))[h] * ((Half *)BATCH_AT(B, k, j + c))[h];
    for (int r = 0; r < height; r++)
        for (int c = 0; c < width; c++)
            for (int h = 0; h < 2; h++) {
                Half *entry = (Half *)BATCH_AT(C, i + r, j + c) + h;
                if (update != BATCH_SET)
                    sums[r][c][h] += *entry;
                *entry = sums[r][c][h];
                if (update == BATCH_ADD_SYMMETRIC && j < i)
                    ((Half *)BATCH_AT(C, j + c, i + r))[h] = *entry;
            }
}

VECTORIZED void batch_multiply(Batch C, BatchUpdate update, Batch A, Batch B) {
    for (int i = 0; i < C.rows; i += 2)
        for (int j = 0; j < (update == BATCH_ADD_SYMMETRIC ? i + 1 : C.cols); j += 2) {
            if (i + 1 < C.rows && j + 1 < C.cols)
                multiply_tile(C, update, A, B, i, j, 2, 2);
            else if (i + 1 < C.rows)
                multiply_tile(C, update, A, B, i, j, 2, 1);
            else if (j + 1 < C.cols)
                multiply_tile(C, update, A, B, i, j, 1, 2);
            else
                multiply_tile(C, update, A, B, i, j, 1, 1);
        }
}

// Clears the lanes whose trace shows them unstable. Returns whether any other is still above
// `small` in its sum of squares; on the `last` call those count as unstable too.
VECTORIZED static bool sift(Batch power, double small, bool last, bool stable[LANES]) {
    double trace[LANES] = {0}, squares[LANES] = {0};
    for (int i = 0; i < power.rows * power.cols; i++)
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++)
            squares[lane] += power.entries[i][lane] * power.entries[i][lane];
    for (int i = 0; i < power.rows; i++)
        for (int lane = 0; lane < LANES; lane++)
            trace[lane] += BATCH_AT(power, i, i)[lane];
    bool pending = false;
    for (int lane = 0; lane < LANES; lane++) {
        bool shrunk = squares[lane] < small;
        if (!(fabs(trace[lane]) <= power.rows) || (last && !shrunk))
            stable[lane] = false;
        // Powers that have vanished are cleared too, before they turn subnormal and slow.
        if (squares[lane] != 0 && (!stable[lane] || squares[lane] < 1e-100))
            batch_clear_lane(power, lane);
        pending |= stable[lane] && !shrunk;
    }
    return pending;
}

void batch_lyapunov(Context *cx, Batch power, Batch P, Batch X, bool stable[LANES]) {
    Batch scratch = batch_uninitialized(cx, power.rows, power.cols);
    double small = P.entries ? 1e-6 : 1;
    for (int i = 0; sift(power, small, i == MAX_BATCH_SQUARINGS, stable); i++) {
        if (P.entries) {
            batch_multiply(scratch, BATCH_SET, P, power);
            batch_multiply(P, BATCH_ADD_SYMMETRIC, batch_transposed(power), scratch);
            batch_multiply(scratch, BATCH_SET, power, X);
            batch_multiply(X, BATCH_ADD_SYMMETRIC, scratch, batch_transposed(power));
        }
        batch_multiply(scratch, BATCH_SET, power, power);
        Batch squared = scratch;
        scratch = power;
        power = squared;
    }
}
