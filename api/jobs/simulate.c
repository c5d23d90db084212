// Runs a plant, in open or closed loop, and stores the run as a data set.
#include "api/control/regulator.h"
#include "api/job.h"
#include "engine/control/loop.h"
#include "engine/control/simulator.h"

enum {
    MAX_VALUES = 1 << 28, // in the data set
    CHUNK_VALUES = 1 << 17,
    CURVE_POINTS = 300,
    CURVE_SIGNALS = 16, // of each kind
};

static const Field params[] = {
    MODEL_FIELD,
    {"steps", FIELD_INTEGER, "Transitions per trajectory, which so has one row more.",
     .fallback = "100", .min = 1, .max = 1e8},
    {"trajectories", FIELD_INTEGER, "Independent runs.", .fallback = "1", .min = 1, .max = 1e7},
    GAIN_FIELD,
    CONTROLLER_FIELD,
    POINT_FIELD,
    LIMITS_FIELD,
    {"input_std", FIELD_MATRIX,
     "White noise added to each input. 0 with a controller or an excitation; else 1, or as "
     "logged."},
    {"excitation", FIELD_MATRIX,
     "Steps x inputs, added to the inputs: a step test or a multisine."},
    {"disturbance", FIELD_MATRIX, "A constant added to each input at the plant, and not recorded."},
    {"initial_state", FIELD_MATRIX, "By default the operating point."},
    {"noise", FIELD_BOOLEAN, "Whether w and v are drawn.", .fallback = "true"},
    {0},
};

static const Field curve_fields[] = {
    {"step", FIELD_NUMBER, "The steps shown.", LIST},
    {"measurements", FIELD_MATRIX, "One row per output, or else per state; the first 16."},
    {"inputs", FIELD_MATRIX, "One row per input; the first 16."},
    {0},
};

static const Field result[] = {
    {"dataset", FIELD_TEXT, "The id of the new data set."},
    {"columns", FIELD_TEXT, "trajectory, then x1.., u1.. and, with outputs, y1..", LIST},
    {"rows", FIELD_INTEGER, "In the data set."},
    {"saturated_share", FIELD_NUMBER, "The share of rows with an input held at a limit."},
    {"curve", FIELD_OBJECT, "The first trajectory, thinned.", .fields = curve_fields},
    {0},
};

typedef struct {
    Plant plant;
    GivenRegulator given;
    Scenario scenario;
    int steps, trajectories, columns;
} Request;

static Matrix read_input_std(Params given, const Request *request) {
    Matrix logged = request->plant.u.std;
    bool driven = request->given.given || param_has(given, "excitation");
    param_set_default(given, "input_std",
                      !driven && logged.data ? json_vector(logged) : json_integer(!driven));
    Matrix std = param_vector(given, "input_std", request->plant.model.B.cols);
    for (int i = 0; i < std.rows; i++)
        if (std.data[i] < 0)
            param_fail(given, "input_std", "must not be negative.");
    return std;
}

static void *prepare(Job *job, Demand *demand) {
    Params given = job->params;
    Request *request = NEW(job->cx, Request);
    request->plant = model_read(given, "model");
    request->given = regulator_read(given, &request->plant);
    request->steps = param_int(given, "steps");
    request->trajectories = param_int(given, "trajectories");
    const Model *model = &request->plant.model;
    const Regulator *regulator = &request->given.regulator;
    int n = model->A.rows, p = model->B.cols;
    request->columns = 1 + n + p + model->C.rows;
    double rows = (request->steps + 1.0) * request->trajectories;
    if (rows * request->columns > MAX_VALUES)
        fail_field(job->cx, param_path(given, "steps"), ERROR_TOO_LARGE,
                   "The data set would hold %.3g values; the limit is %d. Take fewer steps or "
                   "trajectories.",
                   rows * request->columns, MAX_VALUES);
    if (regulator->limits.min.data && !request->given.on_state &&
        loop_is_instantaneous(model, regulator->controller))
        param_fail(given, "input_limits",
                   "cannot be simulated when both the plant and the controller have a D, since the "
                   "input then depends on itself. Design with estimator \"predictor\".");

    Scenario *scenario = &request->scenario;
    *scenario = (Scenario){model,
                           .on_state = request->given.on_state,
                           .noisy = param_bool(given, "noise"),
                           .input_std = read_input_std(given, request),
                           .disturbance = model_vector_or_zeros(given, "disturbance", p),
                           .seed = job->seed};
    if (param_has(given, "initial_state"))
        scenario->start = param_vector(given, "initial_state", n);
    if (param_has(given, "excitation"))
        scenario->excitation = param_matrix(given, "excitation", request->steps, p);
    double size = request->columns + regulator->controller.A.rows;
    *demand = (Demand){rows * (2e-7 + 1e-7 * request->columns + 2e-9 * size * size),
                       16.0 * CHUNK_VALUES + 200 * size * size, .creates_dataset = true};
    return request;
}

