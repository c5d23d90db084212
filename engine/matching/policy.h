// The learning policies, shared by the simulator and the live market: how rewards become scores,
// and how scores become one round's matching.
//
// Mania, The sample complexity of simple reinforcement learning, chapter 5: `etc` is Algorithm 4,
// and `ucb` is Algorithm 5 with the bound (5.2.2), scaled by the noise. `pooled` is our own.
#pragma once

#include "engine/core/random.h"
#include "engine/matching/beliefs.h"
#include "engine/matching/seats.h"

typedef enum { POLICY_UCB, POLICY_ETC, POLICY_THOMPSON, POLICY_POOLED } Algorithm;

typedef struct {
    Algorithm algorithm;
    bool unseen_first; // an unseen pair scores infinity, as in the thesis, and not by the prior
    int h;             // etc: the samples of each seat
} Policy;

// A pair's mean reward, as far as it is known.
typedef struct {
    double mean, deviation;
    double log_samples; // pooled: the log of the number of rewards that it is worth
} Estimate;

// `observed` is NULL for an unseen pair. Its estimate is then the same for every rater but for
// the rater's effect on the mean, which is left out if `rater` is NOBODY.
void policy_estimate(const Policy *policy, const Beliefs *beliefs, int rater, int subject,
                     const Observed *observed, Estimate *estimate);

// One round of a policy.
typedef struct {
    const Policy *policy;
    int64_t round; // from 1
    double memory; // the rounds remembered, this one included
    double log_memory, ucb_width;
    Random *random;
} Turn;

Turn policy_turn(const Policy *policy, int64_t round, double memory, Random *random);
// Thompson sampling draws, so score a pair only once in a round.
void policy_score(const Turn *turn, const Estimate *estimates, double *scores, size_t count);

// The agents of one round, with their scores.
typedef struct Bidders Bidders;
struct Bidders {
    Proposers proposers;
    void (*rewind)(Bidders *self);                           // makes every proposal available again
    Offer (*offer)(Bidders *self, int agent, int arm);       // NO_OFFER if the pair is not allowed
    Estimate (*estimate)(Bidders *self, int agent, int arm); // exact for a stated ranking
};

typedef struct {
    bool exploring;   // etc assigned the seats in rotation
    int probed_agent; // pooled gave this agent its arm to settle a doubt; or NOBODY
} Departure;

// Fills `matching`, per agent. It is the agent-optimal stable matching of the scores, but for what
// the departure says and for the proposals that `pooled` retracts.
Departure policy_match(Context *cx, const Turn *turn, Bidders *bidders, Seats *seats,
                       Offer *matching);

// The rounds that etc takes to show each agent each seat once.
int64_t policy_rotation_length(int agents, int arms, const int *capacity);
