// Stable matchings of a known market, and the audit of a given matching.
#include "engine/matching/stable.h"

#include "engine/matching/shortlist.h"

int *stable_matching(Context *cx, const KnownMarket *market, OptimalSide side) {
    int agents = market->agents.count;
    int *assignment = NEW_ARRAY(cx, int, agents);
    ArenaMark mark = arena_mark(cx);
    int *one_each = NEW_ARRAY(cx, int, agents);
    for (int agent = 0; agent < agents; agent++) {
        assignment[agent] = NOBODY;
        one_each[agent] = 1;
    }

    bool swapped = side == ARM_OPTIMAL;
    const Side *proposing = swapped ? &market->arms : &market->agents;
    const Side *receiving = swapped ? &market->agents : &market->arms;
    Proposers *proposers = shortlist_proposers(cx, proposing, receiving, market->min_utility);
    proposers->quota = swapped ? market->capacity : NULL;
    Seats seats = seats_new(cx, proposing->count, receiving->count,
                            swapped ? one_each : market->capacity, proposing->precedence, agents);
    seats_defer_acceptance(cx, &seats, proposers);

    for (const Seat *seat = seats.taken; seat < seats.taken + seats.taken_count; seat++) {
        if (swapped)
            assignment[seat->offer.arm] = seat->agent;
        else
            assignment[seat->agent] = seat->offer.arm;
    }
    arena_release(cx, mark);
    return assignment;
}

// The pairs of either form of market. In the matrix form an agent's kth offer is arm k.
typedef struct {
    const KnownMarket *market;
    const OfferList *mutual;
} Pairs;

static Offer offer_at(Pairs pairs, int agent, int k) {
    if (pairs.mutual)
        return pairs.mutual[agent].offers[k];
    const KnownMarket *market = pairs.market;
    Offer offer = {k, AT(market->agents.utilities, agent, k), AT(market->arms.utilities, k, agent)};
    return MIN(offer.score, offer.priority) >= market->min_utility ? offer : NO_OFFER;
}

static Offer offer_of_arm(Pairs pairs, int agent, int arm) {
    if (!pairs.mutual)
        return offer_at(pairs, agent, arm);
    for (int k = 0; k < pairs.mutual[agent].count; k++)
        if (pairs.mutual[agent].offers[k].arm == arm)
            return pairs.mutual[agent].offers[k];
    return NO_OFFER;
}

static void note(FoundPairs *found, int agent, int arm) {
    if (found->count < found->limit)
        found->first[found->count] = (AgentAndArm){agent, arm};
    found->count++;
}

static void audit(Context *cx, const KnownMarket *market, const int *assignment, bool stop_early,
                  Instability *found) {
    int agents = market->agents.count, arms = market->arms.count;
    ArenaMark mark = arena_mark(cx);
    Pairs pairs = {market, NULL};
    if (market->agents.lists)
        pairs.mutual = shortlist_mutual_offers(cx, &market->agents, &market->arms);

    // An unacceptable pair would part, so it holds no seat.
    double *own = NEW_ARRAY(cx, double, agents + arms), *weakest = own + agents;
    int *held = NEW_ARRAY(cx, int, arms);
    for (int arm = 0; arm < arms; arm++)
        weakest[arm] = INFINITY;
    for (int agent = 0; agent < agents; agent++) {
        int arm = assignment[agent];
        Offer offer = arm == NOBODY ? NO_OFFER : offer_of_arm(pairs, agent, arm);
        own[agent] = offer.score;
        if (offer.arm != NOBODY) {
            held[arm]++;
            weakest[arm] = MIN(weakest[arm], offer.priority);
        } else if (arm != NOBODY) {
            note(&found->unacceptable, agent, arm);
        }
    }

    for (int agent = 0; agent < agents && !(stop_early && found->blocking.count); agent++) {
        for (int k = 0; k < (pairs.mutual ? pairs.mutual[agent].count : arms); k++) {
            Offer offer = offer_at(pairs, agent, k);
            if (offer.score > own[agent] && (held[offer.arm] < market->capacity[offer.arm] ||
                                             offer.priority > weakest[offer.arm]))
                note(&found->blocking, agent, offer.arm);
        }
    }
    arena_release(cx, mark);
}

Instability stable_audit(Context *cx, const KnownMarket *market, const int *assignment, int limit) {
    Instability found = {
        .blocking = {0, NEW_ARRAY(cx, AgentAndArm, limit), limit},
        .unacceptable = {0, NEW_ARRAY(cx, AgentAndArm, limit), limit},
    };
    audit(cx, market, assignment, false, &found);
    return found;
}

bool stable_holds(Context *cx, const KnownMarket *market, const int *assignment) {
    Instability found = {0};
    audit(cx, market, assignment, true, &found);
    return found.blocking.count + found.unacceptable.count == 0;
}
