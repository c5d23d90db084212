// ADMM for the finite-response problem.
//
// Scaling the response by t = 1 / (1 - gamma) makes the problem convex, with no search over gamma:
//
//     minimise its cost,   with X_1 = t I   and   peak |Z| + |V| <= s - 1,
//
// where Z, V and s are copies of the exposed spectrum, the tail and t. By Parseval, one half of a
// step is a finite-horizon tracking problem, which a Riccati recursion solves. The other half is a
// projection, which clips singular values to a common level. The multipliers give a lower bound, so
// the solver stops on a duality gap, and knows an infeasible problem when it meets one.
#include "engine/control/sls_solver.h"

#include "engine/control/sls_spectrum.h"
#include "engine/core/linalg.h"

#include <math.h>

enum { MAX_ITERATIONS = 3000, REVIEW_PERIOD = 5 };

#define RELAXATION 1.6
#define GAP 2e-3
#define HOPELESS 1e6 // a lower bound this many times the nominal cost means gamma > 0.999
#define SMALLEST_SHARE 1e-4

// The backward Riccati recursion of a finite-horizon problem.
typedef struct {
    Matrix gains, inverses; // per tap: K, and (R + B'PB)^-1
    double curvature;       // trace of the first cost-to-go
} Recursion;

// A copy of one part of the response, with its multiplier divided by its penalty.
typedef struct {
    Spectrum copy, multiplier;
    double penalty, level;
} Constraint;

typedef struct {
    const SlsProgram *program;
    int n, p;
    double share;    // a
    Matrix exposure; // with the split applied
    Recursion plain, penalised;

    Matrix taps; // the scaled response
    double t;
    Spectrum seen[2];    // its exposed spectrum, and its tail
    Constraint parts[2]; // Z and V
    double s, s_penalty;
    double price;    // the multiplier of the budget
    double expected; // the optimal value, as far as it is known
} Solver;

static Matrix tap_at(Matrix taps, int k, int cols) {
    return (Matrix){taps.cols / cols, cols, mat_row(taps, k)};
}

// The tracking problem

static void recurse(Context *cx, const Solver *solver, Matrix stage, double terminal,
                    Recursion *recursion) {
    int n = solver->n, p = solver->p;
    Matrix P = mat_scaled(cx, terminal, mat_identity(cx, n));
    for (int k = solver->program->length - 1; k >= 0; k--) {
        ArenaMark mark = arena_mark(cx);
        Matrix G = mat_add(cx, stage, mat_congruence(cx, solver->program->dynamics, P));
        Matrix inverse = linalg_inverse(cx, mat_block(cx, G, n, n, p, p));
        Matrix cross = mat_block(cx, G, n, 0, p, n), K = tap_at(recursion->gains, k, n);
        mat_assign(tap_at(recursion->inverses, k, p), inverse);
        mat_gemm(K, 1, inverse, PLAIN, cross, PLAIN, 0);
        mat_assign(P, mat_block(cx, G, 0, 0, n, n));
        mat_gemm(P, -1, cross, TRANSPOSED, K, PLAIN, 1);
        mat_symmetrize(P);
        arena_release(cx, mark);
    }
    recursion->curvature = mat_trace(P);
}

// What a reward of 2 <pull, Phi> adds to the optimal cost from X_1 = t I: -2 t slope - gain.
typedef struct {
    Matrix feedforward;
    double slope, gain;
} Pull;

// The reward is `weight` times the products with the exposed spectrum and with the tail.
static Pull pull_back(Context *cx, const Solver *solver, const Recursion *recursion,
                      const Spectrum towards[2], const double weight[2]) {
    int n = solver->n, p = solver->p, length = solver->program->length;
    Pull pull = {mat_uninitialized(cx, length, p * n)};
    Matrix targets = mat_uninitialized(cx, length, (n + p) * n), q = mat_uninitialized(cx, n, n);
    Matrix h = mat_uninitialized(cx, n + p, n), on_input = mat_rows(h, n, p);
    sls_spectrum_to_taps(cx, targets, towards[0]);
    for (int i = 0; i < n * n; i++)
        q.data[i] = weight[1] * creal(towards[1].values[i]);
    for (int k = length - 1; k >= 0; k--) {
        Matrix feedforward = tap_at(pull.feedforward, k, n);
        mat_gemm(h, weight[0], solver->exposure, TRANSPOSED, tap_at(targets, k, n), PLAIN, 0);
        mat_gemm(h, 1, solver->program->dynamics, TRANSPOSED, q, PLAIN, 1);
        mat_gemm(feedforward, 1, tap_at(recursion->inverses, k, p), PLAIN, on_input, PLAIN, 0);
        mat_assign(q, mat_rows(h, 0, n));
        mat_gemm(q, -1, tap_at(recursion->gains, k, n), TRANSPOSED, on_input, PLAIN, 1);
        pull.gain += mat_dot(feedforward, on_input);
    }
    pull.slope = mat_trace(q);
    return pull;
}

