// The live `adaptive` learner: the learner of the `adaptive` job, on the caller's own plant.
#include "api/online/link.h"
#include "api/online/settings.h"
#include "engine/online/adaptive_loop.h"
#include "engine/online/assurance.h"

#include <inttypes.h>

enum { MAX_STATES_LIVE = 32, MAX_INPUTS_LIVE = 16 };

typedef struct {
    AdaptiveSetup setup;
    Limits limits; // as given, without the rounding of the deviations
    PlantLink link;
    Learner learner;
    ResidualCheck check;
} State;

static const Field params[] = {
    {"states", FIELD_INTEGER, "How many, unless initial_gain shows it.", .min = 1,
     .max = MAX_STATES_LIVE},
    {"inputs", FIELD_INTEGER, "Likewise.", .min = 1, .max = MAX_INPUTS_LIVE},
    {"strategy", FIELD_TEXT, "As in the adaptive job.", .fallback = "\"top_up\"",
     .choices = adaptive_strategy_names},
    {"B", FIELD_MATRIX, "For known_b: states x inputs."},
    ADAPTIVE_FIELDS,
    SENSOR_RANGE_FIELD,
    {0},
};

// clang-format off
#define LAW_FIELDS                                                                                 \
    {"t", FIELD_INTEGER, "The number that the next step must have."},                              \
    {"phase", FIELD_TEXT, "fallback means that the state ran away, and the initial gain is back.", \
     .choices = CHOICES("warmup", "learning", "fallback")},                                        \
    {"K", FIELD_MATRIX, "The present law is u = u0 - K (x - x0) + dither, within the limits."},    \
    {"operating_point", FIELD_OBJECT, "x0 and u0. u0 cancels the offset learned so far.",          \
     .fields = online_point_fields},                                                               \
    {"dither_std", FIELD_NUMBER, "The deviation of the white noise to add to each input.", LIST}
// clang-format on

static const Field law_fields[] = {LAW_FIELDS, {0}};

static const Field assurance_fields[] = {
    {"certified", FIELD_BOOLEAN, "The bound is proved for the set, and the residuals agree."},
    {"cost_bound", FIELD_NUMBER, "On the cost per step of the present law, without its dither."},
    {"fluctuation_bound", FIELD_NUMBER, "The part that is due to noise."},
    {"offset_bound", FIELD_NUMBER,
     "The part that is due to resting away from the point asked for."},
    {"reason", FIELD_TEXT, "Why it is not certified.",
     .choices = CHOICES("too_few_samples", "not_identifiable", "residuals_correlated",
                        "plant_may_drift", "set_too_large", "inputs_saturate")},
    {0},
};

static const Field description_fields[] = {
    LAW_FIELDS,
    {"transitions", FIELD_INTEGER, "Learned from so far."},
    {"fallbacks", FIELD_INTEGER, "Times that the state has run away."},
    {"model", FIELD_OBJECT, "The estimate.", .fields = identified_model_fields},
    {"uncertainty", FIELD_OBJECT, "Its set; null while a state has not varied on its own.",
     .fields = identified_uncertainty_fields},
    {"residual_p_value", FIELD_NUMBER,
     "Of the residuals against earlier steps. Under 0.001 fails."},
    {"certificate", FIELD_OBJECT, "For the present law.", .fields = assurance_fields},
    {0},
};

// A plant of the right sizes, about which nothing is known.
static Plant blank_plant(Params given) {
    int n = param_int_or(given, "states", ANY_SIZE);
    int p = param_int_or(given, "inputs", ANY_SIZE);
    if (param_has(given, "initial_gain")) {
        bool one_row = p == ANY_SIZE && n != 1 &&
                       json_is_number(json_array_get(param_json(given, "initial_gain"), 0));
        Matrix K = param_matrix(given, "initial_gain", one_row ? 1 : p, n);
        if (mat_size(K) == 0 || K.cols > MAX_STATES_LIVE || K.rows > MAX_INPUTS_LIVE)
            param_fail(given, "initial_gain", "must have 1 to %d rows and 1 to %d columns.",
                       MAX_INPUTS_LIVE, MAX_STATES_LIVE);
        param_set_default(given, "states", json_integer(K.cols));
        param_set_default(given, "inputs", json_integer(K.rows));
    }
    n = param_int(given, "states");
    p = param_int(given, "inputs");
    return (Plant){{mat_zeros(given.cx, n, n), mat_zeros(given.cx, n, p)}};
}

