// Plays episodes side by side on a built-in task: the policy, the statistics and the bookkeeping.
#include "engine/search/lockstep.h"

#include "engine/core/pool.h"

#include <math.h>
#include <string.h>

// In multiplications per lane: the least worth a thread's waking, and the most between polls.
enum { WORK_PER_ITEM = 1 << 16, WORK_PER_POLL = 1 << 20 };

typedef struct {
    const Environment *environment;
    const Batch *batch;
    int groups_per_item, steps_per_poll;
} Play;

typedef struct {
    int n, p;
    const Policy *policy;
    const double *usual; // size of each observation
    Lanes *gain;         // p x n: M / std
    Lanes *centred;
    Lanes *first, *sum, *squares; // of the observations, less the first so that no digits cancel
    Lanes alive, total, steps, ending;
} Tally;

VECTORIZED static void act(Tally *tally, Lockstep *group) {
    const Policy *policy = tally->policy;
    const Lanes *restrict observation = (const Lanes *)group->observation;
    Lanes *restrict centred = tally->centred, *restrict action = group->action;
    for (int j = 0; j < tally->n; j++) {
        double mean = policy->mean[j];
        EACH_LANE (l)
            centred[j][l] = observation[j][l] - mean;
    }
    for (int i = 0; i < tally->p; i++) {
        Lanes sum;
        lanes_dot(sum, tally->gain + (size_t)i * tally->n, centred, tally->n);
        double min = policy->min[i], max = policy->max[i];
        EACH_LANE (l)
            action[i][l] = lanes_clip(sum[l], min, max);
    }
}

VECTORIZED static void gather(Tally *tally, const Lockstep *group) {
    const double *restrict alive = tally->alive;
    for (int j = 0; j < tally->n; j++) {
        const double *restrict now = group->observation[j], *restrict first = tally->first[j];
        double *restrict sum = tally->sum[j], *restrict squares = tally->squares[j];
        EACH_LANE (l) {
            double change = lanes_keep(alive[l] != 0, now[l] - first[l]);
            sum[l] += change;
            squares[l] += change * change;
        }
    }
}

// Books the step just taken. False once every episode is over.
VECTORIZED static bool book(Tally *restrict tally, const Lockstep *restrict group) {
    Lanes sound;
    EACH_LANE (l)
        sound[l] = lanes_keep(fabs(group->reward[l]) < INFINITY, tally->alive[l]);
    for (int j = 0; j < tally->n; j++) {
        double bound = DIVERGENCE_FACTOR * tally->usual[j];
        EACH_LANE (l)
            sound[l] = lanes_keep(fabs(group->observation[j][l]) < bound, sound[l]);
    }
    EACH_LANE (l) {
        tally->total[l] += lanes_keep(sound[l] != 0, group->reward[l]);
        tally->steps[l] += sound[l];
        tally->ending[l] += ENDED_DIVERGED * (tally->alive[l] - sound[l]) +
                            ENDED_BY_TASK * sound[l] * group->over[l];
        tally->alive[l] = sound[l] * (1 - group->over[l]);
    }
    int64_t alive = 0;
    EACH_LANE (l)
        alive += tally->alive[l] != 0;
    return alive > 0;
}

VECTORIZED void lockstep_draw(Lockstep *group, void (*fill)(RandomLanes *, double *, size_t),
                              Lanes *out, int count) {
    for (int part = 0; part < WIDTH / LANES; part++) {
        fill(&group->random[part], group->draws, (size_t)count);
        for (int i = 0; i < count; i++)
            memcpy(&out[i][part * LANES], &group->draws[i * LANES], LANES * sizeof(double));
    }
}

static void copy_first_lane(double *out, Lanes *values, int count) {
    for (int i = 0; i < count; i++)
        out[i] = values[i][0];
}

static void fill_lanes(Lanes *out, const double *values, int count) {
    for (int i = 0; i < count; i++)
        for (int l = 0; l < WIDTH; l++)
            out[i][l] = values[i];
}

// Spare lanes repeat the last episode.
static void seat_episodes(Tally *tally, Lockstep *group, const Episode *episodes, int count) {
    for (int l = 0; l < WIDTH; l++) {
        const Episode *episode = &episodes[MIN(l, count - 1)];
        tally->alive[l] = 1;
        for (size_t k = 0; k < COUNT_OF(episode->random.state); k++)
            group->random[l / LANES].state[k][l % LANES] = episode->random.state[k];
        for (int i = 0; i < tally->p; i++)
            for (int j = 0; j < tally->n; j++)
                tally->gain[(size_t)i * tally->n + j][l] =
                    AT(episode->M, i, j) / tally->policy->std[j];
    }
}

