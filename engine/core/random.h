// Addressed randomness: a stream is a function of (seed, purpose, index) and of nothing else, so
// results do not depend on which thread draws them. Philox seeds each xoshiro256++ stream.
#pragma once

#include "engine/core/matrix.h"
#include "engine/core/vectorize.h"

// Plain data: a copy resumes the stream.
typedef struct {
    uint64_t state[4];
    double spare_normal; // NaN when there is none
} Random;

// `purpose` is a short constant such as "bootstrap"; `index` numbers the trial, round or rollout.
Random random_stream(uint64_t seed, const char *purpose, uint64_t index);
uint64_t random_bits(Random *random);
double random_uniform(Random *random);                 // [0, 1)
uint64_t random_below(Random *random, uint64_t bound); // unbiased
double random_normal(Random *random);
Matrix random_normal_matrix(Context *cx, Random *random, int rows, int cols);
void random_shuffle(Random *random, int *items, int count);

// LANES streams side by side, with the indices first_index, first_index + 1, ...
typedef struct {
    uint64_t state[4][LANES];
} RandomLanes;

RandomLanes random_lanes(uint64_t seed, const char *purpose, uint64_t first_index);
// Each fills out[count][LANES]. Normals come in pairs, so an even count wastes none; they have
// single precision and reach 6.6 standard deviations.
void random_lanes_normal(RandomLanes *lanes, double *out, size_t count);
void random_lanes_uniform(RandomLanes *lanes, double *out, size_t count);
