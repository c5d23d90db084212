// What an lqr job designed, and what is proved about it.
#include "clients/cli/render.h"
#include "clients/cli/report.h"
#include "clients/cli/terminal.h"

#include <math.h>
#include <string.h>

enum { WIDEST_GAIN = 6 };

static void append_lagged(json_t *names, const json_t *signals, int first_lag, double lags) {
    for (int lag = first_lag; lag < first_lag + lags; lag++)
        for (size_t i = 0; i < json_array_size(signals); i++)
            json_array_append(
                names, string_of(text_of("%s[t%s]", json_string_value(json_array_get(signals, i)),
                                         lag ? text_of("-%d", lag) : "")));
}

// NULL for a state that is only estimated, and so has no names.
static const json_t *state_names(const json_t *design, const json_t *identify) {
    const json_t *fit =
        value_at(identify, strcmp(text_at(design, "fit"), "arx") == 0 ? "result.arx" : "result");
    const json_t *memory = value_at(fit, "model.memory"),
                 *measured = value_at(design, "measurements");
    if (!memory)
        return value_at(design, "estimator") ||
                       json_array_size(measured) !=
                           json_array_size(json_array_get(value_at(design, "K"), 0))
                   ? NULL
                   : measured;
    json_t *names = held_json(json_array());
    append_lagged(names, measured, 0, number_at(memory, "outputs"));
    append_lagged(names, value_at(design, "inputs"), 1, number_at(memory, "inputs"));
    return names;
}

static json_t *transposed(const json_t *matrix) {
    json_t *columns = held_json(json_array());
    for (size_t j = 0; j < json_array_size(json_array_get(matrix, 0)); j++) {
        json_array_append_new(columns, json_array());
        for (size_t i = 0; i < json_array_size(matrix); i++)
            json_array_append(json_array_get(columns, j),
                              json_array_get(json_array_get(matrix, i), j));
    }
    return columns;
}

static void report_gain(const char *name, const json_t *gain, const json_t *inputs,
                        const json_t *states) {
    if (json_array_size(json_array_get(gain, 0)) > WIDEST_GAIN)
        render_matrix(text_of("%*s%s' =", REPORT_INDENT, "", name), transposed(gain), states,
                      inputs);
    else if (gain)
        render_matrix(text_of("%*s%s =", REPORT_INDENT, "", name), gain, inputs, states);
}

// `law` describes a dynamic controller as one state-space system; its parts are easier to read.
static void report_law(const json_t *design, const json_t *identify) {
    const json_t *inputs = value_at(design, "inputs"), *integral = value_at(design, "integral");
    if (value_at(design, "controller") && !value_at(design, "response"))
        report_line("", "u = u0 - K (x - x0)%s%s",
                    integral ? " - Ki (sum of the errors so far)" : "",
                    value_at(design, "estimator") ? ", with x estimated by a Kalman filter" : "");
    else
        report_line("", "%s", plain(text_at(design, "law")));
    if (value_at(design, "response") || value_at(design, "gains"))
        report_line("", "K is only its first gain; --json has the rest.");
    report_gain("K", value_at(design, "K"), inputs, state_names(design, identify));
    report_gain("Ki", value_at(integral, "K"), inputs, value_at(integral, "measurements"));
}

static void report_loop(const json_t *design) {
    const json_t *inputs = value_at(design, "inputs"), *point = value_at(design, "operating_point");
    const json_t *held_at = value_at(point, "y") ? value_at(point, "y") : value_at(point, "x");
    report_line("Holds", "%s, with %s", report_pairs(value_at(design, "measurements"), held_at, ""),
                report_pairs(inputs, value_at(point, "u"), ""));
    double radius = number_at(design, "spectral_radius");
    if (!isnan(radius))
        report_line("Closed loop", "slowest pole %.4g: %s", radius,
                    report_time_constant(radius, number_at(design, "dt")));
    if (value_at(design, "saturation"))
        report_line("Headroom", "%s to the nearer limit%s",
                    report_pairs(inputs, value_at(design, "saturation.headroom"), ""),
                    json_is_true(value_at(design, "certificate.certified"))
                        ? "; the certificate holds while none is reached"
                        : "");
}

static void report_certificate(const json_t *design) {
    const json_t *certificate = value_at(design, "certificate");
    double cost = number_at(design, "cost"), bound = number_at(certificate, "cost_bound");
    double confidence = number_at(certificate, "confidence"),
           share = number_at(certificate, "stable_fraction");
    putchar('\n');
    if (json_is_true(value_at(certificate, "certified"))) {
        report_line("Certificate", "CERTIFIED: proved stable on every plant %s",
                    isnan(confidence)
                        ? "within the stated uncertainty"
                        : text_of("that the log allows at %.4g%% confidence", 100 * confidence));
        // Rounded up, since it is a bound.
        double step = bound > 0 ? pow(10, floor(log10(bound)) - 3) : 1;
        report_line("", "average cost per step: at most %.4g on any of them, %.4g on the model",
                    ceil(bound / step) * step, cost);
        return;
    }
    report_line("Certificate", "NOT CERTIFIED (%s). %s", plain(text_at(certificate, "reason")),
                plain(text_at(certificate, "detail")));
    if (!isnan(share))
        report_line("", "stable on %.4g%% of the plants drawn, which proves nothing", 100 * share);
    if (!isnan(cost))
        report_line("", "average cost per step: %.4g on the model", cost);
}

void report_controller(const json_t *lqr, const json_t *identify) {
    const json_t *design = value_at(lqr, "result"), *warnings = value_at(design, "warnings");
    putchar('\n');
    report_line("Controller", "%s LQR%s (%s)",
                strcmp(text_at(design, "method"), "ce") == 0 ? "certainty-equivalent"
                                                             : plain(text_at(design, "method")),
                strcmp(text_at(design, "fit"), "arx") == 0 ? " on the ARX model" : "",
                plain(text_at(lqr, "id")));
    report_law(design, identify);
    report_loop(design);
    report_certificate(design);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        report_line("Warning", "%s",
                    plain(text_of("%s", json_string_value(json_array_get(warnings, i)))));
}
