// Structure-preserving doubling. With M = (I + G H)^-1, one step is
//
//     A <- A M A,    G <- G + A M G A',    H <- H + A' H M A.
#include "engine/control/doubling.h"

#include "engine/control/lyapunov.h"
#include "engine/core/linalg.h"
#include "engine/core/pool.h"

enum {
    UPDATES = 3,
    SHARED_ORDER = 80, // from here on the updates are worth handing to other threads
};

bool doubling_standard_form(Context *cx, Matrix A, Matrix B, Weights weights, StandardForm *form) {
    Matrix inverse;
    if (!linalg_try_solve(cx, weights.R, mat_identity(cx, B.cols), &inverse))
        return false;
    *form = (StandardForm){mat_copy(cx, A), mat_mul_nt(cx, mat_mul(cx, B, inverse), B),
                           mat_copy(cx, weights.Q)};
    if (weights.S.data) {
        Matrix absorbed = mat_mul_nt(cx, inverse, weights.S);
        mat_gemm(form->A, -1, B, PLAIN, absorbed, PLAIN, 1);
        mat_gemm(form->H, -1, weights.S, PLAIN, absorbed, PLAIN, 1);
        mat_symmetrize(form->H);
    }
    mat_symmetrize(form->G);
    return true;
}

// The weights of the equation that P - start solves.
static Weights shifted_weights(Context *cx, const Doubling *problem) {
    if (!problem->start.data)
        return problem->weights;
    Matrix joint = mat_congruence(cx, mat_hstack(cx, problem->A, problem->B), problem->start);
    mat_axpy(joint, 1, weights_joint(cx, problem->weights));
    Weights shifted = weights_split(cx, joint, problem->A.rows);
    mat_axpy(shifted.Q, -1, problem->start);
    return shifted;
}

// One step's three updates, which are independent of each other.
typedef struct {
    StandardForm form;
    Matrix MA, MG, next_A;
} Step;

static void update(Context *cx, size_t part, void *argument) {
    const Step *step = argument;
    StandardForm form = step->form;
    if (part == 0) {
        mat_gemm(form.H, 1, form.A, TRANSPOSED, mat_mul(cx, form.H, step->MA), PLAIN, 1);
        mat_symmetrize(form.H);
    } else if (part == 1) {
        mat_gemm(form.G, 1, mat_mul(cx, form.A, step->MG), PLAIN, form.A, TRANSPOSED, 1);
        mat_symmetrize(form.G);
    } else {
        mat_gemm(step->next_A, 1, form.A, PLAIN, step->MA, PLAIN, 0);
    }
}

static bool double_horizon(Context *cx, StandardForm form) {
    int n = form.A.rows;
    Matrix coupling = mat_mul(cx, form.G, form.H), solved;
    mat_add_identity(coupling, 1);
    if (!linalg_try_solve(cx, coupling, mat_hstack(cx, form.A, form.G), &solved))
        return false;
    Step step = {form, mat_block(cx, solved, 0, 0, n, n), mat_block(cx, solved, 0, n, n, n),
                 coupling};
    if (n >= SHARED_ORDER)
        parallel_for(cx, UPDATES, update, &step);
    for (size_t part = 0; n < SHARED_ORDER && part < UPDATES; part++)
        update(cx, part, &step);
    mat_assign(form.A, step.next_A);
    return true;
}

static bool has_fallen(Matrix before, Matrix after) {
    double slack = 1e-6 * mat_max_abs(before);
    for (int i = 0; i < before.rows; i++)
        if (AT(after, i, i) < AT(before, i, i) - slack)
            return true;
    return false;
}

static int iterate(Context *cx, const Doubling *problem, Matrix P) {
    StandardForm form;
    if (!doubling_standard_form(cx, problem->A, problem->B, shifted_weights(cx, problem), &form))
        return 0;
    for (int steps = 1; steps <= MAX_SQUARINGS; steps++) {
        if (P.rows > 16)
            context_poll(cx);
        ArenaMark mark = arena_mark(cx);
        if (!double_horizon(cx, form))
            return 0;
        Matrix next = problem->start.data ? mat_add(cx, form.H, problem->start) : form.H;
        if (problem->rising && has_fallen(P, next))
            return 0;
        mat_assign(P, next);
        arena_release(cx, mark);
        if (lyapunov_tail_is_negligible(form.A, P))
            return mat_is_finite(P) ? steps : 0;
    }
    return 0;
}

int doubling_solve(Context *cx, const Doubling *problem, Matrix *P) {
    int n = problem->A.rows;
    *P = problem->start.data ? mat_copy(cx, problem->start) : mat_zeros(cx, n, n);
    ArenaMark mark = arena_mark(cx);
    int steps = iterate(cx, problem, *P);
    arena_release(cx, mark);
    return steps;
}
