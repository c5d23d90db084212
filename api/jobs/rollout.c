// The job `rollout`: one episode of an environment, under a policy or given actions.
#include "api/job.h"
#include "api/search/env.h"
#include "api/search/policy.h"

#include <string.h>

#define MAX_TRACE_NUMBERS 4e6

static const Field start_fields[] = {
    {"qpos", FIELD_MATRIX, "Positions. For cartpole [x, angle], and for pendulum [angle]."},
    {"qvel", FIELD_MATRIX, "Velocities; zero by default."},
    {"state", FIELD_MATRIX, "Linear: the state, in place of the two."},
    {0},
};

static const Field params_fields[] = {
    ENV_FIELD,
    POLICY_FIELD("The policy to follow, or the id of an ars job."),
    {"actions", FIELD_MATRIX, "In place of a policy, a row of actions for each step."},
    {"start", FIELD_OBJECT, "The first state. By default it is drawn as in training.",
     .fields = start_fields},
    {"dataset", FIELD_BOOLEAN, "Also store the episode as a data set. Set it to false for /v1/run.",
     .fallback = "true"},
    {0},
};

static const Field result_fields[] = {
    {"return", FIELD_NUMBER, "The sum of the rewards."},
    {"steps", FIELD_INTEGER, "Steps taken, up to the first termination."},
    {"diverged", FIELD_BOOLEAN, "Whether the simulation blew up in the step after the last."},
    {"dt", FIELD_NUMBER, "Seconds for each step, if known."},
    {"simulator", FIELD_TEXT, "What ran the episode, with its version."},
    {"dataset", FIELD_TEXT,
     "A row for each state: step, x1.. (observed), u1.. (then applied), reward, qpos1.."},
    {"initial_observation", FIELD_MATRIX, "Before the first step."},
    {"observations", FIELD_MATRIX, "After each step."},
    {"actions", FIELD_MATRIX, "Applied at each step."},
    {"rewards", FIELD_NUMBER, "Of each step.", .count = LIST},
    {"terminated", FIELD_BOOLEAN, "Whether each step ended the task.", .count = LIST},
    {0},
};

static void *prepare(Job *job, Demand *demand) {
    Params params = job->params;
    if (param_has(params, "policy") == param_has(params, "actions"))
        param_fail(params, "policy", "or `actions` is required, and not both.");
    if (param_has(params, "policy")) {
        policy_read(params, ANY_SIZE, ANY_SIZE, NULL); // the sizes are known once the model loads
    } else {
        int steps = param_matrix(params, "actions", ANY_SIZE, ANY_SIZE).rows;
        if (steps < 1 || steps > MAX_HORIZON)
            param_fail(params, "actions", "must have 1 to %d rows.", MAX_HORIZON);
        param_set_default(param_object(params, "env"), "horizon", json_integer(steps));
    }
    Env *env = NEW(job->cx, Env);
    *env = env_read(params);
    double numbers = MIN(MAX_TRACE_NUMBERS, 20.0 * env->horizon);
    *demand = (Demand){env_seconds(env, 16.0 * env->horizon) + 1e-7 * numbers,
                       MJCF_MAX_BYTES + 100 * numbers, param_bool(params, "dataset")};
    return env;
}

static const double *read_start(Params params, const Env *env, const Environment *environment) {
    if (!param_has(params, "start"))
        return NULL;
    Params start = param_object(params, "start");
    bool linear = env->task == TASK_LINEAR;
    for (const Field *field = start_fields; field->name; field++)
        if (param_has(start, field->name) && linear != (strcmp(field->name, "state") == 0))
            param_fail(start, field->name, "is not for this task; give %s.",
                       linear ? "state" : "qpos and qvel");
    Matrix positions = param_vector(start, linear ? "state" : "qpos", environment->positions);
    Matrix velocities = param_has(start, "qvel")
                            ? param_vector(start, "qvel", environment->velocities)
                            : mat_zeros(params.cx, environment->velocities, 1);
    return mat_vstack(params.cx, positions, velocities).data;
}

