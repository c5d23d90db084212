// With P and X each draw's cost-to-go and state covariance, the mean cost is stationary where
//
//     sum (R + B'PB) K X = sum (B'PA + S') X.
//
// Solving that for K with P and X held gives a descent direction, which a line search follows.
#include "engine/control/sampled.h"

#include "engine/control/batch.h"
#include "engine/control/riccati.h"
#include "engine/core/linalg.h"
#include "engine/core/pool.h"
#include "engine/core/random.h"

#include <math.h>
#include <string.h>

enum { MAX_DESCENTS = 40, MAX_HALVINGS = 20, WEIGHT_DECADES = 4 };

static const double ENOUGH_GAIN =
    1e-3; // a relative fall in the mean cost below this ends the search

Posterior sampled_posterior(Context *cx, Matrix A, Matrix B, Uncertainty set, double radius,
                            uint64_t seed) {
    // The norm of a standard normal r x c matrix seldom exceeds sqrt(r) + sqrt(c).
    double n = A.rows - set.exact_states, p = B.cols;
    if (!set.left.data) {
        set.eps_A /= 2 * sqrt(n) * (set.eps_B > 0 ? sqrt(2) : 1);
        set.eps_B /= (sqrt(n) + sqrt(p)) * (set.eps_A > 0 ? sqrt(2) : 1);
        set = uncertainty_as_ellipsoid(cx, set, A.rows, B.cols, 0.5);
        radius = 1;
    } else if (radius == 0) {
        radius = pow(sqrt(model_thin_factor(cx, set.left).cols) +
                         sqrt(model_thin_factor(cx, set.right).cols),
                     2);
    }
    return (Posterior){A, B, set.left, mat_scaled(cx, radius > 0 ? 1 / radius : 0, set.right),
                       seed};
}

// Matrices centre + left N right', with N standard normal.
typedef struct {
    Matrix centre;
    Batch left, right;
    uint64_t seed;
    const char *purpose;
} Source;

static Source source_of(Context *cx, const Posterior *posterior, Matrix centre, Matrix right,
                        const char *purpose) {
    return (Source){centre, batch_repeat(cx, model_thin_factor(cx, posterior->left)),
                    batch_repeat(cx, model_thin_factor(cx, right)), posterior->seed, purpose};
}

// Adds the errors of one batch to `plants`, which holds the centre.
static void perturb(Context *cx, const Source *source, size_t index, Batch plants) {
    Batch noise = batch_uninitialized(cx, source->left.cols, source->right.cols);
    Batch shaped = batch_uninitialized(cx, noise.rows, plants.cols);
    RandomLanes random = random_lanes(source->seed, source->purpose, index * LANES);
    random_lanes_normal(&random, (double *)noise.entries, (size_t)noise.rows * (size_t)noise.cols);
    batch_multiply(shaped, BATCH_SET, noise, batch_transposed(source->right));
    batch_multiply(plants, BATCH_ADD, source->left, shaped);
}

// Small plants are quicker done than shared out.
static void for_each_batch(Context *cx, size_t batches, int states, LoopBody *body,
                           void *argument) {
    if (states > 5) {
        parallel_for(cx, batches, body, argument);
        return;
    }
    context_poll(cx);
    for (size_t batch = 0; batch < batches; batch++) {
        ArenaMark mark = arena_mark(cx);
        body(cx, batch, argument);
        arena_release(cx, mark);
    }
}

static bool *all_true(Context *cx, size_t count) {
    return memset(NEW_ARRAY(cx, bool, count), true, count);
}

static int count_true(const bool *flags, int count) {
    int total = 0;
    for (int i = 0; i < count; i++)
        total += flags[i];
    return total;
}

// Testing a gain

typedef struct {
    Source loops;
    bool *stable;
} Census;

static void test_batch(Context *cx, size_t batch, void *argument) {
    const Census *census = argument;
    Batch loops = batch_repeat(cx, census->loops.centre);
    perturb(cx, &census->loops, batch, loops);
    batch_lyapunov(cx, loops, (Batch){0}, (Batch){0}, census->stable + batch * LANES);
}

