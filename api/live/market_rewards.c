// Rewards for a market's matches, and history from before or outside it.
#include "api/live/market.h"

#include "api/live/market_ledger.h"
#include "api/matching/algorithms.h"

enum { HISTORY_END = SIDE_COUNT * MAX_PARTICIPANTS };

static const char *const REWARD_NAMES[] = {[AGENTS] = "reward", [ARMS] = "arm_reward"};

#define REWARD_FIELDS                                                                              \
    {"reward", FIELD_NUMBER, "What the agent got, on any scale; higher is better.",                \
     .min = -MAX_REWARD, .max = MAX_REWARD},                                                       \
    {                                                                                              \
        "arm_reward", FIELD_NUMBER, "What the arm got. One without `prefers` learns from it.",     \
            .min = -MAX_REWARD, .max = MAX_REWARD                                                  \
    }

static const Field report_fields[] = {
    {"match", FIELD_TEXT, "The id that its round gave it.", .required = true},
    REWARD_FIELDS,
    {0},
};

const Field market_rewards_body[] = {
    {"rewards", FIELD_OBJECT, "All are taken, or none.", LIST, .required = true,
     .fields = report_fields},
    {0},
};

const Field market_rewards_reply[] = {
    {"accepted", FIELD_INTEGER, "Entries that told something new."},
    {"duplicates", FIELD_INTEGER, "Entries that repeated what was known."},
    {0},
};

const Field market_history_fields[] = {
    {"agent", FIELD_TEXT, "Its id.", .required = true},
    {"arm", FIELD_TEXT, "Its id.", .required = true},
    REWARD_FIELDS,
    {"count", FIELD_INTEGER, "The reward is the mean of this many; 1 if absent.", .min = 1,
     .max = 1e12},
    {"std", FIELD_NUMBER, "Their sample standard deviation, if it is known.", .min = 0,
     .max = 10 * MAX_REWARD},
    {"weight", FIELD_NUMBER, "What they count for now; `count` if absent.", .min = 0, .max = 1e13,
     .open = true},
    {0},
};

const Field market_history_body[] = {
    {"history", FIELD_OBJECT, "All is taken, or none.", LIST, .required = true,
     .fields = market_history_fields},
    {0},
};

const Field market_history_reply[] = {{"accepted", FIELD_INTEGER, "Entries."}, {0}};

const Field market_history_query[] = {
    {"limit", FIELD_INTEGER, "A page ends with the participant whose entries reach this.",
     .fallback = "50000", .min = 1, .max = 100000},
    {"after", FIELD_INTEGER, "The `next` of the page before.", .fallback = "0", .min = 0,
     .max = HISTORY_END},
    {0},
};

const Field market_history_page[] = {
    {"history", FIELD_OBJECT, "One entry per observed pair and side.", LIST,
     .fields = market_history_fields},
    {"next", FIELD_INTEGER, "Pass it as `after` for the next page; null on the last."},
    {0},
};

static Event new_lessons(Context *cx, int most) {
    Event event = {EVENT_LESSONS};
    for (Role role = AGENTS; role < SIDE_COUNT; role++)
        event.lessons[role].list = NEW_ARRAY(cx, Lesson, most);
    return event;
}

static void add_lesson(Event *event, Role role, const int *slots, Observed rewards) {
    Lessons *lessons = &event->lessons[role];
    rewards.subject = slots[role_opposite(role)];
    lessons->list[lessons->count++] = (Lesson){slots[role], rewards};
}

static void require_a_reward(Params entry) {
    if (!param_has(entry, "reward") && !param_has(entry, "arm_reward"))
        param_json(entry, "reward");
}

// True if the entry tells anything new.
static bool take_report(Params entry, const Market *market, Ledger *ledger, Event *event) {
    const char *text = param_text(entry, "match");
    MatchId id;
    const Match *match = ledger_parse_id(market, text, &id) ? ledger_find(ledger, id) : NULL;
    if (!match)
        fail_field(entry.cx, param_path(entry, "match"), "unknown_id",
                   "This market made no match \"%.80s\". Nothing in the batch was taken.", text);
    require_a_reward(entry);
    bool news = false;
    for (Role role = AGENTS; role < SIDE_COUNT; role++) {
        if (!param_has(entry, REWARD_NAMES[role]))
            continue;
        double reward = param_number(entry, REWARD_NAMES[role]), known = match->rewards[role];
        if (reward == known)
            continue;
        if (!isnan(known))
            fail_field(entry.cx, param_path(entry, REWARD_NAMES[role]), ERROR_CONFLICT,
                       "The match \"%s\" already has the %s %s. Nothing in the batch was taken.",
                       text, REWARD_NAMES[role],
                       (const char *)json_to_text(entry.cx, json_double(known)).data);
        news = true;
        ledger_report(ledger, (Report){id, role, reward});
        event->lessons[role].reported++;
        if (ledger_both_remain(market, match, id.round))
            add_lesson(
                event, role, match->slots,
                (Observed){.count = 1, .weight = market_weight(market, id.round), .mean = reward});
    }
    return news;
}

