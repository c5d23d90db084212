// The field tables that describe an identify job's result.
#include "api/identify/result.h"

static const Field memory_fields[] = {
    {"outputs", FIELD_INTEGER, "Outputs in the state: y[t], y[t-1], .."},
    {"inputs", FIELD_INTEGER, "Inputs in the state: u[t-1], u[t-2], .."},
    {0},
};

const Field identified_model_fields[] = {
    {"A", FIELD_MATRIX, "x[t+1] = A x + B u + c + w."},
    {"B", FIELD_MATRIX, "States x inputs."},
    {"c", FIELD_MATRIX, "The constant term."},
    {"W", FIELD_MATRIX, "Covariance of w."},
    {"C", FIELD_MATRIX, "y = C x + D u + d + v, for a model of outputs."},
    {"D", FIELD_MATRIX, "Outputs x inputs."},
    {"d", FIELD_MATRIX, "The constant term of the outputs."},
    {"V", FIELD_MATRIX, "Covariance of v."},
    {"cross", FIELD_MATRIX, "E[w v'], which is L V."},
    {"L", FIELD_MATRIX, "The innovation gain: x[t+1] = A x + B u + c + L (y - C x - D u - d)."},
    {"initial_state", FIELD_MATRIX, "The state at the first row fitted."},
    {"memory", FIELD_OBJECT, "For a state made of past outputs and inputs.",
     .fields = memory_fields},
    {"features", FIELD_TEXT, "The formulas of a nonlinear model, which has no A or B.", LIST},
    {"coefficients", FIELD_MATRIX,
     "States or outputs x features: the next is coefficients phi + c."},
    {"increment", FIELD_BOOLEAN, "The present value is added to that."},
    {"dt", FIELD_NUMBER, "The sample time."},
    {"states", FIELD_TEXT, "Names of the measured states.", LIST},
    {"inputs", FIELD_TEXT, "Names of the inputs.", LIST},
    {"outputs", FIELD_TEXT, "Names of the outputs.", LIST},
    {0},
};

const Field identified_uncertainty_fields[] = {
    {"confidence", FIELD_NUMBER, "The probability that the set holds the true plant."},
    {"eps_A", FIELD_NUMBER, "A bound on the error in A, in the spectral norm, at that confidence."},
    {"eps_B", FIELD_NUMBER, "The same for B."},
    {"left", FIELD_MATRIX, "The set is [A B] + left^(1/2) F right^(1/2) with |F| <= 1."},
    {"right", FIELD_MATRIX, "The radius times the inverse of the regressors' Gram matrix."},
    {"radius", FIELD_NUMBER, "The calibrated radius."},
    {"fixed_regressor_radius", FIELD_NUMBER, "What it would be in a regression without dynamics."},
    {"self_normalized_radius", FIELD_NUMBER, "What the finite-sample theory gives for it."},
    {"calibration", FIELD_TEXT, "By simulating the experiment, or from the limit of a long log.",
     .choices = CHOICES("bootstrap", "asymptotic")},
    {"trials", FIELD_INTEGER, "Monte Carlo trials."},
    {0},
};

static const Field p_value_fields[] = {
    {"autocorrelation", FIELD_NUMBER, "Against earlier residuals."},
    {"inputs", FIELD_NUMBER, "Against earlier inputs that the model leaves out."},
    {"nearest", FIELD_NUMBER, "Against the nearest lag alone, on every row."},
    {"dead_time", FIELD_NUMBER, "Against the one older input that explains them best."},
    {"feedthrough", FIELD_NUMBER,
     "Against the inputs of the same row. It rejects an ARX model unless there is feedback."},
    {"feedback", FIELD_NUMBER, "Of the inputs against earlier outputs; small under feedback."},
    {0},
};

static const Field correlation_fields[] = {
    {"lag", FIELD_INTEGER, "In rows.", LIST},
    {"values", FIELD_MATRIX, "A row for each state or output."},
    {"band", FIELD_NUMBER, "White noise stays within plus or minus this at 95% of lags.", LIST},
    {0},
};

static const Field diagnostics_fields[] = {
    {"transitions", FIELD_INTEGER, "Rows that were predicted from those before."},
    {"dof", FIELD_INTEGER, "Degrees of freedom of the noise estimate."},
    {"runs", FIELD_INTEGER, "Unbroken series of rows."},
    {"gaps", FIELD_INTEGER, "Irregular steps of `time`, each of which ended a run."},
    {"offset", FIELD_BOOLEAN, "Whether a constant was fitted."},
    {"residuals_white", FIELD_BOOLEAN,
     "No test finds dynamics in the residuals. A certificate needs this."},
    {"p_values", FIELD_OBJECT, "A test rejects below 0.001.", .fields = p_value_fields},
    {"one_step_fit", FIELD_NUMBER, "Percent, for each state or output, on the rows fitted.", LIST},
    {"residual_correlation", FIELD_OBJECT, "The residuals' autocorrelation, as a curve.",
     .fields = correlation_fields},
    {0},
};

