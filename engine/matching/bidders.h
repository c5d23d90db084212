// The agents of a live round as proposers, in time and memory that follow the observed pairs.
//
// An agent merges two orders: its own offers (stated, candidate or observed arms), and the order
// that the prior gives all unseen arms, which every agent shares.
#pragma once

#include "engine/matching/round.h"

typedef struct {
    Bidders *bidders;
    Seats seats; // its agents are numbered as given; its arms are slots
} Bidding;

// `slots` are the agents that take part. Given no seats, the proposers' `next` returns every arm
// open to an agent, whether or not it would be admitted.
Bidding bidders_new(Context *cx, const Market *market, const RoundTerms *terms, const Turn *turn,
                    const int *slots, int count);
