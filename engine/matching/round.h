// One round of a live market, with the reasons for it.
#pragma once

#include "engine/matching/market.h"

enum { MOST_REFUSALS = 5 };
// Agents without candidates, times arms, in a round where any arm has preferences of its own.
#define MOST_OPEN_PAIRS 5e8

// What holds for this round alone. Each listing array is per agent slot, and may be NULL.
typedef struct {
    Listing available[SIDE_COUNT]; // everyone, unless it is given
    const Listing *candidates, *rankings, *forbidden;
} RoundTerms;

// These numbers are stored: add to the end only.
typedef enum {
    VERDICT_STABLE,       // the agent has the arm through deferred acceptance
    VERDICT_PROBE,        // pooled gave it the arm to settle a doubt
    VERDICT_EXPLORING,    // etc gave it the arm, or no arm, in rotation
    VERDICT_OUTRANKED,    // the arm, or every arm that accepts it, is full of agents it prefers
    VERDICT_NOT_ACCEPTED, // the arm, or every arm, does not list it
    VERDICT_RETRACTED,    // pooled withdrew its proposal
    VERDICT_NO_ARMS,      // no arm was open to it
    VERDICT_PAUSED,
} Verdict;

// An arm as the agent saw it in this round.
typedef struct {
    const char *arm; // its id; NULL for none
    Verdict verdict;
    int64_t count;
    double mean; // of the rewards, if there are any
    double score;
} Judgement;

typedef struct {
    const char *agent;
    int agent_slot, arm_slot; // the second may be NOBODY
    Judgement own;
    int refusal_count;
    Judgement refusals[MOST_REFUSALS]; // the arms it liked better, the best first
} Placement;

typedef struct {
    int count;
    Placement *placements; // of the available agents, by slot
} Round;

// Decides the next round without changing the market. The ids point into the market.
Round round_decide(Context *cx, const Market *market, const RoundTerms *terms);
