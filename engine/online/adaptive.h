// A learner that controls a linear plant with a measured state while it estimates it.
//
// It works in deviations from an operating point, and in epochs: within one it applies
// u = -K x + feedforward + dither, and between them it refits the model and chooses these anew.
// Simulated trials and live learners are both this, stepped by adaptive_loop.h.
#pragma once

#include "engine/control/model.h"
#include "engine/core/random.h"

typedef enum {
    ADAPTIVE_TOP_UP,   // certainty equivalence, with only the dither that information is short of
    ADAPTIVE_CE,       // certainty equivalence, with dither of variance t^(-1/2)
    ADAPTIVE_ROBUST,   // the certified gain, with dither of variance t^(-1/3)
    ADAPTIVE_THOMPSON, // the gain of a model drawn from the posterior
    ADAPTIVE_OPTIMISM, // the gain of the cheapest model in the confidence set
    ADAPTIVE_KNOWN_B,  // certainty equivalence on A alone, without dither
} AdaptiveStrategy;

typedef struct {
    AdaptiveStrategy strategy;
    Weights weights;
    Matrix initial_gain;
    bool trust_initial_gain; // it is declared to stabilise the plant
    Matrix B;                // for ADAPTIVE_KNOWN_B
    bool offset;             // the model has a constant term
    int warmup;
    Matrix input_std;   // of the warm-up's dither, which no later dither exceeds
    Limits limits;      // on the inputs
    double exploration; // multiplies the strategy's dither, or its spread of models
    double confidence;
    double forgetting; // the weight that a sample keeps at each step
} AdaptiveSettings;

// A row of the regression is [x; 1; u; next x], without the 1 unless there is an offset.
typedef struct {
    int n, p;
    int input, next, width; // where u and the next state start, and the whole
} RowLayout;

ALWAYS_INLINE RowLayout adaptive_row_layout(int n, int p, bool offset) {
    return (RowLayout){n, p, n + offset, n + offset + p, 2 * n + offset + p};
}

static inline RowLayout adaptive_layout(const AdaptiveSettings *settings) {
    Matrix K = settings->initial_gain;
    return adaptive_row_layout(K.cols, K.rows, settings->offset);
}

typedef struct {
    Matrix moments;             // packed
    double count;               // the samples' total weight
    int64_t steps, next_update; // in transitions learned from
    bool warming_up;

    Matrix K, feedforward, dither; // the epoch's law; `dither` is each input's deviation
    Matrix model;                  // [A B] as last estimated

    // The state has run away when sum guard[i] x[i]^2 exceeds 1.
    Matrix guard;
    bool can_fall_back, fallen_back;
    int fallbacks;
    Random random;
} Learner;

// x[t+1] = A x + B u + c + w, with the error in [A B] about W^(1/2) N spread^(1/2).
typedef struct {
    Matrix A, B, c, W, spread;
    double dof;
    bool complete; // no regressor was left out for lack of excitation
} PlantEstimate;

Learner adaptive_start(Context *cx, const AdaptiveSettings *settings, Random random);
// False until the data tell the inputs' effect from the state's.
bool adaptive_estimate(Context *cx, const AdaptiveSettings *settings, const Learner *learner,
                       PlantEstimate *estimate);
bool adaptive_is_due(const AdaptiveSettings *settings, const Learner *learner);
// Starts an epoch at the state x. Leaves the arena as it was.
void adaptive_update(Context *cx, const AdaptiveSettings *settings, Learner *learner, Matrix x);
// Returns to the initial gain, at least until the next epoch.
void adaptive_fall_back(const AdaptiveSettings *settings, Learner *learner);

// Whether the step from z = [x; u] to `next` is too wild to be the plant's doing: it misses the
// estimate by several runaways, and by many times the state's own size.
bool adaptive_is_glitch(Context *cx, const Learner *learner, Matrix z, Matrix next);

// The constant input that, with the gain K, holds the cheapest equilibrium under the drift c.
Matrix adaptive_feedforward(Context *cx, Matrix A, Matrix B, Matrix c, Weights weights, Matrix K);

// The strategies, in adaptive_strategies.c.

// Writes the next gain, which stabilises the estimate, and the dither for an epoch of that length.
// False, with only the dither written, if there is no such gain.
bool adaptive_choose(Context *cx, const AdaptiveSettings *settings, const PlantEstimate *estimate,
                     int64_t epoch, Learner *learner);
