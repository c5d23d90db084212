#include "engine/online/planner.h"

#include <math.h>
#include <string.h>

enum { POPULATION = 48, ELITES = 4, POLISH_ROUNDS = 6, STEP_LENGTHS = 12 };

// Inputs

static double half_range(const InputSet *set, int i) {
    return set->box.min.data ? (set->box.max.data[i] - set->box.min.data[i]) / 2 : set->radius;
}

static void scale_to_radius(double *input, int p, double radius, bool only_down) {
    double length = mat_norm((Matrix){p, 1, input});
    radius *= 1 - 1e-14; // so that rounding cannot leave it outside
    if (length > radius || (length > 0 && !only_down))
        mat_scale((Matrix){p, 1, input}, radius / length);
}

static void project(const FeatureSystem *system, double *input) {
    const InputSet *set = &system->inputs;
    int p = system->features.lags.p;
    if (!set->box.min.data)
        scale_to_radius(input, p, set->radius, true);
    for (int i = 0; set->box.min.data && i < p; i++)
        input[i] = MIN(MAX(input[i], set->box.min.data[i]), set->box.max.data[i]);
}

void planner_random_input(const FeatureSystem *system, Random *random, double *input) {
    const InputSet *set = &system->inputs;
    int p = system->features.lags.p;
    for (int i = 0; i < p; i++)
        input[i] = set->box.min.data
                       ? set->box.min.data[i] + 2 * half_range(set, i) * random_uniform(random)
                       : random_normal(random);
    if (set->box.min.data)
        project(system, input);
    else
        scale_to_radius(input, p, set->radius, false);
}

// On the edge of the set, where the most informative inputs usually are, or else inside it.
static void propose_input(const FeatureSystem *system, Random *random, bool edge, double *input) {
    const InputSet *set = &system->inputs;
    int p = system->features.lags.p;
    if (set->box.min.data && edge) {
        for (int i = 0; i < p; i++)
            input[i] = random_bits(random) >> 63 ? set->box.min.data[i] : set->box.max.data[i];
        return;
    }
    planner_random_input(system, random, input);
    if (!set->box.min.data && !edge)
        mat_scale((Matrix){p, 1, input}, random_uniform(random));
}

// Fills the rows from `first` to `end`, holding each input for a random while.
static void propose(const FeatureSystem *system, Random *random, Matrix inputs, int first,
                    int end) {
    double draw = random_uniform(random), change = draw * draw * draw;
    bool edge = random_uniform(random) < 0.75;
    for (int t = first; t < end; t++) {
        if (t == first || random_uniform(random) < change)
            propose_input(system, random, edge, mat_row(inputs, t));
        else
            mat_assign(mat_rows(inputs, t, 1), mat_rows(inputs, t - 1, 1));
    }
}

// Scores

// Many sequences simulated together, a row each.
typedef struct {
    Matrix points, features, moves; // [x u], phi, and coefficients phi
} Batch;

static Batch batch_new(Context *cx, const PlanningProblem *problem, int count) {
    const FeatureMap *map = &problem->system->features;
    Batch batch = {mat_uninitialized(cx, count, map->lags.m + map->lags.p),
                   mat_uninitialized(cx, count, map->count),
                   mat_uninitialized(cx, count, map->lags.m)};
    for (int c = 0; c < count; c++)
        memcpy(mat_row(batch.points, c), problem->start.data, map->lags.m * sizeof(double));
    return batch;
}

// Applies step t of each row of `sequences`. Afterwards `points` starts with the next state.
static void batch_step(Context *cx, const PlanningProblem *problem, Batch batch, Matrix sequences,
                       int t) {
    const FeatureSystem *system = problem->system;
    int n = system->features.lags.m, p = system->features.lags.p;
    for (int c = 0; c < sequences.rows; c++)
        memcpy(&AT(batch.points, c, n), &AT(sequences, c, t * p), p * sizeof(double));
    features_evaluate(cx, &system->features, batch.points, batch.features);
    mat_gemm(batch.moves, 1, batch.features, PLAIN, problem->coefficients, TRANSPOSED, 0);
    for (int c = 0; c < sequences.rows; c++)
        for (int i = 0; i < n; i++)
            AT(batch.points, c, i) =
                AT(batch.moves, c, i) + (system->increment ? AT(batch.points, c, i) : 0);
}

