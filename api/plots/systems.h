// A linear system and others that it may really be, and their poles, step and frequency responses.
#pragma once

#include "api/control/model.h"
#include "api/plots/views.h"
#include "engine/control/norms.h"

// A model, then plants drawn from the edge of its uncertainty set.
typedef struct {
    int count;
    Model *models;
    const char *label; // of those drawn
} Plants;

// The set is the one in `params`, the plant's own, or that of the ARX model kept beside it. At most
// `draws` are drawn; fewer if, with `extra` more states each, they would take long.
Plants systems_draw_plants(Figure *figure, Params params, const Plant *plant, int draws, int extra);

typedef struct {
    int count;
    StateSpace *each;  // the nominal one first
    const char *label; // of the rest
    const char *const *outputs, *const *inputs;
    double dt; // 0 if unknown
} Systems;

// From the plants' inputs to their measurements.
Systems systems_of_plants(Context *cx, Plants plants, const Plant *plant);
// The systems with other inputs and outputs: old inputs = `inputs` new, new outputs = `outputs`
// old.
Systems systems_mix(Context *cx, Systems systems, Matrix outputs, Matrix inputs);
// The chosen rows of an identity, and their names.
Matrix systems_selector(Context *cx, const Choice *choice, const char *const **names);

enum { DRAWS_FOR_POLES = 200, DRAWS_FOR_BANDS = 60 };

// `open_loop` may be absent.
void poles_draw(Figure *figure, Systems systems, const char *label, Matrix open_loop);
// A panel for each output, with a line for each input.
void responses_draw_steps(Figure *figure, Systems systems);
void responses_draw_bode(Figure *figure, Systems systems);
// The loop broken at each input in turn, from the closed loop's T (see margins.h).
void responses_draw_loop_gain(Figure *figure, Systems systems);
