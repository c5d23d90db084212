// flyball design: upload, identify and lqr in one go.
#include "clients/cli/daemon.h"
#include "clients/cli/fields.h"
#include "clients/cli/render.h"
#include "clients/cli/report.h"
#include "clients/cli/resources.h"
#include "clients/cli/terminal.h"

#include <string.h>
#include <unistd.h>

// Cuts "A:B": sets `before` to A, and returns B.
static const char *cut_range(const char *option, const char *text, const char **before) {
    const char *colon = strchr(text, ':');
    if (!colon)
        die(EXIT_USAGE, "--%s takes two numbers with a colon between them, not \"%s\"", option,
            text);
    *before = text_of("%.*s", (int)(colon - text), text);
    return colon + 1;
}

static bool same_name(const json_t *name, const char *typed) {
    return json_is_string(name) && strcasecmp(json_string_value(name), typed) == 0;
}

// Names are separated by commas, unless the whole text is one column's name.
static json_t *columns_of(const Call *call, const char *option, const json_t *dataset) {
    json_t *names = held_json(json_array());
    const json_t *columns = value_at(dataset, "columns");
    const char *text;
    for (size_t i = 0; (text = option_each(call, option, i)); i++) {
        bool is_one = false;
        for (size_t j = 0; j < json_array_size(columns); j++)
            is_one |= same_name(json_array_get(columns, j), text);
        json_array_extend(names, is_one ? held_json(json_pack("[O]", string_of(text)))
                                        : fields_split(text));
    }
    return json_array_size(names) ? names : NULL;
}

// The column that --time names; or else the first called "time" or "Time (s)", or holding times.
static json_t *time_column(const Call *call, const json_t *dataset) {
    const char *given = option_text(call, "time");
    if (given || option_text(call, "dt"))
        return given && strcmp(given, "none") != 0 ? string_of(given) : NULL;
    const json_t *columns = value_at(dataset, "columns");
    json_t *timed = NULL;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i);
        const char *name = json_string_value(column);
        const json_t *kind = json_array_get(value_at(dataset, "kinds"), i);
        if (name && strncasecmp(name, "time", 4) == 0 && !same_name(kind, "text")) {
            const char *rest = name + 4 + strspn(name + 4, " ");
            if (!*rest || strchr("([", *rest))
                return column;
        }
        const json_t *times = json_object_get(value_at(dataset, "times"), name);
        if (!timed && json_is_true(value_at(times, "clock")))
            timed = column;
    }
    return timed;
}

// Copies options to the fields of the same names.
static void pass_on(const Call *call, json_t *params, const char *const *names) {
    for (; *names; names++)
        set_at(params, *names, fields_value(call, *names, option_text(call, *names)));
}

static void add_fields(const Call *call, json_t *params, const char *option) {
    const char *word;
    for (size_t i = 0; (word = option_each(call, option, i)); i++)
        fields_add(call, params, word);
}

static json_t *identify_params(const Call *call, const json_t *datasets) {
    json_t *params = held_json(json_object()), *ids = held_json(json_array());
    const json_t *first = json_array_get(datasets, 0);
    for (size_t i = 0; i < json_array_size(datasets); i++)
        json_array_append(ids, value_at(json_array_get(datasets, i), "id"));
    set_at(params, "dataset", json_array_size(ids) > 1 ? ids : json_array_get(ids, 0));
    for (const char *const *role = (const char *[]){"inputs", "outputs", "states", NULL}; *role;
         role++)
        set_at(params, *role, columns_of(call, *role, first));
    set_at(params, "time", time_column(call, first));
    if (option_text(call, "trajectory"))
        set_at(params, "trajectory", string_of(option_text(call, "trajectory")));
    if (option_text(call, "rows")) {
        const char *from, *to = cut_range("rows", option_text(call, "rows"), &from);
        set_at(params, "rows",
               held_json(json_pack("[OO]", fields_number("--rows", *from ? from : "0"),
                                   *to ? fields_number("--rows", to) : value_at(first, "rows"))));
    }
    set_at(params, "method", fields_literal(option_text(call, "model")));
    pass_on(call, params, (const char *[]){"dt", "order", "lags", "confidence", NULL});
    add_fields(call, params, "identify");
    return params;
}

