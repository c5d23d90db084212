// Step responses and Bode diagrams, each within the band that the other systems span.
#include "api/plots/systems.h"
#include "engine/core/statistics.h"

#include "api/control/regulator.h"
#include "engine/control/simulator.h"
#include "engine/control/steps.h"

enum { FEWEST_STEPS = 12, MOST_UNSTABLE_STEPS = 200, FREQUENCIES = 240, MOST_RESONANCES = 60 };

#define MARGINAL 1e-6        // a pole this near the unit circle is taken to be on it
#define UNSTABLE_GROWTH 30.0 // at which a response that diverges is cut off
#define SETTLING_TIMES 1.6   // shown of a response that settles
#define NEGLIGIBLE_GAIN 1e-15

// `values` has a row for each system.
static void add_with_band(Figure *figure, Panel *panel, Series line, Matrix values,
                          const char *band_label) {
    line.count = MIN(line.count, values.cols);
    line.y = values.data;
    if (values.rows > 1) {
        Matrix low = mat_copy(figure->cx, mat_rows(values, 1, 1)), high = mat_copy(figure->cx, low);
        for (int k = 2; k < values.rows; k++)
            for (int i = 0; i < values.cols; i++) {
                low.data[i] = fmin(low.data[i], AT(values, k, i));
                high.data[i] = fmax(high.data[i], AT(values, k, i));
            }
        figure_add(figure, panel,
                   (Series){MARK_BAND, line.colour, band_label, line.count, line.x, low.data,
                            high.data, .loose = true});
    }
    figure_add(figure, panel, line);
}

// Steps

static StepResponses simulate_steps(Context *cx, StateSpace system, double radius) {
    int n = system.A.rows, p = system.B.cols, m = system.C.rows;
    int samples = 2 + (int)fmin(MOST_UNSTABLE_STEPS, log(UNSTABLE_GROWTH) / fabs(log(radius)));
    Model model = {system.A,           system.B, mat_zeros(cx, n, 1), mat_zeros(cx, n, n),
                   system.C,           system.D, mat_zeros(cx, m, 1), mat_zeros(cx, m, m),
                   mat_zeros(cx, n, m)};
    Matrix at_rest = mat_zeros(cx, p, 1), row = mat_zeros(cx, n + p + m, 1);
    Regulator none = {model_static_controller(cx, mat_zeros(cx, p, m)),
                      mat_zeros(cx, 0, p),
                      {model.c, at_rest, model.d},
                      regulator_no_limits(cx, p)};
    StepResponses steps = {samples, NEW_ARRAY(cx, double, samples), NEW_ARRAY(cx, Matrix, p)};
    for (int j = 0; j < p; j++) {
        Scenario scenario = {&model, none, .start = model.c, .input_std = at_rest,
                             .disturbance = mat_zeros(cx, p, 1)};
        scenario.disturbance.data[j] = 1;
        Simulator *simulator = simulator_new(cx, &scenario);
        simulator_restart(simulator, 0);
        steps.responses[j] = mat_zeros(cx, m, samples);
        for (int t = 0; t < samples; t++) {
            steps.times[t] = t;
            simulator_step(cx, simulator, row.data);
            mat_set_block(steps.responses[j], 0, t, mat_rows(row, n + p, m));
        }
    }
    return steps;
}

static int samples_worth_showing(const StepResponses *steps) {
    double end = FEWEST_STEPS;
    for (int j = 0; j < steps->final.cols; j++) {
        double settled = steps_settling_time(steps, j, steps->final.rows);
        end = fmax(end, isnan(settled) ? INFINITY : SETTLING_TIMES * settled);
    }
    int samples = 1;
    while (samples < steps->samples && steps->times[samples - 1] < end)
        samples++;
    return samples;
}

void responses_draw_steps(Figure *figure, Systems systems) {
    Context *cx = figure->cx;
    double radius = linalg_spectral_radius(cx, systems.each->A);
    bool settles = radius < 1 - MARGINAL;
    if (!settles)
        figure_remark(figure, "It does not settle: the spectral radius is %.6g.", radius);
    int count = settles ? systems.count : 1;
    // With one radius, all are sampled at the same times.
    StepResponses *steps = NEW_ARRAY(cx, StepResponses, count);
    for (int k = 0; k < count; k++)
        steps[k] = (settles ? steps_respond : simulate_steps)(cx, systems.each[k], radius);
    int samples = settles ? samples_worth_showing(steps) : steps->samples;
    for (int k = 1; k < count; k++)
        samples = MIN(samples, steps[k].samples);

    Matrix times =
        mat_scaled(cx, systems.dt > 0 ? systems.dt : 1, (Matrix){1, samples, steps->times});
    Axis x = {systems.dt > 0 ? "time" : "step", .whole = systems.dt == 0};
    for (int i = 0; systems.outputs[i]; i++) {
        Panel *panel = figure_panel(figure, (Panel){systems.outputs[i], x});
        for (int j = 0; systems.inputs[j]; j++) {
            Matrix values = mat_zeros(cx, count, samples);
            for (int k = 0; k < count; k++)
                mat_set_block(values, k, 0,
                              (Matrix){1, samples, mat_row(steps[k].responses[j], i)});
            Series line = {MARK_LINE, j % PALETTE_SIZE, systems.inputs[j], samples, times.data};
            add_with_band(figure, panel, line, values, systems.label);
        }
    }
}

