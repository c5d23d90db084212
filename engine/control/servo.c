// Integrators, and the realisations of a gain as a controller.
#include "engine/control/servo.h"

#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"
#include "engine/core/linalg.h"

#include <math.h>

static const double INTEGRAL_PATIENCE = 4; // integral time per mean lag of the loop's cost

Servo servo_plain(Context *cx, const Model *model, Weights weights) {
    return (Servo){model,
                   model->A,
                   model->B,
                   model->W,
                   weights,
                   weights,
                   mat_zeros(cx, 0, model_measurements(model))};
}

// The mean delay, plus one, with which a disturbance is paid for under the optimal gain.
static double mean_lag(Context *cx, const Model *model, Weights weights) {
    Riccati optimal = riccati_solve(cx, model->A, model->B, weights);
    Matrix noise = mat_dot(optimal.P, model->W) > 0 ? model->W : mat_mul_nt(cx, model->B, model->B);
    Matrix X;
    if (!lyapunov_covariance(cx, model_closed_loop(cx, model->A, model->B, optimal.K), noise, &X))
        return 1;
    double lag = mat_dot(optimal.P, X) / mat_dot(optimal.P, noise);
    return isfinite(lag) && lag > 1 ? lag : 1;
}

// The least steady cost of holding the tracked measurements off by e is e' M e. Weighing their sums
// by M / T^2 makes the optimal loop remove such an error with the time constant T.
static Matrix steady_error_weight(Context *cx, const Servo *servo, const EquilibriumGoal *goal) {
    EquilibriumGoal unconstrained = {.state_spread = goal->state_spread};
    Matrix moves = equilibrium_set(cx, servo->model, &unconstrained).directions;
    Matrix errors =
        mat_mul(cx, mat_mul(cx, servo->tracked, model_readout(cx, servo->model)), moves);
    Matrix cost = mat_congruence(cx, moves, weights_joint(cx, servo->weights));
    mat_add_identity(cost, mat_trace(cost) > 0 ? 1e-12 * mat_trace(cost) : 1);
    Matrix ease = mat_mul(cx, errors, linalg_solve(cx, cost, mat_transpose(cx, errors)));
    Matrix weight = linalg_inverse(cx, ease);
    mat_symmetrize(weight);
    return weight;
}

Servo servo_integrating(Context *cx, const Model *model, Weights weights,
                        const EquilibriumGoal *goal, double integral_time) {
    Servo servo = servo_plain(cx, model, weights);
    int n = model->A.rows, p = model->B.cols, m = model_measurements(model), count = 0;
    const bool *independent = equilibrium_set(cx, model, goal).independent;
    servo.tracked = mat_zeros(cx, m, m);
    for (int i = 0; i < m; i++)
        if (independent[i])
            AT(servo.tracked, count++, i) = 1;
    servo.tracked.rows = count;
    if (count == 0)
        return servo;

    servo.integral_time =
        integral_time > 0 ? integral_time : INTEGRAL_PATIENCE * mean_lag(cx, model, weights);
    Matrix weight = steady_error_weight(cx, &servo, goal);
    mat_scale(weight, 1 / (servo.integral_time * servo.integral_time));
    Matrix summed = mat_mul(cx, servo.tracked, model_readout(cx, model));
    servo.A = mat_block_diagonal(cx, model->A, mat_identity(cx, count));
    mat_set_block(servo.A, n, 0, mat_block(cx, summed, 0, 0, count, n));
    servo.B = mat_vstack(cx, model->B, mat_block(cx, summed, 0, n, count, p));
    servo.W = model_pad(cx, model->W, n + count, n + count);
    servo.weights = servo.scored = weights_padded(cx, weights, count);
    servo.weights.Q = mat_block_diagonal(cx, weights.Q, weight);
    return servo;
}

// The controller s[t+1] = A s + B y + applied u, u = C s + D y, with u substituted.
static Regulator with_input_fed_back(Context *cx, Controller open, Matrix applied) {
    return (Regulator){{mat_add(cx, open.A, mat_mul(cx, applied, open.C)),
                        mat_add(cx, open.B, mat_mul(cx, applied, open.D)), open.C, open.D},
                       mat_copy(cx, applied)};
}

