// The `policy_gradient` job: descent on a static gain, set against the optimum.
#include "engine/control/policy_gradient.h"
#include "api/control/model.h"
#include "api/job.h"
#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"
#include "engine/core/pool.h"

enum { MAX_ITERATIONS = 1000000, CURVE_POINTS = 200, MAX_SIZE = 400 };

// In the order of PolicyMethod.
static const char *const methods[] = {"gauss_newton", "natural",   "exact",
                                      "zeroth_order", "reinforce", NULL};

static const Field params[] = {
    MODEL_FIELD,
    Q_FIELD,
    R_FIELD,
    S_FIELD,
    {"K", FIELD_MATRIX, "A stabilising gain to start from. One is found if it is left out."},
    {"method", FIELD_TEXT, "The first three use exact gradients, and the last two only rollouts.",
     .fallback = "\"gauss_newton\"", .choices = methods},
    {"iterations", FIELD_INTEGER, "The most steps: 10000 with exact gradients, else 200.", .min = 1,
     .max = MAX_ITERATIONS},
    {"step_size", FIELD_NUMBER,
     "A fixed multiple of the exact direction; with rollouts, the length of the first step.",
     .min = 0, .max = INFINITY, .open = true},
    {"tolerance", FIELD_NUMBER, "Exact gradients: stop at this relative distance from the optimum.",
     .min = 0, .max = 1},
    {"rollouts", FIELD_INTEGER, "Rollouts per iteration, a multiple of 8.",
     .min = POLICY_ROLLOUT_GROUP, .max = 1 << 20},
    {"horizon", FIELD_INTEGER, "Steps in each rollout.", .min = 2, .max = 100000},
    {"exploration", FIELD_NUMBER,
     "zeroth_order: the size of a perturbation of K. reinforce: the input noise's deviation.",
     .min = 0, .max = INFINITY, .open = true},
    {0},
};

static const Field curve_fields[] = {
    {"samples", FIELD_NUMBER, "Simulated steps so far, or evaluations of the exact gradient.",
     LIST},
    {"iteration", FIELD_INTEGER, "Steps taken.", LIST},
    {"cost", FIELD_NUMBER, "The gain's true cost.", LIST},
    {"gap", FIELD_NUMBER, "Its excess over the optimal cost, as a share of that.", LIST},
    {0},
};

static const Field result[] = {
    {"method", FIELD_TEXT, "The method used."},
    {"K", FIELD_MATRIX, "The last gain, for u = -K x. It stabilises the model."},
    {"cost", FIELD_NUMBER, "Its average cost per step."},
    {"optimal_cost", FIELD_NUMBER, "The least cost of any controller."},
    {"gap", FIELD_NUMBER, "cost / optimal_cost - 1."},
    {"converged", FIELD_BOOLEAN, "Exact gradients: whether the tolerance was met."},
    {"initial_gain", FIELD_MATRIX, "The gain that descent started from."},
    {"iterations", FIELD_INTEGER, "Steps taken."},
    {"samples", FIELD_NUMBER, "Simulated steps, or evaluations of the exact gradient."},
    {"rejected_steps", FIELD_INTEGER, "Steps cut short or dropped to keep the loop stable."},
    {"step_size", FIELD_NUMBER, "With rollouts: the length of the first step."},
    {"exploration", FIELD_NUMBER, "With rollouts: the size of the perturbations."},
    {"curve", FIELD_OBJECT, "Progress against samples.", .fields = curve_fields},
    {0},
};

typedef struct {
    PolicySearch search;
    Matrix start; // may be absent
} Descent;

static void read_sampling(Params given, PolicySearch *search) {
    if (param_has(given, "tolerance"))
        param_fail(given, "tolerance", "applies only to exact gradients. Set iterations instead.");
    param_set_default(given, "iterations", json_integer(200));
    param_set_default(given, "rollouts", json_integer(64));
    param_set_default(given, "horizon", json_integer(100));
    search->rollouts = param_int(given, "rollouts");
    search->horizon = param_int(given, "horizon");
    search->exploration = param_number_or(given, "exploration", 0);
    if (search->rollouts % POLICY_ROLLOUT_GROUP != 0)
        param_fail(given, "rollouts", "must be a multiple of %d.", POLICY_ROLLOUT_GROUP);
}

static void read_exact(Params given, PolicySearch *search) {
    param_refuse(given, CHOICES("rollouts", "horizon", "exploration"),
                 "applies only to the methods zeroth_order and reinforce.");
    param_set_default(given, "iterations", json_integer(10000));
    param_set_default(given, "tolerance", json_double(1e-8));
    search->tolerance = param_number(given, "tolerance");
}

