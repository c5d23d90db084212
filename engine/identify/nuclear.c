// Solved by the alternating direction method of multipliers, with a copy Z of the Hankel matrix.
#include "engine/identify/nuclear.h"

#include "engine/core/linalg.h"

#include <math.h>

enum { MAX_ITERATIONS = 2000, PATH_ITERATIONS = 60, PATH_POINTS = 14, PATH_PATIENCE = 2 };

#define PATH_RATIO 0.4
#define RELAXATION 1.6

// The mean squared error is tr(h inputs h') - 2 tr(h cross') and a constant.
typedef struct {
    Matrix inputs, cross;
} Quadratic;

static Quadratic quadratic_of(Context *cx, const Compression *compression) {
    int last = 2 * compression->horizon - 1;
    Places taps = {0};
    for (int row = last; row >= 0; row--)
        taps = compress_places(cx, compression, taps, OF_INPUTS, row, row + 1);
    Places outputs = compress_places(cx, compression, (Places){0}, OF_OUTPUTS, last, last + 1);
    return (Quadratic){compress_block(cx, compression, taps, taps),
                       compress_block(cx, compression, outputs, taps)};
}

typedef struct {
    int m, p, horizon;
    Quadratic error;
    Matrix h, Z, multiplier; // the multiplier is divided by `stiffness`
    double stiffness;
    Matrix inverse; // of the equations for h at that stiffness
} Solver;

static Matrix hankel_of(Context *cx, const Solver *solver, Matrix h) {
    int s = solver->horizon;
    Matrix H = mat_uninitialized(cx, s * solver->m, s * solver->p);
    for (int i = 0; i < H.rows; i++)
        for (int j = 0; j < H.cols; j++)
            AT(H, i, j) = AT(h, i % solver->m, (1 + i / solver->m) * solver->p + j);
    return H;
}

static Matrix hankel_adjoint(Context *cx, const Solver *solver, Matrix H) {
    Matrix h = mat_zeros(cx, solver->h.rows, solver->h.cols);
    for (int i = 0; i < H.rows; i++)
        for (int j = 0; j < H.cols; j++)
            AT(h, i % solver->m, (1 + i / solver->m) * solver->p + j) += AT(H, i, j);
    return h;
}

static void set_stiffness(Context *cx, Solver *solver, double stiffness) {
    mat_scale(solver->multiplier, solver->stiffness / stiffness);
    solver->stiffness = stiffness;
    Matrix equations = mat_scaled(cx, 2, solver->error.inputs);
    for (int j = 0; j < equations.rows; j++) {
        int tap = j / solver->p;
        AT(equations, j, j) += stiffness * MIN(tap, 2 * solver->horizon - tap) + 1e-10;
    }
    mat_assign(solver->inverse, linalg_inverse(cx, equations));
}

static Solver solver_new(Context *cx, const Compression *compression) {
    int m = compression->m, p = compression->p, s = compression->horizon;
    Solver solver = {m,
                     p,
                     s,
                     quadratic_of(cx, compression),
                     mat_zeros(cx, m, 2 * s * p),
                     mat_zeros(cx, s * m, s * p),
                     mat_zeros(cx, s * m, s * p),
                     1,
                     mat_zeros(cx, 2 * s * p, 2 * s * p)};
    set_stiffness(cx, &solver, 1.0 / s);
    return solver;
}

// Lowers every singular value by `amount`, stopping at zero.
static Matrix shrink(Context *cx, Matrix M, double amount) {
    if (M.rows > M.cols)
        return mat_transpose(cx, shrink(cx, mat_transpose(cx, M), amount));
    SymmetricEigen eigen = linalg_symmetric_eigen(cx, mat_mul_nt(cx, M, M));
    for (int i = 0; i < M.rows; i++)
        eigen.values[i] =
            eigen.values[i] > amount * amount ? 1 - amount / sqrt(eigen.values[i]) : 0;
    Matrix along = mat_mul_tn(cx, eigen.vectors, M);
    mat_rescale(along, eigen.values, NULL);
    return mat_mul(cx, eigen.vectors, along);
}

static void solve(Context *cx, Solver *solver, double penalty, int iterations, double tolerance) {
    for (bool converged = false; iterations > 0 && !converged; iterations--) {
        context_poll(cx);
        ArenaMark mark = arena_mark(cx);
        Matrix pull = hankel_adjoint(cx, solver, mat_sub(cx, solver->Z, solver->multiplier));
        mat_scale(pull, solver->stiffness);
        mat_axpy(pull, 2, solver->error.cross);
        mat_gemm(solver->h, 1, pull, PLAIN, solver->inverse, PLAIN, 0);

        Matrix H = hankel_of(cx, solver, solver->h);
        mat_axpy(solver->multiplier, RELAXATION, H);
        mat_axpy(solver->multiplier, 1 - RELAXATION, solver->Z);
        Matrix Z = shrink(cx, solver->multiplier, penalty / solver->stiffness);
        mat_axpy(solver->multiplier, -1, Z);
        double primal = mat_norm(mat_sub(cx, H, Z)) / fmax(mat_norm(H), 1e-6);
        double dual =
            mat_norm(mat_sub(cx, Z, solver->Z)) / fmax(mat_norm(solver->multiplier), 1e-6);
        mat_assign(solver->Z, Z);

        converged = fmax(primal, dual) < tolerance;
        if (iterations % 5 == 0 && (primal > 5 * dual || dual > 5 * primal))
            set_stiffness(cx, solver,
                          fmin(1e6, fmax(1e-9, solver->stiffness * (primal > dual ? 2.5 : 0.4))));
        arena_release(cx, mark);
    }
}

Nuclear nuclear_fit(Context *cx, const Compression *compression, double penalty) {
    Solver solver = solver_new(cx, compression);
    solve(cx, &solver, penalty, MAX_ITERATIONS, 1e-4);
    return (Nuclear){solver.h, hankel_of(cx, &solver, solver.h), penalty};
}

double nuclear_choose_penalty(Context *cx, const Compression *training,
                              const Compression *held_out) {
    Solver solver = solver_new(cx, training);
    Quadratic check = quadratic_of(cx, held_out);
    // About where the whole response is shrunk away.
    double penalty = 2 * mat_norm(solver.error.cross), best = penalty, lowest = INFINITY;
    for (int point = 0, worse = 0; point < PATH_POINTS && worse <= PATH_PATIENCE; point++) {
        penalty *= PATH_RATIO;
        solve(cx, &solver, penalty, PATH_ITERATIONS, 3e-3);
        double error = mat_dot(solver.h, mat_mul(cx, solver.h, check.inputs)) -
                       2 * mat_dot(solver.h, check.cross);
        worse = error < lowest ? 0 : worse + 1;
        if (error < lowest) {
            lowest = error;
            best = penalty;
        }
    }
    return best;
}
