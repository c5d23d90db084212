// Stable matchings of a market whose preferences are known, and the pairs that block a matching.
#pragma once

#include "engine/core/matrix.h"
#include "engine/matching/seats.h"

// Whom one participant accepts. Entries with equal utilities are tied.
typedef struct {
    int count;
    int *other;
    double *utility;
} PreferenceList;

// One side's preferences: a matrix with a row per member, or else lists. Both sides use one form.
typedef struct {
    int count;
    Matrix utilities;
    const PreferenceList *lists;
    const int *precedence; // per member, distinct and from 0: the other side's ties go to the lower
} Side;

typedef struct {
    Side agents, arms;
    const int *capacity; // per arm
    double min_utility;  // finite: a pair that either side puts lower is unacceptable
} KnownMarket;

typedef enum { AGENT_OPTIMAL, ARM_OPTIMAL } OptimalSide;

// Each agent's arm, or NOBODY.
int *stable_matching(Context *cx, const KnownMarket *market, OptimalSide side);

// counts[k] matches are a member's choice number k + 1. Tied choices share the better number.
typedef struct {
    int length;
    int *counts;
} Ranks;

Ranks stable_ranks(Context *cx, const KnownMarket *market, const int *assignment, bool of_arms);

typedef struct {
    int agent, arm;
} AgentAndArm;

typedef struct {
    int64_t count;
    AgentAndArm *first; // the first `limit` of them
    int limit;
} FoundPairs;

typedef struct {
    FoundPairs blocking;     // both strictly prefer each other to what they have
    FoundPairs unacceptable; // matched, though one does not accept the other
} Instability;

// `assignment` respects the capacities.
Instability stable_audit(Context *cx, const KnownMarket *market, const int *assignment, int limit);
// Whether the audit would find nothing. It stops at the first agent with a fault.
bool stable_holds(Context *cx, const KnownMarket *market, const int *assignment);
