// Norms, margins, step responses and tolerances of a closed loop, as JSON.
#include "api/control/analysis.h"

#include "engine/control/margins.h"
#include "engine/control/steps.h"
#include "engine/core/pool.h"

static const double DEGREES = 180 / M_PI;

#define MARGIN_ROWS                                                                                \
    {"gain_low", FIELD_NUMBER,                                                                     \
     "The loop is stable for gain factors above this; 0 if it may be opened."},                    \
        {"gain_high", FIELD_NUMBER, "And below this."},                                            \
        {"gain_db", FIELD_NUMBER, "The nearer of the two, in decibels."},                          \
        {"phase_degrees", FIELD_NUMBER, "The least phase shift that destabilises."}, {             \
        "delay_steps", FIELD_NUMBER, "The least delay that does."                                  \
    }

static const Field input_margin_fields[] = {
    {"input", FIELD_TEXT, "Its name."},
    MARGIN_ROWS,
    {"crossover", FIELD_NUMBER, "The frequency of the phase margin, in radians per step."},
    {"disk", FIELD_NUMBER, "The balanced disk margin."},
    {0},
};

const Field analysis_margins_fields[] = {
    MARGIN_ROWS,
    {"disk", FIELD_NUMBER,
     "The balanced disk margin, for all inputs changing at once; a lower bound."},
    {"disk_gain", FIELD_NUMBER, "The factor, up or down, that this allows on every input."},
    {"disk_phase_degrees", FIELD_NUMBER, "The phase shift that it allows on every input."},
    {"inputs", FIELD_OBJECT, "Each input alone, with the other loops closed.", LIST,
     .fields = input_margin_fields},
    {0},
};

static const Field curve_fields[] = {
    {"step", FIELD_NUMBER, "The times sampled.", LIST},
    {"measurements", FIELD_MATRIX, "One row per measurement, from the operating point."},
    {"inputs", FIELD_MATRIX, "One row per output of the controller, likewise."},
    {0},
};

const Field analysis_step_fields[] = {
    {"kind", FIELD_TEXT, "A unit step added to an input, or to a measurement's y0.",
     .choices = CHOICES("disturbance", "setpoint")},
    {"at", FIELD_TEXT, "The name of that input or measurement."},
    {"final", FIELD_NUMBER, "Where each measurement ends.", LIST},
    {"peak", FIELD_NUMBER, "The largest magnitude that each reaches.", LIST},
    {"settling_steps", FIELD_NUMBER, "Until all stay within 2% of their peaks from their ends."},
    {"curve", FIELD_OBJECT, "The response.", .fields = curve_fields},
    {0},
};

const Field analysis_tolerance_fields[] = {
    {"eps_A", FIELD_NUMBER, "Stable for every error in A of smaller spectral norm, with B exact."},
    {"eps_B", FIELD_NUMBER, "The same for B, with A exact."},
    {"eps", FIELD_NUMBER, "The same for both at once."},
    {"scale", FIELD_NUMBER, "The largest multiple of the uncertainty set that can be certified."},
    {0},
};

double analysis_h_infinity(Context *cx, const Analysis *analysis) {
    const Loop *loop = &analysis->loop;
    Matrix noise = model_thin_factor(cx, loop->W);
    Matrix scored = model_thin_factor(cx, weights_under_gain(cx, analysis->weights, loop->K));
    if (noise.cols == 0 || scored.cols == 0)
        return 0;
    StateSpace system = {loop->transfer.A, noise, mat_transpose(cx, scored),
                         mat_zeros(cx, scored.cols, noise.cols)};
    return norms_h_infinity(cx, system).bound;
}

// Margins

static json_t *add_margins(json_t *object, Margins margins) {
    double decibels = 20 * log10(fmin(margins.gain_high, 1 / margins.gain_low));
    return JSON_ADD(object, {"gain_low", json_double(margins.gain_low)},
                    {"gain_high", json_double(margins.gain_high)},
                    {"gain_db", json_double(decibels)},
                    {"phase_degrees", json_double(DEGREES * margins.phase)},
                    {"delay_steps", json_double(margins.delay)});
}

typedef struct {
    const Analysis *analysis;
    Margins *margins;
    double *disks;
} EachInput;

