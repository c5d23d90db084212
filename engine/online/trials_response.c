// Disturbance-response control, after Simchowitz, Singh and Hazan, "Improper learning for
// non-stochastic control".
//
// The warm-up estimates the Markov parameters G. From then on nature's y is the output less G times
// the past inputs, the input is u = sum M_s nature[t-s], and M descends on the cost that the last
// step would have had if M had always been in force.
#include "engine/control/riccati.h"
#include "engine/core/linalg.h"
#include "engine/online/output_plant.h"
#include "engine/online/sums.h"
#include "engine/online/trials.h"

#include <math.h>

#define RUNAWAY 10.0 // times the root mean square of nature's y

typedef struct {
    const OutputLearning *settings;
    Innovations form;
    Matrix markov;  // [CB CAB ..]
    Matrix mistake; // a step's regret is |mistake [x; u; normals]|^2
} Study;

typedef struct {
    const Study *study;
    OutputPlants plants;
    int p, m, lags, span; // M is p x span
    Quad *row;            // [u[t-1]; ..; u[t-lags]; y[t]]
    Quad *nature;         // newest first, for `lags` + `order` steps
    Quad *G, *M;
    Quad *units, *rates; // 1 / the variance of each of nature's y, and each input's step size
    Quad *inputs, *output, *pull; // scratch for the step that might have been
    Quad radius;                  // of the ball that M is kept in
    Quad regret;
    int64_t steps;
    int fallbacks[QUAD];
    int64_t calm_since[QUAD]; // alarms before this step belong to the last runaway
} Learners;

// The warm-up

VECTORIZED static void excite(Context *cx, Learners *learners, Quad *moments) {
    const OutputLearning *settings = learners->study->settings;
    int past = learners->lags * learners->p;
    for (int t = 0; t < settings->warmup; t++) {
        output_plants_measure(&learners->plants, settings->input_std.data, learners->row + past);
        sums_add(moments, 1, learners->row, past + learners->m);
        output_remember(learners->row, past, learners->plants.input, learners->p);
        output_plants_advance(&learners->plants);
        if (t % 256 == 0)
            context_poll(cx);
    }
}

// Steps are scaled by a bound on the cost's curvature in each input. The ball keeps the loop
// through the error in G below a gain of about 1, with signals measured against their deviations.
static void set_scales(Context *cx, Learners *learners, int lane, const Fit *fit) {
    const OutputLearning *settings = learners->study->settings;
    int p = learners->p;
    Matrix weighed = mat_congruence(cx, fit->coefficients, settings->Q);
    double error = 0;
    for (int i = 0; i < p; i++) {
        double reach = 0, unit = settings->input_std.data[i];
        for (int k = i; k < weighed.rows; k += p) {
            reach += sqrt(fmax(AT(weighed, k, k), 0));
            error += AT(fit->spread, k, k) * unit * unit;
        }
        double curvature = (AT(settings->R, i, i) + reach * reach) * learners->span * p;
        learners->rates[i][lane] = settings->step_size / curvature;
    }
    for (int j = 0; j < learners->m; j++)
        learners->units[j][lane] = AT(fit->W, j, j) > 0 ? 1 / AT(fit->W, j, j) : 0;
    learners->radius[lane] = 1 / sqrt(error * learners->m);
}

// Returns each lane's error in G.
static void warm_up(Context *cx, Learners *learners, int lanes, double errors[QUAD]) {
    int past = learners->lags * learners->p, width = past + learners->m;
    Quad *moments = quad_array(cx, sums_size(width));
    excite(cx, learners, moments);
    for (int lane = 0; lane < lanes; lane++) {
        Matrix packed = mat_uninitialized(cx, sums_size(width), 1);
        quad_get(packed, moments, lane);
        Fit fit;
        errors[lane] = mat_norm(learners->study->markov);
        if (!sums_fit(cx, sums_unpack(cx, packed, width), past, learners->study->settings->warmup,
                      &fit))
            continue;
        quad_set(learners->G, lane, fit.coefficients);
        set_scales(cx, learners, lane, &fit);
        errors[lane] = mat_norm(mat_sub(cx, fit.coefficients, learners->study->markov));
    }
    for (int i = 0; i < past; i++)
        learners->row[i] = (Quad){0};
    for (int i = 0; i < learners->study->form.n; i++)
        learners->plants.values[i] = (Quad){0};
}

// Control

// Leaves in `inputs` the cost's derivative by each of the last `lags` + 1 inputs that M would give.
ALWAYS_INLINE void differentiate(Learners *learners) {
    const OutputLearning *settings = learners->study->settings;
    int p = learners->p, m = learners->m, past = learners->lags * p;
    Quad *inputs = learners->inputs, *output = learners->output, *pull = learners->pull;
    for (int i = 0; i < past + p; i++)
        inputs[i] = (Quad){0};
    for (int lag = 0; lag <= learners->lags; lag++)
        quad_add_product(inputs + lag * p, learners->M, p, learners->span,
                         learners->nature + lag * m);
    for (int j = 0; j < m; j++)
        output[j] = learners->nature[j];
    quad_add_product(output, learners->G, m, past, inputs + p);

    quad_apply(pull, settings->R, inputs);
    for (int i = 0; i < p; i++)
        inputs[i] = pull[i];
    quad_apply(pull, settings->Q, output);
    for (int k = 0; k < past; k++) {
        Quad sum = {0};
        for (int j = 0; j < m; j++)
            sum += learners->G[j * past + k] * pull[j];
        inputs[p + k] = sum;
    }
}

