// The training loop: episodes for the search, probes for the curve, and the rules for stopping.
#include "engine/search/train.h"

#include <math.h>

enum { EPISODES_PER_PROBE_EPISODE = 5, MAX_ROUGH_MISSES = 4, RUNAWAY_FACTOR = 10 };

// The likeness is left behind for the last part of a budget, whatever the scores.
#define ROUGH_SHARE 0.9

typedef struct {
    const Environment *environment;
    const TrainingPlan *plan;
    Training *training;
} Run;

Training training_new(Context *cx, Ars ars) {
    Training training = {
        .ars = ars,
        .best = policy_new(cx, ars.policy.M.rows, ars.policy.M.cols),
        .curve = mat_zeros(cx, TRAIN_CURVE_POINTS, 3),
        .curve_stride = 1,
    };
    ars_policy(&ars, &training.best);
    training.best_count = ars.seen.count;
    return training;
}

static double share_spent(const Run *run) {
    const int64_t limits[] = {run->plan->iterations, run->plan->steps, run->plan->episodes};
    const int64_t spent[] = {run->training->ars.iteration, run->training->training.steps,
                             run->training->training.episodes};
    double share = 0;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i] > 0)
            share = MAX(share, (double)spent[i] / (double)limits[i]);
    return share;
}

static Fidelity exact(const Run *run) {
    return (Fidelity){run->plan->horizon, 0};
}

static bool is_rough_now(const Run *run) {
    Fidelity rough = run->plan->rough;
    return (rough.euler_steps > 0 || rough.horizon < run->plan->horizon) &&
           run->training->rough_misses < MAX_ROUGH_MISSES && share_spent(run) < ROUGH_SHARE;
}

static void charge(Spent *spent, const Batch *batch) {
    spent->episodes += batch->count;
    for (int i = 0; i < batch->count; i++)
        spent->steps += batch->episodes[i].outcome.steps +
                        (batch->episodes[i].outcome.ending == ENDED_DIVERGED);
}

// Training

// A diverged episode ranks below all others, and lower the sooner it blew up. Its own rewards,
// which may be huge, play no part.
static double *training_returns(Context *cx, const Batch *batch, double survival_bonus) {
    double *returns = NEW_ARRAY(cx, double, batch->count), worst = INFINITY, best = -INFINITY;
    for (int i = 0; i < batch->count; i++) {
        Outcome outcome = batch->episodes[i].outcome;
        if (outcome.ending == ENDED_DIVERGED)
            continue;
        int survived = outcome.steps - (outcome.ending == ENDED_BY_TASK);
        returns[i] = outcome.reward - survival_bonus * survived;
        worst = MIN(worst, returns[i]);
        best = MAX(best, returns[i]);
    }
    double floor = isfinite(worst) ? worst : 0;
    double range = best > worst ? best - worst : MAX(1, fabs(floor));
    for (int i = 0; i < batch->count; i++) {
        Outcome outcome = batch->episodes[i].outcome;
        if (outcome.ending == ENDED_DIVERGED)
            returns[i] = floor - range * (1 - (double)outcome.steps / batch->horizon);
    }
    return returns;
}

// Candidates that are compared meet the same start and noise: each pair, or with ranks, all.
static Random training_stream(const Ars *ars, int candidate) {
    int64_t pair = ars->settings.variant == ARS_FAST ? 0 : candidate / 2;
    return random_stream(ars->seed, "ars training",
                         (uint64_t)(ars->iteration * ars->settings.directions + pair));
}

static bool ran_away(const Environment *environment, const Moments *seen) {
    for (int j = 0; environment->knows_scale && j < seen->size; j++)
        if (hypot(seen->mean[j], sqrt(seen->squares[j] / seen->count)) >
            RUNAWAY_FACTOR * environment->blank.std[j])
            return true;
    return false;
}

static void iterate(Context *cx, const Run *run) {
    Training *training = run->training;
    Ars *ars = &training->ars;
    int count = ars_candidates(ars->settings);
    Matrix directions = ars_directions(cx, ars);
    Episode *episodes = NEW_ARRAY(cx, Episode, count);
    for (int i = 0; i < count; i++) {
        episodes[i].M = mat_uninitialized(cx, ars->policy.M.rows, ars->policy.M.cols);
        ars_candidate(ars, directions, i, episodes[i].M);
        episodes[i].random = training_stream(ars, i);
        if (ars_normalizes(ars->settings.variant))
            episodes[i].seen = moments_new(cx, ars->policy.M.cols);
    }
    bool rough = is_rough_now(run);
    Fidelity fidelity = rough ? run->plan->rough : exact(run);
    Batch batch = {&ars->policy, episodes, count, fidelity.horizon, fidelity.euler_steps};
    run->environment->play(cx, run->environment, &batch);

    charge(&training->training, &batch);
    if (rough)
        charge(&training->rough, &batch);
    for (int i = 0; i < count; i++)
        if (episodes[i].outcome.ending == ENDED_DIVERGED)
            training->diverged++;
        else if (!ran_away(run->environment, &episodes[i].seen))
            ars_observe(ars, &episodes[i].seen);
    if (training->diverged == training->training.steps)
        fail(cx, ERROR_NUMERICAL,
             "Every episode diverged in its first step. Check that the reward and the observations "
             "are finite, and that the model's time step is short enough.");
    ars_update(cx, ars, directions, training_returns(cx, &batch, run->plan->survival_bonus));
}

// Evaluation

typedef struct {
    const Policy *policy;
    const char *purpose;
    uint64_t first_stream;
    Fidelity fidelity;
    Moments returns;
    int diverged;
} Trial;

