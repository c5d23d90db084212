// Reads an environment's description, and opens it.
#include "api/search/env.h"

#include "api/job.h"
#include "engine/search/builtin.h"

#include <string.h>

enum { MAX_OBSERVE_FORMULAS = 512 };

const Field env_fields[] = {
    {"task", FIELD_TEXT, "A Gymnasium v5 task on MuJoCo, `custom`, or one that is built in.",
     .required = true, .choices = task_names},
    {"horizon", FIELD_INTEGER, "The most steps in an episode. The task's own by default.", .min = 1,
     .max = MAX_HORIZON},
    {"mjcf", FIELD_TEXT, "MuJoCo tasks: the text of the model's XML file."},
    {"assets", FIELD_OBJECT,
     "MuJoCo tasks: the meshes, textures and included files, as {file name: base64}."},
    {"reward", FIELD_TEXT, "Custom: a formula for the reward of a step."},
    {"terminate", FIELD_TEXT, "Custom: a formula that ends the episode when it is true."},
    {"observe", FIELD_TEXT, "Custom: formulas for what the policy sees; qpos and qvel by default.",
     .count = ONE_OR_LIST},
    {"frame_skip", FIELD_INTEGER, "Custom: MuJoCo steps for each action; 5 by default.", .min = 1,
     .max = 1000},
    {"reset_noise", FIELD_NUMBER,
     "Custom: half the width of the uniform noise on the first qpos and qvel; 0.01 by default.",
     .min = 0, .max = 1e6},
    {"keyframe", FIELD_TEXT,
     "Custom: the <key> that episodes start from. Actions are added to its ctrl."},
    {"model", FIELD_JOB, "Linear: the plant's matrices, or the id of an identify job.",
     .fields = model_fields},
    Q_FIELD,
    R_FIELD,
    S_FIELD,
    {0},
};

static void refuse_any(Params params, const char *const *names, const char *owner) {
    param_refuse(
        params, names,
        arena_printf(params.cx, "is only for %s, not for %s.", owner, param_text(params, "task")));
}

static Asset *read_assets(Params params, int *count) {
    json_t *files = json_object_get(params.json, "assets"), *encoded;
    if (json_object_size(files) > MJCF_MAX_ASSETS)
        param_fail(params, "assets", "may hold %d files at most.", MJCF_MAX_ASSETS);
    Asset *assets = NEW_ARRAY(params.cx, Asset, json_object_size(files));
    const char *name;
    json_object_foreach (files, name, encoded) {
        Asset *asset = &assets[(*count)++];
        asset->name = name;
        Bytes text = {json_string_value(encoded), json_string_length(encoded)};
        if (strlen(name) > 255)
            param_fail(params, "assets", "has a file name of over 255 bytes.");
        if (!text.size || !text_decode_base64(params.cx, text, &asset->content))
            param_fail(param_object(params, "assets"), name, "must be the file's bytes in base64.");
    }
    return assets;
}

static void read_custom(Params params, PhysicsSpec *spec) {
    param_set_default(params, "observe", json_strings(CHOICES("qpos", "qvel"), 2));
    param_set_default(params, "frame_skip", json_integer(5));
    param_set_default(params, "reset_noise", json_double(0.01));
    spec->reward = param_text(params, "reward");
    spec->terminate = param_text_or(params, "terminate", NULL);
    spec->keyframe = param_text_or(params, "keyframe", NULL);
    spec->observe = param_texts(params, "observe", &spec->observe_count);
    if (spec->observe_count < 1 || spec->observe_count > MAX_OBSERVE_FORMULAS)
        param_fail(params, "observe", "must have 1 to %d formulas.", MAX_OBSERVE_FORMULAS);
    spec->frame_skip = param_int(params, "frame_skip");
    spec->reset_noise = param_number(params, "reset_noise");
}

static PhysicsSpec read_physics(Params params, PhysicsTask task) {
    PhysicsSpec spec = {.task = task, .path = params.path};
    if (!param_has(params, "mjcf"))
        fail_field(params.cx, param_path(params, "mjcf"), "missing_field",
                   "%s is required: the text of the robot's XML (--mjcf FILE on the command line). "
                   "Gymnasium keeps its own in gymnasium/envs/mujoco/assets.",
                   param_path(params, "mjcf"));
    const char *xml = param_text(params, "mjcf");
    Asset *assets = read_assets(params, &spec.asset_count);
    spec.mjcf = mjcf_screen(params.cx, (Bytes){xml, strlen(xml)}, assets, spec.asset_count,
                            param_path(params, "mjcf"));
    spec.assets = assets;
    if (task == PHYSICS_CUSTOM)
        read_custom(params, &spec);
    return spec;
}

static void read_linear(Params params, Env *env) {
    env->plant = model_read(params, "model");
    const Model *model = &env->plant.model;
    int n = model->A.rows, p = model->B.cols;
    if (p == 0)
        param_fail(params, "model", "has no inputs for a policy to set.");
    if (MAX(n, p) > MAX_LINEAR_SIZE)
        param_fail(params, "model", "may have %d states and as many inputs at most here; use lqr.",
                   MAX_LINEAR_SIZE);
    env->weights = model_read_weights(params, &env->plant);
}

Env env_read(Params params) {
    params = param_object(params, "env");
    int task = param_choice(params, "task", task_names);
    if (task > PHYSICS_CUSTOM)
        refuse_any(params, CHOICES("mjcf", "assets"), "MuJoCo tasks");
    if (task != PHYSICS_CUSTOM)
        refuse_any(
            params,
            CHOICES("reward", "terminate", "observe", "frame_skip", "reset_noise", "keyframe"),
            "the task custom");
    if (task != TASK_LINEAR)
        refuse_any(params, CHOICES("model", "Q", "R", "S"), "the task linear");

    const Preset *preset = &task_presets[task];
    param_set_default(params, "horizon", json_integer(preset->horizon));
    Env env = {task, param_int(params, "horizon"), preset};
    if (task <= PHYSICS_CUSTOM)
        env.physics = read_physics(params, task);
    else if (task == TASK_LINEAR)
        read_linear(params, &env);
    return env;
}

double env_seconds(const Env *env, double steps) {
    double stepping = steps * env->preset->step_seconds;
    if (env->task == TASK_LINEAR) {
        double size = env->plant.model.B.rows + env->plant.model.B.cols;
        return stepping * size * (1 + size / 8) + 2e-8 * size * size * size;
    }
    // Nobody knows how long a stranger's model takes, so it never enters the short lane.
    return stepping + (env->task <= PHYSICS_CUSTOM ? 2 * SHORT_JOB_SECONDS : 0);
}

Environment env_open(Context *cx, const Env *env) {
    switch (env->task) {
    case TASK_LINEAR:
        return builtin_linear(cx, &env->plant.model, env->weights);
    case TASK_CARTPOLE:
        return builtin_cartpole(cx);
    case TASK_PENDULUM:
        return builtin_pendulum(cx);
    default:
        return physics_open(cx, &env->physics);
    }
}
