// Runs a search on an environment until a target or a budget is met, keeping the best policy.
//
// Episodes are of three kinds, each with its own random streams. Training episodes drive the
// search. A few probe episodes, the same each time, draw the curve and pick the best policy. Fresh
// evaluation episodes confirm a target and give the final score. Only the first kind trains.
#pragma once

#include "engine/search/ars.h"
#include "engine/search/environment.h"

enum { TRAIN_CURVE_POINTS = 400 };

// How episodes are played: as the task has it, or on a cheaper likeness.
typedef struct {
    int horizon;
    int euler_steps; // as in a Batch
} Fidelity;

typedef struct {
    int64_t iterations, steps, episodes; // of training; 0 for no limit
    double target;                       // INFINITY for none
    int horizon;
    double survival_bonus; // taken off each training step that does not end its episode
    int evaluate_every, evaluation_episodes;
    Fidelity rough; // what training starts on; {horizon, 0} is the task itself
} TrainingPlan;

typedef struct {
    double mean, std; // of the returns
    int episodes;     // 0 if there is no score yet
    int diverged;
} Score;

typedef struct {
    int64_t episodes, steps;
} Spent;

// All that a checkpoint must hold.
typedef struct {
    Ars ars;
    Spent training, rough, evaluation; // `rough` is part of `training`
    int64_t diverged;                  // training episodes
    int rough_misses; // probes at which the likeness met the target, and the task did not

    Policy best;
    double best_count; // observations behind its normaliser
    int64_t best_iteration;
    Score score; // by the probes, until the run has finished
    bool reached;

    Matrix curve; // rows of steps, episodes and return
    int curve_points;
    int64_t probes, curve_stride;
} Training;

Training training_new(Context *cx, Ars ars);

typedef void TrainingHook(Context *cx, Training *training, void *argument);

// Starts or resumes, calling `between` whenever `training` is fit to be saved. If it is
// interrupted, `best`, `score`, the curve and the counts still hold.
void training_run(Context *cx, const Environment *environment, const TrainingPlan *plan,
                  Training *training, TrainingHook *between, void *argument);
