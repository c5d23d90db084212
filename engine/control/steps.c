// Follows the distance from the final state, which only decays, so a stride is a power of A.
#include "engine/control/steps.h"

#include "engine/core/linalg.h"

#include <math.h>

enum { DENSE_SAMPLES = 200, SAMPLES_PER_STRIDE = 24, MAX_SAMPLES = 600, LEAST_STEPS = 20 };

static const double SETTLED = 0.02;

static bool stride_doubles_at(int sample) {
    return sample >= DENSE_SAMPLES && (sample - DENSE_SAMPLES) % SAMPLES_PER_STRIDE == 0;
}

StepResponses steps_respond(Context *cx, StateSpace system, double spectral_radius) {
    int n = system.A.rows, inputs = system.B.cols, outputs = system.C.rows;
    double duration = LEAST_STEPS + n + log(1e-4) / log(spectral_radius), stride = 1;
    StepResponses steps = {1, NEW_ARRAY(cx, double, MAX_SAMPLES), NEW_ARRAY(cx, Matrix, inputs)};
    for (; steps.samples < MAX_SAMPLES && steps.times[steps.samples - 1] < duration;
         steps.samples++) {
        stride *= stride_doubles_at(steps.samples) ? 2 : 1;
        steps.times[steps.samples] = steps.times[steps.samples - 1] + stride;
    }
    for (int j = 0; j < inputs; j++)
        steps.responses[j] = mat_uninitialized(cx, outputs, steps.samples);

    Matrix remaining = linalg_solve(cx, mat_sub(cx, mat_identity(cx, n), system.A), system.B);
    Matrix leap = mat_copy(cx, system.A), whole = mat_mul(cx, system.C, remaining);
    steps.final = mat_add(cx, whole, system.D);
    for (int k = 0; k < steps.samples; k++) {
        context_poll(cx);
        ArenaMark mark = arena_mark(cx);
        Matrix to_come = mat_mul(cx, system.C, remaining);
        for (int i = 0; i < outputs; i++)
            for (int j = 0; j < inputs; j++)
                AT(steps.responses[j], i, k) =
                    AT(whole, i, j) - AT(to_come, i, j) + AT(system.D, i, j);
        if (stride_doubles_at(k + 1))
            mat_assign(leap, mat_mul(cx, leap, leap));
        mat_assign(remaining, mat_mul(cx, leap, remaining));
        arena_release(cx, mark);
    }
    return steps;
}

double steps_settling_time(const StepResponses *steps, int input, int outputs) {
    Matrix response = steps->responses[input];
    int settled = 0;
    for (int i = 0; i < outputs; i++) {
        double band = SETTLED * mat_max_abs(mat_rows(response, i, 1));
        for (int k = settled; k < steps->samples; k++)
            if (fabs(AT(response, i, k) - AT(steps->final, i, input)) > band)
                settled = k + 1;
    }
    return settled < steps->samples ? steps->times[settled] : NAN;
}
