// The job `ars`: trains a linear policy by random search on an environment.
#include "api/job.h"
#include "api/search/checkpoint.h"
#include "api/search/env.h"
#include "api/search/policy.h"
#include "api/search/settings.h"
#include "engine/control/riccati.h"
#include "engine/search/builtin.h"

#define MAX_WEIGHTS_TRIED 5e7 // in one iteration
#define MAX_BUDGET 1e15

static const Field rough_fields[] = {
    {"euler_steps", FIELD_INTEGER,
     "MuJoCo: Euler steps for each action, in place of the model's frames.", .min = 1, .max = 1000},
    {"horizon", FIELD_INTEGER, "Shorter episodes.", .min = 1, .max = MAX_HORIZON},
    {0},
};

static const Field params_fields[] = {
    ENV_FIELD,
    ARS_SETTINGS_FIELDS,
    {"iterations", FIELD_INTEGER, "Stop after this many. With no budget given, the task's is used.",
     .min = 1, .max = MAX_BUDGET},
    {"max_steps", FIELD_INTEGER, "Stop at the end of the iteration that passes this many steps.",
     .min = 1, .max = MAX_BUDGET},
    {"max_episodes", FIELD_INTEGER, "Likewise for training episodes.", .min = 1, .max = MAX_BUDGET},
    {"target_return", FIELD_NUMBER, "Stop once fresh evaluation episodes average this."},
    POLICY_FIELD("The policy to start from, or the id of an ars job."),
    {"survival_bonus", FIELD_NUMBER,
     "The reward for each step survived that is left out of training. The task's by default.",
     .min = -1e9, .max = 1e9},
    {"clip_actions", FIELD_BOOLEAN, "Clip actions to the model's control ranges.",
     .fallback = "true"},
    {"rough", FIELD_OBJECT,
     "Fast: the cheaper likeness of the task that training starts on. {} is none.",
     .fields = rough_fields},
    {"evaluate_every", FIELD_INTEGER, "Iterations between points of the curve.", .min = 1,
     .max = 1e9},
    {"evaluation_episodes", FIELD_INTEGER,
     "Episodes behind `return`: 20 on MuJoCo, else 100. A fifth as many make a point of the curve.",
     .min = 1, .max = 10000},
    {0},
};

static const Field evaluation_fields[] = {
    {"episodes", FIELD_INTEGER, "Episodes behind `return`."},
    {"std", FIELD_NUMBER, "The standard deviation of their returns."},
    {"diverged", FIELD_INTEGER, "How many of them blew up, and count only up to that step."},
    {"iteration", FIELD_INTEGER, "The iteration that gave the policy."},
    {"episodes_spent", FIELD_INTEGER, "All episodes played to evaluate and not to train."},
    {"steps_spent", FIELD_INTEGER, "Their steps."},
    {0},
};

static const Field curve_fields[] = {
    {"steps", FIELD_NUMBER, "Training steps so far.", .count = LIST},
    {"return", FIELD_NUMBER, "The mean over the probe episodes; null if one diverged.",
     .count = LIST},
    {"episodes", FIELD_NUMBER, "Training episodes so far.", .count = LIST},
    {0},
};

static const Field result_fields[] = {
    {"policy", FIELD_OBJECT, "The best policy found.", .fields = policy_fields},
    {"return", FIELD_NUMBER,
     "Its mean return on fresh episodes, survival bonus included; if cut short, on the probes."},
    {"stopped", FIELD_TEXT, "Why it ended.",
     .choices = CHOICES("target", "budget", "cancelled", "timeout")},
    {"iterations", FIELD_INTEGER, "Iterations done."},
    {"episodes", FIELD_INTEGER, "Training episodes."},
    {"steps", FIELD_INTEGER, "Training steps."},
    {"rough_steps", FIELD_INTEGER, "Those of them taken on the `rough` likeness."},
    {"diverged", FIELD_INTEGER, "Training episodes that blew up, and were ranked last."},
    {"evaluation", FIELD_OBJECT, "How `return` was measured.", .fields = evaluation_fields},
    {"simulator", FIELD_TEXT, "What ran the episodes, with its version."},
    {"dt", FIELD_NUMBER, "Seconds for each step, if known."},
    {"cost", FIELD_NUMBER, "Linear: the policy's exact cost per step; null if it is unstable."},
    {"optimal_cost", FIELD_NUMBER, "Linear: that of the LQR gain."},
    {"gap", FIELD_NUMBER, "Linear: cost / optimal_cost - 1."},
    {"curve", FIELD_OBJECT, "The learning curve.", .fields = curve_fields},
    {0},
};

