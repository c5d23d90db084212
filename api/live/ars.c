// The learner `ars`: random search in which the caller plays the episodes.
//
// A batch is one iteration. Its policies follow from the state, so asking changes nothing.
#include "api/live/live.h"
#include "api/search/policy.h"
#include "api/search/settings.h"

#define MAX_WEIGHTS_ASKED 2e6 // in one batch
#define MAX_STATISTIC 1e100

enum { MAX_SIZE = 10000 };

typedef struct {
    Ars ars;
    Matrix returns;  // of the open batch; NaN until told
    Matrix previous; // of the one before, so that a late repeat is known as one
} Learner;

static const Field params_fields[] = {
    {"observations", FIELD_INTEGER, "How many numbers the policy sees.", .required = true, .min = 1,
     .max = MAX_SIZE},
    {"actions", FIELD_INTEGER, "How many it sets.", .required = true, .min = 1, .max = MAX_SIZE},
    ARS_SETTINGS_FIELDS,
    POLICY_FIELD("The policy to start from, or the id of an ars job."),
    {"action_limits", FIELD_OBJECT,
     "Limits for each policy to carry. The starting one's by default.",
     .fields = action_limit_fields},
    {0},
};

static void create(Params params, uint64_t seed, void *state) {
    Context *cx = params.cx;
    int n = param_int(params, "observations"), p = param_int(params, "actions");
    ArsSettings settings = ars_settings_read(params, (ArsSettings){ARS_V1_T, 0.02, 0.03, 16, 8});
    ars_settings_require_room(params, settings, (Matrix){p, n}, MAX_WEIGHTS_ASKED);
    Policy blank = policy_new(cx, p, n);
    Learner *learner = state;
    learner->ars = ars_new(cx, settings, seed, &blank, NULL);
    if (param_has(params, "policy")) {
        double count;
        Policy start = policy_read(params, p, n, &count);
        ars_start_from(&learner->ars, &start, count);
        learner->ars.policy.min = start.min;
        learner->ars.policy.max = start.max;
    }
    policy_read_limits(params, &learner->ars.policy);
    learner->returns = mat_zeros(cx, ars_candidates(settings), 1);
    mat_fill(learner->returns, NAN);
}

static void archive(Archive *archive, void *state) {
    Learner *learner = state;
    archive_ars(archive, &learner->ars);
    archive_matrix(archive, &learner->returns);
    archive_matrix(archive, &learner->previous);
}

static json_t *pending_json(const Learner *learner) {
    json_t *pending = json_array();
    for (int i = 0; i < learner->returns.rows; i++)
        if (isnan(learner->returns.data[i]))
            json_array_append_new(pending, json_integer(i));
    return pending;
}

static json_t *describe(LiveRequest *request, void *state) {
    const Learner *learner = state;
    const Ars *ars = &learner->ars;
    Policy policy = policy_new(request->cx, ars->policy.M.rows, ars->policy.M.cols);
    ars_policy(ars, &policy);
    double mean = learner->previous.data ? 0 : NAN;
    for (int i = 0; learner->previous.data && i < learner->previous.rows; i++)
        mean += learner->previous.data[i] / learner->previous.rows;
    return JSON_OF({"policy", policy_json(&policy, ars->seen.count)},
                   {"batch", json_integer(ars->iteration)}, {"pending", pending_json(learner)},
                   {"episodes", json_integer(ars->iteration * learner->returns.rows)},
                   {"mean_return", json_double(mean)});
}

static json_t *ask(LiveRequest *request, void *state) {
    const Learner *learner = state;
    const Ars *ars = &learner->ars;
    Matrix directions = ars_directions(request->cx, ars);
    Policy candidate = ars->policy;
    candidate.M = mat_copy(request->cx, candidate.M);
    json_t *policies = json_array();
    for (int i = 0; i < learner->returns.rows; i++) {
        ars_candidate(ars, directions, i, candidate.M);
        json_array_append_new(policies, policy_json(&candidate, ars->seen.count));
    }
    return JSON_OF({"batch", json_integer(ars->iteration)}, {"pending", pending_json(learner)},
                   {"policies", policies});
}

static Moments read_statistics(Params body, int n) {
    if (!param_has(body, "statistics"))
        param_fail(body, "statistics",
                   "is required, since this variant normalises: give the count, mean and variance "
                   "of the observations in the episodes that you now report.");
    Params given = param_object(body, "statistics");
    Matrix mean = param_vector(given, "mean", n), squares = param_vector(given, "variance", n);
    if (mat_max_abs(mean) > MAX_STATISTIC)
        param_fail(given, "mean", "is over %g; leave out episodes that diverged.", MAX_STATISTIC);
    for (int j = 0; j < n; j++)
        if (squares.data[j] < 0 || squares.data[j] > MAX_STATISTIC)
            param_fail(given, "variance", "must be from 0 to %g.", MAX_STATISTIC);
    double count = param_number(given, "count");
    mat_scale(squares, count);
    return (Moments){n, count, mean.data, squares.data};
}

static Matrix returns_of_batch(Params body, const Learner *learner) {
    int64_t batch = param_int64(body, "batch"), open = learner->ars.iteration;
    if (batch != open && batch != open - 1)
        fail_field(body.cx, "batch", ERROR_CONFLICT,
                   "Batch %lld %s. Ask again: batch %lld is open.", (long long)batch,
                   batch > open ? "has not begun" : "is over", (long long)open);
    return batch == open ? learner->returns : learner->previous;
}

