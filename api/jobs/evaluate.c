// Judges a given controller on a plant.
#include "api/control/analysis.h"
#include "api/control/regulator.h"
#include "api/job.h"
#include "engine/control/lyapunov.h"
#include "engine/control/servo.h"

#include <string.h>

// In the order of their names.
typedef enum { PART_NORMS, PART_MARGINS, PART_STEPS, PART_TOLERANCE, PART_COUNT } Part;

static const char *const part_names[] = {"norms", "margins", "step_responses", "tolerance", NULL};

enum {
    MAX_ANALYSED_ORDER = 400,
    USUAL_ANALYSED_ORDER = 150,
    MAX_STEP_CHANNELS = 40, // inputs and measurements together
    USUAL_STEP_CHANNELS = 16,
};

static const Field params[] = {
    MODEL_FIELD,
    GAIN_FIELD,
    CONTROLLER_FIELD,
    POINT_FIELD,
    Q_FIELD,
    R_FIELD,
    S_FIELD,
    UNCERTAINTY_FIELD,
    {"include", FIELD_TEXT,
     "The further analyses to make. By default all that are quick for the loop's size.", LIST,
     .choices = part_names},
    {0},
};

static const Field result[] = {
    {"stable", FIELD_BOOLEAN,
     "Whether the loop is stable on the model. If not, most of the rest is null."},
    {"spectral_radius", FIELD_NUMBER, "Of the closed loop."},
    {"poles", FIELD_OBJECT, "Of the closed loop.", .fields = regulator_poles_fields},
    {"cost", FIELD_NUMBER, "Average cost per step, about the loop's equilibrium."},
    {"optimal_cost", FIELD_NUMBER,
     "The least cost of any controller that reads the same measurements."},
    {"h2_norm", FIELD_NUMBER,
     "From noise of unit covariance to the root of the stage cost: the root of `cost`."},
    {"h_infinity_norm", FIELD_NUMBER, "Of the same system: an upper bound, within 1e-6."},
    {"margins", FIELD_OBJECT, "At the plant's inputs; the worst over them. Null is unlimited.",
     .fields = analysis_margins_fields},
    {"step_responses", FIELD_OBJECT, "One for each input, then one for each measurement.", LIST,
     .fields = analysis_step_fields},
    {"tolerance", FIELD_OBJECT, "The largest uncertainty that the loop is proved to tolerate.",
     .fields = analysis_tolerance_fields},
    {"certificate", FIELD_OBJECT, "What is proved about the real plant.",
     .fields = certificate_fields},
    {0},
};

// The controller on one model.
typedef struct {
    Plant plant;
    Weights weights;
    Evidence evidence;
    GivenRegulator given;
} Subject;

typedef struct {
    Subject judged, certified; // they differ when an ARX model beside the other holds the evidence
    bool parts[PART_COUNT];
} Request;

static Subject read_subject(Params request, Plant plant) {
    Subject subject = {plant, model_read_weights(request, &plant),
                       certificate_read_evidence(request, &plant), regulator_read(request, &plant)};
    regulator_drop_unread_outputs(&subject.plant, &subject.given);
    return subject;
}

static int loop_order(const Subject *subject) {
    const Model *model = &subject->plant.model;
    return model->A.rows + model->C.rows + subject->given.regulator.controller.A.rows;
}

static void read_parts(Params given, int order, int channels, bool parts[PART_COUNT]) {
    json_t *usual = json_array();
    for (int part = 0; part < PART_COUNT && order <= USUAL_ANALYSED_ORDER; part++)
        if (part != PART_STEPS || channels <= USUAL_STEP_CHANNELS)
            json_array_append_new(usual, json_string(part_names[part]));
    param_set_default(given, "include", usual);
    int count = 0;
    const char *const *names = param_texts(given, "include", &count);
    for (int i = 0; i < count; i++)
        for (int part = 0; part < PART_COUNT; part++)
            parts[part] |= strcmp(names[i], part_names[part]) == 0;
    if ((count > 0 && order > MAX_ANALYSED_ORDER) ||
        (parts[PART_STEPS] && channels > MAX_STEP_CHANNELS))
        fail_field(
            given.cx, param_path(given, "include"), ERROR_TOO_LARGE,
            "The loop has %d states, and %d inputs and measurements. Analyses take at most %d "
            "states, and step responses %d inputs and measurements.",
            order, channels, MAX_ANALYSED_ORDER, MAX_STEP_CHANNELS);
}

static void *prepare(Job *job, Demand *demand) {
    Params given = job->params;
    Request *request = NEW(job->cx, Request);
    Plant plant = model_read(given, "model");
    model_require_inputs(given, "model", &plant);
    if (!param_has(given, "K") && !param_has(given, "controller"))
        param_fail(given, "K", "or controller is required: it is what gets evaluated.");
    request->certified = request->judged = read_subject(given, plant);
    if (model_has_outputs(&request->judged.plant.model) && certificate_can_use_arx(given, &plant))
        request->certified = read_subject(given, model_read_fit(param_object(plant.fit, "arx")));

    int p = plant.model.B.cols, channels = p + model_measurements(&request->judged.plant.model);
    int order = MAX(loop_order(&request->judged), loop_order(&request->certified));
    if (order > LOOP_MAX_ORDER)
        fail(job->cx, ERROR_TOO_LARGE, "The closed loop has %d states; the limit is %d.", order,
             LOOP_MAX_ORDER);
    read_parts(given, order, channels, request->parts);
    const bool *parts = request->parts;
    double solves = 4 + 20 * parts[PART_NORMS] + 20 * (p + 1) * parts[PART_MARGINS] +
                    100 * (parts[PART_TOLERANCE] + request->certified.evidence.has_set);
    *demand =
        (Demand){solves * model_riccati_seconds(order, p),
                 1000 * pow(order + channels, 2) + 3e4 * channels * channels * parts[PART_STEPS]};
    return request;
}

