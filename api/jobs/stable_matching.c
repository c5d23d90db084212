// The `stable_matching` job: deferred acceptance on known preferences, and the audit of a matching.
#include "api/job.h"
#include "api/matching/indexed.h"
#include "api/matching/roster.h"

#include <float.h>

enum { MOST_PAIRS_LISTED = 10000, MOST_PAIRS_RANKED_UNASKED = 250000 };

static const char *const SIDES[] = {[AGENT_OPTIMAL] = "agents", [ARM_OPTIMAL] = "arms", NULL};

static const Field agent_fields[] = {
    {"id", FIELD_TEXT, "Any text.", .required = true},
    {"prefers", FIELD_ANY, "The arms it accepts, " RANKING_HELP ".", LIST, .required = true},
    {0},
};

static const Field arm_fields[] = {
    {"id", FIELD_TEXT, "Any text.", .required = true},
    {"prefers", FIELD_ANY, "The agents it accepts, " RANKING_HELP ".", LIST, .required = true},
    {"capacity", FIELD_INTEGER, "Seats.", .fallback = "1", .min = 0, .max = MAX_CAPACITY},
    {0},
};

static const Field param_fields[] = {
    {"agents", FIELD_OBJECT, "The side that takes one seat each.", LIST, .fields = agent_fields},
    {"arms", FIELD_OBJECT, "The side that offers seats.", LIST, .fields = arm_fields},
    {"matching", FIELD_OBJECT, "With lists: a matching to audit, as {agent: arm or null}."},
    {"agent_utilities", FIELD_MATRIX, "In place of lists: agents x arms, higher is better."},
    {"arm_utilities", FIELD_MATRIX, "Arms x agents."},
    CAPACITIES_FIELD,
    {"min_utility", FIELD_NUMBER, "A pair that either side rates lower is unacceptable."},
    {"assignment", FIELD_ANY, "With utilities: a matching to audit, as arm indices or null.", LIST},
    {"optimal", FIELD_TEXT, "The side that gets its best stable matching.",
     .fallback = "\"agents\"", .choices = SIDES},
    {"ranks", FIELD_BOOLEAN,
     "Count who got which choice; by default, but for utilities of over 250,000 pairs."},
    {0},
};

static const Field pair_fields[] = {
    {"agent", FIELD_ANY, "An id, or an index."},
    {"arm", FIELD_ANY, "An id, or an index."},
    {0},
};

static const Field rank_fields[] = {
    {"agents", FIELD_INTEGER, "How many got their first choice, their second, and so on.", LIST},
    {"arms", FIELD_INTEGER, "The same over the seats filled.", LIST},
    {0},
};

static const Field result_fields[] = {
    {"matching", FIELD_OBJECT, "With lists: {agent: arm or null}."},
    {"assignment", FIELD_INTEGER, "With utilities: each agent's arm index, or null.", LIST},
    {"matched", FIELD_INTEGER, "Agents that have an arm."},
    {"ranks", FIELD_OBJECT, "Tied choices share the better rank.", .fields = rank_fields},
    {"stable", FIELD_BOOLEAN, "Whether the matching given to audit is stable."},
    {"blocking_count", FIELD_INTEGER, "Its pairs that both strictly prefer each other."},
    {"blocking_pairs", FIELD_OBJECT, "The first 10,000 of them.", LIST, .fields = pair_fields},
    {"unacceptable_pairs", FIELD_OBJECT, "Its first 10,000 matches that a side does not accept.",
     LIST, .fields = pair_fields},
    {0},
};

typedef struct {
    KnownMarket market;
    const json_t *agents, *arms; // NULL with utilities
    int *audited;                // NULL if there is none
} Problem;

static Roster enrol_all(Params params, const char *list, const char *noun) {
    Roster roster = roster_new(noun, NULL);
    for (int i = 0; i < (int)json_array_size(param_json(params, list)); i++) {
        Params member = param_item(params, list, i);
        roster_enrol(&roster, member, "id", param_text(member, "id"));
    }
    return roster;
}

