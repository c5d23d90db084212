// Deferred acceptance on thousands of seeded markets, judged from the definitions alone.
#include "engine/core/random.h"
#include "engine/matching/stable.h"
#include "tests/unit/support.h"

#include <float.h>

// Random, correlated or heavily tied, by the draw.
static Matrix utilities(Context *cx, Random *random, int rows, int cols) {
    Matrix M = mat_zeros(cx, rows, cols);
    double taste = (double[]){0, 0.05, 1, 1e3}[random_below(random, 4)];
    double levels = (double[]){3, 1e9}[random_below(random, 2)];
    for (int j = 0; j < cols; j++) {
        double quality = random_uniform(random);
        for (int i = 0; i < rows; i++)
            AT(M, i, j) =
                floor(levels * (quality + taste * random_uniform(random)) / (1 + taste)) / levels;
    }
    return M;
}

static KnownMarket random_market(Context *cx, uint64_t index, uint64_t most) {
    Random random = random_stream(1, "market", index);
    int agents = 1 + (int)random_below(&random, most), arms = 1 + (int)random_below(&random, most);
    Matrix own = utilities(cx, &random, agents, arms);
    Matrix theirs = index % 5 ? utilities(cx, &random, arms, agents)
                              : mat_scaled(cx, -1, mat_transpose(cx, own));
    int *capacity = NEW_ARRAY(cx, int, arms);
    for (int arm = 0; arm < arms; arm++)
        capacity[arm] = index % 2 ? 1 : (int)random_below(&random, 4);
    return (KnownMarket){
        {agents, own, NULL, order_by_lottery(cx, 1, "agents", index, agents)},
        {arms, theirs, NULL, order_by_lottery(cx, 1, "arms", index, arms)},
        capacity,
        index % 3 || index % 5 == 0 ? -DBL_MAX : 0.3,
    };
}

static Side as_lists(Context *cx, Side side, double min_utility) {
    PreferenceList *lists = NEW_ARRAY(cx, PreferenceList, side.count);
    for (int i = 0; i < side.count; i++) {
        PreferenceList *list = &lists[i];
        *list = (PreferenceList){0, NEW_ARRAY(cx, int, side.utilities.cols),
                                 NEW_ARRAY(cx, double, side.utilities.cols)};
        for (int j = 0; j < side.utilities.cols; j++) {
            if (AT(side.utilities, i, j) >= min_utility) {
                list->other[list->count] = j;
                list->utility[list->count++] = AT(side.utilities, i, j);
            }
        }
    }
    return (Side){side.count, .lists = lists, .precedence = side.precedence};
}

// Strictly, once the lottery has broken ties. Anyone beats NOBODY.
static bool prefers(const Side *side, const Side *others, int member, int first, int second) {
    if (first == NOBODY || second == NOBODY)
        return first != NOBODY;
    double a = AT(side->utilities, member, first), b = AT(side->utilities, member, second);
    return a != b ? a > b : others->precedence[first] < others->precedence[second];
}

static void assert_stable(const KnownMarket *market, const int *assignment) {
    const Side *agents = &market->agents, *arms = &market->arms;
    for (int arm = 0; arm < arms->count; arm++) {
        int held = 0, weakest = NOBODY;
        for (int agent = 0; agent < agents->count; agent++) {
            if (assignment[agent] == arm &&
                (held++ == 0 || prefers(arms, agents, arm, weakest, agent)))
                weakest = agent;
        }
        assert_true(held <= market->capacity[arm]);
        for (int agent = 0; agent < agents->count; agent++) {
            bool acceptable = fmin(AT(agents->utilities, agent, arm),
                                   AT(arms->utilities, arm, agent)) >= market->min_utility;
            bool wanted = held < market->capacity[arm] ||
                          (held > 0 && prefers(arms, agents, arm, agent, weakest));
            assert_true(acceptable || assignment[agent] != arm);
            assert_false(acceptable && wanted &&
                         prefers(agents, arms, agent, arm, assignment[agent]));
        }
    }
}

static void check_market(Context *cx, KnownMarket market) {
    KnownMarket listed = {as_lists(cx, market.agents, market.min_utility),
                          as_lists(cx, market.arms, market.min_utility), market.capacity, -DBL_MAX};
    const int *found[2];
    for (OptimalSide side = AGENT_OPTIMAL; side <= ARM_OPTIMAL; side++) {
        found[side] = stable_matching(cx, &market, side);
        assert_stable(&market, found[side]);
        assert_true(stable_holds(cx, &market, found[side]));
        assert_memory_equal(found[side], stable_matching(cx, &listed, side),
                            (size_t)market.agents.count * sizeof(int));
    }
    for (int agent = 0; agent < market.agents.count; agent++)
        assert_false(prefers(&market.agents, &market.arms, agent, found[ARM_OPTIMAL][agent],
                             found[AGENT_OPTIMAL][agent]));
}

static void check_markets(Context *cx, uint64_t count, uint64_t most) {
    for (uint64_t index = 0; index < count; index++) {
        ArenaMark mark = arena_mark(cx);
        check_market(cx, random_market(cx, index, most));
        arena_release(cx, mark);
    }
}

TEST(small_markets_have_no_blocking_pair) {
    check_markets(cx, 5000, 12);
}

TEST(markets_that_refill_their_shortlists_have_none) {
    check_markets(cx, 90, 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_markets_have_no_blocking_pair),
        cmocka_unit_test(markets_that_refill_their_shortlists_have_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