// Where `word`, which is [COLUMN=]VALUE, applies among `names`. Only a lone column may go unnamed.
static size_t position_in(const json_t *names, const char *option, const char *word,
                          const char **value) {
    *value = word;
    if (!strchr(word, '=') && json_array_size(names) == 1)
        return 0;
    const char *name = fields_cut(word, true, value);
    for (int exact = 1; exact >= 0; exact--)
        for (size_t i = 0; i < json_array_size(names); i++)
            if (exact ? json_equal(json_array_get(names, i), string_of(name))
                      : same_name(json_array_get(names, i), name))
                return i;
    die(EXIT_USAGE, "--%s names \"%s\", which is not one of %s", option, name,
        render_inline(names));
}

static json_t *setpoint_of(const Call *call, const json_t *measured) {
    json_t *setpoint = held_json(json_object());
    const char *word, *value;
    for (size_t i = 0; (word = option_each(call, "setpoint", i)); i++) {
        const json_t *name =
            json_array_get(measured, position_in(measured, "setpoint", word, &value));
        json_object_set(setpoint, json_string_value(name), fields_number("--setpoint", value));
    }
    return json_object_size(setpoint) ? setpoint : NULL;
}

// Sets one input's `side`, "min" or "max". The others' stay null: no limit.
static void set_limit(json_t *limits, const char *side, size_t input, size_t inputs,
                      const char *text) {
    if (!*text)
        return;
    if (!value_at(limits, side))
        json_object_set_new(limits, side, json_array());
    json_t *values = value_at(limits, side);
    while (json_array_size(values) < inputs)
        json_array_append(values, json_null());
    json_array_set(values, input, fields_number("--limits", text));
}

static json_t *limits_of(const Call *call, const json_t *inputs) {
    json_t *limits = held_json(json_object());
    const char *word, *range, *low;
    for (size_t i = 0; (word = option_each(call, "limits", i)); i++) {
        size_t input = position_in(inputs, "limits", word, &range);
        const char *high = cut_range("limits", range, &low);
        set_limit(limits, "min", input, json_array_size(inputs), low);
        set_limit(limits, "max", input, json_array_size(inputs), high);
    }
    return json_object_size(limits) ? limits : NULL;
}

static json_t *lqr_params(const Call *call, const json_t *identify) {
    json_t *params = held_json(json_object());
    const json_t *outputs = value_at(identify, "outputs");
    set_at(params, "setpoint", setpoint_of(call, outputs ? outputs : value_at(identify, "states")));
    set_at(params, "input_limits", limits_of(call, value_at(identify, "inputs")));
    pass_on(call, params, (const char *[]){"Q", "R", "method", "integral", NULL});
    add_fields(call, params, "lqr");
    return params;
}

static json_t *run_job(const Call *call, const char *type, json_t *params) {
    json_t *request = held_json(json_pack("{sssO}", "type", type, "params", params));
    // The confidence set is simulated, and one log should not get two verdicts.
    const char *seed = option_text(call, "seed");
    set_at(request, "seed", fields_literal(seed ? seed : "1"));
    if (option_text(call, "label"))
        set_at(request, "label", string_of(option_text(call, "label")));
    return daemon_checked(call, flyball_job(call->client, request));
}

// A log is a file, or the id of a data set that is already stored.
static json_t *dataset_of(const Call *call, const char *log) {
    if (strncmp(log, "ds_", 3) == 0 && access(log, F_OK) != 0 && !strpbrk(log, "./"))
        return daemon_call(call, "GET", PATH("/v1/datasets/{}", log), NULL);
    return daemon_upload(call, log, NULL);
}

static json_t *upload_logs(const Call *call) {
    json_t *datasets = held_json(json_array());
    for (int i = 0; i < call->word_count; i++) {
        json_t *dataset = dataset_of(call, call->words[i]);
        json_array_append(datasets, dataset);
        if (!call->json)
            report_line(i ? "" : "Log", "%s: %s rows of %s (%s)", plain(call->words[i]),
                        render_inline(value_at(dataset, "rows")),
                        render_inline(value_at(dataset, "columns")), plain(text_at(dataset, "id")));
    }
    return datasets;
}