// Halves the ball, once for each runaway.
static void fall_back(Learners *learners, int lane, double norm) {
    if (learners->steps > learners->calm_since[lane]) {
        learners->fallbacks[lane]++;
        learners->radius[lane] = fmin(norm, learners->radius[lane]) / 2;
    }
    learners->calm_since[lane] = learners->steps + 2 * learners->lags;
}

// One projected gradient step. Where the output has run away, M goes to zero: the open loop.
ALWAYS_INLINE void descend(Learners *learners, const Quad *excursion) {
    int p = learners->p, m = learners->m, span = learners->span;
    double decay = 1 / sqrt((double)learners->steps + 100);
    Quad size = {0}, shrink = {0};
    differentiate(learners);
    for (int i = 0; i < p; i++) {
        double unit = learners->study->settings->input_std.data[i];
        for (int k = 0; k < span; k++) {
            Quad slope = {0}, *entry = &learners->M[i * span + k], units = learners->units[k % m];
            for (int lag = 0; lag <= learners->lags; lag++)
                slope += learners->inputs[lag * p + i] * learners->nature[lag * m + k];
            *entry -= decay * learners->rates[i] * units * slope;
            size += *entry * *entry / (units * unit * unit + 1e-300);
        }
    }
    for (int lane = 0; lane < QUAD; lane++) {
        double norm = sqrt(size[lane]), radius = learners->radius[lane];
        shrink[lane] = norm > radius ? radius / norm : 1;
        if ((*excursion)[lane] > RUNAWAY * RUNAWAY * m) {
            fall_back(learners, lane, norm);
            shrink[lane] = 0;
        }
    }
    for (int k = 0; k < p * span; k++)
        learners->M[k] *= shrink;
}

VECTORIZED static void take_step(Learners *learners) {
    int p = learners->p, m = learners->m, past = learners->lags * p;
    Quad *y = learners->row + past, *caused = learners->output;
    output_plants_measure(&learners->plants, NULL, y);
    for (int j = 0; j < m; j++)
        caused[j] = (Quad){0};
    quad_add_product(caused, learners->G, m, past, learners->row);
    Quad excursion = {0};
    for (int j = 0; j < m; j++) {
        excursion += learners->units[j] * y[j] * y[j];
        y[j] -= caused[j];
    }
    output_remember(learners->nature, learners->lags * m + learners->span, y, m);

    quad_add_product(learners->plants.input, learners->M, p, learners->span, learners->nature);
    quad_add_square(&learners->regret, learners->study->mistake, learners->plants.values);
    output_remember(learners->row, past, learners->plants.input, p);
    output_plants_advance(&learners->plants);
    descend(learners, &excursion);
}

static void run_group(Context *cx, const void *argument, TrialGroup group, TrialRecord *record) {
    const Study *study = argument;
    int p = study->form.p, m = study->form.m, lags = study->settings->lags;
    int span = study->settings->order * m;
    Learners learners = {
        .study = study,
        .plants = output_plants_new(cx, &study->form, group.random),
        .p = p,
        .m = m,
        .lags = lags,
        .span = span,
        .row = quad_array(cx, lags * p + m),
        .nature = quad_array(cx, lags * m + span),
        .G = quad_array(cx, m * lags * p),
        .M = quad_array(cx, p * span),
        .units = quad_array(cx, m),
        .rates = quad_array(cx, p),
        .inputs = quad_array(cx, (lags + 1) * p),
        .output = quad_array(cx, m),
        .pull = quad_array(cx, MAX(m, p)),
    };
    double errors[QUAD];
    warm_up(cx, &learners, group.lanes, errors);
    for (int point = 0; point < record->points; point++) {
        while (learners.steps < record->steps[point]) {
            if (++learners.steps % 256 == 0)
                context_poll(cx);
            take_step(&learners);
        }
        for (int lane = 0; lane < group.lanes; lane++)
            trials_note(record, group.first + lane, point, learners.regret[lane], errors[lane]);
    }
    for (int lane = 0; lane < group.lanes; lane++)
        record->fallbacks[group.first + lane] = learners.fallbacks[lane];
}

// The optimal controller sees e with y, so it applies -H^-1 B'P (A x + L e).
TrialRecord trials_disturbance_response(Context *cx, const Model *truth,
                                        const OutputLearning *settings, TrialPlan plan) {
    Study study = {settings, output_innovations(cx, truth)};
    int n = study.form.n, p = study.form.p;
    study.markov = mat_zeros(cx, study.form.m, settings->lags * p);
    Matrix seen = truth->C;
    for (int lag = 0; lag < settings->lags; lag++, seen = mat_mul(cx, seen, truth->A))
        mat_set_block(study.markov, 0, lag * p, mat_mul(cx, seen, truth->B));

    Weights weights = {mat_congruence(cx, truth->C, settings->Q), settings->R};
    Matrix P = riccati_solve(cx, truth->A, truth->B, weights).P;
    Matrix H = mat_add(cx, settings->R, mat_congruence(cx, truth->B, P));
    Matrix slope = mat_mul_tn(cx, mat_mul(cx, P, truth->B), study.form.dynamics);
    mat_set_block(slope, 0, n, H);
    study.mistake = mat_mul_tn(cx, linalg_factor_semidefinite(cx, H), linalg_solve(cx, H, slope));

    TrialRecord record = trials_record_new(cx, plan);
    Matrix on_noise = mat_block(cx, study.mistake, 0, n + p, p, study.form.m);
    Matrix per_innovation = mat_add(cx, settings->Q, mat_congruence(cx, study.form.L, P));
    record.optimal_cost =
        mat_dot(per_innovation, study.form.covariance) - mat_dot(on_noise, on_noise);
    trials_run(cx, plan, run_group, &study, &record);
    return record;
}
