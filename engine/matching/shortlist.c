// Each proposer keeps a heap of its next few choices, and refills it from its row of utilities.
//
// In a random market an agent gets about its (log n)th choice, so one short list is all it needs.
// In a correlated one it is refused by half the arms, and those never reach the heap.
// Each refill is four times as long, so the worst case stays that of a sort.
#include "engine/matching/shortlist.h"

#include "engine/core/vectorize.h"

#include <string.h>

enum { FIRST_GROUPS = 8, GROWTH = 4, SAMPLED_RECEIVERS = 16 };

typedef struct {
    OfferList heap; // the best offer first
    double floor;   // every arm with this utility or more has been listed
    int groups;     // the least length of the next refill
} Shortlist;

typedef struct {
    Proposers proposers;
    Context *cx;
    const Side *proposing, *receiving;
    double min_utility;
    Shortlist *lists;
    double *open_row, *group_best; // scratch, per arm
    int *chosen;
    Offer *admitting;
    int later_refills;
    double *best_priority; // per proposer, over all arms; NULL until it pays to know
} Shortlists;

// A value that at least `groups` entries reach: the least of the maxima of interleaved groups.
VECTORIZED static double cutoff(const double *restrict row, int count, int groups,
                                double *restrict best) {
    if (count < GROWTH * groups)
        return -INFINITY;
    memcpy(best, row, (size_t)groups * sizeof *best);
    for (int first = groups; first + groups <= count; first += groups)
        for (int block = 0; block < groups; block += FIRST_GROUPS)
            for (int k = block; k < block + FIRST_GROUPS; k++)
                best[k] = row[first + k] > best[k] ? row[first + k] : best[k];
    double least = best[0];
    for (int k = 1; k < groups; k++)
        least = MIN(least, best[k]);
    return least;
}

static int select_at_least(const double *row, int count, double least, int *chosen) {
    int selected = 0;
    for (int arm = 0; arm < count; arm++) {
        chosen[selected] = arm;
        selected += row[arm] >= least;
    }
    return selected;
}

VECTORIZED static double *column_maxima(Context *cx, Matrix M) {
    double *restrict maxima = arena_copy(cx, M.data, (size_t)M.cols, sizeof(double));
    for (int i = 1; i < M.rows; i++) {
        const double *row = mat_row(M, i);
        for (int j = 0; j < M.cols; j++)
            maxima[j] = row[j] > maxima[j] ? row[j] : maxima[j];
    }
    return maxima;
}

VECTORIZED static void mask_row(double *restrict masked, const double *row, const double *bar,
                                int count, double listed_from, double best_priority) {
    for (int arm = 0; arm < count; arm++) {
        double utility = row[arm];
        masked[arm] = ((utility < listed_from) & (bar[arm] <= best_priority)) ? utility : -INFINITY;
    }
}

// The agent's utilities, with -INFINITY for the arms listed before and those out of its reach.
static const double *open_arms(Shortlists *self, int agent, const Seats *seats) {
    const double *row = mat_row(self->proposing->utilities, agent);
    double listed_from = self->lists[agent].floor;
    if (listed_from == INFINITY && !self->best_priority)
        return row;
    if (!self->best_priority && ++self->later_refills > seats->agents / GROWTH)
        self->best_priority = column_maxima(self->cx, self->receiving->utilities);
    mask_row(self->open_row, row, seats->bar, seats->arms, listed_from,
             self->best_priority ? self->best_priority[agent] : INFINITY);
    return self->open_row;
}

static void refill(Shortlists *self, int agent, const Seats *seats) {
    Shortlist *list = &self->lists[agent];
    const double *row = open_arms(self, agent, seats);
    list->floor = fmax(cutoff(row, seats->arms, list->groups, self->group_best), self->min_utility);
    list->groups *= GROWTH;
    int count = select_at_least(row, seats->arms, list->floor, self->chosen), kept = 0;
    for (int k = 0; k < count; k++) { // without a branch, which would stall the strided loads
        int arm = self->chosen[k];
        double priority = AT(self->receiving->utilities, arm, agent);
        self->admitting[kept] = (Offer){arm, row[arm], priority};
        kept += (priority >= self->min_utility) & seats_would_admit(seats, agent, arm, priority);
    }
    list->heap =
        (OfferList){arena_copy(self->cx, self->admitting, (size_t)kept, sizeof(Offer)), kept};
    offers_make_heap(list->heap, self->receiving->precedence);
}

