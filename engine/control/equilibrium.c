// Solves [A - I, B; C, D] [x; u] = [-c; setpoint - d] row by row, so that a set point which those
// before it already decide is recognised as such.
#include "engine/control/equilibrium.h"

#include "engine/core/linalg.h"
#include "engine/core/span.h"

#include <math.h>

enum { MAX_PROJECTION_SWEEPS = 5000 };

static const double NEW_CONDITION = 1e-11; // the share of a row that makes it independent
static const double AGREEMENT = 1e-8;      // how well, relatively, any other row must then hold
static const double WIDEST_UNIT = 1e60;
static const double CLEARANCE = 0.05; // of an input's range, kept free where possible

static Matrix output_offset(Context *cx, const Model *model) {
    return model_has_outputs(model) ? model->d : mat_zeros(cx, model->A.rows, 1);
}

// For each state, about how far the inputs move it in the first steps that reach it, or else 1.
// That follows the state's units, which no log is there to tell.
static void units_by_reach(Context *cx, const Model *model, double *units) {
    int n = model->A.rows;
    for (int i = 0; i < n; i++)
        units[i] = mat_max_abs(mat_rows(model->B, i, 1));
    for (int idle = 0; idle < 2;) {
        context_poll(cx);
        idle++;
        for (int i = 0; i < n; i++) {
            bool reached = units[i] > 0;
            for (int j = 0; j < n; j++)
                units[i] = j == i ? units[i] : fmax(units[i], fabs(AT(model->A, i, j)) * units[j]);
            idle = !reached && units[i] > 0 ? 0 : idle;
        }
    }
    for (int i = 0; i < n; i++)
        if (!(units[i] > 1 / WIDEST_UNIT && units[i] < WIDEST_UNIT))
            units[i] = 1;
}

// The units of [x; u] in which every input moves the state by about 1.
static double *natural_units(Context *cx, const Model *model, Matrix state_spread) {
    int n = model->A.rows, p = model->B.cols;
    double *units = NEW_ARRAY(cx, double, n + p);
    if (!state_spread.data)
        units_by_reach(cx, model, units);
    for (int i = 0; state_spread.data && i < n; i++)
        units[i] = state_spread.data[i] > 0 ? state_spread.data[i] : 1;
    for (int j = 0; j < p; j++) {
        double reach = 0;
        for (int i = 0; i < n; i++)
            reach = fmax(reach, fabs(AT(model->B, i, j)) / units[i]);
        units[n + j] = reach > 0 ? 1 / reach : 1;
    }
    return units;
}

static bool satisfies(Matrix row, double target, Matrix point) {
    double scale = fabs(target) + mat_norm(row) * mat_norm(point);
    return fabs(mat_dot(row, point) - target) <= AGREEMENT * scale;
}

Equilibria equilibrium_set(Context *cx, const Model *model, const EquilibriumGoal *goal) {
    int n = model->A.rows, size = n + model->B.cols, m = model_measurements(model);
    Matrix rows = mat_vstack(cx, mat_hstack(cx, model->A, model->B), model_readout(cx, model));
    Matrix targets = mat_scaled(cx, -1, mat_vstack(cx, model->c, output_offset(cx, model)));
    mat_add_identity(mat_rows(rows, 0, n), -1);
    for (int i = 0; i < m; i++)
        targets.data[n + i] += goal->setpoint.data ? goal->setpoint.data[i] : NAN;
    double *units = natural_units(cx, model, goal->state_spread);
    mat_rescale(rows, NULL, units);

    Equilibria found = {true, mat_zeros(cx, size, 1), .independent = NEW_ARRAY(cx, bool, m)};
    Span span = span_empty(cx, size);
    for (int i = 0; i < n + m; i++) {
        Matrix row = mat_rows(rows, i, 1);
        if (isnan(targets.data[i]))
            continue;
        if (!span_extend(cx, &span, row, NEW_CONDITION)) {
            found.exist &= satisfies(row, targets.data[i], found.point);
            continue;
        }
        // The new direction is orthogonal to the earlier rows, so moving along it keeps them true.
        Matrix direction = {size, 1, mat_row(span.basis, span.rank - 1)};
        double miss = targets.data[i] - mat_dot(row, found.point);
        mat_axpy(found.point, miss / mat_dot(row, direction), direction);
        if (i >= n)
            found.independent[i - n] = true;
    }
    found.directions = mat_transpose(cx, span_complete(cx, span));
    mat_rescale(found.point, units, NULL);
    mat_rescale(found.directions, units, NULL);
    found.exist &= mat_is_finite(found.point);
    return found;
}

