#include "engine/identify/outputs.h"

#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"
#include "engine/core/linalg.h"
#include "engine/identify/contest.h"
#include "engine/identify/linear.h"

#include <math.h>

enum { GAIN_STEPS = 10, FEWEST_GAIN_ROWS = 2000 };

#define TRAINING_SHARE 0.75

#define GAIN_WORK 4e7      // multiplications in each step, past which fewer rows are used
#define DIVERGED_ABOVE 100 // error over the output's own variation

#define GOOD_FREE_RUN 40  // percent error
#define CLEARLY_WORSE 1.5 // ratios of one-step errors
#define HARDLY_WORSE 1.1

int outputs_largest_order(int outputs, int inputs) {
    return MIN(MAX_ORDER, refine_most_unknowns(outputs) / (1 + outputs + inputs));
}

typedef struct {
    double *centre, *scale, *per_scale;
    bool offset;
} Units;

static void require_informative(Context *cx, const Log *log, const Regression *columns,
                                bool offset) {
    if (columns->count <= log_columns(log))
        fail(cx, ERROR_NOT_IDENTIFIABLE,
             "The log has only %d rows with no missing cell. Record more, or leave out the column "
             "that is empty.",
             (int)columns->count);
    for (int j = 0; j < log->outputs; j++)
        if (columns->low[j] == columns->high[j])
            fail(cx, ERROR_NOT_IDENTIFIABLE,
                 "%.60s never changes, so there is nothing to model. Leave it out.", log->names[j]);
    // Outputs may be redundant, as two sensors of one state are. Inputs may not.
    Estimate rank = regression_solve(cx, columns, offset);
    for (int j = 0; j < log->outputs; j++)
        rank.dependent[j] = false;
    linear_require_full_rank(cx, columns, &rank, log->names);
}

static Units standard_units(Context *cx, const Regression *columns, bool offset) {
    int count = columns->regressors;
    Units units = {NEW_ARRAY(cx, double, count), NEW_ARRAY(cx, double, count),
                   NEW_ARRAY(cx, double, count), offset};
    for (int j = 0; j < count; j++) {
        units.centre[j] = offset ? columns->mean[j] : 0;
        units.scale[j] = hypot(regression_std(columns, j), columns->mean[j] - units.centre[j]);
        units.per_scale[j] = 1 / units.scale[j];
    }
    return units;
}

static Workbench open_workbench(Context *cx, const Log *log, Units units,
                                const OutputSettings *settings) {
    Log standard = log_standardized(cx, log, units.centre, units.scale);
    Workbench bench = {settings, log_cached(cx, &standard), .penalty = settings->penalty};
    bench.excerpt = log_excerpt(cx, &bench.whole, REFINE_PIECE_ROWS);
    bench.rows = log_chunk(cx, &bench.excerpt, 0, bench.excerpt.rows);
    int complete = 0, end = 0;
    for (int t = 0; t < bench.excerpt.rows; t++)
        complete += bench.rows.complete[t];
    for (int wanted = (int)(TRAINING_SHARE * complete); wanted > 0; end++)
        wanted -= bench.rows.complete[end];
    bench.training = log_slice(&bench.excerpt, 0, end);
    return bench;
}

static double nuclear_penalty(Context *cx, const Workbench *bench) {
    int horizons[MAX_HORIZONS];
    candidates_horizons(cx, bench, horizons);
    // The first window of these ends at the first row held out.
    Log rest = log_slice(&bench->excerpt, MAX(0, bench->training.rows - 2 * horizons[0] + 1),
                         bench->excerpt.rows);
    Compression training = compress(cx, &bench->training, horizons[0], bench->settings->offset);
    Compression held_out = compress(cx, &rest, horizons[0], bench->settings->offset);
    return nuclear_choose_penalty(cx, &training, &held_out);
}

static bool needs_predictor(Context *cx, const Workbench *bench, Selection *selection) {
    const OutputSettings *settings = bench->settings;
    selection->feedback = (Feedback){NAN, NAN, NAN};
    if (settings->feedback == DECIDE || settings->feedthrough == DECIDE)
        selection->feedback = feedback_test(cx, &bench->excerpt);

    return bench->whole.inputs == 0 || settings->feedback == YES ||
           (settings->feedback == DECIDE && settings->method != NUCLEAR &&
            feedback_matters(selection->feedback));
}

// Under feedback, an input moves with the output of its own row whether or not it drives it.
static void judge_by(Workbench *bench, bool prediction, Feedback feedback) {
    Decision feedthrough = bench->settings->feedthrough;
    bench->by_prediction = prediction;
    bench->feedthrough = feedthrough == YES || (feedthrough == DECIDE && !prediction &&
                                                feedback.p_instantaneous < WHITENESS_LEVEL);
}

