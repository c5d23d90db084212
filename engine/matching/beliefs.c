// The observed pairs. prior.c fits the prior to them.
#include "engine/matching/beliefs.h"

#include "engine/matching/sparse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Forgetting stops here, where a pair is as good as unseen and its variance is still finite.
static const double LEAST_WEIGHT = 1e-9;

void beliefs_resize(Context *cx, Beliefs *beliefs, int raters, int subjects) {
    beliefs->raters =
        sparse_reserve(cx, beliefs->raters, &beliefs->rater_room, raters, sizeof(Rater));
    beliefs->subjects =
        sparse_reserve(cx, beliefs->subjects, &beliefs->subject_room, subjects, sizeof(Subject));
    if (beliefs->prior.pair == 0) { // With no rewards any scale gives the same ties.
        double noise = isnan(beliefs->known_noise) ? 1 : pow(beliefs->known_noise, 2);
        double effect = noise > 0 ? noise : 1;
        beliefs->prior =
            (Prior){.noise = noise, .pair = effect, .subject = effect, .rater = effect};
    }
}

void beliefs_free(Beliefs *beliefs) {
    for (int rater = 0; rater < beliefs->rater_room; rater++)
        free(beliefs->raters[rater].observed);
    free(beliefs->raters);
    free(beliefs->subjects);
}

const Observed *beliefs_find(const Beliefs *beliefs, int rater, int subject) {
    const Rater *row = &beliefs->raters[rater];
    int at = sparse_position(row->observed, row->count, sizeof(Observed), subject);
    return at < row->count && row->observed[at].subject == subject ? &row->observed[at] : NULL;
}

static const Observed *insert(Context *cx, Beliefs *beliefs, Rater *row, int at, Observed rewards) {
    row->observed = sparse_reserve(cx, row->observed, &row->room, row->count + 1, sizeof(Observed));
    memmove(&row->observed[at + 1], &row->observed[at],
            (size_t)(row->count++ - at) * sizeof(Observed));
    beliefs->pairs++;
    rewards.weight = MAX(rewards.weight, LEAST_WEIGHT);
    row->observed[at] = rewards;
    return &row->observed[at];
}

const Observed *beliefs_observe(Context *cx, Beliefs *beliefs, int rater, const Observed *rewards) {
    Rater *row = &beliefs->raters[rater];
    beliefs->unfitted += (double)rewards->count;
    int at = sparse_position(row->observed, row->count, sizeof(Observed), rewards->subject);
    if (at == row->count || row->observed[at].subject != rewards->subject)
        return insert(cx, beliefs, row, at, *rewards);

    // The pairwise update of Chan, Golub and LeVeque.
    Observed *pair = &row->observed[at];
    double old = pair->weight, new = rewards->weight, share = new / (old + new);
    double shift = rewards->mean - pair->mean;
    pair->count += rewards->count;
    pair->weight = old + new;
    pair->mean += shift * share;
    pair->spread += rewards->spread + shift * shift * old * share;
    // The two means differ by noise of variance 1 / weight each, or 1 where a lone reward has
    // faded.
    pair->dof +=
        rewards->dof + (MIN(old, new) >= 1 ? 1 : old * share * (1 / MAX(old, 1) + 1 / MAX(new, 1)));
    return pair;
}

void beliefs_fade(Beliefs *beliefs, double factor) {
    for (int rater = 0; rater < beliefs->rater_room; rater++) {
        Rater *row = &beliefs->raters[rater];
        for (int k = 0; k < row->count; k++) {
            Observed *pair = &row->observed[k];
            if (pair->weight * factor >= LEAST_WEIGHT) {
                pair->weight *= factor;
                pair->spread *= factor;
                pair->dof *= factor;
            }
        }
    }
}

void beliefs_forget_rater(Beliefs *beliefs, int rater) {
    beliefs->pairs -= beliefs->raters[rater].count;
    free(beliefs->raters[rater].observed);
    beliefs->raters[rater] = (Rater){0};
}

void beliefs_forget_subject(Beliefs *beliefs, int subject) {
    for (int rater = 0; rater < beliefs->rater_room; rater++) {
        Rater *row = &beliefs->raters[rater];
        beliefs->pairs -= sparse_remove(row->observed, &row->count, sizeof(Observed), subject);
    }
    beliefs->subjects[subject] = (Subject){0};
}
