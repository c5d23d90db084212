#include "engine/identify/contest.h"

#include "engine/core/pool.h"

#include <math.h>

static const int usual_orders[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 20, 24, 30};

enum { ALWAYS_TRIED_ORDER = 8, POLISHED_ORDERS = 4, MAX_RECIPES = MAX_HORIZONS * SUBSPACE_METHODS };

// A pole outside the circle is usually an accident. It stays if that lowers the error by this
// factor.
#define INSTABILITY_MARGIN 1.5
// The same for a feedthrough that no test found, which may be standing in for a delay or a fast
// pole.
#define FEEDTHROUGH_MARGIN 1.3
#define UNEXPLAINED_ABOVE 0.7 // relative error

typedef struct {
    const Workbench *bench;
    const Subspace *subspace;
    Recipe recipe;
    Filter filter; // lives as long as the context that scored it
} Entry;

typedef struct {
    const Workbench *bench;
    int horizons[MAX_HORIZONS];
    Subspace subspaces[MAX_HORIZONS][SUBSPACE_METHODS];
    int count;
    Entry entries[MAX_RECIPES];            // of the order being tried
    Entry winners[COUNT_OF(usual_orders)]; // of each order
    int chosen;
} Contest;

// The factor by which a more complex model must lower the error to be preferred.
static double margin(const Workbench *bench, int more_parameters) {
    double rows = (double)bench->excerpt.rows;
    if (bench->by_prediction) // Schwarz's criterion, as these errors are white
        return exp(more_parameters * log(rows) / (2 * rows * bench->whole.outputs));
    return 1 + 0.05 * fmin(1, sqrt(1000 / rows));
}

static void score_entry(Context *cx, void *argument) {
    Entry *entry = argument;
    const Workbench *bench = entry->bench;
    if (candidates_build(cx, bench, entry->subspace, entry->recipe, &bench->training,
                         &entry->filter))
        entry->recipe.error =
            candidates_error(cx, bench, &entry->filter, 0, (int)bench->training.rows);
}

static Entry scored(Context *cx, Entry entry) {
    entry.recipe.error = INFINITY;
    if (entry.recipe.order <= entry.bench->whole.outputs * (entry.recipe.horizon - 1))
        context_attempt(cx, score_entry, &entry);
    return entry;
}

static void prepare_horizon(Context *cx, size_t index, void *argument) {
    const Contest *contest = argument;
    candidates_subspaces(cx, contest->bench, &contest->bench->training, contest->horizons[index],
                         contest->subspaces[index], NULL);
}

static bool competes(SubspaceMethod method, SubspaceMethod wanted) {
    if (wanted == SUBSPACE_METHODS)
        return method != NUCLEAR && method != HO_KALMAN;
    return method == wanted || (method == WEIGHTED_HO_KALMAN && wanted == HO_KALMAN);
}

static void open_contest(Context *cx, Contest *contest) {
    const Workbench *bench = contest->bench;
    SubspaceMethod wanted = bench->settings->method;
    int horizons = candidates_horizons(cx, bench, contest->horizons);
    for (int i = 0; i < horizons; i++)
        for (SubspaceMethod method = 0; method < SUBSPACE_METHODS; method++) {
            if (!competes(method, wanted))
                continue;
            Subspace *subspace = &contest->subspaces[i][method];
            *subspace = subspace_new(cx, bench->whole.outputs, contest->horizons[i]);
            contest->entries[contest->count++] = (Entry){
                bench, subspace, {method, contest->horizons[i], .feedthrough = bench->feedthrough}};
        }
    parallel_for(cx, horizons, prepare_horizon, contest);
}

static void score_both_ways(Context *cx, size_t index, void *argument) {
    Entry *entry = &((Contest *)argument)->entries[index];
    entry->recipe.keeps_poles = false;
    *entry = scored(cx, *entry);
    if (entry->bench->by_prediction) // its poles are then the predictor's, and not the plant's
        return;
    Entry unstable = *entry;
    unstable.recipe.keeps_poles = true;
    unstable = scored(cx, unstable);
    if (unstable.recipe.error * INSTABILITY_MARGIN < entry->recipe.error)
        *entry = unstable;
}

static Entry best_of_order(Context *cx, Contest *contest, int order, Selection *selection) {
    for (int i = 0; i < contest->count; i++)
        contest->entries[i].recipe.order = order;
    parallel_for(cx, contest->count, score_both_ways, contest);
    const Entry *best = contest->entries;
    for (const Entry *entry = best; entry < contest->entries + contest->count; entry++) {
        selection->candidates += isfinite(entry->recipe.error);
        if (entry->recipe.error < best->recipe.error)
            best = entry;
    }
    return *best;
}