static void create(Params given, uint64_t seed, void *argument) {
    State *state = argument;
    AdaptiveSettings *settings = &state->setup.settings;
    Plant plant = blank_plant(given);
    int n = plant.model.B.rows, p = plant.model.B.cols;
    state->setup = online_read_adaptive(given, &plant,
                                        param_choice(given, "strategy", adaptive_strategy_names));
    param_set_default(given, "offset", json_true());
    param_set_default(given, "confidence", json_double(settings->confidence));
    settings->offset = param_bool(given, "offset");
    if (settings->strategy == ADAPTIVE_KNOWN_B)
        settings->B = param_matrix(given, "B", n, p);
    else
        param_refuse(given, CHOICES("B"), "applies only to the strategy known_b.");
    state->limits = regulator_read_limits(given, "input_limits", p);
    state->link = link_new(given, n, p);
    state->learner = adaptive_start(given.cx, settings, random_stream(seed, "learner", 0));
    state->check = assurance_check_new(given.cx, adaptive_layout(settings));
}

static void archive_state(Archive *archive, void *argument) {
    State *state = argument;
    AdaptiveSettings *settings = &state->setup.settings;
    Learner *learner = &state->learner;
    Matrix *matrices[] = {
        &state->setup.x,      &state->setup.u,         &state->limits.min,    &state->limits.max,
        &settings->weights.Q, &settings->weights.R,    &settings->weights.S,  &settings->B,
        &settings->input_std, &settings->initial_gain, &settings->limits.min, &settings->limits.max,
        &learner->moments,    &learner->feedforward,   &learner->K,           &learner->dither,
        &learner->model,      &learner->guard,         &state->check.earlier};
    double *numbers[] = {&settings->exploration, &settings->confidence, &settings->forgetting,
                         &learner->count, &state->check.count};
    bool *flags[] = {&settings->trust_initial_gain, &settings->offset, &learner->warming_up,
                     &learner->can_fall_back, &learner->fallen_back};
    for (size_t i = 0; i < COUNT_OF(matrices); i++)
        archive_matrix(archive, matrices[i]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        archive_double(archive, numbers[i]);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        archive_bool(archive, flags[i]);
    settings->strategy = archive_choice(archive, settings->strategy, adaptive_strategy_names);
    archive_int(archive, &settings->warmup);
    archive_int(archive, &learner->fallbacks);
    archive_int(archive, &state->check.known);
    archive_int64(archive, &learner->steps);
    archive_int64(archive, &learner->next_update);
    archive_random(archive, &learner->random);
    link_archive_symmetric(archive, &state->check.moments);
    link_archive(archive, &state->link);
}

// Learning

// Returns the loop, with the newest state at the front of its row. `field` is blamed for a glitch.
static AdaptiveLoop learn(LiveRequest *request, State *state, Samples samples, const char *field) {
    Context *cx = request->cx;
    const AdaptiveSetup *setup = &state->setup;
    RowLayout row = adaptive_layout(&setup->settings);
    AdaptiveLoop loop = adaptive_loop_new(cx, &setup->settings, &state->learner, 1);
    Matrix point = mat_vstack(cx, mat_vstack(cx, setup->x, setup->u), setup->x);
    Matrix values = mat_filled(cx, row.width, 1, 1);
    if (samples.new_run)
        state->check.known = 0;
    for (int t = 0; t < samples.transitions.rows; t++) {
        Matrix sample = {point.rows, 1, mat_row(samples.transitions, t)};
        mat_axpy(sample, -1, point);
        // Before there is a model, a log may go from rest to a step test, which is no glitch.
        bool judged = !state->learner.warming_up || samples.transitions.rows == 1;
        if (judged && adaptive_is_glitch(cx, &state->learner, mat_rows(sample, 0, row.n + row.p),
                                         mat_rows(sample, row.n + row.p, row.n)))
            param_fail(request->body, field,
                       "jumps at step %" PRId64
                       " by far more than the plant has ever moved. Nothing "
                       "was learned. If the reading is true, start from it with \"restart\": true.",
                       state->link.next - samples.transitions.rows + t);
        for (int j = 0; j < sample.rows; j++)
            values.data[j < row.n ? j : j + setup->settings.offset] = sample.data[j];
        assurance_check_add(cx, &setup->settings, &state->check, values.data);
        quad_set(loop.row, 0, values);
        adaptive_loop_learn(&loop, row);
        adaptive_loop_watch(&loop, row);
        context_poll(cx);
    }
    quad_set(loop.row, 0, mat_sub(cx, state->link.state, setup->x));
    adaptive_loop_store(&loop);
    return loop;
}

static json_t *step(LiveRequest *request, void *argument) {
    State *state = argument;
    Samples samples = link_take_step(request->body, &state->link);
    if (samples.repeated)
        return link_step_json(&state->link);
    RowLayout row = adaptive_layout(&state->setup.settings);
    AdaptiveLoop loop = learn(request, state, samples, "state");
    adaptive_loop_update(request->cx, &loop);
    Quad *normals = quad_array(request->cx, row.p);
    quad_set(normals, 0, random_normal_matrix(request->cx, &state->learner.random, row.p, 1));
    adaptive_loop_decide(&loop, row, normals);
    for (int i = 0; i < row.p; i++) {
        double input = state->setup.u.data[i] + loop.row[row.input + i][0];
        if (state->limits.min.data)
            input = fmin(fmax(input, state->limits.min.data[i]), state->limits.max.data[i]);
        state->link.input.data[i] = input;
    }
    return link_step_json(&state->link);
}

static json_t *law_json(Context *cx, const State *state) {
    const Learner *learner = &state->learner;
    const char *phase = learner->warming_up    ? "warmup"
                        : learner->fallen_back ? "fallback"
                                               : "learning";
    json_t *point = JSON_OF({"x", json_vector(state->setup.x)},
                            {"u", json_vector(mat_add(cx, state->setup.u, learner->feedforward))});
    return JSON_OF({"t", json_integer(state->link.next)}, {"phase", json_string(phase)},
                   {"K", json_matrix(learner->K)}, {"operating_point", point},
                   {"dither_std", json_vector(learner->dither)});
}

// The caller will run the reply's law for a while, so it rests on every sample.
static json_t *batch(LiveRequest *request, void *argument) {
    State *state = argument;
    Samples samples = link_take_batch(request->body, &state->link);
    if (!samples.repeated) {
        AdaptiveLoop loop = learn(request, state, samples, "states");
        if (!state->learner.warming_up)
            state->learner.next_update = state->learner.steps;
        adaptive_loop_update(request->cx, &loop);
    }
    return law_json(request->cx, state);
}

// The description

static json_t *model_json(Context *cx, const AdaptiveSetup *setup, const PlantEstimate *estimate) {
    Matrix c = mat_add(cx, estimate->c, setup->x);
    mat_gemm(c, -1, mat_hstack(cx, estimate->A, estimate->B), PLAIN,
             mat_vstack(cx, setup->x, setup->u), PLAIN, 1);
    return JSON_OF({"A", json_matrix(estimate->A)}, {"B", json_matrix(estimate->B)},
                   {"c", json_vector(c)}, {"W", json_matrix(estimate->W)});
}

static json_t *assurance_json(const Assurance *assurance) {
    if (assurance->reason)
        return JSON_OF({"certified", json_false()}, {"reason", json_string(assurance->reason)});
    return JSON_OF(
        {"certified", json_true()},
        {"cost_bound", json_double(assurance->fluctuation_bound + assurance->offset_bound)},
        {"fluctuation_bound", json_double(assurance->fluctuation_bound)},
        {"offset_bound", json_double(assurance->offset_bound)});
}

static json_t *describe(LiveRequest *request, void *argument) {
    Context *cx = request->cx;
    const State *state = argument;
    const AdaptiveSettings *settings = &state->setup.settings;
    json_t *reply =
        JSON_ADD(law_json(cx, state), {"transitions", json_integer(state->learner.steps)},
                 {"fallbacks", json_integer(state->learner.fallbacks)}, {"model", json_null()},
                 {"uncertainty", json_null()});
    Assurance assurance = {.reason = "too_few_samples"};
    if (assurance_assess(cx, settings, &state->learner, &state->check, &assurance)) {
        bool has_set = assurance.estimate.complete && isfinite(assurance.radius);
        json_t *set =
            online_uncertainty_json(assurance.set, assurance.radius, settings->confidence);
        JSON_ADD(reply, {"model", model_json(cx, &state->setup, &assurance.estimate)},
                 {"uncertainty", has_set ? set : NULL},
                 {"residual_p_value", json_double(assurance.p_value)});
    }
    return JSON_ADD(reply, {"certificate", assurance_json(&assurance)});
}

static const LiveCall calls[] = {
    {"GET", "", "The present law, model, uncertainty and certificate.", .reply = description_fields,
     .run = describe},
    {"POST", "/step", "Send the measured state, and get the input to apply.",
     .body = link_step_fields, .reply = link_step_reply, .run = step},
    {"POST", "/batch", "Send steps that were run locally, and get the law to run next.",
     .body = link_batch_fields, .reply = law_fields, .run = batch},
    {0},
};

const LiveType adaptive_learner = {
    .name = "adaptive",
    .summary = "Control your own linear plant while learning it.",
    .params = params,
    .example = "{\"states\": 2, \"inputs\": 1, \"input_limits\": {\"min\": -5, \"max\": 5}}",
    .calls = calls,
    .state_size = sizeof(State),
    .create = create,
    .archive = archive_state,
    .version = 1,
};
