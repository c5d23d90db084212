// The views of an identified model, and of its predictions.
#include "api/identify/comparison.h"
#include "api/plots/systems.h"
#include "api/plots/thin.h"

#include <string.h>

// Measured against simulated

typedef struct {
    Choice outputs, inputs;
    double first, step; // x is first + step * the log's row
    Thinner **measured, **simulated, **applied;
} Traces;

static void trace_rows(Context *cx, void *target, const Chunk *chunk, Matrix predictions) {
    (void)cx;
    const Traces *traces = target;
    for (int t = 0; t < predictions.rows; t++) {
        double x = traces->first + traces->step * (double)(chunk->first + t);
        const double *row = mat_row(chunk->values, t);
        for (int k = 0; k < traces->outputs.count; k++) {
            thin_add(traces->measured[k], x, row[traces->outputs.chosen[k]]);
            thin_add(traces->simulated[k], x, AT(predictions, t, traces->outputs.chosen[k]));
        }
        for (int k = 0; k < traces->inputs.count; k++)
            thin_add(traces->applied[k], x, row[predictions.cols + traces->inputs.chosen[k]]);
    }
}

static Thinner **thinners_for(const Figure *figure, int count, const Log *log) {
    Thinner **thinners = NEW_ARRAY(figure->cx, Thinner *, count);
    for (int k = 0; k < count; k++)
        thinners[k] = thin_new(figure, log->rows);
    return thinners;
}

static Forecast trace(const Figure *figure, const Prediction *prediction, Traces *traces) {
    const Log *log = &prediction->source->log;
    traces->measured = thinners_for(figure, traces->outputs.count, log);
    traces->simulated = thinners_for(figure, traces->outputs.count, log);
    traces->applied = thinners_for(figure, traces->inputs.count, log);
    return prediction_run(prediction, 1, &(ForecastSink){trace_rows, traces}).forecast;
}

static Choice log_choice(Context *cx, const char *noun, const char *const *names, int count,
                         int few) {
    const char **ended = NEW_ARRAY(cx, const char *, count + 1);
    memcpy(ended, names, (size_t)count * sizeof *names);
    return (Choice){noun, ended, few};
}

static void draw_traces(Figure *figure, const Traces *traces, Axis x, Forecast forecast,
                        const char *label) {
    for (int k = 0; k < traces->outputs.count; k++) {
        int i = traces->outputs.chosen[k];
        const char *title = isnan(forecast.fit[i])
                                ? NULL
                                : arena_printf(figure->cx, "fit %.1f%%, RMS error %.3g",
                                               forecast.fit[i], forecast.rms[i]);
        Panel *panel = figure_panel(figure, (Panel){title, x, {traces->outputs.names[i]}});
        figure_add(figure, panel,
                   thin_series(traces->measured[k], (Series){MARK_BROAD, GREY, "measured"}));
        figure_add(
            figure, panel,
            thin_series(traces->simulated[k], (Series){MARK_LINE, BLUE, label, .loose = true}));
    }
    for (int k = 0; k < traces->inputs.count; k++) {
        Panel panel = {.x = x, .y = {traces->inputs.names[traces->inputs.chosen[k]]}};
        figure_add(figure, figure_panel(figure, panel),
                   thin_series(traces->applied[k], (Series){MARK_STAIRS, ORANGE, "input"}));
    }
}

// A model's own log gets a free run, or one step ahead if it has no inputs or would diverge.
static void draw_fit(Figure *figure, const Plotted *plotted) {
    Context *cx = figure->cx;
    Params params = plotted->params;
    bool own = strcmp(plotted->type, "identify") == 0;
    if (own)
        params.json = JSON_ADD(json_copy(params.json), {"model", json_string(plotted->id)});
    Prediction prediction = prediction_read(params);
    const Log *log = &prediction.source->log;
    if (own && log->inputs == 0)
        prediction.steps_ahead = 1;
    Traces traces = {log_choice(cx, "outputs", log->names, log->outputs, 5),
                     log_choice(cx, "inputs", log->names + log->outputs, log->inputs, 3),
                     (double)prediction.source->parts->first, 1};
    views_choose(figure, plotted, &traces.outputs, &traces.inputs);
    Axis x = {prediction.source->count > 1 ? "row, on through the data sets" : "row",
              .whole = true};
    source_open(prediction.source);
    if (prediction.dt > 0 && prediction.source->count == 1 && prediction.source->gaps == 0 &&
        !param_has(params, "trajectory")) {
        x = (Axis){"time since the first row"};
        traces.first *= traces.step = prediction.dt;
    }
    Forecast forecast = trace(figure, &prediction, &traces);
    if (forecast.diverged_at >= 0)
        figure_remark(figure, "The %s diverges at row %lld.", own ? "free run" : "prediction",
                      (long long)source_row(prediction.source, forecast.diverged_at));
    if (forecast.diverged_at >= 0 && own) {
        prediction.steps_ahead = 1;
        forecast = trace(figure, &prediction, &traces);
    }
    int ahead = prediction.steps_ahead;
    if (ahead > 0)
        figure->title = "Measured and predicted output";
    draw_traces(figure, &traces, x, forecast,
                ahead == 0
                    ? "simulated from the inputs alone"
                    : arena_printf(cx, "predicted %d step%s ahead", ahead, ahead > 1 ? "s" : ""));
}

// Diagnostics

