// LANES small matrices side by side, with the lane innermost so that their arithmetic vectorises.
#pragma once

#include "engine/core/matrix.h"
#include "engine/core/vectorize.h"

typedef struct {
    int rows, cols;
    int row_step, col_step; // in entries
    double (*entries)[LANES];
} Batch;

#define BATCH_AT(M, i, j) ((M).entries[(i) * (M).row_step + (j) * (M).col_step])

// Views, sharing M's memory.
static inline Batch batch_transposed(Batch M) {
    return (Batch){M.cols, M.rows, M.col_step, M.row_step, M.entries};
}

static inline Batch batch_columns(Batch M, int first, int count) {
    return (Batch){M.rows, count, M.row_step, M.col_step, M.entries + first * M.col_step};
}

Batch batch_uninitialized(Context *cx, int rows, int cols);
// M in every lane.
Batch batch_repeat(Context *cx, Matrix M);
void batch_clear_lane(Batch M, int lane);
// Writes one lane's entries by rows.
void batch_extract(double *out, Batch M, int lane);

typedef enum {
    BATCH_SET,           // C = A B
    BATCH_ADD,           // C += A B
    BATCH_ADD_SYMMETRIC, // the same, when C and A B are symmetric
} BatchUpdate;

void batch_multiply(Batch C, BatchUpdate update, Batch A, Batch B);

// Squares `power` until each lane is known to be stable or not, and clears `stable[lane]` for those
// that are not. Lanes that enter cleared are skipped. If P and X have entries, they go from Q and W
// to the solutions of P = A'PA + Q and X = AXA' + W, to about six digits. Overwrites `power`.
void batch_lyapunov(Context *cx, Batch power, Batch P, Batch X, bool stable[LANES]);
