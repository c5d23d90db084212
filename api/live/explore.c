// The live `explore` learner: the explorer of the `explore` job, on the caller's own plant.
#include "api/online/link.h"
#include "api/online/settings.h"
#include "engine/core/linalg.h"

typedef struct {
    ExploreSetup setup;
    PlantLink link;
    Explorer explorer;
} State;

static const Field params[] = {EXPLORE_FIELDS, SENSOR_RANGE_FIELD, {0}};

// clang-format off
#define COUNT_FIELDS                                                                               \
    {"t", FIELD_INTEGER, "The number that the next step must have."},                              \
    {"transitions", FIELD_INTEGER, "Learned from so far."}
// clang-format on

static const Field count_fields[] = {COUNT_FIELDS, {0}};

static const Field description_fields[] = {
    COUNT_FIELDS,
    {"excitation", FIELD_NUMBER, "The least eigenvalue of the features' Gram matrix."},
    {"least_certain", FIELD_NUMBER, "Its eigenvector: the mix of features known least well.", LIST},
    EXPLORER_RESULT_FIELDS,
    {0},
};

static void create(Params given, uint64_t seed, void *argument) {
    State *state = argument;
    state->setup = online_read_explore(given);
    Lags sizes = state->setup.settings.system.features.lags;
    state->link = link_new(given, sizes.m, sizes.p);
    state->explorer =
        explore_start(given.cx, &state->setup.settings, random_stream(seed, "explorer", 0));
}

// NULL-terminated.
static const char *const *archive_texts(Archive *archive, const char *const *texts, int count) {
    const char **copy = NEW_ARRAY(archive->cx, const char *, count + 1);
    for (int i = 0; i < count; i++) {
        copy[i] = archive->loading ? NULL : texts[i];
        archive_text(archive, &copy[i]);
    }
    return copy;
}

static void archive_setup(Archive *archive, ExploreSetup *setup, int n, int p) {
    ExploreSettings *settings = &setup->settings;
    FeatureSystem *system = &settings->system;
    int count = system->features.count;
    archive_int(archive, &count);
    setup->names = archive_texts(archive, setup->names, n + p);
    const char *const *texts = archive_texts(archive, system->features.texts, count);
    if (archive->loading)
        system->features =
            features_compile(archive->cx, texts, count, setup->names, n, p, "features");
    archive_bool(archive, &system->increment);
    archive_matrix(archive, &system->inputs.box.min);
    archive_matrix(archive, &system->inputs.box.max);
    archive_double(archive, &system->inputs.radius);
    archive_matrix(archive, &system->states.min);
    archive_matrix(archive, &system->states.max);
    archive_bool(archive, &settings->active);
    archive_int(archive, &settings->warmup);
    archive_int(archive, &settings->horizon);
    archive_double(archive, &settings->beta);
    archive_double(archive, &settings->forgetting);
}

static void archive_state(Archive *archive, void *argument) {
    State *state = argument;
    Explorer *explorer = &state->explorer;
    link_archive(archive, &state->link);
    archive_setup(archive, &state->setup, state->link.n, state->link.p);
    link_archive_symmetric(archive, &explorer->moments);
    archive_double(archive, &explorer->count);
    archive_int64(archive, &explorer->steps);
    archive_random(archive, &explorer->random);
    archive_matrix(archive, &explorer->coefficients);
    archive_matrix(archive, &explorer->novelty);
    archive_matrix(archive, &explorer->inputs);
    archive_matrix(archive, &explorer->states);
    archive_int(archive, &explorer->position);
    archive_int64(archive, &explorer->plans);
    archive_int64(archive, &explorer->opportunities);
}

// `field` is blamed for a sample at which a feature is undefined.
static void learn(LiveRequest *request, State *state, Samples samples, const char *field) {
    int n = state->link.n, p = state->link.p;
    for (int t = 0; t < samples.transitions.rows; t++) {
        Matrix all = {2 * n + p, 1, mat_row(samples.transitions, t)};
        if (!explore_learn(request->cx, &state->setup.settings, &state->explorer,
                           mat_rows(all, 0, n), mat_rows(all, n, p), mat_rows(all, n + p, n)))
            param_fail(request->body, field,
                       "completes a transition at which a feature is undefined or overflows. "
                       "Nothing was learned. To skip it, send \"restart\": true.");
    }
}

static json_t *step(LiveRequest *request, void *argument) {
    State *state = argument;
    Samples samples = link_take_step(request->body, &state->link);
    if (!samples.repeated) {
        learn(request, state, samples, "state");
        if (samples.new_run)
            state->explorer.position = state->setup.settings.horizon;
        explore_decide(request->cx, &state->setup.settings, &state->explorer, state->link.state,
                       state->link.input);
    }
    return link_step_json(&state->link);
}

static json_t *counts_json(const State *state) {
    return JSON_OF({"t", json_integer(state->link.next)},
                   {"transitions", json_integer(state->explorer.steps)});
}

static json_t *batch(LiveRequest *request, void *argument) {
    State *state = argument;
    Samples samples = link_take_batch(request->body, &state->link);
    if (!samples.repeated) {
        learn(request, state, samples, "states");
        state->explorer.position = state->setup.settings.horizon;
    }
    return counts_json(state);
}

static json_t *describe(LiveRequest *request, void *argument) {
    Context *cx = request->cx;
    const State *state = argument;
    SymmetricEigen eigen = linalg_symmetric_eigen(cx, explore_gram(cx, &state->explorer));
    Matrix weakest = mat_block(cx, eigen.vectors, 0, 0, eigen.vectors.rows, 1);
    json_t *reply =
        JSON_ADD(counts_json(state), {"excitation", json_double(fmax(eigen.values[0], 0))},
                 {"least_certain", json_vector(weakest)}, {"model", json_null()});
    online_describe_explorer(cx, &state->setup, &state->explorer, reply);
    return reply;
}

static const LiveCall calls[] = {
    {"GET", "", "The present model, and what is still uncertain.", .reply = description_fields,
     .run = describe},
    {"POST", "/step", "Send the measured state, and get the input to apply.",
     .body = link_step_fields, .reply = link_step_reply, .run = step},
    {"POST", "/batch", "Send steps that were recorded without the learner.",
     .body = link_batch_fields, .reply = count_fields, .run = batch},
    {0},
};

const LiveType explore_learner = {
    .name = "explore",
    .summary = "Choose the inputs that identify your own nonlinear plant fastest.",
    .params = params,
    .example = "{\"states\": [\"speed\", \"angle\"], \"inputs\": [\"torque\"], "
               "\"features\": [\"speed\", \"sin(angle)\", \"torque\"], \"increment\": true, "
               "\"input_limits\": {\"min\": -2, \"max\": 2}}",
    .calls = calls,
    .state_size = sizeof(State),
    .create = create,
    .archive = archive_state,
    .version = 1,
};
