// The descent loops. With P and X the cost-to-go and the state covariance under K, and
// H = R + B'PB, the gradient is 2 E X, where E = H K - B'PA - S'.
#include "engine/control/policy_gradient.h"

#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"
#include "engine/core/linalg.h"

#include <math.h>

enum { MAX_HALVINGS = 60, MAX_DISCOUNTS = 1000 };

#define MOMENTUM 0.6

typedef struct {
    Matrix K, X, H, E;
    double cost;
} Point;

// False if K does not stabilise the model.
static bool point_at(Context *cx, const PolicySearch *search, Matrix K, Point *point) {
    Matrix loop = model_closed_loop(cx, search->A, search->B, K), P;
    *point = (Point){K};
    if (!lyapunov_value(cx, loop, weights_under_gain(cx, search->weights, K), &P) ||
        !lyapunov_covariance(cx, loop, search->W, &point->X))
        return false;
    Matrix PB = mat_mul(cx, P, search->B);
    point->H = mat_add(cx, search->weights.R, mat_mul_tn(cx, search->B, PB));
    point->E = mat_mul(cx, search->weights.R, K);
    mat_gemm(point->E, -1, PB, TRANSPOSED, loop, PLAIN, 1);
    if (search->weights.S.data)
        mat_axpy(point->E, -1, mat_transpose(cx, search->weights.S));
    point->cost = mat_dot(P, search->W);
    return true;
}

static void point_assign(Point *target, const Point *source) {
    mat_assign(target->K, source->K);
    mat_assign(target->X, source->X);
    mat_assign(target->H, source->H);
    mat_assign(target->E, source->E);
    target->cost = source->cost;
}

static double largest_eigenvalue(Context *cx, Matrix M) {
    return linalg_symmetric_eigenvalues(cx, M)[M.rows - 1];
}

Matrix policy_stabilize(Context *cx, Matrix A, Matrix B, Weights weights) {
    Matrix K = mat_zeros(cx, B.cols, A.rows);
    // Every mode must cost something, or descent would let it drift to the edge of stability.
    Weights all = {mat_copy(cx, weights.Q), weights.R};
    double floor = 1e-3 * mat_trace(weights.Q) / A.rows;
    mat_add_identity(all.Q, floor > 0 ? floor : 1e-3);
    double shrink = 0;
    for (int round = 0; round < MAX_DISCOUNTS; round++) {
        ArenaMark mark = arena_mark(cx);
        Matrix loop = model_closed_loop(cx, A, B, K);
        if (lyapunov_is_stable(cx, loop))
            return K;
        shrink += 0.8 * (1 / linalg_spectral_radius(cx, loop) - shrink);
        PolicySearch discounted = {mat_scaled(cx, shrink, A), mat_scaled(cx, shrink, B),
                                   mat_identity(cx, A.rows), all};
        Point point;
        for (int step = 0; step < 2 && point_at(cx, &discounted, K, &point); step++)
            mat_axpy(K, -1, linalg_solve(cx, point.H, point.E));
        arena_release(cx, mark);
        context_poll(cx);
    }
    fail(cx, ERROR_NOT_STABILIZABLE,
         "No stabilising gain was found by descent. Give one as K, such as an lqr job's.");
}

// Exact gradients

static Matrix exact_direction(Context *cx, PolicyMethod method, const Point *point) {
    Matrix direction = method == POLICY_EXACT     ? mat_mul(cx, point->E, point->X)
                       : method == POLICY_NATURAL ? point->E
                                                  : linalg_solve(cx, point->H, point->E);
    return mat_scaled(cx, 2, direction);
}

// The first two always descend. The third is only a start for the line search.
static double usual_step(Context *cx, PolicyMethod method, const Point *point) {
    if (method == POLICY_GAUSS_NEWTON)
        return 0.5;
    double step = 0.5 / largest_eigenvalue(cx, point->H);
    return method == POLICY_NATURAL ? step : step / largest_eigenvalue(cx, point->X);
}

// The change in cost, by an identity that keeps its digits where the two costs would cancel.
static double cost_change(Context *cx, const Point *from, const Point *to) {
    Matrix move = mat_sub(cx, to->K, from->K), slope = mat_mul(cx, from->H, move);
    mat_axpy(slope, 2, from->E);
    return mat_dot(mat_mul(cx, move, to->X), slope);
}

// Halves the step until the loop is stable and, with `armijo`, the cost falls. False if it never
// is.
static bool line_search(Context *cx, const PolicySearch *search, const Point *from,
                        Matrix direction, double step, bool armijo, Point *to, PolicyTrace *trace) {
    double slope = mat_dot(direction, direction);
    for (int halving = 0; halving < MAX_HALVINGS; halving++) {
        double length = ldexp(step, -halving);
        bool stable =
            point_at(cx, search, mat_sub(cx, from->K, mat_scaled(cx, length, direction)), to);
        trace->samples[trace->iterations + 1]++;
        trace->rejected += !stable && halving == 0;
        if (stable && (!armijo || cost_change(cx, from, to) < -1e-4 * length * slope))
            return true;
        context_poll(cx);
    }
    return false;
}

