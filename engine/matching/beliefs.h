// What one side of a market has learned about the other from rewards.
//
// Only observed pairs are stored. The rest is an empirical-Bayes prior, fitted to all of them:
//     reward = level + rater's effect + subject's effect + pair's effect + noise
// Raters are agents and subjects are arms, or the reverse for what arms learn. Everything is in the
// rewards' own units, so shifting or scaling them changes no decision.
#pragma once

#include "engine/core/context.h"

typedef struct {
    int subject;
    int64_t count;
    double weight; // the count, less what was forgotten
    double mean;
    double spread; // the weighted sum of squared deviations from the mean
    double dof;    // its degrees of freedom: count - 1, if nothing was forgotten or left unsaid
} Observed;

typedef struct {
    Observed *observed; // sorted by subject
    int count, room;
    double effect;
} Rater;

typedef struct {
    double effect;
    double information; // 1 / variance, from the data alone
} Subject;

typedef struct {
    double level;
    double noise, pair, subject, rater; // variances
    double noise_dof;                   // what the estimate of the noise rests on
} Prior;

// On the heap. Start one zeroed, then set `known_noise` and call `beliefs_resize`.
typedef struct {
    double known_noise; // a standard deviation; NaN to estimate it
    Rater *raters;
    Subject *subjects;
    int rater_room, subject_room;
    int64_t pairs;
    Prior prior;
    double unfitted; // rewards since the prior was fitted
} Beliefs;

void beliefs_resize(Context *cx, Beliefs *beliefs, int raters, int subjects);
void beliefs_free(Beliefs *beliefs);

// NULL if the pair was never observed.
const Observed *beliefs_find(const Beliefs *beliefs, int rater, int subject);
// Adds one reward, or a summary of several, and returns the pair.
const Observed *beliefs_observe(Context *cx, Beliefs *beliefs, int rater, const Observed *rewards);
// Multiplies every weight by `factor`.
void beliefs_fade(Beliefs *beliefs, double factor);
void beliefs_forget_rater(Beliefs *beliefs, int rater);
void beliefs_forget_subject(Beliefs *beliefs, int subject);

// Refits the prior once enough is new that the cost per reward stays constant. True if it did.
bool beliefs_refit(Context *cx, Beliefs *beliefs);
// Half the width of a 95% interval for a pair's mean. NaN while too little is known of the noise.
double beliefs_margin(const Beliefs *beliefs, const Observed *pair);
// The variance of a subject's effect, given the data.
double beliefs_subject_variance(const Beliefs *beliefs, int subject);
