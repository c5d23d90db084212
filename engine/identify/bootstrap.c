// Four trials run side by side, one in each entry of a Quad.
#include "engine/identify/bootstrap.h"

#include "engine/core/pool.h"
#include "engine/core/quad.h"
#include "engine/core/statistics.h"

#include <math.h>
#include <string.h>

enum {

    TILE = 3,      // rows and columns held in registers; sizes are padded to it with zeros
    BLOCK = 32,    // steps simulated between updates of the Gram matrix
    SQUARINGS = 6, // a spectral norm is read off the 256th power of the singular values
};

typedef struct {
    int rows, cols; // `cols` is padded
    Quad *data;
} Quads;

static int padded(int size) {
    return (size + TILE - 1) / TILE * TILE;
}

static Quads quads_new(Context *cx, int rows, int cols) {
    // Spare entries let the start move to a cache line, and the last row be written past its end.
    char *memory = arena_alloc(cx, (size_t)rows * padded(cols) + 2 + TILE, sizeof(Quad));
    return (Quads){rows, padded(cols), (Quad *)(memory + -(uintptr_t)memory % 64)};
}

// The lower triangle of sums += rows' rows, over the first `count` rows.
VECTORIZED static void add_gram(Quads sums, Quads rows, int count) {
    for (int i = 0; i < rows.cols; i += TILE)
        for (int j = 0; j <= i; j += TILE) {
            Quad tile[TILE][TILE] = {0};
            const Quad *row = rows.data;
            for (int t = 0; t < count; t++, row += rows.cols)
                for (int a = 0; a < TILE; a++)
                    for (int b = 0; b < TILE; b++)
                        tile[a][b] += row[i + a] * row[j + b];
            for (int a = 0; a < TILE; a++)
                for (int b = 0; b < TILE; b++)
                    AT(sums, i + a, j + b) += tile[a][b];
        }
}

// The largest squared singular value of M, by repeated squaring. It errs upward, and by more than
// rounding only when the two largest are within a few percent.
VECTORIZED static void squared_norm(Context *cx, Quads M, double *out) {
    ArenaMark mark = arena_mark(cx);
    Quads power = quads_new(cx, M.cols, M.cols), next = quads_new(cx, M.cols, M.cols);
    Quad traces[SQUARINGS + 2];
    for (int step = 0; step < SQUARINGS + 2; step++) {
        context_poll(cx);
        memset(next.data, 0, sizeof(Quad) * next.rows * next.cols);
        add_gram(next, step == 0 ? M : power, step == 0 ? M.rows : power.rows);
        traces[step] = (Quad){0} + 1e-300;
        for (int i = 0; i < next.rows; i++)
            traces[step] += AT(next, i, i);
        Quad scale = 1 / traces[step];
        for (int i = 0; i < next.rows; i++)
            for (int j = 0; j <= i; j++)
                AT(power, i, j) = AT(power, j, i) = scale * AT(next, i, j);
    }
    for (int lane = 0; lane < QUAD; lane++) {
        out[lane] = 1;
        for (int step = SQUARINGS + 1; step >= 0; step--)
            out[lane] = traces[step][lane] * sqrt(out[lane]);
    }
    arena_release(cx, mark);
}

// Cholesky, in place. The diagonal is left holding its reciprocals.
VECTORIZED static void factor(Quads G, int size) {
    for (int i = 0; i < size; i++) {
        for (int j = 0; j <= i; j++) {
            Quad sum = AT(G, i, j);
            for (int l = 0; l < j; l++)
                sum -= AT(G, i, l) * AT(G, j, l);
            AT(G, i, j) = sum;
            if (j < i)
                AT(G, i, j) *= AT(G, j, j);
        }
        for (int lane = 0; lane < QUAD; lane++)
            AT(G, i, i)[lane] = 1 / sqrt(AT(G, i, i)[lane]);
    }
}

// With L the factor of the Gram matrix of [1 z w], the ratio is dof |L_ww^-1 L_wz|^2.
VECTORIZED static void measure_ratio(Context *cx, Quads L, int k, int r, double dof, double *out) {
    Quads X = quads_new(cx, k, r);
    for (int j = 0; j < k; j++)
        for (int i = 0; i < r; i++) {
            const Quad *row = &AT(L, 1 + k + i, 0);
            Quad sum = row[1 + j];
            for (int l = 0; l < i; l++)
                sum -= row[1 + k + l] * AT(X, j, l);
            AT(X, j, i) = sum * row[1 + k + i];
        }
    squared_norm(cx, X, out);
    for (int lane = 0; lane < QUAD; lane++)
        out[lane] *= dof;
}

