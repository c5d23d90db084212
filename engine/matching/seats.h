// Deferred acceptance (Gale and Shapley, College admissions and the stability of marriage).
//
// The proposing side is called agents and the other arms; for the arm-optimal matching the caller
// swaps them. An arm's bar only rises, so an agent may skip every arm that would refuse it now.
// Only accepted proposals then cost a step, however alike the agents' preferences are.
#pragma once

#include "engine/core/context.h"

#include <math.h>

enum { NOBODY = -1, SEATS_PADDING = 4 };

// A pair as both sides see it. Higher is better, and -INFINITY is unacceptable.
typedef struct {
    int arm;
    double score;    // the agent's, for the arm
    double priority; // the arm's, for the agent
} Offer;

#define NO_OFFER ((Offer){NOBODY, -INFINITY, -INFINITY})

typedef struct {
    int agent;
    Offer offer;
    int left, right; // in the arm's skew heap, whose root is the holder it likes least
} Seat;

typedef struct {
    int agents, arms;
    const int *capacity;   // per arm
    const int *precedence; // per agent, distinct and from 0: the lower wins a tie in priority
    double *bar;           // per arm: the priority to beat; vector code may read the padding
    int *bar_precedence, *vacancies, *weakest;
    Seat *taken;
    int taken_count;
} Seats;

// `most_taken` bounds the seats ever held at once: the number of agents, unless they have quotas.
Seats seats_new(Context *cx, int agents, int arms, const int *capacity, const int *precedence,
                int most_taken);
void seats_clear(Seats *seats);
// Seats an agent that the arm would admit. Returns the agent that this displaces, or NOBODY.
int seats_admit(Seats *seats, int agent, const Offer *offer);
// Fills one entry per agent, NO_OFFER for those without a seat.
void seats_matching(const Seats *seats, Offer *matching);

static inline bool seats_would_admit(const Seats *seats, int agent, int arm, double priority) {
    return (priority > seats->bar[arm]) | ((priority == seats->bar[arm]) &
                                           (seats->precedence[agent] < seats->bar_precedence[arm]));
}

typedef struct Proposers Proposers;
struct Proposers {
    // Any order gives the same matching. It is quickest with the agents that arms like best first.
    const int *order;
    const int *quota; // seats wanted per agent; NULL for one each
    // The agent's best arm that would admit it and that it was not given before, or NO_OFFER.
    Offer (*next)(Proposers *self, int agent, const Seats *seats);
};

void seats_defer_acceptance(Context *cx, Seats *seats, Proposers *proposers);

// The indices of `values` from the highest value down. Ties go by `precedence`, or else by index.
int *order_by_value(Context *cx, const double *values, const int *precedence, int count);
// 0, 1, ..., count - 1.
int *order_by_index(Context *cx, int count);
// A random permutation.
int *order_by_lottery(Context *cx, uint64_t seed, const char *purpose, uint64_t index, int count);
