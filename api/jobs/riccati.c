// The discrete algebraic Riccati equation itself, for any weights.
#include "engine/control/riccati.h"

#include "api/control/model.h"
#include "api/job.h"

static const Field params[] = {
    {"A", FIELD_MATRIX, "n x n.", .required = true},
    {"B", FIELD_MATRIX, "n x p. A flat array is one column.", .required = true},
    {"Q", FIELD_MATRIX, "Symmetric, n x n; it may be indefinite.", .fallback = "1"},
    {"R", FIELD_MATRIX, "Symmetric, p x p; it may be singular or indefinite.", .fallback = "1"},
    {"S", FIELD_MATRIX, "The cross weight, n x p. Zero by default."},
    {0},
};

static const Field result[] = {
    {"P", FIELD_MATRIX, "The stabilising solution of P = Q + A'PA - (A'PB + S) K."},
    {"K", FIELD_MATRIX, "(R + B'PB)^-1 (B'PA + S'). A - B K is verified to be stable."},
    {"residual", FIELD_NUMBER, "The difference of the two sides, relative to P (Frobenius norms)."},
    {"error", FIELD_NUMBER, "A rough estimate of P's relative error. Past 1e-4 the job fails."},
    {0},
};

typedef struct {
    Matrix A, B;
    Weights weights;
} Equation;

static void *prepare(Job *job, Demand *demand) {
    Equation *equation = NEW(job->cx, Equation);
    model_read_pair(job->params, &equation->A, &equation->B);
    int n = equation->A.rows, p = equation->B.cols;
    if (p == 0)
        param_fail(job->params, "B", "must have at least one column.");
    equation->weights.Q = param_weight(job->params, "Q", n, SYMMETRIC);
    equation->weights.R = param_weight(job->params, "R", p, SYMMETRIC);
    if (param_has(job->params, "S"))
        equation->weights.S = param_matrix(job->params, "S", n, p);
    *demand = (Demand){model_riccati_seconds(n, p), 400.0 * (n + p) * (n + p)};
    return equation;
}

static json_t *run(Job *job, void *prepared) {
    const Equation *equation = prepared;
    Riccati solution = riccati_solve(job->cx, equation->A, equation->B, equation->weights);
    return JSON_OF({"P", json_matrix(solution.P)}, {"K", json_matrix(solution.K)},
                   {"residual", json_double(solution.residual)},
                   {"error", json_double(solution.error)});
}

const JobType riccati_job = {
    .name = "riccati",
    .summary = "Solves a discrete algebraic Riccati equation, and verifies the answer.",
    .params = params,
    .result = result,
    .example = "{\"A\": [[1, 0.1], [0, 1]], \"B\": [0.005, 0.1], \"Q\": [1, 0], \"R\": 0.1}",
    .prepare = prepare,
    .run = run,
};
