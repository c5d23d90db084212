#include "engine/identify/candidates.h"

#include "engine/core/linalg.h"
#include "engine/core/pool.h"
#include "engine/identify/poles.h"

#include <inttypes.h>
#include <math.h>

static const int usual_horizons[MAX_HORIZONS] = {5, 10, 15, 20, 30};
static const int usual_orders[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 20, 24, 30};

enum {
    ALWAYS_TRIED_ORDER = 8,
    WINDOWS_PER_VALUE = 4, // for each value in a window's past
    SEARCHED_WINDOW_VALUES = 600,
    NUCLEAR_HANKEL_ROWS = 90,
};

#define EXACT_BELOW 1e-7 // errors that small are all as good as none
#define MOST_GROWTH 1e8  // of a free run along a stretch, past which it cannot be fitted
#define INSTABILITY_MARGIN 1.5

// Horizons

int candidates_horizons(Context *cx, const Workbench *bench, int *horizons) {
    const OutputSettings *settings = bench->settings;
    int columns = log_columns(&bench->whole), count = 0;
    int shortest = outputs_shortest_horizon(settings->order, bench->whole.outputs);
    const int64_t *histories = log_count_histories(cx, &bench->training, 2 * MAX_HORIZON + 2);
    for (int i = 0; i < MAX_HORIZONS && settings->horizon == 0; i++) {
        int s = usual_horizons[i];
        bool affordable =
            2 * s * columns <= SEARCHED_WINDOW_VALUES &&
            (settings->method != NUCLEAR ||
             s * MIN(bench->whole.outputs, bench->whole.inputs) <= NUCLEAR_HANKEL_ROWS);
        if (s >= shortest && affordable && histories[2 * s - 1] >= WINDOWS_PER_VALUE * s * columns)
            horizons[count++] = s;
    }
    if (count > 0 && settings->method == NUCLEAR) { // its penalty does the work of a short horizon
        horizons[0] = horizons[count - 1];
        return 1;
    }
    if (count > 0)
        return count;

    // A log too short or too wide for the usual horizons gets the longest that leaves any windows
    // over.
    if (settings->horizon > 0)
        shortest = settings->horizon;
    for (int s = settings->horizon ? shortest : MAX(shortest, usual_horizons[0]); s >= shortest;
         s--)
        if (2 * s * columns <= MAX_WINDOW_VALUES && histories[2 * s - 1] > 2 * s * columns) {
            horizons[0] = s;
            return 1;
        }
    fail(cx, ERROR_NOT_IDENTIFIABLE,
         "The log is too short: a horizon of %d needs more than %d windows of %d unbroken rows in "
         "its "
         "first three quarters, and there are %" PRId64 ". Record more rows, lower `order` or "
         "`horizon`, or use the method arx.",
         shortest, 2 * shortest * columns, 2 * shortest, histories[2 * shortest - 1]);
}

// Building one candidate

static void find_subspaces(Context *cx, const Workbench *bench, const Log *log, int horizon,
                           const Subspace *subspaces, Nuclear *nuclear) {
    Compression compression = compress(cx, log, horizon, bench->settings->offset);
    if (subspaces[NUCLEAR].observability.data) {
        Nuclear found = nuclear_fit(cx, &compression, bench->penalty);
        subspace_of_hankel(cx, found.hankel, &subspaces[NUCLEAR]);
        if (nuclear)
            *nuclear = found;
        return;
    }
    Decision feedthrough = bench->settings->feedthrough;
    subspace_find(cx, &compression, bench->by_prediction,
                  feedthrough == YES || (feedthrough == DECIDE && !bench->by_prediction),
                  subspaces);
}

Subspace candidates_subspace(Context *cx, const Workbench *bench, const Log *log, Recipe recipe,
                             Nuclear *nuclear) {
    Subspace subspaces[SUBSPACE_METHODS] = {0};
    subspaces[recipe.method] = subspace_new(cx, log->outputs, recipe.horizon);
    find_subspaces(cx, bench, log, recipe.horizon, subspaces, nuclear);
    return subspaces[recipe.method];
}

Freedom candidates_freedom(const Workbench *bench, bool feedthrough) {
    return (Freedom){.outputs = bench->by_prediction,
                     .inputs = true,
                     .feedthrough = feedthrough,
                     .offset = bench->settings->offset};
}

