// Reads and writes the parts of a controller.
#include "api/control/regulator.h"

#include "engine/control/riccati.h"
#include "engine/control/sls.h"

#include <string.h>

enum { MAX_CONTROLLER_STATES = MAX(SLS_MAX_ORDER + SLS_MAX_STATES, MAX_STATES + MAX_INPUTS) };

const Field regulator_controller_fields[] = {
    {"A", FIELD_MATRIX, "s[t+1] = A s + B (y - y0). Leave out A, B and C for a static controller."},
    {"B", FIELD_MATRIX, "States x measurements."},
    {"C", FIELD_MATRIX, "u = u0 + C s + D (y - y0)."},
    {"D", FIELD_MATRIX, "Inputs x measurements. Zero by default."},
    {"E", FIELD_MATRIX, "Anti-windup: s[t+1] gains E (u applied - u wanted). Zero by default."},
    {0},
};

const Field regulator_point_fields[] = {
    {"x", FIELD_MATRIX, "The state."},
    {"u", FIELD_MATRIX, "The inputs, u0."},
    {"y", FIELD_MATRIX, "The measurements, y0: the outputs, or else the state."},
    {0},
};

const Field regulator_limits_fields[] = {
    {"min", FIELD_ANY, "One number, or one for each, with null for no limit."},
    {"max", FIELD_ANY, "One number, or one for each, with null for no limit."},
    {0},
};

const Field regulator_poles_fields[] = {
    {"real", FIELD_NUMBER, "Real parts.", LIST},
    {"imaginary", FIELD_NUMBER, "Imaginary parts.", LIST},
    {0},
};

Limits regulator_no_limits(Context *cx, int inputs) {
    return (Limits){mat_filled(cx, inputs, 1, -INFINITY), mat_filled(cx, inputs, 1, INFINITY)};
}

Limits regulator_read_limits(Params params, const char *name, int count) {
    if (!param_has(params, name))
        return (Limits){0};
    Params given = param_object(params, name);
    Limits limits = regulator_no_limits(params.cx, count);
    param_overwrite(given, "min", limits.min);
    param_overwrite(given, "max", limits.max);
    for (int i = 0; i < count; i++)
        if (!(limits.min.data[i] < limits.max.data[i]))
            param_fail(given, "min", "must be below max, but entry [%d] is %g against %g.", i,
                       limits.min.data[i], limits.max.data[i]);
    return limits;
}

Matrix regulator_input_std(Context *cx, Matrix covariance) {
    Matrix std = mat_uninitialized(cx, covariance.rows, 1);
    for (int i = 0; i < std.rows; i++)
        std.data[i] = sqrt(fmax(AT(covariance, i, i), 0));
    return std;
}

Matrix regulator_share_past(Context *cx, Limits limits, Matrix u, Matrix std) {
    Matrix share = mat_zeros(cx, u.rows, 1);
    for (int i = 0; i < u.rows; i++) {
        double below = u.data[i] - limits.min.data[i], above = limits.max.data[i] - u.data[i];
        double unit = M_SQRT2 * std.data[i];
        if (unit > 0)
            share.data[i] = (erfc(below / unit) + erfc(above / unit)) / 2;
    }
    return share;
}

// Operating points

EquilibriumGoal regulator_goal_near_log(Context *cx, const Plant *plant) {
    Logged measured = model_logged_measurements(plant);
    EquilibriumGoal goal = {
        .centre = measured.mean, .spread = measured.std, .state_spread = plant->x.std};
    if (measured.mean.data && plant->u.mean.data) {
        goal.centre = mat_vstack(cx, measured.mean, plant->u.mean);
        goal.spread = mat_vstack(cx, measured.std, plant->u.std);
    }
    return goal;
}

