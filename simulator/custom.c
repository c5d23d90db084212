// The custom task: observations, reward and termination as formulas over the robot's state.
#include "engine/core/formula.h"
#include "simulator/robot.h"

#include <math.h>
#include <string.h>

enum { MAX_SLOTS = 1 << 16 };

// Numbers of MuJoCo's that some formula reads, and where they are copied to before it runs.
typedef struct Source {
    const double *values;
    int count, slot;
    struct Source *next;
} Source;

typedef struct {
    const mjModel *model;
    const mjData *data;
    double dt, *last_qpos;
    Source *sources;
    int slot_count;
    double *slots;
    bool reads_derived; // something that only mj_forward brings up to date with the state
    Formula *reward, *terminate, **observe;
    int observe_count;
} Task;

// The part of a per-joint array that belongs to one joint.
static Source joint_part(const mjModel *model, int joint, const double *values, bool positions) {
    const int *starts = positions ? model->jnt_qposadr : model->jnt_dofadr;
    int end = joint + 1 < model->njnt ? starts[joint + 1] : (positions ? model->nq : model->nv);
    return (Source){values + starts[joint], end - starts[joint]};
}

static Source sensor_named(Task *task, const char *name) {
    int id = mj_name2id(task->model, mjOBJ_SENSOR, name);
    if (id < 0)
        return (Source){0};
    task->reads_derived = true;
    return (Source){task->data->sensordata + task->model->sensor_adr[id],
                    task->model->sensor_dim[id]};
}

// `array` alone, or `array.member` for the part of it that one joint, actuator or body has.
static Source find_source(Context *cx, Task *task, const char *text) {
    const mjModel *model = task->model;
    const mjData *data = task->data;
    const struct {
        const char *name;
        const double *values;
        int count;
        mjtObj owner;
        int width; // per owner; 0 for joints, which differ
        bool derived;
    } arrays[] = {
        {"qpos", data->qpos, model->nq, mjOBJ_JOINT},
        {"last_qpos", task->last_qpos, model->nq, mjOBJ_JOINT},
        {"qvel", data->qvel, model->nv, mjOBJ_JOINT},
        {"ctrl", data->ctrl, model->nu, mjOBJ_ACTUATOR, 1},
        {"actuator_force", data->actuator_force, model->nu, mjOBJ_ACTUATOR, 1, true},
        {"xpos", data->xpos, 3 * model->nbody, mjOBJ_BODY, 3, true},
        {"xquat", data->xquat, 4 * model->nbody, mjOBJ_BODY, 4, true},
        {"site_xpos", data->site_xpos, 3 * model->nsite, mjOBJ_SITE, 3, true},
        {"sensor", data->sensordata, model->nsensordata, mjOBJ_SENSOR, 0, true},
        {"sensordata", data->sensordata, model->nsensordata, mjOBJ_SENSOR, 0, true},
        {"time", &data->time, 1},
        {"dt", &task->dt, 1},
    };
    const char *member = strchr(text, '.');
    const char *array = member ? arena_printf(cx, "%.*s", (int)(member++ - text), text) : text;
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        if (strcmp(arrays[i].name, array) != 0)
            continue;
        task->reads_derived |= arrays[i].derived;
        if (!member)
            return (Source){arrays[i].values, arrays[i].count};
        if (arrays[i].owner == mjOBJ_SENSOR)
            return sensor_named(task, member);
        int id = arrays[i].owner ? mj_name2id(model, arrays[i].owner, member) : -1;
        if (id < 0)
            break;
        if (arrays[i].owner == mjOBJ_JOINT)
            return joint_part(model, id, arrays[i].values, arrays[i].values != data->qvel);
        return (Source){arrays[i].values + id * arrays[i].width, arrays[i].width};
    }
    return sensor_named(task, text);
}

