// An agent's offers as a heap, so that only as many are sorted as it comes to make.
#pragma once

#include "engine/matching/seats.h"

typedef struct {
    Offer *offers;
    int count;
} OfferList;

// Equal scores go by the arms' `precedence`, the lower first.
void offers_make_heap(OfferList heap, const int *precedence);
// Moves the best offer to just past the heap's new end, and returns it there.
Offer *offers_pop(OfferList *heap, const int *precedence);
