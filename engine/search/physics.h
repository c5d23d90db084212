// MuJoCo environments. The library runs in child processes, so a bad model fails one job only.
//
// A thread that plays an episode waits for its child, so children count against the pool's workers.
// They end when the arena is released, or when the daemon dies.
#pragma once

#include "engine/search/child.h"
#include "engine/search/environment.h"
#include "engine/search/mjcf.h"

enum {
    PHYSICS_MAX_SIZE = 4096,  // observations, actions, positions or velocities
    PHYSICS_MEMORY_MB = 1024, // for each child
    PHYSICS_LOAD_SECONDS = 30 // of processor time, to compile a model
};

// All but the last are Gymnasium's -v5 tasks.
typedef enum {
    PHYSICS_SWIMMER,
    PHYSICS_HOPPER,
    PHYSICS_HALF_CHEETAH,
    PHYSICS_WALKER2D,
    PHYSICS_ANT,
    PHYSICS_HUMANOID,
    PHYSICS_INVERTED_PENDULUM,
    PHYSICS_CUSTOM,
} PhysicsTask;

typedef struct {
    PhysicsTask task;
    const char *path; // of the request's object, for errors
    const char *mjcf; // as `mjcf_screen` returned it
    const Asset *assets;
    int asset_count;

    // For the custom task. A text that is not given is empty.
    const char *reward, *terminate, *keyframe;
    const char *const *observe;
    int observe_count, frame_skip;
    double reset_noise;
} PhysicsSpec;

// Loads the model in a first child. `spec` must outlive the environment.
Environment physics_open(Context *cx, const PhysicsSpec *spec);
