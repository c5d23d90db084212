// Closes the loop.
#include "engine/control/loop.h"

#include "engine/core/linalg.h"

bool loop_is_instantaneous(const Model *model, Controller controller) {
    return model_has_outputs(model) && mat_max_abs(model->D) > 0 && mat_max_abs(controller.D) > 0;
}

Matrix loop_feedthrough(Context *cx, const Model *model, Controller controller) {
    Matrix identity = mat_identity(cx, model->B.cols), inverse;
    if (!loop_is_instantaneous(model, controller))
        return identity;
    if (!linalg_try_solve(cx, model_closed_loop(cx, identity, controller.D, model->D), identity,
                          &inverse))
        fail(cx, ERROR_NUMERICAL,
             "The loop is ill-posed: the controller's D times the plant's has an eigenvalue of 1, "
             "so the input is not determined. Change either.");
    return inverse;
}

// The noise v[t] becomes a state, drawn one step early. The part of w that it explains then enters
// through A.
static void add_measurement_noise(Context *cx, const Model *model, Loop *loop) {
    int first = loop->A.rows - model->V.rows;
    Matrix explained = model_divide(cx, model->cross, model->V);
    Matrix rest = mat_sub(cx, model->W, mat_mul_nt(cx, explained, model->cross));
    mat_symmetrize(rest);
    mat_set_block(loop->A, 0, first, explained);
    mat_set_block(loop->W, 0, 0, rest);
    mat_set_block(loop->W, first, first, model->V);
}

Loop loop_close(Context *cx, const Model *model, Controller controller) {
    int n = model->A.rows, p = model->B.cols, m = model_measurements(model), s = controller.A.rows;
    bool noisy = model_has_outputs(model) && mat_max_abs(model->V) > 0;
    int size = n + s + (noisy ? m : 0);
    Loop loop = {model_pad(cx, mat_block_diagonal(cx, model->A, controller.A), size, size),
                 model_pad(cx, model->B, size, p), model_pad(cx, model->W, size, size),
                 .extra = size - n, .order = n + s};

    // y = C state + D u, and it enters the controller's states through `heard`.
    Matrix readout = model_readout(cx, model), D = mat_block(cx, readout, 0, n, m, p);
    Matrix C = model_pad(cx, mat_block(cx, readout, 0, 0, m, n), m, size);
    Matrix heard = mat_zeros(cx, size, m), command = mat_zeros(cx, p, size);
    if (noisy) {
        mat_set_block(C, 0, n + s, mat_identity(cx, m));
        add_measurement_noise(cx, model, &loop);
    }
    mat_set_block(heard, n, 0, controller.B);
    mat_gemm(loop.A, 1, heard, PLAIN, C, PLAIN, 1);
    mat_gemm(loop.B, 1, heard, PLAIN, D, PLAIN, 1);
    mat_set_block(command, 0, n, controller.C);
    mat_gemm(command, 1, controller.D, PLAIN, C, PLAIN, 1);
    Matrix resolve = loop_feedthrough(cx, model, controller);
    command = mat_mul(cx, resolve, command);
    loop.K = mat_scaled(cx, -1, command);

    // The input that reaches the plant, per unit of disturbance and of set point.
    Matrix direct = mat_hstack(cx, resolve, mat_scaled(cx, -1, mat_mul(cx, resolve, controller.D)));
    Matrix commanded = mat_copy(cx, direct);
    mat_add_identity(commanded, -1);
    loop.transfer = (StateSpace){
        model_closed_loop(cx, loop.A, loop.B, loop.K),
        mat_sub(cx, mat_mul(cx, loop.B, direct), mat_hstack(cx, mat_zeros(cx, size, p), heard)),
        mat_vstack(cx, model_closed_loop(cx, C, D, loop.K), command),
        mat_vstack(cx, mat_mul(cx, D, direct), commanded)};
    if (!mat_is_finite(loop.transfer.A))
        fail(cx, ERROR_NUMERICAL,
             "The closed loop overflows. Rescale the plant or the controller.");
    return loop;
}

StateSpace loop_channels(Context *cx, StateSpace system, int first_input, int inputs,
                         int first_output, int outputs) {
    return (StateSpace){system.A, mat_block(cx, system.B, 0, first_input, system.B.rows, inputs),
                        mat_copy(cx, mat_rows(system.C, first_output, outputs)),
                        mat_block(cx, system.D, first_output, first_input, outputs, inputs)};
}