static void *prepare(Job *job, Demand *demand) {
    Params given = job->params;
    Plant plant = model_read(given, "model");
    model_require_state_feedback(given, "model", &plant);
    int n = plant.model.A.rows, p = plant.model.B.cols;
    if (n + p > MAX_SIZE)
        fail_field(job->cx, param_path(given, "model"), ERROR_TOO_LARGE,
                   "policy_gradient takes up to %d states and inputs together.", MAX_SIZE);
    Descent *descent = NEW(job->cx, Descent);
    PolicySearch *search = &descent->search;
    *search = (PolicySearch){
        .A = plant.model.A,
        .B = plant.model.B,
        .W = plant.model.W,
        .weights = model_read_weights(given, &plant),
        .method = param_choice(given, "method", methods),
        .step_size = param_number_or(given, "step_size", 0),
        .seed = job->seed,
    };
    param_weight(given, "R", p, DEFINITE);
    (policy_is_sampled(search->method) ? read_sampling : read_exact)(given, search);
    search->iterations = param_int(given, "iterations");
    if (param_has(given, "K"))
        descent->start = param_matrix(given, "K", p, n);

    double size = n + p, steps = (double)search->rollouts * search->horizon;
    double iterations =
        MIN(search->iterations, search->method == POLICY_GAUSS_NEWTON ? 20 : INFINITY);
    demand->seconds = iterations * (5e-6 + 3e-9 * pow(size, 3) + 5e-10 * steps * size * size);
    demand->bytes = 3000 * size * size + 16.0 * search->iterations;
    if (search->method == POLICY_REINFORCE) // each thread keeps four whole rollouts
        demand->bytes += 32 * (size + 2) * search->horizon * parallel_width(job->cx);
    return descent;
}

static double gap_of(double cost, double optimal) {
    return cost == optimal ? 0 : fmax(cost / optimal - 1, 0);
}

static json_t *curve_of(const PolicyTrace *trace, double optimal) {
    json_t *samples = json_array(), *iterations = json_array();
    json_t *costs = json_array(), *gaps = json_array();
    int intervals = MIN(trace->iterations, CURVE_POINTS);
    for (int point = 0; point <= intervals; point++) {
        int i = (int)((int64_t)point * trace->iterations / MAX(intervals, 1));
        json_array_append_new(samples, json_double(trace->samples[i]));
        json_array_append_new(iterations, json_integer(i));
        json_array_append_new(costs, json_double(trace->costs[i]));
        json_array_append_new(gaps, json_double(gap_of(trace->costs[i], optimal)));
    }
    return JSON_OF({"samples", samples}, {"iteration", iterations}, {"cost", costs}, {"gap", gaps});
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    const Descent *descent = prepared;
    const PolicySearch *search = &descent->search;
    double optimal = mat_dot(riccati_solve(cx, search->A, search->B, search->weights).P, search->W);
    Matrix start = descent->start;
    if (!start.data)
        start = policy_stabilize(cx, search->A, search->B, search->weights);
    if (!lyapunov_is_stable(cx, model_closed_loop(cx, search->A, search->B, start)))
        param_fail(job->params, "K",
                   "does not stabilise the model under u = -K x. Leave it out to have one found.");

    PolicyTrace trace = policy_descend(cx, search, start);
    double cost = trace.costs[trace.iterations];
    bool sampled = policy_is_sampled(search->method);
    return JSON_OF({"method", json_string(methods[search->method])}, {"K", json_matrix(trace.K)},
                   {"cost", json_double(cost)}, {"optimal_cost", json_double(optimal)},
                   {"gap", json_double(gap_of(cost, optimal))},
                   {"converged", sampled ? NULL : json_boolean(trace.converged)},
                   {"initial_gain", json_matrix(start)},
                   {"iterations", json_integer(trace.iterations)},
                   {"samples", json_double(trace.samples[trace.iterations])},
                   {"rejected_steps", json_integer(trace.rejected)},
                   {"step_size", sampled ? json_double(trace.step_size) : NULL},
                   {"exploration", sampled ? json_double(trace.exploration) : NULL},
                   {"curve", curve_of(&trace, optimal)});
}

const JobType policy_gradient_job = {
    .name = "policy_gradient",
    .summary = "Descend on a feedback gain, with exact gradients or with rollouts alone.",
    .params = params,
    .result = result,
    .example = "{\"model\": {\"A\": [[1, 0.1], [0, 1]], \"B\": [0, 0.1]}, \"method\": \"natural\"}",
    .prepare = prepare,
    .run = run,
    .score = "cost",
    .lower_is_better = true,
    .samples = "samples",
};
