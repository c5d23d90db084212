// Plays the policy on the agents that are present, then works out why each got what it got.
#include "engine/matching/round.h"

#include "engine/matching/bidders.h"

static Judgement judge(const Market *market, int agent_slot, Offer offer, Verdict verdict) {
    const Observed *pair = beliefs_find(&market->sides[AGENTS].beliefs, agent_slot, offer.arm);
    return (Judgement){market->sides[ARMS].directory.entries[offer.arm].id, verdict,
                       pair ? pair->count : 0, pair ? pair->mean : NAN, offer.score};
}

static Verdict refusal_of(const Seats *seats, int agent, Offer offer) {
    if (offer.priority == -INFINITY)
        return VERDICT_NOT_ACCEPTED;
    return seats_would_admit(seats, agent, offer.arm, offer.priority) ? VERDICT_RETRACTED
                                                                      : VERDICT_OUTRANKED;
}

// Lists the first arms that the agent liked better than its own. Returns why it has no better.
static Verdict list_refusals(const Market *market, const Bidding *bidding, int agent,
                             Placement *placement) {
    Proposers *proposers = &bidding->bidders->proposers;
    Verdict overall = VERDICT_NO_ARMS;
    while (placement->refusal_count < MOST_REFUSALS ||
           (placement->arm_slot == NOBODY && overall != VERDICT_OUTRANKED)) {
        Offer offer = proposers->next(proposers, agent, NULL);
        if (offer.arm == placement->arm_slot || offer.arm == NOBODY)
            break;
        Verdict verdict = refusal_of(&bidding->seats, agent, offer);
        if (overall != VERDICT_OUTRANKED)
            overall = verdict;
        if (placement->refusal_count < MOST_REFUSALS)
            placement->refusals[placement->refusal_count++] =
                judge(market, placement->agent_slot, offer, verdict);
    }
    return overall;
}

static void place(const Market *market, const Bidding *bidding, Departure departure, int agent,
                  Offer offer, Placement *placement) {
    placement->arm_slot = offer.arm;
    Verdict verdict = departure.exploring ? VERDICT_EXPLORING : VERDICT_PROBE;
    if (!departure.exploring && agent != departure.probed_agent) {
        Verdict refused = list_refusals(market, bidding, agent, placement);
        verdict = offer.arm == NOBODY ? refused : VERDICT_STABLE;
    }
    placement->own = offer.arm == NOBODY ? (Judgement){.verdict = verdict}
                                         : judge(market, placement->agent_slot, offer, verdict);
}

Round round_decide(Context *cx, const Market *market, const RoundTerms *terms) {
    const MarketSide *agents = &market->sides[AGENTS];
    const Listing *available = &terms->available[AGENTS];
    int most = available->given ? available->count : agents->directory.slots, active = 0;
    Round round = {0, NEW_ARRAY(cx, Placement, most)};
    int *slots = NEW_ARRAY(cx, int, most);
    for (int k = 0; k < most; k++) {
        int slot = available->given ? available->entries[k].other : k;
        if (!directory_has(&agents->directory, slot))
            continue;
        round.placements[round.count++] = (Placement){agents->directory.entries[slot].id, slot,
                                                      NOBODY, .own.verdict = VERDICT_PAUSED};
        if (!agents->members[slot].paused)
            slots[active++] = slot;
    }

    ArenaMark mark = arena_mark(cx);
    int64_t number = market->round + 1;
    Random random = random_stream(market->seed, "market round", (uint64_t)number);
    double memory = fmin((double)number, 1 / (1 - exp2(-1 / market->half_life)));
    Turn turn = policy_turn(&market->policy, number, memory, &random);
    Bidding bidding = bidders_new(cx, market, terms, &turn, slots, active);
    Offer *matching = NEW_ARRAY(cx, Offer, active);
    Departure departure = policy_match(cx, &turn, bidding.bidders, &bidding.seats, matching);

    bidding.bidders->rewind(bidding.bidders);
    for (int k = 0, agent = 0; agent < active; k++) {
        if (round.placements[k].agent_slot == slots[agent]) {
            place(market, &bidding, departure, agent, matching[agent], &round.placements[k]);
            agent++;
        }
    }
    arena_release(cx, mark);
    return round;
}
