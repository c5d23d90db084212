#include "engine/identify/filter.h"

#include "engine/core/linalg.h"
#include "engine/core/quad.h"

#include <math.h>
#include <string.h>

enum { BLOCK_ROWS = 64, POLL_ROWS = 1024 };

// Added at every step, so that what decays never reaches the slow subnormal numbers.
#define NEGLIGIBLE 1e-140

Filter filter_new(Context *cx, Matrix A, Matrix C, int inputs) {
    return (Filter){A, mat_zeros(cx, A.rows, C.rows + inputs), mat_zeros(cx, A.rows, 1),
                    C, mat_zeros(cx, C.rows, inputs),          mat_zeros(cx, C.rows, 1)};
}

Filter filter_copy(Context *cx, const Filter *filter) {
    return (Filter){mat_copy(cx, filter->A), mat_copy(cx, filter->B), mat_copy(cx, filter->c),
                    mat_copy(cx, filter->C), mat_copy(cx, filter->D), mat_copy(cx, filter->d)};
}

void filter_assign(const Filter *target, const Filter *source) {
    mat_assign(target->A, source->A);
    mat_assign(target->B, source->B);
    mat_assign(target->c, source->c);
    mat_assign(target->C, source->C);
    mat_assign(target->D, source->D);
    mat_assign(target->d, source->d);
}

// [I -D], which takes a row [y u] to y - D u.
static Matrix less_feedthrough(Context *cx, const Filter *filter) {
    return mat_hstack(cx, mat_identity(cx, filter->C.rows), mat_scaled(cx, -1, filter->D));
}

Filter filter_add_gain(Context *cx, const Filter *filter, Matrix change) {
    Filter changed = filter_copy(cx, filter);
    mat_gemm(changed.A, -1, change, PLAIN, filter->C, PLAIN, 1);
    mat_gemm(changed.B, 1, change, PLAIN, less_feedthrough(cx, filter), PLAIN, 1);
    mat_gemm(changed.c, -1, change, PLAIN, filter->d, PLAIN, 1);
    return changed;
}

Matrix filter_gain(Context *cx, const Filter *filter) {
    return mat_block(cx, filter->B, 0, 0, filter->B.rows, filter->C.rows);
}

Filter filter_free_run(Context *cx, const Filter *filter) {
    return filter_add_gain(cx, filter, mat_scaled(cx, -1, filter_gain(cx, filter)));
}

Filter filter_of_model(Context *cx, const Model *model) {
    bool outputs = model_has_outputs(model);
    Filter filter = filter_new(cx, model->A, outputs ? model->C : mat_identity(cx, model->A.rows),
                               model->B.cols);
    mat_set_block(filter.B, 0, filter.C.rows, model->B);
    filter.c = model->c;
    if (outputs) {
        filter.D = model->D;
        filter.d = model->d;
    }
    return filter;
}

Matrix filter_pad(Context *cx, Matrix M) {
    Matrix padded = mat_zeros(cx, M.rows, filter_padded(M.cols));
    mat_set_block(padded, 0, 0, M);
    return padded;
}

ALWAYS_INLINE void advance_tile(Matrix next, Matrix rows, Matrix M, int i, int j, int height) {
    Quad sums[4];
    for (int a = 0; a < height; a++)
        sums[a] = *(Quad *)&AT(next, i + a, j) + NEGLIGIBLE;
    for (int l = 0; l < M.rows; l++)
        for (int a = 0; a < height; a++)
            sums[a] += AT(rows, i + a, l) * *(const Quad *)&AT(M, l, j);
    for (int a = 0; a < height; a++)
        *(Quad *)&AT(next, i + a, j) = sums[a];
}

ALWAYS_INLINE void advance(Matrix next, Matrix rows, Matrix M) {
    int i = 0;
    for (; i + 4 <= rows.rows; i += 4)
        for (int j = 0; j < M.cols; j += 4)
            advance_tile(next, rows, M, i, j, 4);
    for (; i < rows.rows; i++)
        for (int j = 0; j < M.cols; j += 4)
            advance_tile(next, rows, M, i, j, 1);
}

VECTORIZED void filter_advance(Matrix next, Matrix rows, Matrix M) {
    advance(next, rows, M);
}

// Each block of `height` rows gains the block before it times M.
VECTORIZED static void recur(Context *cx, Matrix series, int height, Matrix M) {
    for (int t = 0; t + 2 * height <= series.rows; t += height) {
        if (t % POLL_ROWS == POLL_ROWS - 1)
            context_poll(cx);
        advance(mat_rows(series, t + height, height), mat_rows(series, t, height), M);
    }
}

