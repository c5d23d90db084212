// The thesis's regret bounds for an experiment's market.
#include "engine/matching/experiment.h"

// The least amount by which an agent's optimal match beats a worse arm; INFINITY if none is worse.
static double least_gap_to_optimal(Matrix means, const int *optimal) {
    double least = INFINITY;
    for (int agent = 0; agent < means.rows; agent++) {
        for (int arm = 0; optimal[agent] != NOBODY && arm < means.cols; arm++) {
            double gap = AT(means, agent, optimal[agent]) - AT(means, agent, arm);
            if (gap > 0)
                least = fmin(least, gap);
        }
    }
    return least;
}

static double least_gap_between_arms(Context *cx, Matrix means) {
    double least = INFINITY;
    Matrix sorted = mat_copy(cx, means);
    for (int agent = 0; agent < means.rows; agent++) {
        stats_sort(mat_row(sorted, agent), (size_t)means.cols);
        for (int arm = 1; arm < means.cols; arm++)
            least = fmin(least, AT(sorted, agent, arm) - AT(sorted, agent, arm - 1));
    }
    return least;
}

double experiment_theorem_h(Context *cx, const Experiment *experiment) {
    Matrix means = experiment->truth.agents.utilities;
    const int *optimal = stable_matching(cx, &experiment->truth, AGENT_OPTIMAL);
    double ratio = pow(least_gap_to_optimal(means, optimal) / experiment->noise, 2) / 4;
    double draws = (double)experiment->horizon * means.rows;
    if (isinf(ratio))
        return 1;
    return ratio > 0 ? ceil(fmax(1, log1p(draws * ratio) / ratio)) : draws;
}

static const char *failed_assumption(Context *cx, const Experiment *experiment) {
    const KnownMarket *truth = &experiment->truth;
    Algorithm algorithm = experiment->policy.algorithm;
    if (algorithm != POLICY_ETC && algorithm != POLICY_UCB)
        return "no_theorem";
    if (experiment->liar != NOBODY)
        return "misreport";
    if (truth->agents.count > truth->arms.count)
        return "more_agents_than_arms";
    for (int arm = 0; arm < truth->arms.count; arm++)
        if (truth->capacity[arm] != 1)
            return "capacities";
    if (!mat_is_finite(truth->arms.utilities))
        return "incomplete_rankings";
    if (least_gap_between_arms(cx, truth->agents.utilities) == 0)
        return "tied_means";
    if (algorithm == POLICY_ETC &&
        (int64_t)experiment->policy.h * truth->arms.count > experiment->horizon)
        return "never_commits";
    return NULL;
}

double *experiment_bound(Context *cx, const Experiment *experiment, const char **reason) {
    if ((*reason = failed_assumption(cx, experiment)))
        return NULL;
    Matrix means = experiment->truth.agents.utilities;
    bool etc = experiment->policy.algorithm == POLICY_ETC;
    const int *match = stable_matching(cx, &experiment->truth, etc ? AGENT_OPTIMAL : ARM_OPTIMAL);
    double gap = etc ? least_gap_to_optimal(means, match) : least_gap_between_arms(cx, means);
    double signal = pow(gap / experiment->noise, 2);
    double N = means.rows, K = means.cols, n = (double)experiment->horizon,
           h = experiment->policy.h;

    double *bound = NEW_ARRAY(cx, double, means.rows);
    for (int agent = 0; agent < means.rows; agent++) {
        double sum = 0, largest = 0;
        for (int arm = 0; arm < means.cols; arm++) {
            double loss = AT(means, agent, match[agent]) - AT(means, agent, arm);
            sum += loss;
            largest = fmax(largest, loss);
        }
        bound[agent] = etc ? h * sum + (n - h * K) * largest * N * K * exp(-h * signal / 4)
                           : largest * (6 * N * K * K + 12 * N * K * log(n) / signal);
    }
    return bound;
}