typedef struct {
    Env env;
    ArsSettings settings;
    TrainingPlan plan;

    // While it runs
    Environment environment;
    Training training;
    Checkpointer checkpointer;
} Search;

static Fidelity read_rough(Params params, const Env *env, const Recipe *recipe) {
    if (recipe->settings.variant != ARS_FAST) {
        if (param_has(params, "rough"))
            param_fail(params, "rough", "is only for the variant fast.");
        return (Fidelity){env->horizon, 0};
    }
    Fidelity preset = recipe->rough;
    param_set_default(
        params, "rough",
        JSON_OF({"euler_steps", preset.euler_steps ? json_integer(preset.euler_steps) : NULL},
                {"horizon", preset.horizon ? json_integer(preset.horizon) : NULL}));
    Params rough = param_object(params, "rough");
    if (param_has(rough, "euler_steps") && env->task > PHYSICS_CUSTOM)
        param_fail(rough, "euler_steps", "is only for MuJoCo tasks.");
    int horizon = param_int_or(rough, "horizon", env->horizon);
    return (Fidelity){MIN(horizon, env->horizon), param_int_or(rough, "euler_steps", 0)};
}

static TrainingPlan read_plan(Params params, const Env *env, const Recipe *recipe) {
    const Preset *preset = env->preset;
    bool physical = env->task <= PHYSICS_CUSTOM;
    if (!param_has(params, "iterations") && !param_has(params, "max_steps") &&
        !param_has(params, "max_episodes"))
        param_set_default(params, preset->steps ? "max_steps" : "iterations",
                          json_integer(preset->steps ? preset->steps : preset->iterations));
    param_set_default(params, "survival_bonus",
                      json_double(preset->survival_bonus * (1 - recipe->bonus_kept)));
    param_set_default(params, "evaluate_every", json_integer(recipe->evaluate_every));
    param_set_default(params, "evaluation_episodes", json_integer(physical ? 20 : 100));
    return (TrainingPlan){
        .iterations = param_int64_or(params, "iterations", 0),
        .steps = param_int64_or(params, "max_steps", 0),
        .episodes = param_int64_or(params, "max_episodes", 0),
        .target = param_number_or(params, "target_return", INFINITY),
        .horizon = env->horizon,
        .survival_bonus = param_number(params, "survival_bonus"),
        .evaluate_every = param_int(params, "evaluate_every"),
        .evaluation_episodes = param_int(params, "evaluation_episodes"),
        .rough = read_rough(params, env, recipe),
    };
}

static Demand demand_of(const Search *search) {
    const TrainingPlan *plan = &search->plan;
    double candidates = ars_candidates(search->settings), steps = INFINITY;
    const double limits[] = {(double)plan->steps, (double)plan->episodes * plan->horizon,
                             (double)plan->iterations * candidates * plan->horizon};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        steps = limits[i] > 0 ? MIN(steps, limits[i]) : steps;
    steps += (candidates + plan->evaluation_episodes) * plan->horizon;
    // A robot's size is not known until it loads, so it is taken for Humanoid's.
    bool physical = search->env.task <= PHYSICS_CUSTOM;
    double weights = physical ? 6000 : MAX(16, (double)mat_size(search->env.plant.model.B));
    return (Demand){env_seconds(&search->env, steps),
                    physical * MJCF_MAX_BYTES + (16 * candidates + 800) * weights};
}

static void *prepare(Job *job, Demand *demand) {
    Params params = job->params;
    Search *search = NEW(job->cx, Search);
    search->env = env_read(params);
    const Preset *preset = search->env.preset;
    const Recipe *recipe = ars_settings_want_fast(params) ? &preset->fast : &preset->faithful;
    search->settings = ars_settings_read(params, recipe->settings);
    search->plan = read_plan(params, &search->env, recipe);
    if (search->env.task == TASK_LINEAR && mat_max_abs(search->env.plant.model.W) == 0)
        param_fail(params, "env.model", "has no noise W, so its state would never leave zero.");
    if (param_has(params, "policy"))
        policy_read(params, ANY_SIZE, ANY_SIZE, NULL); // the sizes are known once the model loads
    *demand = demand_of(search);
    return search;
}

