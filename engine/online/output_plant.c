#include "engine/online/output_plant.h"

#include "engine/control/kalman.h"
#include "engine/core/linalg.h"

Innovations output_innovations(Context *cx, const Model *model) {
    Kalman filter = kalman_design(cx, model);
    Innovations form = {model->A.rows, model->B.cols, model->C.rows, filter.predictor_gain,
                        filter.innovation};
    form.noise = linalg_factor_semidefinite(cx, form.covariance);
    form.dynamics =
        mat_hstack(cx, mat_hstack(cx, model->A, model->B), mat_mul(cx, form.L, form.noise));
    form.readout = mat_hstack(cx, mat_hstack(cx, model->C, model->D), form.noise);
    return form;
}

OutputPlants output_plants_new(Context *cx, const Innovations *form, RandomLanes random) {
    Quad *values = quad_array(cx, form->n + form->p + form->m + 1);
    return (OutputPlants){form, random, values, values + form->n, quad_array(cx, form->n)};
}
