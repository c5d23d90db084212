// The views of a planned experiment.
#include "api/control/model.h"
#include "api/plots/thin.h"
#include "api/plots/views.h"

static void draw_samples(Figure *figure, const Plotted *plotted) {
    static const struct {
        const char *path, *name;
        bool proved;
    } figures[] = {
        {"input.samples", "multisine"},
        {"samples", "white noise"},
        {"bounds.scalar", "scalar bound", true},
        {"bounds.ellipsoid", "ellipsoid bound", true},
        {"bounds.robust.samples", "robust control bound", true},
        {"bounds.certainty_equivalent.samples", "certainty equivalence bound", true},
    };
    const char **names = NEW_ARRAY(figure->cx, const char *, COUNT_OF(figures) + 1);
    double *x = NEW_ARRAY(figure->cx, double, COUNT_OF(figures));
    const double *y = figure_steps(figure, COUNT_OF(figures), 0, 1);
    Panel *panel =
        figure_panel(figure, (Panel){.x = {"samples", .log = true}, .y = {.names = names}});
    figure_remark(figure, "To meet the target %s with probability %g.",
                  param_text(plotted->result, "target"),
                  param_number(plotted->params, "confidence"));
    for (size_t i = 0, row = 0; i < COUNT_OF(figures); i++) {
        const json_t *samples = views_member(plotted->result.json, figures[i].path);
        if (!samples)
            continue;
        names[row] = figures[i].name;
        x[row] = json_number_value(samples);
        figure_add(figure, panel,
                   figures[i].proved
                       ? (Series){MARK_RINGS, VERMILION, "enough, by theory", 1, x + row, y + row}
                       : (Series){MARK_DOTS, BLUE, "needed, by simulation", 1, x + row, y + row});
        row++;
    }
    if (!names[0])
        names[0] = "out of reach";
}

static void draw_input(Figure *figure, const Plotted *plotted) {
    Params input = param_object(plotted->result, "input"),
           spectrum = param_object(input, "spectrum");
    Choice inputs = {"inputs", model_read(plotted->params, "model").inputs, 4};
    views_choose(figure, plotted, &inputs, NULL);
    Matrix signal = param_matrix(input, "signal", ANY_SIZE, ANY_SIZE);
    Panel *period = figure_panel(figure, (Panel){"One period", {"step", .whole = true}, {"input"}});
    Panel *sines =
        figure_panel(figure, (Panel){"Its sines", {"frequency (cycles per step)"}, {"amplitude"}});
    for (int k = 0; k < inputs.count; k++) {
        int j = inputs.chosen[k];
        Thinner *thinner = thin_new(figure, signal.rows);
        for (int t = 0; t < signal.rows; t++)
            thin_add(thinner, t, AT(signal, t, j));
        figure_add(figure, period,
                   thin_series(thinner, (Series){MARK_STAIRS, k % PALETTE_SIZE, inputs.names[j]}));
        figure_add(figure, sines,
                   views_series(figure->cx, (Series){MARK_STEMS, k % PALETTE_SIZE},
                                param_json(spectrum, "frequency"),
                                json_array_get(param_json(spectrum, "amplitude"), (size_t)j)));
    }
}

const View plan_views[] = {
    {"samples", "Samples needed", draw_samples},
    {"input", "The input to apply", draw_input, "input", .takes_columns = true},
    {0},
};
