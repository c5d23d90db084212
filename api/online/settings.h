// The settings that each online learner's job and its live form have in common.
#pragma once

#include "api/control/regulator.h"
#include "api/identify/result.h"
#include "engine/online/adaptive.h"
#include "engine/online/explore.h"

enum { MAX_EXPLORE_FEATURES = 200, MAX_EXPLORE_SIZE = 64 };

// In the order of AdaptiveStrategy.
#define ADAPTIVE_STRATEGIES "top_up", "ce", "robust", "thompson", "optimism", "known_b"

extern const char *const adaptive_strategy_names[];
extern const Field online_warmup_fields[], online_point_fields[];

// Rows for a field table.
// clang-format off
#define ADAPTIVE_FIELDS                                                                            \
    Q_FIELD, R_FIELD, S_FIELD,                                                                     \
    {"initial_gain", FIELD_MATRIX, "A stabilising K to start from and to fall back on. Zero."},    \
    {"warmup", FIELD_OBJECT, "Steps under the initial gain and random inputs.",                    \
     .fields = online_warmup_fields},                                                              \
    {"operating_point", FIELD_OBJECT, "The state and input that the cost is measured from.",       \
     .fields = online_point_fields},                                                               \
    {"offset", FIELD_BOOLEAN, "Also learn a constant term, and cancel its effect."},               \
    {"input_limits", FIELD_OBJECT, "No input goes past these.", .fields = regulator_limits_fields},    \
    {"exploration", FIELD_NUMBER, "Multiplies the strategy's dither, or its spread of models.",    \
     .min = 0, .max = 1000},                                                                       \
    {"confidence", FIELD_NUMBER, "Of the set of models.", .min = 0.5, .max = 0.999999},            \
    FORGETTING_FIELD

#define FORGETTING_FIELD                                                                           \
    {"forgetting", FIELD_NUMBER, "The weight that old samples keep at each step. 1 keeps all.",    \
     .min = 0.9, .max = 1}

#define EXPLORE_FIELDS                                                                             \
    {"states", FIELD_ANY, "Their names, or a count for x1, x2, ..", .required = true},             \
    {"inputs", FIELD_ANY, "Their names, or a count for u1, u2, ..", .required = true},             \
    {"features", FIELD_TEXT, "Formulas over those names: x[t+1] = coefficients phi(x, u) + w.",    \
     LIST, .required = true},                                                                      \
    {"increment", FIELD_BOOLEAN, "The present state is added to that.", .fallback = "false"},      \
    {"input_limits", FIELD_OBJECT, "A box for the inputs. Give this or input_radius.",             \
     .fields = regulator_limits_fields},                                                               \
    {"input_radius", FIELD_NUMBER, "A bound on the length of the input vector.",                   \
     .min = 0, .max = 1e50, .open = true},                                                         \
    {"strategy", FIELD_TEXT, "Plan the inputs, or draw them at random.",                           \
     .fallback = "\"active\"", .choices = CHOICES("active", "random")},                            \
    {"state_limits", FIELD_OBJECT, "Plans keep the predicted state within these.",                 \
     .fields = regulator_limits_fields},                                                               \
    {"plan_length", FIELD_INTEGER, "Steps in each plan.", .min = 1, .max = 200},                   \
    {"beta", FIELD_NUMBER, "A measurement is taken at once if phi' G^-1 phi reaches this.",        \
     .min = 0, .max = INFINITY, .open = true},                                                     \
    {"warmup_steps", FIELD_INTEGER, "Random steps before the first plan. One for each feature.",   \
     .min = 0, .max = 1e9},                                                                        \
    FORGETTING_FIELD

#define EXPLORER_RESULT_FIELDS                                                                     \
    {"model", FIELD_OBJECT, "The least-squares estimate.", .fields = identified_model_fields},     \
    {"uncertainty", FIELD_OBJECT, "A set for the coefficients; null while any is unexcited.",      \
     .fields = identified_uncertainty_fields},                                                     \
    {"unexcited", FIELD_TEXT, "Features that the data say nothing of. They get zeros.", LIST},     \
    {"plans", FIELD_INTEGER, "Trajectories planned."},                                             \
    {"opportunities", FIELD_INTEGER, "Informative measurements that were taken at once."}
// clang-format on

// For each input: its logged deviation, else a tenth of the range between its limits, else 1.
Matrix online_usual_dither(Context *cx, const Plant *plant, Limits limits);
// The warm-up's length, with each input's deviation. The last argument is also its default.
int online_read_warmup(Params params, int steps, Matrix *input_std);

typedef struct {
    AdaptiveSettings settings; // in deviations from the point
    Matrix x, u;               // the operating point
} AdaptiveSetup;

// All but `offset` and `B`. Only the sizes and the logged ranges of `plant` are used.
AdaptiveSetup online_read_adaptive(Params params, const Plant *plant, AdaptiveStrategy strategy);

typedef struct {
    ExploreSettings settings;
    const char *const *names; // the states, then the inputs
} ExploreSetup;

ExploreSetup online_read_explore(Params params);
// Adds the members of EXPLORER_RESULT_FIELDS to `reply`. The model needs enough samples.
void online_describe_explorer(Context *cx, const ExploreSetup *setup, const Explorer *explorer,
                              json_t *reply);
json_t *online_steps_json(const int64_t *steps, int count);
// {confidence, left, right, radius}
json_t *online_uncertainty_json(Uncertainty set, double radius, double confidence);
