// Changes to a live market.
#include "engine/matching/market.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SKETCH_SLOTS_PER_ENTRY = 16 };

static void replace_listing(Context *cx, Market *market, Listing *kept, Listing given) {
    given.entries = sparse_copy(cx, given.entries, given.count, sizeof(Listed));
    market->listed += given.count - kept->count;
    free(kept->entries);
    *kept = given;
}

static Sketch sketch_of(Context *cx, Listing ranking) {
    int slots = ranking.count ? ranking.entries[ranking.count - 1].other + 1 : 0;
    if (slots == 0 || slots > MOST_SKETCH_SLOTS_PER_ENTRY * ranking.count)
        return (Sketch){0};
    slots = (slots + SKETCH_PADDING - 1) / SKETCH_PADDING * SKETCH_PADDING;
    size_t size = (size_t)slots * sizeof(uint16_t);
    Sketch sketch = {heap_require(cx, malloc(size)), slots};
    memset(sketch.places, UINT8_MAX, size);
    for (int k = 0; k < ranking.count; k++)
        sketch.places[ranking.entries[k].other] =
            (uint16_t)MIN(ranking.entries[k].place, SKETCH_FAR);
    return sketch;
}

void market_put(Context *cx, Market *market, Role role, int slot, const char *id, Member member) {
    MarketSide *side = &market->sides[role], *other = &market->sides[role_opposite(role)];
    if (!directory_has(&side->directory, slot)) {
        side->members = sparse_reserve(cx, side->members, &side->room, slot + 1, sizeof(Member));
        beliefs_resize(cx, &side->beliefs, slot + 1, 0);
        beliefs_resize(cx, &other->beliefs, 0, slot + 1);
        directory_add(cx, &side->directory, slot, id);
    }
    Member *kept = &side->members[slot];
    replace_listing(cx, market, &kept->prefers, member.prefers);
    replace_listing(cx, market, &kept->candidates, member.candidates);
    member.prefers = kept->prefers;
    member.candidates = kept->candidates;
    member.sketch = role == ARMS ? sketch_of(cx, member.prefers) : (Sketch){0};
    free(kept->sketch.places);
    *kept = member;
}

static void free_member(Member *member) {
    free(member->prefers.entries);
    free(member->candidates.entries);
    free(member->sketch.places);
    *member = (Member){0};
}

static void unlist(Market *market, Listing *listing, int slot) {
    market->listed -= sparse_remove(listing->entries, &listing->count, sizeof(Listed), slot);
}

void market_remove(Market *market, Role role, int slot) {
    MarketSide *side = &market->sides[role], *other = &market->sides[role_opposite(role)];
    market->listed -= side->members[slot].prefers.count + side->members[slot].candidates.count;
    free_member(&side->members[slot]);
    directory_remove(&side->directory, slot);
    beliefs_forget_rater(&side->beliefs, slot);
    beliefs_forget_subject(&other->beliefs, slot);
    for (int k = 0; k < other->directory.slots; k++) {
        unlist(market, &other->members[k].prefers, slot);
        unlist(market, &other->members[k].candidates, slot);
        if (slot < other->members[k].sketch.slots)
            other->members[k].sketch.places[slot] = SKETCH_FAR;
    }
}

double market_weight(const Market *market, int64_t round) {
    return exp2((double)(round - market->round) / market->half_life);
}

void market_advance(Market *market) {
    market->round++;
    for (Role role = AGENTS; role < SIDE_COUNT && isfinite(market->half_life); role++)
        beliefs_fade(&market->sides[role].beliefs, market_weight(market, market->round - 1));
}

void market_free(Market *market) {
    for (MarketSide *side = market->sides; side < market->sides + SIDE_COUNT; side++) {
        for (int slot = 0; slot < side->room; slot++)
            free_member(&side->members[slot]);
        free(side->members);
        directory_free(&side->directory);
        beliefs_free(&side->beliefs);
    }
}
