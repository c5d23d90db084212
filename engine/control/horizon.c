// The backward Riccati recursion, in the form that keeps P semidefinite.
#include "engine/control/horizon.h"

#include "engine/control/riccati.h"

Schedule horizon_solve(Context *cx, const Model *model, Weights weights, Matrix terminal,
                       int steps) {
    Schedule schedule = {NEW_ARRAY(cx, Matrix, steps), mat_copy(cx, terminal)};
    for (int t = steps - 1; t >= 0; t--) {
        context_progress(cx, 1 - (t + 1.0) / steps);
        schedule.gains[t] = mat_uninitialized(cx, model->B.cols, model->A.rows);
        schedule.cost += mat_dot(schedule.P, model->W) / steps;
        ArenaMark mark = arena_mark(cx);
        Matrix K;
        if (!riccati_gain(cx, model->A, model->B, weights, schedule.P, &K))
            fail(cx, ERROR_NUMERICAL,
                 "R + B'PB is singular at step %d. Give every input a positive weight in R.", t);
        Matrix P = mat_congruence(cx, model_closed_loop(cx, model->A, model->B, K), schedule.P);
        mat_axpy(P, 1, weights_under_gain(cx, weights, K));
        if (!mat_is_finite(P))
            fail(cx, ERROR_NUMERICAL,
                 "The cost overflows %d steps from the end: the inputs cannot hold a growing mode. "
                 "Check A and B, or shorten the horizon.",
                 steps - t);
        mat_assign(schedule.P, P);
        mat_assign(schedule.gains[t], K);
        arena_release(cx, mark);
    }
    return schedule;
}
