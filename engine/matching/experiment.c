// The trials of an experiment. Markets here are small and full, so every pair is scored each round
// and an agent's next proposal is one pass over its row.
#include "engine/matching/experiment.h"

#include "engine/core/pool.h"
#include "engine/matching/shortlist.h"

#include <string.h>

enum { PAIRS_PER_POLL = 1 << 20, ROUNDS_PER_REFIT = 50, VECTOR = SEATS_PADDING };

// The compiler does not vectorise a search for the best by itself.
typedef double Doubles __attribute__((vector_size(VECTOR * 8), aligned(8), may_alias));
typedef int64_t Mask __attribute__((vector_size(VECTOR * 8)));

typedef struct {
    const Experiment *experiment;
    uint64_t seed;
    Matrix priorities; // agents x arms, and -INFINITY up to a whole number of vectors
    const int *order;
    const double *rounds;
    Matrix *earned; // per agent, trials x points: the true means collected so far
    Matrix stable_share;
    double progress_from, progress_per_round;
    atomic_int_fast64_t rounds_done;
} Study;

typedef struct {
    Bidders bidders;
    Study *study;
    int agents, arms;
    Beliefs beliefs;
    Estimate *estimates; // agents x arms
    double *scores;      // likewise
    double *unproposed;  // the scores, with -INFINITY for proposals made
    Seats seats;
    Offer *matching;
    int *assignment;
    bool stable;
    Random policy_random;
    RandomLanes reward_random;
    double *noise; // one round's draws
} Trial;

static Offer offer_of(Bidders *bidders, int agent, int arm) {
    const Trial *trial = (Trial *)bidders;
    Offer offer = {arm, trial->scores[(size_t)agent * trial->arms + arm],
                   AT(trial->study->priorities, agent, arm)};
    return offer.priority > -INFINITY ? offer : NO_OFFER;
}

// The first of the best arms whose bar the agent clears, or NOBODY. No arm has ties to break.
ALWAYS_INLINE int best_open_arm(const double *scores, const double *priorities, const double *bar,
                                int width) {
    Doubles best = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    Mask arms = {0, 1, 2, 3}, best_arms = {NOBODY, NOBODY, NOBODY, NOBODY};
    for (int first = 0; first < width; first += VECTOR, arms += VECTOR) {
        Doubles score = *(const Doubles *)(scores + first);
        Mask wins = (*(const Doubles *)(priorities + first) > *(const Doubles *)(bar + first)) &
                    (score > best);
        best = (Doubles)(((Mask)score & wins) | ((Mask)best & ~wins));
        best_arms = (arms & wins) | (best_arms & ~wins);
    }
    double top = MAX(MAX(best[0], best[1]), MAX(best[2], best[3]));
    Mask winners = best_arms | (best < top);
    return (int)MIN(MIN((unsigned)winners[0], (unsigned)winners[1]),
                    MIN((unsigned)winners[2], (unsigned)winners[3]));
}

VECTORIZED static Offer next_offer(Proposers *proposers, int agent, const Seats *seats) {
    Trial *trial = (Trial *)proposers;
    double *scores = trial->unproposed + (size_t)agent * trial->arms;
    Matrix priorities = trial->study->priorities;
    int arm = best_open_arm(scores, mat_row(priorities, agent), seats->bar, priorities.cols);
    if (arm == NOBODY)
        return NO_OFFER;
    Offer offer = {arm, scores[arm], AT(priorities, agent, arm)};
    scores[arm] = -INFINITY;
    return offer;
}

static void rewind_proposals(Bidders *bidders) {
    Trial *trial = (Trial *)bidders;
    memcpy(trial->unproposed, trial->scores, (size_t)trial->agents * trial->arms * sizeof(double));
}

static Estimate estimate_of(Bidders *bidders, int agent, int arm) {
    const Trial *trial = (Trial *)bidders;
    return trial->estimates[(size_t)agent * trial->arms + arm];
}

static void update_estimate(Trial *trial, int agent, int arm, const Observed *observed) {
    const Experiment *experiment = trial->study->experiment;
    Estimate *estimate = &trial->estimates[(size_t)agent * trial->arms + arm];
    if (agent == experiment->liar)
        *estimate = (Estimate){.mean = experiment->claims[arm]};
    else
        policy_estimate(&experiment->policy, &trial->beliefs, agent, arm, observed, estimate);
}

