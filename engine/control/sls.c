// Poses the finite-response problem, proves a bound for the solver's answer, and realises it.
//
// With Delta the loop that the model's error and the tail close around the response Phi, the true
// response is Phi (I + Delta)^-1. For any invertible frame T with T T' >= W, its cost is at most
//
//     |Phi T|^2 / (1 - gamma)^2,   for any gamma >= |T^-1 Delta T| that is below 1.
//
// The thesis has W = T = I.
#include "engine/control/sls.h"

#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"
#include "engine/control/sls_solver.h"
#include "engine/control/sls_spectrum.h"
#include "engine/core/linalg.h"

#include <math.h>

enum { FIRST_LENGTH = 8, LEAST_OVERSAMPLING = 4, MOST_OVERSAMPLING = 32, MAX_FRAMES = 4 };

#define PADDING 1e-3      // the share of the cost given up to make a singular covariance definite
#define PROOF_SLACK 1e-3  // the share of the bound given up between the proof's samples
#define GRID_ERROR 4e-3   // a proof this far above the solver's value calls for a finer grid
#define WORTH_LONGER 0.01 // the gain that justifies twice the length

typedef struct {
    const RobustProblem *problem;
    Matrix dynamics, cost;
    Matrix left, exposure; // the errors are left^(1/2) F exposure
    double split;          // for balls: a first share of the budget for A
    Matrix loop, P;        // of the model's own optimal gain
    Matrix frames[MAX_FRAMES];
    int frame_count;
} Setting;

typedef struct {
    int length;
    Matrix *taps; // [X_k; U_k]; NULL if nothing was proved
    double bound, gamma;
    int iterations;
} Design;

// Frames

// T^-1 M T^-T.
static Matrix whitened(Context *cx, Matrix T, Matrix M) {
    Matrix half = linalg_solve_lower(cx, T, PLAIN, M);
    Matrix whole = linalg_solve_lower(cx, T, PLAIN, mat_transpose(cx, half));
    mat_symmetrize(whole);
    return whole;
}

// The least c with M <= c T T'.
static double extent(Context *cx, Matrix T, Matrix M) {
    return fmax(linalg_symmetric_eigenvalues(cx, whitened(cx, T, M))[M.rows - 1], 0);
}

// A lower triangular T with T T' = M. If M is singular, as for lagged states and integrators, it is
// padded with a little of the state covariance that it causes, which has the right units.
static Matrix frame_for(Context *cx, const Setting *setting, Matrix M) {
    Matrix X, T;
    if (mat_max_abs(M) == 0 || !lyapunov_covariance(cx, setting->loop, M, &X))
        return mat_identity(cx, M.rows);
    double smallest = INFINITY;
    for (int i = 0; i < X.rows; i++)
        smallest = AT(X, i, i) > 0 ? fmin(smallest, AT(X, i, i)) : smallest;
    for (int i = 0; i < X.rows; i++)
        AT(X, i, i) += 1e-6 * fmax(AT(X, i, i), smallest);
    double share = mat_dot(setting->P, M) / mat_dot(setting->P, X);
    mat_scale(X, PADDING * (share > 0 ? share : mat_trace(M) / mat_trace(X)));

    bool definite = linalg_cholesky(cx, mat_sub(cx, M, mat_scaled(cx, 1e-3, X)), &T);
    if (!linalg_cholesky(cx, definite ? M : mat_add(cx, M, X), &T))
        return mat_identity(cx, M.rows);
    return T;
}

// The noise's frame makes the cost tight, and the uncertainty's makes gamma tight. Where they
// differ, mixtures are tried too.
static void choose_frames(Context *cx, Setting *setting) {
    static const double mixtures[MAX_FRAMES - 1] = {0.03, 0.25, 1};
    Matrix W = setting->problem->W, left = setting->left;
    setting->frames[setting->frame_count++] = frame_for(cx, setting, W);
    Matrix both =
        mat_add(cx, mat_scaled(cx, mat_trace(left), W), mat_scaled(cx, mat_trace(W), left));
    if (mat_max_abs(left) == 0 || mat_max_abs(setting->exposure) == 0)
        return;
    if (mat_max_abs(W) == 0) {
        setting->frames[0] = frame_for(cx, setting, left);
        return;
    }
    Matrix common = frame_for(cx, setting, both);
    Matrix a = whitened(cx, common, W), b = whitened(cx, common, left);
    if (mat_dot(a, b) > (1 - 1e-6) * mat_norm(a) * mat_norm(b))
        return;

    double size = extent(cx, frame_for(cx, setting, left), W);
    for (size_t i = 0; i < COUNT_OF(mixtures); i++) {
        Matrix mixed = mat_scaled(cx, 1 - mixtures[i], W);
        mat_axpy(mixed, mixtures[i] * size, left);
        setting->frames[setting->frame_count++] = frame_for(cx, setting, mixed);
    }
}

