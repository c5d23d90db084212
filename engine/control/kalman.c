// The filter's equation is the regulator's, transposed.
#include "engine/control/kalman.h"

#include "engine/control/riccati.h"

typedef struct {
    const Model *model;
    Riccati solution;
} Dual;

static void solve_dual(Context *cx, void *argument) {
    Dual *dual = argument;
    const Model *model = dual->model;
    Weights noise = {model->W, model->V,
                     mat_max_abs(model->cross) > 0 ? model->cross : (Matrix){0}};
    dual->solution =
        riccati_solve(cx, mat_transpose(cx, model->A), mat_transpose(cx, model->C), noise);
}

static _Noreturn void fail_as_filter(Context *cx) {
    if (error_is(&cx->error, ERROR_NOT_STABILIZABLE))
        fail(cx, ERROR_NOT_DETECTABLE,
             "A mode on or outside the unit circle does not show in the outputs, so no controller "
             "can stabilise it from them. Check A and C, or measure that mode.");
    if (error_is(&cx->error, ERROR_NOT_DETECTABLE))
        fail(cx, ERROR_NOT_DETECTABLE,
             "No noise drives a mode on the unit circle, so the optimal filter would stop "
             "correcting it. Give that state some variance in W.");
    fail(cx, ERROR_NUMERICAL,
         "The Kalman filter's Riccati equation has no solution. Give every output some variance in "
         "V, and check the scales of W and V.");
}

Kalman kalman_design(Context *cx, const Model *model) {
    Dual dual = {model};
    if (!context_attempt(cx, solve_dual, &dual))
        fail_as_filter(cx);
    Matrix covariance = dual.solution.P, seen = mat_mul_nt(cx, covariance, model->C);
    Matrix innovation = mat_add(cx, mat_mul(cx, model->C, seen), model->V);
    mat_symmetrize(innovation);
    return (Kalman){model_divide(cx, seen, innovation), mat_transpose(cx, dual.solution.K),
                    covariance, innovation};
}