static void update_all_estimates(Trial *trial) {
    for (int agent = 0; agent < trial->agents; agent++)
        for (int arm = 0; arm < trial->arms; arm++)
            update_estimate(trial, agent, arm, beliefs_find(&trial->beliefs, agent, arm));
}

static void free_beliefs(void *beliefs) {
    beliefs_free(beliefs);
}

static Trial *start_trial(Context *cx, Study *study, size_t index) {
    const KnownMarket *truth = &study->experiment->truth;
    int agents = truth->agents.count, arms = truth->arms.count;
    size_t pairs = mat_size(truth->agents.utilities);
    Trial *trial = NEW(cx, Trial);
    *trial = (Trial){
        .bidders = {{study->order, NULL, next_offer}, rewind_proposals, offer_of, estimate_of},
        .study = study,
        .agents = agents,
        .arms = arms,
        .beliefs.known_noise = study->experiment->noise,
        .estimates = NEW_ARRAY(cx, Estimate, pairs),
        .scores = NEW_ARRAY(cx, double, pairs),
        .unproposed = NEW_ARRAY(cx, double, pairs + VECTOR),
        .noise = NEW_ARRAY(cx, double, agents + LANES),
        .seats = seats_new(cx, agents, arms, truth->capacity, truth->agents.precedence, agents),
        .matching = NEW_ARRAY(cx, Offer, agents),
        .assignment = NEW_ARRAY(cx, int, agents),
        .policy_random = random_stream(study->seed, "matching policy", index),
        .reward_random = random_lanes(study->seed, "matching rewards", index * LANES),
    };
    context_defer(cx, free_beliefs, &trial->beliefs);
    beliefs_resize(cx, &trial->beliefs, agents, arms);
    update_all_estimates(trial);
    return trial;
}

// Most rounds of a learning market are unstable, and the arms' bars show it sooner than an audit.
VECTORIZED static bool is_plainly_blocked(const Trial *trial) {
    const KnownMarket *truth = &trial->study->experiment->truth;
    const double *bar = trial->seats.bar;
    int64_t blocking = 0;
    for (int agent = 0; agent < trial->agents && !blocking; agent++) {
        const double *means = mat_row(truth->agents.utilities, agent);
        const double *priorities = mat_row(trial->study->priorities, agent);
        double own = trial->assignment[agent] == NOBODY ? truth->min_utility
                                                        : means[trial->assignment[agent]];
        for (int arm = 0; arm < trial->arms; arm++)
            blocking += (means[arm] > own) & (priorities[arm] > bar[arm]);
    }
    return blocking > 0;
}

static Departure match(Context *cx, Trial *trial, int64_t round) {
    const Experiment *experiment = trial->study->experiment;
    Turn turn = policy_turn(&experiment->policy, round, (double)round, &trial->policy_random);
    policy_score(&turn, trial->estimates, trial->scores, (size_t)trial->agents * trial->arms);
    Departure departure = policy_match(cx, &turn, &trial->bidders, &trial->seats, trial->matching);
    bool changed = round == 1;
    for (int agent = 0; agent < trial->agents; agent++) {
        changed |= trial->assignment[agent] != trial->matching[agent].arm;
        trial->assignment[agent] = trial->matching[agent].arm;
    }
    if (changed)
        trial->stable =
            !is_plainly_blocked(trial) && stable_holds(cx, &experiment->truth, trial->assignment);
    return departure;
}

static void learn(Context *cx, Trial *trial, int64_t round) {
    const Experiment *experiment = trial->study->experiment;
    (experiment->bernoulli ? random_lanes_uniform : random_lanes_normal)(
        &trial->reward_random, trial->noise, (size_t)(trial->agents + LANES - 1) / LANES);
    for (int agent = 0; agent < trial->agents; agent++) {
        int arm = trial->assignment[agent];
        if (arm == NOBODY)
            continue;
        double mean = AT(experiment->truth.agents.utilities, agent, arm);
        double noise = trial->noise[agent];
        double reward = experiment->bernoulli ? noise < mean : mean + experiment->noise * noise;
        Observed one = {.subject = arm, .count = 1, .weight = 1, .mean = reward};
        update_estimate(trial, agent, arm, beliefs_observe(cx, &trial->beliefs, agent, &one));
    }
    // A simulated market never changes, so an old prior is refitted ever more rarely.
    bool due = trial->beliefs.unfitted * ROUNDS_PER_REFIT >= (double)round * trial->agents;
    if (due && !experiment->policy.unseen_first && beliefs_refit(cx, &trial->beliefs))
        update_all_estimates(trial);
}

