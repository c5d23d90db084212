// Each frequency has one complex amplitude for each input. They climb a smooth stand-in for the
// least eigenvalue, (sum of eigenvalue^-q)^(-1/q), along the sphere of constant power, as q grows.
#include "engine/identify/multisine.h"

#include "engine/control/lyapunov.h"
#include "engine/control/norms.h"
#include "engine/core/linalg.h"

#include <math.h>

enum { STEPS_PER_SHARPNESS = 50, SHARPEST = 256 };

typedef struct {
    int k, p, frequencies;
    double complex *responses; // from e to [x; u]: k x p for each frequency
    Matrix noise;              // the covariance that needs no input
} Responses;

typedef struct {
    double complex *amplitudes; // their squares sum to p
    Matrix parts;               // for each frequency, the real and the imaginary part of [x; u]
    Matrix covariance;
    SymmetricEigen eigen;
} Spectrum;

static Spectrum evaluate(Context *cx, const Responses *plant, double complex *amplitudes) {
    int count = plant->frequencies * plant->p;
    Matrix flat = {1, 2 * count, (double *)amplitudes};
    mat_scale(flat, sqrt(plant->p) / mat_norm(flat));
    Spectrum spectrum = {amplitudes, mat_zeros(cx, 2 * plant->frequencies, plant->k),
                         mat_copy(cx, plant->noise)};
    const double complex *response = plant->responses;
    for (int f = 0; f < plant->frequencies; f++)
        for (int i = 0; i < plant->k; i++) {
            double complex sum = 0;
            for (int j = 0; j < plant->p; j++)
                sum += *response++ * amplitudes[f * plant->p + j];
            AT(spectrum.parts, 2 * f, i) = creal(sum);
            AT(spectrum.parts, 2 * f + 1, i) = cimag(sum);
        }
    mat_gemm(spectrum.covariance, 1, spectrum.parts, TRANSPOSED, spectrum.parts, PLAIN, 1);
    spectrum.eigen = linalg_symmetric_eigen(cx, spectrum.covariance);
    return spectrum;
}

static double soft_least(const Responses *plant, const Spectrum *spectrum, int sharpness) {
    const double *values = spectrum->eigen.values;
    double sum = 0;
    for (int i = 0; i < plant->k; i++)
        sum += pow(values[0] / values[i], sharpness);
    return values[0] * pow(sum, -1.0 / sharpness);
}

// The amplitudes, plus `step` times the gradient scaled to their own size.
static double complex *climb(Context *cx, const Responses *plant, const Spectrum *spectrum,
                             int sharpness, double step) {
    double *weights = NEW_ARRAY(cx, double, plant->k);
    for (int i = 0; i < plant->k; i++)
        weights[i] = pow(spectrum->eigen.values[0] / spectrum->eigen.values[i], sharpness + 1);
    Matrix along = mat_mul(cx, spectrum->parts, spectrum->eigen.vectors);
    mat_rescale(along, NULL, weights);
    Matrix pull = mat_mul_nt(cx, along, spectrum->eigen.vectors);

    int count = plant->frequencies * plant->p;
    double complex *moved = NEW_ARRAY(cx, double complex, count);
    const double complex *response = plant->responses;
    for (int f = 0; f < plant->frequencies; f++)
        for (int i = 0; i < plant->k; i++)
            for (int j = 0; j < plant->p; j++)
                moved[f * plant->p + j] +=
                    conj(*response++) * (AT(pull, 2 * f, i) + _Complex_I * AT(pull, 2 * f + 1, i));
    double norm = mat_norm((Matrix){1, 2 * count, (double *)moved});
    for (int i = 0; i < count; i++)
        moved[i] =
            spectrum->amplitudes[i] + (norm > 0 ? step * sqrt(plant->p) / norm : 0) * moved[i];
    return moved;
}