static bool has_converged(Context *cx, const PolicySearch *search, const Point *point) {
    double distance = mat_norm(linalg_solve(cx, point->H, point->E));
    double scale =
        mat_norm(point->K) + 1e-6 * mat_norm(search->A) / fmax(mat_norm(search->B), 1e-150);
    return distance <= search->tolerance * scale;
}

// `step` carries the Barzilai-Borwein length of plain gradient descent from one call to the next.
static bool exact_step(Context *cx, const PolicySearch *search, Point *point, double *step,
                       PolicyTrace *trace) {
    bool adaptive = search->method == POLICY_EXACT && search->step_size == 0;
    Matrix direction = exact_direction(cx, search->method, point);
    double length = *step > 0 ? *step : usual_step(cx, search->method, point);
    Point next;
    if (mat_norm(direction) == 0 ||
        !line_search(cx, search, point, direction, length, adaptive, &next, trace))
        return false;
    if (adaptive) {
        Matrix turn = mat_sub(cx, exact_direction(cx, search->method, &next), direction);
        double secant = mat_dot(mat_sub(cx, next.K, point->K), turn) / mat_dot(turn, turn);
        *step = secant > 0 ? secant : 2 * length;
    }
    point_assign(point, &next);
    return true;
}

// Sampled gradients

// The scales come from the model's curvature at the start, and are all that the model gives.
static void choose_scales(Context *cx, PolicySearch *search, const Point *start) {
    double curvature = largest_eigenvalue(cx, start->H) * largest_eigenvalue(cx, start->X);
    double reach = start->cost > 0 ? sqrt(start->cost / curvature) : 1; // doubles the cost, about
    if (search->step_size == 0)
        search->step_size = 0.15 * reach;
    if (search->exploration == 0 && search->method == POLICY_ZEROTH_ORDER)
        search->exploration = 0.02 * reach;
    if (search->exploration == 0)
        search->exploration = start->cost > 0 ? 0.2 * sqrt(start->cost / mat_trace(start->H)) : 1;
}

// An estimate's size swings widely, so only its direction is used, averaged with the last few. The
// stride grows while new directions agree with that heading, and shrinks when they oppose it. It
// also falls to zero by the last iteration, which averages the noise out.
static void sampled_step(Context *cx, const PolicySearch *search, Point *point, Matrix heading,
                         double *stride, PolicyTrace *trace) {
    Matrix gradient = policy_sample_gradient(cx, search, point->K, trace->iterations);
    double left = 1 - (double)trace->iterations / search->iterations, size = mat_norm(gradient);
    trace->samples[trace->iterations + 1] += (double)search->rollouts * search->horizon;
    if (size > 0 && isfinite(size)) {
        *stride *= exp(0.3 * mat_dot(gradient, heading) / size);
        mat_scale(heading, trace->iterations > 0 ? MOMENTUM : 0);
        mat_axpy(heading, (trace->iterations > 0 ? 1 - MOMENTUM : 1) / size, gradient);
    }
    Matrix K = mat_sub(cx, point->K, mat_scaled(cx, *stride * left * left, heading));
    Point next;
    if (point_at(cx, search, K, &next)) {
        point_assign(point, &next);
    } else {
        trace->rejected++;
        *stride /= 2;
    }
}

PolicyTrace policy_descend(Context *cx, const PolicySearch *settings, Matrix K) {
    PolicySearch search = *settings;
    Point point;
    if (!point_at(cx, &search, mat_copy(cx, K), &point))
        fail(cx, ERROR_NUMERICAL,
             "The first gain is too near instability for its cost to be found.");
    bool sampled = policy_is_sampled(search.method);
    if (sampled)
        choose_scales(cx, &search, &point);
    PolicyTrace trace = {
        .K = point.K,
        .samples = NEW_ARRAY(cx, double, search.iterations + 1),
        .costs = NEW_ARRAY(cx, double, search.iterations + 1),
        .converged = has_converged(cx, &search, &point),
        .step_size = search.step_size,
        .exploration = search.exploration,
    };
    trace.costs[0] = point.cost;

    double step = search.step_size;
    Matrix heading = mat_zeros(cx, K.rows, K.cols);
    while (trace.iterations < search.iterations && (sampled || !trace.converged)) {
        ArenaMark mark = arena_mark(cx);
        trace.samples[trace.iterations + 1] = trace.samples[trace.iterations];
        if (sampled)
            sampled_step(cx, &search, &point, heading, &step, &trace);
        else if (!exact_step(cx, &search, &point, &step, &trace))
            break;
        trace.costs[++trace.iterations] = point.cost;
        trace.converged = has_converged(cx, &search, &point);
        arena_release(cx, mark);
        context_progress(cx, (double)trace.iterations / search.iterations);
    }
    return trace;
}
