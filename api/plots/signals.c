// The views of data sets, simulations and rollouts.
#include "api/plots/signals.h"

#include "api/control/model.h"
#include "api/plots/thin.h"

#include <string.h>
#include <strings.h>

enum { CHUNK_VALUES = 1 << 17, SHOWN_COLUMNS = 8, SHOWN_RUNS = 5, NO_CLOCK = -1 };

// Some rows and columns of a data set.
typedef struct {
    const Host *host;
    Dataset dataset;
    int64_t first, end;
    int count;
    const int *columns;
    int clock;      // the column of times; without one, x counts rows
    int64_t origin; // from this one
} Excerpt;

// One for each column. NULL if the clock ever fails to advance.
static Thinner **thin_excerpt(const Figure *figure, const Excerpt *excerpt) {
    Context *cx = figure->cx;
    Thinner **thinners = NEW_ARRAY(cx, Thinner *, excerpt->count);
    for (int j = 0; j < excerpt->count; j++)
        thinners[j] = thin_new(figure, excerpt->end - excerpt->first);
    int width = excerpt->dataset.columns;
    Matrix buffer = mat_uninitialized(cx, CHUNK_VALUES / width + 1, width);
    double latest = -INFINITY;
    for (int64_t at = excerpt->first; at < excerpt->end; at += buffer.rows) {
        Matrix rows = mat_rows(buffer, 0, (int)MIN(buffer.rows, excerpt->end - at));
        context_poll(cx);
        ArenaMark mark = arena_mark(cx);
        excerpt->host->dataset_read(cx, excerpt->host, &excerpt->dataset, at, rows);
        arena_release(cx, mark);
        for (int i = 0; i < rows.rows; i++) {
            double x = excerpt->clock == NO_CLOCK ? (double)(at + i - excerpt->origin)
                                                  : AT(rows, i, excerpt->clock);
            if (!(x >= latest))
                return NULL;
            latest = x;
            for (int j = 0; j < excerpt->count; j++)
                thin_add(thinners[j], x, AT(rows, i, excerpt->columns[j]));
        }
    }
    return thinners;
}

// Data sets

static const char *described(const Dataset *dataset, const char *member, int column) {
    const json_t *list = json_object_get(dataset->description, member);
    const char *text = json_string_value(json_array_get(list, (size_t)column));
    return text ? text : "";
}

static const char *with_unit(Context *cx, const Dataset *dataset, int column) {
    const char *kind = described(dataset, "kinds", column), *name = dataset->names[column];
    const char *unit = strcmp(kind, "time") == 0   ? "seconds"
                       : strcmp(kind, "text") == 0 ? "label number"
                                                   : described(dataset, "units", column);
    return !*unit ? name : arena_printf(cx, strchr("([", *unit) ? "%s %s" : "%s (%s)", name, unit);
}

// A column of timestamps, or one with a name such as "t", "Time (s)" or "time_ms".
static int find_clock(const Dataset *dataset) {
    static const char *const words[] = {"t", "time", "timestamp", "seconds", "step"};
    for (int j = 0; j < dataset->columns && dataset->columns > 1; j++) {
        size_t length = strcspn(dataset->names[j], " _([/");
        bool named = false;
        for (size_t i = 0; i < COUNT_OF(words); i++)
            named |= length == strlen(words[i]) && (length > 1 || !dataset->names[j][1]) &&
                     strncasecmp(dataset->names[j], words[i], length) == 0;
        if ((named && j == 0) || strcmp(described(dataset, "kinds", j), "time") == 0)
            return j;
    }
    return NO_CLOCK;
}

static void read_rows(Params query, Excerpt *excerpt) {
    excerpt->first = param_int64_or(query, "first", 0);
    excerpt->end = excerpt->dataset.rows;
    if (param_has(query, "end"))
        excerpt->end = MIN(excerpt->end, param_int64(query, "end"));
    if (excerpt->first >= excerpt->end)
        param_fail(query, "first", "must be below `end` and the data set's %lld rows.",
                   (long long)excerpt->dataset.rows);
}

// Chooses among all the columns, or by default among those that are not the clock.
static void choose_columns(Figure *figure, const Plotted *plotted, Excerpt *excerpt) {
    const Dataset *dataset = &excerpt->dataset;
    int hidden = param_has(plotted->query, "columns") ? NO_CLOCK : excerpt->clock;
    const char **names = NEW_ARRAY(figure->cx, const char *, dataset->columns + 1);
    for (int j = 0, count = 0; j < dataset->columns; j++)
        if (j != hidden)
            names[count++] = dataset->names[j];
    Choice choice = {"signals", names, SHOWN_COLUMNS};
    views_choose(figure, plotted, &choice, NULL);
    for (int k = 0; k < choice.count && hidden != NO_CLOCK; k++)
        choice.chosen[k] += choice.chosen[k] >= hidden;
    excerpt->count = choice.count;
    excerpt->columns = choice.chosen;
}

