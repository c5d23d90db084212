// The trials of an experiment. Markets here are small and full, so every pair is scored each round
// and an agent's next proposal is one pass over its row.
#include "engine/matching/experiment.h"

#include "engine/core/pool.h"
#include "engine/matching/shortlist.h"

enum { PAIRS_PER_POLL = 1 << 20, ROUNDS_PER_REFIT = 50 };

typedef struct {
    const Experiment *experiment;
    uint64_t seed;
    Matrix priorities; // agents x arms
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
    double *ceiling;     // per agent: the score of its last proposal
    int *last_arm;
    Seats seats;
    Offer *matching;
    int *assignment;
    bool stable;
    Random policy_random, reward_random;
} Trial;

static Offer offer_of(Bidders *bidders, int agent, int arm) {
    const Trial *trial = (Trial *)bidders;
    Offer offer = {arm, trial->scores[(size_t)agent * trial->arms + arm],
                   AT(trial->study->priorities, agent, arm)};
    return offer.priority > -INFINITY ? offer : NO_OFFER;
}

static Offer next_offer(Proposers *proposers, int agent, const Seats *seats) {
    Trial *trial = (Trial *)proposers;
    const double *scores = trial->scores + (size_t)agent * trial->arms;
    const double *priorities = mat_row(trial->study->priorities, agent);
    double ceiling = trial->ceiling[agent], best_score = -INFINITY;
    int last_arm = trial->last_arm[agent], best = NOBODY;
    for (int arm = 0; arm < trial->arms; arm++) {
        bool fresh = (scores[arm] < ceiling) | ((scores[arm] == ceiling) & (arm > last_arm));
        const double either[] = {-INFINITY, scores[arm]};
        double score = either[fresh & (priorities[arm] > seats->bar[arm])];
        best = score > best_score ? arm : best;
        best_score = score > best_score ? score : best_score;
    }
    if (best == NOBODY)
        return NO_OFFER;
    trial->ceiling[agent] = best_score;
    trial->last_arm[agent] = best;
    return (Offer){best, best_score, priorities[best]};
}

static void rewind_proposals(Bidders *bidders) {
    Trial *trial = (Trial *)bidders;
    for (int agent = 0; agent < trial->agents; agent++) {
        trial->ceiling[agent] = INFINITY;
        trial->last_arm[agent] = NOBODY;
    }
}

static Estimate estimate_of(Bidders *bidders, int agent, int arm) {
    const Trial *trial = (Trial *)bidders;
    return trial->estimates[(size_t)agent * trial->arms + arm];
}

static void update_estimate(Trial *trial, int agent, int arm, const Observed *observed) {
    const Experiment *experiment = trial->study->experiment;
    trial->estimates[(size_t)agent * trial->arms + arm] =
        agent == experiment->liar
            ? (Estimate){.mean = experiment->claims[arm]}
            : policy_estimate(&experiment->policy, &trial->beliefs, agent, arm, observed);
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
    Trial *trial = NEW(cx, Trial);
    *trial = (Trial){
        .bidders = {{study->order, NULL, next_offer}, rewind_proposals, offer_of, estimate_of},
        .study = study,
        .agents = agents,
        .arms = arms,
        .beliefs.known_noise = study->experiment->noise,
        .estimates = NEW_ARRAY(cx, Estimate, (size_t)agents * arms),
        .scores = NEW_ARRAY(cx, double, (size_t)agents *arms),
        .ceiling = NEW_ARRAY(cx, double, agents),
        .last_arm = NEW_ARRAY(cx, int, agents),
        .seats = seats_new(cx, agents, arms, truth->capacity, truth->agents.precedence, agents),
        .matching = NEW_ARRAY(cx, Offer, agents),
        .assignment = NEW_ARRAY(cx, int, agents),
        .policy_random = random_stream(study->seed, "matching policy", index),
        .reward_random = random_stream(study->seed, "matching rewards", index),
    };
    context_defer(cx, free_beliefs, &trial->beliefs);
    beliefs_resize(cx, &trial->beliefs, agents, arms);
    update_all_estimates(trial);
    return trial;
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
        trial->stable = stable_holds(cx, &experiment->truth, trial->assignment);
    return departure;
}

static void learn(Context *cx, Trial *trial, int64_t round) {
    const Experiment *experiment = trial->study->experiment;
    for (int agent = 0; agent < trial->agents; agent++) {
        int arm = trial->assignment[agent];
        if (arm == NOBODY)
            continue;
        double mean = AT(experiment->truth.agents.utilities, agent, arm);
        double reward = experiment->bernoulli
                            ? random_uniform(&trial->reward_random) < mean
                            : mean + experiment->noise * random_normal(&trial->reward_random);
        Observed one = {.subject = arm, .count = 1, .weight = 1, .mean = reward};
        update_estimate(trial, agent, arm, beliefs_observe(cx, &trial->beliefs, agent, one));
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
            double done = (double)(study->rounds_done += unreported);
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
        .priorities = mat_transpose(cx, truth->arms.utilities),
        .order = shortlist_likely_order(cx, &truth->agents, truth->arms.utilities),
        .rounds = rounds,
        .earned = NEW_ARRAY(cx, Matrix, agents),
        .stable_share = mat_zeros(cx, trials, points),
        .progress_from = progress_from,
        .progress_per_round = (progress_to - progress_from) / (double)experiment->horizon / trials,
    };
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