// Frequency responses

// From well below the slowest pole to the Nyquist frequency, and at each resonance.
static Matrix angles_for(Context *cx, Matrix A) {
    Eigen poles = linalg_eigenvalues(cx, A);
    Matrix angles = {1, FREQUENCIES, NEW_ARRAY(cx, double, FREQUENCIES + MOST_RESONANCES)};
    double lowest = 0.01;
    for (int i = 0; i < A.rows; i++) {
        double complex rate = clog(poles.real[i] + poles.imaginary[i] * _Complex_I);
        if (cabs(rate) > MARGINAL)
            lowest = fmin(lowest, cabs(rate) / 30);
        bool resonant = fabs(creal(rate)) < 0.1 * cimag(rate) && fabs(creal(rate)) > MARGINAL;
        if (resonant && poles.imaginary[i] > 0 && angles.cols < FREQUENCIES + MOST_RESONANCES)
            angles.data[angles.cols++] = cimag(rate);
    }
    for (int f = 0; f < FREQUENCIES; f++) // short of the end, where many plants have a zero
        angles.data[f] = lowest * pow(M_PI / lowest, (double)f / FREQUENCIES);
    stats_sort(angles.data, (size_t)angles.cols);
    return angles;
}

// One channel of every system: a row for each, and a column for each frequency.
typedef struct {
    Matrix decibels, degrees;
} Channel;

// The nominal phase follows on from the frequency before, and the others from the nominal.
static void record_gain(Channel channel, int system, int f, double complex gain) {
    bool shown = cabs(gain) > NEGLIGIBLE_GAIN;
    double phase = carg(gain) * 180 / M_PI;
    double near = system > 0 ? AT(channel.degrees, 0, f)
                  : f > 0    ? AT(channel.degrees, 0, f - 1)
                             : NAN;
    near = isnan(near) ? -80 : near;
    AT(channel.decibels, system, f) = shown ? 20 * log10(cabs(gain)) : NAN;
    AT(channel.degrees, system, f) = shown ? near + remainder(phase - near, 360) : NAN;
}

// Outputs x inputs of them.
static Channel *respond_at(Context *cx, Systems systems, Matrix angles, bool opened) {
    int count = systems.each->C.rows * systems.each->B.cols;
    Channel *channels = NEW_ARRAY(cx, Channel, count);
    for (int c = 0; c < count; c++)
        channels[c] = (Channel){mat_zeros(cx, systems.count, angles.cols),
                                mat_zeros(cx, systems.count, angles.cols)};
    double complex *G = NEW_ARRAY(cx, double complex, count);
    for (int k = 0; k < systems.count; k++) {
        ArenaMark mark = arena_mark(cx);
        FrequencyResponse *response = norms_prepare_response(cx, systems.each[k]);
        for (int f = 0; f < angles.cols; f++) {
            bool finite = norms_response_at(response, angles.data[f], G);
            for (int c = 0; c < count; c++)
                record_gain(channels[c], k, f, !finite ? NAN : opened ? -G[c] / (1 + G[c]) : G[c]);
        }
        arena_release(cx, mark);
    }
    return channels;
}

static void draw_frequency_response(Figure *figure, Systems systems, bool opened) {
    static const double unity = 0, reversal = -180;
    Context *cx = figure->cx;
    Matrix angles = angles_for(cx, systems.each->A);
    Channel *channels = respond_at(cx, systems, angles, opened);
    mat_scale(angles, 1 / (2 * M_PI * (systems.dt > 0 ? systems.dt : 1)));
    Axis x = {systems.dt > 0 ? "frequency (cycles per unit of time)"
                             : "frequency (cycles per step)",
              .log = true};
    Panel *magnitude = figure_panel(figure, (Panel){.x = x, .y = {"magnitude (dB)"}});
    Panel *phase = figure_panel(figure, (Panel){.x = x, .y = {"phase (degrees)", .degrees = true}});
    if (opened) {
        figure_add(figure, magnitude, (Series){MARK_LEVEL, GREY, .count = 1, .y = &unity});
        figure_add(figure, phase, (Series){MARK_LEVEL, GREY, .count = 1, .y = &reversal});
    }
    int drawn = 0;
    for (int i = 0; systems.outputs[i]; i++)
        for (int j = 0; systems.inputs[j]; j++, channels++) {
            if (opened && i != j)
                continue;
            const char *label =
                opened ? arena_printf(cx, "broken at %s", systems.inputs[j])
                       : arena_printf(cx, "%s to %s", systems.inputs[j], systems.outputs[i]);
            Series line = {MARK_LINE, drawn++ % PALETTE_SIZE, label, angles.cols, angles.data};
            add_with_band(figure, magnitude, line, channels->decibels, systems.label);
            add_with_band(figure, phase, line, channels->degrees, systems.label);
        }
}

void responses_draw_bode(Figure *figure, Systems systems) {
    draw_frequency_response(figure, systems, false);
}

void responses_draw_loop_gain(Figure *figure, Systems systems) {
    draw_frequency_response(figure, systems, true);
}
