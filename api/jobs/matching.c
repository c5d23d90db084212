// The `matching` job: simulates agents that learn their preferences on a matching platform.
#include "api/band.h"
#include "api/job.h"
#include "api/matching/algorithms.h"
#include "api/matching/indexed.h"
#include "engine/core/pool.h"
#include "engine/matching/experiment.h"

#include <float.h>

enum { MOST_PAIRS = 4000000, MOST_POINTS = 100, FEWEST_POINTS = 5, POINTS_IN_ALL = 10000 };

typedef enum { REWARDS_GAUSSIAN, REWARDS_BERNOULLI } Rewards;
static const char *const REWARDS[] = {"gaussian", "bernoulli", NULL};

static const Field misreport_fields[] = {
    {"agent", FIELD_INTEGER, "Its index.", .required = true, .min = 0, .max = MOST_PAIRS},
    {"ranking", FIELD_INTEGER, "The arms that it claims to accept, best first, in every round.",
     LIST, .required = true},
    {0},
};

static const Field param_fields[] = {
    {"means", FIELD_MATRIX, "The true mean rewards, agents x arms.", .required = true},
    {"arm_rankings", FIELD_ANY, "Per arm, the indices of the agents it accepts, best first.", LIST,
     .required = true},
    CAPACITIES_FIELD,
    ALGORITHM_FIELD,
    {"h", FIELD_INTEGER, "etc: samples of each arm; from Theorem 5.2.1 if absent.", .min = 1,
     .max = 1e9},
    {"horizon", FIELD_INTEGER, "Rounds.", .fallback = "1000", .min = 1, .max = 1e9},
    {"trials", FIELD_INTEGER, "Independent runs.", .fallback = "100", .min = 1, .max = 1e5},
    {"rewards", FIELD_TEXT, "Their distribution.", .fallback = "\"gaussian\"", .choices = REWARDS},
    {"noise_std", FIELD_NUMBER, "Of Gaussian rewards; 1 if absent.", .min = 0, .max = MAX_REWARD},
    {"misreport", FIELD_OBJECT, "One agent that submits a fixed ranking and does not learn.",
     .fields = misreport_fields},
    {0},
};

static const Field regret_fields[] = {
    {"optimal", FIELD_NUMBER, "Per agent, against the agent-optimal stable matching.", LIST},
    {"pessimal", FIELD_NUMBER, "Per agent, against the agent-pessimal one.", LIST},
    {0},
};

static const Field stable_fields[] = {
    {"optimal", FIELD_INTEGER, "Each agent's best stable arm, or null.", LIST},
    {"pessimal", FIELD_INTEGER, "Its worst.", LIST},
    {0},
};

static const Field bound_fields[] = {
    {"optimal", FIELD_NUMBER, "etc: Theorem 5.2.1, per agent.", LIST},
    {"pessimal", FIELD_NUMBER, "ucb: Corollary 5.2.7, per agent.", LIST},
    {"reason", FIELD_TEXT, "Why neither applies.",
     .choices = CHOICES("no_theorem", "misreport", "more_agents_than_arms", "capacities",
                        "incomplete_rankings", "tied_means", "never_commits")},
    {0},
};

static const Field gain_fields[] = {
    {"honest_regret", FIELD_NUMBER, "The agent's optimal regret when it follows the policy."},
    {"gain", FIELD_NUMBER, "That, less its optimal regret when it misreports."},
    {0},
};

static const Field curve_fields[] = {
    {"round", FIELD_NUMBER, "The x axis.", LIST},
    {"optimal", FIELD_OBJECT, "Optimal regret, per agent.", LIST, .fields = band_fields},
    {"pessimal", FIELD_OBJECT, "Pessimal regret, per agent.", LIST, .fields = band_fields},
    {"stable_share", FIELD_OBJECT, "Of the rounds so far.", .fields = band_fields},
    {0},
};

static const Field result_fields[] = {
    {"regret", FIELD_OBJECT, "Cumulative, on the true means, averaged over trials.",
     .fields = regret_fields},
    {"worst_regret", FIELD_NUMBER, "The largest optimal regret of any agent."},
    {"stable_share", FIELD_NUMBER, "The share of rounds that are stable under the true means."},
    {"stable_matchings", FIELD_OBJECT, "Under the true means.", .fields = stable_fields},
    {"bound", FIELD_OBJECT, "The thesis's bound on the regret.", .fields = bound_fields},
    {"h", FIELD_INTEGER, "etc: the samples taken of each arm."},
    {"misreport", FIELD_OBJECT, "What misreporting earned.", .fields = gain_fields},
    {"curve", FIELD_OBJECT, "Regret and stability by round.", .fields = curve_fields},
    {0},
};

