#include "api/online/settings.h"

#include "api/identify/features.h"

#include <string.h>

#define EXPLORE_CONFIDENCE 0.95

const char *const adaptive_strategy_names[] = {ADAPTIVE_STRATEGIES, NULL};

const Field online_warmup_fields[] = {
    {"steps", FIELD_INTEGER, "How many.", .min = 0, .max = 1e8},
    {"input_std", FIELD_MATRIX,
     "The dither's deviation on each input. No later dither exceeds it."},
    {0},
};

const Field online_point_fields[] = {
    {"x", FIELD_MATRIX, "The state."},
    {"u", FIELD_MATRIX, "The input."},
    {0},
};

// A NULL-terminated list, from names or from a count.
static const char *const *read_names(Params params, const char *name, char letter, int most,
                                     int *count) {
    const json_t *given = param_json(params, name);
    double size = json_is_array(given) ? (double)json_array_size(given) : json_number_value(given);
    if (size < 1 || size > most || size != floor(size))
        param_fail(params, name, "must be a count from 1 to %d, or a list of that many names.",
                   most);
    if (json_is_array(given))
        return param_texts(params, name, count);
    *count = (int)size;
    return model_numbered_names(params.cx, letter, *count);
}

static Matrix vector_or(Params params, const char *name, Matrix fallback) {
    return param_has(params, name) ? param_vector(params, name, fallback.rows) : fallback;
}

// adaptive

int online_read_warmup(Params params, int steps, Matrix *input_std) {
    param_set_default(params, "warmup", json_object());
    Params warmup = param_object(params, "warmup");
    param_set_default(warmup, "steps", json_integer(steps));
    param_set_default(warmup, "input_std", json_vector(*input_std));
    *input_std = param_vector(warmup, "input_std", input_std->rows);
    for (int i = 0; i < input_std->rows; i++)
        if (input_std->data[i] <= 0)
            param_fail(warmup, "input_std", "must be positive: nothing is learned without it.");
    return param_int(warmup, "steps");
}

static double read_forgetting(Params params, int parameters) {
    param_set_default(params, "forgetting", json_integer(1));
    double forgetting = param_number(params, "forgetting");
    if ((1 - forgetting) * 4 * parameters > 1)
        param_fail(params, "forgetting",
                   "remembers about %.0f steps, too few for this model. Use at least %.4f.",
                   1 / (1 - forgetting), ceil(1e4 * (1 - 0.25 / parameters)) / 1e4);
    return forgetting;
}

static void read_point(Params params, const Plant *plant, AdaptiveSetup *setup) {
    Context *cx = params.cx;
    setup->x = plant->x.mean.data ? plant->x.mean : mat_zeros(cx, plant->model.A.rows, 1);
    setup->u = plant->u.mean.data ? plant->u.mean : mat_zeros(cx, plant->model.B.cols, 1);
    if (!param_has(params, "operating_point"))
        return;
    Params point = param_object(params, "operating_point");
    setup->x = vector_or(point, "x", setup->x);
    setup->u = vector_or(point, "u", setup->u);
}

Matrix online_usual_dither(Context *cx, const Plant *plant, Limits limits) {
    Matrix dither = mat_filled(cx, plant->model.B.cols, 1, 1);
    for (int i = 0; i < dither.rows; i++) {
        if (plant->u.std.data && plant->u.std.data[i] > 0)
            dither.data[i] = plant->u.std.data[i];
        else if (limits.min.data && isfinite(limits.max.data[i] - limits.min.data[i]))
            dither.data[i] = (limits.max.data[i] - limits.min.data[i]) / 10;
    }
    return dither;
}

AdaptiveSetup online_read_adaptive(Params params, const Plant *plant, AdaptiveStrategy strategy) {
    Context *cx = params.cx;
    int n = plant->model.A.rows, p = plant->model.B.cols;
    AdaptiveSetup setup = {{strategy, model_read_weights(params, plant)}};
    AdaptiveSettings *settings = &setup.settings;
    param_weight(params, "R", p, DEFINITE);
    read_point(params, plant, &setup);
    settings->trust_initial_gain = param_has(params, "initial_gain");
    settings->initial_gain = settings->trust_initial_gain
                                 ? param_matrix(params, "initial_gain", p, n)
                                 : mat_zeros(cx, p, n);
    Limits limits = regulator_read_limits(params, "input_limits", p);
    if (limits.min.data)
        settings->limits =
            (Limits){mat_sub(cx, limits.min, setup.u), mat_sub(cx, limits.max, setup.u)};
    settings->input_std = online_usual_dither(cx, plant, limits);
    settings->warmup = online_read_warmup(params, MAX(100, 10 * (n + p)), &settings->input_std);
    settings->forgetting = read_forgetting(params, 2 * n + p + 1);
    settings->confidence = param_number_or(params, "confidence", 0.95);

    if (strategy == ADAPTIVE_KNOWN_B) {
        param_refuse(params, CHOICES("exploration"), "has no effect: known_b does not explore.");
        return setup;
    }
    double usual = strategy == ADAPTIVE_CE ? 0.3 : strategy == ADAPTIVE_ROBUST ? 0.2 : 1;
    param_set_default(params, "exploration", json_double(usual));
    settings->exploration = param_number(params, "exploration");
    return setup;
}

