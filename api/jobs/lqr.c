// Designs a controller for a plant, and certifies it where the evidence allows.
#include "api/control/design.h"
#include "api/control/export.h"

#include <string.h>
#include <strings.h>

enum { DEFAULT_DRAWS = 400, MAX_HORIZON = 100000, MAX_SCHEDULE_ENTRIES = 1 << 22 };

static const Field params[] = {
    MODEL_FIELD,
    Q_FIELD,
    R_FIELD,
    S_FIELD,
    UNCERTAINTY_FIELD,
    {"method", FIELD_TEXT,
     "auto is ce without an uncertainty; with one, robust if that certifies, else sampled.",
     .fallback = "\"auto\"", .choices = design_methods},
    {"setpoint", FIELD_ANY,
     "Values to hold: {name: value}, or one per measurement with null for those left free."},
    {"integral", FIELD_BOOLEAN, "Removes steady errors. On by default with a set point."},
    {"integral_time", FIELD_NUMBER,
     "Steps in which a steady error should fade. By default, from the speed of the loop.", .min = 1,
     .max = 1e9},
    LIMITS_FIELD,
    {"estimator", FIELD_TEXT,
     "Whether the Kalman filter lets u[t] use y[t]. By default it does, unless y[t] depends on "
     "u[t].",
     .choices = CHOICES("current", "predictor")},
    {"horizon", FIELD_INTEGER, "Steps of a finite horizon, for ce on a measured state.", .min = 1,
     .max = MAX_HORIZON},
    {"terminal_weight", FIELD_MATRIX, "Weight on the state after the last of them. Q by default."},
    {"fir_length", FIELD_INTEGER,
     "Length of the sls response. By default, until more gains little.", .min = 1,
     .max = SLS_MAX_LENGTH},
    {"draws", FIELD_INTEGER, "Plants over which sampled minimises the mean cost; 400.", .min = 8,
     .max = 10000},
    {0},
};

// An identify job that chose its model by fit keeps a certifiable one beside it.
typedef struct {
    DesignMethod method;
    DesignTask best, certifiable;
    bool has_certifiable;
} Request;

static int setpoint_index(Params request, const char *name, const char *const *names) {
    int found = -1;
    for (int i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0 || (found < 0 && strcasecmp(name, names[i]) == 0))
            found = i;
    if (found < 0)
        param_fail(request, "setpoint",
                   "names \"%.80s\", which is not measured. Choose from: %.400s.", name,
                   text_join(request.cx, names));
    return found;
}

static Matrix read_setpoint(Params request, const Plant *plant) {
    if (!param_has(request, "setpoint"))
        return (Matrix){0};
    json_t *given = param_json(request, "setpoint"), *value = NULL;
    Matrix setpoint = mat_filled(request.cx, model_measurements(&plant->model), 1, NAN);
    if (json_is_array(given) || (json_is_number(given) && setpoint.rows == 1))
        param_overwrite(request, "setpoint", setpoint);
    else if (!json_is_object(given))
        param_fail(request, "setpoint",
                   "must be {name: value}, or an array of %d: one per measurement.", setpoint.rows);
    const char *name = NULL;
    json_object_foreach (given, name, value) {
        int index = setpoint_index(request, name, model_measurement_names(plant));
        if (!json_is_null(value))
            setpoint.data[index] = param_number(param_object(request, "setpoint"), name);
    }
    for (int i = 0; i < setpoint.rows; i++)
        if (!isnan(setpoint.data[i]))
            return setpoint;
    param_fail(request, "setpoint", "sets no value. Give one, or leave it out.");
}

static void refuse_unless(bool used, Params request, const char *name, const char *need) {
    if (!used && param_has(request, name))
        param_fail(request, name, "applies only %s.", need);
}

static void read_horizon(Params request, DesignMethod method, DesignTask *task) {
    refuse_unless(param_has(request, "horizon"), request, "terminal_weight", "with a horizon");
    if (!param_has(request, "horizon"))
        return;
    const Model *model = &task->plant.model;
    refuse_unless(method == DESIGN_AUTO || method == DESIGN_CE, request, "horizon", "to method ce");
    refuse_unless(!model_has_outputs(model), request, "horizon", "when the state is measured");
    refuse_unless(false, request, "uncertainty", "without a horizon");
    task->horizon = param_int(request, "horizon");
    double entries = (double)task->horizon * (double)mat_size(model->B);
    if (entries > MAX_SCHEDULE_ENTRIES)
        fail_field(request.cx, param_path(request, "horizon"), ERROR_TOO_LARGE,
                   "The gains would have %.0f entries; the limit is %d. Shorten the horizon.",
                   entries, MAX_SCHEDULE_ENTRIES);
    task->terminal = param_has(request, "terminal_weight")
                         ? param_weight(request, "terminal_weight", model->A.rows, SEMIDEFINITE)
                         : task->weights.Q;
}