// Moves the point to the nearest one, and scales the directions to be orthonormal in that distance.
static void centre_on_goal(Context *cx, const Model *model, const EquilibriumGoal *goal,
                           Equilibria *set) {
    int n = model->A.rows, p = model->B.cols, m = model_measurements(model);
    Matrix seen = model_pad(cx, model_readout(cx, model), m + p, n + p);
    mat_set_block(seen, m, n, mat_identity(cx, p));
    Matrix wanted = mat_zeros(cx, m + p, 1);
    if (goal->centre.data)
        wanted = mat_sub(cx, goal->centre, model_pad(cx, output_offset(cx, model), m + p, 1));
    double *weights = NEW_ARRAY(cx, double, m + p);
    for (int i = 0; i < m + p; i++)
        weights[i] = goal->spread.data && goal->spread.data[i] > 0 ? 1 / goal->spread.data[i] : 1;
    mat_rescale(seen, weights, NULL);
    mat_rescale(wanted, weights, NULL);

    Svd svd = linalg_svd(cx, mat_mul(cx, seen, set->directions));
    double *lengths = NEW_ARRAY(cx, double, svd.Vt.rows);
    for (int i = 0; i < svd.Vt.rows; i++)
        lengths[i] = svd.values[i] > 1e-13 * svd.values[0] ? 1 / svd.values[i] : 0;
    set->directions = mat_mul_nt(cx, set->directions, svd.Vt);
    mat_rescale(set->directions, NULL, lengths);
    mat_gemm(wanted, -1, seen, PLAIN, set->point, PLAIN, 1);
    mat_gemm(set->point, 1, set->directions, PLAIN, mat_mul_tn(cx, svd.U, wanted), PLAIN, 1);
}

static bool is_within(Limits limits, Matrix u) {
    for (int i = 0; limits.min.data && i < u.rows; i++) {
        double slack = 1e-9 * fabs(u.data[i]);
        if (!(u.data[i] >= limits.min.data[i] - slack && u.data[i] <= limits.max.data[i] + slack))
            return false;
    }
    return true;
}

// The nearest point of the set whose inputs keep `clearance` from the limits, by coordinate ascent
// on the dual (Hildreth, "A quadratic programming procedure"). It is past them if there is none.
static Matrix project_on_limits(Context *cx, const Equilibria *set, Limits limits,
                                double clearance) {
    int p = limits.min.rows, n = set->point.rows - p;
    Matrix moves = mat_rows(set->directions, n, p), coupling = mat_mul_nt(cx, moves, moves);
    Matrix u = mat_copy(cx, mat_rows(set->point, n, p)), pushes = mat_zeros(cx, p, 1);
    for (int sweep = 0; sweep < MAX_PROJECTION_SWEEPS; sweep++) {
        context_poll(cx);
        for (int i = 0; i < p; i++) {
            double low = limits.min.data[i], high = limits.max.data[i], own = AT(coupling, i, i);
            if (!(own > 1e-20 * mat_trace(coupling)))
                continue;
            double margin = clearance * (isfinite(high - low) ? high - low : sqrt(own));
            double unpushed = u.data[i] - own * pushes.data[i];
            double push = (fmin(fmax(unpushed, low + margin), high - margin) - unpushed) / own;
            mat_axpy(u, push - pushes.data[i], (Matrix){p, 1, mat_row(coupling, i)});
            pushes.data[i] = push;
        }
    }
    return mat_add(cx, set->point, mat_mul(cx, set->directions, mat_mul_tn(cx, moves, pushes)));
}

