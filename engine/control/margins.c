// Finds where g = 1 + 1 / T is real, and where it has modulus 1. T is stable, so it only changes
// quickly near its poles: a grid that is refined around them brackets every crossing.
#include "engine/control/margins.h"

#include "engine/core/statistics.h"

#include <math.h>

enum { SWEEP_POINTS = 120, BISECTIONS = 40 };

static double *frequency_grid(Context *cx, Eigen poles, int order, int *count) {
    static const double widths[] = {-4, -2, -1, -0.4, 0, 0.4, 1, 2, 4};
    double *angles = NEW_ARRAY(cx, double, 2 * SWEEP_POINTS + order * (int)COUNT_OF(widths));
    double slowest = 1;
    *count = 0;
    for (int i = 0; i < order; i++) {
        double damping = 1 - hypot(poles.real[i], poles.imaginary[i]);
        slowest = fmin(slowest, hypot(1 - poles.real[i], poles.imaginary[i]));
        for (size_t k = 0; poles.imaginary[i] >= 0 && damping < 0.2 && k < COUNT_OF(widths); k++) {
            double angle = atan2(fabs(poles.imaginary[i]), poles.real[i]) + widths[k] * damping;
            if (angle > 0 && angle < M_PI)
                angles[(*count)++] = angle;
        }
    }
    for (int k = 0; k < SWEEP_POINTS; k++) {
        angles[(*count)++] = M_PI * (k + 0.999) / SWEEP_POINTS;
        angles[(*count)++] = pow(slowest / 1000, (k + 1.0) / SWEEP_POINTS);
    }
    stats_sort(angles, (size_t)*count);
    return angles;
}

static double complex response_at(FrequencyResponse *response, double angle) {
    double complex T;
    return norms_response_at(response, angle, &T) ? T : NAN;
}

typedef bool Side(double complex T);

static bool leads(double complex T) {
    return cimag(T) > 0;
}

static bool is_past_crossover(double complex T) {
    return creal(T) > -0.5;
}

static double bisect(FrequencyResponse *response, Side *side, double low, double high) {
    bool at_low = side(response_at(response, low));
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(side(response_at(response, middle)) == at_low ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

static void note_gain(Margins *margins, double complex T) {
    double gain = 1 + 1 / creal(T);
    if (gain > 1 && gain < 1e9) // past that, T is zero but for rounding
        margins->gain_high = fmin(margins->gain_high, gain);
    else if (gain < 1 && gain > 1e-9)
        margins->gain_low = fmax(margins->gain_low, gain);
}

static void note_phase(Margins *margins, double complex T, double angle) {
    double shift = carg(1 + 1 / T), lag = shift < 0 ? -shift : 2 * M_PI - shift;
    margins->delay = fmin(margins->delay, lag / angle);
    if (fabs(shift) < margins->phase) {
        margins->phase = fabs(shift);
        margins->crossover = angle;
    }
}

Margins margins_classical(Context *cx, StateSpace T, Eigen poles, int count) {
    ArenaMark mark = arena_mark(cx);
    FrequencyResponse *response = norms_prepare_response(cx, T);
    Margins margins = {0, INFINITY, INFINITY, INFINITY, NAN};
    note_gain(&margins, response_at(response, 0));
    note_gain(&margins, response_at(response, M_PI));
    int points = 0;
    const double *angles = frequency_grid(cx, poles, count, &points);
    double complex before = response_at(response, angles[0]);
    for (int k = 1; k < points; k++) {
        context_poll(cx);
        double complex after = response_at(response, angles[k]);
        if (leads(before) != leads(after))
            note_gain(&margins,
                      response_at(response, bisect(response, leads, angles[k - 1], angles[k])));
        if (is_past_crossover(before) != is_past_crossover(after)) {
            double angle = bisect(response, is_past_crossover, angles[k - 1], angles[k]);
            note_phase(&margins, response_at(response, angle), angle);
        }
        before = after;
    }
    arena_release(cx, mark);
    return margins;
}

double margins_disk(Context *cx, StateSpace T) {
    ArenaMark mark = arena_mark(cx);
    T.D = mat_copy(cx, T.D);
    mat_add_identity(T.D, 0.5);
    double size = 1 / norms_h_infinity(cx, T).bound;
    arena_release(cx, mark);
    return size;
}

double margins_joint_disk(Context *cx, const Loop *loop, Matrix R) {
    int p = R.rows;
    double *up = NEW_ARRAY(cx, double, p), *down = NEW_ARRAY(cx, double, p);
    for (int i = 0; i < p; i++) {
        up[i] = AT(R, i, i) > 0 ? sqrt(AT(R, i, i)) : 1;
        down[i] = 1 / up[i];
    }
    StateSpace T = loop_channels(cx, loop->transfer, 0, p, loop->transfer.C.rows - p, p);
    mat_rescale(T.B, NULL, down);
    mat_rescale(T.C, up, NULL);
    mat_rescale(T.D, up, down);
    return margins_disk(cx, T);
}