static void read_integral(Params request, DesignTask *task) {
    param_set_default(request, "integral",
                      json_boolean(task->goal.setpoint.data && task->horizon == 0));
    task->integral = param_bool(request, "integral");
    refuse_unless(!task->integral || task->horizon == 0, request, "integral", "without a horizon");
    refuse_unless(task->integral, request, "integral_time", "with integral action");
    if (param_has(request, "integral_time"))
        task->integral_time = param_number(request, "integral_time");
}

// The size of the design state, at most.
static int design_order(const DesignTask *task) {
    const Model *model = &task->plant.model;
    int integrators = model_measurements(model);
    for (int i = 0; i < task->goal.setpoint.rows; i++)
        integrators -= isnan(task->goal.setpoint.data[i]) != 0;
    return model->A.rows + (task->integral ? MIN(integrators, model->B.cols) : 0);
}

static void check_method(Params request, DesignMethod method, const DesignTask *task) {
    Context *cx = request.cx;
    int order = design_order(task), p = task->plant.model.B.cols;
    Matrix root;
    if (method != DESIGN_AUTO && method != DESIGN_CE && model_needs_filter(&task->plant.model))
        fail_field(cx, param_path(request, "method"), ERROR_NOT_CERTIFIABLE,
                   "Method %s needs a measured or lagged state, and this model's is estimated. Use "
                   "method ce for LQG, or identify the plant with method \"arx\".",
                   design_methods[method]);
    int loop_order = order + task->plant.model.A.rows + task->plant.model.C.rows;
    if (model_needs_filter(&task->plant.model) && task->evidence.has_set &&
        loop_order > LOOP_MAX_ORDER)
        fail_field(cx, param_path(request, "uncertainty"), ERROR_TOO_LARGE,
                   "The loop to certify has %d states; the limit is %d. Leave out `uncertainty`.",
                   loop_order, LOOP_MAX_ORDER);
    if (method == DESIGN_SAMPLED && !design_can_sample(order, p))
        fail_field(
            cx, param_path(request, "method"), ERROR_TOO_LARGE,
            "Method sampled takes at most %d states, and %d entries in the gain. Use robust.",
            SAMPLED_MAX_STATES, SAMPLED_MAX_GAIN_ENTRIES);
    if (method == DESIGN_SLS &&
        (order > SLS_MAX_STATES || order * task->fir_length > SLS_MAX_ORDER))
        fail_field(
            cx, param_path(request, order > SLS_MAX_STATES ? "method" : "fir_length"),
            ERROR_TOO_LARGE,
            "Method sls takes at most %d states, and states times fir_length up to %d. Use robust.",
            SLS_MAX_STATES, SLS_MAX_ORDER);
    if (method == DESIGN_SLS && !linalg_cholesky(cx, task->weights.R, &root))
        param_fail(request, "R", "must be positive definite for method sls.");
}

static DesignTask read_task(const Job *job, Plant plant, DesignMethod method) {
    Params request = job->params;
    DesignTask task = {plant, model_read_weights(request, &plant),
                       certificate_read_evidence(request, &plant),
                       regulator_goal_near_log(job->cx, &plant), .seed = job->seed};
    task.goal.setpoint = read_setpoint(request, &plant);
    task.goal.limits = regulator_read_limits(request, "input_limits", plant.model.B.cols);
    read_horizon(request, method, &task);
    read_integral(request, &task);
    // A rig cannot set u[t] from a y[t] that depends on it.
    task.predictor = param_has(request, "estimator")
                         ? strcmp(param_text(request, "estimator"), "predictor") == 0
                         : model_has_outputs(&plant.model) && mat_max_abs(plant.model.D) > 0;
    task.fir_length = param_int_or(request, "fir_length", 0);
    task.draws = param_int_or(request, "draws", DEFAULT_DRAWS);
    check_method(request, method, &task);
    return task;
}

static Demand demand_of(const DesignTask *task, DesignMethod method) {
    const Model *model = &task->plant.model;
    double n = design_order(task), p = model->B.cols, solves = 3 + 2 * task->integral;
    if (model_needs_filter(model))
        solves *= 2;
    if (task->evidence.has_set)
        solves += model_needs_filter(model) ? 400 : 50;
    Demand demand = {(solves + task->horizon / 20.0) * model_riccati_seconds((int)n, (int)p),
                     (task->evidence.has_set ? 1000 : 300) * pow(n + p + model->C.rows, 2) +
                         60 * task->horizon * (n + 4) * p};
    if (task->evidence.has_set && method != DESIGN_SLS && n <= SAMPLED_MAX_STATES) {
        bool may_sample = method == DESIGN_AUTO || method == DESIGN_SAMPLED;
        demand.seconds += (1e-6 + (may_sample ? 3e-8 * task->draws : 0)) * n * n * n;
        demand.bytes += may_sample ? 24 * task->draws * (n + p) * (n + p) : 0;
    }
    if (method == DESIGN_SLS) {
        double length = task->fir_length > 0 ? task->fir_length : fmin(128, SLS_MAX_ORDER / n);
        demand.seconds += 2e-5 * length * (n + p) * (n + p);
        demand.bytes += 200 * pow(n * length, 2);
    }
    return demand;
}

