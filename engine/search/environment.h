// The one interface between the search and whatever it is run on: play these episodes.
#pragma once

#include "engine/core/random.h"
#include "engine/search/policy.h"

// An observation beyond this many times its usual size means that the simulation blew up.
#define DIVERGENCE_FACTOR 1e10

typedef enum { ENDED_AT_HORIZON, ENDED_BY_TASK, ENDED_DIVERGED } Ending;

// A step that diverges is not counted, and its reward is not added.
typedef struct {
    double reward;
    int steps;
    Ending ending;
} Outcome;

typedef struct {
    Matrix M;      // takes the place of the policy's own
    Random random; // draws the start and any noise
    Outcome outcome;
    Moments seen; // optional: set to those of the observations acted on
} Episode;

// Room for the longest episode. Row t is what held before step t, and one more row follows.
typedef struct {
    Matrix observations, actions;
    Matrix positions; // MuJoCo's qpos; no columns for a built-in task
    double *rewards;
} Trace;

typedef struct {
    const Policy *policy;
    Episode *episodes;
    int count, horizon;
    int euler_steps; // if not 0, MuJoCo takes this many Euler steps an action: a cheap likeness

    // Optional, for a batch of one.
    Matrix script;       // a row of actions per step, played in place of the policy
    const double *start; // positions, then velocities
    Trace *trace;
} Batch;

typedef struct Environment Environment;
struct Environment {
    int observations, actions;
    int positions, velocities; // the two parts of a start
    double dt;                 // seconds per step; 0 if unknown
    const char *simulator;     // its name and version

    // The policy that a search starts from: no weights, the limits of the actions, and in `std` the
    // usual size of each observation, or ones.
    Policy blank;
    const double *action_scale; // likewise for each action; NULL for ones
    // Those sizes come from a model. A normaliser then starts from them, and leaves out episodes
    // that went far beyond: on an unstable plant they would swamp it.
    bool knows_scale;

    // Fills in each episode, in parallel. What one gives depends on nothing but itself.
    void (*play)(Context *cx, const Environment *environment, const Batch *batch);
    void *state;
};