// The coefficients of w on z, L_wz L_zz^-1.
VECTORIZED static Quads solve_coefficients(Context *cx, Quads L, int k, int r) {
    Quads E = quads_new(cx, r, k);
    for (int i = 0; i < r; i++)
        for (int j = k - 1; j >= 0; j--) {
            Quad sum = AT(L, 1 + k + i, 1 + j);
            for (int l = j + 1; l < k; l++)
                sum -= AT(E, i, l) * AT(L, 1 + l, 1 + j);
            AT(E, i, j) = sum * AT(L, 1 + j, 1 + j);
        }
    return E;
}

// (M X)', for a matrix M that all trials share.
VECTORIZED static Quads product_transposed(Context *cx, Matrix M, Quads X, int cols) {
    Quads out = quads_new(cx, cols, M.rows);
    for (int j = 0; j < cols; j++)
        for (int i = 0; i < M.rows; i++) {
            Quad sum = {0};
            for (int l = 0; l < M.cols; l++)
                sum += AT(M, i, l) * AT(X, l, j);
            AT(out, j, i) = sum;
        }
    return out;
}

typedef struct {
    Design design;
    const Experiment *experiments[2]; // for the ratios, and for the errors
    Matrix steps[2];                  // each one's [constant A B noise], with padded rows
    Matrix left, right[2];            // the units: `right` is transposed, for A and for B
    int n, p, r;
    int64_t transitions;
    Trials trials;
} Study;

static void measure_errors(Context *cx, const Study *study, Quads E, size_t first) {
    Quads scaled = product_transposed(cx, study->left, E, study->right[0].cols);
    double *errors[] = {study->trials.error_A + first, study->trials.error_B + first};
    int n = study->left.rows, split = study->right[0].rows, width = split + study->right[1].rows;
    for (int part = 0; part < 2; part++) {
        Quads error = product_transposed(cx, study->right[part], scaled, n);
        for (int lane = 0; lane < QUAD && study->trials.errors.data; lane++)
            for (int i = 0; i < n; i++)
                for (int j = 0; j < study->right[part].rows; j++)
                    AT(study->trials.errors, first + lane, i * width + part * split + j) =
                        AT(error, i, j)[lane];
        squared_norm(cx, error, errors[part]);
        for (int lane = 0; lane < QUAD; lane++)
            errors[part][lane] = study->right[part].rows > 0 ? sqrt(errors[part][lane]) : 0;
    }
}

typedef struct {
    int64_t transition;
    int run, step;
} Position;

// out = M in. The state comes first in `in` and is the last to be ready, so the sum runs backward.
ALWAYS_INLINE void apply_rows(Quad *out, Matrix M, const Quad *in) {
    Quad sums[2 * TILE] = {0};
    for (int j = M.cols - 1; j >= 0; j--)
        for (int i = 0; i < M.rows; i++)
            sums[i] += AT(M, i, j) * in[j];
    for (int i = 0; i < M.rows; i++)
        out[i] = sums[i];
}

// Fills `count` rows [1 x e w] and the x of the row after, from draws of [w e] for each step.
VECTORIZED static Position simulate(const Study *study, int which, Quads rows, int count,
                                    const Quad *draws, int per_step, Position at) {
    const Experiment *experiment = study->experiments[which];
    Matrix step = study->steps[which];
    int n = study->n, p = study->p;
    for (Quad *row = rows.data; count-- > 0; row += rows.cols, draws += per_step) {
        row[0] = (Quad){0} + (double)study->design.offset;
        for (int i = 0; at.step == 0 && i < n; i++)
            row[1 + i] =
                (Quad){0} + (experiment->starts.data ? AT(experiment->starts, at.run, i) : 0);
        for (int i = 0; i < p; i++)
            if (experiment->excitation.data)
                row[1 + n + i] = (Quad){0} + AT(experiment->excitation, at.transition, i);
            else
                row[1 + n + i] = draws[study->r + i];
        for (int i = 0; i < study->r; i++)
            row[1 + n + p + i] = draws[i];
        int done = 0;
        for (; done + 2 * TILE <= step.rows; done += 2 * TILE)
            apply_rows(row + rows.cols + 1 + done, mat_rows(step, done, 2 * TILE), row);
        if (done < step.rows)
            apply_rows(row + rows.cols + 1 + done, mat_rows(step, done, TILE), row);
        at.transition++;
        if (++at.step == study->design.lengths[at.run])
            at = (Position){at.transition, at.run + 1, 0};
    }
    return at;
}

