// Fits the random-effects prior of beliefs.h: sweeps over the effects alternate with MacKay's
// fixed-point update of their variances (Bayesian interpolation, 1992).
#include "engine/matching/beliefs.h"

#include <math.h>

enum { WARM_SWEEPS = 2, COLD_SWEEPS = 10 };

static const double REFIT_SHARE = 0.1; // new rewards, per observed pair, that call for a refit
static const double COLD_SHARE = 0.25; // with this share of all rewards new, the fit starts afresh
static const double MOST_PRIOR_SAMPLES = 400;
// Each variance is drawn toward a share of the total by this many imagined observations, so a few
// rewards that happen to agree cannot end exploration.
static const double GUESS_WEIGHT = 1;
static const double EFFECT_GUESS = 0.25, NOISE_GUESS = 0.5;

typedef struct {
    double squares, dof;
} Evidence;

static double variance_from(Evidence evidence, double guess) {
    return (evidence.squares + GUESS_WEIGHT * guess) / (evidence.dof + GUESS_WEIGHT);
}

double beliefs_subject_variance(const Beliefs *beliefs, int subject) {
    return 1 / (beliefs->subjects[subject].information + 1 / beliefs->prior.subject);
}

double beliefs_margin(const Beliefs *beliefs, const Observed *pair) {
    double dof = isnan(beliefs->known_noise) ? beliefs->prior.noise_dof : INFINITY;
    // Student's 97.5% point, by its Cornish-Fisher series: within 1% from two degrees of freedom.
    double t = 1.95996 + (2.37227 + (2.82250 + (2.55585 + 1.58953 / dof) / dof) / dof) / dof;
    return dof >= 2 ? t * sqrt(beliefs->prior.noise / pair->weight) : NAN;
}

// Sets the level and the noise. Returns the variance of one reward of a random observed pair.
static double fit_scale(Beliefs *beliefs, double *total_weight) {
    Evidence within = {0};
    double level = 0, between = 0, seen = 0;
    for (int rater = 0; rater < beliefs->rater_room; rater++) {
        Rater *row = &beliefs->raters[rater];
        for (int k = 0; k < row->count; k++) {
            const Observed *pair = &row->observed[k];
            double shift = pair->mean - level;
            level += shift / ++seen;
            between += shift * (pair->mean - level);
            *total_weight += pair->weight;
            within.squares += pair->spread;
            within.dof += pair->dof;
        }
    }
    bool known = !isnan(beliefs->known_noise);
    double noise = known ? pow(beliefs->known_noise, 2) : within.squares / fmax(within.dof, 1);
    double total = between / fmax(seen - 1, 1) + noise;
    if (total < 1e-280) // All rewards are equal, so the scale only has to outweigh rounding.
        total = fmax(level * level, 1);
    beliefs->prior.level = level;
    beliefs->prior.noise = known ? noise : variance_from(within, NOISE_GUESS * total);
    beliefs->prior.noise_dof = within.dof;
    return total;
}

// 1 / the variance of a pair's mean about its rater's and subject's effects.
static double precision(const Prior *prior, const Observed *pair) {
    return pair->weight / (prior->pair * pair->weight + prior->noise);
}

static Evidence fit_subjects(Beliefs *beliefs) {
    const Prior *prior = &beliefs->prior;
    for (int subject = 0; subject < beliefs->subject_room; subject++)
        beliefs->subjects[subject] = (Subject){0};
    for (int rater = 0; rater < beliefs->rater_room; rater++) {
        Rater *row = &beliefs->raters[rater];
        for (int k = 0; k < row->count; k++) {
            const Observed *pair = &row->observed[k];
            Subject *subject = &beliefs->subjects[pair->subject];
            double weight = precision(prior, pair);
            subject->information += weight;
            subject->effect += weight * (pair->mean - prior->level - row->effect);
        }
    }
    Evidence evidence = {0};
    for (int index = 0; index < beliefs->subject_room; index++) {
        Subject *subject = &beliefs->subjects[index];
        double variance = beliefs_subject_variance(beliefs, index);
        subject->effect *= variance;
        evidence.squares += subject->effect * subject->effect;
        evidence.dof += subject->information * variance;
    }
    return evidence;
}

static void fit_rater(Beliefs *beliefs, Rater *row, Evidence *raters, Evidence *pairs) {
    const Prior *prior = &beliefs->prior;
    double information = 0, sum = 0;
    for (int k = 0; k < row->count; k++) {
        const Observed *pair = &row->observed[k];
        double weight = precision(prior, pair);
        information += weight;
        sum += weight * (pair->mean - prior->level - beliefs->subjects[pair->subject].effect);
    }
    double variance = 1 / (information + 1 / prior->rater);
    row->effect = sum * variance;
    raters->squares += row->effect * row->effect;
    raters->dof += information * variance;

    for (int k = 0; k < row->count; k++) {
        const Observed *pair = &row->observed[k];
        double weight = precision(prior, pair), trust = prior->pair * weight;
        double expected = prior->level + row->effect + beliefs->subjects[pair->subject].effect;
        double effect = trust * (pair->mean - expected);
        double unexplained = (1 - weight * variance) *
                             (1 - weight * beliefs_subject_variance(beliefs, pair->subject));
        pairs->squares += effect * effect;
        pairs->dof += trust * unexplained;
    }
}

bool beliefs_refit(Context *cx, Beliefs *beliefs) {
    if (beliefs->unfitted == 0 || beliefs->unfitted < REFIT_SHARE * (double)beliefs->pairs)
        return false;
    Prior *prior = &beliefs->prior;
    double total_weight = 0, guess = EFFECT_GUESS * fit_scale(beliefs, &total_weight);
    bool cold = beliefs->unfitted >= COLD_SHARE * total_weight;
    if (cold) {
        prior->pair = prior->subject = prior->rater = guess;
        for (int rater = 0; rater < beliefs->rater_room; rater++)
            beliefs->raters[rater].effect = 0;
    }
    for (int sweep = 0; sweep < (cold ? COLD_SWEEPS : WARM_SWEEPS); sweep++) {
        context_poll(cx);
        Evidence subjects = fit_subjects(beliefs), raters = {0}, pairs = {0};
        for (int rater = 0; rater < beliefs->rater_room; rater++)
            fit_rater(beliefs, &beliefs->raters[rater], &raters, &pairs);
        prior->subject = variance_from(subjects, guess);
        prior->rater = variance_from(raters, guess);
        prior->pair = fmax(variance_from(pairs, guess), prior->noise / MOST_PRIOR_SAMPLES);
    }
    beliefs->unfitted = 0;
    return true;
}
