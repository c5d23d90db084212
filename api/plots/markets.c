// The views of matchings: known, simulated and live.
#include "api/plots/curves.h"
#include "engine/matching/seats.h"

enum { SHOWN_AGENTS = 5, SHOWN_RANKS = 100 };

// Stable matching

static void add_ranks(Figure *figure, const json_t *counts, const char *title, const char *label,
                      int colour) {
    int total = (int)json_array_size(counts), count = MIN(total, SHOWN_RANKS);
    double *y = views_numbers(figure->cx, counts, total);
    for (int i = count; i < total; i++)
        y[count - 1] += y[i];
    if (total > count)
        title =
            arena_printf(figure->cx, "%s; the last bar holds ranks %d to %d", title, count, total);
    Panel panel = {title,
                   {"rank of the partner (1 is the first choice)", .whole = true},
                   {label, .whole = true}};
    figure_add(figure, figure_panel(figure, panel),
               (Series){MARK_BARS, colour, NULL, count, figure_steps(figure, count, 1, 1), y});
}

static void draw_ranks(Figure *figure, const Plotted *plotted) {
    const json_t *result = plotted->result.json;
    if (!param_has(plotted->result, "ranks"))
        fail(figure->cx, "nothing_to_plot", "This job counted no ranks. Run it with `ranks` true.");
    figure_remark(figure, "Agents matched: %d.", param_int(plotted->result, "matched"));
    add_ranks(figure, views_member(result, "ranks.agents"), "By the agents' preferences", "agents",
              BLUE);
    add_ranks(figure, views_member(result, "ranks.arms"), "By the arms' preferences", "seats",
              ORANGE);
}

const View stable_matching_views[] = {{"ranks", "Who got which choice", draw_ranks}, {0}};

// Simulated learning

static void draw_regret(Figure *figure, const Plotted *plotted) {
    static const char *const benchmarks[] = {"optimal", "pessimal"};
    Context *cx = figure->cx;
    const json_t *curve = param_json(plotted->result, "curve");
    int agents = (int)json_array_size(json_object_get(curve, "optimal"));
    const double *regrets =
        views_numbers(cx, views_member(plotted->result.json, "regret.optimal"), agents);
    const int *worst = order_by_value(cx, regrets, NULL, agents);
    figure_remark(figure, "Cumulative; the median over trials.");
    if (agents > SHOWN_AGENTS)
        figure_remark(figure, "The %d of %d agents with the most.", SHOWN_AGENTS, agents);
    for (size_t b = 0; b < COUNT_OF(benchmarks); b++) {
        Panel *panel = curves_panel(figure, curve, "regret");
        panel->title = arena_printf(cx, "Against the agent-%s stable matching", benchmarks[b]);
        for (int k = 0; k < MIN(agents, SHOWN_AGENTS); k++) {
            int agent = agents > SHOWN_AGENTS ? worst[k] : k;
            curves_add(figure, panel, curve,
                       json_array_get(json_object_get(curve, benchmarks[b]), (size_t)agent),
                       (Series){.colour = k, arena_printf(cx, "agent %d", agent)});
        }
    }
}

static void draw_stability(Figure *figure, const Plotted *plotted) {
    const json_t *curve = param_json(plotted->result, "curve");
    Panel *panel = curves_panel(figure, curve, "share of the rounds so far");
    panel->y.low = -0.02;
    panel->y.high = 1.02;
    curves_add(figure, panel, curve, json_object_get(curve, "stable_share"),
               (Series){.colour = BLUE});
}

const View matching_views[] = {
    {"regret", "Regret of each agent", draw_regret},
    {"stability", "Rounds that were stable under the true means", draw_stability},
    {0},
};

// Live markets

static void draw_rounds(Figure *figure, const Plotted *plotted) {
    static const char *const members[][2] = {{"mean_reward", "mean reward"},
                                             {"matched", "agents matched"}};
    const json_t *curve = param_json(plotted->result, "curve");
    if (!views_member(curve, "round"))
        figure_remark(figure, "No round has been played yet.");
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        Panel *panel = curves_panel(figure, curve, members[i][1]);
        panel->y.whole = i == 1;
        curves_add(figure, panel, curve, json_object_get(curve, members[i][0]),
                   (Series){.colour = BLUE});
    }
}

static void draw_pairs(Figure *figure, const Plotted *plotted) {
    Context *cx = figure->cx;
    Params pairs = param_object(plotted->result, "pairs");
    int agents, arms;
    Panel *panel = figure_panel(
        figure, (Panel){.x = {"arm", .names = param_texts(pairs, "arms", &arms)},
                        .y = {"agent", .names = param_texts(pairs, "agents", &agents)}});
    figure_remark(figure, "A blank pair has no reward yet.");
    Matrix x = mat_zeros(cx, agents, arms), y = mat_copy(cx, x), means = mat_copy(cx, x);
    for (int i = 0; i < agents; i++) {
        const double *row =
            views_numbers(cx, json_array_get(param_json(pairs, "mean"), (size_t)i), arms);
        for (int j = 0; j < arms; j++) {
            AT(x, i, j) = j;
            AT(y, i, j) = i;
            AT(means, i, j) = row[j];
        }
    }
    figure_add(
        figure, panel,
        (Series){MARK_CELLS, BLUE, "mean reward", agents * arms, x.data, y.data, means.data});
    figure_add(figure, panel,
               (Series){MARK_DOTS, ORANGE, "matched in the last round", agents,
                        views_numbers(cx, param_json(pairs, "matched"), agents),
                        figure_steps(figure, agents, 0, 1)});
}

static bool has_arms(const Plotted *plotted) {
    return views_member(plotted->result.json, "pairs.arms");
}

const View market_views[] = {
    {"rounds", "The market, round by round", draw_rounds},
    {"pairs", "What the agents have learned", draw_pairs, "pairs.agents", has_arms},
    {0},
};