static FormulaSlots resolve(Context *cx, FormulaName name, void *scope) {
    Task *task = scope;
    Source found = find_source(cx, task, name.text);
    if (found.count == 0)
        return (FormulaSlots){
            .problem = arena_printf(cx,
                                    "the model has no %s; use qpos, last_qpos, qvel, ctrl, "
                                    "actuator_force, xpos, xquat, site_xpos, sensor (each whole, "
                                    "indexed or as in qpos.JOINT), time or dt",
                                    name.text)};
    if (name.indexed && (name.index < 0 || name.index >= found.count))
        return (FormulaSlots){
            .problem = arena_printf(cx, "%s has the entries 0 to %d", name.text, found.count - 1)};
    Source *source = task->sources;
    while (source && (source->values != found.values || source->count != found.count))
        source = source->next;
    if (!source) {
        if (task->slot_count + found.count > MAX_SLOTS)
            return (FormulaSlots){.problem = "the formulas read too many numbers"};
        source = NEW(cx, Source);
        *source = (Source){found.values, found.count, task->slot_count, task->sources};
        task->sources = source;
        task->slot_count += found.count;
    }
    return (FormulaSlots){source->slot + name.index, name.indexed ? 1 : source->count};
}

static double assess(Robot *robot, bool stepped, double *observation, bool *over) {
    Task *task = robot->task;
    if (!stepped)
        mju_copy(task->last_qpos, robot->data->qpos, robot->model->nq);
    else if (task->reads_derived)
        mj_forward(robot->model, robot->data);
    for (const Source *source = task->sources; source; source = source->next)
        mju_copy(task->slots + source->slot, source->values, source->count);
    mju_copy(task->last_qpos, robot->data->qpos, robot->model->nq);

    for (int i = 0; i < task->observe_count; i++) {
        formula_values(task->observe[i], task->slots, observation);
        observation += formula_count(task->observe[i]);
    }
    double verdict = task->terminate ? formula_value(task->terminate, task->slots) : 0;
    *over = verdict != 0;
    return isnan(verdict) ? NAN : formula_value(task->reward, task->slots);
}

static void rest_at_keyframe(Context *cx, Robot *robot, const PhysicsSpec *spec) {
    const mjModel *model = robot->model;
    int key = mj_name2id(model, mjOBJ_KEY, spec->keyframe);
    if (key < 0)
        fail_field(cx, arena_printf(cx, "%s.keyframe", spec->path), ERROR_INVALID,
                   "%s.keyframe: the model has no <key> named %s", spec->path, spec->keyframe);
    mju_copy(robot->rest, model->key_qpos + key * model->nq, model->nq);
    mju_copy(robot->rest + model->nq, model->key_qvel + key * model->nv, model->nv);
    mju_copy(robot->rest_control, model->key_ctrl + key * model->nu, model->nu);
}

void custom_attach(Context *cx, Robot *robot, const PhysicsSpec *spec) {
    Task *task = NEW(cx, Task);
    *task = (Task){
        .model = robot->model,
        .data = robot->data,
        .dt = robot->model->opt.timestep * spec->frame_skip,
        .last_qpos = NEW_ARRAY(cx, double, robot->model->nq),
        .observe = NEW_ARRAY(cx, Formula *, spec->observe_count),
        .observe_count = spec->observe_count,
    };
    const char *field = arena_printf(cx, "%s.reward", spec->path);
    task->reward = formula_compile(cx, spec->reward, field, resolve, task);
    field = arena_printf(cx, "%s.terminate", spec->path);
    if (*spec->terminate)
        task->terminate = formula_compile(cx, spec->terminate, field, resolve, task);
    for (int i = 0; i < spec->observe_count; i++) {
        field = arena_printf(cx, "%s.observe[%d]", spec->path, i);
        task->observe[i] = formula_compile_vector(cx, spec->observe[i], field, resolve, task);
        robot->shape.observations += formula_count(task->observe[i]);
        if (robot->shape.observations > PHYSICS_MAX_SIZE)
            fail_field(cx, field, ERROR_INVALID, "%s takes the observation past %d numbers", field,
                       PHYSICS_MAX_SIZE);
    }
    task->slots = NEW_ARRAY(cx, double, task->slot_count);
    if (*spec->keyframe)
        rest_at_keyframe(cx, robot, spec);
    robot->shape.reset_noise = spec->reset_noise;
    robot->task = task;
    robot->assess = assess;
    robot->frame_skip = spec->frame_skip;
}
