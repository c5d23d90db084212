// The daemon's side of a MuJoCo environment: one child for each thread that plays at the same time.
//
// A child has run a stranger's model, so every size that it reports is checked before use.
#include "engine/core/pool.h"
#include "engine/search/wire.h"

#include <string.h>

typedef struct {
    Child child;
    atomic_bool taken;
    bool owes_reply; // so it cannot be used again if its thread fails now
} Seat;

typedef struct {
    const PhysicsSpec *spec;
    WireShape shape;
    double *rest;
    Seat *seats;
    int seat_count;
} Physics;

typedef struct {
    Physics *physics;
    const Batch *batch;
} Play;

static Bytes doubles(const double *values, size_t count) {
    return (Bytes){values, count * sizeof(double)};
}

static void receive_doubles(Context *cx, Child *child, double *values, size_t count) {
    child_receive(cx, child, values, count * sizeof(double));
}

static void require_sense(Context *cx, bool sensible) {
    if (!sensible)
        fail(cx, ERROR_SIMULATOR, "the simulator's reply makes no sense");
}

static void await_success(Context *cx, Child *child) {
    unsigned char succeeded;
    child_receive(cx, child, &succeeded, sizeof succeeded);
    if (succeeded)
        return;
    Error error;
    child_receive(cx, child, &error, sizeof error);
    error.code[sizeof error.code - 1] = '\0';
    error.field[sizeof error.field - 1] = '\0';
    error.detail[sizeof error.detail - 1] = '\0';
    fail_field(cx, error.field, error_is(&error, ERROR_INVALID) ? ERROR_INVALID : ERROR_SIMULATOR,
               "%s", error.detail);
}

static void send_blob(Context *cx, Child *child, Bytes blob) {
    child_send(cx, child, (Bytes[]){{&blob.size, sizeof blob.size}, blob}, 2);
}

static void send_text(Context *cx, Child *child, const char *text) {
    send_blob(cx, child, (Bytes){text, text ? strlen(text) : 0});
}

static void send_spec(Context *cx, Child *child, const PhysicsSpec *spec) {
    WireSetup setup;
    memset(&setup, 0, sizeof setup); // its padding too
    setup.version = WIRE_VERSION;
    setup.task = spec->task;
    setup.observe_count = spec->observe_count;
    setup.frame_skip = spec->frame_skip;
    setup.reset_noise = spec->reset_noise;
    for (int i = 0; i < spec->asset_count; i++)
        setup.asset_count += spec->assets[i].alias != NULL;
    child_send(cx, child, &(Bytes){&setup, sizeof setup}, 1);
    const char *texts[] = {spec->path, spec->mjcf, spec->reward, spec->terminate, spec->keyframe};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        send_text(cx, child, texts[i]);
    for (int i = 0; i < spec->observe_count; i++)
        send_text(cx, child, spec->observe[i]);
    for (int i = 0; i < spec->asset_count; i++)
        if (spec->assets[i].alias) {
            send_text(cx, child, spec->assets[i].alias);
            send_blob(cx, child, spec->assets[i].content);
        }
}

typedef struct {
    WireShape shape;
    double *rest;
    Policy blank;
} Loaded;

static Loaded load(Context *cx, Child *child, const PhysicsSpec *spec) {
    child_start(cx, child);
    send_spec(cx, child, spec);
    await_success(cx, child);
    WireShape shape;
    child_receive(cx, child, &shape, sizeof shape);
    shape.version[sizeof shape.version - 1] = '\0';
    const int sizes[] = {shape.observations, shape.actions, shape.positions, shape.velocities};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        require_sense(cx, sizes[i] >= 0 && sizes[i] <= PHYSICS_MAX_SIZE);
    Loaded loaded = {shape, NEW_ARRAY(cx, double, shape.positions + shape.velocities),
                     policy_new(cx, shape.actions, shape.observations)};
    receive_doubles(cx, child, loaded.rest, shape.positions + shape.velocities);
    receive_doubles(cx, child, loaded.blank.min, shape.actions);
    receive_doubles(cx, child, loaded.blank.max, shape.actions);
    return loaded;
}

static void leave_seat(void *resource) {
    Seat *seat = resource;
    if (seat->owes_reply)
        child_stop(&seat->child);
    atomic_store(&seat->taken, false);
}

