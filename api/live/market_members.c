// A market's participants: joining, changing, reading and leaving.
#include "api/live/market.h"

#include "api/matching/indexed.h"

#include <stdlib.h>
#include <string.h>

static const char *const NOUNS[] = {[AGENTS] = "agent", [ARMS] = "arm"};
static const char *const PLURALS[] = {[AGENTS] = "agents", [ARMS] = "arms"};
static const char *const UNLISTED[] = {[false] = "unacceptable", [true] = "last", NULL};

#define AGENT_FIELDS                                                                               \
    {"id", FIELD_TEXT, "Any text. Optional where the path gives it."},                             \
        {"score", FIELD_NUMBER,                                                                    \
         "Ranks it wherever an arm has no preference of its own; 0 at first."},                    \
        {"prefers", FIELD_ANY, "Its own ranking, in place of learning: " RANKING_HELP ".", LIST},  \
        {"candidates", FIELD_TEXT, "The only arms that it may get.", LIST}, {                      \
        "paused", FIELD_BOOLEAN, "It sits out rounds, and keeps what it learned."                  \
    }

#define ARM_FIELDS                                                                                 \
    {"id", FIELD_TEXT, "Any text. Optional where the path gives it."},                             \
        {"prefers", FIELD_ANY, "The agents it accepts, " RANKING_HELP ".", LIST},                  \
        {"unlisted", FIELD_TEXT, "Agents outside `prefers`; unacceptable at first.",               \
         .choices = UNLISTED},                                                                     \
        {"capacity", FIELD_INTEGER, "Seats in each round; 1 at first.", .min = 0,                  \
         .max = MAX_CAPACITY},                                                                     \
    {                                                                                              \
        "paused", FIELD_BOOLEAN, "It sits out rounds, and keeps what was learned about it."        \
    }

#define ESTIMATE_FIELDS                                                                            \
    {"count", FIELD_INTEGER, "Rewards."},                                                          \
        {"mean", FIELD_NUMBER, "Their mean, weighted if the market forgets."}, {                   \
        "interval", FIELD_NUMBER, "[low, high] at 95%; null until the noise can be estimated.",    \
            LIST                                                                                   \
    }

const Field market_agent_fields[] = {
    AGENT_FIELDS,
    {"clear", FIELD_TEXT, "Lists to drop. Any other field left out keeps its value.", ONE_OR_LIST,
     .choices = CHOICES("prefers", "candidates")},
    {0},
};

const Field market_arm_fields[] = {
    ARM_FIELDS,
    {"clear", FIELD_TEXT, "A list to drop. Any other field left out keeps its value.", ONE_OR_LIST,
     .choices = CHOICES("prefers")},
    {0},
};

const Field market_participants_body[] = {
    {"agents", FIELD_OBJECT, "To add or change.", LIST, .fields = market_agent_fields},
    {"arms", FIELD_OBJECT, "To add or change.", LIST, .fields = market_arm_fields},
    {0},
};

const Field market_participants_reply[] = {
    {"added", FIELD_INTEGER, "Participants that are new."},
    {"changed", FIELD_INTEGER, "Participants that were there already."},
    {0},
};

const Field market_agent_reply[] = {
    AGENT_FIELDS,
    {"arms", FIELD_OBJECT, "The arms that it has rewards from, the best mean first.", LIST,
     .fields = (const Field[]){{"arm", FIELD_TEXT, "Its id."}, ESTIMATE_FIELDS, {0}}},
    {0},
};

const Field market_arm_reply[] = {
    ARM_FIELDS,
    {"agents", FIELD_OBJECT, "The agents that it has an `arm_reward` for, the best mean first.",
     LIST, .fields = (const Field[]){{"agent", FIELD_TEXT, "Its id."}, ESTIMATE_FIELDS, {0}}},
    {0},
};

const Field market_removal_reply[] = {{"id", FIELD_TEXT, "Who left."}, {0}};

Roster market_roster(const Market *market, Role role) {
    return roster_new(NOUNS[role], &market->sides[role].directory);
}

static int compare_slots(const void *first, const void *second) {
    return ((const Listed *)first)->other - ((const Listed *)second)->other;
}

Listing market_listing(Context *cx, PreferenceList list) {
    Listing listing = {NEW_ARRAY(cx, Listed, list.count), list.count, true};
    for (int k = 0; k < list.count; k++)
        listing.entries[k] = (Listed){list.other[k], (int)-list.utility[k]};
    qsort(listing.entries, (size_t)list.count, sizeof(Listed), compare_slots);
    return listing;
}

