// The views of a closed loop: lqr, evaluate and riccati.
#include "api/control/regulator.h"
#include "api/plots/systems.h"
#include "api/plots/thin.h"
#include "engine/control/loop.h"

#include <string.h>

enum { SHOWN_MEASUREMENTS = 4, SHOWN_INPUTS = 3 };

#define NATURAL_RATIO 10.0

static JobLoop read_loop(const Plotted *plotted) {
    Params params = plotted->params;
    if (strcmp(plotted->type, "riccati") != 0)
        return regulator_loop_of_job(params, plotted->result);
    params.json = JSON_OF({"equation", params.json}); // whose A and B are a model
    Plant plant = model_read(params, "equation");
    Matrix K = param_matrix(plotted->result, "K", plant.model.B.cols, plant.model.A.rows);
    return (JobLoop){plant, model_static_controller(params.cx, K)};
}

// From [disturbances; set points] to [measurements; the controller's outputs].
static Systems close_loops(Figure *figure, const Plotted *plotted, const JobLoop *controlled,
                           int draws) {
    Context *cx = figure->cx;
    const Plant *plant = &controlled->plant;
    Plants plants =
        systems_draw_plants(figure, plotted->params, plant, draws, controlled->controller.A.rows);
    Systems loops = {plants.count, NEW_ARRAY(cx, StateSpace, plants.count), plants.label,
                     .dt = plant->model.dt};
    for (int k = 0; k < plants.count; k++) {
        Model quiet = plants.models[k]; // its noise would be given states
        quiet.V = mat_zeros(cx, quiet.V.rows, quiet.V.cols);
        loops.each[k] = loop_close(cx, &quiet, controlled->controller).transfer;
    }
    return loops;
}

static void draw_poles(Figure *figure, const Plotted *plotted) {
    JobLoop controlled = read_loop(plotted);
    poles_draw(figure, close_loops(figure, plotted, &controlled, DRAWS_FOR_POLES), "closed loop",
               controlled.plant.model.A);
}

// Step responses

// The signals that are shown: measurements, then inputs.
typedef struct {
    Choice measurements, inputs;
    Matrix selector;
    const char **names;
} Shown;

static Shown choose_signals(Figure *figure, const Plotted *plotted, const Plant *plant) {
    Context *cx = figure->cx;
    Shown shown = {{"measurements", model_measurement_names(plant), SHOWN_MEASUREMENTS},
                   {"inputs", plant->inputs, SHOWN_INPUTS}};
    views_choose(figure, plotted, &shown.measurements, &shown.inputs);
    if (param_has(plotted->result, "input_limits"))
        figure_remark(figure, "Input limits are left out.");
    const char *const *measurements, *const *inputs;
    shown.selector =
        mat_block_diagonal(cx, systems_selector(cx, &shown.measurements, &measurements),
                           systems_selector(cx, &shown.inputs, &inputs));
    shown.names = NEW_ARRAY(cx, const char *, shown.selector.rows + 1);
    for (int k = 0, m = shown.measurements.count; k < shown.selector.rows; k++)
        shown.names[k] = k < m ? measurements[k] : arena_printf(cx, "%s (input)", inputs[k - m]);
    return shown;
}

static void draw_disturbances(Figure *figure, const Plotted *plotted) {
    Context *cx = figure->cx;
    JobLoop controlled = read_loop(plotted);
    figure_remark(figure, "A step of 1 is added to an input, after the controller.");
    Shown shown = choose_signals(figure, plotted, &controlled.plant);
    Systems loops = close_loops(figure, plotted, &controlled, DRAWS_FOR_BANDS);
    const char *const *names;
    Matrix disturbed = mat_transpose(cx, systems_selector(cx, &shown.inputs, &names));
    const char **labels = NEW_ARRAY(cx, const char *, disturbed.cols + 1);
    for (int j = 0; j < disturbed.cols; j++)
        labels[j] = arena_printf(cx, "disturbance at %s", names[j]);
    loops = systems_mix(cx, loops, shown.selector,
                        model_pad(cx, disturbed, shown.selector.cols, disturbed.cols));
    loops.outputs = shown.names;
    loops.inputs = labels;
    responses_draw_steps(figure, loops);
}

// The move [u; y] between two equilibria that raises one measurement by 1, and if possible no
// other. Absent if that measurement is the same at every equilibrium.
static Matrix move_set_point(Context *cx, const Plant *plant, int raised) {
    Model model = plant->model;
    model.c = mat_zeros(cx, model.c.rows, 1);
    model.d = model.d.data ? mat_zeros(cx, model.d.rows, 1) : model.d;
    EquilibriumGoal goal = {mat_zeros(cx, model_measurements(&model), 1),
                            .state_spread = plant->x.std};
    for (int others_free = 0; others_free < 2; others_free++) {
        mat_fill(goal.setpoint, others_free ? NAN : 0);
        goal.setpoint.data[raised] = 1;
        OperatingPoint point;
        if (equilibrium_find(cx, &model, &goal, &point) == EQUILIBRIUM_FOUND)
            return mat_vstack(cx, point.u, point.y);
    }
    return (Matrix){0};
}

// Whether the move takes no other measurement much further than the one raised, as the log scales
// them. A speed that is zero at rest, but for an error of the fit, would.
static bool is_natural(const Plant *plant, Matrix move, int raised) {
    const double *y = move.data + plant->model.B.cols;
    const double *std = model_logged_measurements(plant).std.data;
    for (int i = 0; i < model_measurements(&plant->model); i++)
        if (fabs(y[i]) > NATURAL_RATIO * (std ? std[i] / std[raised] : 1))
            return false;
    return true;
}

