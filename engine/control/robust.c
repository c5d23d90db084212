// The search for the best multiplier and, for balls, the best split between A and B.
//
// The bound has one minimum in each, and every play tells its slope, so both are root searches: on
// log m inside, and on the log odds of the split outside. Whether any multiplier is feasible is
// decided at a very large one, since the feasible ones form a half-line.
#include "engine/control/robust.h"

#include "engine/control/game.h"
#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"

#include <math.h>

static const double WIDEST_ODDS = 14;
static const double MAX_RETREAT = 100; // in log m
static const double FLAT = 2e-3;       // a relative slope at which a search stops
static const double HIGHEST = 1e5; // the largest multiplier tried makes the bound this many costs
static const double WIDEST = 1e12; // a set may grow this much before it counts as unbounded

// A feasible choice. Along the coordinate being searched, the minimum lies about `pull` ahead, and
// the bound falls towards it at the relative rate `slope`.
typedef struct {
    double log_multiplier, log_odds;
    Play play;
    double pull, slope;
} Point;

typedef struct {
    Context *cx;
    Game game;
    Matrix nominal_gain;
    Uncertainty set;
    double log_ceiling; // of the multiplier
} Search;

static bool has_split(const Search *search) {
    return !search->set.left.data && search->set.eps_A > 0 && search->set.eps_B > 0;
}

static double split_at(double log_odds) {
    return 1 / (1 + exp(-log_odds));
}

static Uncertainty ellipsoid_at(const Search *search, double log_odds) {
    return uncertainty_as_ellipsoid(search->cx, search->set, search->game.A.rows,
                                    search->game.B.cols, split_at(log_odds));
}

// Half the logarithm of a / b, kept finite.
static double half_log_ratio(double a, double b) {
    return a > 0 || b > 0 ? fmax(-8, fmin(8, log(fmax(a, 0) / fmax(b, 0)) / 2)) : 0;
}

static void pull_on_split(Point *point) {
    double split = split_at(point->log_odds), state = point->play.state_allowance;
    double for_A = state * (1 - split), for_B = (point->play.allowance - state) * split;
    point->pull = half_log_ratio(for_A, for_B);
    point->slope = exp(point->log_multiplier) * fabs(for_A - for_B) / point->play.bound;
}

typedef struct {
    const RobustProblem *problem;
    Riccati solution;
} Nominal;

static void solve_nominal(Context *cx, void *argument) {
    Nominal *nominal = argument;
    nominal->solution =
        riccati_solve(cx, nominal->problem->A, nominal->problem->B, nominal->problem->weights);
}

// False if the model itself is not stabilised.
static bool search_start(Context *cx, const RobustProblem *problem, Matrix K, Search *search) {
    Matrix A = problem->A, B = problem->B;
    *search = (Search){
        cx, {A, B, problem->W, weights_joint(cx, problem->weights), .K = K}, K, problem->set};
    search->game.F = model_thin_factor(cx, ellipsoid_at(search, 0).left);
    if (K.data)
        return lyapunov_value(cx, model_closed_loop(cx, A, B, K),
                              weights_under_gain(cx, problem->weights, K), &search->game.nominal);
    Nominal nominal = {problem};
    if (!context_attempt(cx, solve_nominal, &nominal))
        return false;
    search->nominal_gain = nominal.solution.K;
    search->game.nominal = nominal.solution.P;
    return true;
}

// The best choice for a small set, from the nominal loop alone. Also sets the ceiling.
static Point first_guess(Search *search) {
    Context *cx = search->cx;
    const Game *game = &search->game;
    Point point = {
        .play = game_first_order(cx, game, ellipsoid_at(search, 0).right, search->nominal_gain)};
    double allowance = point.play.allowance;
    if (has_split(search)) {
        pull_on_split(&point);
        point.log_odds = point.pull;
    }
    double least = mat_dot(mat_mul(cx, game->nominal, game->F), game->F);
    double balanced = allowance > 0 ? sqrt(point.play.energy / allowance) : 0;
    double doubling = allowance > 0 ? point.play.bound / allowance : 0;
    double typical = least + doubling > 0 ? least + doubling : 1;
    search->log_ceiling = log(HIGHEST * typical);
    point.log_multiplier = log(fmax(balanced + least / MAX(game->F.cols, 1), typical / 1e12));
    return point;
}

// The two levels of the search

// Completes `point` from its coordinates. False if it is not feasible.
typedef bool Probe(const Search *search, Point *point);

static bool probe_multiplier(const Search *search, Point *point) {
    Context *cx = search->cx;
    int n = search->game.A.rows;
    Matrix K = mat_uninitialized(cx, search->game.B.cols, n), P = mat_uninitialized(cx, n, n);
    ArenaMark mark = arena_mark(cx);
    context_poll(cx);
    Play *play = &point->play;
    double multiplier = exp(point->log_multiplier);
    bool feasible =
        game_play(cx, &search->game, ellipsoid_at(search, point->log_odds).right, multiplier, play);
    if (feasible) {
        mat_assign(K, play->K);
        mat_assign(P, play->P);
        play->K = K;
        play->P = P;
        point->pull = half_log_ratio(play->energy, play->allowance);
        point->slope = multiplier * fabs(play->energy - play->allowance) / play->bound;
    }
    arena_release(cx, mark);
    return feasible;
}

