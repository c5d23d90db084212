// The steps within an epoch, for up to four learners side by side. A live learner uses one lane.
//
// Between `adaptive_loop_new` and `adaptive_loop_store` the loop holds the learners' sums. The
// inline steps take the layout as an argument, so that a caller can make it a constant.
#pragma once

#include "engine/online/adaptive.h"
#include "engine/online/sums.h"

typedef struct {
    const AdaptiveSettings *settings;
    Learner *learners;
    int lanes;
    Quad *row; // the transition at hand
    Quad *moments;
    Quad *law; // [-K, feedforward]
    Quad *dither, *guard;
    double count;
    int64_t steps;
} AdaptiveLoop;

AdaptiveLoop adaptive_loop_new(Context *cx, const AdaptiveSettings *settings, Learner *learners,
                               int lanes);
void adaptive_loop_store(AdaptiveLoop *loop);
// Starts a new epoch, at the row's state, for each learner that is due one.
void adaptive_loop_update(Context *cx, AdaptiveLoop *loop);
// Falls back in each lane whose `size` exceeds 1.
void adaptive_loop_alarm(AdaptiveLoop *loop, const Quad *size);
void adaptive_loop_limit(AdaptiveLoop *loop);

ALWAYS_INLINE void adaptive_loop_watch(AdaptiveLoop *loop, RowLayout row) {
    Quad size = {0};
    for (int i = 0; i < row.n; i++)
        size += loop->guard[i] * loop->row[i] * loop->row[i];
    if ((size[0] > 1) | (size[1] > 1) | (size[2] > 1) | (size[3] > 1)) {
        Quad alarming = size;
        adaptive_loop_alarm(loop, &alarming);
    }
}

// Writes the input for the row's state. `normals` has one for each input.
ALWAYS_INLINE void adaptive_loop_decide(AdaptiveLoop *loop, RowLayout row, const Quad *normals) {
    adaptive_loop_watch(loop, row);
    Quad *input = loop->row + row.input;
    for (int i = 0; i < row.p; i++)
        input[i] = loop->dither[i] * normals[i];
    quad_add_product(input, loop->law, row.p, row.input, loop->row);
    if (loop->settings->limits.min.data)
        adaptive_loop_limit(loop);
}

// Learns from the complete row, then moves its next state to the front.
ALWAYS_INLINE void adaptive_loop_learn(AdaptiveLoop *loop, RowLayout row) {
    double forgetting = loop->settings->forgetting;
    Quad *values = loop->row;
    sums_add(loop->moments, forgetting, values, row.width);
    loop->count = forgetting * loop->count + 1;
    loop->steps++;
    for (int i = 0; i < row.n; i++)
        values[i] = values[row.next + i];
}