static void clear_lists(Params params, Member *member) {
    for (const char *const *name = param_texts(params, "clear", NULL); *name; name++) {
        if (param_has(params, *name))
            param_fail(params, *name, "is both given and cleared. Choose one.");
        *(strcmp(*name, "prefers") == 0 ? &member->prefers : &member->candidates) = (Listing){0};
    }
}

static Member read_member(Params params, const Market *market, Role role, int slot,
                          Roster *others) {
    const MarketSide *side = &market->sides[role];
    Member member = directory_has(&side->directory, slot)
                        ? side->members[slot]
                        : (Member){.joined = market->round, .capacity = role == ARMS};
    clear_lists(params, &member);
    if (param_has(params, "paused"))
        member.paused = param_bool(params, "paused");
    if (param_has(params, "prefers"))
        member.prefers = market_listing(params.cx, roster_ranking(others, params, "prefers"));
    if (param_has(params, "score"))
        member.score = param_number(params, "score");
    if (param_has(params, "candidates"))
        member.candidates = market_listing(params.cx, roster_set(others, params, "candidates"));
    if (param_has(params, "capacity"))
        member.capacity = param_int(params, "capacity");
    if (param_has(params, "unlisted"))
        member.unlisted_last = param_choice(params, "unlisted", UNLISTED);
    return member;
}

Event market_read_members(Params params, const Market *market) {
    Event event = {EVENT_MEMBERS};
    Roster rosters[] = {market_roster(market, AGENTS), market_roster(market, ARMS)};
    // All are enrolled first, so that newcomers may list each other.
    for (Role role = AGENTS; role < SIDE_COUNT; role++) {
        int count = param_count(params, PLURALS[role]);
        event.enrolments[role] = (Enrolments){count, NEW_ARRAY(params.cx, Enrolment, count)};
        for (int k = 0; k < count; k++) {
            Params given = param_item(params, PLURALS[role], k);
            const char *id = param_text(given, "id");
            event.enrolments[role].list[k] =
                (Enrolment){roster_enrol(&rosters[role], given, "id", id), id};
        }
    }
    for (Role role = AGENTS; role < SIDE_COUNT; role++) {
        for (int k = 0; k < event.enrolments[role].count; k++) {
            Enrolment *enrolment = &event.enrolments[role].list[k];
            enrolment->member = read_member(param_item(params, PLURALS[role], k), market, role,
                                            enrolment->slot, &rosters[role_opposite(role)]);
        }
    }
    return event;
}

json_t *market_add_participants(LiveRequest *request, void *state) {
    const Market *market = state;
    Event event = market_read_members(request->body, market);
    market_decide(request, market, &event);
    int given = 0, changed = 0;
    for (Role role = AGENTS; role < SIDE_COUNT; role++)
        for (int k = 0; k < event.enrolments[role].count; k++, given++)
            changed +=
                directory_has(&market->sides[role].directory, event.enrolments[role].list[k].slot);
    return JSON_OF({"added", json_integer(given - changed)}, {"changed", json_integer(changed)});
}

// One side's ids as JSON, each made once however many lists hold it.
typedef struct {
    const Directory *directory;
    json_t **made;
} Names;

static Names names_opposite(Context *cx, const Market *market, Role role) {
    const Directory *directory = &market->sides[role_opposite(role)].directory;
    return (Names){directory, NEW_ARRAY(cx, json_t *, directory->slots)};
}

static json_t *name_of(Names names, int slot) {
    if (!names.made[slot])
        names.made[slot] = json_string(names.directory->entries[slot].id);
    return names.made[slot];
}

// The ids by place, with ties nested again. NULL if the listing was not given.
static json_t *listing_json(Context *cx, Listing listing, Names others) {
    if (!listing.given)
        return NULL;
    double *utilities = NEW_ARRAY(cx, double, listing.count);
    for (int k = 0; k < listing.count; k++)
        utilities[k] = -listing.entries[k].place;
    const int *order = order_by_value(cx, utilities, NULL, listing.count);
    json_t *list = json_array(), *tied = NULL;
    for (int k = 0; k < listing.count; k++) {
        bool ties_next = k + 1 < listing.count && utilities[order[k + 1]] == utilities[order[k]];
        if (ties_next && !tied)
            json_array_append(list, tied = json_array());
        json_array_append(tied ? tied : list, name_of(others, listing.entries[order[k]].other));
        if (!ties_next)
            tied = NULL;
    }
    return list;
}