static _Noreturn void fail_past_limits(Context *cx, const Plant *plant, const EquilibriumGoal *goal,
                                       Matrix u) {
    const double *min = goal->limits.min.data, *max = goal->limits.max.data;
    int i = 0;
    while (i + 1 < u.rows && u.data[i] >= min[i] && u.data[i] <= max[i])
        i++;
    fail_field(
        cx, goal->setpoint.data ? "params.setpoint" : "params.input_limits", "setpoint_unreachable",
        "The plant cannot %s within the input limits: that takes \"%.80s\" = %.6g, outside "
        "[%g, %g]. %s",
        goal->setpoint.data ? "hold this set point" : "rest", plant->inputs[i], u.data[i], min[i],
        max[i], goal->setpoint.data ? "Move the set point, or widen the limits." : "Widen them.");
}

OperatingPoint regulator_find_point(Context *cx, const Plant *plant, const EquilibriumGoal *goal) {
    OperatingPoint point;
    EquilibriumStatus status = equilibrium_find(cx, &plant->model, goal, &point);
    if (goal->limits.min.data && status == EQUILIBRIUM_PAST_LIMITS)
        fail_past_limits(cx, plant, goal, point.u);
    if (status == EQUILIBRIUM_NONE && goal->setpoint.data)
        fail_field(
            cx, "params.setpoint", "setpoint_unreachable",
            "No constant input holds the plant at this set point. With %d input(s) it can "
            "hold at most that many values independently, and only those that the inputs move "
            "in steady state. Set fewer, or others.",
            plant->model.B.cols);
    if (status == EQUILIBRIUM_NONE)
        fail(cx, ERROR_NOT_STABILIZABLE,
             "The plant has no equilibrium: c drives an integrator that the inputs cannot move. "
             "Check A, B and c.");
    return point;
}

static void read_point(Params params, int inputs, int measurements, bool of_state,
                       OperatingPoint *point) {
    Params given = param_object(params, "operating_point");
    point->u = param_vector(given, "u", inputs);
    point->y = param_vector(given, of_state && param_has(given, "x") ? "x" : "y", measurements);
}

void regulator_complete_point(Context *cx, const Plant *plant, GivenRegulator *given) {
    OperatingPoint *point = &given->regulator.point;
    if (!point->u.data) {
        EquilibriumGoal goal = regulator_goal_near_log(cx, plant);
        *point = regulator_find_point(cx, plant, &goal);
        if (given->on_state)
            point->y = point->x;
    } else if (given->on_state) {
        point->x = point->y;
    } else if (!equilibrium_state_for(cx, &plant->model, point->y, point->u, &point->x)) {
        fail_field(
            cx, "params.operating_point", ERROR_INVALID,
            "No state of this model gives the operating point's outputs. Check it against C.");
    }
}

// Controllers

static Regulator static_regulator(Context *cx, Matrix K) {
    return (Regulator){model_static_controller(cx, K), mat_zeros(cx, 0, K.rows)};
}

static Regulator read_controller(Params fields, int inputs) {
    Context *cx = fields.cx;
    if (!param_has(fields, "A") && !param_has(fields, "B") && !param_has(fields, "C"))
        return static_regulator(cx,
                                mat_scaled(cx, -1, param_matrix(fields, "D", inputs, ANY_SIZE)));
    Controller controller = {param_matrix(fields, "A", ANY_SIZE, ANY_SIZE)};
    int order = controller.A.rows;
    if (order != controller.A.cols)
        param_fail(fields, "A", "must be square, but is %d x %d.", order, controller.A.cols);
    if (order > MAX_CONTROLLER_STATES)
        param_fail(fields, "A", "has %d states; the limit is %d.", order, MAX_CONTROLLER_STATES);
    controller.B = param_matrix(fields, "B", order, ANY_SIZE);
    controller.C = param_matrix(fields, "C", inputs, order);
    controller.D = model_matrix_or_zeros(fields, "D", inputs, controller.B.cols);
    return (Regulator){controller, model_matrix_or_zeros(fields, "E", order, inputs)};
}

static Regulator read_designed(Params result) {
    int inputs = param_count(result, "inputs");
    return param_has(result, "controller")
               ? read_controller(param_object(result, "controller"), inputs)
               : static_regulator(result.cx, param_matrix(result, "K", inputs, ANY_SIZE));
}

