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
    const char *type = text_at(job, "type"), *extent = "";
    if (strcmp(status, "running") == 0)
        extent = text_of(", %.0f%% done", 100 * number_at(job, "progress"));
    else if (number_at(job, "compute_seconds") > 0 &&
             strcmp(type, "sweep") != 0) // its runs compute
        extent = text_of(" after %.3g s", number_at(job, "compute_seconds"));
    report_line("Job", "%s, %s%s: %s%s", plain(text_at(job, "id")), plain(type),
                *label ? text_of(" \"%s\"", plain(label)) : "", plain(status), extent);
    if (value_at(job, "error"))
        report_line("Error", "%s (%s)", plain(text_at(job, "error.detail")),
                    plain(text_at(job, "error.code")));
}

// One line for each point of the grid.
static void report_sweep(const json_t *sweep) {
    json_t *rows = held_json(json_array()), *point;
    size_t index;
    json_array_foreach (value_at(sweep, "points"), index, point) {
        json_t *row = held_json(json_object());
        json_object_update(row, value_at(point, "params"));
        json_object_update(row, value_at(point, "score"));
        for (const char *const *key = (const char *[]){"success_rate", "failed", "samples", NULL};
             *key; key++)
            set_at(row, *key, value_at(point, *key));
        set_at(row, "error", value_at(point, "error.code"));
        set_at(row, "first_job", json_array_get(value_at(point, "jobs"), 0));
        json_array_append(rows, row);
    }
    putchar('\n');
    render_table(rows, NULL, 0);
    putchar('\n');
    if (json_object_size(value_at(sweep, "best_params")))
        report_line("Best", "%s, by the median over %zu seeds",
                    render_inline(value_at(sweep, "best_params")),
                    json_array_size(value_at(sweep, "seeds")));
    if (value_at(sweep, "sample_unit"))
        report_line("Spent", "%s %s in all", render_inline(value_at(sweep, "samples")),
                    plain(text_at(sweep, "sample_unit")));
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
    } else if (strcmp(type, "sweep") == 0) {
        report_sweep(value_at(job, "result"));
    } else {
        putchar('\n');
        render_members(value_at(job, "result"), 0);
    }
    return 0;
}
