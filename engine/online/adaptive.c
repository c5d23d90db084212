// What all strategies share: the estimate, the schedule of epochs, and the guard against runaways.
#include "engine/online/adaptive.h"

#include "engine/control/lyapunov.h"
#include "engine/core/linalg.h"
#include "engine/online/sums.h"

#include <math.h>

#define RUNAWAY 10.0 // times the warm-up's root mean square
#define PATIENCE 1.5 // how much further the state may go after each fallback
#define GLITCH 5.0   // runaways in one step
#define EPOCH_SHARE 0.1

// A first look, to set the guard, comes as soon as a fit could be made.
static int first_look(RowLayout row) {
    return row.width + row.p + 2;
}

Learner adaptive_start(Context *cx, const AdaptiveSettings *settings, Random random) {
    RowLayout row = adaptive_layout(settings);
    return (Learner){
        .moments = mat_zeros(cx, sums_size(row.width), 1),
        .next_update = first_look(row),
        .warming_up = true,
        .K = mat_copy(cx, settings->initial_gain),
        .feedforward = mat_zeros(cx, row.p, 1),
        .dither = mat_copy(cx, settings->input_std),
        .model = mat_zeros(cx, row.n, row.n + row.p),
        .guard = mat_zeros(cx, row.n, 1),
        .can_fall_back = true,
        .random = random,
    };
}

// The estimate

// The moments of [x; 1; 0; next x - B u], in which the input explains nothing.
static Matrix without_input(Context *cx, Matrix moments, RowLayout row, Matrix B) {
    Matrix map = mat_identity(cx, row.width);
    mat_fill(mat_rows(map, row.input, row.p), 0);
    mat_set_block(map, row.input, row.next, mat_scaled(cx, -1, mat_transpose(cx, B)));
    return mat_congruence(cx, map, moments);
}

bool adaptive_estimate(Context *cx, const AdaptiveSettings *settings, const Learner *learner,
                       PlantEstimate *estimate) {
    RowLayout row = adaptive_layout(settings);
    int n = row.n, p = row.p;
    bool known_B = settings->strategy == ADAPTIVE_KNOWN_B;
    Matrix moments = sums_unpack(cx, learner->moments, row.width);
    Fit fit;
    if (known_B)
        moments = without_input(cx, moments, row, settings->B);
    if (!sums_fit(cx, moments, row.next, learner->count, &fit) || fit.dof < n + 1)
        return false;
    for (int i = row.input; i < row.next && !known_B; i++)
        if (fit.dependent[i])
            return false;

    *estimate = (PlantEstimate){
        .A = mat_block(cx, fit.coefficients, 0, 0, n, n),
        .B = known_B ? settings->B : mat_block(cx, fit.coefficients, 0, row.input, n, p),
        .c = settings->offset ? mat_block(cx, fit.coefficients, 0, n, n, 1) : mat_zeros(cx, n, 1),
        .W = fit.W,
        .spread = mat_uninitialized(cx, n + p, n + p),
        .dof = fit.dof,
        .complete = fit.rank == (known_B ? row.input : row.next),
    };
    for (int i = 0; i < n + p; i++)
        for (int j = 0; j < n + p; j++)
            AT(estimate->spread, i, j) =
                AT(fit.spread, i < n ? i : i + settings->offset, j < n ? j : j + settings->offset);
    return true;
}

Matrix adaptive_feedforward(Context *cx, Matrix A, Matrix B, Matrix c, Weights weights, Matrix K) {
    int n = A.rows, p = B.cols;
    if (mat_max_abs(c) == 0)
        return mat_zeros(cx, p, 1);
    Matrix balance = mat_hstack(cx, A, B), point;
    mat_add_identity(balance, -1);
    Matrix conditions = mat_block_diagonal(cx, weights_joint(cx, weights), mat_zeros(cx, n, n));
    mat_set_block(conditions, n + p, 0, balance);
    mat_set_block(conditions, 0, n + p, mat_transpose(cx, balance));
    Matrix sides = mat_vstack(cx, mat_zeros(cx, n + p, 1), mat_scaled(cx, -1, c));
    if (!linalg_try_solve(cx, conditions, sides, &point))
        return mat_zeros(cx, p, 1);
    return mat_add(cx, mat_rows(point, n, p), mat_mul(cx, K, mat_rows(point, 0, n)));
}