static double trespass(const FeatureSystem *system, const double *state) {
    double total = 0;
    for (int i = 0; i < system->states.min.rows; i++)
        total += fmax(system->states.min.data[i] - state[i], 0) +
                 fmax(state[i] - system->states.max.data[i], 0);
    return total;
}

static void score(Context *cx, const PlanningProblem *problem, Matrix sequences, double *scores) {
    ArenaMark mark = arena_mark(cx);
    int count = sequences.rows, steps = sequences.cols / problem->system->features.lags.p;
    Batch batch = batch_new(cx, problem, count);
    Matrix measured = mat_uninitialized(cx, count, problem->measure.rows);
    double *outside = NEW_ARRAY(cx, double, count), *target = problem->target.data;
    memset(scores, 0, count * sizeof(double));
    for (int t = 0; t < steps; t++) {
        batch_step(cx, problem, batch, sequences, t);
        mat_gemm(measured, 1, batch.features, PLAIN, problem->measure, TRANSPOSED, 0);
        for (int c = 0; c < count; c++) {
            for (int i = 0; i < measured.cols; i++) {
                double value = AT(measured, c, i) - (target ? target[i] : 0);
                scores[c] += value * value;
            }
            outside[c] += trespass(problem->system, mat_row(batch.points, c));
        }
        context_poll(cx);
    }
    for (int c = 0; c < count; c++) {
        scores[c] = target ? -scores[c] : outside[c] > 0 ? -outside[c] : scores[c];
        scores[c] = isfinite(scores[c]) ? scores[c] : -INFINITY;
    }
    arena_release(cx, mark);
}

Matrix planner_predict(Context *cx, const PlanningProblem *problem, Matrix inputs) {
    Matrix states = mat_uninitialized(cx, inputs.rows, problem->coefficients.rows);
    Batch batch = batch_new(cx, problem, 1);
    for (int t = 0; t < inputs.rows; t++) {
        batch_step(cx, problem, batch, mat_as_row(inputs), t);
        memcpy(mat_row(states, t), batch.points.data, states.cols * sizeof(double));
    }
    return states;
}

static int best_of(const double *scores, int count) {
    int best = 0;
    for (int c = 1; c < count; c++)
        best = scores[c] > scores[best] ? c : best;
    return best;
}

// The population search

// Replaces a stretch of the sequence, or shakes all of it.
static void mutate(const FeatureSystem *system, Random *random, Matrix inputs) {
    if (random_bits(random) & 1) {
        int first = (int)random_below(random, inputs.rows);
        propose(system, random, inputs, first,
                first + 1 + (int)random_below(random, inputs.rows - first));
        return;
    }
    double size = random_uniform(random) / (system->inputs.box.min.data ? 1 : sqrt(inputs.cols));
    for (int i = 0; i < inputs.cols; i++) {
        double shift = size * half_range(&system->inputs, i) * random_normal(random);
        for (int t = 0; t < inputs.rows; t++)
            AT(inputs, t, i) += shift;
    }
    for (int t = 0; t < inputs.rows; t++)
        project(system, mat_row(inputs, t));
}

double planner_search(Context *cx, const PlanningProblem *problem, Random *random, int generations,
                      Matrix inputs) {
    ArenaMark mark = arena_mark(cx);
    int size = (int)mat_size(inputs);
    Matrix population = mat_uninitialized(cx, POPULATION, size);
    Matrix elites = mat_uninitialized(cx, ELITES, size);
    double scores[POPULATION], top = 0;
    for (int generation = 0; generation < generations; generation++) {
        for (int c = 0; c < POPULATION; c++) {
            Matrix candidate = {inputs.rows, inputs.cols, mat_row(population, c)};
            if (generation == 0)
                propose(problem->system, random, candidate, 0, inputs.rows);
            else
                mat_assign(candidate, mat_rows(elites, c % ELITES, 1));
            if (generation > 0 && c >= ELITES)
                mutate(problem->system, random, candidate);
        }
        score(cx, problem, population, scores);
        top = scores[best_of(scores, POPULATION)];
        for (int rank = 0; rank < ELITES; rank++) {
            int best = best_of(scores, POPULATION);
            mat_assign(mat_rows(elites, rank, 1), mat_rows(population, best, 1));
            scores[best] = -INFINITY;
        }
    }
    mat_assign(inputs, mat_rows(elites, 0, 1));
    arena_release(cx, mark);
    return top;
}

