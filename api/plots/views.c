#include "api/plots/views.h"

#include <string.h>

enum { MOST_VIEWS = 15, MOST_COLUMNS = 16 };

static const struct {
    const char *type;
    const View *views;
} tables[] = {
    {"dataset", dataset_views},   {"market", market_views},
    {"identify", identify_views}, {"predict", predict_views},
    {"plan", plan_views},         {"lqr", loop_views},
    {"riccati", loop_views},      {"evaluate", loop_views},
    {"simulate", simulate_views}, {"rollout", rollout_views},
    {"sweep", sweep_views},       {"stable_matching", stable_matching_views},
    {"matching", matching_views},
};

// NULL-terminated.
static const View **views_of(const Plotted *plotted) {
    const View *table = usual_views,
               **found = NEW_ARRAY(plotted->result.cx, const View *, MOST_VIEWS + 1);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (strcmp(tables[i].type, plotted->type) == 0)
            table = tables[i].views;
    for (const View **end = found, *view = table; view->name; view++)
        if ((!view->needs || views_member(plotted->result.json, view->needs)) &&
            (!view->applies || view->applies(plotted)))
            *end++ = view;
    return found;
}

json_t *views_list(const Plotted *plotted) {
    json_t *list = json_array();
    for (const View **view = views_of(plotted); *view; view++)
        json_array_append(list, JSON_OF({"name", json_string((*view)->name)},
                                        {"summary", json_string((*view)->summary)}));
    return list;
}

Bytes views_draw(const Plotted *plotted, int width) {
    Params query = plotted->query;
    const View **views = views_of(plotted);
    if (!*views)
        fail(query.cx, "nothing_to_plot", "This %s has nothing to plot.", plotted->type);
    const char *names[MOST_VIEWS + 1] = {0};
    for (int i = 0; views[i]; i++)
        names[i] = views[i]->name;
    const View *view = views[param_has(query, "view") ? param_choice(query, "view", names) : 0];
    if (param_has(query, "columns") && !view->takes_columns)
        param_fail(query, "columns", "does not apply to the view %s. Leave it out.", view->name);
    Figure figure = {query.cx, width, view->summary};
    view->draw(&figure, plotted);
    return figure_svg(&figure);
}

json_t *views_member(const json_t *object, const char *dotted_path) {
    size_t length = strcspn(dotted_path, ".");
    json_t *member = json_object_getn(object, dotted_path, length);
    if (dotted_path[length])
        return views_member(member, dotted_path + length + 1);
    bool empty = json_is_null(member) || (json_is_array(member) && json_array_size(member) == 0);
    return empty ? NULL : member;
}

double *views_numbers(Context *cx, const json_t *array, int count) {
    double *numbers = NEW_ARRAY(cx, double, count);
    for (int i = 0; i < count; i++) {
        const json_t *entry = json_array_get(array, (size_t)i);
        numbers[i] = json_is_number(entry) ? json_number_value(entry) : NAN;
    }
    return numbers;
}

Series views_series(Context *cx, Series style, const json_t *x, const json_t *y) {
    style.count = (int)json_array_size(x);
    style.x = views_numbers(cx, x, style.count);
    style.y = views_numbers(cx, y, style.count);
    return style;
}

// Choosing signals

typedef struct {
    Choice *choice;
    int index;
    size_t length;
} Found;

// A name may itself hold commas, so the longest that fits is meant.
static Found find_longest(Choice *choice, const char *list, Found found) {
    for (int i = 0; choice && choice->names[i]; i++) {
        size_t length = strlen(choice->names[i]);
        if (length > found.length && strncmp(list, choice->names[i], length) == 0 &&
            strchr(",", list[length]))
            found = (Found){choice, i, length};
    }
    return found;
}

static void read_columns(Params query, Choice *first, Choice *second) {
    int count = 0;
    for (const char *list = param_text(query, "columns"); *list; list += *list == ',') {
        Found found = find_longest(second, list, find_longest(first, list, (Found){0}));
        if (!found.choice) {
            const char *word = arena_printf(query.cx, "%.*s", (int)strcspn(list, ","), list);
            param_fail(query, "columns", "names \"%s\", which this plot does not have.%s", word,
                       text_suggestion(query.cx, word, first->names));
        }
        if (++count > MOST_COLUMNS)
            param_fail(query, "columns", "may name at most %d.", MOST_COLUMNS);
        found.choice->chosen[found.choice->count++] = found.index;
        list += found.length;
    }
}

static void choose_first_few(Figure *figure, Choice *choice) {
    if (!choice || choice->count > 0)
        return;
    int total = 0;
    for (; choice->names[total]; total++)
        if (total < choice->few)
            choice->chosen[choice->count++] = total;
    if (total > choice->count)
        figure_remark(figure, "The first %d of %d %s.", choice->count, total, choice->noun);
}

void views_choose(Figure *figure, const Plotted *plotted, Choice *first, Choice *second) {
    first->chosen = NEW_ARRAY(figure->cx, int, MOST_COLUMNS);
    if (second)
        second->chosen = NEW_ARRAY(figure->cx, int, MOST_COLUMNS);
    if (param_has(plotted->query, "columns"))
        read_columns(plotted->query, first, second);
    choose_first_few(figure, first);
    choose_first_few(figure, second);
}
