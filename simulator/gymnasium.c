// Gymnasium's seven -v5 tasks: their observations, rewards, health and reset noise.
//
// As there, nothing is refreshed after the last frame: body positions are those that it began with.
#include "simulator/robot.h"

#include <math.h>

typedef struct {
    const char *file;
    int positions, velocities, actions, frame_skip;
    int hidden_positions; // leading entries of qpos that are not observed
    double speed_limit;   // on observed velocities; 0 for none
    double forward_weight, survival_bonus, control_weight;
    double reset_noise;
    bool normal_velocities;
} Rules;

static const Rules all_rules[] = {
    [PHYSICS_SWIMMER] = {"swimmer.xml", 5, 5, 2, 4, 2, 0, 1, 0, 1e-4, 0.1, false},
    [PHYSICS_HOPPER] = {"hopper.xml", 6, 6, 3, 4, 1, 10, 1, 1, 1e-3, 0.005, false},
    [PHYSICS_HALF_CHEETAH] = {"half_cheetah.xml", 9, 9, 6, 5, 1, 0, 1, 0, 0.1, 0.1, true},
    [PHYSICS_WALKER2D] = {"walker2d_v5.xml", 9, 9, 6, 4, 1, 10, 1, 1, 1e-3, 0.005, false},
    [PHYSICS_ANT] = {"ant.xml", 15, 14, 8, 5, 2, 0, 1, 1, 0.5, 0.1, true},
    [PHYSICS_HUMANOID] = {"humanoid.xml", 24, 23, 17, 5, 2, 0, 1.25, 5, 0.1, 0.01, false},
    [PHYSICS_INVERTED_PENDULUM] = {"inverted_pendulum.xml", 2, 2, 1, 2, 0, 0, 0, 1, 0, 0.01, false},
};

typedef struct {
    PhysicsTask name;
    double x; // how far the robot had come at the last step
} Task;

static double progress(PhysicsTask task, const mjModel *model, const mjData *data) {
    if (task == PHYSICS_ANT)
        return data->xpos[3];
    if (task != PHYSICS_HUMANOID)
        return data->qpos[0];
    double moment = 0;
    for (int body = 0; body < model->nbody; body++)
        moment += model->body_mass[body] * data->xipos[3 * body];
    return moment / mj_getTotalmass(model);
}

static bool all_within(const double *values, int count, double bound) {
    for (int i = 0; i < count; i++)
        if (fabs(values[i]) >= bound)
            return false;
    return true;
}

static bool is_healthy(PhysicsTask task, const mjData *data) {
    const double *q = data->qpos;
    switch (task) {
    case PHYSICS_HOPPER:
        return q[1] > 0.7 && fabs(q[2]) < 0.2 && all_within(q + 2, 4, 100) &&
               all_within(data->qvel, 6, 100);
    case PHYSICS_WALKER2D:
        return q[1] > 0.8 && q[1] < 2 && fabs(q[2]) < 1;
    case PHYSICS_ANT:
        return q[2] >= 0.2 && q[2] <= 1;
    case PHYSICS_HUMANOID:
        return q[2] > 1 && q[2] < 2;
    case PHYSICS_INVERTED_PENDULUM:
        return fabs(q[1]) <= 0.2;
    default:
        return true;
    }
}

// Copies values, clipped to the limit unless that is 0, and returns the end of the copy.
static double *append(double *out, const double *values, int count, double limit) {
    for (int i = 0; i < count; i++)
        out[i] = limit > 0 ? MIN(limit, MAX(-limit, values[i])) : values[i];
    return out + count;
}

// Appends what Ant and Humanoid observe of their bodies, and returns the cost of their contacts.
static double observe_bodies(PhysicsTask task, const mjModel *model, const mjData *data,
                             double *out) {
    int bodies = model->nbody - 1;
    if (task == PHYSICS_HUMANOID) {
        out = append(out, data->cinert + 10, 10 * bodies, 0);
        out = append(out, data->cvel + 6, 6 * bodies, 0);
        out = append(out, data->qfrc_actuator + 6, model->nv - 6, 0);
    }
    double limit = task == PHYSICS_ANT ? 1 : 0, world[6];
    append(out, data->cfrc_ext + 6, 6 * bodies, limit);
    append(world, data->cfrc_ext, 6, limit);
    double squares = mju_dot(world, world, 6) + mju_dot(out, out, 6 * bodies);
    return task == PHYSICS_ANT ? 5e-4 * squares : MIN(10, 5e-7 * squares);
}

static double assess(Robot *robot, bool stepped, double *observation, bool *over) {
    const mjModel *model = robot->model;
    mjData *data = robot->data;
    Task *task = robot->task;
    const Rules *rules = &all_rules[task->name];

    int hidden = rules->hidden_positions;
    double *out = append(observation, data->qpos + hidden, model->nq - hidden, 0);
    out = append(out, data->qvel, model->nv, rules->speed_limit);
    double cost = rules->control_weight * mju_dot(data->ctrl, data->ctrl, model->nu);
    if (task->name == PHYSICS_ANT || task->name == PHYSICS_HUMANOID) {
        if (stepped)
            mj_rnePostConstraint(model, data);
        cost += observe_bodies(task->name, model, data, out);
    }
    double before = task->x;
    task->x = progress(task->name, model, data);
    *over = !is_healthy(task->name, data);
    return rules->forward_weight * (task->x - before) / robot->shape.dt +
           (*over ? 0 : rules->survival_bonus) - cost;
}

void gymnasium_attach(Context *cx, Robot *robot, const PhysicsSpec *spec) {
    mjModel *model = robot->model;
    const Rules *rules = &all_rules[spec->task];
    if (model->nq != rules->positions || model->nv != rules->velocities ||
        model->nu != rules->actions)
        fail_field(cx, arena_printf(cx, "%s.mjcf", spec->path), ERROR_INVALID,
                   "%s.mjcf has %d positions, %d velocities and %d actuators, where this task's %s "
                   "has %d, %d and %d; for another robot use the task custom",
                   spec->path, (int)model->nq, (int)model->nv, (int)model->nu, rules->file,
                   rules->positions, rules->velocities, rules->actions);
#if mjVERSION_HEADER < 350
    // From 3.5 on, which Gymnasium now runs on, a contact's margin is the sum of its two geoms'
    // and no longer the larger. In these models the two are equal.
    mju_scl(model->geom_margin, model->geom_margin, 2, model->ngeom);
#endif
    WireShape *shape = &robot->shape;
    shape->observations = model->nq - rules->hidden_positions + model->nv;
    if (spec->task == PHYSICS_ANT)
        shape->observations += 6 * (model->nbody - 1);
    if (spec->task == PHYSICS_HUMANOID)
        shape->observations += 22 * (model->nbody - 1) + model->nv - 6;
    shape->reset_noise = rules->reset_noise;
    shape->normal_velocities = rules->normal_velocities;

    Task *task = NEW(cx, Task);
    task->name = spec->task;
    robot->task = task;
    robot->assess = assess;
    robot->frame_skip = rules->frame_skip;
}
