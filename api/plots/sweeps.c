// The views of a sweep: its points, the best first.
#include "api/plots/curves.h"
#include "engine/matching/seats.h"

enum { SHOWN_POINTS = 24, SHOWN_CURVES = 5 };

typedef struct {
    bool lower_is_better;
    int count;
    const json_t **points;
} Ranking;

static Ranking rank_points(Figure *figure, const Plotted *plotted, int most) {
    Context *cx = figure->cx;
    bool lower_is_better = param_bool(plotted->params, "lower_is_better");
    const json_t *points = param_json(plotted->result, "points");
    int total = (int)json_array_size(points);
    double *merits = NEW_ARRAY(cx, double, total);
    for (int i = 0; i < total; i++) {
        const json_t *median = views_member(json_array_get(points, (size_t)i), "score.median");
        merits[i] = !median ? -INFINITY : json_number_value(median) * (lower_is_better ? -1 : 1);
    }
    const int *order = order_by_value(cx, merits, NULL, total);
    Ranking ranking = {lower_is_better, MIN(total, most), NEW_ARRAY(cx, const json_t *, most)};
    for (int i = 0; i < ranking.count; i++)
        ranking.points[i] = json_array_get(points, (size_t)order[i]);
    if (total > most)
        figure_remark(figure, "The best %d of %d points.", most, total);
    return ranking;
}

// The grid's values at a point, with or without their names.
static const char *point_label(Context *cx, const json_t *point, bool named) {
    Text label = {.cx = cx};
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(point, "params"), name, value) {
        text_printf(&label, "%s%s%s", label.size ? ", " : "", named ? name : "", named ? " " : "");
        if (json_is_string(value))
            text_put(&label, json_string_value(value));
        else
            json_write(&label, value, MATRICES_AS_ROWS);
    }
    return label.size ? label.data : "as given";
}

static const char *grid_names(Context *cx, const json_t *point) {
    Text names = {.cx = cx};
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(point, "params"), name, value)
        text_printf(&names, "%s%s", names.size ? ", " : "Rows: ", name);
    return names.data;
}

static const double *score_of(Context *cx, const json_t *point, const char *percentile) {
    const json_t *score = views_member(json_object_get(point, "score"), percentile);
    return arena_copy(cx, &(double){score ? json_number_value(score) : NAN}, 1, sizeof(double));
}

static void draw_scores(Figure *figure, const Plotted *plotted) {
    Context *cx = figure->cx;
    Ranking ranking = rank_points(figure, plotted, SHOWN_POINTS);
    const char **names = NEW_ARRAY(cx, const char *, ranking.count + 1);
    const char *score = arena_printf(cx, "%s (%s is better)", param_text(plotted->params, "score"),
                                     ranking.lower_is_better ? "lower" : "higher");
    Panel *panel =
        figure_panel(figure, (Panel){grid_names(cx, ranking.points[0]), {score}, {.names = names}});
    double least = INFINITY, most = 0;
    for (int i = 0; i < ranking.count; i++) {
        const json_t *point = ranking.points[i], *scores = json_object_get(point, "scores");
        int seeds = (int)json_array_size(scores);
        const double *y = figure_steps(figure, seeds + 1, i, 0),
                     *median = score_of(cx, point, "median");
        names[i] = point_label(cx, point, false);
        figure_add(figure, panel,
                   (Series){MARK_RANGE, BLUE, "10th to 90th percentile", 1,
                            score_of(cx, point, "p10"), y, score_of(cx, point, "p90")});
        figure_add(
            figure, panel,
            (Series){MARK_CLOUD, BLACK, "one seed", seeds, views_numbers(cx, scores, seeds), y});
        figure_add(figure, panel, (Series){MARK_DOTS, BLUE, "median", 1, median, y});
        least = fmin(least, *median);
        most = fmax(most, *median);
    }
    panel->x.log = ranking.lower_is_better && least > 0 && most > 100 * least;
}

// The first band of each point's curve.
static void draw_curves(Figure *figure, const Plotted *plotted) {
    Ranking ranking = rank_points(figure, plotted, SHOWN_CURVES);
    Panel *panel = NULL;
    for (int i = 0; i < ranking.count; i++) {
        json_t *curve = views_member(ranking.points[i], "curve");
        void *second = json_object_iter_next(curve, json_object_iter(curve));
        if (!second)
            continue;
        panel = panel ? panel : curves_panel(figure, curve, json_object_iter_key(second));
        curves_add(figure, panel, curve, json_object_iter_value(second),
                   (Series){.colour = i, point_label(figure->cx, ranking.points[i], true)});
    }
    if (panel)
        curves_choose_scales(panel);
}

static bool has_curves(const Plotted *plotted) {
    const json_t *points = param_json(plotted->result, "points");
    const json_t *best = views_member(plotted->result.json, "best");
    return best && views_member(json_array_get(points, (size_t)json_integer_value(best)), "curve");
}

const View sweep_views[] = {
    {"scores", "Scores over the grid", draw_scores, "points"},
    {"curves", "Median learning curves", draw_curves, "points", has_curves},
    {0},
};