static int longest_stretch(const Chunk *chunk) {
    int longest = 0;
    for (int t = 0; t < chunk->values.rows; t++)
        longest = MAX(longest, chunk->history[t]);
    return longest;
}

bool candidates_build(Context *cx, const Workbench *bench, const Subspace *subspace, Recipe recipe,
                      const Log *log, Filter *filter) {
    *filter = subspace_realize(cx, subspace, recipe.order, log->inputs);
    if (recipe.keeps_poles) {
        double radius = linalg_spectral_radius(cx, filter->A);
        if (radius <= 1 || pow(radius, longest_stretch(&bench->rows)) > MOST_GROWTH)
            return false;
    } else {
        poles_reflect(cx, &filter->A);
    }
    *filter = refine_linear(cx, filter, candidates_freedom(bench, recipe.feedthrough), log);
    return true;
}

// Scoring

double *candidates_errors(Context *cx, const Workbench *bench, const Filter *filter, int first,
                          int known) {
    const Chunk *rows = &bench->rows;
    double *relative = NEW_ARRAY(cx, double, filter->C.rows);
    ArenaMark mark = arena_mark(cx);
    Matrix errors = filter_errors(cx, filter, rows, known);
    for (int i = 0; i < errors.cols; i++) {
        double count = 0, sum = 0, squares = 0, error_squares = 0;
        for (int t = first; t < errors.rows; t++) {
            if (!rows->complete[t])
                continue;
            count++;
            sum += AT(rows->values, t, i);
            squares += AT(rows->values, t, i) * AT(rows->values, t, i);
            error_squares += AT(errors, t, i) * AT(errors, t, i);
        }
        relative[i] = sqrt(error_squares / (squares - sum * sum / count));
    }
    arena_release(cx, mark);
    return relative;
}

double candidates_error(Context *cx, const Workbench *bench, const Filter *filter, int first,
                        int known) {
    const double *errors = candidates_errors(cx, bench, filter, first, known);
    double mean = 0;
    for (int i = 0; i < filter->C.rows; i++)
        mean += errors[i] / filter->C.rows;
    return isfinite(mean) ? fmax(mean, EXACT_BELOW) : INFINITY;
}

double candidates_margin(const Workbench *bench, int more_parameters) {
    double rows = (double)bench->excerpt.rows;
    if (bench->by_prediction) // Schwarz's criterion, as these errors are white
        return exp(more_parameters * log(rows) / (2 * rows * bench->whole.outputs));
    return 1 + 0.05 * fmin(1, sqrt(1000 / rows));
}

// Choosing

typedef struct {
    const Workbench *bench;
    int horizons[MAX_HORIZONS];
    Subspace subspaces[MAX_HORIZONS][SUBSPACE_METHODS];
    int count;
    Recipe recipes[MAX_HORIZONS * SUBSPACE_METHODS];
    const Subspace *sources[MAX_HORIZONS * SUBSPACE_METHODS];
} Contest;

static void prepare_horizon(Context *cx, size_t index, void *argument) {
    const Contest *contest = argument;
    find_subspaces(cx, contest->bench, &contest->bench->training, contest->horizons[index],
                   contest->subspaces[index], NULL);
}

typedef struct {
    const Workbench *bench;
    const Subspace *subspace;
    Recipe recipe;
} Entry;

static void score_entry(Context *cx, void *argument) {
    Entry *entry = argument;
    const Workbench *bench = entry->bench;
    Filter filter;
    if (candidates_build(cx, bench, entry->subspace, entry->recipe, &bench->training, &filter))
        entry->recipe.error = candidates_error(cx, bench, &filter, 0, (int)bench->training.rows);
}

static Recipe scored(Context *cx, const Workbench *bench, const Subspace *subspace, Recipe recipe) {
    Entry entry = {bench, subspace, recipe};
    entry.recipe.error = INFINITY;
    context_attempt(cx, score_entry, &entry);
    return entry.recipe;
}

