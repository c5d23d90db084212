// Finds the arms that may admit an agent, many at a time.
//
// In a large market with lists an agent is refused by hundreds of arms for each one that takes it.
// Their sketches are turned, for one round, into a row per agent in the order of its proposals.
#pragma once

#include "engine/matching/market.h"

typedef struct {
    const int *order; // of `count` arms
    int count, stride;
    uint16_t *places; // agent slots x stride; NULL where it would cost more than it saves
    uint16_t *limits; // along the order: the worst place that cleared the bar, when last looked at
    int *columns; // per arm slot: its position in the order, or NOBODY if it has no sketch there
} Sieve;

// `users` is the number of agents that will walk along the order.
Sieve sieve_new(Context *cx, const Market *market, const int *order, int count, int users);
// Call it whenever the bars have been lowered.
void sieve_reset(Sieve *sieve);
// A position from `at` on, such that all the arms passed refuse the agent. It may be `count`.
int sieve_pass_refusals(Sieve *sieve, int agent_slot, const double *bar, int at);

// The agent's place in the arm's list, or SKETCH_FAR if only the list can tell.
static inline int sieve_place(const Sieve *sieve, int agent_slot, int arm) {
    if (!sieve->places || sieve->columns[arm] == NOBODY)
        return SKETCH_FAR;
    return sieve->places[(size_t)agent_slot * sieve->stride + sieve->columns[arm]];
}