void signals_draw_dataset(Figure *figure, const Plotted *plotted) {
    Excerpt excerpt = {plotted->result.host, param_dataset(plotted->result, "dataset")};
    const Dataset *dataset = &excerpt.dataset;
    read_rows(plotted->query, &excerpt);
    excerpt.clock = find_clock(dataset);
    figure_remark(figure, "%lld rows.", (long long)(excerpt.end - excerpt.first));
    choose_columns(figure, plotted, &excerpt);
    Thinner **thinners = thin_excerpt(figure, &excerpt);
    if (!thinners) {
        figure_remark(figure, "They are not in the order of %s.", dataset->names[excerpt.clock]);
        excerpt.clock = NO_CLOCK;
        thinners = thin_excerpt(figure, &excerpt);
    }
    Axis x = {"row", .whole = true};
    if (excerpt.clock != NO_CLOCK)
        x = (Axis){with_unit(figure->cx, dataset, excerpt.clock)};
    for (int k = 0; k < excerpt.count; k++) {
        Panel panel = {with_unit(figure->cx, dataset, excerpt.columns[k]), x};
        figure_add(figure, figure_panel(figure, panel),
                   thin_series(thinners[k], (Series){MARK_LINE, BLUE}));
    }
}

const View dataset_views[] = {
    {"signals", "Signals", signals_draw_dataset, .takes_columns = true},
    {0},
};

// Simulations. The data set's columns are the trajectory, x, u and y.

static void draw_trajectories(Figure *figure, const Plotted *plotted) {
    Plant plant = model_read(plotted->params, "model");
    int n = plant.model.A.rows, p = plant.model.B.cols;
    int runs = param_int(plotted->params, "trajectories"), shown = MIN(runs, SHOWN_RUNS);
    if (shown < runs)
        figure_remark(figure, "The first %d of %d trajectories.", shown, runs);
    Choice measured = {"measurements", model_measurement_names(&plant), 5};
    Choice inputs = {"inputs", plant.inputs, 3};
    views_choose(figure, plotted, &measured, &inputs);

    int count = measured.count + inputs.count, *columns = NEW_ARRAY(figure->cx, int, count);
    for (int k = 0; k < count; k++) {
        bool is_input = k >= measured.count;
        int index = is_input ? inputs.chosen[k - measured.count] : measured.chosen[k];
        columns[k] = 1 + index + (is_input ? n : model_has_outputs(&plant.model) ? n + p : 0);
        const char *name = (is_input ? inputs : measured).names[index];
        figure_panel(figure, (Panel){name, {"step", .whole = true}});
    }
    Excerpt excerpt = {plotted->result.host, param_dataset(plotted->result, "dataset"),
                       .count = count, columns, NO_CLOCK};
    for (int run = shown - 1; run >= 0; run--) {
        excerpt.origin = excerpt.first = run * (excerpt.dataset.rows / runs);
        excerpt.end = excerpt.first + excerpt.dataset.rows / runs;
        Thinner **thinners = thin_excerpt(figure, &excerpt);
        Panel *panel = figure->panels;
        for (int k = 0; k < count; k++, panel = panel->next)
            figure_add(figure, panel,
                       thin_series(thinners[k],
                                   (Series){k < measured.count ? MARK_LINE : MARK_STAIRS, run}));
    }
}

const View simulate_views[] = {
    {"trajectories", "Simulated trajectories", draw_trajectories, .takes_columns = true},
    {0},
};

// Rollouts

// `steps` is a list of numbers, or of rows from which to take one column.
static Series thin_steps(const Figure *figure, const json_t *steps, int column, Series style) {
    Thinner *thinner = thin_new(figure, (int64_t)json_array_size(steps));
    size_t step;
    const json_t *entry;
    json_array_foreach (steps, step, entry) {
        const json_t *value = json_is_array(entry) ? json_array_get(entry, (size_t)column) : entry;
        thin_add(thinner, (double)step + 1, json_is_number(value) ? json_number_value(value) : NAN);
    }
    return thin_series(thinner, style);
}

// Named as in the episode's data set.
static Choice numbered_columns(Context *cx, const char *noun, const json_t *steps, char letter,
                               int few) {
    int count = (int)json_array_size(json_array_get(steps, 0));
    return (Choice){noun, model_numbered_names(cx, letter, count), few};
}

static void draw_episode(Figure *figure, const Plotted *plotted) {
    Params result = plotted->result;
    const Axis steps = {"step", .whole = true};
    figure_remark(figure, "A return of %.6g in %d steps.",
                  json_number_value(views_member(result.json, "return")),
                  param_int(result, "steps"));
    const json_t *tables[] = {param_json(result, "observations"), param_json(result, "actions")};
    Choice choices[] = {numbered_columns(figure->cx, "observations", tables[0], 'x', 4),
                        numbered_columns(figure->cx, "actions", tables[1], 'u', 2)};
    views_choose(figure, plotted, &choices[0], &choices[1]);
    for (int acts = 0; acts < 2; acts++)
        for (int k = 0; k < choices[acts].count; k++) {
            int column = choices[acts].chosen[k];
            Series style = acts ? (Series){MARK_STAIRS, ORANGE, "action"}
                                : (Series){MARK_LINE, BLUE, "observation"};
            figure_add(figure, figure_panel(figure, (Panel){choices[acts].names[column], steps}),
                       thin_steps(figure, tables[acts], column, style));
        }
    figure_add(figure, figure_panel(figure, (Panel){"reward", steps}),
               thin_steps(figure, param_json(result, "rewards"), 0, (Series){MARK_LINE, GREEN}));
}

const View rollout_views[] = {
    {"episode", "The episode", draw_episode, "rewards", .takes_columns = true},
    {0},
};