static Offer next_offer(Proposers *proposers, int agent, const Seats *seats) {
    Shortlists *self = (Shortlists *)proposers;
    Shortlist *list = &self->lists[agent];
    for (;;) {
        while (list->heap.count > 0) {
            Offer best = *offers_pop(&list->heap, self->receiving->precedence);
            if (seats_would_admit(seats, agent, best.arm, best.priority))
                return best;
        }
        if (list->floor <= self->min_utility)
            return NO_OFFER;
        refill(self, agent, seats);
    }
}

OfferList *shortlist_mutual_offers(Context *cx, const Side *proposing, const Side *receiving) {
    OfferList *lists = NEW_ARRAY(cx, OfferList, proposing->count);
    for (int arm = 0; arm < receiving->count; arm++)
        for (int k = 0; k < receiving->lists[arm].count; k++)
            lists[receiving->lists[arm].other[k]].count++;
    for (int agent = 0; agent < proposing->count; agent++)
        lists[agent] = (OfferList){NEW_ARRAY(cx, Offer, lists[agent].count), 0};
    for (int arm = 0; arm < receiving->count; arm++) {
        const PreferenceList *wanted = &receiving->lists[arm];
        for (int k = 0; k < wanted->count; k++) {
            OfferList *list = &lists[wanted->other[k]];
            list->offers[list->count++] = (Offer){arm, -INFINITY, wanted->utility[k]};
        }
    }

    int *listed_by = NEW_ARRAY(cx, int, receiving->count); // the agent's number, from 1
    double *utility = NEW_ARRAY(cx, double, receiving->count);
    for (int agent = 0; agent < proposing->count; agent++) {
        const PreferenceList *own = &proposing->lists[agent];
        for (int k = 0; k < own->count; k++) {
            listed_by[own->other[k]] = agent + 1;
            utility[own->other[k]] = own->utility[k];
        }
        OfferList *list = &lists[agent];
        int kept = 0;
        for (int k = 0; k < list->count; k++) {
            Offer offer = list->offers[k];
            if (listed_by[offer.arm] == agent + 1)
                list->offers[kept++] = (Offer){offer.arm, utility[offer.arm], offer.priority};
        }
        list->count = kept;
    }
    return lists;
}

const int *shortlist_likely_order(Context *cx, const Side *proposing, Matrix priorities) {
    double *total = NEW_ARRAY(cx, double, proposing->count);
    for (int arm = 0; arm < priorities.rows; arm += 1 + priorities.rows / SAMPLED_RECEIVERS)
        for (int agent = 0; agent < proposing->count; agent++)
            total[agent] += AT(priorities, arm, agent) / SAMPLED_RECEIVERS;
    return order_by_value(cx, total, proposing->precedence, proposing->count);
}

Proposers *shortlist_proposers(Context *cx, const Side *proposing, const Side *receiving,
                               double min_utility) {
    Shortlists *self = NEW(cx, Shortlists);
    *self = (Shortlists){
        .proposers.next = next_offer,
        .cx = cx,
        .proposing = proposing,
        .receiving = receiving,
        .min_utility = min_utility,
        .lists = NEW_ARRAY(cx, Shortlist, proposing->count),
        .open_row = NEW_ARRAY(cx, double, receiving->count),
        .group_best = NEW_ARRAY(cx, double, receiving->count),
        .admitting = NEW_ARRAY(cx, Offer, receiving->count),
        .chosen = NEW_ARRAY(cx, int, receiving->count + 1),
    };
    if (proposing->lists) {
        OfferList *mutual = shortlist_mutual_offers(cx, proposing, receiving);
        for (int agent = 0; agent < proposing->count; agent++) {
            offers_make_heap(mutual[agent], receiving->precedence);
            self->lists[agent] = (Shortlist){mutual[agent], .floor = -INFINITY};
        }
        self->proposers.order = order_by_index(cx, proposing->count);
    } else {
        for (int agent = 0; agent < proposing->count; agent++)
            self->lists[agent] = (Shortlist){.floor = INFINITY, .groups = FIRST_GROUPS};
        self->proposers.order = shortlist_likely_order(cx, proposing, receiving->utilities);
    }
    return &self->proposers;
}
