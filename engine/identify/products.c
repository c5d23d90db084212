#include "engine/identify/products.h"

#include "engine/core/quad.h"

#include <cblas.h>
#include <math.h>

enum { TILE_ROWS = 4, TILE_QUADS = 3, CACHED_VALUES = 2048 };

// A tile of `rows` by 4 `quads` sums, held in registers.
ALWAYS_INLINE void add_tile(double *sums, int width, const double *a, const double *b, int stride,
                            int count, int rows, int quads) {
    Quad tile[TILE_ROWS][TILE_QUADS] = {0};
    for (int t = 0; t < count; t++, a += stride, b += stride)
        for (int i = 0; i < rows; i++)
            for (int q = 0; q < quads; q++)
                tile[i][q] += a[i] * ((const Quad *)b)[q];
    for (int i = 0; i < rows; i++)
        for (int q = 0; q < quads; q++)
            ((Quad *)(sums + i * width))[q] += tile[i][q];
}

ALWAYS_INLINE void add_strip(double *sums, int width, const double *a, const double *b, int stride,
                             int count, int rows) {
    int j = 0;
    for (; j + 4 * TILE_QUADS <= width; j += 4 * TILE_QUADS)
        add_tile(sums + j, width, a, b + j, stride, count, rows, TILE_QUADS);
    for (; j + 8 <= width; j += 8)
        add_tile(sums + j, width, a, b + j, stride, count, rows, 2);
    for (; j + 4 <= width; j += 4)
        add_tile(sums + j, width, a, b + j, stride, count, rows, 1);
    for (; j < width; j++) {
        double column[TILE_ROWS] = {0};
        for (int t = 0; t < count; t++)
            for (int i = 0; i < rows; i++)
                column[i] += a[t * stride + i] * b[t * stride + j];
        for (int i = 0; i < rows; i++)
            sums[i * width + j] += column[i];
    }
}

VECTORIZED void products_add(Matrix sums, const double *a, const double *b, int stride, int count) {
    int block = MAX(64, CACHED_VALUES / MAX(stride, 1));
    for (int first = 0; first < count; first += block) {
        size_t at = (size_t)first * stride;
        int length = MIN(block, count - first), i = 0;
        for (; i + TILE_ROWS <= sums.rows; i += TILE_ROWS)
            add_strip(mat_row(sums, i), sums.cols, a + at + i, b + at, stride, length, TILE_ROWS);
        for (; i + 2 <= sums.rows; i += 2)
            add_strip(mat_row(sums, i), sums.cols, a + at + i, b + at, stride, length, 2);
        if (i < sums.rows)
            add_strip(mat_row(sums, i), sums.cols, a + at + i, b + at, stride, length, 1);
    }
}

void products_factor(Matrix G, double tolerance) {
    for (int j = 0; j < G.cols; j++) {
        double square = AT(G, j, j);
        cblas_dgemv(CblasRowMajor, CblasNoTrans, G.rows - j, j, -1, mat_row(G, j), G.cols,
                    mat_row(G, j), 1, 1, &AT(G, j, j), G.cols);
        double scale = AT(G, j, j) > tolerance * square ? 1 / sqrt(AT(G, j, j)) : 0;
        for (int i = 0; i < G.rows; i++)
            AT(G, i, j) = i < j ? 0 : scale * AT(G, i, j);
    }
}
