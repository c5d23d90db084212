// Scoring and proposing in a sparse market.
#include "engine/matching/bidders.h"

#include "engine/matching/offers.h"
#include "engine/matching/sieve.h"

#include <float.h>

typedef struct {
    int slot;
    const Listing *stated, *candidates, *forbidden; // NULL where there is none
    OfferList heap;
    int own_count; // the offers past the heap's end are sorted, the best last
    int own_given, unseen_given;
} Bidder;

// How an arm ranks agents: by its list, by what it has learned, or, with neither, all alike.
typedef struct {
    Listing list;
    double unlisted;      // the priority of an agent outside it
    const Rater *learned; // NULL unless it ranks by rewards
    const double *scores; // of its observed agents
} Ranker;

typedef struct {
    Bidders bidders;
    Context *cx;
    const Market *market;
    const Turn *turn;
    int count;
    Bidder *agents;
    Ranker *arms;
    int *capacity; // 0 for an arm that is not in the round
    const int *arm_precedence;
    Estimate *estimates; // scratch
    double *scores;      // scratch

    const double
        *unseen_scores[SIDE_COUNT]; // as each side scores the other, less the rater's effect
    int *unseen_order;              // the best first
    int open_arms;
    Sieve sieve;
    // The first `closed` arms of that order refuse every agent from this precedence on.
    int closed, closed_from;
} LiveBidders;

static const Beliefs *beliefs_of(const LiveBidders *self, Role role) {
    return &self->market->sides[role].beliefs;
}

static bool is_indifferent(const Ranker *arm) {
    return !arm->list.given && !arm->learned;
}

static double learned_priority(const LiveBidders *self, int arm, int slot) {
    const Ranker *ranker = &self->arms[arm];
    const Observed *pair = beliefs_find(beliefs_of(self, ARMS), arm, slot);
    return pair ? ranker->scores[pair - ranker->learned->observed]
                : self->unseen_scores[ARMS][slot] + ranker->learned->effect;
}

static inline double priority_of(const LiveBidders *self, int arm, int slot) {
    const Ranker *ranker = &self->arms[arm];
    if (ranker->learned)
        return learned_priority(self, arm, slot);
    int place = sieve_place(&self->sieve, slot, arm);
    if (place != SKETCH_FAR)
        return -place;
    const Listed *entry = listing_find(&ranker->list, slot);
    return entry ? -entry->place : ranker->unlisted;
}

static bool is_allowed(const LiveBidders *self, const Bidder *bidder, int arm) {
    return self->capacity[arm] > 0 && !(bidder->forbidden && listing_find(bidder->forbidden, arm));
}

static bool is_open_to_unseen(const Bidder *bidder) {
    return !bidder->stated && !bidder->candidates;
}

static bool is_unseen_option(const LiveBidders *self, const Bidder *bidder, int arm) {
    return is_allowed(self, bidder, arm) &&
           !beliefs_find(beliefs_of(self, AGENTS), bidder->slot, arm);
}

static double unseen_score(const LiveBidders *self, const Bidder *bidder, int arm) {
    return self->unseen_scores[AGENTS][arm] + beliefs_of(self, AGENTS)->raters[bidder->slot].effect;
}

static Offer peek_own(const LiveBidders *self, Bidder *bidder) {
    int at = bidder->own_count - 1 - bidder->own_given;
    if (at < 0)
        return NO_OFFER;
    if (at < bidder->heap.count) {
        Offer *best = offers_pop(&bidder->heap, self->arm_precedence);
        best->priority = priority_of(self, best->arm, bidder->slot);
    }
    return bidder->heap.offers[at];
}

// Where arms rank by the agents' scores, this spares each agent a walk over all the full ones.
static void skip_closed_arms(LiveBidders *self, int agent, const Seats *seats) {
    if (seats->precedence[agent] < self->closed_from)
        return;
    self->closed_from = seats->precedence[agent];
    for (; self->closed < self->open_arms; self->closed++) {
        int arm = self->unseen_order[self->closed];
        if (!is_indifferent(&self->arms[arm]) || seats_would_admit(seats, agent, arm, 0))
            break;
    }
    self->agents[agent].unseen_given = MAX(self->agents[agent].unseen_given, self->closed);
}

static Offer next_unseen(LiveBidders *self, int agent, const Seats *seats, double least_score) {
    Bidder *bidder = &self->agents[agent];
    for (;;) {
        if (seats)
            bidder->unseen_given =
                sieve_pass_refusals(&self->sieve, bidder->slot, seats->bar, bidder->unseen_given);
        if (bidder->unseen_given == self->open_arms)
            return NO_OFFER;
        int arm = self->unseen_order[bidder->unseen_given];
        double score = unseen_score(self, bidder, arm);
        if (score < least_score)
            return NO_OFFER;
        bidder->unseen_given++;
        double priority = priority_of(self, arm, bidder->slot);
        if ((!seats || seats_would_admit(seats, agent, arm, priority)) &&
            is_unseen_option(self, bidder, arm))
            return (Offer){arm, score, priority};
    }
}

