// Trials of the explorer against a true plant.
#include "engine/core/linalg.h"
#include "engine/core/pool.h"
#include "engine/online/explore.h"

#include <math.h>

typedef struct {
    const FeaturePlant *truth;
    const ExploreSettings *settings;
    TrialPlan plan;
    Matrix noise;
    ExploreRecord *record;
    _Atomic int64_t steps_done;
} Study;

static void take_step(Context *cx, const Study *study, Explorer *explorer, Random *random, Matrix x,
                      Matrix log) {
    const FeatureSystem *system = &study->settings->system;
    int row = (int)explorer->steps;
    Matrix input = mat_uninitialized(cx, system->features.lags.p, 1);
    explore_decide(cx, study->settings, explorer, x, input);
    PlanningProblem plant = {system, study->truth->coefficients, x};
    Matrix next = mat_transpose(cx, planner_predict(cx, &plant, mat_transpose(cx, input)));
    mat_gemm(next, 1, study->noise, PLAIN, random_normal_matrix(cx, random, x.rows, 1), PLAIN, 1);
    if (!explore_learn(cx, study->settings, explorer, x, input, next))
        fail(cx, ERROR_DIVERGED,
             "At step %d the state overflowed or a feature was undefined. Bound the features, "
             "narrow the inputs, or give state_limits.",
             row);
    if (log.data) {
        mat_set_block(log, row, 0, mat_transpose(cx, mat_vstack(cx, x, input)));
        mat_set_block(log, row + 1, 0, mat_transpose(cx, next));
    }
    mat_assign(x, next);
}

static void measure(Context *cx, const Study *study, const Explorer *explorer, int trial,
                    int point) {
    Matrix error = mat_copy(cx, study->truth->coefficients);
    Fit fit;
    if (explore_fit(cx, explorer, &fit))
        mat_axpy(error, -1, fit.coefficients);
    AT(study->record->error, trial, point) = linalg_spectral_norm(cx, error);
    AT(study->record->excitation, trial, point) =
        fmax(linalg_symmetric_eigenvalues(cx, explore_gram(cx, explorer))[0], 0);
}

static void run_trial(Context *cx, size_t trial, void *argument) {
    Study *study = argument;
    ExploreRecord *record = study->record;
    Random noise = random_stream(study->plan.seed, "plant", trial);
    Explorer own =
        explore_start(cx, study->settings, random_stream(study->plan.seed, "explorer", trial));
    Explorer *explorer = trial == 0 ? &record->explorer : &own;
    Matrix x = mat_copy(cx, study->truth->start), log = trial == 0 ? record->log : (Matrix){0};
    double total = (double)study->plan.horizon * study->plan.trials;
    for (int point = 0; point < record->points;) {
        ArenaMark mark = arena_mark(cx);
        take_step(cx, study, explorer, &noise, x, log);
        if (explorer->steps == record->steps[point])
            measure(cx, study, explorer, (int)trial, point++);
        arena_release(cx, mark);
        if (explorer->steps % 64 == 0)
            context_progress(cx, (double)atomic_fetch_add(&study->steps_done, 64) / total);
    }
}

ExploreRecord explore_simulate(Context *cx, const FeaturePlant *truth,
                               const ExploreSettings *settings, TrialPlan plan, bool keep_log) {
    ExploreRecord record = {
        .explorer = explore_start(cx, settings, random_stream(plan.seed, "explorer", 0))};
    record.steps = trials_checkpoints(cx, plan.horizon, &record.points);
    record.error = mat_zeros(cx, plan.trials, record.points);
    record.excitation = mat_zeros(cx, plan.trials, record.points);
    if (keep_log) {
        record.log = mat_uninitialized(cx, (int)plan.horizon + 1,
                                       lags_regressors(settings->system.features.lags));
        mat_fill(record.log, NAN);
    }
    Study study = {truth, settings, plan, linalg_factor_semidefinite(cx, truth->W), &record};
    parallel_for(cx, plan.trials, run_trial, &study);
    return record;
}
