// Trajectory optimisation under input limits, for x[t+1] = coefficients phi(x, u).
//
// Features may jump, so a population search comes first: it needs no slope to find a region. Then
// projected gradient steps, by the adjoint equation, polish the best sequence.
#pragma once

#include "engine/core/random.h"
#include "engine/identify/features.h"

// A box, or else the ball of that radius about zero.
typedef struct {
    Limits box;
    double radius;
} InputSet;

typedef struct {
    FeatureMap features; // of [x; u]
    bool increment;      // the features give x[t+1] - x[t]
    InputSet inputs;
    Limits states; // plans stay within them if they can; may be absent
} FeatureSystem;

// With `target` absent, maximise the sum of |measure phi|^2 over the steps. With it, minimise the
// sum of |measure phi - target|^2.
typedef struct {
    const FeatureSystem *system;
    Matrix coefficients, start;
    Matrix measure, target;
} PlanningProblem;

// Uniform in a box, or on the surface of a ball.
void planner_random_input(const FeatureSystem *system, Random *random, double *input);
// Overwrites `inputs`, a row for each step, with the best sequence found, and returns its score.
// That is negative for a sequence that leaves the state limits.
double planner_search(Context *cx, const PlanningProblem *problem, Random *random, int generations,
                      Matrix inputs);
// Improves `inputs` locally, and returns their score.
double planner_polish(Context *cx, const PlanningProblem *problem, Matrix inputs);
// The state after each step, a row each.
Matrix planner_predict(Context *cx, const PlanningProblem *problem, Matrix inputs);
