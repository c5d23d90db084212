// Reads a plant, inline or from an identify job, and the weights that go with it.
#include "api/control/model.h"

#include "engine/core/linalg.h"

static const Field memory_fields[] = {
    {"outputs", FIELD_INTEGER, "Outputs in the state: y[t], y[t-1], ..", .required = true, .min = 1,
     .max = MAX_STATES},
    {"inputs", FIELD_INTEGER, "Inputs in the state: u[t-1], u[t-2], ..", .required = true, .min = 0,
     .max = MAX_STATES},
    {0},
};

const Field model_fields[] = {
    {"A", FIELD_MATRIX, "x[t+1] = A x + B u + c + w.", .required = true},
    {"B", FIELD_MATRIX, "States x inputs. A flat array is one input."},
    {"c", FIELD_MATRIX, "The constant term of the state. Zero by default."},
    {"W", FIELD_MATRIX, "Covariance of w, per step. Identity by default."},
    {"C", FIELD_MATRIX, "y = C x + D u + d + v. Without it the state is measured."},
    {"D", FIELD_MATRIX, "Outputs x inputs. Zero by default."},
    {"d", FIELD_MATRIX, "The constant term of the outputs. Zero by default."},
    {"V", FIELD_MATRIX, "Covariance of v. Identity by default; zero with `memory`."},
    {"cross", FIELD_MATRIX, "E[w v'], states x outputs. Zero by default."},
    {"L", FIELD_MATRIX, "The innovation gain. Without W, it sets W = L V L' and cross = L V."},
    {"initial_state", FIELD_MATRIX, "The state at the first row fitted."},
    {"memory", FIELD_OBJECT, "For a lagged state, which is made of past outputs and inputs.",
     .fields = memory_fields},
    {"dt", FIELD_NUMBER, "The sample time.", .min = 0, .max = INFINITY, .open = true},
    {"continuous", FIELD_BOOLEAN, "A, B and c are rates, to be held over dt (zero-order hold)."},
    {"states", FIELD_TEXT, "Names of the states.", LIST},
    {"inputs", FIELD_TEXT, "Names of the inputs.", LIST},
    {"outputs", FIELD_TEXT, "Names of the outputs.", LIST},
    {0},
};

static void require_at_most(Params params, const char *name, int count, int limit,
                            const char *what) {
    if (count > limit)
        fail_field(params.cx, param_path(params, name), ERROR_TOO_LARGE,
                   "%s has %d %s; the limit is %d.", param_path(params, name), count, what, limit);
}

Matrix model_matrix_or_zeros(Params params, const char *name, int rows, int cols) {
    if (!param_has(params, name) || cols == 0)
        return mat_zeros(params.cx, rows, cols);
    return param_matrix(params, name, rows, cols);
}

Matrix model_vector_or_zeros(Params params, const char *name, int length) {
    return param_has(params, name) ? param_vector(params, name, length)
                                   : mat_zeros(params.cx, length, 1);
}

static Matrix covariance_or_identity(Params fields, const char *name, int n) {
    return param_has(fields, name) ? param_weight(fields, name, n, SEMIDEFINITE)
                                   : mat_identity(fields.cx, n);
}

// A plant without inputs has no B, or one whose rows are empty.
static bool has_inputs(Params fields) {
    if (!param_has(fields, "B"))
        return false;
    json_t *B = param_json(fields, "B"), *row = json_array_get(B, 0);
    return !json_is_array(B) || (row && (!json_is_array(row) || json_array_size(row) > 0));
}

void model_read_pair(Params params, Matrix *A, Matrix *B) {
    *A = param_matrix(params, "A", ANY_SIZE, ANY_SIZE);
    int n = A->rows;
    if (n == 0 || n != A->cols)
        param_fail(params, "A", "must be a square matrix, but is %d x %d.", n, A->cols);
    require_at_most(params, "A", n, MAX_STATES, "states");
    *B = has_inputs(params) ? param_matrix(params, "B", n, ANY_SIZE) : mat_zeros(params.cx, n, 0);
    require_at_most(params, "B", B->cols, MAX_INPUTS, "inputs");
}

static void read_dynamics(Params fields, Model *model) {
    model_read_pair(fields, &model->A, &model->B);
    int n = model->A.rows;
    model->c = model_vector_or_zeros(fields, "c", n);
    model->W = covariance_or_identity(fields, "W", n);
    model->dt = param_number_or(fields, "dt", 0);
}

