// What an identify job found.
#include "clients/cli/render.h"
#include "clients/cli/report.h"
#include "clients/cli/terminal.h"

#include <math.h>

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

static void report_poles(const json_t *fit, double dt) {
    const json_t *reals = value_at(fit, "poles.real"),
                 *imaginaries = value_at(fit, "poles.imaginary");
    int shown = 0;
    for (size_t i = 0; i < json_array_size(reals); i++) {
        double real = json_number_value(json_array_get(reals, i));
        double imaginary = json_number_value(json_array_get(imaginaries, i));
        double modulus = hypot(real, imaginary), angle = atan2(imaginary, real);
        if (imaginary < 0 || modulus < negligible_pole)
            continue;
        if (shown++ == MOST_POLES) {
            report_line("", "and faster ones");
            return;
        }
        const char *swing =
            imaginary > 0
                ? text_of(", period %.3g %s, damping %.2g", 2 * M_PI / angle * (isnan(dt) ? 1 : dt),
                          isnan(dt) ? "samples" : "s", -log(modulus) / hypot(log(modulus), angle))
                : "";
        report_line(shown == 1 ? "Poles" : "", "%.4g%s: %s%s", real,
                    imaginary > 0 ? text_of(" +- %.4gj", imaginary) : "",
                    report_time_constant(modulus, dt), swing);
    }
}

static void report_gain(const json_t *fit) {
    const json_t *gain = value_at(fit, "steady_state_gain"), *first = json_array_get(gain, 0);
    const json_t *measured = measured_by(value_at(fit, "model")),
                 *inputs = value_at(fit, "model.inputs");
    if (json_array_size(gain) == 1 && json_array_size(first) == 1)
        report_line("Steady gain", "%s settles %.4g higher for each unit of %s",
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
    const json_t *error = value_at(fit, "uncertainty") ? value_at(fit, "uncertainty")
                                                       : value_at(fit, "arx.uncertainty");
    if (!value_at(error, "eps_A"))
        return;
    report_line("Uncertainty", "with %.4g%% confidence, %s off by at most %.3g in A and %.3g in B",
                100 * number_at(error, "confidence"),
                value_at(fit, "uncertainty") ? "it is" : "the ARX model kept for certificates is",
                number_at(error, "eps_A"), number_at(error, "eps_B"));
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
}