static bool is_tracked(const Plotted *plotted, const char *name) {
    size_t i;
    const json_t *tracked;
    json_array_foreach (views_member(plotted->result.json, "integral.measurements"), i, tracked)
        if (strcmp(json_string_value(tracked), name) == 0)
            return true;
    return false;
}

// A column for each set point that is raised: those with integral action; failing that, those that
// move naturally; failing that, any that can move.
static Matrix choose_moves(const Plotted *plotted, const Plant *plant, const Choice *shown,
                           const char **labels) {
    enum { TRACKED, NATURAL, ANY };
    Context *cx = plotted->result.cx;
    int p = plant->model.B.cols;
    Matrix moves = mat_zeros(cx, p + model_measurements(&plant->model), 0);
    for (int wanted = TRACKED; wanted <= ANY && moves.cols == 0; wanted++)
        for (int k = 0; k < shown->count && moves.cols < p; k++) {
            const char *name = shown->names[shown->chosen[k]];
            if (wanted == TRACKED && !is_tracked(plotted, name))
                continue;
            Matrix move = move_set_point(cx, plant, shown->chosen[k]);
            if (!move.data || (wanted == NATURAL && !is_natural(plant, move, shown->chosen[k])))
                continue;
            labels[moves.cols] = arena_printf(cx, "set point of %s", name);
            moves = mat_hstack(cx, moves, move);
        }
    return moves;
}

static void draw_set_points(Figure *figure, const Plotted *plotted) {
    Context *cx = figure->cx;
    JobLoop controlled = read_loop(plotted);
    const Plant *plant = &controlled.plant;
    Shown shown = choose_signals(figure, plotted, plant);
    int p = plant->model.B.cols, m = model_measurements(&plant->model);
    const char **labels = NEW_ARRAY(cx, const char *, shown.measurements.count + 1);
    Matrix moves = choose_moves(plotted, plant, &shown.measurements, labels);
    if (moves.cols == 0) {
        *figure = (Figure){cx, figure->width, "Step response", "No set point shown here can move."};
        draw_disturbances(figure, plotted);
        return;
    }
    figure_remark(figure, "A set point rises by 1, and the operating point moves with it.");
    Systems loops = systems_mix(cx, close_loops(figure, plotted, &controlled, DRAWS_FOR_BANDS),
                                shown.selector, moves);
    // The operating point's new input is part of what the plant gets.
    Matrix fed_forward = mat_vstack(cx, mat_zeros(cx, m, moves.cols), mat_rows(moves, 0, p));
    for (int k = 0; k < loops.count; k++)
        mat_gemm(loops.each[k].D, 1, shown.selector, PLAIN, fed_forward, PLAIN, 1);
    loops.outputs = shown.names;
    loops.inputs = labels;
    responses_draw_steps(figure, loops);
}

static void draw_loop_gain(Figure *figure, const Plotted *plotted) {
    Context *cx = figure->cx;
    JobLoop controlled = read_loop(plotted);
    Choice inputs = {"inputs", controlled.plant.inputs, 4};
    views_choose(figure, plotted, &inputs, NULL);
    Systems loops = close_loops(figure, plotted, &controlled, DRAWS_FOR_BANDS);
    Matrix chosen = systems_selector(cx, &inputs, &loops.inputs);
    Matrix none = mat_zeros(cx, inputs.count, model_measurements(&controlled.plant.model));
    loops.outputs = loops.inputs;
    if (chosen.cols > 1)
        figure_remark(figure, "The other loops stay closed.");
    responses_draw_loop_gain(figure, systems_mix(cx, loops, mat_hstack(cx, none, chosen),
                                                 mat_transpose(cx, mat_hstack(cx, chosen, none))));
}

// A finite horizon

static void draw_gains(Figure *figure, const Plotted *plotted) {
    Params result = plotted->result;
    const json_t *gains = param_json(result, "gains");
    Choice states = {"states", param_texts(result, "measurements", NULL), 6};
    Choice inputs = {"inputs", param_texts(result, "inputs", NULL), SHOWN_INPUTS};
    views_choose(figure, plotted, &states, &inputs);
    for (int j = 0; j < inputs.count; j++) {
        const char *title = arena_printf(figure->cx, "gain to %s", inputs.names[inputs.chosen[j]]);
        Panel *panel = figure_panel(figure, (Panel){title, {"step", .whole = true}});
        for (int i = 0; i < states.count; i++) {
            Thinner *thinner = thin_new(figure, (int64_t)json_array_size(gains));
            size_t step;
            const json_t *K;
            json_array_foreach (gains, step, K) {
                const json_t *row = json_array_get(K, (size_t)inputs.chosen[j]);
                thin_add(thinner, (double)step,
                         json_number_value(json_array_get(row, (size_t)states.chosen[i])));
            }
            Series style = {MARK_LINE, i % PALETTE_SIZE, states.names[states.chosen[i]]};
            figure_add(figure, panel, thin_series(thinner, style));
        }
    }
}

static bool is_steady(const Plotted *plotted) {
    return !param_has(plotted->result, "gains");
}

const View loop_views[] = {
    {"step", "Step response of the closed loop", draw_set_points, .applies = is_steady, true},
    {"disturbance", "Response to a disturbance", draw_disturbances, .applies = is_steady, true},
    {"bode", "Loop gain", draw_loop_gain, .applies = is_steady, true},
    {"poles", "Poles of the closed loop", draw_poles, .applies = is_steady},
    {"gains", "Gains over the horizon", draw_gains, "gains", .takes_columns = true},
    {0},
};
