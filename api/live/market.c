// The live market: its settings, its calls, and its export.
#include "api/live/market.h"

#include "api/matching/algorithms.h"

enum { MOST_EXPORTED_PAIRS = 200000 }; // about as many as one request can bring back

static const char *const UNSEEN[] = {[false] = "prior", [true] = "first", NULL};

#define SETTING_FIELDS                                                                             \
    ALGORITHM_FIELD,                                                                               \
        {"unseen", FIELD_TEXT, "An untried pair is scored from a pooled prior, or comes first.",   \
         .fallback = "\"prior\"", .choices = UNSEEN},                                              \
        {"h", FIELD_INTEGER, "etc: samples of each seat before it commits.", .min = 1,             \
         .max = 1e9},                                                                              \
        {"half_life", FIELD_NUMBER,                                                                \
         "Rounds in which a reward loses half its weight; never if absent.", .min = 1,             \
         .max = 1e12},                                                                             \
    {                                                                                              \
        "noise_std", FIELD_NUMBER, "Of `reward` about a pair's mean; estimated if absent.",        \
            .min = 0, .max = MAX_REWARD                                                            \
    }

#define COUNT_FIELDS                                                                               \
    {"round", FIELD_INTEGER, "Rounds played so far.", .fallback = "0", .min = 0, .max = 1e15},     \
        {"rewards",       FIELD_INTEGER, "Matches with a `reward` so far.",                        \
         .fallback = "0", .min = 0,      .max = 1e15},                                             \
    {                                                                                              \
        "arm_rewards", FIELD_INTEGER, "Matches with an `arm_reward` so far.",                      \
            .fallback = "0", .min = 0, .max = 1e15                                                 \
    }

static const Field market_fields[] = {
    {"agents", FIELD_OBJECT, "The side that takes one seat each.", LIST,
     .fields = market_agent_fields},
    {"arms", FIELD_OBJECT, "The side that offers seats.", LIST, .fields = market_arm_fields},
    SETTING_FIELDS,
    {"history", FIELD_OBJECT, "Rewards to start from.", LIST, .fields = market_history_fields},
    COUNT_FIELDS,
    LIVE_CREATION_FIELDS,
    {0},
};

static const Field description_fields[] = {
    COUNT_FIELDS,
    SETTING_FIELDS,
    {"agents", FIELD_INTEGER, "How many there are."},
    {"arms", FIELD_INTEGER, "How many there are."},
    {"observed_pairs", FIELD_INTEGER, "Pairs with a `reward`."},
    {"noise_used", FIELD_NUMBER, "The standard deviation that scales exploration."},
    {0},
};

static const Field export_query[] = {
    {"history", FIELD_BOOLEAN, "Include what was learned.", .fallback = "true"},
    {0},
};

static Policy read_policy(Params params) {
    Policy policy = {param_choice(params, "algorithm", ALGORITHMS),
                     param_choice(params, "unseen", UNSEEN)};
    if (policy.algorithm == POLICY_ETC)
        policy.h = param_int(params, "h");
    else if (param_has(params, "h"))
        param_fail(params, "h", "applies only to the algorithm etc. Remove it.");
    if (policy.algorithm == POLICY_POOLED && policy.unseen_first)
        param_fail(params, "unseen", "must be prior for the algorithm pooled.");
    return policy;
}

static void create(Params params, uint64_t seed, void *state) {
    Market *market = state;
    *market = (Market){
        .seed = seed,
        .policy = read_policy(params),
        .half_life = param_number_or(params, "half_life", INFINITY),
        .round = param_int64(params, "round"),
        .imported_rounds = param_int64(params, "round"),
        .sides[AGENTS].rewards = param_int64(params, "rewards"),
        .sides[ARMS].rewards = param_int64(params, "arm_rewards"),
        .sides[ARMS].beliefs.known_noise = NAN,
    };
    market->sides[AGENTS].beliefs.known_noise = param_number_or(params, "noise_std", NAN);
    // One request cannot hold enough to pass the market's limit.
    Event members = market_read_members(params, market);
    market_carry_out(params.cx, state, &members);
    Event history = market_read_history(params, market);
    market_carry_out(params.cx, state, &history);
}

static void apply(Archive *archive, void *state) {
    Event event = {0};
    market_archive_event(archive, &event);
    market_carry_out(archive->cx, state, &event);
}

static void release(void *state) {
    market_free(state);
}