static int design(Call *call) {
    const char *file = option_text(call, "export");
    const char *format = file ? resources_export_format(file) : NULL;
    if (!option_text(call, "inputs") ||
        !option_text(call, "outputs") == !option_text(call, "states"))
        die(EXIT_USAGE, "name the columns with --inputs, and with either --outputs or --states");
    json_t *fitting = identify_params(call, upload_logs(call)),
           *designing = lqr_params(call, fitting);
    if (!call->json && value_at(fitting, "time") && !option_text(call, "time"))
        report_line("", "Timed by the column %s; --time none ignores it.",
                    render_inline(value_at(fitting, "time")));

    json_t *identify = run_job(call, "identify", fitting);
    const char *identify_text = daemon_reply_text(call);
    if (!call->json)
        report_model(identify);
    set_at(designing, "model", value_at(identify, "id"));
    json_t *lqr = run_job(call, "lqr", designing);
    if (call->json)
        print_json_text(text_of(
            "{\"identify\":%.*s,\"lqr\":%.*s}", (int)strcspn(identify_text, "\n"), identify_text,
            (int)strcspn(daemon_reply_text(call), "\n"), daemon_reply_text(call)));
    else
        report_controller(lqr, identify);

    const char *id = text_at(lqr, "id");
    if (file)
        daemon_download(call, PATH("/v1/jobs/{}/export?format={}", id, format), file, false);
    bool certified = json_is_true(value_at(lqr, "result.certificate.certified"));
    if (!call->json) {
        putchar('\n');
        if (file)
            report_line("Exported", "%s", plain(file));
        else if (certified)
            report_line("Next", "flyball export %s -o controller.c", plain(id));
        report_line(file || !certified ? "Next" : "", "flyball plot %s -o fit.svg",
                    plain(text_at(identify, "id")));
    }
    return certified ? 0 : EXIT_UNCERTIFIED;
}

static const Option design_options[] = {
    {"inputs", "A,B", "the columns that the controller will set"},
    {"outputs", "A,B", "the columns that it will measure"},
    {"states", "A,B", "or these, if together they are the plant's whole state"},
    {"time", "COLUMN",
     "sets the sample time; one called time is found by itself, unless this is none"},
    {"dt", "SECONDS", "the sample time of a log without times"},
    {"trajectory", "COLUMN", "tells separate runs apart"},
    {"rows", "FIRST:END", "fit only these rows, counted from 0"},
    {"model", "METHOD", "how to identify: auto, arx, n4sid, ridge, ..."},
    {"order", "N", "states of the model; chosen from the log by default"},
    {"lags", "N", "past samples in an ARX model; likewise"},
    {"confidence", "P", "that the certificate covers the true plant (0.95)"},
    {"setpoint", "[COLUMN=]X", "hold an output at X, with integral action; repeat it for more"},
    {"limits", "[COLUMN=]MIN:MAX", "the range of an input; repeat it for more"},
    {"Q", "WEIGHT", "on the outputs or states: a number, [a,diagonal] or [[a],[matrix]]"},
    {"R", "WEIGHT", "on the inputs; both are inverse variances by default"},
    {"integral", "true|false", "integral action, with or without a set point"},
    {"method", "METHOD", "how to design: auto, ce, robust, sampled or sls"},
    {"identify", "NAME=VALUE", "any other field of the identify job"},
    {"lqr", "NAME=VALUE", "any other field of the lqr job"},
    {"export", "FILE", "write the controller as FILE.c, FILE.py or FILE.m"},
    {"seed", "N", "of the simulations behind the confidence set (1)"},
    {"label", "TEXT", "a name to find both jobs by"},
    {0},
};

const Command design_commands[] = {
    {"design", "LOG... --inputs A,B --outputs C,D",
     "From a log to a model, a controller and its certificate", 1, ANY_NUMBER, design_options,
     "  flyball design heater.csv --inputs power --outputs temperature\n"
     "  flyball design heater.csv --inputs power --outputs temperature \\\n"
     "      --setpoint 60 --limits 0:100 --export controller.c\n"
     "  flyball design $DATASET --inputs power --outputs temperature --R 0.01\n"
     "  flyball design monday.csv tuesday.csv --inputs force --states angle,speed --Q [10,1] --R "
     "0.1\n",
     design},
    {0},
};
