#include "api/plots/systems.h"

#include "api/control/certificate.h"
#include "engine/core/linalg.h"
#include "engine/core/random.h"

enum { MOST_STATES = 1200, FEWEST_DRAWS = 10, MOST_POLES = 4000 };

#define DRAWS_BUDGET 2e7 // draws times the cube of the states

static Matrix of_unit_norm(Context *cx, Random *random, int rows, int cols) {
    Matrix F = random_normal_matrix(cx, random, rows, cols);
    return mat_size(F) > 0 ? mat_scaled(cx, 1 / linalg_spectral_norm(cx, F), F) : F;
}

static void draw_from_edge(Context *cx, const Model *centre, Uncertainty set, Plants plants) {
    int n = centre->A.rows, p = centre->B.cols;
    Matrix left = set.left.data ? model_thin_factor(cx, set.left) : set.left;
    Matrix right = set.left.data ? model_thin_factor(cx, set.right) : set.right;
    for (int k = 1; k < plants.count; k++) {
        Random random = random_stream(0, "plotted plants", (uint64_t)k);
        Matrix error =
            left.data
                ? mat_mul_nt(cx,
                             mat_mul(cx, left, of_unit_norm(cx, &random, left.cols, right.cols)),
                             right)
                : mat_scaled(cx, set.eps_A, of_unit_norm(cx, &random, n, n));
        if (!left.data)
            error =
                mat_hstack(cx, error, mat_scaled(cx, set.eps_B, of_unit_norm(cx, &random, n, p)));
        plants.models[k] = *centre;
        plants.models[k].A = mat_add(cx, centre->A, mat_block(cx, error, 0, 0, n, n));
        plants.models[k].B = mat_add(cx, centre->B, mat_block(cx, error, 0, n, n, p));
    }
}

Plants systems_draw_plants(Figure *figure, Params params, const Plant *plant, int draws,
                           int extra) {
    Context *cx = figure->cx;
    if (plant->model.A.rows + extra > MOST_STATES)
        fail(cx, ERROR_TOO_LARGE, "The system has %d states; the limit for a plot is %d.",
             plant->model.A.rows + extra, MOST_STATES);
    Plants plants = {1, NEW_ARRAY(cx, Model, 1 + draws)};
    plants.models[0] = plant->model;

    bool stands_in = model_has_outputs(&plant->model) && certificate_can_use_arx(params, plant);
    Plant centre = stands_in ? model_read_fit(param_object(plant->fit, "arx")) : *plant;
    Evidence evidence = certificate_read_evidence(params, &centre);
    if (!evidence.has_set)
        return plants;
    double n = centre.model.A.rows + extra;
    draws = (int)fmin(draws, fmin(MOST_POLES / n, DRAWS_BUDGET / (n * n * n)));
    if (evidence.contradicted || draws < FEWEST_DRAWS) {
        figure_remark(figure, "No uncertainty is drawn: %s.",
                      evidence.contradicted
                          ? "the residuals are correlated, so the set does not hold"
                          : "the system is too large");
        return plants;
    }
    plants.count += draws;
    plants.label = arena_printf(cx, "%d plants at the edge of the %s%s set", draws,
                                stands_in ? "ARX model's " : "",
                                centre.identified && !param_has(params, "uncertainty")
                                    ? arena_printf(cx, "%g%%", 100 * evidence.confidence)
                                    : "uncertainty");
    draw_from_edge(cx, &centre.model, evidence.set, plants);
    return plants;
}

Systems systems_of_plants(Context *cx, Plants plants, const Plant *plant) {
    Systems systems = {plants.count,  NEW_ARRAY(cx, StateSpace, plants.count),
                       plants.label,  model_measurement_names(plant),
                       plant->inputs, plant->model.dt};
    for (int k = 0; k < plants.count; k++) {
        const Model *model = &plants.models[k];
        Matrix readout = model_readout(cx, model);
        int n = model->A.rows;
        systems.each[k] =
            (StateSpace){model->A, model->B, mat_block(cx, readout, 0, 0, readout.rows, n),
                         mat_block(cx, readout, 0, n, readout.rows, model->B.cols)};
    }
    return systems;
}

Systems systems_mix(Context *cx, Systems systems, Matrix outputs, Matrix inputs) {
    StateSpace *mixed = NEW_ARRAY(cx, StateSpace, systems.count);
    for (int k = 0; k < systems.count; k++) {
        StateSpace old = systems.each[k];
        mixed[k] = (StateSpace){old.A, mat_mul(cx, old.B, inputs), mat_mul(cx, outputs, old.C),
                                mat_mul(cx, outputs, mat_mul(cx, old.D, inputs))};
    }
    systems.each = mixed;
    return systems;
}

Matrix systems_selector(Context *cx, const Choice *choice, const char *const **names) {
    int total = 0;
    while (choice->names[total])
        total++;
    Matrix selector = mat_zeros(cx, choice->count, total);
    const char **chosen = NEW_ARRAY(cx, const char *, choice->count + 1);
    for (int k = 0; k < choice->count; k++) {
        AT(selector, k, choice->chosen[k]) = 1;
        chosen[k] = choice->names[choice->chosen[k]];
    }
    *names = chosen;
    return selector;
}
