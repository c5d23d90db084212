// Deferred acceptance: who holds each arm's seats, and the loop of proposals.
#include "engine/matching/seats.h"

#include "engine/core/random.h"

#include <stdlib.h>

enum { PROPOSALS_PER_POLL = 1024 };

Seats seats_new(Context *cx, int agents, int arms, const int *capacity, const int *precedence,
                int most_taken) {
    Seats seats = {
        .agents = agents,
        .arms = arms,
        .capacity = capacity,
        .precedence = precedence,
        .bar = NEW_ARRAY(cx, double, arms + SEATS_PADDING),
        .bar_precedence = NEW_ARRAY(cx, int, arms),
        .vacancies = NEW_ARRAY(cx, int, arms),
        .weakest = NEW_ARRAY(cx, int, arms),
        .taken = NEW_ARRAY(cx, Seat, most_taken),
    };
    seats_clear(&seats);
    return seats;
}

void seats_clear(Seats *seats) {
    seats->taken_count = 0;
    for (int arm = 0, arms = seats->arms; arm < arms; arm++) {
        seats->vacancies[arm] = seats->capacity[arm];
        seats->bar[arm] = seats->capacity[arm] > 0 ? -INFINITY : INFINITY;
        seats->bar_precedence[arm] = seats->weakest[arm] = NOBODY;
    }
}

static bool is_weaker(const Seats *seats, const Seat *a, const Seat *b) {
    if (a->offer.priority != b->offer.priority)
        return a->offer.priority < b->offer.priority;
    return seats->precedence[a->agent] > seats->precedence[b->agent];
}

static inline int merge_heaps(Seats *seats, int a, int b) {
    int root, *link = &root;
    while (a != NOBODY && b != NOBODY) {
        if (is_weaker(seats, &seats->taken[b], &seats->taken[a])) {
            int weaker = b;
            b = a;
            a = weaker;
        }
        Seat *top = &seats->taken[a];
        *link = a;
        a = top->right;
        top->right = top->left;
        link = &top->left;
    }
    *link = a != NOBODY ? a : b;
    return root;
}

static inline int admit(Seats *seats, int agent, const Offer *offer) {
    int arm = offer->arm, holders = seats->weakest[arm], displaced = NOBODY, index;
    if (seats->vacancies[arm] > 0) {
        seats->vacancies[arm]--;
        index = seats->taken_count++;
    } else {
        index = holders;
        displaced = seats->taken[index].agent;
        holders = merge_heaps(seats, seats->taken[index].left, seats->taken[index].right);
    }
    seats->taken[index] = (Seat){agent, {arm, offer->score, offer->priority}, NOBODY, NOBODY};
    int weakest = seats->weakest[arm] = merge_heaps(seats, holders, index);
    if (seats->vacancies[arm] ==
        0) { // a lone holder is not read back, which would wait on its store
        bool alone = holders == NOBODY;
        seats->bar[arm] = alone ? offer->priority : seats->taken[weakest].offer.priority;
        seats->bar_precedence[arm] = seats->precedence[alone ? agent : seats->taken[weakest].agent];
    }
    return displaced;
}

int seats_admit(Seats *seats, int agent, const Offer *offer) {
    return admit(seats, agent, offer);
}

void seats_matching(const Seats *seats, Offer *matching) {
    if (seats->taken_count < seats->agents)
        for (int agent = 0; agent < seats->agents; agent++)
            matching[agent] = NO_OFFER;
    for (int seat = 0; seat < seats->taken_count; seat++)
        matching[seats->taken[seat].agent] = seats->taken[seat].offer;
}

void seats_defer_acceptance(Context *cx, Seats *seats, Proposers *proposers) {
    uint64_t proposals = 0;
    for (int turn = 0; turn < seats->agents; turn++) {
        int first = proposers->order[turn];
        int wanted = proposers->quota ? MIN(proposers->quota[first], seats->arms) : 1;
        for (; wanted > 0; wanted--) {
            for (int agent = first; agent != NOBODY;) {
                if (++proposals % PROPOSALS_PER_POLL == 0)
                    context_poll(cx);
                Offer offer = proposers->next(proposers, agent, seats);
                if (offer.arm == NOBODY && agent == first)
                    wanted = 0;
                agent = offer.arm == NOBODY ? NOBODY : admit(seats, agent, &offer);
            }
        }
    }
}

typedef struct {
    double value;
    int precedence, index;
} Ranked;

static int compare_ranked(const void *first, const void *second) {
    const Ranked *a = first, *b = second;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return a->precedence - b->precedence;
}

int *order_by_value(Context *cx, const double *values, const int *precedence, int count) {
    int *order = NEW_ARRAY(cx, int, count);
    ArenaMark mark = arena_mark(cx);
    Ranked *ranked = NEW_ARRAY(cx, Ranked, count);
    for (int i = 0; i < count; i++)
        ranked[i] = (Ranked){values[i], precedence ? precedence[i] : i, i};
    qsort(ranked, (size_t)count, sizeof *ranked, compare_ranked);
    for (int i = 0; i < count; i++)
        order[i] = ranked[i].index;
    arena_release(cx, mark);
    return order;
}

int *order_by_index(Context *cx, int count) {
    int *order = NEW_ARRAY(cx, int, count);
    for (int i = 0; i < count; i++)
        order[i] = i;
    return order;
}

int *order_by_lottery(Context *cx, uint64_t seed, const char *purpose, uint64_t index, int count) {
    int *order = order_by_index(cx, count);
    Random random = random_stream(seed, purpose, index);
    random_shuffle(&random, order, count);
    return order;
}
