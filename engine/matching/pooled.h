// How `pooled` leaves a stable matching that only optimism keeps in place.
#pragma once

#include "engine/matching/policy.h"

// Turns the stable matching of the scores into the one to play. Returns the agent probed, or
// NOBODY.
int pooled_improve(Context *cx, const Turn *turn, Bidders *bidders, Seats *seats, Offer *matching);