typedef struct {
    int accepted, duplicates;
} Told;

static Told take_returns(Params body, Matrix known) {
    const json_t *given = param_json(body, "returns");
    if (json_array_size(given) != (size_t)known.rows)
        param_fail(body, "returns",
                   "must have %d entries, in the order of `policies`, with null "
                   "for those not yet known.",
                   known.rows);
    Told told = {0};
    for (int i = 0; i < known.rows; i++) {
        const json_t *entry = json_array_get(given, (size_t)i);
        if (json_is_null(entry))
            continue;
        const char *name = arena_printf(body.cx, "returns[%d]", i);
        if (!json_is_number(entry))
            param_fail(body, name, "must be a number or null.");
        if (!isnan(known.data[i]) && known.data[i] != json_number_value(entry))
            fail_field(body.cx, name, ERROR_CONFLICT,
                       "%s was already told as %.17g. Nothing was taken; send null in its place.",
                       name, known.data[i]);
        *(isnan(known.data[i]) ? &told.accepted : &told.duplicates) += 1;
        known.data[i] = json_number_value(entry);
    }
    return told;
}

static json_t *tell(LiveRequest *request, void *state) {
    Learner *learner = state;
    Ars *ars = &learner->ars;
    Params body = request->body;
    Told told = take_returns(body, returns_of_batch(body, learner));
    if (!ars_normalizes(ars->settings.variant)) {
        if (param_has(body, "statistics"))
            param_fail(body, "statistics", "is only for V2, V2-t and fast; this learner is %s.",
                       ars_variant_names[ars->settings.variant]);
    } else if (told.accepted > 0) {
        Moments seen = read_statistics(body, ars->policy.M.cols);
        ars_observe(ars, &seen);
    }
    bool complete = mat_is_finite(learner->returns);
    if (complete) {
        ars_update(request->cx, ars, ars_directions(request->cx, ars), learner->returns.data);
        learner->previous = mat_copy(request->cx, learner->returns);
        mat_fill(learner->returns, NAN);
    }
    return JSON_OF({"accepted", json_integer(told.accepted)},
                   {"duplicates", json_integer(told.duplicates)},
                   {"updated", json_boolean(complete)}, {"batch", json_integer(ars->iteration)},
                   {"pending", pending_json(learner)});
}

// clang-format off
#define OPEN_BATCH_FIELDS                                                                          \
    {"batch", FIELD_INTEGER, "The number of the open batch, from 0."},                             \
    {"pending", FIELD_INTEGER, "The positions in it whose returns are still wanted.", .count = LIST}
// clang-format on

static const Field description_fields[] = {
    {"policy", FIELD_OBJECT, "The current policy.", .fields = policy_fields},
    OPEN_BATCH_FIELDS,
    {"episodes", FIELD_INTEGER, "Returns in all finished batches."},
    {"mean_return", FIELD_NUMBER, "The mean of those in the last."},
    {0},
};

static const Field asked_fields[] = {
    OPEN_BATCH_FIELDS,
    {"policies", FIELD_OBJECT,
     "To play an episode each. Except with fast, they come in opposite pairs.", .count = LIST,
     .fields = policy_fields},
    {0},
};

static const Field statistics_fields[] = {
    {"count", FIELD_INTEGER, "Observations.", .required = true, .min = 1, .max = 1e12},
    {"mean", FIELD_MATRIX, "Of each coordinate.", .required = true},
    {"variance", FIELD_MATRIX, "Of each coordinate, dividing by the count.", .required = true},
    {0},
};

static const Field tell_fields[] = {
    {"batch", FIELD_INTEGER, "As `ask` gave it.", .required = true, .min = 0, .max = INFINITY},
    {"returns", FIELD_ANY, "In the order of `policies`, with null for those not yet known.",
     .count = LIST, .required = true},
    {"statistics", FIELD_OBJECT,
     "V2, V2-t and fast: of the observations in the episodes newly told.",
     .fields = statistics_fields},
    {0},
};

static const Field told_fields[] = {
    {"accepted", FIELD_INTEGER, "Returns that were new."},
    {"duplicates", FIELD_INTEGER, "Returns that had been told before."},
    {"updated", FIELD_BOOLEAN, "Whether this call finished the batch, and opened the next."},
    OPEN_BATCH_FIELDS,
    {0},
};

static const LiveCall calls[] = {
    {"GET", "", "The current policy.", .reply = description_fields, .run = describe},
    {"POST", "/ask", "The policies to try. They stay the same until all their returns are told.",
     .reply = asked_fields, .run = ask, .only_reads = true},
    {"POST", "/tell", "Report some or all of a batch's returns.", .body = tell_fields,
     .reply = told_fields, .run = tell},
    {0},
};

const LiveType ars_learner = {
    .name = "ars",
    .summary = "Augmented Random Search on a simulator or rig of your own, by ask and tell.",
    .params = params_fields,
    .example = "{\"observations\": 4, \"actions\": 1, \"variant\": \"V2-t\"}",
    .calls = calls,
    .state_size = sizeof(Learner),
    .create = create,
    .archive = archive,
    .version = 1,
};
