// Trials of the learner of adaptive.h.
#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"
#include "engine/core/linalg.h"
#include "engine/online/adaptive_loop.h"
#include "engine/online/trials.h"

enum { STEPS_PER_DRAW = 64 };

typedef struct {
    const Model *truth;
    const AdaptiveSettings *settings;
    uint64_t seed;
    Matrix plant;    // [A B]
    Matrix dynamics; // [A c B W^(1/2)], for a row with normals in place of the next state
    Matrix mistake;  // a step's regret is |mistake [x; 1; u]|^2
} Study;

typedef struct {
    const Study *study;
    AdaptiveLoop loop;
    RandomLanes random;
    Quad *normals, *next;
    Quad regret;
} Simulation;

ALWAYS_INLINE void take_steps(Simulation *simulation, RowLayout row, int steps) {
    AdaptiveLoop *loop = &simulation->loop;
    Matrix dynamics = {row.n, row.width, simulation->study->dynamics.data};
    Matrix mistake = {row.p, row.next, simulation->study->mistake.data};
    Quad regret = simulation->regret, *values = loop->row, *next = simulation->next;
    const Quad *normals = simulation->normals;
    for (int t = 0; t < steps; t++, normals += row.p + row.n) {
        adaptive_loop_decide(loop, row, normals);
        quad_add_square(&regret, mistake, values);
        for (int i = 0; i < row.n; i++)
            values[row.next + i] = normals[row.p + i];
        quad_apply(next, dynamics, values);
        for (int i = 0; i < row.n; i++)
            values[row.next + i] = next[i];
        adaptive_loop_learn(loop, row);
    }
    simulation->regret = regret;
}

VECTORIZED static void simulate(Simulation *simulation, int steps) {
    RowLayout row = adaptive_layout(simulation->study->settings);
    quad_normals(&simulation->random, simulation->normals, (size_t)steps * (row.n + row.p));
    take_steps(simulation, row, steps);
}

// Runs until the learners have seen `until` transitions, and starts the epoch that is then due.
static void advance(Context *cx, Simulation *simulation, int64_t until) {
    AdaptiveLoop *loop = &simulation->loop;
    while (loop->steps < until) {
        int64_t stop = MIN(until, loop->learners[0].next_update);
        simulate(simulation, (int)MIN(stop - loop->steps, STEPS_PER_DRAW));
        if (loop->steps == loop->learners[0].next_update)
            adaptive_loop_update(cx, loop);
        context_poll(cx);
    }
}

static void run_group(Context *cx, const void *argument, TrialGroup group, TrialRecord *record) {
    const Study *study = argument;
    const AdaptiveSettings *settings = study->settings;
    const Model *truth = study->truth;
    RowLayout row = adaptive_layout(settings);
    Learner learners[QUAD];
    for (int lane = 0; lane < group.lanes; lane++)
        learners[lane] =
            adaptive_start(cx, settings, random_stream(study->seed, "learner", group.first + lane));
    Simulation simulation = {study, adaptive_loop_new(cx, settings, learners, group.lanes),
                             group.random, quad_array(cx, STEPS_PER_DRAW * (row.n + row.p) + 1),
                             quad_array(cx, row.n)};

    advance(cx, &simulation, settings->warmup);
    simulation.regret = (Quad){0};
    for (int i = 0; i < row.n; i++)
        simulation.loop.row[i] = (Quad){0};
    for (int point = 0; point < record->points; point++) {
        advance(cx, &simulation, settings->warmup + record->steps[point]);
        ArenaMark mark = arena_mark(cx);
        for (int lane = 0; lane < group.lanes; lane++)
            trials_note(record, group.first + lane, point, simulation.regret[lane],
                        mat_norm(mat_sub(cx, learners[lane].model, study->plant)));
        arena_release(cx, mark);
    }
    for (int lane = 0; lane < group.lanes; lane++) {
        record->fallbacks[group.first + lane] = learners[lane].fallbacks;
        record->final_cost.data[group.first + lane] = lyapunov_gain_cost(
            cx, truth->A, truth->B, truth->W, settings->weights, learners[lane].K);
    }
}

TrialRecord trials_adaptive(Context *cx, const Model *truth, const AdaptiveSettings *settings,
                            TrialPlan plan) {
    RowLayout row = adaptive_layout(settings);
    Weights weights = settings->weights;
    Riccati best = riccati_solve(cx, truth->A, truth->B, weights);
    Matrix dynamics = mat_zeros(cx, row.n, row.width), departure = mat_zeros(cx, row.p, row.next);
    mat_set_block(dynamics, 0, 0, truth->A);
    mat_set_block(dynamics, 0, row.input, truth->B);
    mat_set_block(dynamics, 0, row.next, linalg_factor_semidefinite(cx, truth->W));
    mat_set_block(departure, 0, 0, best.K);
    mat_set_block(departure, 0, row.input, mat_identity(cx, row.p));
    if (settings->offset) {
        Matrix hold = adaptive_feedforward(cx, truth->A, truth->B, truth->c, weights, best.K);
        mat_set_block(dynamics, 0, row.n, truth->c);
        mat_set_block(departure, 0, row.n, mat_scaled(cx, -1, hold));
    }
    Matrix H = mat_add(cx, weights.R, mat_congruence(cx, truth->B, best.P));
    Study study = {truth,     settings,
                   plan.seed, mat_hstack(cx, truth->A, truth->B),
                   dynamics,  mat_mul_tn(cx, linalg_factor_semidefinite(cx, H), departure)};

    TrialRecord record = trials_record_new(cx, plan);
    record.final_cost = mat_zeros(cx, plan.trials, 1);
    record.optimal_cost = mat_dot(best.P, truth->W);
    trials_run(cx, plan, run_group, &study, &record);
    return record;
}
