#include "engine/identify/candidates.h"

#include "engine/core/linalg.h"

#include "engine/identify/poles.h"

#include <inttypes.h>
#include <math.h>

static const int usual_horizons[MAX_HORIZONS] = {5, 10, 15, 20, 30};

enum {
    REFINING_STEPS = 20,
    WINDOWS_PER_VALUE = 4, // for each value in a window's past
    SEARCHED_WINDOW_VALUES = 600,
    NUCLEAR_HANKEL_ROWS = 90,
};

#define EXACT_BELOW 1e-7  // errors that small are all as good as none
#define MOST_GROWTH 1e8   // of a free run along a stretch, past which it cannot be fitted
#define REFINING_WORK 3e9 // multiplications, past which fewer steps are taken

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

void candidates_subspaces(Context *cx, const Workbench *bench, const Log *log, int horizon,
                          const Subspace *subspaces, Nuclear *nuclear) {
    Compression compression = compress(cx, log, horizon, bench->settings->offset);
    if (subspaces[NUCLEAR].observability.data) {
        Nuclear found = nuclear_fit(cx, &compression, bench->penalty);
        subspace_of_hankel(cx, found.hankel, &subspaces[NUCLEAR]);
        if (nuclear)
            *nuclear = found;
        return;
    }
    subspace_find(cx, &compression, bench->by_prediction, bench->feedthrough, subspaces);
}

Subspace candidates_subspace(Context *cx, const Workbench *bench, const Log *log, Recipe recipe,
                             Nuclear *nuclear) {
    Subspace subspaces[SUBSPACE_METHODS] = {0};
    subspaces[recipe.method] = subspace_new(cx, log->outputs, recipe.horizon);
    candidates_subspaces(cx, bench, log, recipe.horizon, subspaces, nuclear);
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

Filter candidates_refine(Context *cx, const Workbench *bench, const Filter *filter, Recipe recipe,
                         const Log *log) {
    Freedom freedom = candidates_freedom(bench, recipe.feedthrough);
    freedom.dynamics = true;
    double steps = REFINING_WORK / (refine_work(filter, freedom) * (double)log->rows);
    return refine_iterate(cx, filter, freedom, log, (int)fmin(REFINING_STEPS, ceil(steps)));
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
    double values = 0, fitted = 0;
    for (int t = first; t < bench->rows.values.rows; t++) {
        values += bench->rows.complete[t] * filter->C.rows;
        fitted += (bench->rows.complete[t] && bench->rows.history[t] == 0) * filter->A.rows;
    }
    mean *= sqrt((values + fitted) / (values - fitted));
    return isfinite(mean) ? fmax(mean, EXACT_BELOW) : INFINITY;
}