static void run_trial(Context *cx, size_t index, void *argument) {
    Study *study = argument;
    const Experiment *experiment = study->experiment;
    Trial *trial = start_trial(cx, study, index);
    Matrix means = experiment->truth.agents.utilities;
    double *earned = NEW_ARRAY(cx, double, trial->agents), stable_rounds = 0;
    int64_t rounds_per_poll = 1 + PAIRS_PER_POLL / (64 + (int64_t)mat_size(means)), unreported = 0;
    bool committed = false;
    int point = 0;
    for (int64_t round = 1; round <= experiment->horizon; round++) {
        if (!committed) {
            bool exploring = match(cx, trial, round).exploring;
            committed = experiment->policy.algorithm == POLICY_ETC && !exploring;
            learn(cx, trial, round);
        }
        for (int agent = 0; agent < trial->agents; agent++)
            if (trial->assignment[agent] != NOBODY)
                earned[agent] += AT(means, agent, trial->assignment[agent]);
        stable_rounds += trial->stable;

        if ((double)round == study->rounds[point]) {
            for (int agent = 0; agent < trial->agents; agent++)
                AT(study->earned[agent], index, point) = earned[agent];
            AT(study->stable_share, index, point++) = stable_rounds / (double)round;
        }
        if (++unreported == rounds_per_poll || round == experiment->horizon) {
            double done = (double)(atomic_fetch_add(&study->rounds_done, unreported) + unreported);
            context_progress(cx, study->progress_from + study->progress_per_round * done);
            unreported = 0;
        }
    }
}

static Regret measure_regret(Context *cx, const Study *study, OptimalSide side) {
    const KnownMarket *truth = &study->experiment->truth;
    Regret regret = {stable_matching(cx, truth, side), NEW_ARRAY(cx, Band, truth->agents.count)};
    Matrix lost = mat_copy(cx, study->stable_share);
    for (int agent = 0; agent < truth->agents.count; agent++) {
        context_poll(cx);
        int arm = regret.assignment[agent];
        double due = arm == NOBODY ? 0 : AT(truth->agents.utilities, agent, arm);
        for (int trial = 0; trial < lost.rows; trial++)
            for (int point = 0; point < lost.cols; point++)
                AT(lost, trial, point) =
                    due * study->rounds[point] - AT(study->earned[agent], trial, point);
        regret.curves[agent] = stats_band(cx, lost);
    }
    return regret;
}

Outcome experiment_run(Context *cx, const Experiment *experiment, uint64_t seed,
                       double progress_from, double progress_to) {
    const KnownMarket *truth = &experiment->truth;
    int agents = truth->agents.count, trials = experiment->trials, points = experiment->points;
    double *rounds = NEW_ARRAY(cx, double, points);
    for (int point = 0; point < points; point++)
        rounds[point] = floor((double)experiment->horizon * (point + 1) / points);

    Study study = {
        .experiment = experiment,
        .seed = seed,
        .priorities =
            mat_uninitialized(cx, agents, (truth->arms.count + VECTOR - 1) / VECTOR * VECTOR),
        .order = shortlist_likely_order(cx, &truth->agents, truth->arms.utilities),
        .rounds = rounds,
        .earned = NEW_ARRAY(cx, Matrix, agents),
        .stable_share = mat_zeros(cx, trials, points),
        .progress_from = progress_from,
        .progress_per_round = (progress_to - progress_from) / (double)experiment->horizon / trials,
    };
    mat_fill(study.priorities, -INFINITY);
    mat_set_block(study.priorities, 0, 0, mat_transpose(cx, truth->arms.utilities));
    for (int agent = 0; agent < agents; agent++)
        study.earned[agent] = mat_zeros(cx, trials, points);
    parallel_for(cx, (size_t)trials, run_trial, &study);

    return (Outcome){
        .rounds = rounds,
        .optimal = measure_regret(cx, &study, AGENT_OPTIMAL),
        .pessimal = measure_regret(cx, &study, ARM_OPTIMAL),
        .stable_share = stats_band(cx, study.stable_share),
    };
}
