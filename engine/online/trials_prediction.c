// Online prediction, as in Tsiamis and Pappas, "Online learning of the Kalman filter with
// logarithmic regret": least squares on a finite past, refitted in epochs.
#include "engine/online/output_plant.h"
#include "engine/online/sums.h"
#include "engine/online/trials.h"

#include <math.h>

typedef struct {
    const OutputLearning *settings;
    Innovations form;
    Matrix ideal; // the Kalman filter's coefficients
} Study;

typedef struct {
    const Study *study;
    OutputPlants plants;
    int regressors;
    Quad *row; // [u[t]; y[t-1]; u[t-1]; ..; y[t]]
    Quad *moments, *coefficients, *miss;
    Quad regret;
    int64_t steps, next_fit;
} Predictor;

static Matrix kalman_coefficients(Context *cx, const Model *model, Matrix L, int lags) {
    Matrix filter = model_closed_loop(cx, model->A, L, model->C), seen = model->C;
    Matrix entry = mat_hstack(cx, L, model_closed_loop(cx, model->B, L, model->D));
    Matrix coefficients = mat_zeros(cx, seen.rows, model->D.cols + lags * entry.cols);
    mat_set_block(coefficients, 0, 0, model->D);
    for (int lag = 0; lag < lags; lag++, seen = mat_mul(cx, seen, filter))
        mat_set_block(coefficients, 0, model->D.cols + lag * entry.cols, mat_mul(cx, seen, entry));
    return coefficients;
}

VECTORIZED static void take_step(Predictor *predictor) {
    const Innovations *form = &predictor->study->form;
    int p = form->p, m = form->m, regressors = predictor->regressors;
    Quad *row = predictor->row, *y = row + regressors, *miss = predictor->miss;
    output_plants_measure(&predictor->plants, predictor->study->settings->input_std.data, y);
    for (int i = 0; i < p; i++)
        row[i] = predictor->plants.input[i];

    // The Kalman filter predicts y - e.
    quad_apply(miss, form->noise, predictor->plants.input + p);
    for (int i = 0; i < m; i++)
        miss[i] -= y[i];
    quad_add_product(miss, predictor->coefficients, m, regressors, row);
    for (int i = 0; i < m; i++)
        predictor->regret += miss[i] * miss[i];

    sums_add(predictor->moments, 1, row, regressors + m);
    output_remember(row, regressors, y, m);
    output_remember(row, regressors, predictor->plants.input, p);
    output_plants_advance(&predictor->plants);
}

static void refit(Context *cx, Predictor *predictor, int lanes) {
    int width = predictor->regressors + predictor->study->form.m;
    for (int lane = 0; lane < lanes; lane++) {
        ArenaMark mark = arena_mark(cx);
        Matrix packed = mat_uninitialized(cx, sums_size(width), 1);
        quad_get(packed, predictor->moments, lane);
        Fit fit;
        if (sums_fit(cx, sums_unpack(cx, packed, width), predictor->regressors,
                     (double)predictor->steps, &fit))
            quad_set(predictor->coefficients, lane, fit.coefficients);
        arena_release(cx, mark);
    }
    predictor->next_fit = predictor->steps + 1 + predictor->steps / 10;
}

static void advance(Context *cx, Predictor *predictor, int lanes, int64_t until) {
    while (predictor->steps < until) {
        take_step(predictor);
        if (++predictor->steps == predictor->next_fit)
            refit(cx, predictor, lanes);
        if (predictor->steps % 256 == 0)
            context_poll(cx);
    }
}

static void run_group(Context *cx, const void *argument, TrialGroup group, TrialRecord *record) {
    const Study *study = argument;
    int m = study->ideal.rows, regressors = study->ideal.cols, warmup = study->settings->warmup;
    Predictor predictor = {
        .study = study,
        .plants = output_plants_new(cx, &study->form, group.random),
        .regressors = regressors,
        .row = quad_array(cx, regressors + m),
        .moments = quad_array(cx, sums_size(regressors + m)),
        .coefficients = quad_array(cx, m * regressors),
        .miss = quad_array(cx, m),
        .next_fit = MAX(warmup, 2 * regressors),
    };
    advance(cx, &predictor, group.lanes, warmup);
    predictor.regret = (Quad){0};
    Matrix error = mat_uninitialized(cx, m, regressors);
    for (int point = 0; point < record->points; point++) {
        advance(cx, &predictor, group.lanes, warmup + record->steps[point]);
        for (int lane = 0; lane < group.lanes; lane++) {
            quad_get(error, predictor.coefficients, lane);
            mat_axpy(error, -1, study->ideal);
            trials_note(record, group.first + lane, point, predictor.regret[lane], mat_norm(error));
        }
    }
}

TrialRecord trials_prediction(Context *cx, const Model *truth, const OutputLearning *settings,
                              TrialPlan plan) {
    Study study = {settings, output_innovations(cx, truth)};
    study.ideal = kalman_coefficients(cx, truth, study.form.L, settings->lags);
    TrialRecord record = trials_record_new(cx, plan);
    record.optimal_cost = mat_trace(study.form.covariance);
    trials_run(cx, plan, run_group, &study, &record);
    return record;
}
