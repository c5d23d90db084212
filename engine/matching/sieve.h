// Finds the arms that may admit an agent, sixteen at a time.
//
// In a large market with lists an agent is refused by hundreds of arms for each one that takes it.
// Their sketches are turned, for one round, into a row per agent in the order of its proposals.
#pragma once

#include "engine/matching/market.h"

typedef struct {
    const Member *arms; // by slot
    const int *order;   // of `count` arms
    int count, stride;
    uint8_t *bands;  // agent slots x stride; NULL where it would cost more than it saves
    uint8_t *limits; // along the order: the worst band that cleared the bar, when last looked at
} Sieve;

// `users` is the number of agents that will walk along the order.
Sieve sieve_new(Context *cx, const Market *market, const int *order, int count, int users);
// Call it whenever the bars have been lowered.
void sieve_reset(Sieve *sieve);
// A position from `at` on, such that all the arms passed refuse the agent. It may be `count`.
int sieve_pass_refusals(Sieve *sieve, int agent_slot, const double *bar, int at);
