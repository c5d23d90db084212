// The derivative of output o by a column of A or B that multiplies the signal s is a row vector
// that obeys S[t+1] = S[t] A + s[t] C_o. So all the derivatives come from one recursion, with a row
// for each output and signal, and one more for the initial state.
#include "engine/identify/refine.h"

#include "engine/core/linalg.h"
#include "engine/core/quad.h"
#include "engine/identify/products.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { BLOCK_ROWS = 128, DAMPING_TRIES = 8, MOST_UNKNOWNS = 1500 };

#define MOST_GRAM_ENTRIES 2e7 // over all outputs
#define LEAST_DAMPING 1e-12
#define CONVERGED_BELOW 1e-3 // relative fall in the sum of squares

// The unknowns: the initial state, then for each driving signal a column of A or B, then for each
// output its own row of [C D d]. The errors come last, as one more column.
typedef struct {
    int n, m, p;
    Freedom freedom;
    int signals, direct;
    int shared;  // columns that all outputs have: the initial state and the driven ones
    int columns; // of the normal equations, which have no initial state
} Layout;

static Layout layout_of(const Filter *filter, Freedom freedom) {
    int n = filter->A.rows, m = filter->C.rows, p = filter->D.cols;
    Layout layout = {n,
                     m,
                     p,
                     freedom,
                     n * freedom.dynamics + m * (freedom.outputs + freedom.gain) +
                         p * freedom.inputs,
                     n * freedom.dynamics + p * freedom.feedthrough + freedom.offset};
    layout.shared = n * (1 + layout.signals);
    layout.columns = n * layout.signals + m * layout.direct + 1;
    return layout;
}

int refine_most_unknowns(int outputs) {
    return (int)fmin(MOST_UNKNOWNS, sqrt(MOST_GRAM_ENTRIES / outputs));
}

double refine_work(const Filter *filter, Freedom freedom) {
    Layout layout = layout_of(filter, freedom);
    return layout.m *
           (pow(layout.shared + layout.direct + 1, 2) / 2 + 2.0 * layout.shared * layout.n);
}

static double *append(double *out, const double *values, int count, bool wanted) {
    for (int i = 0; i < count && wanted; i++)
        *out++ = values[i];
    return out;
}

// Everything that depends on the row alone: the driving signals, and the direct regressors.
static void read_signals(const Layout *layout, const double *row, const double *state,
                         const double *errors, double *signals, double *direct) {
    Freedom freedom = layout->freedom;
    signals = append(signals, state, layout->n, freedom.dynamics);
    signals = append(signals, row, layout->m, freedom.outputs);
    signals = append(signals, row + layout->m, layout->p, freedom.inputs);
    append(signals, errors, layout->m, freedom.gain);
    direct = append(direct, state, layout->n, freedom.dynamics);
    direct = append(direct, row + layout->m, layout->p, freedom.feedthrough);
    append(direct, &(double){1}, 1, freedom.offset);
}

// For each output, the lower triangle of the Gram matrix of its derivatives and errors.
VECTORIZED static void output_grams(Context *cx, const Filter *filter, const Layout *layout,
                                    Matrix rows, Run run, const Matrix *grams) {
    int n = layout->n, m = layout->m, height = 1 + layout->signals, width = grams[0].cols;
    Matrix A = filter_pad(cx, filter->A), C = filter_pad(cx, filter->C);
    Matrix S = mat_zeros(cx, m * height, A.cols), next = mat_zeros(cx, m * height, A.cols);
    Matrix block = mat_uninitialized(cx, m * BLOCK_ROWS, width + 4); // whole Quads may spill over
    double *signals = NEW_ARRAY(cx, double, height),
           *direct = NEW_ARRAY(cx, double, layout->direct);
    for (int o = 0; o < m; o++)
        mat_assign(mat_rows(S, o * height, 1), mat_rows(C, o, 1));
    for (int first = 0; first < rows.rows; first += BLOCK_ROWS) {
        context_poll(cx);
        int count = MIN(BLOCK_ROWS, rows.rows - first);
        for (int t = first; t < first + count; t++) {
            read_signals(layout, mat_row(rows, t), mat_row(run.states, t), mat_row(run.errors, t),
                         signals + 1, direct);
            for (int o = 0; o < m; o++) {
                double *out = mat_row(block, o * BLOCK_ROWS + t - first);
                for (int s = 0; s < height; s++, out += n)
                    for (int j = 0; j < n; j += 4) {
                        *(Quad *)(out + j) = *(Quad *)&AT(S, o * height + s, j);
                        *(Quad *)&AT(next, o * height + s, j) = signals[s] * *(Quad *)&AT(C, o, j);
                    }
                *append(out, direct, layout->direct, true) = AT(run.errors, t, o);
            }
            filter_advance(next, S, A);
            Matrix spent = S;
            S = next;
            next = spent;
        }
        for (int o = 0; o < m; o++)
            cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, width, count, 1,
                        mat_row(block, o * BLOCK_ROWS), block.cols, 1, grams[o].data, width);
    }
}