json_t *online_uncertainty_json(Uncertainty set, double radius, double confidence) {
    return JSON_OF({"confidence", json_double(confidence)}, {"left", json_matrix(set.left)},
                   {"right", json_matrix(set.right)}, {"radius", json_double(radius)});
}

// explore

static InputSet read_input_set(Params params, int p) {
    if (param_has(params, "input_radius")) {
        param_refuse(params, CHOICES("input_limits"), "cannot go with input_radius. Give one.");
        return (InputSet){.radius = param_number(params, "input_radius")};
    }
    Limits box = regulator_read_limits(params, "input_limits", p);
    if (!box.min.data || !mat_is_finite(mat_sub(params.cx, box.max, box.min)))
        param_fail(params, "input_limits",
                   "needs both min and max, unless input_radius is given: exploration uses all the "
                   "room that it has.");
    return (InputSet){box};
}

static const char *const *read_columns(Params params, int *n, int *p) {
    const char *const *states = read_names(params, "states", 'x', MAX_EXPLORE_SIZE, n);
    const char *const *inputs = read_names(params, "inputs", 'u', MAX_EXPLORE_SIZE, p);
    const char **names = NEW_ARRAY(params.cx, const char *, *n + *p + 1);
    for (int i = 0; i < *n + *p; i++) {
        names[i] = i < *n ? states[i] : inputs[i - *n];
        for (int j = 0; j < i; j++)
            if (strcmp(names[i], names[j]) == 0)
                param_fail(params, i < *n ? "states" : "inputs", "repeats the name %s.", names[i]);
    }
    return names;
}

ExploreSetup online_read_explore(Params params) {
    int n, p;
    ExploreSetup setup = {.names = read_columns(params, &n, &p)};
    ExploreSettings *settings = &setup.settings;
    if (param_count(params, "features") > MAX_EXPLORE_FEATURES)
        param_fail(params, "features", "may have at most %d formulas.", MAX_EXPLORE_FEATURES);
    FeatureMap features = features_read(params, "features", setup.names, n, p);
    if (lags_regressors(features.lags) != n + p)
        param_fail(params, "features", "may not look back in time here. Make past values states.");
    settings->system =
        (FeatureSystem){features, param_bool(params, "increment"), read_input_set(params, p),
                        regulator_read_limits(params, "state_limits", n)};
    settings->forgetting = read_forgetting(params, features.count);
    settings->active = strcmp(param_text(params, "strategy"), "active") == 0;
    settings->horizon = 1;
    if (!settings->active) {
        param_refuse(params, CHOICES("state_limits", "plan_length", "beta", "warmup_steps"),
                     "applies only to the strategy active.");
        return setup;
    }
    param_set_default(params, "plan_length", json_integer(16));
    param_set_default(params, "beta", json_integer(1));
    param_set_default(params, "warmup_steps", json_integer(features.count));
    settings->horizon = param_int(params, "plan_length");
    settings->beta = param_number(params, "beta");
    settings->warmup = param_int(params, "warmup_steps");
    return setup;
}

void online_describe_explorer(Context *cx, const ExploreSetup *setup, const Explorer *explorer,
                              json_t *reply) {
    const FeatureSystem *system = &setup->settings.system;
    int n = system->features.lags.m, p = system->features.lags.p, k = system->features.count;
    JSON_ADD(reply, {"plans", json_integer(explorer->plans)},
             {"opportunities", json_integer(explorer->opportunities)});
    Fit fit;
    if (!explore_fit(cx, explorer, &fit))
        return;
    FeatureModel model = {system->features, fit.coefficients, mat_zeros(cx, n, 1),
                          system->increment};
    json_t *unseen = json_array(), *uncertainty = json_null();
    for (int i = 0; i < k; i++)
        if (fit.dependent[i])
            json_array_append_new(unseen, json_string(system->features.texts[i]));
    double radius = sums_radius(n, k, explorer->count, EXPLORE_CONFIDENCE);
    if (fit.rank == k && isfinite(radius))
        uncertainty = online_uncertainty_json(
            (Uncertainty){fit.W, mat_scaled(cx, radius, fit.spread)}, radius, EXPLORE_CONFIDENCE);
    JSON_ADD(reply,
             {"model", JSON_ADD(features_model_json(&model), {"W", json_matrix(fit.W)},
                                {"states", json_strings(setup->names, n)},
                                {"inputs", json_strings(setup->names + n, p)})},
             {"uncertainty", uncertainty}, {"unexcited", unseen});
}

// Trials

json_t *online_steps_json(const int64_t *steps, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(array, json_integer(steps[i]));
    return array;
}
