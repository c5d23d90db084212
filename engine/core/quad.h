// Four simulations side by side, written as if they were one: a `Quad` stands where a double would.
// Call these from a VECTORIZED function.
#pragma once

#include "engine/core/random.h"

enum { QUAD = 4 };

// Four doubles that arithmetic treats as one value, at any address.
typedef double Quad __attribute__((vector_size(32), aligned(8), may_alias));

static inline Quad *quad_array(Context *cx, size_t count) {
    return arena_alloc(cx, count, sizeof(Quad));
}

// out = M in, with the same M for all four.
ALWAYS_INLINE void quad_apply(Quad *restrict out, Matrix M, const Quad *restrict in) {
    for (int i = 0; i < M.rows; i++) {
        Quad sum = {0};
        for (int j = 0; j < M.cols; j++)
            sum += AT(M, i, j) * in[j];
        out[i] = sum;
    }
}

// out += M in, with a row-major M for each.
ALWAYS_INLINE void quad_add_product(Quad *restrict out, const Quad *M, int rows, int cols,
                                    const Quad *restrict in) {
    for (int i = 0; i < rows; i++) {
        Quad sum = out[i];
        for (int j = 0; j < cols; j++)
            sum += M[i * cols + j] * in[j];
        out[i] = sum;
    }
}

// *total += |M in|^2.
ALWAYS_INLINE void quad_add_square(Quad *restrict total, Matrix M, const Quad *restrict in) {
    for (int i = 0; i < M.rows; i++) {
        Quad sum = {0};
        for (int j = 0; j < M.cols; j++)
            sum += AT(M, i, j) * in[j];
        *total += sum * sum;
    }
}

// Copies one simulation's matrix in, or out.
static inline void quad_set(Quad *quads, int lane, Matrix M) {
    for (size_t i = 0; i < mat_size(M); i++)
        quads[i][lane] = M.data[i];
}

static inline void quad_get(Matrix M, const Quad *quads, int lane) {
    for (size_t i = 0; i < mat_size(M); i++)
        M.data[i] = quads[i][lane];
}

// Standard normals. `out` needs room for `count` + 1.
static inline void quad_normals(RandomLanes *random, Quad *out, size_t count) {
    random_lanes_normal(random, (double *)out, (count * QUAD + LANES - 1) / LANES);
}
