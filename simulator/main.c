// flyball-mujoco: loads one model and plays episodes on it for the daemon that started it.
// engine/search/wire.h describes the conversation.
#include "simulator/robot.h"

#include <math.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

static void receive(void *data, size_t size) {
    if (fread(data, 1, size, stdin) != size)
        _exit(0); // the daemon is done with us
}

static void receive_doubles(double *values, size_t count) {
    receive(values, count * sizeof(double));
}

// A NUL follows the bytes, so that a blob may be read as text.
static Bytes receive_blob(Context *cx) {
    size_t size;
    receive(&size, sizeof size);
    char *data = NEW_ARRAY(cx, char, size + 1);
    receive(data, size);
    return (Bytes){data, size};
}

static void reply(const void *data, size_t size) {
    if (fwrite(data, 1, size, stdout) != size)
        _exit(0);
}

static void reply_doubles(const double *values, size_t count) {
    reply(values, count * sizeof(double));
}

static void open_reply(bool succeeded) {
    reply(&succeeded, sizeof succeeded);
}

static PhysicsSpec receive_spec(Context *cx) {
    WireSetup setup;
    receive(&setup, sizeof setup);
    if (setup.version != WIRE_VERSION)
        fail(cx, ERROR_SIMULATOR, "flyball-mujoco and flyballd are of different releases");
    PhysicsSpec spec = {.task = setup.task,
                        .observe_count = setup.observe_count,
                        .asset_count = setup.asset_count,
                        .frame_skip = setup.frame_skip,
                        .reset_noise = setup.reset_noise};
    const char **texts[] = {&spec.path, &spec.mjcf, &spec.reward, &spec.terminate, &spec.keyframe};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = receive_blob(cx).data;
    const char **observe = NEW_ARRAY(cx, const char *, spec.observe_count);
    for (int i = 0; i < spec.observe_count; i++)
        observe[i] = receive_blob(cx).data;
    Asset *assets = NEW_ARRAY(cx, Asset, spec.asset_count);
    for (int i = 0; i < spec.asset_count; i++) {
        assets[i].alias = receive_blob(cx).data;
        assets[i].content = receive_blob(cx);
    }
    spec.observe = observe;
    spec.assets = assets;
    return spec;
}

static void reply_shape(const Robot *robot) {
    const mjModel *model = robot->model;
    open_reply(true);
    reply(&robot->shape, sizeof robot->shape);
    reply_doubles(robot->rest, model->nq + model->nv);
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < model->nu; i++) {
            double limit = model->actuator_ctrlrange[2 * i + side] - robot->rest_control[i];
            if (!model->actuator_ctrllimited[i])
                limit = side ? INFINITY : -INFINITY;
            reply_doubles(&limit, 1);
        }
}

static Matrix new_matrix(Context *cx, int rows, int cols) {
    return (Matrix){rows, cols, NEW_ARRAY(cx, double, (size_t)rows *cols)};
}

static void serve_episode(Context *cx, Robot *robot) {
    int n = robot->shape.observations, p = robot->shape.actions, q = robot->shape.positions;
    WireEpisode asked;
    receive(&asked, sizeof asked);
    double *start = NEW_ARRAY(cx, double, q + robot->shape.velocities);
    receive_doubles(start, q + robot->shape.velocities);

    Policy policy = policy_new(cx, p, n);
    Episode episode = {.seen = moments_new(cx, n)};
    Batch batch = {&policy, &episode, 1, asked.horizon, asked.euler_steps, .start = start};
    if (asked.scripted) {
        batch.script = new_matrix(cx, asked.horizon, p);
        receive_doubles(batch.script.data, mat_size(batch.script));
    } else {
        receive_doubles(policy.M.data, mat_size(policy.M));
        receive_doubles(policy.mean, n);
        receive_doubles(policy.std, n);
        receive_doubles(policy.min, p);
        receive_doubles(policy.max, p);
    }
    int rows = asked.traced ? asked.horizon + 1 : 0;
    Trace trace = {new_matrix(cx, rows, n), new_matrix(cx, rows, p), new_matrix(cx, rows, q),
                   NEW_ARRAY(cx, double, rows)};
    batch.trace = asked.traced ? &trace : NULL;
    robot_play(cx, robot, &batch);

    open_reply(true);
    reply(&episode.outcome, sizeof episode.outcome);
    reply_doubles(episode.seen.mean, n);
    reply_doubles(episode.seen.squares, n);
    if (asked.traced) {
        size_t steps = episode.outcome.steps;
        reply_doubles(trace.observations.data, (steps + 1) * n);
        reply_doubles(trace.positions.data, (steps + 1) * q);
        reply_doubles(trace.actions.data, steps * p);
        reply_doubles(trace.rewards, steps);
    }
}

// SIGPROF ends the process once it has computed for that long; 0 lifts the limit.
static void limit_processor_time(int seconds) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

static void serve(Context *cx, void *unused) {
    (void)unused;
    sandbox_enter(cx);
    PhysicsSpec spec = receive_spec(cx);
    limit_processor_time(PHYSICS_LOAD_SECONDS);
    Robot robot = robot_load(cx, &spec);
    limit_processor_time(0);
    reply_shape(&robot);
    while (fflush(stdout) == 0) {
        ArenaMark mark = arena_mark(cx);
        serve_episode(cx, &robot);
        arena_release(cx, mark);
    }
}

static void on_error(const char *message) {
    fail(context_current(), ERROR_SIMULATOR,
         "MuJoCo %s stopped: %s (a model may use %d MB, and no more than its <size> allows)",
         mj_versionString(), message, PHYSICS_MEMORY_MB);
}

static void on_warning(const char *message) {
    (void)message; // those that matter are read from mjData's counters
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1 || isatty(STDIN_FILENO)) {
        printf("flyball-mujoco %s with MuJoCo %s; flyballd starts it when needed\n",
               FLYBALL_VERSION, mj_versionString());
        return 0;
    }
    mju_user_error = on_error;
    mju_user_warning = on_warning;
    Supervisor supervisor = {0};
    Context cx = {.supervisor = &supervisor};
    if (!context_try(&cx, serve, NULL)) {
        open_reply(false);
        reply(&cx.error, sizeof cx.error);
    }
    return 1;
}
