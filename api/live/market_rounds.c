// Playing a round, reading it again, and explaining it.
#include "api/live/market.h"

#include "api/live/market_ledger.h"

#include <stdlib.h>
#include <string.h>

static const char *const VERDICTS[] = {
    [VERDICT_STABLE] = "stable",
    [VERDICT_PROBE] = "probe",
    [VERDICT_EXPLORING] = "exploring",
    [VERDICT_OUTRANKED] = "outranked",
    [VERDICT_NOT_ACCEPTED] = "not_accepted",
    [VERDICT_RETRACTED] = "retracted",
    [VERDICT_NO_ARMS] = "no_arms",
    [VERDICT_PAUSED] = "paused",
    NULL,
};

const Field market_round_body[] = {
    {"agents", FIELD_TEXT, "The agents available now; all if absent.", LIST},
    {"arms", FIELD_TEXT, "The arms available now; all if absent.", LIST},
    {"candidates", FIELD_OBJECT, "{agent: [arms]}: the only arms that it may get in this round."},
    {"rankings", FIELD_OBJECT,
     "{agent: [arms]}: its own ranking for this round, " RANKING_HELP "."},
    {"forbid", FIELD_OBJECT, "{agent: [arms]}: pairs that must not be matched in this round."},
    {0},
};

static const Field match_fields[] = {
    {"id", FIELD_TEXT, "Report its reward under this id."},
    {"agent", FIELD_TEXT, "Its id."},
    {"arm", FIELD_TEXT, "Its id."},
    {0},
};

static const Field unmatched_fields[] = {
    {"agent", FIELD_TEXT, "Its id."},
    {"reason", FIELD_TEXT, "Why it has no arm.",
     .choices = CHOICES("outranked", "not_accepted", "no_arms", "paused", "exploring")},
    {0},
};

const Field market_round_reply[] = {
    {"round", FIELD_INTEGER, "Its number, from 1."},
    {"matches", FIELD_OBJECT, "One per agent that got an arm.", LIST, .fields = match_fields},
    {"unmatched", FIELD_OBJECT, "The other available agents.", LIST, .fields = unmatched_fields},
    {0},
};

#define JUDGEMENT_FIELDS                                                                           \
    {"arm", FIELD_TEXT, "Its id."},                                                                \
        {"reason", FIELD_TEXT, "Why the agent got it, or did not.", .choices = VERDICTS},          \
        {"count", FIELD_INTEGER, "The agent's rewards from it, before this round."},               \
        {"mean", FIELD_NUMBER, "Their mean; null without any."}, {                                 \
        "score", FIELD_NUMBER, "What the agent ranked it by; null if infinite."                    \
    }

const Field market_explanation_reply[] = {
    {"round", FIELD_INTEGER, "Its number."},
    {"agent", FIELD_TEXT, "Its id."},
    JUDGEMENT_FIELDS,
    {"match", FIELD_TEXT, "The id of its match."},
    {"reward", FIELD_NUMBER, "Reported for the match so far."},
    {"arm_reward", FIELD_NUMBER, "Likewise."},
    {"turned_down_by", FIELD_OBJECT, "The arms that it ranked higher: the first five.", LIST,
     .fields = (const Field[]){JUDGEMENT_FIELDS, {0}}},
    {0},
};

static void archive_judgement(Archive *archive, Judgement *judgement) {
    int verdict = judgement->verdict;
    archive_int(archive, &verdict);
    judgement->verdict = verdict;
    archive_text(archive, &judgement->arm);
    if (!judgement->arm)
        return;
    archive_double(archive, &judgement->score);
    archive_int64(archive, &judgement->count);
    if (judgement->count > 0)
        archive_double(archive, &judgement->mean);
}

// By id, since a slot may later be another's.
static void archive_round(Archive *archive, Round *round) {
    archive_int(archive, &round->count);
    if (archive->loading)
        round->placements = NEW_ARRAY(archive->cx, Placement, round->count);
    for (int k = 0; k < round->count; k++) {
        Placement *placement = &round->placements[k];
        archive_text(archive, &placement->agent);
        archive_judgement(archive, &placement->own);
        archive_int(archive, &placement->refusal_count);
        for (int refusal = 0; refusal < placement->refusal_count; refusal++)
            archive_judgement(archive, &placement->refusals[refusal]);
    }
}

static json_t *round_json(const Market *market, int64_t number, Round round) {
    json_t *matches = json_array(), *unmatched = json_array();
    for (int k = 0; k < round.count; k++) {
        const Placement *placement = &round.placements[k];
        json_t *agent = json_string(placement->agent);
        MatchId id = {number, (int)json_array_size(matches)};
        if (placement->own.arm)
            json_array_append(matches, JSON_OF({"id", ledger_id_json(market, id)}, {"agent", agent},
                                               {"arm", json_string(placement->own.arm)}));
        else
            json_array_append(unmatched,
                              JSON_OF({"agent", agent},
                                      {"reason", json_string(VERDICTS[placement->own.verdict])}));
    }
    return JSON_OF({"round", json_integer(number)}, {"matches", matches}, {"unmatched", unmatched});
}