static void draw_residuals(Figure *figure, const Plotted *plotted) {
    Context *cx = figure->cx;
    Params model = param_object(plotted->result, "model");
    Params diagnostics = param_object(plotted->result, "diagnostics");
    Params correlation = param_object(diagnostics, "residual_correlation");
    figure_remark(figure,
                  param_bool(diagnostics, "residuals_white")
                      ? "They pass the tests for white noise."
                      : "They fail the tests for white noise: the model leaves something out.");
    Choice outputs = {
        "outputs", param_texts(model, param_has(model, "outputs") ? "outputs" : "states", NULL), 6};
    views_choose(figure, plotted, &outputs, NULL);
    const json_t *lags = param_json(correlation, "lag");
    Series band =
        views_series(cx, (Series){MARK_BAND, GREY, "white noise stays here at 95% of lags"}, lags,
                     param_json(correlation, "band"));
    band.z = mat_scaled(cx, -1, mat_from(cx, 1, band.count, band.y)).data;
    for (int k = 0; k < outputs.count; k++) {
        int i = outputs.chosen[k];
        Panel *panel = figure_panel(
            figure, (Panel){outputs.names[i], {"lag (rows)", .whole = true}, {"correlation"}});
        figure_add(figure, panel, band);
        figure_add(figure, panel,
                   views_series(cx, (Series){MARK_STEMS, BLUE}, lags,
                                json_array_get(param_json(correlation, "values"), (size_t)i)));
    }
}

static void draw_hankel(Figure *figure, const Plotted *plotted) {
    const json_t *list = param_json(plotted->result, "hankel_singular_values");
    int count = (int)json_array_size(list), kept = MIN(count, param_int(plotted->result, "order"));
    const double *x = figure_steps(figure, count, 1, 1),
                 *y = views_numbers(figure->cx, list, count);
    figure_remark(figure, "States that the log supports stand clear of the rest.");
    Panel *panel = figure_panel(
        figure, (Panel){.x = {"state", .whole = true}, .y = {"singular value", .log = true}});
    figure_add(figure, panel, (Series){MARK_BARS, BLUE, "kept", kept, x, y});
    figure_add(figure, panel,
               (Series){MARK_BARS, GREY, "left out", count - kept, x + kept, y + kept});
}

static void draw_orders(Figure *figure, const Plotted *plotted) {
    const json_t *curve = views_member(plotted->result.json, "selection.curve");
    Series fits = views_series(figure->cx, (Series){MARK_LINE, BLUE}, views_member(curve, "order"),
                               views_member(curve, "fit"));
    Panel *panel = figure_panel(figure, (Panel){.x = {"order", .whole = true}, .y = {"fit (%)"}});
    figure_add(figure, panel, fits);
    fits.mark = MARK_DOTS;
    figure_add(figure, panel, fits);
    for (int i = 0; i < fits.count; i++)
        if (fits.x[i] == param_int(plotted->result, "order"))
            figure_add(figure, panel,
                       (Series){MARK_DOTS, VERMILION, "chosen", 1, fits.x + i, fits.y + i});
}

// The linear model

static bool is_linear(const Plotted *plotted) {
    return param_has(plotted->result, "poles") || param_has(plotted->result, "linearized");
}

static Systems read_systems(Figure *figure, const Plotted *plotted, int draws) {
    Params fit = plotted->result;
    if (param_has(fit, "linearized")) {
        fit = param_object(fit, "linearized");
        figure_remark(figure, "Of the linearised model.");
    }
    Plant plant = model_read_fit(fit);
    Params nothing = {figure->cx, NULL, json_object(), ""};
    return systems_of_plants(figure->cx, systems_draw_plants(figure, nothing, &plant, draws, 0),
                             &plant);
}

static Systems read_channels(Figure *figure, const Plotted *plotted, int outputs, int inputs) {
    Context *cx = figure->cx;
    Systems systems = read_systems(figure, plotted, DRAWS_FOR_BANDS);
    Choice to = {"outputs", systems.outputs, outputs}, from = {"inputs", systems.inputs, inputs};
    views_choose(figure, plotted, &to, &from);
    Matrix rows = systems_selector(cx, &to, &systems.outputs);
    Matrix columns = mat_transpose(cx, systems_selector(cx, &from, &systems.inputs));
    return systems_mix(cx, systems, rows, columns);
}

static void draw_poles(Figure *figure, const Plotted *plotted) {
    poles_draw(figure, read_systems(figure, plotted, DRAWS_FOR_POLES), "model", (Matrix){0});
}

static void draw_steps(Figure *figure, const Plotted *plotted) {
    figure_remark(figure, "The change in each output after an input rises by 1.");
    responses_draw_steps(figure, read_channels(figure, plotted, 6, 4));
}

static void draw_bode(Figure *figure, const Plotted *plotted) {
    responses_draw_bode(figure, read_channels(figure, plotted, 3, 2));
}

#define FIT_VIEW                                                                                   \
    { "fit", "Measured and simulated output", draw_fit, .takes_columns = true }

const View identify_views[] = {
    FIT_VIEW,
    {"residuals", "Autocorrelation of the residuals", draw_residuals,
     "diagnostics.residual_correlation", .takes_columns = true},
    {"step", "Step response", draw_steps, "model.inputs", is_linear, true},
    {"bode", "Bode diagram", draw_bode, "model.inputs", is_linear, true},
    {"poles", "Poles", draw_poles, .applies = is_linear},
    {"hankel", "Hankel singular values", draw_hankel, "hankel_singular_values"},
    {"order", "Fit to the held-out rows, by order", draw_orders, "selection.curve.order"},
    {0},
};

const View predict_views[] = {FIT_VIEW, {0}};
