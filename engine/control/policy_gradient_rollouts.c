// Gradients from rollouts: the model serves only as a simulator. Rollouts start at the origin, and
// come in pairs that share their process noise.
#include "engine/control/policy_gradient.h"

#include "engine/core/linalg.h"
#include "engine/core/pool.h"
#include "engine/core/quad.h"

#include <math.h>

enum { STEPS_PER_DRAW = 32, ROLLOUT_PARTS = 16 };

#define PARALLEL_WORK 1e6 // multiplications, below which threads cost more than they save

typedef struct {
    const PolicySearch *search;
    int n, p, groups, parts, iteration;
    Matrix K;
    Matrix dynamics;  // [A B W^(1/2)]
    Matrix cost_root; // the stage cost is |cost_root [x; u]|^2
    Matrix sums;      // a row for each part
} Sampler;

// Four rollouts. `trail` and `costs` may be NULL.
typedef struct {
    const Quad *gain; // -K
    double dither;
    Quad *trail; // each step's state, then its standard normal dither
    Quad *costs; // each step's
    Quad total;
} Rollouts;

VECTORIZED static void roll(Context *cx, const Sampler *sampler, RandomLanes random,
                            Rollouts *rollouts) {
    int n = sampler->n, p = sampler->p, draws = n + (rollouts->trail ? p : 0);
    Quad *z = quad_array(cx, 2 * n + p), *next = quad_array(cx, n); // z is [x; u; w]
    Quad *normals = quad_array(cx, STEPS_PER_DRAW * draws + 1), total = {0};
    for (int t = 0; t < sampler->search->horizon; t++) {
        if (t % STEPS_PER_DRAW == 0)
            quad_normals(&random, normals, STEPS_PER_DRAW * draws);
        if (t % 1024 == 1023)
            context_poll(cx);
        const Quad *drawn = normals + t % STEPS_PER_DRAW * draws;
        for (int i = 0; i < n; i++)
            z[n + p + i] = drawn[i];
        for (int i = 0; i < p; i++)
            z[n + i] = (Quad){0};
        for (int i = n; i < draws; i++)
            z[i] = rollouts->dither * drawn[i];
        quad_add_product(z + n, rollouts->gain, p, n, z);
        Quad cost = {0};
        quad_add_square(&cost, sampler->cost_root, z);
        total += cost;
        if (rollouts->trail) {
            for (int i = 0; i < n + p; i++)
                rollouts->trail[(size_t)t * (n + p) + i] = i < n ? z[i] : drawn[i];
            rollouts->costs[t] = cost;
        }
        quad_apply(next, sampler->dynamics, z);
        for (int i = 0; i < n; i++)
            z[i] = next[i];
    }
    rollouts->total = total;
}

// Directions uniform on a sphere, each tried forwards and backwards.
static void add_zeroth_order(Context *cx, const Sampler *sampler, RandomLanes random, Matrix sum) {
    size_t size = mat_size(sum);
    double radius = sampler->search->exploration;
    Quad *direction = quad_array(cx, size + 1), *gain = quad_array(cx, size), length = {0};
    quad_normals(&random, direction, size);
    for (size_t i = 0; i < size; i++)
        length += direction[i] * direction[i];
    for (int lane = 0; lane < QUAD; lane++)
        length[lane] = sqrt(length[lane]);

    Quad difference = {0};
    for (int sign = -1; sign <= 1; sign += 2) {
        for (size_t i = 0; i < size; i++)
            gain[i] = -(sampler->K.data[i] + sign * radius * direction[i] / length);
        Rollouts rollouts = {gain};
        roll(cx, sampler, random, &rollouts);
        difference += (double)sign * rollouts.total;
    }
    difference *= (double)size / radius / length;
    for (size_t i = 0; i < size; i++)
        for (int lane = 0; lane < QUAD; lane++)
            sum.data[i] += difference[lane] * direction[i][lane];
}

// The score of each step's dither, times the cost that followed less the baseline. The baseline is
// that of a twin rollout without dither.
VECTORIZED static void add_reinforce(Context *cx, const Sampler *sampler, RandomLanes random,
                                     Matrix sum) {
    int n = sampler->n, p = sampler->p, horizon = sampler->search->horizon;
    Quad *gain = quad_array(cx, mat_size(sum)), *score = quad_array(cx, mat_size(sum));
    for (size_t i = 0; i < mat_size(sum); i++)
        gain[i] -= sampler->K.data[i];
    Rollouts rollouts = {gain, sampler->search->exploration,
                         quad_array(cx, (size_t)horizon * (n + p)), quad_array(cx, horizon)};
    Rollouts twin = {gain, 0, rollouts.trail, quad_array(cx, horizon)};
    roll(cx, sampler, random, &twin);
    roll(cx, sampler, random, &rollouts);

    Quad to_go = {0};
    for (int t = horizon - 1; t >= 0; t--) {
        const Quad *x = rollouts.trail + (size_t)t * (n + p), *dither = x + n;
        to_go += rollouts.costs[t] - twin.costs[t];
        Quad advantage = 2 * to_go / rollouts.dither;
        for (int i = 0; i < p; i++)
            for (int j = 0; j < n; j++)
                score[i * n + j] -= advantage * dither[i] * x[j];
    }
    for (size_t i = 0; i < mat_size(sum); i++)
        sum.data[i] += score[i][0] + score[i][1] + score[i][2] + score[i][3];
}

static void sample_part(Context *cx, size_t part, void *argument) {
    const Sampler *sampler = argument;
    Matrix sum = {sampler->p, sampler->n, mat_row(sampler->sums, (int)part)};
    for (int group = (int)part; group < sampler->groups; group += sampler->parts) {
        uint64_t index = ((uint64_t)sampler->iteration * sampler->groups + group) * LANES;
        RandomLanes random = random_lanes(sampler->search->seed, "policy gradient", index);
        ArenaMark mark = arena_mark(cx);
        if (sampler->search->method == POLICY_ZEROTH_ORDER)
            add_zeroth_order(cx, sampler, random, sum);
        else
            add_reinforce(cx, sampler, random, sum);
        arena_release(cx, mark);
        context_poll(cx);
    }
}

Matrix policy_sample_gradient(Context *cx, const PolicySearch *search, Matrix K, int iteration) {
    int n = K.cols, p = K.rows;
    Matrix noise = linalg_factor_semidefinite(cx, search->W);
    Matrix cost = linalg_factor_semidefinite(cx, weights_joint(cx, search->weights));
    Sampler sampler = {
        .search = search,
        .n = n,
        .p = p,
        .groups = search->rollouts / POLICY_ROLLOUT_GROUP,
        .iteration = iteration,
        .K = K,
        .dynamics = mat_hstack(cx, mat_hstack(cx, search->A, search->B), noise),
        .cost_root = mat_transpose(cx, cost),
    };
    double steps = (double)search->rollouts * search->horizon;
    sampler.parts =
        steps * (n + p) * (n + p) < PARALLEL_WORK ? 1 : MIN(sampler.groups, ROLLOUT_PARTS);
    sampler.sums = mat_zeros(cx, sampler.parts, n * p);
    parallel_for(cx, sampler.parts, sample_part, &sampler);

    Matrix gradient = mat_zeros(cx, p, n);
    for (int part = 0; part < sampler.parts; part++)
        mat_axpy(gradient, 1 / steps, (Matrix){p, n, mat_row(sampler.sums, part)});
    return gradient;
}