double sampled_stable_fraction(Context *cx, const Posterior *posterior, Matrix K, int draws) {
    ArenaMark mark = arena_mark(cx);
    size_t batches = ((size_t)draws + LANES - 1) / LANES;
    Matrix loop = model_closed_loop(cx, posterior->A, posterior->B, K);
    Matrix right = mat_congruence(cx, model_state_and_input(cx, K), posterior->right);
    Census census = {source_of(cx, posterior, loop, right, "sampled test"),
                     all_true(cx, batches * LANES)};
    for_each_batch(cx, batches, loop.rows, test_batch, &census);
    double fraction = (double)count_true(census.stable, draws) / draws;
    arena_release(cx, mark);
    return fraction;
}

// Finding one

typedef struct {
    int n, p, draws;
    Matrix W;
    Weights weights;
    Batch *plants; // [A B]
    bool *kept;
    // The gain being tried, and what it gives on each draw: a row each, zero for those not kept.
    Batch law;
    Matrix stage, input_slope;
    bool with_costs, *stable;
    Matrix curvatures, covariances, gradients;
} Ensemble;

static void try_batch(Context *cx, size_t batch, void *argument) {
    const Ensemble *ensemble = argument;
    int n = ensemble->n, p = ensemble->p, first = (int)batch * LANES;
    Batch plants = ensemble->plants[batch], power = batch_uninitialized(cx, n, n);
    bool *stable = ensemble->stable + first;
    batch_multiply(power, BATCH_SET, plants, ensemble->law);
    if (!ensemble->with_costs) {
        batch_lyapunov(cx, power, (Batch){0}, (Batch){0}, stable);
        return;
    }
    Batch P = batch_repeat(cx, ensemble->stage), X = batch_repeat(cx, ensemble->W);
    Batch loop = batch_uninitialized(cx, n, n);
    memcpy(loop.entries, power.entries, (size_t)n * (size_t)n * sizeof *loop.entries);
    batch_lyapunov(cx, power, P, X, stable);

    Batch B = batch_columns(plants, n, p), BtP = batch_uninitialized(cx, p, n);
    Batch curvature = batch_repeat(cx, ensemble->weights.R);
    Batch slope = batch_repeat(cx, ensemble->input_slope), gradient = batch_uninitialized(cx, p, n);
    batch_multiply(BtP, BATCH_SET, batch_transposed(B), P);
    batch_multiply(curvature, BATCH_ADD_SYMMETRIC, BtP, B);
    batch_multiply(slope, BATCH_ADD, BtP, loop);
    batch_multiply(gradient, BATCH_SET, slope, X);
    for (int lane = 0; lane < LANES; lane++)
        if (stable[lane]) {
            batch_extract(mat_row(ensemble->curvatures, first + lane), curvature, lane);
            batch_extract(mat_row(ensemble->covariances, first + lane), X, lane);
            batch_extract(mat_row(ensemble->gradients, first + lane), gradient, lane);
        }
}

// Returns how many of the kept draws K stabilises.
static int try_gain(Context *cx, Ensemble *ensemble, Matrix K) {
    Matrix law = model_state_and_input(cx, K), joint = weights_joint(cx, ensemble->weights);
    ensemble->law = batch_repeat(cx, law);
    ensemble->stage = mat_congruence(cx, law, joint);
    ensemble->input_slope = mat_mul(cx, mat_rows(joint, ensemble->n, ensemble->p), law);
    memcpy(ensemble->stable, ensemble->kept, (size_t)ensemble->draws);
    for_each_batch(cx, (size_t)ensemble->draws / LANES, ensemble->n, try_batch, ensemble);
    return count_true(ensemble->stable, ensemble->draws);
}

static Matrix sum_of_rows(Context *cx, Matrix M) {
    Matrix sum = mat_zeros(cx, 1, M.cols);
    for (int i = 0; i < M.rows; i++)
        for (int j = 0; j < M.cols; j++)
            sum.data[j] += AT(M, i, j);
    return sum;
}

static double total_cost(Context *cx, Ensemble *ensemble, Matrix K) {
    if (try_gain(cx, ensemble, K) < count_true(ensemble->kept, ensemble->draws))
        return INFINITY;
    return mat_dot(ensemble->stage, sum_of_rows(cx, ensemble->covariances));
}