// Fills `scores` with minus each index's place in the ranking, and -INFINITY for those left out.
static void read_ranking(Params params, const char *name, const json_t *ranking, Matrix scores) {
    if (!json_is_array(ranking))
        param_fail(params, name, "must be an array of indices.");
    mat_fill(scores, -INFINITY);
    for (size_t place = 0; place < json_array_size(ranking); place++) {
        int index = indexed_read(params, name, json_array_get(ranking, place), scores.cols);
        if (scores.data[index] > -INFINITY)
            param_fail(params, name, "lists %d twice.", index);
        scores.data[index] = -(double)place;
    }
}

static KnownMarket read_market(Params params) {
    Context *cx = params.cx;
    Matrix means = param_matrix(params, "means", ANY_SIZE, ANY_SIZE);
    if (mat_size(means) == 0 || mat_size(means) > MOST_PAIRS)
        param_fail(params, "means", "must have from 1 to %d entries.", MOST_PAIRS);
    if (mat_max_abs(means) > MAX_REWARD)
        param_fail(params, "means", "must be within %g of zero.", MAX_REWARD);
    if (param_count(params, "arm_rankings") != means.cols)
        param_fail(params, "arm_rankings", "must have one ranking per column of means, %d.",
                   means.cols);
    Matrix priorities = mat_uninitialized(cx, means.cols, means.rows);
    for (int arm = 0; arm < means.cols; arm++)
        read_ranking(params, arena_printf(cx, "arm_rankings[%d]", arm),
                     json_array_get(param_json(params, "arm_rankings"), (size_t)arm),
                     mat_rows(priorities, arm, 1));
    return (KnownMarket){
        .agents = {means.rows, means, .precedence = order_by_index(cx, means.rows)},
        .arms = {means.cols, priorities, .precedence = order_by_index(cx, means.cols)},
        .capacity = indexed_capacities(params, means.cols),
        .min_utility = -DBL_MAX,
    };
}

static void read_rewards(Params params, Experiment *experiment) {
    experiment->bernoulli = param_choice(params, "rewards", REWARDS) == REWARDS_BERNOULLI;
    if (!experiment->bernoulli) {
        param_set_default(params, "noise_std", json_double(1));
        experiment->noise = param_number(params, "noise_std");
        return;
    }
    if (param_has(params, "noise_std"))
        param_fail(params, "noise_std", "applies only to Gaussian rewards. Remove it.");
    Matrix means = experiment->truth.agents.utilities;
    for (size_t k = 0; k < mat_size(means); k++)
        if (means.data[k] < 0 || means.data[k] > 1)
            param_fail(params, "means", "must lie from 0 to 1 for Bernoulli rewards.");
    experiment->noise = 0.5;
}

static void read_misreport(Params misreport, Experiment *experiment) {
    const KnownMarket *truth = &experiment->truth;
    experiment->liar = param_int(misreport, "agent");
    if (experiment->liar >= truth->agents.count)
        param_fail(misreport, "agent", "must be an index below %d.", truth->agents.count);
    Matrix claims = mat_uninitialized(misreport.cx, 1, truth->arms.count);
    read_ranking(misreport, "ranking", param_json(misreport, "ranking"), claims);
    experiment->claims = claims.data;
}

static void *prepare(Job *job, Demand *demand) {
    Params params = job->params;
    Experiment *experiment = NEW(job->cx, Experiment);
    Algorithm algorithm = param_choice(params, "algorithm", ALGORITHMS);
    *experiment = (Experiment){
        .truth = read_market(params),
        .policy = {algorithm, .unseen_first = algorithm != POLICY_POOLED},
        .horizon = param_int64(params, "horizon"),
        .trials = param_int(params, "trials"),
        .liar = NOBODY,
    };
    read_rewards(params, experiment);
    if (param_has(params, "misreport"))
        read_misreport(param_object(params, "misreport"), experiment);
    if (param_has(params, "h") && algorithm != POLICY_ETC)
        param_fail(params, "h", "applies only to the algorithm etc. Remove it.");

    int agents = experiment->truth.agents.count;
    int points = MIN(MAX(POINTS_IN_ALL / agents, FEWEST_POINTS), MOST_POINTS);
    experiment->points = (int)MIN(points, experiment->horizon);
    double pairs = (double)mat_size(experiment->truth.agents.utilities);
    double runs = experiment->trials * (experiment->claims ? 2.0 : 1.0);
    double per_round = (1e-7 + 4e-9 * pairs) * (algorithm == POLICY_UCB ? 1 : 3);
    *demand = (Demand){
        .seconds = runs * (double)experiment->horizon * per_round,
        .bytes = (24 + 90.0 * MIN(parallel_width(job->cx), experiment->trials)) * pairs +
                 (8 * runs + 600) * (agents + 2) * experiment->points,
    };
    return experiment;
}

