// The ledger of a market: every match ever made, and the rewards reported for it. It is kept in
// records of one page each, so a reward costs the same however old or large its round is.
// Rewards that come one by one wait in the state, so that each commit need not rewrite a page.
#pragma once

#include "api/live/market.h"
#include "engine/matching/round.h"

// Arrays are by Role.
typedef struct {
    int slots[SIDE_COUNT];
    double rewards[SIDE_COUNT]; // NaN until it is reported
} Match;

// The text ends in a tag of the market's seed, so one sent to the wrong market is unlikely to fit.
json_t *ledger_id_json(const Market *market, MatchId id);
bool ledger_parse_id(const Market *market, const char *text, MatchId *id);

void ledger_add_round(LiveRequest *request, int64_t number, Round round);

enum { FEW_REPORTS = 8 };

// The pages that one call has read. Start one as {request, state}.
typedef struct {
    LiveRequest *request;
    const MarketState *state;
    int64_t report_count;
    Report reports[FEW_REPORTS]; // the first of this call's
    json_t *opened;              // {page's key: its place in `pages`}
    struct Page **pages;
    int count, room;
} Ledger;

int ledger_count(Ledger *ledger, int64_t round);
// NULL if there is no such match.
const Match *ledger_find(Ledger *ledger, MatchId id);
void ledger_report(Ledger *ledger, Report report);
// Stores the reports: in the event if they are few, and else in their pages.
void ledger_close(Ledger *ledger, Event *event);

// Whether the match's two slots still hold those who were matched in that round.
bool ledger_both_remain(const Market *market, const Match *match, int64_t round);