// Plays `count` more episodes, and returns the score of all so far.
static Score extend(Context *cx, const Run *run, Trial *trial, int count) {
    Episode *episodes = NEW_ARRAY(cx, Episode, count);
    uint64_t stream = trial->first_stream + (uint64_t)trial->returns.count;
    for (int i = 0; i < count; i++)
        episodes[i] = (Episode){trial->policy->M,
                                random_stream(run->training->ars.seed, trial->purpose, stream + i)};
    Batch batch = {trial->policy, episodes, count, trial->fidelity.horizon,
                   trial->fidelity.euler_steps};
    run->environment->play(cx, run->environment, &batch);
    charge(&run->training->evaluation, &batch);
    for (int i = 0; i < count; i++) {
        moments_add(&trial->returns, &episodes[i].outcome.reward);
        trial->diverged += episodes[i].outcome.ending == ENDED_DIVERGED;
    }
    const Moments *returns = &trial->returns;
    return (Score){*returns->mean, sqrt(*returns->squares / returns->count), (int)returns->count,
                   trial->diverged};
}

static int probe_episodes(const TrainingPlan *plan) {
    return (plan->evaluation_episodes + EPISODES_PER_PROBE_EPISODE - 1) /
           EPISODES_PER_PROBE_EPISODE;
}

static Score probe(Context *cx, const Run *run, const Policy *policy, Fidelity fidelity) {
    Trial trial = {policy, "ars probe", 0, fidelity, moments_new(cx, 1)};
    return extend(cx, run, &trial, probe_episodes(run->plan));
}

static bool meets(Score score, double target) {
    return score.diverged == 0 && score.mean >= target;
}

// Whether the target is within that many standard errors.
static bool may_meet(Score score, double target, double errors) {
    return meets(score, target - errors * score.std / sqrt(score.episodes));
}

// On fresh episodes. It gives up early once their mean is clearly short of `least`.
static Score evaluate(Context *cx, const Run *run, const Policy *policy, double least) {
    int total = run->plan->evaluation_episodes;
    int chunk = isfinite(least) ? probe_episodes(run->plan) : total;
    uint64_t unused_streams = (uint64_t)run->training->evaluation.episodes;
    Trial trial = {policy, "ars evaluation", unused_streams, exact(run), moments_new(cx, 1)};
    Score score = {0};
    do
        score = extend(cx, run, &trial, MIN(chunk, total - score.episodes));
    while (score.episodes < total && may_meet(score, least, 1));
    return score;
}

// The newest probe is always the last point. Older ones are kept at a stride, which doubles
// whenever the curve is full.
static void add_to_curve(Training *training, double value) {
    Matrix curve = training->curve;
    int64_t row = (training->probes + training->curve_stride - 1) / training->curve_stride;
    if (row == curve.rows) {
        row /= 2;
        training->curve_stride *= 2;
        for (int i = 1; i < row; i++)
            mat_assign(mat_rows(curve, i, 1), mat_rows(curve, 2 * i, 1));
    }
    AT(curve, row, 0) = (double)training->training.steps;
    AT(curve, row, 1) = (double)training->training.episodes;
    AT(curve, row, 2) = value;
    training->curve_points = (int)row + 1;
    training->probes++;
}

static bool is_better(Score score, Score than) {
    if (than.episodes == 0 || score.diverged != than.diverged)
        return than.episodes == 0 || score.diverged < than.diverged;
    return score.mean >= than.mean;
}

// Doing nothing can outscore early training, but is no answer.
static bool is_untrained(const Training *training) {
    return mat_max_abs(training->best.M) == 0;
}

static void review(Context *cx, const Run *run) {
    Training *training = run->training;
    double target = run->plan->target;
    Policy policy = policy_new(cx, training->best.M.rows, training->best.M.cols);
    ars_policy(&training->ars, &policy);
    Score score = probe(cx, run, &policy, exact(run));
    add_to_curve(training, score.diverged ? NAN : score.mean);
    // The probes are always the same, and may be harder than most: a record gets the benefit of
    // doubt.
    bool is_record = is_better(score, training->score) || is_untrained(training);
    if (may_meet(score, target, is_record ? 2 : 0)) {
        Score fresh = evaluate(cx, run, &policy, target);
        training->reached = meets(fresh, target);
        score = training->reached ? fresh : score;
    }
    if (training->reached || is_record) {
        policy_assign(&training->best, &policy);
        training->best_count = training->ars.seen.count;
        training->best_iteration = training->ars.iteration;
        training->score = score;
    }
    if (!training->reached && isfinite(target) && is_rough_now(run)) {
        Fidelity rough = run->plan->rough;
        training->rough_misses +=
            meets(probe(cx, run, &policy, rough), target * rough.horizon / run->plan->horizon);
    }
}

void training_run(Context *cx, const Environment *environment, const TrainingPlan *plan,
                  Training *training, TrainingHook *between, void *argument) {
    Run run = {environment, plan, training};
    if (training->probes == 0)
        review(cx, &run);
    while (!training->reached && share_spent(&run) < 1) {
        ArenaMark mark = arena_mark(cx);
        between(cx, training, argument);
        context_progress(cx, share_spent(&run));
        iterate(cx, &run);
        if (training->ars.iteration % plan->evaluate_every == 0 || share_spent(&run) >= 1)
            review(cx, &run);
        arena_release(cx, mark);
    }
    if (!training->reached)
        training->score = evaluate(cx, &run, &training->best, -INFINITY);
}