static Ars first_state(Job *job, const Search *search) {
    const Environment *environment = &search->environment;
    ars_settings_require_room(job->params, search->settings, environment->blank.M,
                              MAX_WEIGHTS_TRIED);
    Ars ars = ars_new(job->cx, search->settings, job->seed, &environment->blank,
                      environment->action_scale);
    if (!param_bool(job->params, "clip_actions"))
        for (int i = 0; i < environment->actions; i++)
            ars.policy.min[i] = -INFINITY, ars.policy.max[i] = INFINITY;
    if (param_has(job->params, "policy")) {
        double count;
        Policy start =
            policy_read(job->params, environment->actions, environment->observations, &count);
        ars_start_from(&ars, &start, count);
    } else if (environment->knows_scale) {
        ars_start_from(&ars, &environment->blank, 0);
    }
    return ars;
}

static void train(Context *cx, void *argument) {
    Search *search = argument;
    training_run(cx, &search->environment, &search->plan, &search->training, checkpoint_if_due,
                 &search->checkpointer);
}

static json_t *curve_json(Context *cx, const Training *training) {
    Matrix columns = mat_transpose(cx, mat_rows(training->curve, 0, training->curve_points));
    return JSON_OF({"steps", json_vector(mat_rows(columns, 0, 1))},
                   {"return", json_vector(mat_rows(columns, 2, 1))},
                   {"episodes", json_vector(mat_rows(columns, 1, 1))});
}

static json_t *result_json(Context *cx, const Search *search, const char *stopped) {
    const Training *training = &search->training;
    Score score = training->score;
    json_t *evaluation = JSON_OF({"episodes", json_integer(score.episodes)},
                                 {"std", json_double(score.episodes ? score.std : NAN)},
                                 {"diverged", json_integer(score.diverged)},
                                 {"iteration", json_integer(training->best_iteration)},
                                 {"episodes_spent", json_integer(training->evaluation.episodes)},
                                 {"steps_spent", json_integer(training->evaluation.steps)});
    double dt = search->environment.dt;
    return JSON_OF({"policy", policy_json(&training->best, training->best_count)},
                   {"return", json_double(score.episodes ? score.mean : NAN)},
                   {"stopped", json_string(stopped)},
                   {"iterations", json_integer(training->ars.iteration)},
                   {"episodes", json_integer(training->training.episodes)},
                   {"steps", json_integer(training->training.steps)},
                   {"rough_steps", json_integer(training->rough.steps)},
                   {"diverged", json_integer(training->diverged)}, {"evaluation", evaluation},
                   {"simulator", json_printf(cx, "%s", search->environment.simulator)},
                   {"dt", json_double(dt > 0 ? dt : NAN)}, {"curve", curve_json(cx, training)});
}

static double optimal_cost(Context *cx, const Env *env) {
    const Model *model = &env->plant.model;
    return mat_dot(riccati_solve(cx, model->A, model->B, env->weights).P, model->W);
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    Search *search = prepared;
    const Env *env = &search->env;
    // First, so that a plant that no policy can stabilise fails at once.
    double optimum = env->task == TASK_LINEAR ? optimal_cost(cx, env) : NAN;
    search->environment = env_open(cx, env);
    search->training = training_new(cx, first_state(job, search));
    search->checkpointer = checkpoint_resume(cx, job->host, &search->training);
    if (!context_try(cx, train, search)) {
        bool cancelled = error_is(&cx->error, ERROR_CANCELLED);
        if (!cancelled && !error_is(&cx->error, ERROR_TIMEOUT))
            fail_with(cx, &cx->error);
        return result_json(cx, search, cancelled ? "cancelled" : "timeout");
    }
    json_t *result = result_json(cx, search, search->training.reached ? "target" : "budget");
    if (env->task != TASK_LINEAR)
        return result;
    double cost = builtin_linear_cost(cx, &env->plant.model, env->weights, &search->training.best);
    return JSON_ADD(result, {"cost", json_double(cost)}, {"optimal_cost", json_double(optimum)},
                    {"gap", json_double(cost / optimum - 1)});
}

static void export(Job *job, Params result, const char *format, Text *out) {
    (void)job;
    Policy policy = policy_read(result, ANY_SIZE, ANY_SIZE, NULL);
    policy_export(out, &policy, format);
}

const JobType ars_job = {
    .name = "ars",
    .summary = "Train a linear policy by Augmented Random Search, on MuJoCo or a built-in task.",
    .params = params_fields,
    .result = result_fields,
    .example = "{\"env\": {\"task\": \"cartpole\"}, \"target_return\": 490}",
    .prepare = prepare,
    .run = run,
    .export_formats = policy_export_formats,
    .export = export,
    .score = "return",
    .samples = "steps",
};
