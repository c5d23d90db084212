// What an identify job found.
#include "clients/cli/render.h"
#include "clients/cli/report.h"
#include "clients/cli/terminal.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_POLES = 6 };
static const double negligible_pole = 1e-3; // a delay, not a mode

static const json_t *measured_by(const json_t *model) {
    return value_at(model, "outputs") ? value_at(model, "outputs") : value_at(model, "states");
}

static void report_equations(const json_t *fit) {
    const json_t *model = value_at(fit, "model"), *equations = value_at(fit, "equations");
    for (size_t i = 0; i < json_array_size(equations); i++)
        report_line("", "%s",
                    plain(text_of("%s", json_string_value(json_array_get(equations, i)))));
    if (equations)
        return;
    // A state that is not measured has no names, and then they would only clutter the rest.
    const json_t *states = value_at(model, "states"), *outputs = value_at(model, "outputs");
    const json_t *inputs = states ? value_at(model, "inputs") : NULL;
    report_line("", "x[t+1] = A x + B u + c%s", outputs ? ",  y = C x + D u + d" : "");
    for (const char *letter = outputs ? "ABCD" : "AB"; *letter; letter++) {
        const json_t *matrix = json_object_getn(model, letter, 1);
        if (json_array_size(json_array_get(matrix, 0)))
            render_matrix(text_of("%*s%c =", REPORT_INDENT, "", *letter), matrix, states,
                          *letter == 'A' ? states : inputs);
    }
}

static int slowest_first(const void *a, const void *b) {
    double first = cabs(*(const double complex *)a), second = cabs(*(const double complex *)b);
    return (first < second) - (first > second);
}

static const char *pole_in_words(double complex pole, double dt) {
    const char *decay = report_time_constant(cabs(pole), dt);
    if (cimag(pole) == 0)
        return text_of("%.4g: %s", creal(pole), decay);
    double complex rate = clog(pole);
    return text_of("%.4g +- %.4gj: %s, period %.3g %s, damping %.2g", creal(pole), cimag(pole),
                   decay, 2 * M_PI / cimag(rate) * (isnan(dt) ? 1 : dt),
                   isnan(dt) ? "samples" : "s", -creal(rate) / cabs(rate));
}

static void report_poles(const json_t *fit, double dt) {
    const json_t *reals = value_at(fit, "poles.real"),
                 *imaginaries = value_at(fit, "poles.imaginary");
    double complex *poles = held(calloc(json_array_size(reals) + 1, sizeof *poles));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(reals); i++) {
        poles[count] = json_number_value(json_array_get(reals, i)) +
                       I * json_number_value(json_array_get(imaginaries, i));
        count += cimag(poles[count]) >= 0 && cabs(poles[count]) >= negligible_pole;
    }
    qsort(poles, count, sizeof *poles, slowest_first);
    for (size_t i = 0; i < count && i < MOST_POLES; i++)
        report_line(i ? "" : "Poles", "%s", pole_in_words(poles[i], dt));
    if (count > MOST_POLES)
        report_line("", "and %zu faster", count - MOST_POLES);
}

static void report_gain(const json_t *fit) {
    const json_t *gain = value_at(fit, "steady_state_gain"), *first = json_array_get(gain, 0);
    const json_t *measured = measured_by(value_at(fit, "model")),
                 *inputs = value_at(fit, "model.inputs");
    if (json_array_size(gain) == 1 && json_array_size(first) == 1)
        report_line("Steady gain", "%s changes by %.4g for each unit of %s",
                    render_inline(measured), json_number_value(json_array_get(first, 0)),
                    render_inline(inputs));
    else if (json_array_size(first))
        render_matrix(text_of("%-*s", REPORT_INDENT - 1, "Steady gain"), gain, measured, inputs);
}

static void report_trust(const json_t *fit) {
    const json_t *measured = measured_by(value_at(fit, "model"));
    bool held_out = value_at(fit, "held_out.fit");
    if (held_out)
        report_line("Fit", "%s, running freely on %s rows that it was not trained on",
                    report_pairs(measured, value_at(fit, "held_out.fit"), "%"),
                    render_inline(value_at(fit, "held_out.rows")));
    if (value_at(fit, "diagnostics.one_step_fit"))
        report_line(held_out ? "" : "Fit", "%s, one step ahead",
                    report_pairs(measured, value_at(fit, "diagnostics.one_step_fit"), "%"));
    if (value_at(fit, "diagnostics.residuals_white"))
        report_line("Residuals", "%s",
                    json_is_true(value_at(fit, "diagnostics.residuals_white"))
                        ? "white: the log does not contradict the model"
                        : "CORRELATED: the log holds dynamics that the model lacks");
    const json_t *error = value_at(fit, "uncertainty");
    if (value_at(error, "eps_A"))
        report_line("Uncertainty", "off by at most %.3g in A and %.3g in B, with %.4g%% confidence",
                    number_at(error, "eps_A"), number_at(error, "eps_B"),
                    100 * number_at(error, "confidence"));
}

void report_model(const json_t *identify) {
    const json_t *fit = value_at(identify, "result"), *model = value_at(fit, "model");
    double dt = number_at(model, "dt");
    size_t order = json_array_size(value_at(model, "A"));
    putchar('\n');
    report_line("Model", "%s%s, by %s%s%s (%s)", render_inline(measured_by(model)),
                json_array_size(value_at(model, "inputs"))
                    ? text_of(" from %s", render_inline(value_at(model, "inputs")))
                    : "",
                plain(text_at(fit, "method")), order ? text_of(", order %zu", order) : "",
                isnan(dt) ? "" : text_of(", sampled every %.4g s", dt),
                plain(text_at(identify, "id")));
    report_equations(fit);
    report_poles(fit, dt);
    report_gain(fit);
    report_trust(fit);
    if (!value_at(fit, "arx"))
        return;
    putchar('\n');
    report_line("ARX model", "a second fit, whose error can be bounded for a certificate");
    report_equations(value_at(fit, "arx"));
    report_trust(value_at(fit, "arx"));
}