Regulator regulator_from_result(Params result) {
    if (param_has(result, "gains"))
        fail(
            result.cx, ERROR_INVALID,
            "That job has a finite horizon, so its gain changes at each step: apply its `gains` in "
            "turn, or design without `horizon`.");
    Regulator regulator = read_designed(result);
    Matrix D = regulator.controller.D;
    read_point(result, D.rows, D.cols, false, &regulator.point);
    regulator.limits = regulator_read_limits(result, "input_limits", D.rows);
    return regulator;
}

static Regulator read_either_form(Params params, const Model *model) {
    int p = model->B.cols;
    if (param_has(params, "K"))
        return static_regulator(params.cx, param_matrix(params, "K", p, ANY_SIZE));
    if (!param_has(params, "controller"))
        return static_regulator(params.cx, mat_zeros(params.cx, p, model_measurements(model)));
    if (json_is_string(param_json(params, "controller")))
        return regulator_from_result(param_job_result(params, "controller", "lqr"));
    return read_controller(param_object(params, "controller"), p);
}

GivenRegulator regulator_read(Params params, const Plant *plant) {
    const Model *model = &plant->model;
    const char *name = param_has(params, "K") ? "K" : "controller";
    if (param_has(params, "K") && param_has(params, "controller"))
        param_fail(params, "controller", "and K are both given. Give one.");
    GivenRegulator given = {read_either_form(params, model), param_has(params, name)};
    Matrix D = given.regulator.controller.D;
    int p = model->B.cols, m = model_measurements(model);
    given.on_state = D.cols != m && D.cols == model->A.rows;
    if (D.rows != p || (D.cols != m && !given.on_state))
        param_fail(params, name,
                   "takes %d measurement(s) to %d input(s), but the model has %d and %d.", D.cols,
                   D.rows, m, p);
    if (param_has(params, "operating_point"))
        read_point(params, p, D.cols, given.on_state || !model_has_outputs(model),
                   &given.regulator.point);
    if (param_has(params, "input_limits"))
        given.regulator.limits = regulator_read_limits(params, "input_limits", p);
    return given;
}

void regulator_drop_unread_outputs(Plant *plant, GivenRegulator *given) {
    const Model *model = &plant->model;
    if (given->on_state)
        plant->model = (Model){model->A, model->B, model->c, model->W, .dt = model->dt};
    given->on_state = false;
}

// Results

JobLoop regulator_loop_of_job(Params params, Params result) {
    Plant plant = model_read(params, "model");
    if (!param_has(result, "law")) {
        GivenRegulator given = regulator_read(params, &plant);
        regulator_drop_unread_outputs(&plant, &given);
        return (JobLoop){plant, given.regulator.controller};
    }
    if (param_has(result, "fit") && strcmp(param_text(result, "fit"), "arx") == 0)
        plant = model_read_fit(param_object(plant.fit, "arx"));
    return (JobLoop){plant, read_designed(result).controller};
}

json_t *regulator_controller_json(const Regulator *regulator) {
    const Controller *controller = &regulator->controller;
    return JSON_OF({"A", json_matrix(controller->A)}, {"B", json_matrix(controller->B)},
                   {"C", json_matrix(controller->C)}, {"D", json_matrix(controller->D)},
                   {"E", json_matrix(regulator->windup)});
}

json_t *regulator_point_json(OperatingPoint point) {
    return JSON_OF({"x", json_vector(point.x)}, {"u", json_vector(point.u)},
                   {"y", json_vector(point.y)});
}

json_t *regulator_limits_json(Limits limits) {
    if (!limits.min.data)
        return NULL;
    return JSON_OF({"min", json_vector(limits.min)}, {"max", json_vector(limits.max)});
}

json_t *regulator_poles_json(Eigen poles, int count) {
    return JSON_OF({"real", json_doubles(poles.real, (size_t)count)},
                   {"imaginary", json_doubles(poles.imaginary, (size_t)count)});
}
