// A market at a glance, for its plot: how its rounds went, and its best-known pairs.
#include "api/live/market.h"

#include "api/live/market_ledger.h"
#include "api/matching/indexed.h"

enum { MOST_POINTS = 200, SAMPLED_STRETCHES = 4, STRETCH = 64, MOST_AGENTS = 30, MOST_ARMS = 24 };

static const Field curve_fields[] = {
    {"round", FIELD_INTEGER, "Up to 200, evenly spaced.", LIST},
    {"matched", FIELD_INTEGER, "Matches made.", LIST},
    {"mean_reward", FIELD_NUMBER, "Over up to 256 of them; null without rewards.", LIST},
    {0},
};

static const Field pair_fields[] = {
    {"agents", FIELD_TEXT, "The 30 with the most rewards.", LIST},
    {"arms", FIELD_TEXT, "The 24 that those have the most rewards from.", LIST},
    {"mean", FIELD_MATRIX, "Agents x arms; null if unobserved."},
    {"matched", FIELD_INTEGER, "Per agent, the index in `arms` of its last round's arm.", LIST},
    {0},
};

const Field market_overview_reply[] = {
    {"curve", FIELD_OBJECT, "By round.", .fields = curve_fields},
    {"pairs", FIELD_OBJECT, "Mean rewards.", .fields = pair_fields},
    {0},
};

static double sample_mean_reward(Ledger *ledger, int64_t round, int matches) {
    int stretches = (matches + STRETCH - 1) / STRETCH;
    double sum = 0, count = 0;
    for (int stretch = 0; stretch < stretches; stretch += 1 + (stretches - 1) / SAMPLED_STRETCHES) {
        for (int k = stretch * STRETCH; k < MIN((stretch + 1) * STRETCH, matches); k++) {
            double reward = ledger_find(ledger, (MatchId){round, k})->rewards[AGENTS];
            sum += isnan(reward) ? 0 : reward;
            count += !isnan(reward);
        }
    }
    return sum / count;
}

static json_t *curve_json(Ledger *ledger, const Market *market) {
    json_t *rounds = json_array(), *matched = json_array(), *means = json_array();
    int64_t played = market->round - market->imported_rounds, points = MIN(played, MOST_POINTS);
    for (int64_t point = 1; point <= points; point++) {
        int64_t round = market->imported_rounds + played * point / points;
        int matches = ledger_count(ledger, round);
        json_array_append(rounds, json_integer(round));
        json_array_append(matched, json_integer(matches));
        json_array_append(means, json_double(sample_mean_reward(ledger, round, matches)));
    }
    return JSON_OF({"round", rounds}, {"matched", matched}, {"mean_reward", means});
}

typedef struct {
    int count;
    int *slots;
    int *place; // per slot: its index in `slots`, or NOBODY
    json_t *ids;
} Selection;

static Selection most_rewarded(Context *cx, const Directory *directory, const double *rewards,
                               int most) {
    const int *order = order_by_value(cx, rewards, NULL, directory->slots);
    Selection chosen = {0, NEW_ARRAY(cx, int, most), NEW_ARRAY(cx, int, directory->slots),
                        json_array()};
    for (int k = 0; k < directory->slots; k++) {
        int slot = order[k];
        chosen.place[slot] = NOBODY;
        if (chosen.count < most && directory_has(directory, slot)) {
            chosen.place[slot] = chosen.count;
            chosen.slots[chosen.count++] = slot;
            json_array_append(chosen.ids, json_string(directory->entries[slot].id));
        }
    }
    return chosen;
}

static json_t *last_matches(Ledger *ledger, const Market *market, Selection agents,
                            Selection arms) {
    int *matched = NEW_ARRAY(ledger->request->cx, int, agents.count);
    for (int k = 0; k < agents.count; k++)
        matched[k] = NOBODY;
    for (int k = 0; k < ledger_count(ledger, market->round); k++) {
        const Match *match = ledger_find(ledger, (MatchId){market->round, k});
        if (ledger_both_remain(market, match, market->round) &&
            agents.place[match->slots[AGENTS]] != NOBODY)
            matched[agents.place[match->slots[AGENTS]]] = arms.place[match->slots[ARMS]];
    }
    return indexed_assignment(matched, agents.count);
}

static json_t *pairs_json(Ledger *ledger, const Market *market) {
    Context *cx = ledger->request->cx;
    const MarketSide *side = &market->sides[AGENTS];
    const Rater *raters = side->beliefs.raters;
    double *of_agent = NEW_ARRAY(cx, double, side->directory.slots);
    for (int slot = 0; slot < side->directory.slots; slot++)
        for (int k = 0; k < raters[slot].count; k++)
            of_agent[slot] += (double)raters[slot].observed[k].count;
    Selection agents = most_rewarded(cx, &side->directory, of_agent, MOST_AGENTS);

    double *of_arm = NEW_ARRAY(cx, double, market->sides[ARMS].directory.slots);
    for (int i = 0; i < agents.count; i++) {
        const Rater *rater = &raters[agents.slots[i]];
        for (int k = 0; k < rater->count; k++)
            of_arm[rater->observed[k].subject] += (double)rater->observed[k].count;
    }
    Selection arms = most_rewarded(cx, &market->sides[ARMS].directory, of_arm, MOST_ARMS);

    Matrix means = mat_zeros(cx, agents.count, arms.count);
    for (int i = 0; i < agents.count; i++) {
        for (int j = 0; j < arms.count; j++) {
            const Observed *pair = beliefs_find(&side->beliefs, agents.slots[i], arms.slots[j]);
            AT(means, i, j) = pair ? pair->mean : NAN;
        }
    }
    return JSON_OF({"agents", agents.ids}, {"arms", arms.ids}, {"mean", json_matrix(means)},
                   {"matched", last_matches(ledger, market, agents, arms)});
}

json_t *market_overview(LiveRequest *request, void *state) {
    Ledger ledger = {request, state};
    return JSON_OF({"curve", curve_json(&ledger, state)}, {"pairs", pairs_json(&ledger, state)});
}