static Offer next_offer(Proposers *proposers, int agent, const Seats *seats) {
    LiveBidders *self = (LiveBidders *)proposers;
    Bidder *bidder = &self->agents[agent];
    if (seats && is_open_to_unseen(bidder))
        skip_closed_arms(self, agent, seats);
    for (;;) {
        Offer own = peek_own(self, bidder);
        Offer unseen =
            is_open_to_unseen(bidder) ? next_unseen(self, agent, seats, own.score) : NO_OFFER;
        if (unseen.arm != NOBODY || own.arm == NOBODY)
            return unseen;
        bidder->own_given++;
        if (!seats || seats_would_admit(seats, agent, own.arm, own.priority))
            return own;
    }
}

static void rewind_proposals(Bidders *bidders) {
    LiveBidders *self = (LiveBidders *)bidders;
    self->closed = self->closed_from = 0;
    sieve_reset(&self->sieve);
    for (int agent = 0; agent < self->count; agent++)
        self->agents[agent].own_given = self->agents[agent].unseen_given = 0;
}

static Offer offer_of(Bidders *bidders, int agent, int arm) {
    const LiveBidders *self = (LiveBidders *)bidders;
    const Bidder *bidder = &self->agents[agent];
    Offer offer = {arm, -INFINITY, priority_of(self, arm, bidder->slot)};
    if (is_open_to_unseen(bidder) && is_unseen_option(self, bidder, arm))
        offer.score = unseen_score(self, bidder, arm);
    for (int k = 0; k < bidder->own_count; k++)
        if (bidder->heap.offers[k].arm == arm)
            offer.score = bidder->heap.offers[k].score;
    return MIN(offer.score, offer.priority) > -INFINITY ? offer : NO_OFFER;
}

static Estimate estimate_of(Bidders *bidders, int agent, int arm) {
    const LiveBidders *self = (LiveBidders *)bidders;
    const Bidder *bidder = &self->agents[agent];
    if (bidder->stated)
        return (Estimate){.mean = -listing_find(bidder->stated, arm)->place};
    const Beliefs *beliefs = beliefs_of(self, AGENTS);
    Estimate estimate;
    policy_estimate(self->turn->policy, beliefs, bidder->slot, arm,
                    beliefs_find(beliefs, bidder->slot, arm), &estimate);
    return estimate;
}

// Into `self->scores`, in the order of the rater's observed pairs.
static void score_observed(LiveBidders *self, Role role, int slot) {
    const Beliefs *beliefs = beliefs_of(self, role);
    const Rater *rater = &beliefs->raters[slot];
    for (int k = 0; k < rater->count; k++)
        policy_estimate(self->turn->policy, beliefs, slot, rater->observed[k].subject,
                        &rater->observed[k], &self->estimates[k]);
    policy_score(self->turn, self->estimates, self->scores, (size_t)rater->count);
}

// Thompson sampling draws once per subject, which is a true posterior sample for every rater.
static const double *score_unseen(LiveBidders *self, Role role) {
    const Directory *subjects = &self->market->sides[role_opposite(role)].directory;
    double *scores = NEW_ARRAY(self->cx, double, subjects->slots);
    for (int slot = 0; slot < subjects->slots; slot++) {
        if (directory_has(subjects, slot)) {
            policy_estimate(self->turn->policy, beliefs_of(self, role), NOBODY, slot, NULL,
                            self->estimates);
            policy_score(self->turn, self->estimates, &scores[slot], 1);
        }
    }
    return scores;
}

static void gather_offers(LiveBidders *self, Bidder *bidder) {
    const Beliefs *beliefs = beliefs_of(self, AGENTS);
    const Rater *rater = &beliefs->raters[bidder->slot];
    const Listing *listing = bidder->stated ? bidder->stated : bidder->candidates;
    int most = listing ? listing->count : rater->count, count = 0;
    Offer *offers = arena_reserve(self->cx, (size_t)most, sizeof *offers);
    if (!bidder->stated)
        score_observed(self, AGENTS, bidder->slot);
    for (int k = 0; k < most; k++) {
        int arm = listing ? listing->entries[k].other : rater->observed[k].subject;
        if (!is_allowed(self, bidder, arm))
            continue;
        if (!listing) {
            offers[count++] = (Offer){arm, self->scores[k]};
        } else if (!bidder->stated) {
            const Observed *pair = beliefs_find(beliefs, bidder->slot, arm);
            offers[count++] = (Offer){arm, pair ? self->scores[pair - rater->observed]
                                                : unseen_score(self, bidder, arm)};
        } else if (!bidder->candidates || listing_find(bidder->candidates, arm)) {
            offers[count++] = (Offer){arm, -listing->entries[k].place};
        }
    }
    bidder->heap = (OfferList){offers, count};
    bidder->own_count = count;
    offers_make_heap(bidder->heap, self->arm_precedence);
}