// `cover` is an ellipsoid around the set, for which some gain is certified.
static Setting setting_new(Context *cx, const RobustProblem *problem, Riccati nominal,
                           Uncertainty cover) {
    int n = problem->A.rows, p = problem->B.cols;
    Uncertainty set = problem->set;
    Setting setting = {
        .problem = problem,
        .dynamics = mat_hstack(cx, problem->A, problem->B),
        .cost = weights_joint(cx, problem->weights),
        .loop = model_closed_loop(cx, problem->A, problem->B, nominal.K),
        .P = nominal.P,
    };
    if (set.left.data) {
        setting.left = set.left;
        setting.exposure = mat_transpose(cx, linalg_factor_semidefinite(cx, set.right));
    } else {
        setting.left = mat_identity(cx, n);
        setting.exposure = mat_zeros(cx, n + p, n + p);
        for (int i = 0; i < n + p; i++)
            AT(setting.exposure, i, i) = i < n ? set.eps_A : set.eps_B;
        if (set.eps_A > 0 && set.eps_B > 0) {
            double of_A = set.eps_A * set.eps_A / AT(cover.right, 0, 0);
            setting.split = of_A / (of_A + set.eps_B * set.eps_B / AT(cover.right, n, n));
        }
    }
    choose_frames(cx, &setting);
    return setting;
}

// The proof

// Sets the bound from the taps as they are returned, trusting nothing else that the solver says.
// `exposure` acts on a tap times T. `expected` is gamma, roughly: it only sets the sampling.
static void prove(Context *cx, const Setting *setting, Matrix T, Matrix exposure, double expected,
                  Design *design) {
    int n = T.rows, length = design->length;
    ArenaMark mark = arena_mark(cx);
    Matrix exposed = mat_uninitialized(cx, length, exposure.rows * n);
    double nominal = 0, gamma = 0;
    for (int k = 0; k < length; k++) {
        Matrix tap = mat_mul(cx, design->taps[k], T);
        nominal += mat_dot(tap, mat_mul(cx, setting->cost, tap));
        mat_gemm((Matrix){exposure.rows, n, mat_row(exposed, k)}, 1, exposure, PLAIN, tap, PLAIN,
                 0);

        // Rounding in the recursion closes a loop just as the tail does.
        Matrix miss = mat_mul(cx, setting->dynamics, design->taps[k]);
        if (k + 1 < length)
            mat_axpy(miss, -1, mat_rows(design->taps[k + 1], 0, n));
        miss = linalg_solve_lower(cx, T, PLAIN, mat_mul(cx, miss, T));
        gamma += k + 1 < length ? mat_norm(miss) : linalg_spectral_norm(cx, miss);
    }
    double slack = fmin(PROOF_SLACK / 2 * (1 - expected) / expected, 0.01);
    gamma += sls_response_bound(cx, exposed, exposure.rows, n, slack);
    nominal = fmax(nominal, 0) * extent(cx, T, setting->problem->W) * (1 + 1e-10);
    design->gamma = gamma;
    design->bound = gamma < 1 ? nominal / ((1 - gamma) * (1 - gamma)) : INFINITY;
    arena_release(cx, mark);
}

// The search

static Design design_in_frame(Context *cx, const Setting *setting, Matrix T, int length) {
    int n = T.rows, p = setting->problem->B.cols;
    Matrix inverse = linalg_solve_lower(cx, T, PLAIN, mat_identity(cx, n));
    Matrix lift = mat_block_diagonal(cx, T, mat_identity(cx, p));
    Matrix drop = mat_block_diagonal(cx, inverse, mat_identity(cx, p));
    Matrix exposure = mat_mul(cx, setting->exposure, lift);
    mat_scale(exposure, sqrt(extent(cx, T, setting->left)));
    SlsProgram program = {
        .dynamics = mat_mul(cx, inverse, mat_mul(cx, setting->dynamics, lift)),
        .cost = mat_congruence(cx, lift, setting->cost),
        .exposure = exposure,
        .split = setting->split,
        .length = length,
        .points = 4,
    };
    program.typical_cost =
        fmax(mat_trace(mat_congruence(cx, T, setting->P)), 1e-9 * mat_trace(program.cost));

    Design best = {.length = length, .bound = INFINITY};
    int iterations = 0;
    while (program.points < LEAST_OVERSAMPLING * length)
        program.points *= 2;
    for (; program.points <= MOST_OVERSAMPLING * length; program.points *= 2) {
        SlsIterate found = sls_solve(cx, &program);
        iterations += found.iterations;
        if (isinf(found.value))
            break;
        Design design = {length, NEW_ARRAY(cx, Matrix, length)};
        for (int k = 0; k < length; k++) {
            Matrix tap = {n + p, n, mat_row(found.taps, k)};
            design.taps[k] = mat_mul(cx, lift, mat_mul(cx, tap, inverse));
        }
        mat_set_block(design.taps[0], 0, 0, mat_identity(cx, n));
        prove(cx, setting, T, mat_mul(cx, found.exposure, drop), found.gamma, &design);
        if (design.bound < best.bound)
            best = design;
        if (design.gamma < 1 && (1 - found.gamma) / (1 - design.gamma) < 1 + GRID_ERROR / 2)
            break;
    }
    best.iterations = iterations;
    return best;
}