// A controller rebuilds a lagged state from its own memory, so the model must be exactly that:
// below the first rows it only shifts, and the outputs are the top of the state, without noise.
static void read_memory(Params fields, Model *model) {
    Context *cx = fields.cx;
    Params memory = param_object(fields, "memory");
    model->memory = (Memory){param_int(memory, "outputs"), param_int(memory, "inputs")};
    int n = model->A.rows, p = model->B.cols, m = model->C.rows, lagged = m * model->memory.outputs;
    if (lagged + p * model->memory.inputs != n)
        param_fail(fields, "memory", "does not add up to the %d states of A.", n);
    Matrix shift = mat_zeros(cx, n - m, n + p), top = mat_zeros(cx, m, n);
    for (int i = m; i < n; i++)
        AT(shift, i - m, i < lagged ? i - m : i < lagged + p ? n + i - lagged : i - p) = 1;
    mat_add_identity(top, 1);
    mat_axpy(shift, -1, mat_rows(mat_hstack(cx, model->A, model->B), m, n - m));
    mat_axpy(top, -1, model->C);
    if (!param_has(fields, "V"))
        mat_fill(model->V, 0);
    if (!param_has(fields, "W"))
        model->W = model_pad(cx, mat_identity(cx, m), n, n);
    Matrix zeros[] = {shift,
                      top,
                      model->D,
                      model->d,
                      model->V,
                      mat_rows(model->c, m, n - m),
                      mat_rows(model->W, m, n - m)};
    for (size_t i = 0; i < COUNT_OF(zeros); i++)
        if (mat_max_abs(zeros[i]) > 0)
            param_fail(
                fields, "memory",
                "needs the state [y[t]; y[t-1]; ..; u[t-1]; ..] exactly: C = [I 0], no D, d "
                "or V, and rows below the outputs' that only shift. Otherwise leave it out.");
}

static void read_outputs(Params fields, Model *model) {
    Context *cx = fields.cx;
    int n = model->A.rows;
    model->C = param_matrix(fields, "C", ANY_SIZE, n);
    int m = model->C.rows;
    if (m == 0)
        param_fail(fields, "C", "must have at least one row.");
    require_at_most(fields, "C", m, MAX_OUTPUTS, "outputs");
    model->D = model_matrix_or_zeros(fields, "D", m, model->B.cols);
    model->d = model_vector_or_zeros(fields, "d", m);
    model->V = covariance_or_identity(fields, "V", m);
    model->cross = model_matrix_or_zeros(fields, "cross", n, m);
    if (param_has(fields, "memory")) {
        read_memory(fields, model);
    } else if (param_has(fields, "L") && !param_has(fields, "W")) {
        Matrix L = param_matrix(fields, "L", n, m);
        model->cross = mat_mul(cx, L, model->V);
        model->W = mat_congruence(cx, mat_transpose(cx, L), model->V);
        return;
    }
    Matrix joint = weights_joint(cx, (Weights){model->W, model->V, model->cross});
    if (mat_max_abs(model->cross) > 0 && !linalg_is_semidefinite(cx, joint))
        param_fail(fields, "cross", "is too large: [W cross; cross' V] must be semidefinite.");
}

const char *const *model_numbered_names(Context *cx, char letter, int count) {
    const char **names = NEW_ARRAY(cx, const char *, count + 1);
    for (int i = 0; i < count; i++)
        names[i] = arena_printf(cx, "%c%d", letter, i + 1);
    return names;
}

static const char *const *read_names(Params fields, const char *name, int count, char letter) {
    int given = 0;
    const char *const *names = param_texts(fields, name, &given);
    if (given == count)
        return names;
    if (given > 0)
        param_fail(fields, name, "has %d names for %d %s.", given, count, name);
    return model_numbered_names(fields.cx, letter, count);
}

static Plant read_plant(Params fields) {
    static const char *const output_members[] = {"D", "d", "V", "cross", "L", "memory"};
    Plant plant = {.fields = fields};
    Model *model = &plant.model;
    read_dynamics(fields, model);
    if (param_has(fields, "C"))
        read_outputs(fields, model);
    for (size_t i = 0; !model_has_outputs(model) && i < COUNT_OF(output_members); i++)
        if (param_has(fields, output_members[i]))
            param_fail(fields, output_members[i], "belongs to a model with outputs: give C too.");
    if (param_has(fields, "continuous") && param_bool(fields, "continuous")) {
        if (model->dt == 0)
            param_fail(fields, "dt", "is required for a continuous model: give the sample time.");
        if (model->memory.outputs > 0)
            param_fail(fields, "memory", "belongs to a discrete model.");
        model_discretize(fields.cx, model);
    }
    plant.states = read_names(fields, "states", model->A.rows, 'x');
    plant.inputs = read_names(fields, "inputs", model->B.cols, 'u');
    plant.outputs = read_names(fields, "outputs", model->C.rows, 'y');
    return plant;
}