static Run run_from_best_state(Context *cx, const Filter *filter, Matrix rows) {
    return filter_run(cx, filter, rows, filter_initial_state(cx, filter, rows, (Matrix){0}));
}

// Adds a stretch's normal equations, with its initial state eliminated, to the lower triangle.
static void add_stretch(Context *cx, const Filter *filter, const Layout *layout, Matrix rows,
                        Matrix normal) {
    int n = layout->n, width = layout->shared + layout->direct + 1;
    Matrix *grams = NEW_ARRAY(cx, Matrix, layout->m);
    for (int o = 0; o < layout->m; o++)
        grams[o] = mat_zeros(cx, width, width);
    bool linear = !layout->freedom.dynamics && !layout->freedom.gain;
    Run run =
        linear ? filter_run(cx, filter, rows, (Matrix){0}) : run_from_best_state(cx, filter, rows);
    output_grams(cx, filter, layout, rows, run, grams);

    Matrix initial = mat_zeros(cx, n + layout->columns, n);
    int *place = NEW_ARRAY(cx, int, width);
    for (int o = 0; o < layout->m; o++) {
        for (int i = 0; i < width; i++)
            place[i] = i < layout->shared ? i : i + o * layout->direct;
        place[width - 1] = n + layout->columns - 1;
        for (int i = 0; i < width; i++)
            for (int j = 0; j <= i; j++)
                *(j < n ? &AT(initial, place[i], j) : &AT(normal, place[i] - n, place[j] - n)) +=
                    AT(grams[o], i, j);
    }
    products_factor(initial, 1e-12);
    cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, normal.rows, n, -1, mat_row(initial, n), n,
                1, normal.data, normal.cols);
}

typedef struct {
    const Filter *filter;
    const Layout *layout; // NULL for the sum of squares alone
    Matrix *sums;
} Pass;

static void add_chunk(Context *cx, const Chunk *chunk, void *argument) {
    const Pass *pass = argument;
    for (Stretch stretch = {0}; log_next_stretch(chunk, &stretch);) {
        ArenaMark mark = arena_mark(cx);
        Matrix rows = log_stretch_rows(chunk, stretch);
        if (pass->layout) {
            add_stretch(cx, pass->filter, pass->layout, rows, pass->sums[chunk->part]);
        } else {
            Matrix errors = run_from_best_state(cx, pass->filter, rows).errors;
            pass->sums[chunk->part].data[0] += mat_dot(errors, errors);
        }
        arena_release(cx, mark);
        context_poll(cx);
    }
}

static Matrix sum_over_log(Context *cx, const Filter *filter, const Layout *layout,
                           const Log *log) {
    int size = layout ? layout->columns : 1;
    Matrix total = mat_zeros(cx, size, size);
    ArenaMark mark = arena_mark(cx);
    Scan scan = log_plan_scan(log, 0, REFINE_PIECE_ROWS);
    Pass pass = {filter, layout, NEW_ARRAY(cx, Matrix, scan.parts)};
    for (int part = 0; part < scan.parts; part++)
        pass.sums[part] = part == 0 ? total : mat_zeros(cx, size, size);
    log_scan(cx, scan, add_chunk, &pass);
    for (int part = 1; part < scan.parts; part++)
        mat_axpy(total, 1, pass.sums[part]);
    arena_release(cx, mark);
    return total;
}

