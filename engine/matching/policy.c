// Estimates, scores and the matching of one round.
#include "engine/matching/policy.h"

#include "engine/matching/pooled.h"

// Pooled stops favouring a pair once it is worth this share of the rounds.
static const double ENOUGH_SAMPLES = 0.25;

static Estimate shrink_to_prior(const Beliefs *beliefs, int rater, int subject,
                                const Observed *observed) {
    const Prior *prior = &beliefs->prior;
    double mean = prior->level + beliefs->subjects[subject].effect;
    if (rater != NOBODY)
        mean += beliefs->raters[rater].effect;
    double doubt = 1; // the share of the estimate that rests on the prior
    if (observed) {
        doubt = prior->noise / (prior->noise + prior->pair * observed->weight);
        mean = observed->mean + doubt * (mean - observed->mean);
    }
    double variance = doubt * (prior->pair + doubt * beliefs_subject_variance(beliefs, subject));
    // Without noise an unseen pair must still be worth something, or its bonus is infinite.
    double samples = variance > 0 ? fmax(prior->noise / variance, 0.01) : 1;
    return (Estimate){mean, sqrt(variance), log(samples)};
}

void policy_estimate(const Policy *policy, const Beliefs *beliefs, int rater, int subject,
                     const Observed *observed, Estimate *estimate) {
    if (observed && policy->algorithm != POLICY_POOLED)
        *estimate = (Estimate){observed->mean, sqrt(beliefs->prior.noise / observed->weight)};
    else if (!observed && policy->unseen_first)
        *estimate = (Estimate){INFINITY};
    else
        *estimate = shrink_to_prior(beliefs, rater, subject, observed);
}

Turn policy_turn(const Policy *policy, int64_t round, double memory, Random *random) {
    double log_memory = log(memory);
    return (Turn){policy, round, memory, log_memory, sqrt(1.5 * log_memory), random};
}

VECTORIZED static void add_bonus(const Estimate *estimates, double width, double *scores,
                                 size_t count) {
    for (size_t k = 0; k < count; k++)
        scores[k] = estimates[k].mean + width * estimates[k].deviation;
}

VECTORIZED static void add_pooled_bonus(const Estimate *estimates, double log_enough,
                                        double *scores, size_t count) {
    for (size_t k = 0; k < count; k++) {
        double shortfall = log_enough - estimates[k].log_samples;
        scores[k] = estimates[k].mean + estimates[k].deviation * sqrt(shortfall + fabs(shortfall));
    }
}

void policy_score(const Turn *turn, const Estimate *estimates, double *scores, size_t count) {
    switch (turn->policy->algorithm) {
    case POLICY_UCB:
        add_bonus(estimates, turn->ucb_width, scores, count);
        break;
    case POLICY_ETC:
        add_bonus(estimates, 0, scores, count);
        break;
    case POLICY_THOMPSON:
        for (size_t k = 0; k < count; k++)
            scores[k] = estimates[k].mean + random_normal(turn->random) * estimates[k].deviation;
        break;
    case POLICY_POOLED:
        add_pooled_bonus(estimates, turn->log_memory + log(ENOUGH_SAMPLES), scores, count);
        break;
    }
}

int64_t policy_rotation_length(int agents, int arms, const int *capacity) {
    int64_t seats = 0;
    for (int arm = 0; arm < arms; arm++)
        seats += MIN(capacity[arm], agents);
    return MAX(seats, agents);
}

// Line 3 of Algorithm 4, over seats. With more agents than seats, they take turns to sit out.
static void rotate(const Turn *turn, Bidders *bidders, Seats *seats, int64_t length) {
    int64_t first_seat = 0;
    for (int arm = 0; arm < seats->arms; arm++) {
        int count = MIN(seats->capacity[arm], seats->agents);
        int64_t first_agent = ((first_seat - turn->round) % length + length) % length;
        for (int seat = 0; seat < count; seat++) {
            int64_t agent = (first_agent + seat) % length;
            Offer offer =
                agent < seats->agents ? bidders->offer(bidders, (int)agent, arm) : NO_OFFER;
            if (offer.arm != NOBODY)
                seats_admit(seats, (int)agent, &offer);
        }
        first_seat += count;
    }
}

Departure policy_match(Context *cx, const Turn *turn, Bidders *bidders, Seats *seats,
                       Offer *matching) {
    const Policy *policy = turn->policy;
    Departure departure = {.probed_agent = NOBODY};
    seats_clear(seats);
    bidders->rewind(bidders);
    if (policy->algorithm == POLICY_ETC) {
        int64_t length = policy_rotation_length(seats->agents, seats->arms, seats->capacity);
        departure.exploring = length > 0 && (turn->round - 1) / length < policy->h;
        if (departure.exploring)
            rotate(turn, bidders, seats, length);
    }
    if (!departure.exploring)
        seats_defer_acceptance(cx, seats, &bidders->proposers);
    seats_matching(seats, matching);
    if (policy->algorithm == POLICY_POOLED)
        departure.probed_agent = pooled_improve(cx, turn, bidders, seats, matching);
    return departure;
}