// Runs the optimal inputs forward from X_1 = t I.
static void roll_out(Context *cx, Solver *solver, Matrix feedforward) {
    int n = solver->n, p = solver->p, length = solver->program->length;
    Matrix X = mat_scaled(cx, solver->t, mat_identity(cx, n));
    Matrix exposed = mat_uninitialized(cx, length, (n + p) * n);
    for (int k = 0; k < length; k++) {
        Matrix tap = tap_at(solver->taps, k, n), U = mat_rows(tap, n, p);
        mat_assign(mat_rows(tap, 0, n), X);
        mat_assign(U, tap_at(feedforward, k, n));
        mat_gemm(U, -1, tap_at(solver->penalised.gains, k, n), PLAIN, X, PLAIN, 1);
        mat_gemm(X, 1, solver->program->dynamics, PLAIN, tap, PLAIN, 0);
        mat_gemm(tap_at(exposed, k, n), 1, solver->exposure, PLAIN, tap, PLAIN, 0);
    }
    sls_spectrum_from_taps(cx, solver->seen[0], exposed);
    for (int i = 0; i < n * n; i++)
        solver->seen[1].values[i] = X.data[i];
}

static Spectrum copy_of(Context *cx, Spectrum spectrum) {
    spectrum.values = (double complex *)mat_copy(cx, sls_spectrum_entries(spectrum)).data;
    return spectrum;
}

static void update_response(Context *cx, Solver *solver) {
    Spectrum towards[2];
    double weight[2];
    for (int i = 0; i < 2; i++) {
        const Constraint *part = &solver->parts[i];
        towards[i] = copy_of(cx, part->copy);
        mat_axpy(sls_spectrum_entries(towards[i]), -1, sls_spectrum_entries(part->multiplier));
        weight[i] = part->penalty / 2;
    }
    Pull pull = pull_back(cx, solver, &solver->penalised, towards, weight);
    solver->t = (pull.slope + (solver->s_penalty * solver->s + solver->price) / 2) /
                (solver->penalised.curvature + solver->s_penalty / 2);
    roll_out(cx, solver, pull.feedforward);
}

// The projection

// The level at which clipping removes `amount`, and in `rate` how fast it falls as that grows.
static double water_level(Spectrum spectrum, Matrix values, double amount, double *rate) {
    double level = 0;
    for (;;) {
        double sum = 0, mass = 0;
        for (int k = 0; k < values.rows; k++) {
            double weight = sls_spectrum_weight(spectrum, k);
            for (int i = values.cols - 1; i >= 0 && AT(values, k, i) >= level * (1 - 1e-14); i--) {
                sum += weight * AT(values, k, i);
                mass += weight;
            }
        }
        double next = (sum - amount) / mass;
        if (!(next > level)) {
            *rate = level > 0 && mass > 0 ? 1 / mass : 0;
            return level;
        }
        level = next;
    }
}

// Finds the price at which the two levels fit the budget. Their excess is convex and piecewise
// linear in it, so Newton's method from zero ends on the root.
static void find_levels(Solver *solver, const SingularPairs pairs[2], double s) {
    double price = 0;
    for (int step = 0; step < 100; step++) {
        double excess = 1 - s - price / solver->s_penalty, slope = 1 / solver->s_penalty;
        for (int i = 0; i < 2; i++) {
            Constraint *part = &solver->parts[i];
            double rate;
            part->level = water_level(part->copy, pairs[i].values, price / part->penalty, &rate);
            excess += part->level;
            slope += rate / part->penalty;
        }
        if (excess <= 1e-12 * (fabs(s) + 1))
            break;
        price += excess / slope;
    }
    solver->price = price;
    solver->s = s + price / solver->s_penalty;
}

