// The update of Augmented Random Search, shared by the job and the ask-and-tell learner.
#include "engine/search/ars.h"

#include "engine/core/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A coordinate that varies by less than this share of its usual size is ignored.
#define LEAST_SPREAD 1e-7
// The weight given to a starting normaliser of unknown age: enough that it changes slowly.
#define ASSUMED_COUNT 1e6
// The newest iterate's share in ARS_FAST's average.
#define AVERAGING 0.2

Ars ars_new(Context *cx, ArsSettings settings, uint64_t seed, const Policy *blank,
            const double *action_scale) {
    int p = blank->M.rows, n = blank->M.cols;
    Ars ars = {
        .settings = settings,
        .seed = seed,
        .policy = policy_new(cx, p, n),
        .seen = moments_new(cx, n),
        .pending = moments_new(cx, n),
        .observation_scale = mat_from(cx, n, 1, blank->std),
        .action_scale = mat_zeros(cx, p, 1),
        .average = mat_zeros(cx, p, n),
    };
    policy_assign(&ars.policy, blank);
    for (int i = 0; i < p; i++)
        ars.action_scale.data[i] = action_scale ? action_scale[i] : 1;
    return ars;
}

void ars_start_from(Ars *ars, const Policy *start, double count) {
    Matrix M = start->M;
    mat_assign(ars->policy.M, M);
    mat_assign(ars->average, M);
    memcpy(ars->policy.mean, start->mean, M.cols * sizeof(double));
    memcpy(ars->policy.std, start->std, M.cols * sizeof(double));
    if (!ars_normalizes(ars->settings.variant))
        return;
    ars->seen.count = count > 0 ? count : ASSUMED_COUNT;
    for (int j = 0; j < M.cols; j++) {
        bool was_ignored = count > 0 && start->std[j] == 1;
        for (int i = 0; i < M.rows; i++)
            was_ignored = was_ignored && AT(M, i, j) == 0;
        ars->seen.mean[j] = start->mean[j];
        ars->seen.squares[j] = was_ignored ? 0 : ars->seen.count * start->std[j] * start->std[j];
    }
}

static bool is_ignored(const Ars *ars, int j) {
    double least = LEAST_SPREAD * ars->observation_scale.data[j];
    return ars->seen.count > 0 && ars->seen.squares[j] <= ars->seen.count * least * least;
}

static void clear_ignored(const Ars *ars, Matrix M) {
    for (int j = 0; j < M.cols; j++)
        if (is_ignored(ars, j))
            for (int i = 0; i < M.rows; i++)
                AT(M, i, j) = 0;
}

void ars_policy(const Ars *ars, Policy *out) {
    policy_assign(out, &ars->policy);
    if (ars->settings.variant == ARS_FAST)
        mat_assign(out->M, ars->average);
    clear_ignored(ars, out->M);
}

Matrix ars_directions(Context *cx, const Ars *ars) {
    Random random = random_stream(ars->seed, "ars directions", (uint64_t)ars->iteration);
    return random_normal_matrix(cx, &random, ars->settings.directions,
                                (int)mat_size(ars->policy.M));
}

// M += factor * direction, in the units of the actions.
static void move(const Ars *ars, Matrix M, double factor, const double *direction) {
    for (int i = 0; i < M.rows; i++)
        for (int j = 0; j < M.cols; j++)
            AT(M, i, j) += factor * ars->action_scale.data[i] * direction[(size_t)i * M.cols + j];
}

void ars_candidate(const Ars *ars, Matrix directions, int index, Matrix M) {
    mat_assign(M, ars->policy.M);
    int sides = ars_candidates(ars->settings) / ars->settings.directions;
    move(ars, M, index % sides ? -ars->settings.noise : ars->settings.noise,
         mat_row(directions, index / sides));
    clear_ignored(ars, M);
}

void ars_observe(Ars *ars, const Moments *seen) {
    if (ars_normalizes(ars->settings.variant))
        moments_merge(&ars->pending, seen);
}

typedef struct {
    int direction;
    double plus, minus; // the same, if it was tried one way only
} Pair;

