// One step is a few products with matrices that were stacked beforehand.
#include "engine/control/simulator.h"

#include "engine/control/loop.h"
#include "engine/core/random.h"

#include <math.h>

struct Simulator {
    Scenario scenario;
    int step;
    uint64_t trajectory;
    Random random;
    // The vector [x; normals; 1; u + disturbance], and views of its parts.
    Matrix plant_side, x, normals, pushed;
    // The vector [s; y - y0; u - wanted], and views of its parts.
    Matrix controller_side, s, error, shortfall;
    Matrix advance, observe, sense; // from the plant's side to x[t+1], y, and y - y0
    Matrix command, update;         // from the controller's side to wanted - u0, and s[t+1]
    Matrix resolve;                 // absent unless the loop has no delay
    Matrix wanted, next_x, next_s;
};

static Matrix beside(Context *cx, Matrix a, Matrix b, Matrix c, Matrix d) {
    return mat_hstack(cx, mat_hstack(cx, a, b), mat_hstack(cx, c, d));
}

static void stack_plant(Context *cx, Simulator *simulator) {
    const Scenario *scenario = &simulator->scenario;
    const Model *model = scenario->model;
    int n = model->A.rows, p = model->B.cols, m = model->C.rows;
    Matrix covariance =
        m > 0 ? weights_joint(cx, (Weights){model->W, model->V, model->cross}) : model->W;
    Matrix noise = scenario->noisy ? model_thin_factor(cx, covariance) : mat_zeros(cx, n + m, 0);
    simulator->advance = beside(cx, model->A, mat_rows(noise, 0, n), model->c, model->B);
    int size = simulator->advance.cols, one = n + noise.cols;
    simulator->observe = m > 0 ? beside(cx, model->C, mat_rows(noise, n, m), model->d, model->D)
                               : mat_zeros(cx, 0, size);
    simulator->sense = m > 0 && !scenario->on_state ? mat_copy(cx, simulator->observe)
                                                    : model_pad(cx, mat_identity(cx, n), n, size);
    for (int i = 0; i < simulator->sense.rows; i++)
        AT(simulator->sense, i, one) -= scenario->regulator.point.y.data[i];

    simulator->plant_side = mat_zeros(cx, size, 1);
    simulator->plant_side.data[one] = 1;
    simulator->x = mat_rows(simulator->plant_side, 0, n);
    simulator->normals = mat_rows(simulator->plant_side, n, noise.cols);
    simulator->pushed = mat_rows(simulator->plant_side, one + 1, p);
    simulator->next_x = mat_zeros(cx, n, 1);
}

static void stack_controller(Context *cx, Simulator *simulator) {
    const Scenario *scenario = &simulator->scenario;
    Controller controller = scenario->regulator.controller;
    int order = controller.A.rows, p = controller.D.rows, m = controller.D.cols;
    simulator->update =
        mat_hstack(cx, mat_hstack(cx, controller.A, controller.B), scenario->regulator.windup);
    simulator->command =
        model_pad(cx, mat_hstack(cx, controller.C, controller.D), p, order + m + p);
    if (!scenario->on_state && loop_is_instantaneous(scenario->model, controller))
        simulator->resolve = loop_feedthrough(cx, scenario->model, controller);

    simulator->controller_side = mat_zeros(cx, order + m + p, 1);
    simulator->s = mat_rows(simulator->controller_side, 0, order);
    simulator->error = mat_rows(simulator->controller_side, order, m);
    simulator->shortfall = mat_rows(simulator->controller_side, order + m, p);
    simulator->wanted = mat_zeros(cx, p, 1);
    simulator->next_s = mat_zeros(cx, order, 1);
}

Simulator *simulator_new(Context *cx, const Scenario *scenario) {
    Simulator *simulator = NEW(cx, Simulator);
    simulator->scenario = *scenario;
    stack_plant(cx, simulator);
    stack_controller(cx, simulator);
    return simulator;
}

void simulator_restart(Simulator *simulator, uint64_t trajectory) {
    simulator->step = 0;
    simulator->trajectory = trajectory;
    simulator->random = random_stream(simulator->scenario.seed, "simulate", trajectory);
    mat_assign(simulator->x, simulator->scenario.start);
    mat_fill(simulator->controller_side, 0);
}

static void apply(Matrix result, Matrix M, Matrix vector) {
    for (int i = 0; i < M.rows; i++) {
        double sum = 0;
        for (int j = 0; j < M.cols; j++)
            sum += AT(M, i, j) * vector.data[j];
        result.data[i] = sum;
    }
}

// Writes the input to `u`. Returns whether a limit changed it.
static bool choose_input(Simulator *simulator, Matrix u) {
    const Scenario *scenario = &simulator->scenario;
    Limits limits = scenario->regulator.limits;
    Matrix wanted = simulator->wanted;
    // The measurement as it would be under u = 0; `resolve` accounts for the rest.
    mat_assign(simulator->pushed, scenario->disturbance);
    apply(simulator->error, simulator->sense, simulator->plant_side);
    apply(wanted, simulator->command, simulator->controller_side);
    for (int i = 0; i < u.rows; i++) {
        wanted.data[i] += scenario->regulator.point.u.data[i];
        if (scenario->input_std.data[i] > 0)
            wanted.data[i] += scenario->input_std.data[i] * random_normal(&simulator->random);
        if (simulator->step < scenario->excitation.rows)
            wanted.data[i] += AT(scenario->excitation, simulator->step, i);
    }
    if (simulator->resolve.data) {
        apply(u, simulator->resolve, wanted);
        return false;
    }
    bool limited = false;
    for (int i = 0; i < u.rows; i++) {
        u.data[i] = limits.min.data
                        ? MIN(MAX(wanted.data[i], limits.min.data[i]), limits.max.data[i])
                        : wanted.data[i];
        simulator->shortfall.data[i] = u.data[i] - wanted.data[i];
        limited |= simulator->shortfall.data[i] != 0;
    }
    return limited;
}

bool simulator_step(Context *cx, Simulator *simulator, double *row) {
    int n = simulator->x.rows, p = simulator->pushed.rows, m = simulator->observe.rows;
    Matrix u = {p, 1, row + n};
    for (int i = 0; i < simulator->normals.rows; i++)
        simulator->normals.data[i] = random_normal(&simulator->random);
    bool limited = choose_input(simulator, u);
    mat_axpy(simulator->pushed, 1, u);
    mat_assign((Matrix){n, 1, row}, simulator->x);
    apply((Matrix){m, 1, row + n + p}, simulator->observe, simulator->plant_side);
    if (!mat_is_finite((Matrix){n + p + m, 1, row}))
        fail(cx, ERROR_DIVERGED,
             "Trajectory %llu overflowed at step %d: the loop is unstable. Take fewer steps, or "
             "give "
             "a stabilising K or controller.",
             (unsigned long long)simulator->trajectory, simulator->step);

    if (simulator->s.rows > 0) {
        apply(simulator->error, simulator->sense, simulator->plant_side);
        apply(simulator->next_s, simulator->update, simulator->controller_side);
        mat_assign(simulator->s, simulator->next_s);
    }
    apply(simulator->next_x, simulator->advance, simulator->plant_side);
    mat_assign(simulator->x, simulator->next_x);
    simulator->step++;
    return limited;
}