static Design design_of_length(Context *cx, const Setting *setting, int length) {
    Design best = {.bound = INFINITY};
    for (int i = 0; i < setting->frame_count; i++) {
        Design design = design_in_frame(cx, setting, setting->frames[i], length);
        if (design.bound < best.bound)
            best = design;
        else if (isfinite(best.bound))
            break;
    }
    return best;
}

static Design design_of_any_length(Context *cx, const Setting *setting) {
    int longest = MIN(SLS_MAX_LENGTH, SLS_MAX_ORDER / setting->dynamics.rows);
    Design best = design_of_length(cx, setting, FIRST_LENGTH);
    for (int length = FIRST_LENGTH; length < longest;) {
        length = MIN(2 * length, longest);
        Design longer = design_of_length(cx, setting, length);
        if (isfinite(best.bound) && longer.bound >= (1 - WORTH_LONGER) * best.bound)
            break;
        best = longer;
    }
    return best;
}

// The controller

// Its state is the last disturbances that it inferred, newest first:
// w = x - sum X_k s_(k-1) and u = U_1 w + sum U_k s_(k-1), over k >= 2.
static Controller realize(Context *cx, const Sls *sls) {
    int n = sls->x[0].rows, p = sls->u[0].rows, order = n * (sls->length - 1);
    Controller controller = {mat_zeros(cx, order, order), mat_zeros(cx, order, n),
                             mat_zeros(cx, p, order), sls->u[0]};
    for (int k = 1; k < sls->length; k++) {
        mat_set_block(controller.A, 0, (k - 1) * n, mat_scaled(cx, -1, sls->x[k]));
        mat_set_block(controller.C, 0, (k - 1) * n,
                      mat_sub(cx, sls->u[k], mat_mul(cx, sls->u[0], sls->x[k])));
    }
    for (int i = 0; i < order; i++) {
        if (i < n)
            AT(controller.B, i, i) = 1;
        else
            AT(controller.A, i, i - n) = 1;
    }
    return controller;
}

// On the model, the inferred disturbance is the true one plus the tail V times its own value
// `length` steps ago. That gives the loop's poles and its cost.
static void describe_loop(Context *cx, const Setting *setting, const Design *design, Sls *sls) {
    int n = setting->dynamics.rows, p = setting->dynamics.cols - n;
    Matrix tail = mat_mul(cx, setting->dynamics, design->taps[design->length - 1]);
    Matrix sum = mat_zeros(cx, n + p, n), weight = mat_zeros(cx, n, n), covariance, gain;
    for (int k = 0; k < design->length; k++) {
        mat_axpy(sum, 1, design->taps[k]);
        mat_axpy(weight, 1, mat_congruence(cx, design->taps[k], setting->cost));
    }
    bool stable = lyapunov_covariance(cx, tail, setting->problem->W, &covariance);
    sls->cost = stable ? mat_dot(weight, covariance) : INFINITY;
    sls->spectral_radius = pow(linalg_spectral_radius(cx, tail), 1.0 / design->length);
    if (linalg_try_solve(cx, mat_transpose(cx, mat_rows(sum, 0, n)),
                         mat_transpose(cx, mat_rows(sum, n, p)), &gain))
        sls->steady_gain = mat_scaled(cx, -1, mat_transpose(cx, gain));
}

bool sls_synthesize(Context *cx, const RobustProblem *problem, int length, Sls *result) {
    int n = problem->A.rows, p = problem->B.cols;
    if (MAX(n, p) > SLS_MAX_STATES || length > SLS_MAX_LENGTH || n * length > SLS_MAX_ORDER)
        fail(cx, ERROR_TOO_LARGE,
             "sls takes up to %d states and inputs, a fir_length of up to %d, and states times "
             "fir_length up to %d. The method \"robust\" has no such limits.",
             SLS_MAX_STATES, SLS_MAX_LENGTH, SLS_MAX_ORDER);
    // Static gains are optimal for robust stability: if none certifies, no response will.
    Riccati nominal = riccati_solve(cx, problem->A, problem->B, problem->weights);
    Guarantee simplest;
    if (!robust_synthesize(cx, problem, &simplest))
        return false;
    Setting setting = setting_new(cx, problem, nominal, simplest.ellipsoid);
    Design design =
        length > 0 ? design_of_length(cx, &setting, length) : design_of_any_length(cx, &setting);
    if (!design.taps)
        return false;

    *result = (Sls){
        .length = design.length,
        .x = NEW_ARRAY(cx, Matrix, design.length),
        .u = NEW_ARRAY(cx, Matrix, design.length),
        .bound = design.bound,
        .gamma = design.gamma,
        .iterations = design.iterations,
    };
    for (int k = 0; k < design.length; k++) {
        result->x[k] = mat_rows(design.taps[k], 0, n);
        result->u[k] = mat_rows(design.taps[k], n, p);
    }
    result->controller = realize(cx, result);
    describe_loop(cx, &setting, &design, result);
    return true;
}