static int best_first(const void *left, const void *right) {
    const Pair *a = left, *b = right;
    double first = MAX(a->plus, a->minus), second = MAX(b->plus, b->minus);
    return first != second ? (first < second) - (first > second) : a->direction - b->direction;
}

// Line 7 of the algorithm: each direction's factor in the step. False if the returns are all equal.
static bool weigh_by_difference(const ArsSettings *settings, const Pair *pairs, double *weights) {
    int b = settings->top;
    double unit = 0, mean = 0, variance = 0; // in units of the largest, nothing can overflow
    for (int k = 0; k < b; k++)
        unit = MAX(unit, MAX(fabs(pairs[k].plus), fabs(pairs[k].minus)));
    if (unit == 0)
        return false;
    for (int k = 0; k < b; k++)
        mean += pairs[k].plus / unit + pairs[k].minus / unit;
    mean /= 2 * b;
    for (int k = 0; k < b; k++) {
        double plus = pairs[k].plus / unit - mean, minus = pairs[k].minus / unit - mean;
        variance += (plus * plus + minus * minus) / (2 * b);
    }
    if (variance == 0)
        return false;
    double factor = settings->variant == ARS_BRS ? unit : 1 / sqrt(variance);
    for (int k = 0; k < b; k++)
        weights[k] = (pairs[k].plus / unit - pairs[k].minus / unit) * factor / b;
    return true;
}

// Weights that fall with rank and sum to one. False if no direction is better than another.
static bool weigh_by_rank(const ArsSettings *settings, const Pair *pairs, double *weights) {
    int b = settings->top;
    double total = 0;
    for (int k = 0; k < b; k++)
        total += log((b + 0.5) / (k + 1));
    for (int k = 0; k < b; k++)
        weights[k] = log((b + 0.5) / (k + 1)) / total;
    return pairs[0].plus > pairs[settings->directions - 1].plus;
}

static void update_weights(Context *cx, Ars *ars, Matrix directions, const double *returns) {
    const ArsSettings *settings = &ars->settings;
    bool by_rank = settings->variant == ARS_FAST;
    Pair *pairs = NEW_ARRAY(cx, Pair, settings->directions);
    for (int k = 0; k < settings->directions; k++)
        pairs[k] = by_rank ? (Pair){k, returns[k], returns[k]}
                           : (Pair){k, returns[2 * k], returns[2 * k + 1]};
    qsort(pairs, (size_t)settings->directions, sizeof(Pair), best_first);

    double *weights = NEW_ARRAY(cx, double, settings->top);
    if (!(by_rank ? weigh_by_rank : weigh_by_difference)(settings, pairs, weights))
        return;
    Matrix M = mat_copy(cx, ars->policy.M);
    for (int k = 0; k < settings->top; k++)
        move(ars, M, weights[k] * (by_rank ? settings->noise : settings->step_size),
             mat_row(directions, pairs[k].direction));
    if (mat_is_finite(M)) // basic random search, whose step follows the returns, can overflow
        mat_assign(ars->policy.M, M);
}

static void update_normalizer(Ars *ars) {
    if (ars->pending.count == 0)
        return;
    moments_merge(&ars->seen, &ars->pending);
    ars->pending.count = 0;
    for (int j = 0; j < ars->seen.size; j++) {
        ars->pending.mean[j] = ars->pending.squares[j] = 0;
        ars->policy.mean[j] = ars->seen.mean[j];
        ars->policy.std[j] = is_ignored(ars, j) ? 1 : sqrt(ars->seen.squares[j] / ars->seen.count);
    }
}

void ars_update(Context *cx, Ars *ars, Matrix directions, const double *returns) {
    ArenaMark mark = arena_mark(cx);
    update_weights(cx, ars, directions, returns);
    if (ars->settings.variant == ARS_FAST)
        mat_axpy(ars->average, AVERAGING, mat_sub(cx, ars->policy.M, ars->average));
    update_normalizer(ars);
    ars->iteration++;
    arena_release(cx, mark);
}