json_t *market_report_rewards(LiveRequest *request, void *state) {
    const Market *market = state;
    int count = param_count(request->body, "rewards"), accepted = 0;
    Event event = new_lessons(request->cx, count);
    Ledger ledger = {request, state};
    for (int k = 0; k < count; k++)
        accepted += take_report(param_item(request->body, "rewards", k), market, &ledger, &event);
    ledger_close(&ledger, &event);
    if (accepted > 0)
        market_decide(request, market, &event);
    return JSON_OF({"accepted", json_integer(accepted)},
                   {"duplicates", json_integer(count - accepted)});
}

static Observed read_summary(Params entry) {
    int64_t count = param_int64_or(entry, "count", 1);
    Observed summary = {.count = count, .weight = (double)count};
    if (param_has(entry, "weight"))
        summary.weight = param_number(entry, "weight");
    if (summary.weight > (double)count)
        param_fail(entry, "weight", "must not be above the count.");
    if (param_has(entry, "std") && count > 1) {
        summary.dof = summary.weight * (1 - 1 / (double)count);
        summary.spread = pow(param_number(entry, "std"), 2) * summary.dof;
    }
    return summary;
}

Event market_read_history(Params params, const Market *market) {
    int count = param_count(params, "history");
    Event event = new_lessons(params.cx, count);
    Roster agents = market_roster(market, AGENTS), arms = market_roster(market, ARMS);
    for (int k = 0; k < count; k++) {
        Params entry = param_item(params, "history", k);
        int slots[SIDE_COUNT];
        slots[AGENTS] = roster_slot(&agents, entry, "agent", param_text(entry, "agent"));
        slots[ARMS] = roster_slot(&arms, entry, "arm", param_text(entry, "arm"));
        require_a_reward(entry);
        Observed summary = read_summary(entry);
        for (Role role = AGENTS; role < SIDE_COUNT; role++) {
            if (param_has(entry, REWARD_NAMES[role])) {
                summary.mean = param_number(entry, REWARD_NAMES[role]);
                add_lesson(&event, role, slots, summary);
            }
        }
    }
    return event;
}

json_t *market_add_history(LiveRequest *request, void *state) {
    Event event = market_read_history(request->body, state);
    market_decide(request, state, &event);
    return JSON_OF({"accepted", json_integer(param_count(request->body, "history"))});
}

static json_t *summary_json(const Market *market, Role role, int rater, const Observed *pair) {
    int agent = role == AGENTS ? rater : pair->subject, arm = role == ARMS ? rater : pair->subject;
    return JSON_OF(
        {"agent", json_string(market->sides[AGENTS].directory.entries[agent].id)},
        {"arm", json_string(market->sides[ARMS].directory.entries[arm].id)},
        {REWARD_NAMES[role], json_double(pair->mean)}, {"count", json_integer(pair->count)},
        {"std", pair->dof > 0 ? json_double(sqrt(pair->spread / pair->dof)) : NULL},
        {"weight", pair->weight < (double)pair->count ? json_double(pair->weight) : NULL});
}

// A cursor counts the agents' slots and then the arms'. A page ends with a whole participant.
json_t *market_history_json(const Market *market, int *cursor, size_t enough) {
    json_t *list = json_array();
    for (; *cursor < HISTORY_END && json_array_size(list) < enough; ++*cursor) {
        Role role = *cursor / MAX_PARTICIPANTS;
        int slot = *cursor % MAX_PARTICIPANTS;
        if (!directory_has(&market->sides[role].directory, slot))
            continue;
        const Rater *rater = &market->sides[role].beliefs.raters[slot];
        for (int k = 0; k < rater->count; k++)
            json_array_append(list, summary_json(market, role, slot, &rater->observed[k]));
    }
    return list;
}

json_t *market_get_history(LiveRequest *request, void *state) {
    int cursor = param_int(request->query, "after");
    json_t *history =
        market_history_json(state, &cursor, (size_t)param_int(request->query, "limit"));
    return JSON_OF({"history", history},
                   {"next", cursor < HISTORY_END ? json_integer(cursor) : json_null()});
}
