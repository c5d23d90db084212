// Built-in environments, which step WIDTH episodes at once. A task supplies only its dynamics.
#pragma once

#include "engine/search/environment.h"

// A step waits on the one before, so it takes several vectors side by side to keep a core busy.
enum { WIDTH = 4 * LANES };

typedef double Lanes[WIDTH];

#ifdef __clang__
#define NO_OVERLAP
#else
#define NO_OVERLAP _Pragma("GCC ivdep")
#endif

// A loop over the lanes whose body has choices. Unrolled first, it would not be vectorised.
#define EACH_LANE(lane)                                                                            \
    _Pragma("GCC unroll 1") NO_OVERLAP for (int(lane) = 0; (lane) < WIDTH; (lane)++)

// `value` or else zero, by masking: the compiler would turn a choice into a branch.
ALWAYS_INLINE double lanes_keep(bool keep, double value) {
    union {
        double number;
        int64_t bits;
    } masked = {value};
    masked.bits &= -(int64_t)keep;
    return masked.number;
}

ALWAYS_INLINE double lanes_clip(double value, double min, double max) {
    bool below = value<min, above = value> max;
    return lanes_keep(below, min) + lanes_keep(above, max) + lanes_keep(!(below | above), value);
}

// Sums start from their first term here and elsewhere, since clearing memory costs more than a
// term.
ALWAYS_INLINE void lanes_dot(double *restrict out, Lanes *restrict a, Lanes *restrict b,
                             int count) {
    EACH_LANE (l)
        out[l] = a[0][l] * b[0][l];
    for (int j = 1; j < count; j++)
        EACH_LANE (l)
            out[l] += a[j][l] * b[j][l];
}

typedef struct {
    const void *model;
    Lanes *state; // positions, then velocities
    Lanes *observation, *action;
    Lanes *scratch; // 2 x (states + actions + 1)
    Lanes reward;
    Lanes over; // 1 where the step ended the episode
    RandomLanes random[WIDTH / LANES];
    double *draws; // room for `lockstep_draw`
} Lockstep;

// Lanes whose episodes are over go on being stepped, so these must bear any numbers.
typedef struct {
    void (*reset)(Lockstep *group);   // draws the state
    void (*step)(Lockstep *group);    // sets the state, `reward` and, if it can end, `over`
    void (*observe)(Lockstep *group); // follows each of the two
    const void *model;
} Dynamics;

// Fills out[count] from random_lanes_normal or random_lanes_uniform; at most one for each state.
void lockstep_draw(Lockstep *group, void (*fill)(RandomLanes *, double *, size_t), Lanes *out,
                   int count);

// `dynamics` must outlive the environment.
Environment lockstep_environment(Context *cx, const Dynamics *dynamics, int observations,
                                 int actions, int positions, int velocities);
