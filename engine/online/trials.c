// Spreads groups of trials over the pool, and keeps their curves.
#include "engine/online/trials.h"

#include "engine/core/pool.h"

#include <math.h>

enum { POINTS_PER_DECADE = 12, EVEN_POINTS = 20, MAX_POINTS = 200 };

int64_t *trials_checkpoints(Context *cx, int64_t horizon, int *count) {
    int64_t *steps = NEW_ARRAY(cx, int64_t, MAX_POINTS);
    double ratio = pow(10, 1.0 / POINTS_PER_DECADE);
    *count = 0;
    for (int64_t step = 0; step < horizon;) {
        double stride = fmin((double)step * (ratio - 1), (double)horizon / EVEN_POINTS);
        step = MIN(step + 1 + (int64_t)stride, horizon);
        steps[(*count)++] = step;
    }
    return steps;
}

TrialRecord trials_record_new(Context *cx, TrialPlan plan) {
    TrialRecord record = {0};
    record.steps = trials_checkpoints(cx, plan.horizon, &record.points);
    record.regret = mat_zeros(cx, plan.trials, record.points);
    record.model_error = mat_zeros(cx, plan.trials, record.points);
    record.fallbacks = NEW_ARRAY(cx, int, plan.trials);
    return record;
}

void trials_note(TrialRecord *record, int trial, int point, double regret, double model_error) {
    AT(record->regret, trial, point) = isfinite(regret) ? regret : INFINITY;
    AT(record->model_error, trial, point) = isfinite(regret + model_error) ? model_error : INFINITY;
}

typedef struct {
    TrialPlan plan;
    GroupRunner *run;
    const void *study;
    TrialRecord *record;
    atomic_int done;
} Groups;

static void run_group(Context *cx, size_t index, void *argument) {
    Groups *groups = argument;
    int first = (int)index * QUAD, lanes = MIN(QUAD, groups->plan.trials - first);
    TrialGroup group = {first, lanes, random_lanes(groups->plan.seed, "trials", index * LANES)};
    groups->run(cx, groups->study, group, groups->record);
    context_progress(cx, (double)(atomic_fetch_add(&groups->done, lanes) + lanes) /
                             groups->plan.trials);
}

void trials_run(Context *cx, TrialPlan plan, GroupRunner *run, const void *study,
                TrialRecord *record) {
    Groups groups = {plan, run, study, record};
    parallel_for(cx, (plan.trials + QUAD - 1) / QUAD, run_group, &groups);
}