// An inline plant in open loop starts from zero, whether or not it can rest there.
static void settle_point(Context *cx, Request *request) {
    const Model *model = &request->plant.model;
    Regulator *regulator = &request->given.regulator;
    if (request->given.given || request->plant.identified || regulator->point.u.data)
        regulator_complete_point(cx, &request->plant, &request->given);
    else
        regulator->point =
            (OperatingPoint){mat_zeros(cx, model->A.rows, 1), mat_zeros(cx, model->B.cols, 1),
                             mat_zeros(cx, model_measurements(model), 1)};
    request->scenario.regulator = *regulator;
    if (!request->scenario.start.data)
        request->scenario.start = regulator->point.x;
}

static const char *const *column_names(Context *cx, const Request *request) {
    const Model *model = &request->plant.model;
    const char **names = NEW_ARRAY(cx, const char *, request->columns + 1);
    const int counts[] = {model->A.rows, model->B.cols, model->C.rows};
    int column = 0;
    names[column++] = "trajectory";
    for (size_t kind = 0; kind < COUNT_OF(counts); kind++)
        for (int i = 1; i <= counts[kind]; i++)
            names[column++] = arena_printf(cx, "%c%d", "xuy"[kind], i);
    return names;
}

// `shown` holds rows of the data set, each with its step in place of the trajectory.
static json_t *curve_json(Context *cx, const Model *model, Matrix shown) {
    Matrix signals = mat_transpose(cx, shown);
    int n = model->A.rows, p = model->B.cols, measured = model_has_outputs(model) ? 1 + n + p : 1;
    return JSON_OF(
        {"step", json_vector(mat_rows(signals, 0, 1))},
        {"measurements",
         json_matrix(mat_rows(signals, measured, MIN(model_measurements(model), CURVE_SIGNALS)))},
        {"inputs", json_matrix(mat_rows(signals, 1 + n, MIN(p, CURVE_SIGNALS)))});
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    Request *request = prepared;
    settle_point(cx, request);
    Simulator *simulator = simulator_new(cx, &request->scenario);
    const char *const *names = column_names(cx, request);
    Dataset dataset = job->host->dataset_create(cx, job->host, names, request->columns);

    int64_t length = request->steps + 1, rows = length * request->trajectories, saturated = 0;
    int stride = (request->steps + CURVE_POINTS - 1) / CURVE_POINTS, filled = 0;
    Matrix chunk =
        mat_uninitialized(cx, (int)MIN(rows, CHUNK_VALUES / request->columns), request->columns);
    Matrix shown = mat_uninitialized(cx, request->steps / stride + 1, request->columns);
    for (int64_t row = 0; row < rows; row++) {
        int64_t trajectory = row / length;
        if (row % length == 0)
            simulator_restart(simulator, (uint64_t)trajectory);
        AT(chunk, filled, 0) = (double)trajectory;
        saturated += simulator_step(cx, simulator, mat_row(chunk, filled) + 1);
        if (trajectory == 0 && row % stride == 0) {
            mat_assign(mat_rows(shown, (int)row / stride, 1), mat_rows(chunk, filled, 1));
            AT(shown, row / stride, 0) = (double)row;
        }
        if (row % 128 == 0)
            context_progress(cx, (double)row / (double)rows);
        if (++filled == chunk.rows || row + 1 == rows) {
            job->host->dataset_append(cx, job->host, &dataset, mat_rows(chunk, 0, filled));
            filled = 0;
        }
    }
    return JSON_OF({"dataset", json_string(dataset.id)},
                   {"columns", json_strings(names, (size_t)request->columns)},
                   {"rows", json_integer(rows)},
                   {"saturated_share", json_double((double)saturated / (double)rows)},
                   {"curve", curve_json(cx, &request->plant.model, shown)});
}

const JobType simulate_job = {
    .name = "simulate",
    .summary = "Runs a plant in open or closed loop, and stores the run as a data set.",
    .params = params,
    .result = result,
    .example =
        "{\"model\": {\"A\": [[0.9, 0.1], [0, 0.8]], \"B\": [0, 1], \"W\": 0.01}, \"steps\": 200}",
    .prepare = prepare,
    .run = run,
};
