// Learning and regret curves, for any job type that has one.
#include "api/plots/curves.h"

#include "api/plots/signals.h"

#include <string.h>

enum { FEW_POINTS = 12 };

#define WIDE_RANGE 30.0 // the ratio from which a logarithmic axis helps

static const char *in_words(Context *cx, const char *name) {
    char *words = arena_printf(cx, "%s", name);
    for (char *mark = words; (mark = strchr(mark, '_'));)
        *mark = ' ';
    return words;
}

Panel *curves_panel(Figure *figure, const json_t *curve, const char *label) {
    const char *x = json_object_iter_key(json_object_iter((json_t *)curve));
    return figure_panel(figure, (Panel){.x = {in_words(figure->cx, x), .whole = true},
                                        .y = {in_words(figure->cx, label)}});
}

void curves_add(Figure *figure, Panel *panel, const json_t *curve, const json_t *values,
                Series style) {
    Context *cx = figure->cx;
    const json_t *x = json_object_iter_value(json_object_iter((json_t *)curve));
    if (json_is_object(values)) {
        Series band = {MARK_BAND, style.colour, "10th to 90th percentile"};
        band = views_series(cx, band, x, json_object_get(values, "p10"));
        band.z = views_numbers(cx, json_object_get(values, "p90"), band.count);
        if (memcmp(band.y, band.z, (size_t)band.count * sizeof *band.y) != 0)
            figure_add(figure, panel, band);
        values = json_object_get(values, "median");
        style.label = style.label ? style.label : "median";
    }
    Series line = views_series(cx, (Series){MARK_LINE, style.colour, style.label}, x, values);
    figure_add(figure, panel, line);
    if (line.count <= FEW_POINTS)
        figure_add(figure, panel,
                   (Series){MARK_DOTS, line.colour, NULL, line.count, line.x, line.y});
}

// The x axis if the points were spaced that way. The y axis if it spans decades, and falls or goes
// with such an x: a power law is then a straight line.
void curves_choose_scales(Panel *panel) {
    double low = INFINITY, high = 0;
    bool falls = false;
    for (const Series *line = panel->series; line; line = line->next) {
        if (line->mark != MARK_LINE || line->count == 0)
            continue;
        int last = line->count - 1;
        panel->x.log = line->x[0] > 0 && line->x[last] > WIDE_RANGE * line->x[0] &&
                       line->x[last / 2] < 0.2 * line->x[last];
        for (int i = 0; i <= last; i++) {
            low = fmin(low, line->y[i] == 0 ? NAN : line->y[i]);
            high = fmax(high, line->y[i]);
        }
        falls |= line->y[last] < high / WIDE_RANGE;
    }
    panel->y.log = low > 0 && high > WIDE_RANGE * low && (falls || panel->x.log);
}

// The result's optimal_NAME, or the request's target_NAME.
static void add_level(Figure *figure, Panel *panel, const json_t *owner, const char *prefix,
                      const char *name) {
    const char *member = arena_printf(figure->cx, "%s_%s", prefix, name);
    const json_t *level = json_object_get(owner, member);
    if (json_is_number(level))
        figure_add(figure, panel,
                   (Series){MARK_LEVEL, BLACK, in_words(figure->cx, member), 1,
                            .y = figure_steps(figure, 1, json_number_value(level), 0)});
}

static void draw_curve(Figure *figure, const Plotted *plotted) {
    json_t *curve = param_json(plotted->result, "curve"), *values;
    const char *name, *x = json_object_iter_key(json_object_iter(curve));
    json_object_foreach (curve, name, values) {
        // These two only count along with the x axis.
        if (name == x || json_is_null(values) || strcmp(name, "episodes") == 0 ||
            strcmp(name, "iteration") == 0)
            continue;
        Panel *panel = curves_panel(figure, curve, name);
        const json_t *first = json_array_get(values, 0);
        if (!json_is_array(first) && !json_is_object(first))
            curves_add(figure, panel, curve, values, (Series){.colour = BLUE});
        else
            for (int i = 0; i < (int)MIN(json_array_size(values), PALETTE_SIZE); i++)
                curves_add(figure, panel, curve, json_array_get(values, (size_t)i),
                           (Series){.colour = i, arena_printf(figure->cx, "number %d", i)});
        curves_choose_scales(panel);
        add_level(figure, panel, plotted->result.json, "optimal", name);
        add_level(figure, panel, plotted->params.json, "target", name);
    }
}

const View usual_views[] = {
    {"curve", "Learning curve", draw_curve, "curve"},
    {"signals", "Signals", signals_draw_dataset, "dataset", .takes_columns = true},
    {0},
};
