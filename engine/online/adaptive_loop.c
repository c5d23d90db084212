// Moves learners in and out of the lanes of a loop.
#include "engine/online/adaptive_loop.h"

#include <math.h>

static void load_law(AdaptiveLoop *loop, int lane) {
    RowLayout row = adaptive_layout(loop->settings);
    const Learner *learner = &loop->learners[lane];
    for (int i = 0; i < row.p; i++)
        for (int j = 0; j < row.input; j++)
            loop->law[i * row.input + j][lane] =
                j < row.n ? -AT(learner->K, i, j) : learner->feedforward.data[i];
    quad_set(loop->dither, lane, learner->dither);
    bool armed = learner->can_fall_back && !learner->fallen_back;
    for (int i = 0; i < row.n; i++)
        loop->guard[i][lane] = armed ? learner->guard.data[i] : 0;
}

static void load_learners(AdaptiveLoop *loop) {
    for (int lane = 0; lane < loop->lanes; lane++) {
        quad_set(loop->moments, lane, loop->learners[lane].moments);
        load_law(loop, lane);
    }
    loop->count = loop->learners[0].count;
    loop->steps = loop->learners[0].steps;
}

AdaptiveLoop adaptive_loop_new(Context *cx, const AdaptiveSettings *settings, Learner *learners,
                               int lanes) {
    RowLayout row = adaptive_layout(settings);
    AdaptiveLoop loop = {
        .settings = settings,
        .learners = learners,
        .lanes = lanes,
        .row = quad_array(cx, row.width),
        .moments = quad_array(cx, sums_size(row.width)),
        .law = quad_array(cx, row.p * row.input),
        .dither = quad_array(cx, row.p),
        .guard = quad_array(cx, row.n),
    };
    if (settings->offset)
        loop.row[row.n] += 1;
    load_learners(&loop);
    return loop;
}

void adaptive_loop_store(AdaptiveLoop *loop) {
    for (int lane = 0; lane < loop->lanes; lane++) {
        Learner *learner = &loop->learners[lane];
        quad_get(learner->moments, loop->moments, lane);
        learner->count = loop->count;
        learner->steps = loop->steps;
    }
}

void adaptive_loop_update(Context *cx, AdaptiveLoop *loop) {
    ArenaMark mark = arena_mark(cx);
    Matrix x = mat_uninitialized(cx, loop->settings->initial_gain.cols, 1);
    for (int lane = 0; lane < loop->lanes; lane++) {
        Learner *learner = &loop->learners[lane];
        learner->steps = loop->steps;
        if (!adaptive_is_due(loop->settings, learner))
            continue;
        quad_get(learner->moments, loop->moments, lane);
        quad_get(x, loop->row, lane);
        learner->count = loop->count;
        adaptive_update(cx, loop->settings, learner, x);
        load_law(loop, lane);
    }
    arena_release(cx, mark);
}

void adaptive_loop_alarm(AdaptiveLoop *loop, const Quad *size) {
    for (int lane = 0; lane < loop->lanes; lane++) {
        if ((*size)[lane] > 1) {
            adaptive_fall_back(loop->settings, &loop->learners[lane]);
            load_law(loop, lane);
        }
    }
}

void adaptive_loop_limit(AdaptiveLoop *loop) {
    RowLayout row = adaptive_layout(loop->settings);
    for (int i = 0; i < row.p; i++) {
        double min = loop->settings->limits.min.data[i], max = loop->settings->limits.max.data[i];
        double *input = (double *)&loop->row[row.input + i];
        for (int lane = 0; lane < QUAD; lane++)
            input[lane] = MIN(MAX(input[lane], min), max);
    }
}