static const Field range_fields[] = {
    {"mean", FIELD_NUMBER, "Of each.", LIST},
    {"std", FIELD_NUMBER, "Standard deviations.", LIST},
    {"min", FIELD_NUMBER, "The lowest values.", LIST},
    {"max", FIELD_NUMBER, "The highest values.", LIST},
    {0},
};

static const Field log_fields[] = {
    {"x", FIELD_OBJECT, "The states.", .fields = range_fields},
    {"u", FIELD_OBJECT, "The inputs.", .fields = range_fields},
    {"y", FIELD_OBJECT, "The outputs.", .fields = range_fields},
    {0},
};

static const Field pole_fields[] = {
    {"real", FIELD_NUMBER, "Real parts.", LIST},
    {"imaginary", FIELD_NUMBER, "Imaginary parts.", LIST},
    {0},
};

static const Field lag_fields[] = {
    {"outputs", FIELD_INTEGER, "y[t+1] depends on this many outputs, from y[t] back."},
    {"inputs", FIELD_INTEGER, "And on this many inputs, from u[t-delay] back."},
    {"delay", FIELD_INTEGER,
     "Rows of delay beyond the one that every input has; -1 with feedthrough."},
    {0},
};

static const Field held_out_fields[] = {
    {"rows", FIELD_INTEGER, "The last quarter of the log, or of its excerpt."},
    {"fit", FIELD_NUMBER, "Percent, for each output, of the free run; null if it diverges.", LIST},
    {"one_step_fit", FIELD_NUMBER, "The same for predictions one step ahead.", LIST},
    {0},
};

static const Field order_curve_fields[] = {
    {"order", FIELD_INTEGER, "The orders tried.", LIST},
    {"fit", FIELD_NUMBER, "The best mean percent fit at each, over all rows.", LIST},
    {0},
};

static const Field selection_fields[] = {
    {"criterion", FIELD_TEXT, "What was fitted: one_step under feedback, or without inputs.",
     .choices = CHOICES("free_run", "one_step")},
    {"candidates", FIELD_INTEGER, "Models compared."},
    {"feedthrough", FIELD_BOOLEAN, "Whether D was fitted."},
    {"refined", FIELD_BOOLEAN, "Whether prediction-error refinement was kept."},
    {"weighted", FIELD_BOOLEAN,
     "Whether the Hankel matrix was weighted by the data. ho_kalman tries both ways."},
    {"curve", FIELD_OBJECT, "Fit against order.", .fields = order_curve_fields},
    {0},
};

// What a linear fit consists of.
#define FIT_FIELDS                                                                                 \
    {"model", FIELD_OBJECT, "The fitted model.", .fields = identified_model_fields},               \
        {"uncertainty", FIELD_OBJECT, "Its confidence set, for least squares, ridge and arx.",     \
         .fields = identified_uncertainty_fields},                                                 \
        {"diagnostics", FIELD_OBJECT, "What the residuals say.", .fields = diagnostics_fields},    \
        {"log", FIELD_OBJECT, "Where the log was taken.", .fields = log_fields},                   \
        {"poles", FIELD_OBJECT, "The eigenvalues of A.", .fields = pole_fields},                   \
        {"spectral_radius", FIELD_NUMBER, "The largest modulus among them."},                      \
        {"steady_state_gain", FIELD_MATRIX, "Outputs or states x inputs, of a stable model."},     \
        {"lags", FIELD_OBJECT, "Of a model on past rows.", .fields = lag_fields}, {                \
        "equations", FIELD_TEXT, "A model on past rows or on features, written out.", LIST         \
    }

static const Field fit_fields[] = {FIT_FIELDS, {0}};

const Field identify_result_fields[] = {
    {"method", FIELD_TEXT, "The method that gave the model."},
    FIT_FIELDS,
    {"penalty", FIELD_NUMBER, "The penalty: for each state or output, or one for nuclear.", LIST},
    {"order", FIELD_INTEGER, "The number of states of a subspace model."},
    {"horizon", FIELD_INTEGER, "Its past and future horizon."},
    {"hankel_singular_values", FIELD_NUMBER, "As that method weighs them, in standard units.",
     LIST},
    {"impulse_response", FIELD_MATRIX, "From nuclear: [h[0] h[1] ..], outputs x (taps inputs)."},
    {"held_out", FIELD_OBJECT, "The fit on rows not trained on, before the last fit took them in.",
     .fields = held_out_fields},
    {"selection", FIELD_OBJECT, "How a subspace model was chosen.", .fields = selection_fields},
    {"arx", FIELD_OBJECT, "From auto: an ARX model with white residuals, for lqr to certify with.",
     .fields = fit_fields},
    {"linearized", FIELD_OBJECT, "A feature model to first order, which lqr uses.",
     .fields = fit_fields},
    {0},
};
