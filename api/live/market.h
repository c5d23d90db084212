// What the files of the live market share.
#pragma once

#include "api/live/live.h"
#include "api/matching/roster.h"
#include "engine/matching/market.h"

enum {
    MARKET_VERSION = 1,
    MAX_MARKET_ENTRIES = 10000000, // observed pairs, and entries of rankings and candidates
};

typedef struct {
    int64_t round;
    int index; // among the round's matches
} MatchId;

typedef struct {
    MatchId match;
    int role;
    double reward;
} Report;

enum { MOST_UNFILED = 1024 };

typedef struct {
    Market market; // first, so that the state is also its Market
    // Rewards that are not in the ledger's pages yet.
    int unfiled_count;
    Report unfiled[MOST_UNFILED];
} MarketState;

// market_state.c: the stored forms. Their numbers are stored too: add to the end only.

typedef enum { EVENT_MEMBERS, EVENT_REMOVAL, EVENT_ROUND, EVENT_LESSONS } EventKind;
typedef enum { RECORD_ROUND, RECORD_LEDGER } RecordKind;

typedef struct {
    int slot;
    const char *id;
    Member member;
} Enrolment;

typedef struct {
    int count;
    Enrolment *list;
} Enrolments;

typedef struct {
    int rater;
    Observed rewards;
} Lesson;

typedef struct {
    int count;
    Lesson *list;
    int64_t reported; // rewards for matches, those of participants who have left included
} Lessons;

// One change. It uses the members for its kind; arrays are by Role.
typedef struct {
    EventKind kind;
    Enrolments enrolments[SIDE_COUNT];
    Lessons lessons[SIDE_COUNT];
    bool filed; // the unfiled rewards went to their pages
    int unfiled_count;
    Report *unfiled;
    int removed_role, removed_slot;
} Event;

void market_archive(Archive *archive, void *argument); // a MarketState
void market_archive_event(Archive *archive, Event *event);
void market_carry_out(Context *cx, MarketState *state, const Event *event);
// Makes the event the call's decision. Fails if it would take the market past its limit.
void market_decide(LiveRequest *request, const Market *market, Event *event);

// market_members.c

extern const Field market_agent_fields[], market_arm_fields[];
extern const Field market_participants_body[], market_participants_reply[];
extern const Field market_agent_reply[], market_arm_reply[], market_removal_reply[];

Roster market_roster(const Market *market, Role role);
Listing market_listing(Context *cx, PreferenceList list);
// Reads the lists `agents` and `arms`.
Event market_read_members(Params params, const Market *market);
json_t *market_members_json(Context *cx, const Market *market, Role role);

json_t *market_add_participants(LiveRequest *request, void *state);
json_t *market_get_agent(LiveRequest *request, void *state);
json_t *market_get_arm(LiveRequest *request, void *state);
json_t *market_put_agent(LiveRequest *request, void *state);
json_t *market_put_arm(LiveRequest *request, void *state);
json_t *market_delete_agent(LiveRequest *request, void *state);
json_t *market_delete_arm(LiveRequest *request, void *state);

// market_rounds.c

extern const Field market_round_body[], market_round_reply[], market_explanation_reply[];

json_t *market_play_round(LiveRequest *request, void *state);
json_t *market_get_round(LiveRequest *request, void *state);
json_t *market_explain(LiveRequest *request, void *state);

// market_rewards.c

extern const Field market_rewards_body[], market_rewards_reply[];
extern const Field market_history_fields[], market_history_body[], market_history_reply[];
extern const Field market_history_query[], market_history_page[];

// Reads the list `history`.
Event market_read_history(Params params, const Market *market);
// The observed pairs from `*cursor`, 0 at first, until there are `enough`.
json_t *market_history_json(const Market *market, int *cursor, size_t enough);

json_t *market_report_rewards(LiveRequest *request, void *state);
json_t *market_add_history(LiveRequest *request, void *state);
json_t *market_get_history(LiveRequest *request, void *state);

// market_overview.c

extern const Field market_overview_reply[];

json_t *market_overview(LiveRequest *request, void *state);
