// The layout of a report, and which one a job gets.
#include "clients/cli/report.h"

#include "clients/cli/daemon.h"
#include "clients/cli/render.h"
#include "clients/cli/terminal.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

enum { REPORT_WIDTH = 100 };

void report_line(const char *heading, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = text_of_list(format, arguments);
    va_end(arguments);
    const size_t room = REPORT_WIDTH - REPORT_INDENT;
    for (; *text; heading = "") {
        const char *space = strlen(text) > room ? memrchr(text, ' ', room + 1) : NULL;
        size_t size = space ? (size_t)(space - text) : strlen(text);
        printf("%-*s%.*s\n", REPORT_INDENT, heading, (int)size, text);
        text += size + (space != NULL);
    }
}

const char *report_pairs(const json_t *names, const json_t *values, const char *unit) {
    const char *text = "";
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *name = json_array_get(names, i), *value = json_array_get(values, i);
        text = text_of(
            "%s%s%s%s%s", text, i ? ", " : "", name ? render_inline(name) : "", name ? " " : "",
            json_is_number(value) ? text_of("%.4g%s", json_number_value(value), unit) : "-");
    }
    return text;
}

const char *report_time_constant(double modulus, double dt) {
    if (modulus >= 1)
        return "not stable";
    double samples = -1 / log(modulus);
    return isnan(dt) ? text_of("time constant %.3g samples", samples)
                     : text_of("time constant %.3g s", samples * dt);
}

static void report_state(const json_t *job) {
    const char *status = text_at(job, "status"), *label = text_at(job, "label");
    report_line("Job", "%s, %s%s: %s%s", plain(text_at(job, "id")), plain(text_at(job, "type")),
                *label ? text_of(" \"%s\"", plain(label)) : "", plain(status),
                strcmp(status, "running") == 0
                    ? text_of(", %.0f%% done", 100 * number_at(job, "progress"))
                : number_at(job, "compute_seconds") > 0
                    ? text_of(" after %.3g s", number_at(job, "compute_seconds"))
                    : "");
    if (value_at(job, "error"))
        report_line("Error", "%s (%s)", plain(text_at(job, "error.detail")),
                    plain(text_at(job, "error.code")));
}

int report_job(const Call *call, const json_t *job) {
    if (call->json)
        return render_reply(call, job);
    report_state(job);
    const char *type = text_at(job, "type"), *model = text_at(job, "params.model");
    if (!value_at(job, "result"))
        return 0;
    if (strcmp(type, "identify") == 0) {
        report_model(job);
    } else if (strcmp(type, "lqr") == 0) {
        // Only for the names: the report stands without them, should that job have been deleted.
        json_t *identify =
            *model ? flyball_call(call->client, "GET", PATH("/v1/jobs/{}", model), NULL) : NULL;
        report_controller(job, held_json(identify));
    } else {
        putchar('\n');
        render_members(value_at(job, "result"), 0);
    }
    return 0;
}