typedef struct {
    const Subject *subject;
    double cost;
} Optimum;

static void find_optimum(Context *cx, void *argument) {
    Optimum *optimum = argument;
    const Subject *subject = optimum->subject;
    optimum->cost = servo_optimal_cost(cx, &subject->plant.model, subject->weights);
}

// Also gives the largest multiple of the set that can be certified, if `scale` is not NULL.
static Certificate certify(const Job *job, Subject *subject, double *scale) {
    Context *cx = job->cx;
    Certificate certificate;
    if (certificate_is_barred(&subject->evidence, &certificate))
        return certificate;
    Loop loop = loop_close(cx, &subject->plant.model, subject->given.regulator.controller);
    if (!lyapunov_is_stable(cx, loop.transfer.A))
        return certificate_withheld("unstable",
                                    "The loop is unstable on the ARX model of the same data.");
    regulator_complete_point(cx, &subject->plant, &subject->given);
    Claim claim =
        certificate_claim_loop(cx, &subject->plant.model, &subject->evidence,
                               subject->given.regulator.point, &loop, subject->weights, job->seed);
    certificate = certificate_for_gain(cx, &claim, loop.K);
    if (scale)
        *scale = isnan(certificate.tolerance) ? robust_tolerance(cx, &claim.problem, loop.K)
                                              : certificate.tolerance;
    const Regulator *regulator = &subject->given.regulator;
    Matrix X;
    if (regulator->limits.min.data && lyapunov_covariance(cx, loop.transfer.A, loop.W, &X)) {
        Matrix std = regulator_input_std(cx, mat_congruence(cx, mat_transpose(cx, loop.K), X));
        certificate_heed_limits(
            cx, regulator_share_past(cx, regulator->limits, regulator->point.u, std),
            subject->plant.inputs, &certificate);
    }
    return certificate;
}

static json_t *run(Job *job, void *prepared) {
    Context *cx = job->cx;
    Request *request = prepared;
    const Subject *subject = &request->judged;
    Loop loop = loop_close(cx, &subject->plant.model, subject->given.regulator.controller);
    Analysis analysis = {
        &subject->plant, model_measurement_names(&subject->plant), loop,
        weights_padded(cx, subject->weights, loop.extra),
        linalg_eigenvalues(cx, mat_block(cx, loop.transfer.A, 0, 0, loop.order, loop.order))};
    for (int i = 0; i < loop.order; i++)
        analysis.spectral_radius = fmax(analysis.spectral_radius,
                                        hypot(analysis.poles.real[i], analysis.poles.imaginary[i]));
    bool stable = analysis.spectral_radius < 1 && lyapunov_is_stable(cx, loop.transfer.A);
    double cost = stable ? lyapunov_gain_cost(cx, loop.A, loop.B, loop.W, analysis.weights, loop.K)
                         : INFINITY;
    Optimum optimum = {subject, NAN};
    context_attempt(cx, find_optimum, &optimum);

    bool parts[PART_COUNT];
    for (int part = 0; part < PART_COUNT; part++)
        parts[part] = stable && request->parts[part];
    double scale = NAN;
    Certificate certificate =
        stable ? certify(job, &request->certified, parts[PART_TOLERANCE] ? &scale : NULL)
               : certificate_withheld("unstable", "The loop is unstable on the model itself.");
    return JSON_OF(
        {"stable", json_boolean(stable)},
        {"spectral_radius", json_double(analysis.spectral_radius)},
        {"poles", regulator_poles_json(analysis.poles, loop.order)}, {"cost", json_double(cost)},
        {"optimal_cost", json_double(optimum.cost)}, {"h2_norm", json_double(sqrt(cost))},
        {"h_infinity_norm",
         json_double(parts[PART_NORMS] ? analysis_h_infinity(cx, &analysis) : NAN)},
        {"margins", parts[PART_MARGINS] ? analysis_margins(cx, &analysis) : json_null()},
        {"step_responses", parts[PART_STEPS] ? analysis_steps(cx, &analysis) : json_null()},
        {"tolerance", parts[PART_TOLERANCE] ? JSON_ADD(analysis_tolerance(cx, &analysis),
                                                       {"scale", json_double(scale)})
                                            : json_null()},
        {"certificate", certificate_json(&certificate)});
}

const JobType evaluate_job = {
    .name = "evaluate",
    .summary = "Gives a controller's cost, poles, norms, margins, step responses and certificate.",
    .params = params,
    .result = result,
    .example = "{\"model\": {\"A\": [[1, 0.1], [0, 1]], \"B\": [0.005, 0.1]}, \"K\": [[2, 3]], "
               "\"uncertainty\": {\"eps_A\": 0.004, \"eps_B\": 0.005}}",
    .prepare = prepare,
    .run = run,
    .score = "cost",
    .lower_is_better = true,
};
