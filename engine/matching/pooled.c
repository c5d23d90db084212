// An agent that proposes to an arm out of optimism and is later displaced learns nothing, so it
// proposes again for ever, and the chain of rejections that it starts can leave others worse off
// (the thesis's Example 5.2.4). Two steps end that.
//
// Retract: run deferred acceptance again without the refused proposals that are probably worse than
// the agent's match. No agent does worse by its scores, and the burden of proof favours stability.
//
// Probe: in a vanishing share of rounds, retract each refused proposal at random, the more readily
// the worse it looks. If that changes the matching, the choice between the two hangs on the pairs
// that are new in it or that block it, and the least known of them is matched for one round.
#include "engine/matching/pooled.h"

// In standard deviations of the difference between two means.
static const double RETRACT_BELOW = -0.75, DECIDED_BEYOND = 2.5;
// Round t looks for a probe with probability PROBE_RATE / t^(1/3).
static const double PROBE_RATE = 4;

typedef struct {
    Proposers proposers;
    Bidders *bidders;
    const Offer *settled; // the stable matching of the scores
    Random *random;       // NULL retracts on the evidence alone
    int probed_agent;
} Retraction;

// How far an arm looks better than the agent's settled match, in standard deviations.
static double advantage(const Retraction *self, int agent, int arm) {
    Bidders *bidders = self->bidders;
    Estimate other = bidders->estimate(bidders, agent, arm);
    Estimate own = bidders->estimate(bidders, agent, self->settled[agent].arm);
    double variance = other.deviation * other.deviation + own.deviation * own.deviation;
    return variance > 0 ? (other.mean - own.mean) / sqrt(variance) : INFINITY;
}

static bool retracts(const Retraction *self, int agent, Offer offer) {
    if (self->settled[agent].arm == NOBODY || offer.score <= self->settled[agent].score)
        return false;
    double z = advantage(self, agent, offer.arm);
    return self->random ? random_uniform(self->random) * (1 + exp(z)) < 1 : z < RETRACT_BELOW;
}

static Offer next_offer(Proposers *proposers, int agent, const Seats *seats) {
    Retraction *self = (Retraction *)proposers;
    Proposers *all = &self->bidders->proposers;
    if (agent == self->probed_agent)
        return NO_OFFER;
    Offer offer;
    do
        offer = all->next(all, agent, seats);
    while (offer.arm != NOBODY && retracts(self, agent, offer));
    return offer;
}

typedef struct {
    int agent;
    Offer offer;
    double deviation;
} Probe;

static void match_again(Context *cx, Retraction *retraction, Seats *seats, Probe probe,
                        Offer *matching) {
    seats_clear(seats);
    retraction->bidders->rewind(retraction->bidders);
    retraction->probed_agent = probe.agent;
    if (probe.agent != NOBODY)
        seats_admit(seats, probe.agent, &(Offer){probe.offer.arm, probe.offer.score, INFINITY});
    seats_defer_acceptance(cx, seats, &retraction->proposers);
    seats_matching(seats, matching);
}

static void consider(const Retraction *self, int agent, Offer offer, Probe *best) {
    double deviation = self->bidders->estimate(self->bidders, agent, offer.arm).deviation;
    if (deviation > best->deviation && fabs(advantage(self, agent, offer.arm)) < DECIDED_BEYOND)
        *best = (Probe){agent, offer, deviation};
}

static Probe find_probe(Context *cx, Retraction *retraction, Seats *seats, Offer *alternative) {
    Probe best = {.agent = NOBODY};
    match_again(cx, retraction, seats, best, alternative);
    Proposers *all = &retraction->bidders->proposers;
    retraction->bidders->rewind(retraction->bidders);
    for (int turn = 0; turn < seats->agents; turn++) {
        int agent = all->order[turn];
        if (retraction->settled[agent].arm == NOBODY)
            continue;
        if (alternative[agent].arm != retraction->settled[agent].arm)
            consider(retraction, agent, alternative[agent], &best);
        Offer blocking;
        while ((blocking = all->next(all, agent, seats)).score > alternative[agent].score)
            consider(retraction, agent, blocking, &best);
    }
    return best;
}

int pooled_improve(Context *cx, const Turn *turn, Bidders *bidders, Seats *seats, Offer *matching) {
    ArenaMark mark = arena_mark(cx);
    Retraction retraction = {
        .proposers = {.order = bidders->proposers.order, .next = next_offer},
        .bidders = bidders,
        .settled = arena_copy(cx, matching, (size_t)seats->agents, sizeof *matching),
    };
    Probe probe = {.agent = NOBODY};
    if (random_uniform(turn->random) * cbrt(turn->memory) < PROBE_RATE) {
        retraction.random = turn->random;
        probe = find_probe(cx, &retraction, seats, matching);
        retraction.random = NULL;
    }
    match_again(cx, &retraction, seats, probe, matching);
    arena_release(cx, mark);
    return probe.agent;
}
