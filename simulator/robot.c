// Loads a model into MuJoCo, and plays episodes on it.
#include "simulator/robot.h"

#include <math.h>
#include <string.h>

static bool add_file(mjVFS *files, const char *name, Bytes content) {
#if mjVERSION_HEADER >= 320
    return mj_addBufferVFS(files, name, content.data, (int)content.size) == 0;
#else
    if (content.size == 0 || mj_makeEmptyFileVFS(files, name, (int)content.size) != 0)
        return false;
    memcpy(files->filedata[mj_findFileVFS(files, name)], content.data, content.size);
    return true;
#endif
}

static mjModel *compile(Context *cx, const PhysicsSpec *spec, const char *field) {
    mjVFS *files = NEW(cx, mjVFS);
    mj_defaultVFS(files);
    bool added = add_file(files, "model.xml", (Bytes){spec->mjcf, strlen(spec->mjcf)});
    for (int i = 0; i < spec->asset_count; i++)
        added = added && add_file(files, spec->assets[i].alias, spec->assets[i].content);
    char problem[400] = "an asset is empty";
    mjModel *model = added ? mj_loadXML("model.xml", files, problem, sizeof problem) : NULL;
    mj_deleteVFS(files);
    if (model)
        return model;
    for (char *c = problem; (c = strchr(c, '\n'));)
        *c = ' ';
    fail_field(cx, field, ERROR_INVALID, "MuJoCo %s cannot load %s: %s%s", mj_versionString(),
               field, problem,
               mjVERSION_HEADER < 300 && strstr(problem, "XML Error")
                   ? " (a model written for MuJoCo 3 needs Flyball built against that)"
                   : "");
}

static bool out_of_room(const mjData *data) {
    return data->warning[mjWARN_CONTACTFULL].number || data->warning[mjWARN_CNSTRFULL].number;
}

Robot robot_load(Context *cx, const PhysicsSpec *spec) {
    const char *field = arena_printf(cx, "%s.mjcf", spec->path);
    mjModel *model = compile(cx, spec, field);
    if (model->nu < 1 || MAX(model->nu, model->nq) > PHYSICS_MAX_SIZE)
        fail_field(cx, field, ERROR_INVALID,
                   "%s needs 1 to %d actuators and at most as many coordinates; it has %d and %d",
                   field, PHYSICS_MAX_SIZE, (int)model->nu, (int)model->nq);
    Robot robot = {
        .model = model,
        .data = mj_makeData(model),
        .shape = {.actions = model->nu, .positions = model->nq, .velocities = model->nv},
        .rest = NEW_ARRAY(cx, double, model->nq + model->nv),
        .rest_control = NEW_ARRAY(cx, double, model->nu),
    };
    mju_copy(robot.rest, model->qpos0, model->nq);
    (spec->task == PHYSICS_CUSTOM ? custom_attach : gymnasium_attach)(cx, &robot, spec);
    pairs_predefine(cx, model);
    robot.shape.dt = model->opt.timestep * robot.frame_skip;
    strncpy(robot.shape.version, mj_versionString(), sizeof robot.shape.version - 1);

    mju_copy(robot.data->qpos, robot.rest, model->nq);
    mj_forward(model, robot.data);
    if (out_of_room(robot.data))
        fail_field(cx, field, ERROR_INVALID,
                   "MuJoCo %s has no room for the contacts of %s; raise the limits in its <size>",
                   mj_versionString(), field);
    return robot;
}

// MuJoCo answers a blow-up by resetting the state and carrying on, so only its warnings tell.
static bool diverged(const Robot *robot, const double *observation, double reward) {
    const mjWarningStat *warning = robot->data->warning;
    bool sound = isfinite(reward) && !out_of_room(robot->data) && !warning[mjWARN_BADQPOS].number &&
                 !warning[mjWARN_BADQVEL].number && !warning[mjWARN_BADQACC].number &&
                 !warning[mjWARN_BADCTRL].number;
    for (int j = 0; j < robot->shape.observations; j++)
        sound &= fabs(observation[j]) < DIVERGENCE_FACTOR;
    return !sound;
}

static void record_state(const Robot *robot, const double *observation, Trace *trace, int t) {
    if (!trace)
        return;
    mju_copy(mat_row(trace->observations, t), observation, robot->shape.observations);
    mju_copy(mat_row(trace->positions, t), robot->data->qpos, robot->shape.positions);
}

static Outcome run_steps(Context *cx, Robot *robot, const Batch *batch, int frames) {
    const mjModel *model = robot->model;
    double *observation = NEW_ARRAY(cx, double, robot->shape.observations);
    double *scratch = NEW_ARRAY(cx, double, robot->shape.observations);
    double *action = NEW_ARRAY(cx, double, model->nu);
    bool over;
    robot->assess(robot, false, observation, &over);
    record_state(robot, observation, batch->trace, 0);

    Outcome outcome = {0};
    for (int t = 0; t < batch->horizon && outcome.ending == ENDED_AT_HORIZON; t++) {
        moments_add(&batch->episodes->seen, observation);
        if (batch->script.data)
            mju_copy(action, mat_row(batch->script, t), model->nu);
        else
            policy_act(batch->policy, observation, scratch, action);
        mju_add(robot->data->ctrl, action, robot->rest_control, model->nu);
        for (int frame = 0; frame < frames; frame++)
            mj_step(model, robot->data);
        double reward = robot->assess(robot, true, observation, &over);
        if (diverged(robot, observation, reward))
            return (Outcome){outcome.reward, t, ENDED_DIVERGED};
        outcome =
            (Outcome){outcome.reward + reward, t + 1, over ? ENDED_BY_TASK : ENDED_AT_HORIZON};
        record_state(robot, observation, batch->trace, t + 1);
        if (batch->trace) {
            mju_copy(mat_row(batch->trace->actions, t), action, model->nu);
            batch->trace->rewards[t] = reward;
        }
    }
    return outcome;
}

void robot_play(Context *cx, Robot *robot, const Batch *batch) {
    mjModel *model = robot->model;
    mjOption exact = model->opt;
    if (batch->euler_steps) {
        if (exact.integrator == mjINT_RK4)
            model->opt.integrator = mjINT_EULER;
        model->opt.timestep = robot->shape.dt / batch->euler_steps;
    }
    mj_resetData(model, robot->data);
    mju_copy(robot->data->qpos, batch->start, model->nq);
    mju_copy(robot->data->qvel, batch->start + model->nq, model->nv);
    mju_copy(robot->data->ctrl, robot->rest_control, model->nu);
    mj_forward(model, robot->data);
    int frames = batch->euler_steps ? batch->euler_steps : robot->frame_skip;
    batch->episodes->outcome = run_steps(cx, robot, batch, frames);
    model->opt = exact;
}