static void project(Context *cx, Solver *solver) {
    SingularPairs pairs[2];
    double s =
        RELAXATION * solver->t + (1 - RELAXATION) * solver->s - solver->price / solver->s_penalty;
    double floor = 0.9 * solver->parts[0].level; // blocks under the level need no decomposition
    for (int i = 0; i < 2; i++) {
        Constraint *part = &solver->parts[i];
        Matrix copy = sls_spectrum_entries(part->copy);
        mat_scale(copy, 1 - RELAXATION);
        mat_axpy(copy, RELAXATION, sls_spectrum_entries(solver->seen[i]));
        mat_axpy(copy, 1, sls_spectrum_entries(part->multiplier));
        pairs[i] = sls_spectrum_decompose(cx, part->copy, i == 0 ? floor : 0);
    }
    find_levels(solver, pairs, s);
    if (solver->parts[0].level < floor) {
        pairs[0] = sls_spectrum_decompose(cx, solver->parts[0].copy, solver->parts[0].level);
        find_levels(solver, pairs, s);
    }
    for (int i = 0; i < 2; i++) {
        Constraint *part = &solver->parts[i];
        sls_spectrum_excess(cx, part->multiplier, part->copy, pairs[i], part->level);
        mat_axpy(sls_spectrum_entries(part->copy), -1, sls_spectrum_entries(part->multiplier));
    }
}

// Reviews

// The multipliers give a linear function that is nowhere above gamma. This is the optimum with that
// function in gamma's place.
static double lower_bound(Context *cx, const Solver *solver) {
    if (solver->price == 0)
        return solver->plain.curvature;
    Spectrum towards[2] = {solver->parts[0].multiplier, solver->parts[1].multiplier};
    double weight[2] = {solver->parts[0].penalty / solver->price,
                        solver->parts[1].penalty / solver->price};
    Pull pull = pull_back(cx, solver, &solver->plain, towards, weight);
    double room = 1 - pull.slope;
    return 1 / ((room > 0 ? room * room / solver->plain.curvature : 0) + pull.gain);
}

// Records the response if it is the best so far. Returns its nominal cost.
static double keep_best(Context *cx, Solver *solver, SlsIterate *best) {
    double cost = 0;
    for (int k = 0; k < solver->taps.rows; k++) {
        Matrix tap = tap_at(solver->taps, k, solver->n);
        cost += mat_dot(tap, mat_mul(cx, solver->program->cost, tap));
    }
    double t = solver->t, nominal = cost / (t * t);
    double gamma =
        (sls_spectrum_peak(cx, solver->seen[0], 0) + sls_spectrum_peak(cx, solver->seen[1], 0)) / t;
    double value = t > 0 && gamma < 1 ? nominal / ((1 - gamma) * (1 - gamma)) : INFINITY;
    if (value < best->value) {
        mat_assign(best->taps, mat_scaled(cx, 1 / t, solver->taps));
        mat_assign(best->exposure, solver->exposure);
        best->value = value;
        best->gamma = gamma;
    }
    return nominal;
}

// Multiplies the state's rows of every block by one factor, and the input's by another.
static void scale_halves(Spectrum spectrum, double of_state, double of_input) {
    Matrix entries = sls_spectrum_entries(spectrum);
    int boundary = 2 * spectrum.cols * spectrum.cols;
    for (int k = 0; k < entries.rows; k++)
        for (int j = 0; j < entries.cols; j++)
            AT(entries, k, j) *= j < boundary ? of_state : of_input;
}

static double within_shares(double share) {
    return fmin(fmax(share, SMALLEST_SHARE), 1 - SMALLEST_SHARE);
}

static void set_share(Solver *solver, double share) {
    int n = solver->n;
    double of_state = sqrt(solver->share / share),
           of_input = sqrt((1 - solver->share) / (1 - share));
    mat_scale(mat_rows(solver->exposure, 0, n), of_state);
    mat_scale(mat_rows(solver->exposure, n, solver->p), of_input);
    scale_halves(solver->parts[0].copy, of_state, of_input);
    scale_halves(solver->parts[0].multiplier, 1 / of_state, 1 / of_input);
    solver->share = share;
}

// Moves the split to where the multipliers want it. Returns the share of gamma that this may save.
static double rebalance(Solver *solver) {
    const Constraint *part = &solver->parts[0];
    // While the split in use is infeasible the copy is clipped to nothing, and cannot show the way.
    Matrix Y = sls_spectrum_entries(part->multiplier);
    Matrix Z = part->level > 0 ? sls_spectrum_entries(part->copy) : Y;
    double load[2] = {0, 0}, a = solver->share;
    for (int k = 0; k < Z.rows; k++) {
        double weight = sls_spectrum_weight(part->copy, k);
        for (int j = 0; j < Z.cols; j++)
            load[j >= 2 * solver->n * solver->n] += weight * AT(Z, k, j) * AT(Y, k, j);
    }
    double state = sqrt(a * fmax(load[0], 0)), input = sqrt((1 - a) * fmax(load[1], 0));
    if (!(state + input > 0))
        return 0;
    double b = within_shares(state / (state + input));
    set_share(solver, b);
    return 1 - sqrt((state * state / b + input * input / (1 - b)) / (load[0] + load[1]));
}