// Adds the next `count` columns of a step, stored column by column, to M from column `first` on.
static const double *add_columns(Matrix M, int first, int count, const double *step, bool wanted) {
    for (int j = first; j < first + count && wanted; j++)
        for (int i = 0; i < M.rows; i++)
            AT(M, i, j) += *step++;
    return step;
}

static Filter take_step(Context *cx, const Filter *filter, const Layout *layout,
                        const double *step) {
    Freedom freedom = layout->freedom;
    if (freedom.gain)
        return filter_add_gain(cx, filter,
                               mat_transpose(cx, mat_from(cx, layout->m, layout->n, step)));
    Filter moved = filter_copy(cx, filter);
    step = add_columns(moved.A, 0, layout->n, step, freedom.dynamics);
    step = add_columns(moved.B, 0, layout->m, step, freedom.outputs);
    step = add_columns(moved.B, layout->m, layout->p, step, freedom.inputs);
    for (int o = 0; o < layout->m; o++) {
        step = add_columns(mat_rows(moved.C, o, 1), 0, layout->n, step, freedom.dynamics);
        step = add_columns(mat_rows(moved.D, o, 1), 0, layout->p, step, freedom.feedthrough);
        step = add_columns(mat_rows(moved.d, o, 1), 0, 1, step, freedom.offset);
    }
    return moved;
}

// The Gauss-Newton step, with Marquardt's damping. Unknowns that the log does not show stay put.
static Filter damped_step(Context *cx, const Filter *filter, const Layout *layout, Matrix normal,
                          double damping) {
    linalg_require_finite(cx, normal);
    int size = normal.rows - 1;
    Matrix L = mat_block(cx, normal, 0, 0, size + 1, size);
    for (int i = 0; i < size; i++)
        AT(L, i, i) = AT(L, i, i) * (1 + damping) + LEAST_DAMPING;
    products_factor(L, 0);
    for (int i = 0; i < size; i++)
        AT(L, i, i) += AT(L, i, i) == 0;
    double *step = mat_row(L, size);
    if (size > 0)
        cblas_dtrsv(CblasRowMajor, CblasLower, CblasTrans, CblasNonUnit, size, L.data, size, step,
                    1);
    return take_step(cx, filter, layout, step);
}

Filter refine_linear(Context *cx, const Filter *filter, Freedom freedom, const Log *log) {
    Layout layout = layout_of(filter, freedom);
    return damped_step(cx, filter, &layout, sum_over_log(cx, filter, &layout, log), LEAST_DAMPING);
}

double refine_sum_of_squares(Context *cx, const Filter *filter, const Log *log) {
    return sum_over_log(cx, filter, NULL, log).data[0];
}

Filter refine_iterate(Context *cx, const Filter *filter, Freedom freedom, const Log *log,
                      int steps) {
    Layout layout = layout_of(filter, freedom);
    Filter best = filter_copy(cx, filter);
    if (layout.shared > refine_most_unknowns(layout.m))
        return best;
    double widest =
        fmax(freedom.gain ? 1 : 1 - 2 / (double)log->rows, linalg_spectral_radius(cx, filter->A));
    double lowest = refine_sum_of_squares(cx, filter, log), damping = 1e-4, before = INFINITY;
    for (int step = 0; step < steps && lowest < before * (1 - CONVERGED_BELOW); step++) {
        ArenaMark mark = arena_mark(cx);
        Matrix normal = sum_over_log(cx, &best, &layout, log);
        before = lowest;
        for (int tries = 0; tries < DAMPING_TRIES && lowest == before; tries++) {
            Filter moved = damped_step(cx, &best, &layout, normal, damping);
            bool stable = mat_is_finite(moved.A) && linalg_spectral_radius(cx, moved.A) <= widest;
            double squares = stable ? refine_sum_of_squares(cx, &moved, log) : INFINITY;
            if (squares < lowest) {
                lowest = squares;
                filter_assign(&best, &moved);
            }
            damping = fmax(1e-10, damping * (lowest < before ? 0.1 : 10));
        }
        arena_release(cx, mark);
    }
    return best;
}