static void report(const Tally *tally, int lane, Episode *episode) {
    double steps = tally->steps[lane];
    episode->outcome = (Outcome){tally->total[lane], (int)steps, (Ending)tally->ending[lane]};
    episode->seen.count = steps;
    for (int j = 0; episode->seen.mean && steps > 0 && j < tally->n; j++) {
        double sum = tally->sum[j][lane];
        episode->seen.mean[j] = tally->first[j][lane] + sum / steps;
        episode->seen.squares[j] = MAX(0, tally->squares[j][lane] - sum * sum / steps);
    }
}

static void run_steps(Context *cx, const Play *play, Tally *tally, Lockstep *group, bool gathers) {
    const Dynamics *dynamics = play->environment->state;
    const Batch *batch = play->batch;
    const Trace *trace = batch->trace;
    if (trace)
        copy_first_lane(trace->observations.data, group->observation, tally->n);
    bool any_alive = true;
    for (int t = 0, next_poll = play->steps_per_poll; t < batch->horizon && any_alive; t++) {
        if (gathers)
            gather(tally, group);
        if (batch->script.data)
            fill_lanes(group->action, mat_row(batch->script, t), tally->p);
        else
            act(tally, group);
        dynamics->step(group);
        dynamics->observe(group);
        any_alive = book(tally, group);
        if (trace) {
            copy_first_lane(mat_row(trace->actions, t), group->action, tally->p);
            copy_first_lane(mat_row(trace->observations, t + 1), group->observation, tally->n);
            trace->rewards[t] = group->reward[0];
        }
        if (t == next_poll) {
            next_poll += play->steps_per_poll;
            context_poll(cx);
        }
    }
}

static void play_group(Context *cx, const Play *play, Episode *episodes, int count) {
    const Environment *environment = play->environment;
    const Dynamics *dynamics = environment->state;
    int n = environment->observations, p = environment->actions;
    int states = environment->positions + environment->velocities;
    Lockstep group = {dynamics->model,
                      NEW_ARRAY(cx, Lanes, states),
                      NEW_ARRAY(cx, Lanes, n),
                      NEW_ARRAY(cx, Lanes, p),
                      NEW_ARRAY(cx, Lanes, 2 * (states + p + 1)),
                      .draws = NEW_ARRAY(cx, double, states *LANES)};
    Tally tally = {n,
                   p,
                   play->batch->policy,
                   environment->blank.std,
                   .gain = NEW_ARRAY(cx, Lanes, (size_t)p * n),
                   .centred = NEW_ARRAY(cx, Lanes, n),
                   .sum = NEW_ARRAY(cx, Lanes, n),
                   .squares = NEW_ARRAY(cx, Lanes, n)};
    seat_episodes(&tally, &group, episodes, count);
    dynamics->reset(&group);
    if (play->batch->start)
        fill_lanes(group.state, play->batch->start, states);
    dynamics->observe(&group);
    tally.first = arena_copy(cx, group.observation, n, sizeof(Lanes));
    run_steps(cx, play, &tally, &group, episodes->seen.mean != NULL);
    for (int l = 0; l < count; l++)
        report(&tally, l, &episodes[l]);
}

static void play_item(Context *cx, size_t index, void *argument) {
    const Play *play = argument;
    int size = play->groups_per_item * WIDTH;
    int end = MIN(play->batch->count, ((int)index + 1) * size);
    for (int first = (int)index * size; first < end; first += WIDTH) {
        ArenaMark mark = arena_mark(cx);
        play_group(cx, play, play->batch->episodes + first, MIN(WIDTH, end - first));
        arena_release(cx, mark);
    }
}

static void play_batch(Context *cx, const Environment *environment, const Batch *batch) {
    double size = environment->observations + environment->actions, step_work = 20 + size * size;
    Play play = {environment, batch, (int)ceil(WORK_PER_ITEM / (step_work * batch->horizon)),
                 (int)ceil(WORK_PER_POLL / step_work)};
    int per_item = play.groups_per_item * WIDTH;
    parallel_for(cx, (size_t)((batch->count + per_item - 1) / per_item), play_item, &play);
}

Environment lockstep_environment(Context *cx, const Dynamics *dynamics, int observations,
                                 int actions, int positions, int velocities) {
    return (Environment){
        .observations = observations,
        .actions = actions,
        .positions = positions,
        .velocities = velocities,
        .simulator = "built in",
        .blank = policy_new(cx, actions, observations),
        .play = play_batch,
        .state = (void *)dynamics,
    };
}
