// The windows' Gram matrix is block Hankel but for the ends of each stretch: a block is the one
// above and to the left of it, plus the products of the rows that the shift brings in, less those
// it drops.
#include "engine/identify/compress.h"

#include "engine/core/linalg.h"
#include "engine/identify/products.h"

#include <cblas.h>
#include <math.h>

enum { POLL_WINDOWS = 2048 };

typedef struct {
    int64_t windows;
    Matrix top;  // the first block row
    Matrix ends; // upper triangle: what one shift changes
    Matrix sums; // of the windows' first rows, then what each shift changes
} Moments;

static void add_end(const Moments *moments, const double *rows, double sign) {
    int size = moments->ends.cols;
    cblas_dsyr(CblasRowMajor, CblasUpper, size, sign, rows, 1, moments->ends.data, size);
    cblas_daxpy(size, sign, rows, 1, moments->sums.data + moments->top.rows, 1);
}

static void add_chunk(Context *cx, const Chunk *chunk, void *argument) {
    Moments *moments = (Moments *)argument + chunk->part;
    int columns = moments->top.rows, length = moments->top.cols / columns;
    for (Stretch stretch = {0}; log_next_stretch(chunk, &stretch);) {
        Matrix rows = log_stretch_rows(chunk, stretch);
        int windows = rows.rows - length + 1;
        if (windows <= 0)
            continue;
        for (int first = 0; first < windows; first += POLL_WINDOWS) {
            context_poll(cx);
            products_add(moments->top, mat_row(rows, first), mat_row(rows, first), columns,
                         MIN(POLL_WINDOWS, windows - first));
        }
        for (int t = 0; t < windows; t++)
            for (int j = 0; j < columns; j++)
                moments->sums.data[j] += AT(rows, t, j);
        add_end(moments, rows.data, -1);
        add_end(moments, mat_row(rows, windows), 1);
        moments->windows += windows;
    }
}

Compression compress(Context *cx, const Log *log, int horizon, bool offset) {
    int columns = log_columns(log), size = 2 * horizon * columns;
    Compression compression = {log->outputs, log->inputs, horizon, 0, mat_zeros(cx, size, size)};
    ArenaMark mark = arena_mark(cx);
    Scan scan = log_plan_scan(log, 2 * horizon - 1, 0);
    Moments *parts = NEW_ARRAY(cx, Moments, scan.parts);
    for (int part = 0; part < scan.parts; part++)
        parts[part] =
            (Moments){0, mat_zeros(cx, columns, size),
                      mat_zeros(cx, size - columns, size - columns), mat_zeros(cx, size, 1)};
    log_scan(cx, scan, add_chunk, parts);
    for (int part = 1; part < scan.parts; part++) {
        parts->windows += parts[part].windows;
        mat_axpy(parts->top, 1, parts[part].top);
        mat_axpy(parts->ends, 1, parts[part].ends);
        mat_axpy(parts->sums, 1, parts[part].sums);
    }

    Matrix G = compression.covariance;
    double *sums = parts->sums.data, per_window = 1 / (double)MAX(parts->windows, 1);
    mat_set_block(G, 0, 0, parts->top);
    for (int i = columns; i < size; i++) {
        sums[i] += sums[i - columns];
        for (int j = i; j < size; j++)
            AT(G, i, j) =
                AT(G, i - columns, j - columns) + AT(parts->ends, i - columns, j - columns);
    }
    for (int i = 0; i < size; i++)
        for (int j = i; j < size; j++)
            AT(G, i, j) = AT(G, j, i) =
                (AT(G, i, j) - offset * sums[i] * sums[j] * per_window) * per_window;
    compression.windows = parts->windows;
    arena_release(cx, mark);
    return compression;
}

Places compress_places(Context *cx, const Compression *compression, Places before, Signals signals,
                       int first, int end) {
    int m = compression->m, columns = m + compression->p;
    Places places = {0, NEW_ARRAY(cx, int, before.count + (end - first) * columns)};
    for (; places.count < before.count; places.count++)
        places.at[places.count] = before.at[places.count];
    for (int at = first * columns; at < end * columns; at++)
        if (signals & (at % columns < m ? OF_OUTPUTS : OF_INPUTS))
            places.at[places.count++] = at;
    return places;
}

Matrix compress_block(Context *cx, const Compression *compression, Places rows, Places cols) {
    Matrix block = mat_uninitialized(cx, rows.count, cols.count);
    for (int i = 0; i < rows.count; i++)
        for (int j = 0; j < cols.count; j++)
            AT(block, i, j) = AT(compression->covariance, rows.at[i], cols.at[j]);
    return block;
}

Matrix compress_factor(Context *cx, const Compression *compression, Places places) {
    Matrix G = compress_block(cx, compression, places, places), L;
    for (int exponent = -12; exponent < 0; exponent += 2) {
        mat_add_identity(G, pow(10, exponent));
        if (linalg_cholesky(cx, G, &L))
            return L;
    }
    fail(cx, ERROR_NUMERICAL, "The covariance of the log's rows could not be factored.");
}