// The seat is held until `cx` is released. There is one for every thread that can ask.
static Seat *take_seat(Context *cx, Physics *physics) {
    int i = 0;
    while (atomic_exchange(&physics->seats[i].taken, true))
        i = (i + 1) % physics->seat_count;
    Seat *seat = &physics->seats[i];
    seat->owes_reply = true;
    context_defer(cx, leave_seat, seat);
    if (!seat->child.pid)
        load(cx, &seat->child, physics->spec);
    return seat;
}

static const double *draw_start(Context *cx, const Physics *physics, Random random) {
    const WireShape *shape = &physics->shape;
    double *start = NEW_ARRAY(cx, double, shape->positions + shape->velocities);
    for (int i = 0; i < shape->positions + shape->velocities; i++) {
        bool normal = shape->normal_velocities && i >= shape->positions;
        double noise = normal ? random_normal(&random) : 2 * random_uniform(&random) - 1;
        start[i] = physics->rest[i] + shape->reset_noise * noise;
    }
    return start;
}

static void send_episode(Context *cx, Child *child, const Play *play, const Episode *episode) {
    const Batch *batch = play->batch;
    const WireShape *shape = &play->physics->shape;
    const Policy *policy = batch->policy;
    WireEpisode asked = {batch->horizon, batch->euler_steps, batch->script.data != NULL,
                         batch->trace != NULL};
    const double *start =
        batch->start ? batch->start : draw_start(cx, play->physics, episode->random);
    Bytes pieces[] = {
        {&asked, sizeof asked},
        doubles(start, shape->positions + shape->velocities),
        asked.scripted ? doubles(batch->script.data, (size_t)batch->horizon * shape->actions)
                       : doubles(episode->M.data, mat_size(episode->M)),
        doubles(policy->mean, shape->observations),
        doubles(policy->std, shape->observations),
        doubles(policy->min, shape->actions),
        doubles(policy->max, shape->actions),
    };
    child_send(cx, child, pieces, asked.scripted ? 3 : COUNT_OF(pieces));
}

static void play_episode(Context *cx, size_t index, void *argument) {
    const Play *play = argument;
    const WireShape *shape = &play->physics->shape;
    Episode *episode = &play->batch->episodes[index];
    Seat *seat = take_seat(cx, play->physics);
    Child *child = &seat->child;
    send_episode(cx, child, play, episode);

    await_success(cx, child);
    child_receive(cx, child, &episode->outcome, sizeof episode->outcome);
    size_t steps = (size_t)episode->outcome.steps;
    require_sense(cx, steps <= (size_t)play->batch->horizon);
    Moments unwanted = moments_new(cx, shape->observations);
    Moments *seen = episode->seen.mean ? &episode->seen : &unwanted;
    seen->count = (double)steps;
    receive_doubles(cx, child, seen->mean, shape->observations);
    receive_doubles(cx, child, seen->squares, shape->observations);
    const Trace *trace = play->batch->trace;
    if (trace) {
        receive_doubles(cx, child, trace->observations.data, (steps + 1) * shape->observations);
        receive_doubles(cx, child, trace->positions.data, (steps + 1) * shape->positions);
        receive_doubles(cx, child, trace->actions.data, steps * shape->actions);
        receive_doubles(cx, child, trace->rewards, steps);
    }
    seat->owes_reply = false;
}

static void play_batch(Context *cx, const Environment *environment, const Batch *batch) {
    parallel_for(cx, (size_t)batch->count, play_episode, &(Play){environment->state, batch});
}

static void stop_children(void *resource) {
    Physics *physics = resource;
    for (int i = 0; i < physics->seat_count; i++)
        child_stop(&physics->seats[i].child);
}

Environment physics_open(Context *cx, const PhysicsSpec *spec) {
    Physics *physics = NEW(cx, Physics);
    physics->spec = spec;
    physics->seat_count = parallel_width(cx);
    physics->seats = NEW_ARRAY(cx, Seat, physics->seat_count);
    context_defer(cx, stop_children, physics);
    Loaded loaded = load(cx, &physics->seats[0].child, spec);
    physics->shape = loaded.shape;
    physics->rest = loaded.rest;
    return (Environment){
        .observations = loaded.shape.observations,
        .actions = loaded.shape.actions,
        .positions = loaded.shape.positions,
        .velocities = loaded.shape.velocities,
        .dt = loaded.shape.dt,
        .simulator = arena_printf(cx, "MuJoCo %s", loaded.shape.version),
        .blank = loaded.blank,
        .play = play_batch,
        .state = physics,
    };
}