// The first of `count` winners that no later one beats by its margin.
static int lowest_good_order(const Contest *contest, int count) {
    const Workbench *bench = contest->bench;
    int per_state = bench->whole.outputs + log_columns(&bench->whole), chosen = 0;
    for (int i = 1; i < count; i++) {
        Recipe lower = contest->winners[chosen].recipe, higher = contest->winners[i].recipe;
        if (higher.error * margin(bench, per_state * (higher.order - lower.order)) < lower.error)
            i = ++chosen;
    }
    return chosen;
}

// Under a long delay, every order that is too low to span it explains next to nothing.
static bool worth_trying(const Contest *contest, int order) {
    const Workbench *bench = contest->bench;
    Recipe chosen = contest->winners[contest->chosen].recipe;
    bool unexplained = !bench->by_prediction && chosen.error > UNEXPLAINED_ABOVE;
    return order <= outputs_largest_order(bench->whole.outputs, bench->whole.inputs) &&
           (unexplained || order <= MAX(ALWAYS_TRIED_ORDER, 3 * chosen.order / 2 + 2));
}

// Settles the feedthrough, and keeps a refinement that the rows held out agree with.
static void polish(Context *cx, size_t index, void *argument) {
    Contest *contest = argument;
    const Workbench *bench = contest->bench;
    Entry *winner = &contest->winners[contest->chosen - (int)index], entry = scored(cx, *winner);
    if (!isfinite(entry.recipe.error))
        return;
    if (bench->settings->feedthrough == DECIDE && !bench->by_prediction) {
        Entry other = entry;
        other.recipe.feedthrough = !bench->feedthrough;
        other = scored(cx, other);
        double allowed = bench->feedthrough ? margin(bench, 0) : 1 / FEEDTHROUGH_MARGIN;
        if (other.recipe.error <= entry.recipe.error * allowed)
            entry = other;
    }
    if (bench->settings->refine) {
        int split = (int)bench->training.rows;
        Filter better = candidates_refine(cx, bench, &entry.filter, entry.recipe, &bench->training);
        entry.recipe.refined = candidates_error(cx, bench, &better, split, split) <
                               candidates_error(cx, bench, &entry.filter, split, split);
        if (entry.recipe.refined) {
            entry.filter = better;
            entry.recipe.error = candidates_error(cx, bench, &better, 0, split);
        }
    }
    winner->recipe = entry.recipe;
    filter_assign(&winner->filter, &entry.filter);
}

Winner contest_run(Context *cx, const Workbench *bench, Selection *selection) {
    Contest *contest = NEW(cx, Contest);
    contest->bench = bench;
    open_contest(cx, contest);
    int given = bench->settings->order, orders = given ? 1 : COUNT_OF(usual_orders), tried = 0;
    selection->orders = NEW_ARRAY(cx, int, orders);
    selection->errors = NEW_ARRAY(cx, double, orders);
    for (; tried < orders; tried++) {
        int order = given ? given : usual_orders[tried];
        if (!given && !worth_trying(contest, order))
            break;
        Entry *winner = &contest->winners[tried];
        *winner = best_of_order(cx, contest, order, selection);
        winner->filter =
            filter_new(cx, mat_zeros(cx, order, order), mat_zeros(cx, bench->whole.outputs, order),
                       bench->whole.inputs);
        contest->chosen = lowest_good_order(contest, tried + 1);
        context_progress(cx, 0.6 * order / (order + 4.0));
    }
    if (!isfinite(contest->winners[contest->chosen].recipe.error))
        fail(cx, ERROR_NOT_IDENTIFIABLE,
             "No model could be fitted. Check that the outputs vary throughout the log, or use the "
             "method arx.");

    // A spare state often only makes up for a pole that is slightly off, so lower orders get their
    // chance too.
    int polished = bench->settings->refine ? MIN(contest->chosen + 1, POLISHED_ORDERS) : 1;
    parallel_for(cx, polished, polish, contest);
    const Entry *winner = &contest->winners[MAX(contest->chosen + 1 - polished,
                                                lowest_good_order(contest, contest->chosen + 1))];
    for (selection->count = 0; selection->count < tried; selection->count++) {
        selection->orders[selection->count] = contest->winners[selection->count].recipe.order;
        selection->errors[selection->count] = contest->winners[selection->count].recipe.error;
    }
    return (Winner){winner->recipe, winner->filter};
}
