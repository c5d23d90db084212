// The views of a job, a data set or a market. A job type that has no table of its own gets its
// result's `curve` and `dataset` drawn.
#pragma once

#include "api/params.h"
#include "api/plots/figure.h"

// What is plotted. A data set's `result` is {dataset: its id}, and a market's is its overview.
typedef struct {
    const char *type; // a job type, "dataset" or "market"
    const char *id;
    Params params, result;
    Params query; // may have `view` and `columns`; for a data set also `first` and `end`
} Plotted;

// A table of views has its default first, and ends with {0}.
typedef struct {
    const char *name;
    const char *summary; // the figure's title, unless `draw` sets another
    void (*draw)(Figure *figure, const Plotted *plotted);
    const char *needs;                       // optional: a dotted path in the result
    bool (*applies)(const Plotted *plotted); // optional
    bool takes_columns;
} View;

// [{name, summary}]
json_t *views_list(const Plotted *plotted);
Bytes views_draw(const Plotted *plotted, int width);

// For the views themselves

extern const View dataset_views[], simulate_views[], rollout_views[];
extern const View identify_views[], predict_views[], plan_views[];
extern const View loop_views[];
extern const View usual_views[], sweep_views[];
extern const View stable_matching_views[], matching_views[], market_views[];

// NULL if it is absent, null or an empty array.
json_t *views_member(const json_t *object, const char *dotted_path);
// The first `count` numbers of an array, with NaN for any other entry and past its end.
double *views_numbers(Context *cx, const json_t *array, int count);
// `style` through two arrays of numbers.
Series views_series(Context *cx, Series style, const json_t *x, const json_t *y);

// Some of a list of signals: those that `columns` names, or else the first few.
typedef struct {
    const char *noun;         // a plural
    const char *const *names; // NULL-terminated
    int few;

    int count, *chosen;
} Choice;

// Fills in the choices, and says in the caption what was left out. `second` may be NULL.
void views_choose(Figure *figure, const Plotted *plotted, Choice *first, Choice *second);