static void *prepare(Job *job, Demand *demand) {
    Params given = job->params;
    Request *request = NEW(job->cx, Request);
    DesignMethod method = request->method = param_choice(given, "method", design_methods);
    Plant plant = model_read(given, "model");
    model_require_inputs(given, "model", &plant);
    refuse_unless(method == DESIGN_SLS, given, "fir_length", "to method sls");
    refuse_unless(method == DESIGN_AUTO || method == DESIGN_SAMPLED, given, "draws",
                  "to method sampled");
    refuse_unless(model_needs_filter(&plant.model), given, "estimator",
                  "when the state is estimated from outputs");
    if (method == DESIGN_SAMPLED)
        param_set_default(given, "draws", json_integer(DEFAULT_DRAWS));
    request->has_certifiable = method != DESIGN_CE && !param_has(given, "estimator") &&
                               certificate_can_use_arx(given, &plant);
    if (!request->has_certifiable || method == DESIGN_AUTO) {
        request->best = read_task(job, plant, method);
        *demand = demand_of(&request->best, method);
    }
    if (request->has_certifiable) {
        request->certifiable =
            read_task(job, model_read_fit(param_object(plant.fit, "arx")), method);
        Demand more =
            demand_of(&request->certifiable, method == DESIGN_AUTO ? DESIGN_ROBUST : method);
        demand->seconds += more.seconds;
        demand->bytes += more.bytes;
    }
    return request;
}

typedef struct {
    const DesignTask *task;
    DesignMethod method;
    Design design;
    bool succeeded;
} Attempt;

static void attempt_design(Context *cx, void *argument) {
    Attempt *attempt = argument;
    attempt->design = design_start(cx, attempt->task);
    attempt->succeeded = design_finish(cx, &attempt->design, attempt->method);
}

// Whether the user left the choice of model to identify. Such calls always end in a controller.
static bool chose_automatically(const Job *job, const Plant *plant) {
    if (!plant->identified || !model_has_outputs(&plant->model))
        return false;
    FinishedJob fit =
        job->host->job_read(job->cx, job->host, param_text(job->params, "model"), true);
    return json_equal(json_object_get(fit.params, "method"), json_string("auto"));
}

// For a model that identify chose by its fit.
static const char *why_no_set(const Plant *plant) {
    if (param_has(plant->fit, "arx"))
        return "This design is for the model that simulates best, which has no confidence set. The "
               "ARX model beside it has one: leave out `method` and `estimator`, and weigh the "
               "outputs, to design for that. Or give this job to evaluate, which checks it against "
               "that set.";
    return "Only an ARX model has a confidence set, and none fits this log with white residuals "
           "and independent lags. Call identify with method \"arx\" to see which test fails. The "
           "plant may be nonlinear or drifting, or the log free of noise.";
}

static json_t *result_of(Context *cx, const Request *request, Attempt *attempt, const char *fit) {
    if (attempt->succeeded)
        design_heed_limits(cx, &attempt->design);
    bool must_certify = request->method == DESIGN_ROBUST || request->method == DESIGN_SLS;
    if (!attempt->succeeded || (must_certify && attempt->design.certificate.reason))
        fail(cx, ERROR_NOT_CERTIFIABLE, "%s", attempt->design.certificate.detail);
    return JSON_ADD(design_json(cx, &attempt->design),
                    {"fit", attempt->task->plant.identified ? json_string(fit) : NULL});
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    const Request *request = prepared;
    Attempt arx = {&request->certifiable, request->method},
            best = {&request->best, request->method};
    if (request->has_certifiable && request->method != DESIGN_AUTO) {
        attempt_design(cx, &arx);
        return result_of(cx, request, &arx, "arx");
    }
    arx.method = DESIGN_ROBUST;
    if (request->has_certifiable && context_attempt(cx, attempt_design, &arx) && arx.succeeded)
        return result_of(cx, request, &arx, "arx");

    attempt_design(cx, &best);
    if (!best.succeeded && best.method == DESIGN_AUTO &&
        chose_automatically(job, &request->best.plant))
        best.succeeded = design_finish(cx, &best.design, DESIGN_CE);
    // What stopped the ARX model's certificate says more than that the other model has no set.
    if (arx.design.certificate.reason && !request->best.evidence.has_set)
        best.design.certificate = arx.design.certificate;
    else if (!request->best.evidence.has_set && chose_automatically(job, &request->best.plant))
        best.design.certificate.detail = why_no_set(&request->best.plant);
    return result_of(cx, request, &best, "model");
}

const JobType lqr_job = {
    .name = "lqr",
    .summary = "Designs a controller, with a proved bound on its cost where the data allow one.",
    .params = params,
    .result = design_result_fields,
    .example = "{\"model\": {\"A\": [[1, 0.1], [0, 1]], \"B\": [0.005, 0.1]}, \"Q\": 1, \"R\": 1, "
               "\"uncertainty\": {\"eps_A\": 0.004, \"eps_B\": 0.005}}",
    .prepare = prepare,
    .run = run,
    .export_formats = export_controller_formats,
    .export = export_controller,
    .score = "cost",
    .lower_is_better = true,
};