static void find_margins(Context *cx, size_t input, void *argument) {
    const EachInput *each = argument;
    const Loop *loop = &each->analysis->loop;
    int m = loop->transfer.C.rows - loop->K.rows;
    StateSpace T = loop_channels(cx, loop->transfer, (int)input, 1, m + (int)input, 1);
    each->margins[input] = margins_classical(cx, T, each->analysis->poles, loop->order);
    each->disks[input] = margins_disk(cx, T);
}

json_t *analysis_margins(Context *cx, const Analysis *analysis) {
    int p = analysis->loop.K.rows;
    Margins worst = {0, INFINITY, INFINITY, INFINITY};
    EachInput each = {analysis, NEW_ARRAY(cx, Margins, p), NEW_ARRAY(cx, double, p)};
    parallel_for(cx, (size_t)p, find_margins, &each);
    json_t *inputs = json_array();
    for (int i = 0; i < p; i++) {
        Margins margins = each.margins[i];
        worst = (Margins){fmax(worst.gain_low, margins.gain_low),
                          fmin(worst.gain_high, margins.gain_high),
                          fmin(worst.phase, margins.phase), fmin(worst.delay, margins.delay)};
        json_t *entry =
            add_margins(JSON_OF({"input", json_string(analysis->plant->inputs[i])}), margins);
        json_array_append_new(inputs, JSON_ADD(entry, {"crossover", json_double(margins.crossover)},
                                               {"disk", json_double(each.disks[i])}));
    }
    double disk =
        p == 1 ? each.disks[0] : margins_joint_disk(cx, &analysis->loop, analysis->weights.R);
    return JSON_ADD(add_margins(json_object(), worst), {"disk", json_double(disk)},
                    {"disk_gain", json_double(disk < 2 ? (2 + disk) / (2 - disk) : INFINITY)},
                    {"disk_phase_degrees", json_double(DEGREES * 2 * atan(disk / 2))},
                    {"inputs", inputs});
}

// Step responses

static json_t *step_json(Context *cx, const StepResponses *steps, int source, int m) {
    Matrix response = steps->responses[source], peaks = mat_uninitialized(cx, m, 1);
    for (int i = 0; i < m; i++)
        peaks.data[i] = mat_max_abs(mat_rows(response, i, 1));
    json_t *curve = JSON_OF({"step", json_doubles(steps->times, (size_t)steps->samples)},
                            {"measurements", json_matrix(mat_rows(response, 0, m))},
                            {"inputs", json_matrix(mat_rows(response, m, response.rows - m))});
    return JSON_OF({"final", json_vector(mat_block(cx, steps->final, 0, source, m, 1))},
                   {"peak", json_vector(peaks)},
                   {"settling_steps", json_double(steps_settling_time(steps, source, m))},
                   {"curve", curve});
}

json_t *analysis_steps(Context *cx, const Analysis *analysis) {
    StateSpace transfer = analysis->loop.transfer;
    int p = analysis->loop.K.rows, m = transfer.C.rows - p;
    StepResponses steps = steps_respond(cx, transfer, analysis->spectral_radius);
    json_t *list = json_array();
    for (int source = 0; source < p + m; source++) {
        const char *name =
            source < p ? analysis->plant->inputs[source] : analysis->measurements[source - p];
        json_t *entry = JSON_OF({"kind", json_string(source < p ? "disturbance" : "setpoint")},
                                {"at", json_string(name)});
        json_object_update(entry, step_json(cx, &steps, source, m));
        json_array_append_new(list, entry);
    }
    return list;
}

json_t *analysis_tolerance(Context *cx, const Analysis *analysis) {
    const Loop *loop = &analysis->loop;
    int size = loop->A.rows, n = size - loop->extra, p = loop->K.rows;
    Matrix into = model_pad(cx, mat_identity(cx, n), size, n);
    StateSpace to_state = {loop->transfer.A, into, mat_transpose(cx, into), mat_zeros(cx, n, n)};
    StateSpace to_input = {loop->transfer.A, into, loop->K, mat_zeros(cx, p, n)};
    double eps_A = 1 / norms_h_infinity(cx, to_state).bound,
           eps_B = 1 / norms_h_infinity(cx, to_input).bound;
    double unit = fmin(eps_A, eps_B);
    RobustProblem both = {loop->A,
                          loop->B,
                          loop->W,
                          analysis->weights,
                          {.eps_A = unit, .eps_B = unit, .exact_states = loop->extra}};
    return JSON_OF({"eps_A", json_double(eps_A)}, {"eps_B", json_double(eps_B)},
                   {"eps", json_double(unit * robust_tolerance(cx, &both, loop->K))});
}