// Gradient steps

// The direction in which the score rises, in units of each input's range.
static Matrix ascent(Context *cx, const PlanningProblem *problem, Matrix inputs) {
    const FeatureSystem *system = problem->system;
    int n = problem->coefficients.rows, p = inputs.cols;
    Matrix before =
        mat_vstack(cx, mat_as_row(problem->start), planner_predict(cx, problem, inputs));
    Matrix points = mat_hstack(cx, mat_rows(before, 0, inputs.rows), inputs);
    Matrix features = mat_uninitialized(cx, inputs.rows, system->features.count);
    features_evaluate(cx, &system->features, points, features);

    Matrix direction = mat_uninitialized(cx, inputs.rows, p), adjoint = mat_zeros(cx, n, 1);
    for (int t = inputs.rows - 1; t >= 0; t--) {
        ArenaMark mark = arena_mark(cx);
        Matrix measured =
            mat_mul(cx, problem->measure, (Matrix){features.cols, 1, mat_row(features, t)});
        if (problem->target.data)
            measured = mat_sub(cx, problem->target, measured);
        Matrix by_feature = mat_mul_tn(cx, problem->measure, measured);
        mat_gemm(by_feature, 1, problem->coefficients, TRANSPOSED, adjoint, PLAIN, 1);
        Matrix jacobian = features_jacobian(cx, &system->features, mat_row(points, t));
        Matrix by_point = mat_mul_tn(cx, jacobian, by_feature);
        for (int i = 0; i < n; i++) {
            double slope = isfinite(by_point.data[i]) ? by_point.data[i] : 0;
            adjoint.data[i] = slope + (system->increment ? adjoint.data[i] : 0);
        }
        for (int i = 0; i < p; i++)
            AT(direction, t, i) = by_point.data[n + i] * half_range(&system->inputs, i);
        arena_release(cx, mark);
    }
    return direction;
}

// Tries a whole range of step lengths in one batch. Returns the best score, with its inputs.
static double line_search(Context *cx, const PlanningProblem *problem, Matrix inputs,
                          double current) {
    Matrix direction = ascent(cx, problem, inputs);
    double size = mat_max_abs(direction), scores[STEP_LENGTHS];
    if (!(size > 0) || isinf(size))
        return current;
    Matrix candidates = mat_uninitialized(cx, STEP_LENGTHS, (int)mat_size(inputs));
    for (int c = 0; c < STEP_LENGTHS; c++) {
        double length = 30 * pow(3, -c) / size;
        for (int t = 0; t < inputs.rows; t++) {
            double *input = &AT(candidates, c, t * inputs.cols);
            for (int i = 0; i < inputs.cols; i++)
                input[i] = AT(inputs, t, i) +
                           length * half_range(&problem->system->inputs, i) * AT(direction, t, i);
            project(problem->system, input);
        }
    }
    score(cx, problem, candidates, scores);
    int best = best_of(scores, STEP_LENGTHS);
    if (!(scores[best] > current))
        return current;
    mat_assign(inputs, mat_rows(candidates, best, 1));
    return scores[best];
}

double planner_polish(Context *cx, const PlanningProblem *problem, Matrix inputs) {
    double best;
    score(cx, problem, mat_as_row(inputs), &best);
    for (int round = 0; round < POLISH_ROUNDS; round++) {
        ArenaMark mark = arena_mark(cx);
        double before = best;
        best = line_search(cx, problem, inputs, before);
        arena_release(cx, mark);
        if (!(best - before > 0.01 * fabs(before)))
            break;
    }
    return best;
}
