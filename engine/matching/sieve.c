// The arms' sketches, transposed and scanned in vectors.
#include "engine/matching/sieve.h"

#include <string.h>

enum { TILE = SKETCH_PADDING, MOST_BYTES_PER_ENTRY = 16, MOST_ROWS_PER_USER = 16 };

typedef uint8_t Bands __attribute__((vector_size(TILE), aligned(1), may_alias));

static int whole_tiles(int count) {
    return (count + TILE - 1) / TILE * TILE;
}

// An arm without a sketch is never passed.
static Bands bands_from(const Sketch *sketch, int first_slot) {
    if (first_slot < sketch->slots)
        return *(const Bands *)&sketch->bands[first_slot];
    return sketch->bands ? ~(Bands){0} : (Bands){0};
}

// Four perfect shuffles of the rows transpose a tile.
static inline void shuffle_rows(const Bands *from, Bands *to) {
    for (size_t k = 0; k < TILE / 2; k++) {
        Bands a = from[k], b = from[k + TILE / 2];
        to[2 * k] =
            __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        to[2 * k + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29,
                                                14, 30, 15, 31);
    }
}

static void fill_columns(Sieve *sieve, int first, int rows) {
    Sketch sketches[TILE] = {0};
    for (int k = 0; k < TILE && first + k < sieve->count; k++)
        sketches[k] = sieve->arms[sieve->order[first + k]].sketch;
    for (int slot = 0; slot < rows; slot += TILE) {
        Bands tile[TILE], other[TILE];
        for (int k = 0; k < TILE; k++)
            tile[k] = bands_from(&sketches[k], slot);
        for (int twice = 0; twice < 2; twice++) {
            shuffle_rows(tile, other);
            shuffle_rows(other, tile);
        }
        for (int k = 0; k < TILE; k++)
            *(Bands *)&sieve->bands[(size_t)(slot + k) * sieve->stride + first] = tile[k];
    }
}

Sieve sieve_new(Context *cx, const Market *market, const int *order, int count, int users) {
    // Columns of zeros after the order stop every scan.
    Sieve sieve = {market->sides[ARMS].members, order, count, whole_tiles(count + TILE)};
    int slots = market->sides[AGENTS].directory.slots, rows = whole_tiles(slots);
    int64_t sketched = 0;
    for (int at = 0; at < count; at++)
        if (sieve.arms[order[at]].sketch.bands)
            sketched += sieve.arms[order[at]].prefers.count;
    if ((int64_t)slots * count >= MOST_BYTES_PER_ENTRY * sketched ||
        slots > MOST_ROWS_PER_USER * users)
        return sieve;
    sieve.bands = arena_reserve(cx, (size_t)rows, (size_t)sieve.stride);
    sieve.limits = arena_reserve(cx, 1, (size_t)sieve.stride);
    for (int first = 0; first < sieve.stride; first += TILE)
        fill_columns(&sieve, first, rows);
    sieve_reset(&sieve);
    return sieve;
}

void sieve_reset(Sieve *sieve) {
    if (sieve->bands)
        memset(sieve->limits, UINT8_MAX, (size_t)sieve->stride);
}

static int first_within_limit(const uint8_t *bands, const uint8_t *limits, int at) {
    for (;; at += TILE) {
        Bands within = (Bands)(*(const Bands *)&bands[at] <= *(const Bands *)&limits[at]);
        uint64_t halves[2];
        memcpy(halves, &within, sizeof halves);
        if (halves[0] | halves[1])
            break;
    }
    while (bands[at] > limits[at])
        at++;
    return at;
}

// Bars only rise, so an old limit errs toward stopping, and is renewed when it does.
int sieve_pass_refusals(Sieve *sieve, int agent_slot, const double *bar, int at) {
    if (!sieve->bands)
        return at;
    const uint8_t *bands = &sieve->bands[(size_t)agent_slot * sieve->stride];
    for (; (at = first_within_limit(bands, sieve->limits, at)) < sieve->count; at++) {
        int arm = sieve->order[at];
        if (bands[at] > 0) {
            double limit = -bar[arm] / sieve->arms[arm].sketch.width;
            sieve->limits[at] = (uint8_t)MIN(MAX(limit, 0), UINT8_MAX);
        }
        if (bands[at] <= sieve->limits[at])
            break;
    }
    return at;
}