// Minimises along one coordinate of the feasible `*best`, within [low, high], by secant steps on
// the pull, kept inside a shrinking bracket. `at` points to that coordinate in `*trial`.
static Point descend(const Search *search, Probe *probe, Point *trial, double *at, double low,
                     double high) {
    Point best = *trial, last = *trial;
    double last_at = *at, stride = 1;
    for (int i = 0; i < 30; i++) {
        *(last.pull > 0 ? &low : &high) = last_at;
        if (!(last.slope * fmin(high - low, 1) > FLAT))
            break;
        double proposed = last_at + stride * last.pull;
        *trial = last;
        *at = proposed > low && proposed < high ? proposed : (low + high) / 2;
        if (!probe(search, trial)) {
            *(last.pull > 0 ? &high : &low) = *at;
            continue;
        }
        double secant = (*at - last_at) / (last.pull - trial->pull);
        stride = secant > 0 && isfinite(secant) ? secant : 2 * stride;
        last = *trial;
        last_at = *at;
        if (last.play.bound < best.play.bound)
            best = last;
    }
    return best;
}

// Finds the best multiplier for the point's split.
static bool probe_split(const Search *search, Point *point) {
    double low = point->log_multiplier - 30, rise = 0.7;
    while (!probe_multiplier(search, point)) {
        if (!(point->log_multiplier < search->log_ceiling))
            return false;
        low = point->log_multiplier;
        point->log_multiplier = fmin(low + rise, search->log_ceiling);
        rise *= 3;
    }
    *point = descend(search, probe_multiplier, point, &point->log_multiplier, low,
                     fmax(search->log_ceiling, point->log_multiplier));
    pull_on_split(point);
    return true;
}

static bool prove(const Search *search, const Point *point, Guarantee *guarantee) {
    Uncertainty ellipsoid = ellipsoid_at(search, point->log_odds);
    if (!game_prove(search->cx, &search->game, ellipsoid.right, exp(point->log_multiplier),
                    &point->play, guarantee))
        return false;
    guarantee->ellipsoid = ellipsoid;
    return true;
}

// The largest set

// Whether the set times `factor` is feasible at the split; with `proved`, whether it is certified.
static bool tolerates(const Search *search, double factor, double log_odds, bool proved) {
    ArenaMark mark = arena_mark(search->cx);
    Search scaled = *search;
    scaled.set = uncertainty_scaled(search->cx, search->set, factor);
    Point point = first_guess(&scaled);
    point.log_multiplier = scaled.log_ceiling;
    point.log_odds = log_odds;
    Guarantee guarantee;
    bool holds =
        probe_multiplier(&scaled, &point) && (!proved || prove(&scaled, &point, &guarantee));
    arena_release(search->cx, mark);
    return holds;
}

// The largest factor up to `limit` at one split, given that `known` is tolerated.
static double widen(const Search *search, double log_odds, double known, double limit) {
    double beyond = limit;
    for (double leap = 1.05; known < limit && beyond == limit; leap *= leap * leap) {
        double factor = fmin(known * leap, limit);
        if (!tolerates(search, factor, log_odds, false)) {
            beyond = factor;
            break;
        }
        known = factor;
    }
    while (beyond > 1.002 * known) {
        double factor = sqrt(known * beyond);
        *(tolerates(search, factor, log_odds, false) ? &known : &beyond) = factor;
    }
    return known;
}

// The largest factor up to `limit` over all splits, and in `*log_odds` the split that reaches it.
// The splits that tolerate a factor form an interval, so a pattern search finds it.
static double widest(const Search *search, double *log_odds, double limit) {
    double factor = 1;
    *log_odds = 0; // towards either end the factor is too flat to show the way
    for (double drop = 2; !tolerates(search, factor, *log_odds, false);
         drop = fmin(drop * 2, 1e3)) {
        factor /= drop;
        if (factor < 1 / WIDEST)
            return 0;
    }
    factor = widen(search, *log_odds, factor, limit);
    for (double stride = 1; has_split(search) && factor < limit && fabs(stride) > 0.01;) {
        double trial = *log_odds + stride, wider = fmin(1.001 * factor, limit);
        if (fabs(trial) < WIDEST_ODDS && tolerates(search, wider, trial, false)) {
            *log_odds = trial;
            factor = widen(search, trial, wider, limit);
        } else {
            stride = stride > 0 ? -stride : -stride / 2;
        }
    }
    return factor;
}

bool robust_certify(Context *cx, const RobustProblem *problem, Matrix K, Guarantee *guarantee) {
    Search search;
    if (!search_start(cx, problem, K, &search))
        return false;
    Point point = first_guess(&search);
    double guess = point.log_multiplier;
    if (!probe_split(&search, &point)) {
        if (!has_split(&search) || widest(&search, &point.log_odds, 1) < 1)
            return false;
        point.log_multiplier = guess;
        if (!probe_split(&search, &point))
            return false;
    }
    if (has_split(&search))
        point = descend(&search, probe_split, &point, &point.log_odds, -WIDEST_ODDS, WIDEST_ODDS);
    // The best point can be too near the edge of feasibility for its proof to survive rounding.
    for (double retreat = 1e-3; !prove(&search, &point, guarantee); retreat *= 8) {
        Point safer = point;
        if (retreat > MAX_RETREAT)
            return false;
        safer.log_multiplier = fmin(point.log_multiplier + retreat, search.log_ceiling);
        if (probe_multiplier(&search, &safer))
            point = safer;
    }
    return true;
}

bool robust_synthesize(Context *cx, const RobustProblem *problem, Guarantee *guarantee) {
    return robust_certify(cx, problem, (Matrix){0}, guarantee);
}

double robust_tolerance(Context *cx, const RobustProblem *problem, Matrix K) {
    Search search;
    if (!search_start(cx, problem, K, &search))
        return 0;
    double log_odds = 0, factor = widest(&search, &log_odds, WIDEST);
    for (double retreat = 0.998; factor > 0 && retreat > 0.1; retreat *= retreat) {
        if (tolerates(&search, factor, log_odds, true))
            return factor < WIDEST ? factor : INFINITY;
        factor *= retreat;
    }
    return 0;
}