static double final_mean(Band band) {
    return band.mean[band.points - 1];
}

static json_t *final_regrets(Regret regret, int agents) {
    json_t *list = json_array();
    for (int agent = 0; agent < agents; agent++)
        json_array_append(list, json_double(final_mean(regret.curves[agent])));
    return list;
}

static json_t *regret_curves(Regret regret, int agents) {
    json_t *list = json_array();
    for (int agent = 0; agent < agents; agent++)
        json_array_append(list, band_json(regret.curves[agent]));
    return list;
}

static json_t *bound_json(Context *cx, const Experiment *experiment) {
    const char *reason;
    const double *bound = experiment_bound(cx, experiment, &reason);
    if (!bound)
        return JSON_OF({"reason", json_string(reason)});
    return JSON_OF({experiment->policy.algorithm == POLICY_ETC ? "optimal" : "pessimal",
                    json_doubles(bound, (size_t)experiment->truth.agents.count)});
}

// Runs the same trials again with the agent honest.
static json_t *misreport_json(Job *job, const Experiment *experiment, const Outcome *lying) {
    Experiment honest = *experiment;
    honest.liar = NOBODY;
    Outcome outcome = experiment_run(job->cx, &honest, job->seed, 0.5, 1);
    double regret = final_mean(outcome.optimal.curves[experiment->liar]);
    return JSON_OF(
        {"honest_regret", json_double(regret)},
        {"gain", json_double(regret - final_mean(lying->optimal.curves[experiment->liar]))});
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    Experiment *experiment = prepared;
    int agents = experiment->truth.agents.count;
    bool etc = experiment->policy.algorithm == POLICY_ETC, lies = experiment->liar != NOBODY;
    if (etc)
        experiment->policy.h = param_has(job->params, "h")
                                   ? param_int(job->params, "h")
                                   : (int)fmin(experiment_theorem_h(cx, experiment), 1e9);
    Outcome outcome = experiment_run(cx, experiment, job->seed, 0, lies ? 0.5 : 1);
    double worst = -INFINITY;
    for (int agent = 0; agent < agents; agent++)
        worst = fmax(worst, final_mean(outcome.optimal.curves[agent]));
    return JSON_OF(
        {"regret", JSON_OF({"optimal", final_regrets(outcome.optimal, agents)},
                           {"pessimal", final_regrets(outcome.pessimal, agents)})},
        {"worst_regret", json_double(worst)},
        {"stable_share", json_double(final_mean(outcome.stable_share))},
        {"stable_matchings",
         JSON_OF({"optimal", indexed_assignment(outcome.optimal.assignment, agents)},
                 {"pessimal", indexed_assignment(outcome.pessimal.assignment, agents)})},
        {"bound", bound_json(cx, experiment)},
        {"h", etc ? json_integer(experiment->policy.h) : NULL},
        {"misreport", lies ? misreport_json(job, experiment, &outcome) : NULL},
        {"curve", JSON_OF({"round", json_doubles(outcome.rounds, (size_t)experiment->points)},
                          {"optimal", regret_curves(outcome.optimal, agents)},
                          {"pessimal", regret_curves(outcome.pessimal, agents)},
                          {"stable_share", band_json(outcome.stable_share)})});
}

const JobType matching_job = {
    .name = "matching",
    .summary = "Simulate agents that learn their preferences on a matching platform.",
    .params = param_fields,
    .result = result_fields,
    .example = "{\"means\": [[0.5, 0], [0, 1]], \"arm_rankings\": [[0, 1], [0, 1]],"
               " \"horizon\": 400}",
    .prepare = prepare,
    .run = run,
    .score = "worst_regret",
    .lower_is_better = true,
};