// The change in K that solves the stationarity equation for the last gain tried.
static bool descent_direction(Context *cx, const Ensemble *ensemble, Matrix *direction) {
    int n = ensemble->n, p = ensemble->p;
    Matrix products = mat_mul_tn(cx, ensemble->curvatures, ensemble->covariances);
    Matrix system = mat_uninitialized(cx, p * n, p * n), root;
    for (int row = 0; row < p * n; row++) {
        for (int col = 0; col < p * n; col++)
            AT(system, row, col) = AT(products, row / n * p + col / n, row % n * n + col % n);
        // The damping leaves alone any entry of K that no draw's state ever reaches.
        AT(system, row, row) = AT(system, row, row) > 0 ? AT(system, row, row) * (1 + 1e-9) : 1;
    }
    if (!linalg_cholesky(cx, system, &root))
        return false;
    Matrix gradient = mat_transpose(cx, sum_of_rows(cx, ensemble->gradients));
    Matrix half = linalg_solve_lower(cx, root, PLAIN, gradient);
    *direction = (Matrix){p, n, linalg_solve_lower(cx, root, TRANSPOSED, half).data};
    return true;
}

// Improves K in place. False once that gains too little.
static bool descend(Context *cx, Ensemble *ensemble, Matrix K, double *cost) {
    Matrix direction;
    if (!descent_direction(cx, ensemble, &direction))
        return false;
    for (int i = 0; i < MAX_HALVINGS; i++, mat_scale(direction, 0.5)) {
        Matrix trial = mat_add(cx, K, direction);
        double before = *cost, after = total_cost(cx, ensemble, trial);
        if (after <= before) {
            mat_assign(K, trial);
            *cost = after;
            return after < before * (1 - ENOUGH_GAIN);
        }
    }
    return false;
}

// The nominal gain, with Q scaled by the power of ten that stabilises most draws. Keeps those.
static Matrix starting_gain(Context *cx, const Posterior *posterior, Ensemble *ensemble) {
    Weights weights = ensemble->weights;
    Matrix best = riccati_solve(cx, posterior->A, posterior->B, weights).K;
    int most = try_gain(cx, ensemble, best);
    for (int decade = 1; decade <= WEIGHT_DECADES && most < ensemble->draws; decade++) {
        weights.Q = mat_scaled(cx, 10, weights.Q);
        Matrix K = mat_uninitialized(cx, best.rows, best.cols);
        int held = riccati_try(cx, posterior->A, posterior->B, weights, K, (Matrix){0})
                       ? try_gain(cx, ensemble, K)
                       : 0;
        if (held > most) {
            most = held;
            best = K;
        }
    }
    try_gain(cx, ensemble, best);
    memcpy(ensemble->kept, ensemble->stable, (size_t)ensemble->draws);
    return best;
}

// The first draw is the model itself, so that the gain always stabilises it.
static Batch *draw_plants(Context *cx, const Posterior *posterior, int batches) {
    Matrix centre = mat_hstack(cx, posterior->A, posterior->B);
    Source source = source_of(cx, posterior, centre, posterior->right, "sampled design");
    Batch *plants = NEW_ARRAY(cx, Batch, batches);
    for (int batch = 0; batch < batches; batch++) {
        plants[batch] = batch_repeat(cx, centre);
        ArenaMark mark = arena_mark(cx);
        context_poll(cx);
        perturb(cx, &source, (size_t)batch, plants[batch]);
        arena_release(cx, mark);
    }
    for (size_t i = 0; i < mat_size(centre); i++)
        plants[0].entries[i][0] = centre.data[i];
    return plants;
}

Matrix sampled_synthesize(Context *cx, const Posterior *posterior, Matrix W, Weights weights,
                          int draws) {
    int n = posterior->A.rows, p = posterior->B.cols, batches = (draws + LANES - 1) / LANES;
    draws = batches * LANES;
    Ensemble ensemble = {n,
                         p,
                         draws,
                         W,
                         weights,
                         draw_plants(cx, posterior, batches),
                         all_true(cx, (size_t)draws),
                         .stable = NEW_ARRAY(cx, bool, draws),
                         .curvatures = mat_zeros(cx, draws, p * p),
                         .covariances = mat_zeros(cx, draws, n * n),
                         .gradients = mat_zeros(cx, draws, p * n)};
    Matrix K = starting_gain(cx, posterior, &ensemble);
    if (!ensemble.kept[0]) // the model's own loop is too slow for the batches to tell
        return K;
    ensemble.with_costs = true;
    double cost = total_cost(cx, &ensemble, K);
    bool gaining = isfinite(cost);
    for (int i = 0; gaining && i < MAX_DESCENTS; i++) {
        ArenaMark mark = arena_mark(cx);
        gaining = descend(cx, &ensemble, K, &cost);
        arena_release(cx, mark);
    }
    return K;
}
