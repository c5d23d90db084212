// The linear-quadratic task, where a search can be held against the known optimum.
#include "engine/control/lyapunov.h"
#include "engine/core/linalg.h"
#include "engine/search/builtin.h"
#include "engine/search/lockstep.h"

#include <math.h>
#include <string.h>

enum { SCALING_STEPS = 10 };

// A matrix without its zeros, since weights and noise are mostly diagonal. No row is empty.
typedef struct {
    int rows, cols;
    int *row_starts, *columns;
    double *entries;
} Sparse;

typedef struct {
    Sparse step;  // [A B F], with F F' = W
    Sparse noise; // F
    Sparse cost;  // [Q S; S' R]
} Linear;

static Sparse sparse_of(Context *cx, Matrix M) {
    Sparse sparse = {M.rows, M.cols, NEW_ARRAY(cx, int, M.rows + 1),
                     NEW_ARRAY(cx, int, mat_size(M)), NEW_ARRAY(cx, double, mat_size(M))};
    for (int i = 0, count = 0; i < M.rows; i++) {
        for (int j = 0; j < M.cols; j++)
            if (AT(M, i, j) != 0) {
                sparse.columns[count] = j;
                sparse.entries[count++] = AT(M, i, j);
            }
        count += count == sparse.row_starts[i];
        sparse.row_starts[i + 1] = count;
    }
    return sparse;
}

// Spelled as a vector, since the compiler will not keep a plain array of sums in registers.
typedef double Quad
    __attribute__((vector_size(4 * sizeof(double)), aligned(sizeof(double)), may_alias));

// out = M in.
ALWAYS_INLINE void multiply(Lanes *out, Sparse M, Lanes *in) {
    for (int i = 0, k = 0; i < M.rows; i++) {
        Quad sum[WIDTH / 4];
        for (int q = 0; q < WIDTH / 4; q++)
            sum[q] = M.entries[k] * ((const Quad *)in[M.columns[k]])[q];
        for (k++; k < M.row_starts[i + 1]; k++)
            for (int q = 0; q < WIDTH / 4; q++)
                sum[q] += M.entries[k] * ((const Quad *)in[M.columns[k]])[q];
        for (int q = 0; q < WIDTH / 4; q++)
            ((Quad *)out[i])[q] = sum[q];
    }
}

static void reset(Lockstep *group) {
    const Linear *linear = group->model;
    lockstep_draw(group, random_lanes_normal, group->scratch, linear->noise.cols);
    multiply(group->state, linear->noise, group->scratch);
}

VECTORIZED static void step(Lockstep *group) {
    const Linear *linear = group->model;
    int n = linear->step.rows, joint = linear->cost.rows;
    Lanes *z = group->scratch, *weighted = z + joint; // z = [x; u; noise]
    memcpy(z, group->state, n * sizeof(Lanes));
    memcpy(z + n, group->action, (joint - n) * sizeof(Lanes));
    multiply(weighted, linear->cost, z);
    lanes_dot(group->reward, z, weighted, joint);
    EACH_LANE (l)
        group->reward[l] = -group->reward[l];
    lockstep_draw(group, random_lanes_normal, z + joint, linear->noise.cols);
    multiply(group->state, linear->step, z);
}

static void observe(Lockstep *group) {
    const Linear *linear = group->model;
    memcpy(group->observation, group->state, linear->step.rows * sizeof(Lanes));
}

// Sizes that make the search independent of units. A state's is how far the noise takes it in a few
// steps, growth aside. An input's is the least of what costs as much as those states do, and what
// moves one of them by its size in a step.
static void choose_scales(Context *cx, const Model *model, Weights weights, double *states,
                          double *inputs) {
    int n = model->A.rows;
    double radius = linalg_spectral_radius(cx, model->A);
    Matrix A = mat_scaled(cx, 1 / MAX(1, radius), model->A), X = mat_copy(cx, model->W);
    Matrix AX = mat_zeros(cx, n, n);
    for (int t = 1; t < SCALING_STEPS; t++) {
        context_poll(cx);
        mat_gemm(AX, 1, A, PLAIN, X, PLAIN, 0);
        mat_assign(X, model->W);
        mat_gemm(X, 1, AX, PLAIN, A, TRANSPOSED, 1);
    }
    for (int j = 0; j < n; j++)
        states[j] = AT(X, j, j) > 0 ? sqrt(AT(X, j, j)) : 1;
    double state_cost = mat_dot(weights.Q, X);
    for (int i = 0; i < model->B.cols; i++) {
        double size = state_cost > 0 ? sqrt(state_cost / AT(weights.R, i, i)) : INFINITY;
        for (int j = 0; j < n; j++)
            if (AT(X, j, j) > 0)
                size = fmin(size, states[j] / fabs(AT(model->B, j, i)));
        inputs[i] = isfinite(size) ? size : 1;
    }
}

Environment builtin_linear(Context *cx, const Model *model, Weights weights) {
    int n = model->A.rows, p = model->B.cols;
    Linear *linear = NEW(cx, Linear);
    Matrix F = linalg_factor_semidefinite(cx, model->W);
    linear->noise = sparse_of(cx, F);
    linear->step = sparse_of(cx, mat_hstack(cx, mat_hstack(cx, model->A, model->B), F));
    linear->cost = sparse_of(cx, weights_joint(cx, weights));
    Dynamics *dynamics = NEW(cx, Dynamics);
    *dynamics = (Dynamics){reset, step, observe, linear};

    Environment environment = lockstep_environment(cx, dynamics, n, p, n, 0);
    double *action_scale = NEW_ARRAY(cx, double, p);
    choose_scales(cx, model, weights, environment.blank.std, action_scale);
    environment.action_scale = action_scale;
    environment.knows_scale = true;
    environment.dt = model->dt;
    return environment;
}

double builtin_linear_cost(Context *cx, const Model *model, Weights weights, const Policy *policy) {
    int n = model->A.rows;
    Matrix K = mat_copy(cx, policy->M);
    for (int i = 0; i < K.rows; i++)
        for (int j = 0; j < n; j++)
            AT(K, i, j) /= -policy->std[j];
    double cost = lyapunov_gain_cost(cx, model->A, model->B, model->W, weights, K);
    if (!isfinite(cost))
        return INFINITY;

    // u = -K (x - mean) also holds the loop at a steady state away from zero.
    Matrix mean = {n, 1, policy->mean};
    Matrix drift = mat_scaled(cx, -1, model_closed_loop(cx, model->A, model->B, K));
    mat_add_identity(drift, 1);
    Matrix x = linalg_solve(cx, drift, mat_mul(cx, model->B, mat_mul(cx, K, mean)));
    Matrix z = mat_vstack(cx, x, mat_mul(cx, K, mat_sub(cx, mean, x)));
    return cost + mat_dot(z, mat_mul(cx, weights_joint(cx, weights), z));
}
