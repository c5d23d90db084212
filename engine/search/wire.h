// What the daemon and its simulator program say to each other, on its standard input and output.
//
// Both come from one build, so structures travel as they are. A blob is a size_t and that many
// bytes. Each reply opens with a bool; if it is false, an Error follows and the child exits.
#pragma once

#include "engine/search/physics.h"

enum { WIRE_VERSION = 1 };

// Then blobs: path, mjcf, reward, terminate, keyframe, each observe, each asset's alias and
// content.
typedef struct {
    int version, task, observe_count, asset_count, frame_skip;
    double reset_noise;
} WireSetup;

// The reply. Then doubles: the state at rest, and the least and the greatest actions.
typedef struct {
    int observations, actions, positions, velocities;
    double dt;
    double reset_noise;    // the half-width of what is added to each position and velocity
    int normal_velocities; // or, for the velocities, its standard deviation
    char version[20];
} WireShape;

// Then doubles: the start, and either `horizon` rows of actions or M, mean, std, min and max.
// The reply is an Outcome, the mean and squares of the observations and, if traced, the rows that
// were filled of the observations, positions, actions and rewards.
typedef struct {
    int horizon, euler_steps, scripted, traced;
} WireEpisode;
