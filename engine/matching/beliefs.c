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

const Observed *beliefs_observe(Context *cx, Beliefs *beliefs, int rater, Observed rewards) {
    Rater *row = &beliefs->raters[rater];
    rewards.weight = MAX(rewards.weight, LEAST_WEIGHT);
    beliefs->unfitted += (double)rewards.count;
    int at = sparse_position(row->observed, row->count, sizeof(Observed), rewards.subject);
    if (at == row->count || row->observed[at].subject != rewards.subject) {
        row->observed =
            sparse_reserve(cx, row->observed, &row->room, row->count + 1, sizeof(Observed));
        memmove(&row->observed[at + 1], &row->observed[at],
                (size_t)(row->count++ - at) * sizeof(Observed));
        beliefs->pairs++;
        row->observed[at] = rewards;
        return &row->observed[at];
    }
    // The pairwise update of Chan, Golub and LeVeque.
    Observed *pair = &row->observed[at];
    double shift = rewards.mean - pair->mean;
    double share = rewards.weight / (pair->weight + rewards.weight);
    pair->spread += rewards.spread + shift * shift * pair->weight * share;
    // Two means differ by noise with the variance 1 / weight of each, or 1 for a faded reward.
    pair->dof += rewards.dof +
                 pair->weight * share * (1 / MAX(pair->weight, 1) + 1 / MAX(rewards.weight, 1));
    pair->mean += shift * share;
    pair->weight += rewards.weight;
    pair->count += rewards.count;
    return pair;
}

void beliefs_fade(Beliefs *beliefs, double factor) {
    for (Rater *row = beliefs->raters; row < beliefs->raters + beliefs->rater_room; row++) {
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
    for (Rater *row = beliefs->raters; row < beliefs->raters + beliefs->rater_room; row++)
        beliefs->pairs -= sparse_remove(row->observed, &row->count, sizeof(Observed), subject);
    beliefs->subjects[subject] = (Subject){0};
}