static Trace new_trace(Params params, const Env *env, const Environment *environment, int horizon) {
    Context *cx = params.cx;
    int positions = env->task <= PHYSICS_CUSTOM ? environment->positions : 0;
    int width = environment->observations + environment->actions + positions + 1;
    if ((double)horizon * width > MAX_TRACE_NUMBERS)
        param_fail(params, "env.horizon", "may be %.0f at most in a rollout of this task.",
                   floor(MAX_TRACE_NUMBERS / width));
    return (Trace){mat_zeros(cx, horizon + 1, environment->observations),
                   mat_zeros(cx, horizon + 1, environment->actions),
                   mat_zeros(cx, horizon + 1, positions), NEW_ARRAY(cx, double, horizon + 1)};
}

// Laid out as `identify` reads a log. The last row has a state only.
static const char *store(Job *job, const Trace *trace, int steps) {
    Context *cx = job->cx;
    Matrix counter = mat_zeros(cx, steps + 1, 1);
    for (int t = 0; t <= steps; t++)
        counter.data[t] = t;
    mat_fill(mat_rows(trace->actions, steps, 1), NAN);
    trace->rewards[steps] = NAN;
    const struct {
        const char *name;
        Matrix values;
        bool numbered;
    } parts[] = {{"step", counter},
                 {"x", trace->observations, true},
                 {"u", trace->actions, true},
                 {"reward", {steps + 1, 1, trace->rewards}},
                 {"qpos", trace->positions, true}};

    int width = 2 + trace->observations.cols + trace->actions.cols + trace->positions.cols,
        column = 0;
    Matrix table = mat_zeros(cx, steps + 1, width);
    const char **names = NEW_ARRAY(cx, const char *, width + 1);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        mat_set_block(table, 0, column, mat_rows(parts[i].values, 0, steps + 1));
        for (int j = 0; j < parts[i].values.cols; j++)
            names[column++] =
                parts[i].numbered ? arena_printf(cx, "%s%d", parts[i].name, j + 1) : parts[i].name;
    }
    Dataset dataset = job->host->dataset_create(cx, job->host, names, width);
    job->host->dataset_append(cx, job->host, &dataset, table);
    return dataset.id;
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    Params params = job->params;
    const Env *env = prepared;
    Environment environment = env_open(cx, env);
    Policy policy = environment.blank;
    Episode episode = {.random = random_stream(job->seed, "rollout", 0)};
    Batch batch = {&policy, &episode, 1, env->horizon,
                   .start = read_start(params, env, &environment)};
    if (param_has(params, "policy")) {
        policy = policy_read(params, environment.actions, environment.observations, NULL);
    } else {
        batch.script = param_matrix(params, "actions", ANY_SIZE, environment.actions);
        batch.horizon = MIN(batch.horizon, batch.script.rows);
    }
    episode.M = policy.M;
    Trace trace = new_trace(params, env, &environment, batch.horizon);
    batch.trace = &trace;
    environment.play(cx, &environment, &batch);

    Outcome outcome = episode.outcome;
    json_t *terminated = json_array();
    for (int t = 1; t <= outcome.steps; t++)
        json_array_append_new(terminated,
                              json_boolean(t == outcome.steps && outcome.ending == ENDED_BY_TASK));
    const char *dataset = param_bool(params, "dataset") ? store(job, &trace, outcome.steps) : NULL;
    return JSON_OF({"return", json_double(outcome.reward)}, {"steps", json_integer(outcome.steps)},
                   {"diverged", json_boolean(outcome.ending == ENDED_DIVERGED)},
                   {"dt", json_double(environment.dt > 0 ? environment.dt : NAN)},
                   {"simulator", json_printf(cx, "%s", environment.simulator)},
                   {"dataset", dataset ? json_string(dataset) : NULL},
                   {"initial_observation", json_vector(mat_rows(trace.observations, 0, 1))},
                   {"observations", json_matrix(mat_rows(trace.observations, 1, outcome.steps))},
                   {"actions", json_matrix(mat_rows(trace.actions, 0, outcome.steps))},
                   {"rewards", json_doubles(trace.rewards, (size_t)outcome.steps)},
                   {"terminated", terminated});
}

const JobType rollout_job = {
    .name = "rollout",
    .summary = "Play one episode under a policy or given actions, and keep its trajectory.",
    .params = params_fields,
    .result = result_fields,
    .example = "{\"env\": {\"task\": \"pendulum\"}, \"actions\": [2, 2, -2], \"dataset\": false}",
    .prepare = prepare,
    .run = run,
    .score = "return",
    .samples = "steps",
};
