#include "engine/identify/lags.h"

#include "engine/core/formula.h"

#include <string.h>

enum { BLOCK_VALUES = 1 << 16, FEWEST_BLOCK_ROWS = 512 };

int lags_position(Lags lags, int column, int age) {
    if (column < lags.m)
        return age >= 0 && age < lags.outputs ? age * lags.m + column : -1;
    int tap = age - lags.delay;
    if (tap < 0 || tap >= lags.inputs)
        return -1;
    return lags.m * lags.outputs + (tap == 0 ? lags.inputs - 1 : tap - 1) * lags.p + column -
           lags.m;
}

Lagged lags_regressor(Lags lags, int position) {
    int past_outputs = position - lags.m * lags.outputs;
    if (past_outputs < 0)
        return (Lagged){position % lags.m, position / lags.m};
    return (Lagged){lags.m + past_outputs % lags.p,
                    lags.delay + (past_outputs / lags.p + 1) % lags.inputs};
}

int *lags_reading_order(Context *cx, Lags lags) {
    int *order = NEW_ARRAY(cx, int, lags_regressors(lags)), count = 0;
    for (int column = 0; column < lags.m + lags.p; column++)
        for (int age = -1; age < lags_history(lags); age++)
            if (lags_position(lags, column, age) >= 0)
                order[count++] = lags_position(lags, column, age);
    return order;
}

void lags_gather(Lags lags, const double *next, double *restrict regressors) {
    int columns = lags.m + lags.p;
    for (int age = 0; age < lags.outputs; age++)
        for (int j = 0; j < lags.m; j++)
            *regressors++ = next[j - (age + 1) * columns];
    for (int tap = 1; tap <= lags.inputs; tap++) {
        int age = lags.delay + (tap == lags.inputs ? 0 : tap);
        for (int j = lags.m; j < columns; j++)
            *regressors++ = next[j - (age + 1) * columns];
    }
}

Transitions lags_transitions(Context *cx, Lags lags, const Chunk *chunk, int first, int end) {
    int k = lags_regressors(lags), history = lags_history(lags), count = 0;
    Transitions found = {mat_uninitialized(cx, end - first, k + lags.m),
                         arena_reserve(cx, end - first, sizeof(int))};
    for (int t = first; t < end; t++) {
        if (!(lags.delay < 0 ? chunk->complete : chunk->measured)[t] || chunk->history[t] < history)
            continue;
        const double *next = mat_row(chunk->values, t);
        double *row = mat_row(found.rows, count);
        if (history == 1 && lags.delay == 0 &&
            k == chunk->values.cols) { // [x u] and the next x are adjacent
            memcpy(row, next - k, (k + lags.m) * sizeof(double));
        } else {
            lags_gather(lags, next, row);
            memcpy(row + k, next, lags.m * sizeof(double));
        }
        found.at[count++] = t;
    }
    found.rows.rows = count;
    return found;
}

typedef struct {
    Lags lags;
    const RowMap *map;
    Regression *parts;
    int64_t *runs;
} Fit;

static void regress_chunk(Context *cx, const Chunk *chunk, void *argument) {
    const Fit *fit = argument;
    Regression *regression = &fit->parts[chunk->part];
    int width = regression->R.cols, rows = chunk->values.rows;
    int block = MAX(MAX(FEWEST_BLOCK_ROWS, 8 * width), BLOCK_VALUES / width);
    int blocks = MAX(1, (rows - chunk->lead) / block);
    for (int i = 0; i < blocks; i++) {
        ArenaMark mark = arena_mark(cx);
        int first = chunk->lead + (rows - chunk->lead) * i / blocks;
        int end = chunk->lead + (rows - chunk->lead) * (i + 1) / blocks;
        Transitions found = lags_transitions(cx, fit->lags, chunk, first, end);
        for (int j = 0; j < found.rows.rows; j++)
            fit->runs[chunk->part] += chunk->history[found.at[j]] == lags_history(fit->lags);
        regression_add(cx, regression,
                       fit->map ? fit->map->apply(cx, fit->map->map, found.rows) : found.rows);
        arena_release(cx, mark);
    }
}