// This round's listing for the slot, or else the standing one, or else NULL.
static const Listing *in_force(const Listing *this_round, int slot, const Listing *standing) {
    if (this_round && this_round[slot].given)
        return &this_round[slot];
    return standing && standing->given ? standing : NULL;
}

// Returns how many are open to unseen arms.
static int prepare_agents(LiveBidders *self, const RoundTerms *terms, const int *slots) {
    int open = 0;
    for (int agent = 0; agent < self->count; agent++) {
        int slot = slots[agent];
        const Member *member = &self->market->sides[AGENTS].members[slot];
        self->agents[agent] = (Bidder){
            .slot = slot,
            .stated = in_force(terms->rankings, slot, &member->prefers),
            .candidates = in_force(terms->candidates, slot, &member->candidates),
            .forbidden = in_force(terms->forbidden, slot, NULL),
        };
        gather_offers(self, &self->agents[agent]);
        open += is_open_to_unseen(&self->agents[agent]);
    }
    return open;
}

// Returns whether any has preferences of its own.
static bool prepare_arms(LiveBidders *self, const Listing *available) {
    const MarketSide *side = &self->market->sides[ARMS];
    bool particular = false;
    for (int arm = 0; arm < side->directory.slots; arm++) {
        const Member *member = &side->members[arm];
        if (member->capacity == 0 || member->paused ||
            (available->given && !listing_find(available, arm)))
            continue;
        self->capacity[arm] = member->capacity;
        Ranker *ranker = &self->arms[arm];
        const Rater *rater = &side->beliefs.raters[arm];
        if (member->prefers.given) {
            *ranker = (Ranker){member->prefers, member->unlisted_last ? -DBL_MAX : -INFINITY};
        } else if (rater->count > 0) {
            score_observed(self, ARMS, arm);
            ranker->learned = rater;
            ranker->scores =
                arena_copy(self->cx, self->scores, (size_t)rater->count, sizeof(double));
        }
        particular |= !is_indifferent(ranker);
    }
    return particular;
}

static void order_unseen_arms(LiveBidders *self, int arms, int open_agents) {
    int *order = self->unseen_order =
        order_by_value(self->cx, self->unseen_scores[AGENTS], self->arm_precedence, arms);
    for (int k = 0; k < arms; k++)
        if (self->capacity[order[k]] > 0)
            order[self->open_arms++] = order[k];
    self->sieve = sieve_new(self->cx, self->market, order, self->open_arms, open_agents);
}

// By score. Each round has a new lottery, so that equals take turns to go without.
static int *order_agents(const LiveBidders *self, const int *slots) {
    double *scores = NEW_ARRAY(self->cx, double, self->count);
    for (int agent = 0; agent < self->count; agent++)
        scores[agent] = self->market->sides[AGENTS].members[slots[agent]].score;
    const int *lottery = order_by_lottery(self->cx, self->market->seed, "agent ties",
                                          (uint64_t)self->turn->round, self->count);
    return order_by_value(self->cx, scores, lottery, self->count);
}

Bidding bidders_new(Context *cx, const Market *market, const RoundTerms *terms, const Turn *turn,
                    const int *slots, int count) {
    int arms = market->sides[ARMS].directory.slots;
    int widest = MAX(arms, market->sides[AGENTS].directory.slots);
    LiveBidders *self = NEW(cx, LiveBidders);
    *self = (LiveBidders){
        .bidders = {{.next = next_offer}, rewind_proposals, offer_of, estimate_of},
        .cx = cx,
        .market = market,
        .turn = turn,
        .count = count,
        .agents = NEW_ARRAY(cx, Bidder, count),
        .arms = NEW_ARRAY(cx, Ranker, arms),
        .capacity = NEW_ARRAY(cx, int, arms),
        .arm_precedence =
            order_by_lottery(cx, market->seed, "arm ties", (uint64_t)turn->round, arms),
        .estimates = arena_reserve(cx, (size_t)widest, sizeof(Estimate)),
        .scores = arena_reserve(cx, (size_t)widest, sizeof(double)),
    };
    for (Role role = AGENTS; role < SIDE_COUNT; role++)
        if (role == AGENTS || beliefs_of(self, role)->pairs > 0)
            self->unseen_scores[role] = score_unseen(self, role);
    bool particular = prepare_arms(self, &terms->available[ARMS]);
    int open = prepare_agents(self, terms, slots);
    if (open > 0)
        order_unseen_arms(self, arms, open);
    if (particular && (double)open * self->open_arms > MOST_OPEN_PAIRS)
        fail(cx, ERROR_TOO_LARGE,
             "%d agents without candidates and %d arms make over %.0f pairs. Give candidates.",
             open, self->open_arms, MOST_OPEN_PAIRS);

    const int *order = self->bidders.proposers.order = order_agents(self, slots);
    int *precedence = NEW_ARRAY(cx, int, count);
    for (int place = 0; place < count; place++)
        precedence[order[place]] = place;
    return (Bidding){&self->bidders, seats_new(cx, count, arms, self->capacity, precedence, count)};
}
