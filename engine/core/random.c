// xoshiro256++ is from Blackman and Vigna, "Scrambled linear pseudorandom number generators".
#include "engine/core/random.h"

#include "engine/core/hash.h"

#include <Random123/philox.h>
#include <math.h>
#include <string.h>

Random random_stream(uint64_t seed, const char *purpose, uint64_t index) {
    philox4x64_key_t key = {{seed, hash_text(purpose)}};
    philox4x64_ctr_t bits = philox4x64((philox4x64_ctr_t){{index}}, key);
    return (Random){{bits.v[0], bits.v[1], bits.v[2], bits.v[3]}, NAN};
}

ALWAYS_INLINE uint64_t rotate_left(uint64_t bits, int by) {
    return bits << by | bits >> (64 - by);
}

ALWAYS_INLINE uint64_t advance(uint64_t *a, uint64_t *b, uint64_t *c, uint64_t *d) {
    uint64_t result = rotate_left(*a + *d, 23) + *a, shifted = *b << 17;
    *c ^= *a;
    *d ^= *b;
    *b ^= *c;
    *a ^= *d;
    *c ^= shifted;
    *d = rotate_left(*d, 45);
    return result;
}

// Filling the fraction of a double in [1, 2) needs no integer conversion, which AVX2 lacks.
ALWAYS_INLINE double unit_interval(uint64_t bits) {
    bits = bits >> 12 | 0x3ff0000000000000;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value - 1;
}

uint64_t random_bits(Random *random) {
    uint64_t *state = random->state;
    return advance(&state[0], &state[1], &state[2], &state[3]);
}

double random_uniform(Random *random) {
    return unit_interval(random_bits(random));
}

// Lemire's multiply-and-reject.
uint64_t random_below(Random *random, uint64_t bound) {
    for (;;) {
        __uint128_t product = (__uint128_t)random_bits(random) * bound;
        if ((uint64_t)product >= bound || (uint64_t)product >= -bound % bound)
            return (uint64_t)(product >> 64);
    }
}

// Marsaglia's polar method.
double random_normal(Random *random) {
    double spare = random->spare_normal, x, y, square;
    random->spare_normal = NAN;
    if (!isnan(spare))
        return spare;
    do {
        x = 2 * random_uniform(random) - 1;
        y = 2 * random_uniform(random) - 1;
        square = x * x + y * y;
    } while (square >= 1 || square == 0);
    double scale = sqrt(-2 * log(square) / square);
    random->spare_normal = y * scale;
    return x * scale;
}

Matrix random_normal_matrix(Context *cx, Random *random, int rows, int cols) {
    Matrix M = mat_uninitialized(cx, rows, cols);
    for (size_t i = 0; i < mat_size(M); i++)
        M.data[i] = random_normal(random);
    return M;
}

void random_shuffle(Random *random, int *items, int count) {
    for (int last = count - 1; last > 0; last--) {
        int chosen = (int)random_below(random, (uint64_t)last + 1), kept = items[last];
        items[last] = items[chosen];
        items[chosen] = kept;
    }
}

RandomLanes random_lanes(uint64_t seed, const char *purpose, uint64_t first_index) {
    RandomLanes lanes;
    for (int lane = 0; lane < LANES; lane++) {
        Random random = random_stream(seed, purpose, first_index + (uint64_t)lane);
        for (int word = 0; word < 4; word++)
            lanes.state[word][lane] = random.state[word];
    }
    return lanes;
}

ALWAYS_INLINE uint64_t advance_lane(RandomLanes *lanes, int lane) {
    return advance(&lanes->state[0][lane], &lanes->state[1][lane], &lanes->state[2][lane],
                   &lanes->state[3][lane]);
}

VECTORIZED void random_lanes_uniform(RandomLanes *lanes, double *out, size_t count) {
    RandomLanes local = *lanes;
    for (size_t i = 0; i < count; i++)
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++)
            out[i * LANES + lane] = unit_interval(advance_lane(&local, lane));
    *lanes = local;
}

// libm's logf does not vectorise. With x = m 2^e and m near 1, log m = 2 atanh((m - 1) / (m + 1)).
ALWAYS_INLINE float branchless_log(float x) {
    const int32_t root_half = 0x3f3504f3;
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    int32_t exponent = (bits - root_half) >> 23;
    bits -= exponent * (1 << 23);
    float m;
    memcpy(&m, &bits, sizeof m);
    float s = (m - 1) / (m + 1), s2 = s * s;
    float atanh = s * (1 + s2 * (1.0f / 3 + s2 * (1.0f / 5 + s2 * (1.0f / 7))));
    return (float)exponent * (float)M_LN2 + 2 * atanh;
}

// Box and Muller's transform. The angle is twice one in a half circle, where short series suffice.
ALWAYS_INLINE void normal_pair(uint64_t bits, double *first, double *second) {
    float uniform = ((float)(int32_t)(bits >> 33) + 0.5f) * 0x1p-31f;
    float radius = sqrtf(fabsf(2 * branchless_log(uniform)));
    float a = (float)(int32_t)bits * (float)(M_PI * 0x1p-32), a2 = a * a;
    float sine =
        a * (1 + a2 * (-1.0f / 6 +
                       a2 * (1.0f / 120 +
                             a2 * (-1.0f / 5040 + a2 * (1.0f / 362880 - a2 * (1.0f / 39916800))))));
    float cosine =
        1 + a2 * (-1.0f / 2 +
                  a2 * (1.0f / 24 +
                        a2 * (-1.0f / 720 + a2 * (1.0f / 40320 + a2 * (-1.0f / 3628800 +
                                                                       a2 * (1.0f / 479001600))))));
    *first = radius * (1 - 2 * sine * sine);
    *second = radius * 2 * sine * cosine;
}

VECTORIZED void random_lanes_normal(RandomLanes *lanes, double *out, size_t count) {
    RandomLanes local = *lanes;
    for (size_t i = 0; i < count; i += 2) {
        double pair[2][LANES];
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++)
            normal_pair(advance_lane(&local, lane), &pair[0][lane], &pair[1][lane]);
        memcpy(out + i * LANES, pair[0], sizeof pair[0]);
        if (i + 1 < count)
            memcpy(out + (i + 1) * LANES, pair[1], sizeof pair[1]);
    }
    *lanes = local;
}
