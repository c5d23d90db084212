// The arms' sketches, transposed and scanned in vectors.
#include "engine/matching/sieve.h"

#include <string.h>

enum { TILE = SKETCH_PADDING, MOST_CELLS_PER_ENTRY = 16, MOST_ROWS_PER_USER = 16 };

typedef uint16_t Places __attribute__((vector_size(TILE * 2), aligned(2), may_alias));

static int round_up(int count, int unit) {
    return (count + unit - 1) / unit * unit;
}

// An arm without a sketch is never passed.
static Places places_from(const Sketch *sketch, int first_slot) {
    if (first_slot < sketch->slots)
        return *(const Places *)&sketch->places[first_slot];
    return sketch->places ? ~(Places){0} : (Places){0};
}

static inline void interleave_rows(const Places *from, Places *to) {
    for (size_t k = 0; k < TILE / 2; k++) {
        Places a = from[k], b = from[k + TILE / 2];
        to[2 * k] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
        to[2 * k + 1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    }
}

// Interleaving a tile's rows three times transposes it.
static void copy_tile(Sieve *sieve, const Sketch *sketches, int slot, int column) {
    Places tile[TILE], other[TILE];
    for (int k = 0; k < TILE; k++)
        other[k] = places_from(&sketches[column + k], slot);
    interleave_rows(other, tile);
    interleave_rows(tile, other);
    interleave_rows(other, tile);
    for (int k = 0; k < TILE; k++)
        *(Places *)&sieve->places[(size_t)(slot + k) * sieve->stride + column] = tile[k];
}

Sieve sieve_new(Context *cx, const Market *market, const int *order, int count, int users) {
    const MarketSide *arms = &market->sides[ARMS];
    // Columns of zeros after the order stop every scan.
    Sieve sieve = {order, count, round_up(count + TILE, TILE)};
    Sketch *sketches = NEW_ARRAY(cx, Sketch, sieve.stride);
    sieve.columns = NEW_ARRAY(cx, int, arms->directory.slots);
    for (int arm = 0; arm < arms->directory.slots; arm++)
        sieve.columns[arm] = NOBODY;
    int64_t entries = 0;
    for (int at = 0; at < count; at++) {
        const Member *arm = &arms->members[order[at]];
        if (arm->sketch.places) {
            sketches[at] = arm->sketch;
            sieve.columns[order[at]] = at;
            entries += arm->prefers.count;
        }
    }
    int slots = market->sides[AGENTS].directory.slots;
    if ((int64_t)slots * count >= MOST_CELLS_PER_ENTRY * entries ||
        slots > MOST_ROWS_PER_USER * users)
        return sieve;

    size_t row_size = (size_t)sieve.stride * sizeof(uint16_t);
    sieve.places = arena_reserve(cx, (size_t)round_up(slots, TILE), row_size);
    sieve.limits = arena_reserve(cx, 1, row_size);
    for (int slot = 0; slot < slots; slot += TILE)
        for (int column = 0; column < sieve.stride; column += TILE)
            copy_tile(&sieve, sketches, slot, column);
    sieve_reset(&sieve);
    return sieve;
}

void sieve_reset(Sieve *sieve) {
    if (sieve->places)
        memset(sieve->limits, UINT8_MAX, (size_t)sieve->stride * sizeof(uint16_t));
}

static int first_within_limit(const uint16_t *places, const uint16_t *limits, int at) {
    for (;; at += TILE) {
        Places within = (Places)(*(const Places *)&places[at] <= *(const Places *)&limits[at]);
        uint64_t halves[2];
        memcpy(halves, &within, sizeof halves);
        if (halves[0] | halves[1])
            break;
    }
    while (places[at] > limits[at])
        at++;
    return at;
}

// Bars only rise, so an old limit errs toward stopping, and is renewed when it does.
int sieve_pass_refusals(Sieve *sieve, int agent_slot, const double *bar, int at) {
    if (!sieve->places)
        return at;
    const uint16_t *places = &sieve->places[(size_t)agent_slot * sieve->stride];
    for (; (at = first_within_limit(places, sieve->limits, at)) < sieve->count; at++) {
        sieve->limits[at] = (uint16_t)MIN(MAX(-bar[sieve->order[at]], 0), SKETCH_FAR);
        if (places[at] <= sieve->limits[at])
            break;
    }
    return at;
}
