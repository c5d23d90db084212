// Proposals in the order of a side's preferences, found without sorting whole rows.
#pragma once

#include "engine/matching/offers.h"
#include "engine/matching/stable.h"

// From lists: per proposer, the pairs that both sides accept.
OfferList *shortlist_mutual_offers(Context *cx, const Side *proposing, const Side *receiving);

// From matrices: the proposers, those whom a sample of the receivers like best first.
const int *shortlist_likely_order(Context *cx, const Side *proposing, Matrix priorities);

Proposers *shortlist_proposers(Context *cx, const Side *proposing, const Side *receiving,
                               double min_utility);