// A penalty is the size of a multiplier over the size of its variable, times a constant. At the
// optimum the price is twice the value, and s is the root of the value over the nominal cost.
static void set_penalties(Context *cx, Solver *solver, double nominal) {
    double s = fmax(sqrt(solver->expected / nominal), 1.001);
    double penalty = 24 * solver->expected / (s - 1);
    for (int i = 0; i < 2; i++) {
        Constraint *part = &solver->parts[i];
        mat_scale(sls_spectrum_entries(part->multiplier), part->penalty / penalty);
        part->penalty = penalty;
    }
    solver->s_penalty = 0.6 * solver->expected / s;
    Matrix stage = mat_copy(cx, solver->program->cost);
    mat_gemm(stage, penalty / 2, solver->exposure, TRANSPOSED, solver->exposure, PLAIN, 1);
    recurse(cx, solver, stage, penalty / 2, &solver->penalised);
}

// True once the best response is close enough to the optimum, or there is no hope of one.
static bool review(Context *cx, Solver *solver, SlsIterate *best) {
    double nominal = keep_best(cx, solver, best), lower = lower_bound(cx, solver);
    double saving = solver->program->split > 0 ? rebalance(solver) : 0;
    double negligible = 1e-9 * solver->program->typical_cost;
    bool settled = 2 * saving * (solver->s - 1) < GAP / 10;
    if (settled && best->value <= lower * (1 + GAP) + negligible)
        return true;
    if (isinf(best->value) && lower > HOPELESS * nominal && saving < 1e-4)
        return true;

    // Ever smaller changes let the iteration converge.
    double pace = fmin(0.5, 25.0 / best->iterations);
    double value = fmin(fmax(lower, solver->expected / 2), best->value);
    solver->expected *= pow(fmax(value, negligible) / solver->expected, pace);
    set_penalties(cx, solver, fmax(nominal, negligible));
    return false;
}

static Recursion recursion_new(Context *cx, int length, int n, int p) {
    return (Recursion){mat_zeros(cx, length, p * n), mat_zeros(cx, length, p * p)};
}

static Solver solver_new(Context *cx, const SlsProgram *program) {
    int n = program->dynamics.rows, p = program->dynamics.cols - n, length = program->length;
    Solver solver = {
        .program = program,
        .n = n,
        .p = p,
        .share = 0.5,
        .exposure = mat_scaled(cx, program->split > 0 ? M_SQRT2 : 1, program->exposure),
        .plain = recursion_new(cx, length, n, p),
        .penalised = recursion_new(cx, length, n, p),
        .taps = mat_zeros(cx, length, (n + p) * n),
        .seen = {sls_spectrum_new(cx, program->points, n + p, n), sls_spectrum_new(cx, 1, n, n)},
        .s = 2,
        .expected = 4 * program->typical_cost,
    };
    for (int i = 0; i < 2; i++)
        solver.parts[i] = (Constraint){copy_of(cx, solver.seen[i]), copy_of(cx, solver.seen[i])};
    if (program->split > 0)
        set_share(&solver, within_shares(program->split));
    recurse(cx, &solver, program->cost, 0, &solver.plain);
    set_penalties(cx, &solver, program->typical_cost);
    return solver;
}

SlsIterate sls_solve(Context *cx, const SlsProgram *program) {
    SlsIterate best = {
        .taps = mat_zeros(cx, program->length, (int)mat_size(program->dynamics)),
        .exposure = mat_copy(cx, program->exposure),
        .value = INFINITY,
    };
    ArenaMark outer = arena_mark(cx);
    Solver solver = solver_new(cx, program);
    for (bool done = false; !done && best.iterations < MAX_ITERATIONS;) {
        ArenaMark mark = arena_mark(cx);
        update_response(cx, &solver);
        project(cx, &solver);
        done = ++best.iterations % REVIEW_PERIOD == 0 && review(cx, &solver, &best);
        arena_release(cx, mark);
        context_poll(cx);
    }
    arena_release(cx, outer);
    return best;
}