static Side read_side(Params params, const char *list, Roster *others, double *entries) {
    int count = param_count(params, list);
    PreferenceList *lists = NEW_ARRAY(params.cx, PreferenceList, count);
    for (int i = 0; i < count; i++) {
        lists[i] = roster_ranking(others, param_item(params, list, i), "prefers");
        *entries += lists[i].count;
    }
    return (Side){count, .lists = lists};
}

static int *read_matching(Params given, const Roster *agents, const Roster *arms) {
    int *assignment = NEW_ARRAY(given.cx, int, agents->slots);
    for (int agent = 0; agent < agents->slots; agent++)
        assignment[agent] = NOBODY;
    const char *id;
    json_t *arm;
    json_object_foreach (given.json, id, arm) {
        int agent = roster_slot(agents, given, "", id);
        if (!json_is_null(arm))
            assignment[agent] = roster_slot(arms, given, id, param_text(given, id));
    }
    return assignment;
}

static double read_lists(Params params, Problem *problem) {
    param_refuse(params, CHOICES("capacities", "min_utility", "assignment"),
                 "does not go with preference lists. Remove it.");
    Roster agents = enrol_all(params, "agents", "agent"), arms = enrol_all(params, "arms", "arm");
    double entries = 0;
    problem->agents = param_json(params, "agents");
    problem->arms = param_json(params, "arms");
    problem->market.agents = read_side(params, "agents", &arms, &entries);
    problem->market.arms = read_side(params, "arms", &agents, &entries);
    int *capacity = NEW_ARRAY(params.cx, int, arms.slots);
    for (int arm = 0; arm < arms.slots; arm++)
        capacity[arm] = param_int(param_item(params, "arms", arm), "capacity");
    problem->market.capacity = capacity;
    if (param_has(params, "matching"))
        problem->audited = read_matching(param_object(params, "matching"), &agents, &arms);
    return entries;
}

static int *read_assignment(Params params, int agents, int arms) {
    if (param_count(params, "assignment") != agents)
        param_fail(params, "assignment", "must have one entry per agent, %d.", agents);
    int *assignment = NEW_ARRAY(params.cx, int, agents);
    for (int agent = 0; agent < agents; agent++) {
        const json_t *arm = json_array_get(param_json(params, "assignment"), (size_t)agent);
        assignment[agent] =
            json_is_null(arm) ? NOBODY : indexed_read(params, "assignment", arm, arms);
    }
    return assignment;
}

static double read_utilities(Params params, Problem *problem) {
    param_refuse(params, CHOICES("agents", "arms", "matching"),
                 "does not go with utilities. Remove it.");
    KnownMarket *market = &problem->market;
    Matrix own = param_matrix(params, "agent_utilities", ANY_SIZE, ANY_SIZE);
    if (mat_size(own) == 0)
        param_fail(params, "agent_utilities", "must have at least one agent and one arm.");
    market->agents = (Side){own.rows, own};
    market->arms = (Side){own.cols, param_matrix(params, "arm_utilities", own.cols, own.rows)};
    market->capacity = indexed_capacities(params, own.cols);
    if (param_has(params, "min_utility"))
        market->min_utility = param_number(params, "min_utility");
    if (param_has(params, "assignment"))
        problem->audited = read_assignment(params, own.rows, own.cols);
    return (double)mat_size(own);
}

static json_t *name_of(const json_t *members, int index) {
    if (!members)
        return json_integer(index);
    return json_object_get(json_array_get(members, (size_t)index), "id");
}

static void require_within_capacity(Params params, const Problem *problem) {
    int *held = NEW_ARRAY(params.cx, int, problem->market.arms.count);
    for (int agent = 0; agent < problem->market.agents.count; agent++) {
        int arm = problem->audited[agent];
        if (arm != NOBODY && ++held[arm] > problem->market.capacity[arm])
            param_fail(params, problem->arms ? "matching" : "assignment",
                       "gives the arm %s more agents than its capacity of %d.",
                       (const char *)json_to_text(params.cx, name_of(problem->arms, arm)).data,
                       problem->market.capacity[arm]);
    }
}