static json_t *settings_json(const Market *market) {
    const Policy *policy = &market->policy;
    return JSON_OF({"round", json_integer(market->round)},
                   {"rewards", json_integer(market->sides[AGENTS].rewards)},
                   {"arm_rewards", json_integer(market->sides[ARMS].rewards)},
                   {"algorithm", json_string(ALGORITHMS[policy->algorithm])},
                   {"unseen", json_string(UNSEEN[policy->unseen_first])},
                   {"h", policy->h ? json_integer(policy->h) : NULL},
                   {"half_life", json_double(market->half_life)},
                   {"noise_std", json_double(market->sides[AGENTS].beliefs.known_noise)});
}

static json_t *describe(LiveRequest *request, void *state) {
    (void)request;
    const Market *market = state;
    const Beliefs *beliefs = &market->sides[AGENTS].beliefs;
    return JSON_ADD(settings_json(market),
                    {"agents", json_integer(market->sides[AGENTS].directory.count)},
                    {"arms", json_integer(market->sides[ARMS].directory.count)},
                    {"observed_pairs", json_integer(beliefs->pairs)},
                    {"noise_used", json_double(beliefs->pairs ? sqrt(beliefs->prior.noise) : NAN)});
}

static json_t *export(LiveRequest *request, void *state) {
    const Market *market = state;
    bool with_history = param_bool(request->query, "history");
    if (with_history && market->sides[AGENTS].beliefs.pairs + market->sides[ARMS].beliefs.pairs >
                            MOST_EXPORTED_PAIRS)
        fail(request->cx, ERROR_TOO_LARGE,
             "An export holds at most %d observed pairs. Export with ?history=false, and copy the "
             "pages of /history.",
             MOST_EXPORTED_PAIRS);
    return JSON_ADD(
        settings_json(market), {"seed", json_integer((json_int_t)market->seed)},
        {"agents", market_members_json(request->cx, market, AGENTS)},
        {"arms", market_members_json(request->cx, market, ARMS)},
        {"history", with_history ? market_history_json(market, &(int){0}, SIZE_MAX) : NULL});
}

static const LiveCall calls[] = {
    {"GET", "", "Read a market's counts and settings.", .reply = description_fields,
     .run = describe},
    {"POST", "/rounds", "Play a round: match the agents and arms that are available.",
     market_round_body, .reply = market_round_reply, .run = market_play_round},
    {"GET", "/rounds/{round}", "Read a round again.", .reply = market_round_reply,
     .run = market_get_round},
    {"GET", "/rounds/{round}/agents/{agent}", "Explain what an agent got in a round.",
     .reply = market_explanation_reply, .run = market_explain},
    {"POST", "/rewards", "Report how matches went.", market_rewards_body,
     .reply = market_rewards_reply, .run = market_report_rewards},
    {"POST", "/history", "Add rewards from outside the market's rounds.", market_history_body,
     .reply = market_history_reply, .run = market_add_history},
    {"GET", "/history", "Read what was learned, in pages.", .query = market_history_query,
     .reply = market_history_page, .run = market_get_history},
    {"POST", "/participants", "Add or change agents and arms in bulk.", market_participants_body,
     .reply = market_participants_reply, .run = market_add_participants},
    {"GET", "/agents/{agent}", "Read an agent and what it has learned.",
     .reply = market_agent_reply, .run = market_get_agent},
    {"PUT", "/agents/{agent}", "Add an agent, or change the fields given.", market_agent_fields,
     .reply = market_agent_fields, .run = market_put_agent},
    {"DELETE", "/agents/{agent}", "Remove an agent and what it has learned.",
     .reply = market_removal_reply, .run = market_delete_agent},
    {"GET", "/arms/{arm}", "Read an arm and what it has learned.", .reply = market_arm_reply,
     .run = market_get_arm},
    {"PUT", "/arms/{arm}", "Add an arm, or change the fields given.", market_arm_fields,
     .reply = market_arm_fields, .run = market_put_arm},
    {"DELETE", "/arms/{arm}", "Remove an arm and what was learned about it.",
     .reply = market_removal_reply, .run = market_delete_arm},
    {"GET", "/overview", "Summarise a market's rounds and its best-known pairs.",
     .reply = market_overview_reply, .run = market_overview},
    {"GET", "/export", "Export a market, as the body that creates it again.", .query = export_query,
     .reply = market_fields, .run = export},
    {0},
};

const LiveType market_type = {
    .name = "market",
    .summary = "A two-sided market that learns its agents' preferences from rewards.",
    .params = market_fields,
    .example = "{\"agents\": [{\"id\": \"ann\"}, {\"id\": \"bo\"}],"
               " \"arms\": [{\"id\": \"x\", \"prefers\": [\"bo\", \"ann\"]}, {\"id\": \"y\"}]}",
    .calls = calls,
    .state_size = sizeof(MarketState),
    .create = create,
    .archive = market_archive,
    .version = MARKET_VERSION,
    .apply = apply,
    .release = release,
};
