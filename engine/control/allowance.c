// In steady state x = (I - A + BK)^-1 (force + F v), where the set's error adds F v with
// |v| <= |E (lever + [I; -K] x)|, for left = F F' and right = E'E. The worst cost is bounded by the
// S-lemma, once for the lever and the drift and once for the error at the mean. On any one plant
// the two displacements add, so the square roots of the two bounds do.
#include "engine/control/allowance.h"

#include "engine/core/linalg.h"
#include "engine/core/statistics.h"

#include <math.h>

static const double GOLDEN = 0.381966;

double allowance_for_noise(double dof, double confidence) {
    return dof / stats_chi_square_quantile((1 - confidence) / 2, dof);
}

Matrix allowance_for_mean(Context *cx, Matrix W, double transitions, double dof,
                          double confidence) {
    Matrix root = model_thin_factor(cx, W);
    if (root.cols > 0) {
        double quantile = stats_chi_square_quantile((1 + confidence) / 2, root.cols);
        mat_scale(root, sqrt(quantile * allowance_for_noise(dof, confidence) / transitions));
    }
    return root;
}

// Two quadratic forms in [w; v]: the steady cost, and what the set allows |v|^2 to be. Their blocks
// are named as those of weights, with w for the state and v for the input. The coordinates of v
// make cost.R the diagonal `levels`, and I - allowed.R the identity.
typedef struct {
    Weights cost, allowed;
    double *levels;
} Forms;

// Every multiplier above the levels bounds the cost for |w| <= 1 by this eigenvalue.
static double bound_at(Context *cx, const Forms *forms, double multiplier) {
    ArenaMark mark = arena_mark(cx);
    Matrix coupling = mat_copy(cx, forms->cost.S), form = mat_copy(cx, forms->cost.Q);
    mat_axpy(coupling, multiplier, forms->allowed.S);
    mat_axpy(form, multiplier, forms->allowed.Q);
    double *weights = NEW_ARRAY(cx, double, coupling.cols);
    for (int j = 0; j < coupling.cols; j++)
        weights[j] = 1 / sqrt(multiplier - forms->levels[j]);
    mat_rescale(coupling, NULL, weights);
    mat_gemm(form, 1, coupling, PLAIN, coupling, TRANSPOSED, 1);
    double bound =
        form.rows == 1 ? form.data[0] : linalg_symmetric_eigenvalues(cx, form)[form.rows - 1];
    arena_release(cx, mark);
    return fmax(bound, 0);
}

// Golden-section search over the logarithm of the multiplier's excess over the highest level.
static double least_bound(Context *cx, const Forms *forms) {
    int count = forms->cost.R.rows;
    double allowed = mat_trace(forms->allowed.Q), plain = mat_trace(forms->cost.Q);
    double floor = count > 0 ? fmax(forms->levels[count - 1], 0) : 0;
    double scale = floor + (allowed > 0 ? plain / allowed : plain);
    if (!(scale > 0))
        return 0;
    double low = -12, high = 12, best = 0, least = bound_at(cx, forms, floor + scale);
    for (int i = 0; i < 14; i++) {
        context_poll(cx);
        double trial = best + GOLDEN * (high - best > best - low ? high - best : low - best);
        double bound = bound_at(cx, forms, floor + scale * exp(trial));
        if (bound < least) {
            *(trial > best ? &low : &high) = best;
            best = trial;
            least = bound;
        } else {
            *(trial > best ? &high : &low) = trial;
        }
    }
    return least;
}

typedef struct {
    Matrix response; // from a constant force to the steady [x; u]
    Matrix pushed;   // the steady [x; u] per unit of v
    Matrix joint, right;
    double *levels;
} SteadyLoop;

// False unless the set's errors have a steady loop gain below 1.
static bool steady_loop(Context *cx, const RobustProblem *problem, Uncertainty set, Matrix K,
                        SteadyLoop *loop) {
    Matrix gap = model_closed_loop(cx, problem->A, problem->B, K), inverse, root;
    mat_add_identity(gap, -1);
    if (!linalg_try_solve(cx, gap, mat_scaled(cx, -1, mat_identity(cx, gap.rows)), &inverse))
        return false;
    *loop = (SteadyLoop){mat_mul(cx, model_state_and_input(cx, K), inverse),
                         .joint = weights_joint(cx, problem->weights), .right = set.right,
                         .levels = NEW(cx, double)};
    loop->pushed = mat_mul(cx, loop->response, model_thin_factor(cx, set.left));
    if (loop->pushed.cols == 0)
        return true;
    Matrix room = mat_scaled(cx, -1, mat_congruence(cx, loop->pushed, set.right));
    mat_add_identity(room, 1);
    if (!linalg_cholesky(cx, room, &root))
        return false;
    Matrix whitened =
        mat_transpose(cx, linalg_solve_lower(cx, root, PLAIN, mat_transpose(cx, loop->pushed)));
    SymmetricEigen modes = linalg_symmetric_eigen(cx, mat_congruence(cx, whitened, loop->joint));
    loop->pushed = mat_mul(cx, whitened, modes.vectors);
    loop->levels = modes.values;
    return true;
}

// The root of the worst cost under the force `force` w, with the errors acting on `lever` w too.
static double worst_displacement(Context *cx, const SteadyLoop *loop, Matrix force, Matrix lever) {
    Matrix moved = mat_mul(cx, loop->response, force);
    Matrix exposed = lever.data ? mat_add(cx, moved, lever) : moved;
    Matrix cost = mat_congruence(cx, mat_hstack(cx, moved, loop->pushed), loop->joint);
    Matrix allowed = mat_congruence(cx, mat_hstack(cx, exposed, loop->pushed), loop->right);
    Forms forms = {weights_split(cx, cost, force.cols), weights_split(cx, allowed, force.cols),
                   loop->levels};
    return sqrt(least_bound(cx, &forms));
}

static double bound_for_split(Context *cx, const RobustProblem *problem, Matrix K, Offsets offsets,
                              double split) {
    ArenaMark mark = arena_mark(cx);
    Uncertainty set = uncertainty_as_ellipsoid(cx, problem->set, K.cols, K.rows, split);
    SteadyLoop loop;
    double root = INFINITY;
    if (steady_loop(cx, problem, set, K, &loop)) {
        root = worst_displacement(cx, &loop, offsets.drift, offsets.lever);
        if (offsets.mean_error.cols > 0)
            root += worst_displacement(cx, &loop, offsets.mean_error, (Matrix){0});
    }
    arena_release(cx, mark);
    return root * root;
}

double allowance_for_offsets(Context *cx, const RobustProblem *problem, Matrix K, Offsets offsets) {
    if (offsets.mean_error.cols == 0 && mat_max_abs(offsets.lever) == 0 &&
        mat_max_abs(offsets.drift) == 0)
        return 0;
    if (!K.data)
        return INFINITY;
    double least = bound_for_split(cx, problem, K, offsets, 0.5);
    for (int step = -24; !problem->set.left.data && step <= 24; step++)
        least = fmin(least, bound_for_split(cx, problem, K, offsets, 1 / (1 + exp(step / 4.0))));
    return least;
}