static void run_batch(Context *cx, size_t batch, void *argument) {
    const Study *study = argument;
    int k = study->n + study->p, size = 1 + k + study->r, per_step = study->r;
    Quads rows[2], grams[2];
    for (int which = 0; which < 2; which++) {
        rows[which] = quads_new(cx, BLOCK + 1, size);
        grams[which] = quads_new(cx, padded(size), size);
        AT(grams[which], 0, 0) += (double)!study->design.offset; // stands in for the constant
        if (study->experiments[which] && !study->experiments[which]->excitation.data)
            per_step = study->r + study->p;
    }
    RandomLanes random = random_lanes(study->design.seed, "bootstrap", batch * LANES);
    Quad *draws = quads_new(cx, BLOCK, per_step).data;
    for (Position at = {0}, next = at; at.transition < study->transitions; at = next) {
        context_poll(cx);
        int count = (int)MIN(BLOCK, study->transitions - at.transition);
        quad_normals(&random, draws, count * per_step);
        for (int which = 0; which < 2; which++) {
            if (!study->experiments[which])
                continue;
            next = simulate(study, which, rows[which], count, draws, per_step, at);
            add_gram(grams[which], rows[which], count);
            memcpy(rows[which].data + 1, &AT(rows[which], count, 1), study->n * sizeof(Quad));
        }
    }
    double dof = (double)(study->transitions - k - study->design.offset);
    double *ratios[] = {study->trials.ratios, study->trials.second_ratios};
    for (int which = 0; which < 2; which++) {
        if (!study->experiments[which])
            continue;
        factor(grams[which], size);
        if (study->experiments[0])
            measure_ratio(cx, grams[which], k, study->r, dof, ratios[which] + batch * QUAD);
    }
    if (study->experiments[1])
        measure_errors(cx, study, solve_coefficients(cx, grams[1], k, study->r), batch * QUAD);
}

static void draw_batch(Context *cx, size_t batch, void *argument) {
    const Study *study = argument;
    RandomLanes random = random_lanes(study->design.seed, "fixed regressors", batch * LANES);
    Quads E = quads_new(cx, study->left.cols, study->right[0].cols);
    quad_normals(&random, E.data, E.rows * E.cols);
    measure_errors(cx, study, E, batch * QUAD);
}

static Trials conduct(Context *cx, Study *study, const ErrorUnits *units, LoopBody *body) {
    size_t batches = ((size_t)study->design.trials + QUAD - 1) / QUAD;
    Matrix columns = mat_zeros(cx, 4, (int)batches * QUAD);
    study->trials = (Trials){mat_row(columns, 0), mat_row(columns, 1), mat_row(columns, 2),
                             mat_row(columns, 3)};
    if (units) {
        Matrix right = mat_transpose(cx, units->right);
        study->left = units->left;
        if (units->keep)
            study->trials.errors =
                mat_zeros(cx, (int)batches * QUAD, units->left.rows * right.rows);
        study->right[0] = mat_rows(right, 0, units->split);
        study->right[1] = mat_rows(right, units->split, right.rows - units->split);
    }
    parallel_for(cx, batches, body, study);
    return study->trials;
}

Trials bootstrap_run(Context *cx, Design design, const Experiment *for_ratios,
                     const Experiment *for_errors, const ErrorUnits *units) {
    const Experiment *sized = for_ratios ? for_ratios : for_errors;
    Study study = {design,
                   {for_ratios, for_errors},
                   .n = sized->A.rows,
                   .p = sized->B.cols,
                   .r = sized->noise.cols};
    for (int run = 0; run < design.runs; run++)
        study.transitions += design.lengths[run];
    for (int which = 0; which < 2; which++) {
        const Experiment *experiment = study.experiments[which];
        if (!experiment)
            continue;
        Matrix step = mat_zeros(cx, padded(study.n), 1 + study.n + study.p + study.r);
        if (experiment->constant.data)
            mat_set_block(step, 0, 0, experiment->constant);
        mat_set_block(step, 0, 1, experiment->A);
        mat_set_block(step, 0, 1 + study.n, experiment->B);
        mat_set_block(step, 0, 1 + study.n + study.p, experiment->noise);
        study.steps[which] = step;
    }
    return conduct(cx, &study, units, run_batch);
}

Trials bootstrap_fixed(Context *cx, int trials, uint64_t seed, const ErrorUnits *units) {
    Study study = {.design = {.trials = trials, .seed = seed}};
    return conduct(cx, &study, units, draw_batch);
}

double bootstrap_quantile(double *values, int trials, double confidence) {
    stats_sort(values, trials);
    int rank = (int)ceil(confidence * (trials + 1) - 1e-9);
    return rank <= trials && !isnan(values[rank - 1]) ? values[rank - 1] : INFINITY;
}

int bootstrap_fewest_trials(double confidence) {
    return (int)lround(10 / (1 - confidence));
}

double bootstrap_work(int states, int inputs, int noises, double transitions) {
    double size = 1 + states + inputs + noises;
    return transitions * size * (size / 2 + states) + size * size * size / 6 +
           (SQUARINGS + 4.0) * noises * noises * noises;
}