// Gives a free run the innovation gain that predicts best, starting from the best of a few Kalman
// gains.
static Filter with_gain(Context *cx, const Workbench *bench, const Filter *filter, const Log *log) {
    if (bench->by_prediction)
        return *filter;
    Freedom freedom = {.gain = true};
    Log rows =
        log_excerpt(cx, log,
                    (int)fmin(REFINE_PIECE_ROWS,
                              fmax(FEWEST_GAIN_ROWS, GAIN_WORK / refine_work(filter, freedom))));
    int n = filter->A.rows, m = filter->C.rows;
    Filter best = *filter;
    double lowest = INFINITY;
    for (int exponent = -5; exponent <= 3; exponent += 2) {
        Weights noise = {mat_scaled(cx, pow(10, exponent), mat_identity(cx, n)),
                         mat_identity(cx, m)};
        Matrix gain = mat_zeros(cx, m, n);
        riccati_try(cx, mat_transpose(cx, filter->A), mat_transpose(cx, filter->C), noise, gain,
                    (Matrix){0});
        Filter predictor = filter_add_gain(cx, filter, mat_transpose(cx, gain));
        double squares = refine_sum_of_squares(cx, &predictor, &rows);
        if (squares < lowest) {
            lowest = squares;
            best = predictor;
        }
    }
    return refine_iterate(cx, &best, freedom, &rows, GAIN_STEPS);
}

static double *held_out_fit(Context *cx, const Workbench *bench, const Filter *filter) {
    int split = (int)bench->training.rows;
    double *fit = candidates_errors(cx, bench, filter, split, split);
    for (int i = 0; i < filter->C.rows; i++)
        fit[i] = fit[i] < DIVERGED_ABOVE ? 100 * (1 - fit[i]) : NAN;
    return fit;
}

static void judge_held_out(Context *cx, const Workbench *bench, const Filter *trained,
                           Selection *selection) {
    Filter predictor = with_gain(cx, bench, trained, &bench->training);
    Filter free_run = filter_free_run(cx, trained);
    selection->held_out_rows = bench->excerpt.rows - bench->training.rows;
    selection->free_run_fit = held_out_fit(cx, bench, &free_run);
    selection->one_step_fit = held_out_fit(cx, bench, &predictor);
}

// The same recipe on every row. Its new poles are taken unless those from training do better.
static Filter refit(Context *cx, const Workbench *bench, Recipe recipe, const Filter *trained,
                    OutputFit *fit) {
    Nuclear nuclear = {0};
    Subspace subspace = candidates_subspace(cx, bench, &bench->whole, recipe, &nuclear);
    fit->singular_values = subspace.singular_values;
    fit->singular_count = subspace.observability.cols;
    fit->impulse_response = nuclear.response;
    if (recipe.refined)
        return candidates_refine(cx, bench, trained, recipe, &bench->whole);
    Freedom freedom = candidates_freedom(bench, recipe.feedthrough);
    Filter best = refine_linear(cx, trained, freedom, &bench->excerpt), fresh;
    int rows = (int)bench->excerpt.rows;
    if (candidates_build(cx, bench, &subspace, recipe, &bench->excerpt, &fresh) &&
        candidates_error(cx, bench, &fresh, 0, rows) <=
            1.01 * candidates_error(cx, bench, &best, 0, rows))
        best = fresh;
    return bench->whole.rows > rows ? refine_linear(cx, &best, freedom, &bench->whole) : best;
}

static Transitions filter_residuals(Context *cx, const void *filter, const Chunk *chunk) {
    Matrix errors = filter_errors(cx, filter, chunk, 0);
    Transitions found = {mat_rows(errors, 0, 0), NEW_ARRAY(cx, int, errors.rows)};
    for (int t = chunk->lead; t < errors.rows; t++) {
        if (!chunk->complete[t])
            continue;
        for (int i = 0; i < errors.cols; i++)
            AT(errors, found.rows.rows, i) = AT(errors, t, i);
        found.at[found.rows.rows++] = t;
    }
    return found;
}

// Runs the predictor over the excerpt, for the spread of its states and of its errors.
static void describe(Context *cx, const Workbench *bench, const Filter *predictor, OutputFit *fit) {
    int n = predictor->A.rows, m = predictor->C.rows;
    fit->states = regression_new(cx, n, 0);
    Regression errors = regression_new(cx, 0, m);
    for (Stretch stretch = {0}; log_next_stretch(&bench->rows, &stretch);) {
        ArenaMark mark = arena_mark(cx);
        Matrix rows = log_stretch_rows(&bench->rows, stretch);
        Run run =
            filter_run(cx, predictor, rows, filter_initial_state(cx, predictor, rows, (Matrix){0}));
        regression_add(cx, &fit->states, mat_block(cx, run.states, 0, 0, rows.rows, n));
        regression_add(cx, &errors, run.errors);
        arena_release(cx, mark);
    }
    fit->innovations = regression_evaluate(cx, &errors, false, mat_zeros(cx, m, 0), n);
    // Against columns of unit variance, errors this small are what the Gram matrices rounded off.
    if (mat_max_abs(fit->innovations.W) < 1e-12)
        fit->innovations.whitener.rows = 0;
    Predictor tested = {filter_residuals, predictor, {m, bench->whole.inputs}, &fit->innovations};
    fit->whiteness = whiteness_test(cx, &bench->excerpt, tested,
                                    NEW_ARRAY(cx, double, log_columns(&bench->whole)));
}

