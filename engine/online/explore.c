// Plan, track, take what is at hand, re-estimate.
#include "engine/online/explore.h"

#include "engine/core/linalg.h"

#include <math.h>

enum { PLAN_GENERATIONS = 3 };

#define RIDGE 1e-8 // directions with less than this share of the best excitation count as unseen

Explorer explore_start(Context *cx, const ExploreSettings *settings, Random random) {
    const FeatureMap *map = &settings->system.features;
    int n = map->lags.m, k = map->count;
    return (Explorer){
        .moments = mat_zeros(cx, k + n, k + n),
        .random = random,
        .coefficients = mat_zeros(cx, n, k),
        .novelty = mat_zeros(cx, k, k),
        .inputs = mat_zeros(cx, settings->horizon, map->lags.p),
        .states = mat_zeros(cx, settings->horizon, n),
        .position = settings->horizon,
    };
}

bool explore_learn(Context *cx, const ExploreSettings *settings, Explorer *explorer, Matrix x,
                   Matrix input, Matrix next) {
    const FeatureMap *map = &settings->system.features;
    ArenaMark mark = arena_mark(cx);
    Matrix point = mat_vstack(cx, x, input), row = mat_uninitialized(cx, 1, map->count + x.rows);
    features_evaluate(cx, map, mat_as_row(point), row);
    for (int i = 0; i < x.rows; i++)
        row.data[map->count + i] = next.data[i] - (settings->system.increment ? x.data[i] : 0);
    bool usable = mat_max_abs(row) < 1e100;
    if (usable) {
        mat_gemm(explorer->moments, 1, row, TRANSPOSED, row, PLAIN, settings->forgetting);
        explorer->count = settings->forgetting * explorer->count + 1;
        explorer->steps++;
    }
    arena_release(cx, mark);
    return usable;
}

bool explore_fit(Context *cx, const Explorer *explorer, Fit *fit) {
    return sums_fit(cx, explorer->moments, explorer->coefficients.cols, explorer->count, fit);
}

Matrix explore_gram(Context *cx, const Explorer *explorer) {
    int k = explorer->coefficients.cols;
    return mat_block(cx, explorer->moments, 0, 0, k, k);
}

// Refits, and returns what a plan should maximise: G^-1 phi, which is mostly the projection on the
// least certain direction. The others count too, by the square of their uncertainty, so a plan is
// of use even when that direction cannot be reached.
static Matrix reestimate(Context *cx, Explorer *explorer) {
    Fit fit;
    if (explore_fit(cx, explorer, &fit))
        mat_assign(explorer->coefficients, fit.coefficients);
    SymmetricEigen eigen = linalg_symmetric_eigen(cx, explore_gram(cx, explorer));
    int k = eigen.vectors.rows;
    double floor = eigen.values[k - 1] > 0 ? RIDGE * eigen.values[k - 1] : RIDGE;
    for (int i = 0; i < k; i++)
        eigen.values[i] = 1 / sqrt(fmax(eigen.values[i], floor));
    Matrix measure = mat_transpose(cx, eigen.vectors);
    mat_rescale(measure, eigen.values, NULL);
    mat_assign(explorer->novelty, measure);
    mat_rescale(measure, eigen.values, NULL);
    return measure;
}

static bool take_opportunity(Context *cx, const ExploreSettings *settings, Explorer *explorer,
                             Matrix x, Matrix input) {
    PlanningProblem problem = {&settings->system, explorer->coefficients, x, explorer->novelty};
    bool promising =
        planner_search(cx, &problem, &explorer->random, 1, input) >= settings->beta / 4;
    return promising && planner_polish(cx, &problem, input) >= settings->beta;
}

// The input that the estimate says lands nearest the reference's next state.
static void track(Context *cx, const ExploreSettings *settings, const Explorer *explorer, Matrix x,
                  Matrix input) {
    Matrix target = mat_from(cx, x.rows, 1, mat_row(explorer->states, explorer->position));
    if (settings->system.increment)
        mat_axpy(target, -1, x);
    PlanningProblem problem = {&settings->system, explorer->coefficients, x, explorer->coefficients,
                               target};
    planner_polish(cx, &problem, input);
}

static void decide_actively(Context *cx, const ExploreSettings *settings, Explorer *explorer,
                            Matrix x, Matrix input) {
    Matrix measure =
        explorer->position == settings->horizon ? reestimate(cx, explorer) : (Matrix){0};
    if (take_opportunity(cx, settings, explorer, x, input)) {
        explorer->opportunities++;
        explorer->position = settings->horizon;
        return;
    }
    if (measure.data) {
        PlanningProblem problem = {&settings->system, explorer->coefficients, x, measure};
        planner_search(cx, &problem, &explorer->random, PLAN_GENERATIONS, explorer->inputs);
        planner_polish(cx, &problem, explorer->inputs);
        mat_assign(explorer->states, planner_predict(cx, &problem, explorer->inputs));
        explorer->position = 0;
        explorer->plans++;
    }
    mat_assign(input, mat_rows(explorer->inputs, explorer->position, 1));
    if (explorer->position > 0)
        track(cx, settings, explorer, x, input);
    explorer->position++;
}

void explore_decide(Context *cx, const ExploreSettings *settings, Explorer *explorer, Matrix x,
                    Matrix input) {
    if (!settings->active || explorer->steps < settings->warmup) {
        planner_random_input(&settings->system, &explorer->random, input.data);
        return;
    }
    ArenaMark mark = arena_mark(cx);
    decide_actively(cx, settings, explorer, x, mat_as_row(input));
    arena_release(cx, mark);
}
