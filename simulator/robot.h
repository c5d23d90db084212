// A loaded model with its task: what one step observes, earns and ends on.
#pragma once

#include "engine/search/wire.h"

#include <mujoco/mujoco.h>

typedef struct Robot Robot;
struct Robot {
    mjModel *model;
    mjData *data;
    WireShape shape;
    int frame_skip;
    double *rest;         // qpos and qvel, before the noise of a reset
    double *rest_control; // what an action of zero applies

    // Called after a reset, and then after each step. It writes the observation, and returns the
    // reward and whether the episode is over; after a reset those two mean nothing.
    double (*assess)(Robot *robot, bool stepped, double *observation, bool *over);
    void *task;
};

// Compiles the model from memory, and sets up its task.
Robot robot_load(Context *cx, const PhysicsSpec *spec);
// Plays the batch's one episode from `batch->start`.
void robot_play(Context *cx, Robot *robot, const Batch *batch);

// Each fills in `assess`, `task`, `frame_skip` and the count of observations.
void gymnasium_attach(Context *cx, Robot *robot, const PhysicsSpec *spec);
void custom_attach(Context *cx, Robot *robot, const PhysicsSpec *spec);

// Makes collision detection cheaper where it can, and changes no contact.
void pairs_predefine(Context *cx, mjModel *model);

// Gives up, for the rest of the process, all access to files and all but a share of memory.
void sandbox_enter(Context *cx);