// Fitted to the first stretch by the free run where there can be one.
static Matrix first_state(Context *cx, const Workbench *bench, const Filter *filter) {
    Filter free_run = filter_free_run(cx, filter);
    bool runs = bench->whole.inputs > 0 && lyapunov_is_stable(cx, free_run.A);
    Matrix rows = log_first_stretch(cx, &bench->whole, REFINE_PIECE_ROWS);
    return filter_initial_state(cx, runs ? &free_run : filter, rows, (Matrix){0});
}

static void restore_units(Context *cx, const Filter *predictor, Units units, OutputFit *fit) {
    Filter plant = filter_free_run(cx, predictor);
    int n = plant.A.rows, m = plant.C.rows, p = plant.D.cols;
    Model *model = &fit->model;
    *model = (Model){plant.A,
                     mat_block(cx, plant.B, 0, m, n, p),
                     plant.c,
                     .C = plant.C,
                     .D = plant.D,
                     .d = plant.d,
                     .V = fit->innovations.W};
    fit->L = filter_gain(cx, predictor);
    Matrix u = {p, 1, units.centre + m};
    mat_rescale(model->B, NULL, units.per_scale + m);
    mat_gemm(model->c, -1, model->B, PLAIN, u, PLAIN, 1);
    mat_rescale(model->C, units.scale, NULL);
    mat_rescale(model->D, units.scale, units.per_scale + m);
    mat_rescale(model->d, units.scale, NULL);
    mat_axpy(model->d, 1, (Matrix){m, 1, units.centre});
    mat_gemm(model->d, -1, model->D, PLAIN, u, PLAIN, 1);
    mat_rescale(model->V, units.scale, units.scale);
    mat_symmetrize(model->V);
    fit->innovations.offset = units.offset;
    mat_rescale(fit->L, NULL, units.per_scale);
    model->cross = mat_mul(cx, fit->L, model->V);
    model->W = mat_congruence(cx, mat_transpose(cx, fit->L), model->V);
    Matrix response = fit->impulse_response;
    for (int i = 0; i < response.rows; i++)
        for (int j = 0; j < response.cols; j++)
            AT(response, i, j) *= units.scale[i] * units.per_scale[m + j % p];
}

// Completes `fit`, which has what is known of the log.
static OutputFit choose_and_fit(Context *cx, const Workbench *bench, Units units, OutputFit fit) {
    Winner winner = contest_run(cx, bench, &fit.selection);
    judge_held_out(cx, bench, &winner.filter, &fit.selection);
    Filter filter = refit(cx, bench, winner.recipe, &winner.filter, &fit);
    Filter predictor = with_gain(cx, bench, &filter, &bench->excerpt);
    fit.method = winner.recipe.method;
    fit.horizon = winner.recipe.horizon;
    fit.feedthrough = winner.recipe.feedthrough;
    fit.refined = winner.recipe.refined;
    fit.by_prediction = bench->by_prediction;
    fit.penalty = bench->penalty;
    fit.initial_state = first_state(cx, bench, &filter);
    describe(cx, bench, &predictor, &fit);
    restore_units(cx, &predictor, units, &fit);
    return fit;
}

// In percent, over the outputs. INFINITY after a divergence.
static double mean_error(const double *fits, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += 100 - fits[i];
    return isnan(sum) ? INFINITY : sum / count;
}

// A plant that is really unstable is told from an accident of the fit by how much worse a stable
// model predicts it.
static bool open_loop_is_safer(const Selection *open, const Selection *closed, int m) {
    double simulation = mean_error(open->free_run_fit, m),
           rival = mean_error(closed->free_run_fit, m);
    double loss = mean_error(open->one_step_fit, m) / mean_error(closed->one_step_fit, m);
    if (simulation < fmin(GOOD_FREE_RUN, rival))
        return loss < CLEARLY_WORSE;
    return isinf(rival) && loss < HARDLY_WORSE;
}

OutputFit outputs_fit(Context *cx, const Log *log, const OutputSettings *settings) {
    OutputFit known = {.columns = log_summary(cx, log),
                       .transitions = log_count_histories(cx, log, 1)[1]};
    require_informative(cx, log, &known.columns, settings->offset);
    Units units = standard_units(cx, &known.columns, settings->offset);
    Workbench bench = open_workbench(cx, log, units, settings);
    if (settings->method == NUCLEAR && settings->penalty == 0)
        bench.penalty = nuclear_penalty(cx, &bench);
    bool prediction = needs_predictor(cx, &bench, &known.selection);
    judge_by(&bench, prediction, known.selection.feedback);
    OutputFit fit = choose_and_fit(cx, &bench, units, known);

    // A predictor reveals the plant only if it leaves nothing but noise. If it does not, a model
    // fitted as in open loop may be the safer guide.
    bool suspected = bench.by_prediction && log->inputs > 0 && settings->feedback == DECIDE;
    if (!suspected || fit.whiteness.white)
        return fit;
    judge_by(&bench, false, known.selection.feedback);
    OutputFit open = choose_and_fit(cx, &bench, units, known);
    return open_loop_is_safer(&open.selection, &fit.selection, log->outputs) ? open : fit;
}
