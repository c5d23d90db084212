// A binary heap of offers.
#include "engine/matching/offers.h"

static bool is_better(const int *precedence, const Offer *a, const Offer *b) {
    return a->score != b->score ? a->score > b->score : precedence[a->arm] < precedence[b->arm];
}

static void sift_down(OfferList heap, int at, const int *precedence) {
    Offer moving = heap.offers[at];
    for (int child; (child = 2 * at + 1) < heap.count; at = child) {
        if (child + 1 < heap.count)
            child += is_better(precedence, &heap.offers[child + 1], &heap.offers[child]);
        if (!is_better(precedence, &heap.offers[child], &moving))
            break;
        heap.offers[at] = heap.offers[child];
    }
    heap.offers[at] = moving;
}

void offers_make_heap(OfferList heap, const int *precedence) {
    for (int at = heap.count / 2 - 1; at >= 0; at--)
        sift_down(heap, at, precedence);
}

Offer *offers_pop(OfferList *heap, const int *precedence) {
    Offer best = heap->offers[0], *last = &heap->offers[--heap->count];
    heap->offers[0] = *last;
    sift_down(*heap, 0, precedence);
    *last = best;
    return last;
}