typedef PreferenceList ListReader(Roster *roster, Params params, const char *name);

// The object `name` of {agent: [arms]}, by slot. NULL if it is absent.
static const Listing *read_per_agent(Params body, const char *name, Roster *rosters,
                                     ListReader *read) {
    if (!param_has(body, name))
        return NULL;
    Params given = param_object(body, name);
    Listing *listings = NEW_ARRAY(body.cx, Listing, rosters[AGENTS].slots);
    const char *agent;
    json_t *arms;
    json_object_foreach (given.json, agent, arms) {
        int slot = roster_slot(&rosters[AGENTS], given, "", agent);
        if (!json_is_null(arms))
            listings[slot] = market_listing(body.cx, read(&rosters[ARMS], given, agent));
    }
    return listings;
}

static Listing read_available(Params body, const char *name, Roster *roster) {
    return param_has(body, name) ? market_listing(body.cx, roster_set(roster, body, name))
                                 : (Listing){0};
}

json_t *market_play_round(LiveRequest *request, void *state) {
    const Market *market = state;
    Params body = request->body;
    Roster rosters[] = {market_roster(market, AGENTS), market_roster(market, ARMS)};
    RoundTerms terms;
    terms.available[AGENTS] = read_available(body, "agents", &rosters[AGENTS]);
    terms.available[ARMS] = read_available(body, "arms", &rosters[ARMS]);
    terms.candidates = read_per_agent(body, "candidates", rosters, roster_set);
    terms.rankings = read_per_agent(body, "rankings", rosters, roster_ranking);
    terms.forbidden = read_per_agent(body, "forbid", rosters, roster_set);
    Round round = round_decide(request->cx, market, &terms);

    int64_t number = market->round + 1;
    Archive record = archive_to_save(request->cx, MARKET_VERSION);
    archive_round(&record, &round);
    request->record_write(request, (RecordKey){RECORD_ROUND, number}, archive_saved(&record));
    ledger_add_round(request, number, round);
    market_decide(request, market, &(Event){EVENT_ROUND});
    return round_json(market, number, round);
}

static Round round_in_path(LiveRequest *request, const Market *market, int64_t *number) {
    char *end;
    *number = strtoll(request->path[0], &end, 10);
    Bytes stored = request->record_read(request, (RecordKey){RECORD_ROUND, *number});
    if (*end || stored.size == 0)
        fail(request->cx, ERROR_NOT_FOUND, "This market has no round \"%.40s\". Its last is %lld.",
             request->path[0], (long long)market->round);
    Archive record = archive_to_load(request->cx, stored, MARKET_VERSION);
    Round round = {0};
    archive_round(&record, &round);
    return round;
}

json_t *market_get_round(LiveRequest *request, void *state) {
    int64_t number;
    Round round = round_in_path(request, state, &number);
    return round_json(state, number, round);
}

static json_t *add_judgement(json_t *object, const Judgement *judgement) {
    json_t *reason = json_string(VERDICTS[judgement->verdict]);
    if (!judgement->arm)
        return JSON_ADD(object, {"arm", json_null()}, {"reason", reason});
    return JSON_ADD(object, {"arm", json_string(judgement->arm)}, {"reason", reason},
                    {"count", json_integer(judgement->count)},
                    {"mean", json_double(judgement->count > 0 ? judgement->mean : NAN)},
                    {"score", json_double(judgement->score)});
}

static json_t *explanation_json(LiveRequest *request, const MarketState *state, MatchId id,
                                const Placement *placement) {
    json_t *reply =
        JSON_OF({"round", json_integer(id.round)}, {"agent", json_string(placement->agent)});
    add_judgement(reply, &placement->own);
    if (placement->own.arm) {
        const Match *match = ledger_find(&(Ledger){request, state}, id);
        JSON_ADD(reply, {"match", ledger_id_json(&state->market, id)},
                 {"reward", json_double(match->rewards[AGENTS])},
                 {"arm_reward", json_double(match->rewards[ARMS])});
    }
    json_t *refusals = json_array();
    for (int k = 0; k < placement->refusal_count; k++)
        json_array_append(refusals, add_judgement(json_object(), &placement->refusals[k]));
    return JSON_ADD(reply, {"turned_down_by", refusals});
}

json_t *market_explain(LiveRequest *request, void *state) {
    MatchId id = {0};
    Round round = round_in_path(request, state, &id.round);
    for (int k = 0; k < round.count; k++) {
        if (strcmp(round.placements[k].agent, request->path[1]) == 0)
            return explanation_json(request, state, id, &round.placements[k]);
        id.index += round.placements[k].own.arm != NULL;
    }
    fail(request->cx, ERROR_NOT_FOUND, "The agent \"%.*s\" was not in round %lld.", MAX_ID_BYTES,
         request->path[1], (long long)id.round);
}