static OperatingPoint point_at(Context *cx, const Model *model, Matrix z, Matrix setpoint) {
    int n = model->A.rows;
    Matrix y = mat_add(cx, mat_mul(cx, model_readout(cx, model), z), output_offset(cx, model));
    for (int i = 0; setpoint.data && i < y.rows; i++)
        if (!isnan(setpoint.data[i]))
            y.data[i] = setpoint.data[i];
    return (OperatingPoint){model_has_outputs(model) ? mat_rows(z, 0, n) : y,
                            mat_rows(z, n, model->B.cols), y};
}

EquilibriumStatus equilibrium_find(Context *cx, const Model *model, const EquilibriumGoal *goal,
                                   OperatingPoint *point) {
    int n = model->A.rows, p = model->B.cols;
    if (!goal->setpoint.data && !goal->centre.data && mat_max_abs(model->c) == 0) {
        *point =
            (OperatingPoint){mat_zeros(cx, n, 1), mat_zeros(cx, p, 1), output_offset(cx, model)};
        if (is_within(goal->limits, point->u))
            return EQUILIBRIUM_FOUND;
    }
    Equilibria set = equilibrium_set(cx, model, goal);
    if (!set.exist)
        return EQUILIBRIUM_NONE;
    if (set.directions.cols > 0)
        centre_on_goal(cx, model, goal, &set);
    *point = point_at(cx, model, set.point, goal->setpoint);
    if (is_within(goal->limits, point->u))
        return EQUILIBRIUM_FOUND;
    const double clearances[] = {CLEARANCE, 1e-6};
    for (size_t i = 0; set.directions.cols > 0 && i < COUNT_OF(clearances); i++) {
        Matrix z = project_on_limits(cx, &set, goal->limits, clearances[i]);
        if (is_within(goal->limits, mat_rows(z, n, p))) {
            *point = point_at(cx, model, z, goal->setpoint);
            return EQUILIBRIUM_FOUND;
        }
    }
    return EQUILIBRIUM_PAST_LIMITS;
}

bool equilibrium_state_for(Context *cx, const Model *model, Matrix y, Matrix u, Matrix *x) {
    if (!model_has_outputs(model)) {
        *x = y;
        return true;
    }
    if (model->memory.outputs > 0) {
        *x = y;
        for (int lag = 1; lag < model->memory.outputs + model->memory.inputs; lag++)
            *x = mat_vstack(cx, *x, lag < model->memory.outputs ? y : u);
        return true;
    }
    Matrix shown = mat_sub(cx, y, mat_add(cx, mat_mul(cx, model->D, u), model->d));
    Matrix forced = mat_add(cx, mat_mul(cx, model->B, u), model->c);
    int n = model->A.rows;
    Matrix rows = mat_vstack(cx, mat_sub(cx, mat_identity(cx, n), model->A), model->C);
    Matrix targets = mat_vstack(cx, forced, shown);
    double *units = natural_units(cx, model, (Matrix){0}),
           *weights = NEW_ARRAY(cx, double, rows.rows);
    mat_rescale(rows, NULL, units);
    for (int i = 0; i < rows.rows; i++) {
        double size = i < n ? units[i] : mat_norm(mat_rows(rows, i, 1));
        weights[i] = size > 0 ? 1 / size : 1;
    }
    mat_rescale(rows, weights, NULL);
    mat_rescale(targets, weights, NULL);

    Matrix C = mat_rows(rows, n, y.rows), wanted = mat_rows(targets, n, y.rows);
    *x = linalg_least_squares(cx, rows, targets, 1e-13, NULL);
    mat_axpy(*x, 1,
             linalg_least_squares(cx, C, mat_sub(cx, wanted, mat_mul(cx, C, *x)), 1e-13, NULL));
    bool found = true;
    for (int i = 0; i < y.rows; i++)
        found &= satisfies(mat_rows(C, i, 1), wanted.data[i], *x);
    mat_rescale(*x, units, NULL);
    return found;
}