static Logged read_logged(Params fit, const char *name, int length) {
    if (length == 0 || !param_has(fit, "log") || !param_has(param_object(fit, "log"), name))
        return (Logged){0};
    Params group = param_object(param_object(fit, "log"), name);
    return (Logged){param_vector(group, "mean", length), param_vector(group, "std", length),
                    param_vector(group, "min", length), param_vector(group, "max", length)};
}

Plant model_read_fit(Params fit) {
    Plant plant = read_plant(param_object(fit, "model"));
    plant.identified = true;
    plant.fit = fit;
    plant.x = read_logged(fit, "x", plant.model.A.rows);
    plant.u = read_logged(fit, "u", plant.model.B.cols);
    plant.y = read_logged(fit, "y", plant.model.C.rows);
    return plant;
}

Plant model_read(Params params, const char *name) {
    if (!json_is_string(param_json(params, name)))
        return read_plant(param_object(params, name));
    Params fit = param_job_result(params, name, "identify");
    if (param_has(fit, "linearized"))
        fit = param_object(fit, "linearized");
    if (!param_has(param_object(fit, "model"), "A"))
        param_fail(params, name,
                   "is a nonlinear fit. Have identify linearise it at a point first.");
    return model_read_fit(fit);
}

void model_require_inputs(Params params, const char *name, const Plant *plant) {
    if (plant->model.B.cols == 0)
        param_fail(params, name, "has no inputs, so nothing can control it. Give B, or `inputs`.");
}

void model_require_state_feedback(Params params, const char *name, const Plant *plant) {
    model_require_inputs(params, name, plant);
    if (model_has_outputs(&plant->model))
        param_fail(params, name, "has outputs, but this needs a measured state. Leave out C.");
}

double model_riccati_seconds(int states, int inputs) {
    double n = states, p = inputs;
    return 5e-6 + 1e-7 * n * n + 6e-9 * n * n * n + 5e-10 * p * p * (n + p);
}

// Weights

static Matrix default_weight(Params params, const char *name, int n, Logged logged) {
    Matrix weight = mat_identity(params.cx, n), diagonal = mat_zeros(params.cx, n, 1);
    for (int i = 0; logged.std.data && i < n; i++) {
        double std = logged.std.data[i];
        diagonal.data[i] = AT(weight, i, i) = std > 0 ? 1 / (std * std) : 1;
    }
    param_set_default(params, name, logged.std.data ? json_vector(diagonal) : json_integer(1));
    return weight;
}

bool model_weighs_outputs(Params params, const Plant *plant) {
    const Model *model = &plant->model;
    if (!model_has_outputs(model))
        return false;
    if (!param_has(params, "Q") || json_is_number(param_json(params, "Q")))
        return true;
    int size = param_matrix(params, "Q", ANY_SIZE, ANY_SIZE).rows;
    return size != model->A.rows || size == model->C.rows;
}

Weights model_read_weights(Params params, const Plant *plant) {
    Context *cx = params.cx;
    const Model *model = &plant->model;
    bool on_outputs = model_weighs_outputs(params, plant);
    int n = model->A.rows, p = model->B.cols, size = on_outputs ? model->C.rows : n;
    Weights weights = {0};
    weights.Q = param_has(params, "Q")
                    ? param_weight(params, "Q", size, SEMIDEFINITE)
                    : default_weight(params, "Q", size, on_outputs ? plant->y : plant->x);
    weights.R = param_has(params, "R") ? param_weight(params, "R", p, SEMIDEFINITE)
                                       : default_weight(params, "R", p, plant->u);
    if (param_has(params, "S")) {
        weights.S = param_matrix(params, "S", size, p);
        if (!linalg_is_semidefinite(cx, weights_joint(cx, weights)))
            param_fail(params, "S",
                       "makes the cost indefinite: [Q S; S' R] must be positive semidefinite. The "
                       "riccati job takes indefinite weights.");
    }
    if (!on_outputs)
        return weights;
    Matrix weighed = mat_block_diagonal(cx, model->C, mat_identity(cx, p));
    mat_set_block(weighed, 0, n, model->D);
    return weights_split(cx, mat_congruence(cx, weighed, weights_joint(cx, weights)), n);
}