// The guard

static void set_guard(Learner *learner) {
    int n = learner->guard.rows;
    for (int i = 0; i < n; i++) {
        double square = learner->moments.data[sums_size(i + 1) - 1] / learner->count;
        learner->guard.data[i] = square > 0 ? 1 / (RUNAWAY * RUNAWAY * n * square) : 0;
    }
}

// 1 at the edge of a runaway.
static double guarded_size(const Learner *learner, Matrix x) {
    double size = 0;
    for (int i = 0; i < x.rows; i++)
        size += learner->guard.data[i] * x.data[i] * x.data[i];
    return sqrt(size);
}

bool adaptive_is_glitch(Context *cx, const Learner *learner, Matrix z, Matrix next) {
    ArenaMark mark = arena_mark(cx);
    Matrix predicted = mat_mul(cx, learner->model, z);
    double miss = guarded_size(learner, mat_sub(cx, next, predicted));
    double size =
        fmax(guarded_size(learner, mat_rows(z, 0, next.rows)), guarded_size(learner, predicted));
    arena_release(cx, mark);
    return miss > GLITCH * fmax(1, 2 * size);
}

void adaptive_fall_back(const AdaptiveSettings *settings, Learner *learner) {
    mat_assign(learner->K, settings->initial_gain);
    mat_fill(learner->feedforward, 0);
    learner->fallen_back = true;
    learner->fallbacks += !learner->warming_up;
}

// Whether the initial gain must stay. It is given up when the state is back, or when it has not
// brought the state back and the estimate says that it never will.
static bool holds_fallback(Context *cx, const AdaptiveSettings *settings,
                           const PlantEstimate *estimate, Learner *learner, Matrix x) {
    bool away = learner->fallen_back && guarded_size(learner, x) > 1;
    learner->can_fall_back = (settings->trust_initial_gain && !away) ||
                             lyapunov_is_stable(cx, model_closed_loop(cx, estimate->A, estimate->B,
                                                                      settings->initial_gain));
    if (away && learner->can_fall_back)
        return true;
    // A wider guard lets a stable gain with large excursions settle in after a few fallbacks.
    if (learner->fallen_back)
        mat_scale(learner->guard, 1 / (PATIENCE * PATIENCE));
    learner->fallen_back = false;
    return false;
}

// Epochs

// An undeclared initial gain may leave the plant unstable, so a runaway cuts the warm-up short.
static bool must_leave_warmup(const AdaptiveSettings *settings, const Learner *learner) {
    return learner->warming_up && learner->fallen_back && !settings->trust_initial_gain;
}

bool adaptive_is_due(const AdaptiveSettings *settings, const Learner *learner) {
    return learner->steps >= learner->next_update || must_leave_warmup(settings, learner);
}

static void start_epoch(Context *cx, const AdaptiveSettings *settings, Learner *learner, Matrix x,
                        int64_t epoch) {
    PlantEstimate estimate;
    if (!adaptive_estimate(cx, settings, learner, &estimate)) {
        mat_assign(learner->dither, settings->input_std);
        return;
    }
    mat_assign(learner->model, mat_hstack(cx, estimate.A, estimate.B));
    if (learner->warming_up) {
        set_guard(learner);
        learner->warming_up = learner->fallen_back = false;
    }
    if (!holds_fallback(cx, settings, &estimate, learner, x) &&
        adaptive_choose(cx, settings, &estimate, epoch, learner))
        mat_assign(learner->feedforward,
                   adaptive_feedforward(cx, estimate.A, estimate.B, estimate.c, settings->weights,
                                        learner->K));
}

void adaptive_update(Context *cx, const AdaptiveSettings *settings, Learner *learner, Matrix x) {
    if (learner->warming_up && learner->steps < settings->warmup &&
        !must_leave_warmup(settings, learner)) {
        set_guard(learner);
        learner->next_update = settings->warmup;
        return;
    }
    int64_t epoch = 1 + (int64_t)(EPOCH_SHARE * learner->count);
    ArenaMark mark = arena_mark(cx);
    start_epoch(cx, settings, learner, x, epoch);
    arena_release(cx, mark);
    learner->next_update = learner->steps + epoch;
}