// A pole outside the circle is usually an accident, so it stays only if the log clearly wants it.
static void score_recipe(Context *cx, size_t index, void *argument) {
    Contest *contest = argument;
    const Workbench *bench = contest->bench;
    Recipe *recipe = &contest->recipes[index];
    recipe->error = INFINITY;
    if (recipe->order > bench->whole.outputs * (recipe->horizon - 1))
        return;
    recipe->keeps_poles = false;
    *recipe = scored(cx, bench, contest->sources[index], *recipe);
    if (bench->by_prediction) // these are the predictor's poles, and not the plant's
        return;
    Recipe unstable = *recipe;
    unstable.keeps_poles = true;
    unstable = scored(cx, bench, contest->sources[index], unstable);
    if (unstable.error * INSTABILITY_MARGIN < recipe->error)
        *recipe = unstable;
}

static void open_contest(Context *cx, Contest *contest) {
    const Workbench *bench = contest->bench;
    SubspaceMethod wanted = bench->settings->method;
    Decision feedthrough = bench->settings->feedthrough;
    int horizons = candidates_horizons(cx, bench, contest->horizons);
    for (int i = 0; i < horizons; i++)
        for (SubspaceMethod method = 0; method < SUBSPACE_METHODS; method++) {
            if (wanted == SUBSPACE_METHODS ? method == NUCLEAR : method != wanted)
                continue;
            contest->subspaces[i][method] =
                subspace_new(cx, bench->whole.outputs, contest->horizons[i]);
            contest->sources[contest->count] = &contest->subspaces[i][method];
            contest->recipes[contest->count++] =
                (Recipe){method, contest->horizons[i],
                         .feedthrough = feedthrough == YES ||
                                        (feedthrough == DECIDE && !bench->by_prediction)};
        }
    parallel_for(cx, horizons, prepare_horizon, contest);
}

// The position of the best recipe of that order.
static int try_order(Context *cx, Contest *contest, int order, Selection *selection) {
    for (int i = 0; i < contest->count; i++)
        contest->recipes[i].order = order;
    parallel_for(cx, contest->count, score_recipe, contest);
    int best = 0;
    for (int i = 0; i < contest->count; i++) {
        selection->candidates += isfinite(contest->recipes[i].error);
        if (contest->recipes[i].error < contest->recipes[best].error)
            best = i;
    }
    return best;
}

// The first of the orders tried that no later one beats by its margin.
static int lowest_good_order(const Workbench *bench, const Selection *selection) {
    int per_state = bench->whole.outputs + log_columns(&bench->whole), chosen = 0;
    for (int i = 1; i < selection->count; i++) {
        int more = per_state * (selection->orders[i] - selection->orders[chosen]);
        if (selection->errors[i] * candidates_margin(bench, more) < selection->errors[chosen])
            i = ++chosen;
    }
    return chosen;
}

Recipe candidates_choose(Context *cx, const Workbench *bench, Selection *selection) {
    Contest *contest = NEW(cx, Contest);
    contest->bench = bench;
    open_contest(cx, contest);
    int given = bench->settings->order, orders = given ? 1 : COUNT_OF(usual_orders), chosen = 0;
    Recipe winners[COUNT_OF(usual_orders)] = {0};
    const Subspace *sources[COUNT_OF(usual_orders)] = {0};
    *selection = (Selection){.orders = NEW_ARRAY(cx, int, orders),
                             .errors = NEW_ARRAY(cx, double, orders),
                             .feedback = selection->feedback};
    for (int i = 0; i < orders; i++) {
        int order = given ? given : usual_orders[i];
        if (!given && order > MAX(ALWAYS_TRIED_ORDER, 3 * usual_orders[chosen] / 2 + 2))
            break;
        int best = try_order(cx, contest, order, selection);
        winners[i] = contest->recipes[best];
        sources[i] = contest->sources[best];
        selection->orders[i] = order;
        selection->errors[selection->count++] = winners[i].error;
        chosen = lowest_good_order(bench, selection);
        context_progress(cx, 0.6 * order / (order + 4.0));
    }
    Recipe recipe = winners[chosen];
    if (!isfinite(recipe.error))
        fail(cx, ERROR_NOT_IDENTIFIABLE,
             "No model could be fitted. Check that the outputs vary throughout the log, or use the "
             "method arx.");
    if (recipe.feedthrough && bench->settings->feedthrough == DECIDE) {
        Recipe plain = recipe;
        plain.feedthrough = false;
        plain = scored(cx, bench, sources[chosen], plain);
        if (plain.error <= recipe.error * sqrt(candidates_margin(bench, 0)))
            return plain;
    }
    return recipe;
}
