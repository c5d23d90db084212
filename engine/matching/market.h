// A live market: its participants and what they have learned. It lives on the heap.
#pragma once

#include "engine/matching/directory.h"
#include "engine/matching/policy.h"
#include "engine/matching/sparse.h"

typedef struct {
    int other; // a slot on the other side
    int place; // from 0, the best; tied entries share one
} Listed;

// A ranking, or a set. One that is not given differs from one that is empty.
typedef struct {
    Listed *entries; // sorted by slot
    int count;
    bool given;
} Listing;

static inline const Listed *listing_find(const Listing *listing, int other) {
    int at = sparse_position(listing->entries, listing->count, sizeof(Listed), other);
    return at < listing->count && listing->entries[at].other == other ? &listing->entries[at]
                                                                      : NULL;
}

enum { SKETCH_PADDING = 8, SKETCH_FAR = UINT16_MAX };

// A long ranking in two bytes a slot: the place, or SKETCH_FAR for a worse one or none.
typedef struct {
    uint16_t *places;
    int slots; // a multiple of SKETCH_PADDING
} Sketch;

typedef struct {
    int64_t joined; // the rounds played before it came; earlier matches in its slot were another's
    bool paused;
    Listing prefers; // replaces what it would learn

    double score;       // of an agent: ranks it wherever an arm has no preference of its own
    Listing candidates; // of an agent: the only arms that it may get

    int capacity;       // of an arm
    bool unlisted_last; // of an arm: it accepts agents outside `prefers`, after all others
    Sketch sketch;      // of an arm: `market_put` makes it from `prefers`
} Member;

typedef enum { AGENTS, ARMS, SIDE_COUNT } Role;

typedef struct {
    Directory directory;
    Member *members; // by slot
    int room;
    Beliefs beliefs; // of its members about the other side's
    int64_t rewards; // reported for matches
} MarketSide;

// Start one zeroed, and set the first three members and each side's `known_noise`.
typedef struct {
    uint64_t seed;
    Policy policy;
    double half_life;        // in rounds; INFINITY forgets nothing
    int64_t round;           // the last one played
    int64_t imported_rounds; // of those, the ones played elsewhere
    int64_t listed;          // entries in all the members' listings
    MarketSide sides[SIDE_COUNT];
} Market;

static inline Role role_opposite(Role role) {
    return role == AGENTS ? ARMS : AGENTS;
}

// Adds or replaces the member in a slot, copying it.
void market_put(Context *cx, Market *market, Role role, int slot, const char *id, Member member);
// Also removes it from every listing, with all that was learned by it or about it.
void market_remove(Market *market, Role role, int slot);
// Counts a round as played, and forgets a little.
void market_advance(Market *market);
// The weight of a reward for a match of that round.
double market_weight(const Market *market, int64_t round);
void market_free(Market *market);