Regression lags_regress(Context *cx, const Log *log, Lags lags, const RowMap *map, int64_t *runs) {
    int k = map ? map->regressors : lags_regressors(lags);
    Regression total = regression_new(cx, k, lags.m);
    ArenaMark mark = arena_mark(cx);
    // One more row than is needed shows whether a chunk's first transition starts a series.
    Scan scan = log_plan_scan(log, lags_history(lags) + 1, 0);
    Fit fit = {lags, map, NEW_ARRAY(cx, Regression, scan.parts),
               NEW_ARRAY(cx, int64_t, scan.parts)};
    for (int part = 0; part < scan.parts; part++)
        fit.parts[part] = part == 0 ? total : regression_new(cx, k, lags.m);
    log_scan(cx, scan, regress_chunk, &fit);
    total = fit.parts[0];
    for (int part = 1; part < scan.parts; part++) {
        regression_merge(cx, &total, &fit.parts[part]);
        fit.runs[0] += fit.runs[part];
    }
    if (runs)
        *runs = fit.runs[0];
    arena_release(cx, mark);
    return total;
}

Matrix lags_spread(Context *cx, Lags lags, Matrix by_regressor) {
    Lags full = {lags.m, lags.p, lags.outputs, lags.delay + lags.inputs, 0};
    Matrix spread = mat_zeros(cx, by_regressor.rows, lags_regressors(full));
    for (int j = 0; j < by_regressor.cols; j++) {
        Lagged regressor = lags_regressor(lags, j);
        int column = lags_position(full, regressor.column, regressor.age);
        for (int i = 0; i < spread.rows; i++)
            AT(spread, i, column) = AT(by_regressor, i, j);
    }
    return spread;
}

Model lags_state_model(Context *cx, Matrix coefficients, Matrix constant, Matrix W) {
    int n = coefficients.rows;
    return (Model){.A = mat_block(cx, coefficients, 0, 0, n, n),
                   .B = mat_block(cx, coefficients, 0, n, n, coefficients.cols - n),
                   .c = constant,
                   .W = W};
}

Model lags_output_model(Context *cx, Lags lags, Matrix coefficients, Matrix constant, Matrix W) {
    int m = lags.m, p = lags.p, n = lags_states(lags);
    Lags full = {m, p, lags.outputs, lags.delay + lags.inputs, 0};
    Matrix AB = mat_zeros(cx, n, n + p), c = mat_zeros(cx, n, 1), noise = mat_zeros(cx, n, n);
    mat_set_block(AB, 0, 0, lags_spread(cx, lags, coefficients));
    for (int i = m; i < n; i++) {
        Lagged entry = lags_regressor(full, i);
        AT(AB, i, lags_position(full, entry.column, entry.age - 1)) = 1;
    }
    mat_set_block(c, 0, 0, constant);
    mat_set_block(noise, 0, 0, W);

    Model model = lags_state_model(cx, AB, c, noise);
    model.C = mat_rows(mat_identity(cx, n), 0, m);
    model.D = mat_zeros(cx, m, p);
    model.d = mat_zeros(cx, m, 1);
    model.V = mat_zeros(cx, m, m);
    model.cross = mat_zeros(cx, n, m);
    model.memory = (Memory){lags.outputs, p > 0 ? full.inputs - 1 : 0};
    return model;
}

Model lags_feedthrough_model(Context *cx, Lags lags, Matrix coefficients, Matrix constant, Matrix W,
                             Lags *state_lags) {
    int m = lags.m, p = lags.p;
    Lags full = {m, p, lags.outputs, MAX(lags.outputs, lags.inputs - 1), 0};
    Matrix D = mat_block(cx, coefficients, 0, lags_position(lags, m, -1), m, p);
    Matrix shifted = mat_zeros(cx, m, lags_regressors(full));
    for (int j = 0; j < coefficients.cols - p; j++) {
        Lagged entry = lags_regressor(lags, j);
        for (int i = 0; i < m; i++) {
            AT(shifted, i, lags_position(full, entry.column, entry.age)) += AT(coefficients, i, j);
            for (int input = 0; input < p && entry.column < m; input++)
                AT(shifted, i, lags_position(full, m + input, entry.age)) +=
                    AT(coefficients, i, j) * AT(D, entry.column, input);
        }
    }
    Model model = lags_output_model(cx, full, shifted, constant, W);
    Matrix gain = mat_mul_nt(cx, model.A, model.C);
    model.D = D;
    model.V = W;
    model.cross = mat_mul(cx, gain, W);
    model.W = mat_congruence(cx, mat_transpose(cx, gain), W);
    model.memory = (Memory){0};
    *state_lags = full;
    return model;
}

const char *lags_name(Context *cx, Lags lags, const char *const *names, int position) {
    Lagged regressor = lags_regressor(lags, position);
    const char *name = formula_quote(cx, names[regressor.column]);
    return regressor.age == 0 ? name : arena_printf(cx, "%s[%d]", name, -regressor.age);
}