static json_t *enrolment_json(Context *cx, Role role, Enrolment enrolment, Names others) {
    Member member = enrolment.member;
    return JSON_OF({"id", json_string(enrolment.id)},
                   {"score", role == AGENTS ? json_double(member.score) : NULL},
                   {"prefers", listing_json(cx, member.prefers, others)},
                   {"candidates", listing_json(cx, member.candidates, others)},
                   {"unlisted", role == ARMS ? json_string(UNLISTED[member.unlisted_last]) : NULL},
                   {"capacity", role == ARMS ? json_integer(member.capacity) : NULL},
                   {"paused", json_boolean(member.paused)});
}

json_t *market_members_json(Context *cx, const Market *market, Role role) {
    const MarketSide *side = &market->sides[role];
    Names others = names_opposite(cx, market, role);
    json_t *list = json_array();
    for (int slot = 0; slot < side->directory.slots; slot++) {
        Enrolment enrolment = {slot, side->directory.entries[slot].id, side->members[slot]};
        if (enrolment.id)
            json_array_append(list, enrolment_json(cx, role, enrolment, others));
    }
    return list;
}

static json_t *estimates_json(Context *cx, const Market *market, Role role, int slot) {
    const Beliefs *beliefs = &market->sides[role].beliefs;
    const Rater *rater = &beliefs->raters[slot];
    Role other = role_opposite(role);
    double *means = NEW_ARRAY(cx, double, rater->count);
    for (int k = 0; k < rater->count; k++)
        means[k] = rater->observed[k].mean;
    const int *order = order_by_value(cx, means, NULL, rater->count);
    json_t *list = json_array();
    for (int k = 0; k < rater->count; k++) {
        const Observed *pair = &rater->observed[order[k]];
        double margin = beliefs_margin(beliefs, pair);
        double interval[] = {pair->mean - margin, pair->mean + margin};
        const char *id = market->sides[other].directory.entries[pair->subject].id;
        json_array_append(
            list, JSON_OF({NOUNS[other], json_string(id)}, {"count", json_integer(pair->count)},
                          {"mean", json_double(pair->mean)},
                          {"interval", isnan(margin) ? json_null() : json_doubles(interval, 2)}));
    }
    return list;
}

static int slot_in_path(const LiveRequest *request, const Market *market, Role role) {
    int slot = directory_find(&market->sides[role].directory, request->path[0]);
    if (slot == NOBODY)
        fail(request->cx, ERROR_NOT_FOUND, "This market has no %s \"%.*s\".", NOUNS[role],
             MAX_ID_BYTES, request->path[0]);
    return slot;
}

static json_t *get_member(LiveRequest *request, const Market *market, Role role) {
    Context *cx = request->cx;
    int slot = slot_in_path(request, market, role);
    Enrolment enrolment = {slot, request->path[0], market->sides[role].members[slot]};
    return JSON_ADD(enrolment_json(cx, role, enrolment, names_opposite(cx, market, role)),
                    {PLURALS[role_opposite(role)], estimates_json(cx, market, role, slot)});
}

static json_t *put_member(LiveRequest *request, const Market *market, Role role) {
    Params body = request->body;
    const char *id = request->path[0];
    if (param_has(body, "id") && strcmp(param_text(body, "id"), id) != 0)
        param_fail(body, "id", "must be the one in the path, or left out.");
    Roster own = market_roster(market, role), others = market_roster(market, role_opposite(role));
    int slot = roster_enrol(&own, body, "id", id);
    Enrolment enrolment = {slot, id, read_member(body, market, role, slot, &others)};
    Event event = {EVENT_MEMBERS};
    event.enrolments[role] = (Enrolments){1, &enrolment};
    market_decide(request, market, &event);
    return enrolment_json(request->cx, role, enrolment, names_opposite(request->cx, market, role));
}

static json_t *delete_member(LiveRequest *request, const Market *market, Role role) {
    Event event = {EVENT_REMOVAL, .removed_role = role,
                   .removed_slot = slot_in_path(request, market, role)};
    market_decide(request, market, &event);
    return JSON_OF({"id", json_string(request->path[0])});
}

json_t *market_get_agent(LiveRequest *request, void *state) {
    return get_member(request, state, AGENTS);
}

json_t *market_get_arm(LiveRequest *request, void *state) {
    return get_member(request, state, ARMS);
}

json_t *market_put_agent(LiveRequest *request, void *state) {
    return put_member(request, state, AGENTS);
}

json_t *market_put_arm(LiveRequest *request, void *state) {
    return put_member(request, state, ARMS);
}

json_t *market_delete_agent(LiveRequest *request, void *state) {
    return delete_member(request, state, AGENTS);
}

json_t *market_delete_arm(LiveRequest *request, void *state) {
    return delete_member(request, state, ARMS);
}