static void *prepare(Job *job, Demand *demand) {
    Params params = job->params;
    Problem *problem = NEW(job->cx, Problem);
    problem->market.min_utility = -DBL_MAX;
    bool utilities = param_has(params, "agent_utilities") || param_has(params, "arm_utilities");
    double pairs = utilities ? read_utilities(params, problem) : read_lists(params, problem);
    if (problem->audited)
        require_within_capacity(params, problem);
    param_set_default(params, "ranks",
                      json_boolean(!utilities || pairs <= MOST_PAIRS_RANKED_UNASKED));
    double members = problem->market.agents.count + problem->market.arms.count;
    *demand = (Demand){.seconds = (utilities ? 1e-8 : 5e-8) * pairs + 3e-7 * members,
                       .bytes = 40 * pairs + 600 * members};
    return problem;
}

static json_t *pairs_json(const Problem *problem, FoundPairs found) {
    json_t *list = json_array();
    for (int64_t k = 0; k < MIN(found.count, found.limit); k++)
        json_array_append(list, JSON_OF({"agent", name_of(problem->agents, found.first[k].agent)},
                                        {"arm", name_of(problem->arms, found.first[k].arm)}));
    return list;
}

static json_t *matching_json(const Problem *problem, const int *assignment) {
    json_t *matching = json_object();
    for (int agent = 0; agent < problem->market.agents.count; agent++)
        json_object_set(matching, json_string_value(name_of(problem->agents, agent)),
                        assignment[agent] == NOBODY ? json_null()
                                                    : name_of(problem->arms, assignment[agent]));
    return matching;
}

static json_t *ranks_json(Context *cx, const KnownMarket *market, const int *assignment) {
    Ranks agents = stable_ranks(cx, market, assignment, false),
          arms = stable_ranks(cx, market, assignment, true);
    return JSON_OF({"agents", json_ints(agents.counts, (size_t)agents.length)},
                   {"arms", json_ints(arms.counts, (size_t)arms.length)});
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    Problem *problem = prepared;
    KnownMarket *market = &problem->market;
    int agents = market->agents.count, matched = 0;
    market->agents.precedence = order_by_lottery(cx, job->seed, "agent ties", 0, agents);
    market->arms.precedence = order_by_lottery(cx, job->seed, "arm ties", 0, market->arms.count);
    const int *assignment =
        stable_matching(cx, market, param_choice(job->params, "optimal", SIDES));
    for (int agent = 0; agent < agents; agent++)
        matched += assignment[agent] != NOBODY;

    json_t *result = problem->agents
                         ? JSON_OF({"matching", matching_json(problem, assignment)})
                         : JSON_OF({"assignment", indexed_assignment(assignment, agents)});
    JSON_ADD(
        result, {"matched", json_integer(matched)},
        {"ranks", param_bool(job->params, "ranks") ? ranks_json(cx, market, assignment) : NULL});
    if (!problem->audited)
        return result;
    Instability found = stable_audit(cx, market, problem->audited, MOST_PAIRS_LISTED);
    return JSON_ADD(result,
                    {"stable", json_boolean(found.blocking.count + found.unacceptable.count == 0)},
                    {"blocking_count", json_integer(found.blocking.count)},
                    {"blocking_pairs", pairs_json(problem, found.blocking)},
                    {"unacceptable_pairs", pairs_json(problem, found.unacceptable)});
}

const JobType stable_matching_job = {
    .name = "stable_matching",
    .summary = "Match two sides stably from known preferences, or audit a given matching.",
    .params = param_fields,
    .result = result_fields,
    .example = "{\"agents\": [{\"id\": \"ann\", \"prefers\": [\"x\", \"y\"]},"
               " {\"id\": \"bo\", \"prefers\": [\"x\", \"y\"]}],"
               " \"arms\": [{\"id\": \"x\", \"prefers\": [\"bo\", \"ann\"]},"
               " {\"id\": \"y\", \"prefers\": [\"ann\", \"bo\"]}]}",
    .prepare = prepare,
    .run = run,
};
