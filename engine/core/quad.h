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

// Four rows of M times `in`. Separate sums keep the processor's multipliers busy.
ALWAYS_INLINE void quad_four_rows(Quad *restrict out, Matrix M, int row, const Quad *restrict in) {
    Quad a = {0}, b = {0}, c = {0}, d = {0};
    for (int j = 0; j < M.cols; j++) {
        a += AT(M, row, j) * in[j];
        b += AT(M, row + 1, j) * in[j];
        c += AT(M, row + 2, j) * in[j];
        d += AT(M, row + 3, j) * in[j];
    }
    out[0] = a, out[1] = b, out[2] = c, out[3] = d;
}

// out = M in, with the same M for all four.
ALWAYS_INLINE void quad_apply(Quad *restrict out, Matrix M, const Quad *restrict in) {
    int i = 0;
    for (; i + 4 <= M.rows; i += 4)
        quad_four_rows(out + i, M, i, in);
    for (; i < M.rows; i++) {
        Quad sum = {0};
        for (int j = 0; j < M.cols; j++)
            sum += AT(M, i, j) * in[j];
        out[i] = sum;
    }
}

// out += M in, with a row-major M for each.
ALWAYS_INLINE void quad_add_product(Quad *restrict out, const Quad *M, int rows, int cols,
                                    const Quad *restrict in) {
    for (int i = 0; i < rows; i++, M += cols) {
        Quad even = out[i], odd = {0};
        int j = 0;
        for (; j + 2 <= cols; j += 2) {
            even += M[j] * in[j];
            odd += M[j + 1] * in[j + 1];
        }
        if (j < cols)
            even += M[j] * in[j];
        out[i] = even + odd;
    }
}

// *total += |M in|^2.
ALWAYS_INLINE void quad_add_square(Quad *restrict total, Matrix M, const Quad *restrict in) {
    for (int i = 0; i < M.rows; i += 4) {
        Quad part[4];
        int count = MIN(4, M.rows - i);
        quad_apply(part, mat_rows(M, i, count), in);
        for (int k = 0; k < count; k++)
            *total += part[k] * part[k];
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