Realization servo_realize(Context *cx, const Servo *servo, Controller law) {
    // The design state is [y; kept], and the controller's is [kept; the law's own].
    int m = servo->tracked.cols, kept = servo->A.rows - m, own = law.A.rows, p = servo->B.cols;
    Controller open = {
        mat_block_diagonal(cx, mat_block(cx, servo->A, m, m, kept, kept), law.A),
        mat_vstack(cx, mat_block(cx, servo->A, m, 0, kept, m), mat_block(cx, law.B, 0, 0, own, m)),
        mat_hstack(cx, mat_block(cx, law.D, 0, m, p, kept), law.C),
        mat_block(cx, law.D, 0, 0, p, m)};
    mat_set_block(open.A, kept, 0, mat_block(cx, law.B, 0, m, own, kept));
    Matrix applied = model_pad(cx, mat_rows(servo->B, m, kept), kept + own, p);
    return (Realization){with_input_fed_back(cx, open, applied), servo->W, mat_zeros(cx, p, p)};
}

// The best reaction to the innovation, which tells of the present state and of the noise that is
// about to enter it: u = -K s - reaction e.
static Matrix reaction_to_innovation(Context *cx, const Servo *servo, const Kalman *kalman,
                                     Matrix P, Matrix correction) {
    Weights weights = {.R = servo->weights.R};
    if (servo->weights.S.data)
        weights.S = mat_mul_tn(cx, kalman->filter_gain,
                               mat_rows(servo->weights.S, 0, servo->model->A.rows));
    Matrix reaction;
    if (!riccati_gain(cx, correction, servo->B, weights, P, &reaction))
        fail(cx, ERROR_NUMERICAL, "R + B'PB is singular. Give every input a positive weight in R.");
    return reaction;
}

Realization servo_realize_filtered(Context *cx, const Servo *servo, const Kalman *kalman, Matrix K,
                                   Matrix P, bool current) {
    const Model *model = servo->model;
    int n = model->A.rows, p = K.rows, m = model->C.rows;
    Matrix C = model_pad(cx, model->C, m, K.cols);
    Matrix correction = mat_vstack(cx, kalman->predictor_gain, servo->tracked);
    Matrix reaction =
        current ? reaction_to_innovation(cx, servo, kalman, P, correction) : mat_zeros(cx, p, m);

    // The innovation contains D u, so u appears on both sides.
    Matrix both_sides = mat_mul(cx, reaction, model->D);
    mat_add_identity(both_sides, -1);
    Controller open = {model_closed_loop(cx, servo->A, correction, C), correction,
                       linalg_solve(cx, both_sides, model_closed_loop(cx, K, reaction, C)),
                       linalg_solve(cx, both_sides, reaction)};
    Matrix applied = model_closed_loop(cx, servo->B, correction, model->D);

    Matrix driven = mat_transpose(cx, model_closed_loop(cx, correction, servo->B, reaction));
    Realization realization = {with_input_fed_back(cx, open, applied),
                               mat_congruence(cx, driven, kalman->innovation),
                               mat_congruence(cx, mat_transpose(cx, reaction), kalman->innovation)};
    Weights scored = servo->scored;
    realization.estimation_cost = mat_dot(mat_block(cx, scored.Q, 0, 0, n, n), kalman->covariance) +
                                  mat_dot(scored.R, realization.input_noise);
    if (scored.S.data)
        realization.estimation_cost -= 2 * mat_dot(mat_mul(cx, mat_rows(scored.S, 0, n), reaction),
                                                   mat_mul_nt(cx, kalman->covariance, model->C));
    return realization;
}

double servo_optimal_cost(Context *cx, const Model *model, Weights weights) {
    Riccati optimal = riccati_solve(cx, model->A, model->B, weights);
    if (!model_needs_filter(model))
        return mat_dot(optimal.P, model->W);
    Servo servo = servo_plain(cx, model, weights);
    Kalman kalman = kalman_design(cx, model);
    Realization best = servo_realize_filtered(cx, &servo, &kalman, optimal.K, optimal.P, true);
    return mat_dot(optimal.P, best.noise) + best.estimation_cost;
}

void servo_add_antiwindup(Context *cx, const Servo *servo, Matrix K, double spectral_radius,
                          Regulator *regulator) {
    const Model *model = servo->model;
    int n = model->A.rows, count = servo->tracked.rows;
    if (count == 0)
        return;
    // The change in z that best accounts for the input that was not delivered, in the metric of R.
    Matrix gain = mat_block(cx, K, 0, n, K.rows, count), metric = mat_copy(cx, servo->weights.R);
    mat_add_identity(metric, mat_trace(metric) > 0 ? 1e-14 * mat_trace(metric) : 1);
    Matrix release = model_divide(cx, mat_mul(cx, metric, gain), mat_congruence(cx, gain, metric));

    int first = model_needs_filter(model) ? n : n - servo->tracked.cols;
    mat_axpy(mat_rows(regulator->windup, first, count), -sqrt(1 - spectral_radius),
             mat_transpose(cx, release));
}