// From a flat spectrum in which the inputs take turns, which acts as white noise does.
static Spectrum optimize(Context *cx, const Responses *plant) {
    int count = plant->frequencies * plant->p;
    double complex *amplitudes = NEW_ARRAY(cx, double complex, count);
    for (int f = 0; f < plant->frequencies; f++)
        amplitudes[f * plant->p + f % plant->p] = 1;
    for (int sharpness = 4; sharpness <= SHARPEST; sharpness *= 4) {
        double step = 1;
        for (int i = 0; i < STEPS_PER_SHARPNESS; i++) {
            context_poll(cx);
            ArenaMark mark = arena_mark(cx);
            Spectrum now = evaluate(cx, plant, amplitudes);
            Spectrum next = now.eigen.values[0] > 0
                                ? evaluate(cx, plant, climb(cx, plant, &now, sharpness, step))
                                : now;
            bool better = soft_least(plant, &next, sharpness) > soft_least(plant, &now, sharpness);
            for (int j = 0; j < count && better; j++)
                amplitudes[j] = next.amplitudes[j];
            step = better ? fmin(2 * step, 4) : step / 4;
            arena_release(cx, mark);
        }
    }
    return evaluate(cx, plant, amplitudes);
}

// With the phases of Schroeder, "Synthesis of low-peak-factor signals", which spread out the peaks.
static void synthesize(Context *cx, const Responses *plant, const double complex *amplitudes,
                       int period, Multisine *out) {
    out->signal = mat_zeros(cx, period, plant->p);
    out->amplitudes = mat_zeros(cx, plant->p, plant->frequencies);
    double complex *circle = NEW_ARRAY(cx, double complex, period);
    for (int t = 0; t < period; t++)
        circle[t] = cexp(_Complex_I * 2 * M_PI * t / period);
    double phase = 0, power_so_far = 0;
    for (int f = 0; f < plant->frequencies; f++, amplitudes += plant->p) {
        context_poll(cx);
        phase -= 2 * M_PI * power_so_far;
        for (int j = 0; j < plant->p; j++) {
            double complex wave = M_SQRT2 * amplitudes[j] * cexp(_Complex_I * phase);
            AT(out->amplitudes, j, f) = cabs(wave);
            power_so_far += pow(cabs(amplitudes[j]), 2) / plant->p;
            for (int t = 0; t < period; t++)
                AT(out->signal, t, j) += creal(wave * circle[(f + 1) * t % period]);
        }
    }
}

int multisine_default_period(Context *cx, const Setup *setup) {
    double radius = linalg_spectral_radius(cx, model_closed_loop(cx, setup->A, setup->B, setup->K));
    int period = 128, regressors = setup->A.rows + setup->B.cols;
    while (period < MAX_MULTISINE_PERIOD / 4 &&
           (period * (1 - radius) < 4 * M_PI || period < 8 * regressors))
        period *= 2;
    return period;
}

bool multisine_design(Context *cx, const Setup *setup, int period, Multisine *multisine) {
    int n = setup->A.rows, p = setup->B.cols, k = n + p;
    Matrix loop = model_closed_loop(cx, setup->A, setup->B, setup->K);
    if (p == 0 || !lyapunov_is_stable(cx, loop))
        return false;
    Setup endless = *setup;
    endless.run_length = 0;
    Gramians white = plan_gramians(cx, &endless, MAX_PLAN_SAMPLES);
    Responses plant = {k, p, (period - 1) / 2, .noise = white.noise};
    plant.responses = NEW_ARRAY(cx, double complex, plant.frequencies *k *p);
    Matrix mixing = plan_mixing(cx, setup), B = mat_copy(cx, setup->B);
    mat_rescale(B, NULL, setup->input_std.data);
    FrequencyResponse *response =
        norms_prepare_response(cx, (StateSpace){loop, B, mat_block(cx, mixing, 0, 0, k, n),
                                                mat_block(cx, mixing, 0, n, k, p)});
    for (int f = 0; f < plant.frequencies; f++) {
        context_poll(cx);
        norms_response_at(response, 2 * M_PI * (f + 1) / period, plant.responses + f * k * p);
    }
    Spectrum best = optimize(cx, &plant);
    *multisine = (Multisine){.steady = best.covariance,
                             .least = best.eigen.values[0],
                             .least_under_white = linalg_symmetric_eigenvalues(
                                 cx, mat_add(cx, white.input, white.noise))[0]};
    synthesize(cx, &plant, best.amplitudes, period, multisine);
    return true;
}