static void fill_rows(Matrix M, Matrix column, double factor) {
    for (int t = 0; t < M.rows; t++)
        for (int j = 0; j < M.cols; j++)
            AT(M, t, j) = j < column.rows ? factor * column.data[j] : 0;
}

Run filter_run(Context *cx, const Filter *filter, Matrix rows, Matrix start) {
    int n = filter->A.rows, m = filter->C.rows;
    Run run = {mat_uninitialized(cx, rows.rows + 1, filter_padded(n)),
               mat_uninitialized(cx, rows.rows, m)};
    ArenaMark mark = arena_mark(cx);
    Matrix later = mat_rows(run.states, 1, rows.rows);
    fill_rows(mat_rows(run.states, 0, 1), start, 1);
    fill_rows(later, filter->c, 1);
    filter_advance(later, rows, filter_pad(cx, mat_transpose(cx, filter->B)));
    recur(cx, run.states, 1, filter_pad(cx, mat_transpose(cx, filter->A)));

    Matrix errors = mat_uninitialized(cx, rows.rows, filter_padded(m));
    fill_rows(errors, filter->d, -1);
    filter_advance(errors, rows, filter_pad(cx, mat_transpose(cx, less_feedthrough(cx, filter))));
    filter_advance(errors, mat_rows(run.states, 0, rows.rows),
                   filter_pad(cx, mat_transpose(cx, mat_scaled(cx, -1, filter->C))));
    for (int t = 0; t < rows.rows; t++)
        for (int i = 0; i < m; i++)
            AT(run.errors, t, i) = AT(errors, t, i);
    arena_release(cx, mark);
    return run;
}

// The rows C A^t, for `steps` steps or until they have died away.
static Matrix observability(Context *cx, const Filter *filter, int steps) {
    int m = filter->C.rows;
    Matrix A = filter_pad(cx, filter->A), O = mat_uninitialized(cx, steps * m, A.cols);
    mat_assign(mat_rows(O, 0, m), filter_pad(cx, filter->C));
    int done = 1;
    for (double vanished = 1e-12 * mat_max_abs(filter->C); done < steps;) {
        int more = MIN(BLOCK_ROWS, steps - done);
        mat_fill(mat_rows(O, done * m, more * m), 0);
        recur(cx, mat_rows(O, (done - 1) * m, (more + 1) * m), m, A);
        done += more;
        if (mat_max_abs(mat_rows(O, (done - more) * m, more * m)) <= vanished)
            break;
    }
    return mat_rows(O, 0, done * m);
}

// The least-squares solution of O x = errors, damped just enough to exist. NaN if it overflows.
static Matrix explain(Context *cx, Matrix O, Matrix errors, int n) {
    Matrix G = mat_block(cx, mat_mul_tn(cx, O, O), 0, 0, n, n), L;
    Matrix right = mat_rows(mat_mul_tn(cx, O, (Matrix){O.rows, 1, errors.data}), 0, n);
    for (int i = 0; i < n; i++)
        AT(G, i, i) = AT(G, i, i) * (1 + 1e-13) + 1e-100;
    if (!mat_is_finite(right) || !linalg_cholesky(cx, G, &L)) {
        mat_fill(right, NAN);
        return right;
    }
    return linalg_solve_lower(cx, L, TRANSPOSED, linalg_solve_lower(cx, L, PLAIN, right));
}

Matrix filter_initial_state(Context *cx, const Filter *filter, Matrix rows, Matrix guess) {
    Matrix state = guess.data ? mat_copy(cx, guess) : mat_zeros(cx, filter->A.rows, 1);
    ArenaMark mark = arena_mark(cx);
    Matrix O = observability(cx, filter, rows.rows);
    Run run = filter_run(cx, filter, mat_rows(rows, 0, O.rows / filter->C.rows), guess);
    mat_axpy(state, 1, explain(cx, O, run.errors, state.rows));
    arena_release(cx, mark);
    return state;
}

int filter_settling_rows(const Filter *filter) {
    return MAX(20, 5 * filter->A.rows);
}

Matrix filter_errors(Context *cx, const Filter *filter, const Chunk *chunk, int known) {
    Matrix errors = mat_filled(cx, chunk->values.rows, filter->C.rows, NAN);
    for (Stretch stretch = {0}; log_next_stretch(chunk, &stretch);) {
        ArenaMark mark = arena_mark(cx);
        Matrix rows = log_stretch_rows(chunk, stretch);
        int fitted = MIN(rows.rows, MAX(known - stretch.first, filter_settling_rows(filter)));
        Matrix start = filter_initial_state(cx, filter, mat_rows(rows, 0, fitted), (Matrix){0});
        mat_assign(mat_rows(errors, stretch.first, rows.rows),
                   filter_run(cx, filter, rows, start).errors);
        arena_release(cx, mark);
        context_poll(cx);
    }
    return errors;
}
