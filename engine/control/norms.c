// The frequency response by Hessenberg elimination, and the H-infinity norm by level sets.
#include "engine/control/norms.h"

#include "engine/control/singular.h"
#include "engine/core/linalg.h"
#include "engine/core/statistics.h"

#include <cblas.h>
#include <float.h>
#include <lapacke.h>
#include <math.h>

enum { MAX_LEVELS = 60, POLES_TRIED = 6, MAX_CLIMB_STEPS = 60 };

#define LEVEL_MARGIN 9e-7 // how far above the best gain a level is set

struct FrequencyResponse {
    StateSpace system; // balanced, with an upper Hessenberg A
    double complex *C; // the system's, for the complex product

    // Scratch.
    double complex *table; // [zI - A, B]
    double complex *G;
    double *gains;
    Singular singular;
};

// Frequency response

static StateSpace hessenberg_form(Context *cx, StateSpace system) {
    int n = system.A.rows, low = 0, high = 0;
    Matrix A = mat_copy(cx, system.A), B = mat_copy(cx, system.B), C = mat_copy(cx, system.C);
    double *scale = NEW_ARRAY(cx, double, n), *reflectors = NEW_ARRAY(cx, double, n);
    linalg_require_finite(cx, A);
    int info = LAPACKE_dgebal(LAPACK_ROW_MAJOR, 'S', n, A.data, n, &low, &high, scale);
    info |= LAPACKE_dgehrd(LAPACK_ROW_MAJOR, n, 1, n, A.data, n, reflectors);
    Matrix basis = mat_copy(cx, A);
    info |= LAPACKE_dorghr(LAPACK_ROW_MAJOR, n, 1, n, basis.data, n, reflectors);
    if (info != 0)
        fail(cx, ERROR_NUMERICAL, "The system could not be brought to Hessenberg form.");

    mat_rescale(C, NULL, scale);
    for (int i = 0; i < n; i++) {
        scale[i] = 1 / scale[i];
        for (int j = 0; j + 1 < i; j++)
            AT(A, i, j) = 0;
    }
    mat_rescale(B, scale, NULL);
    return (StateSpace){A, mat_mul_tn(cx, basis, B), mat_mul(cx, C, basis), system.D};
}

FrequencyResponse *norms_prepare_response(Context *cx, StateSpace system) {
    int n = system.A.rows;
    FrequencyResponse *response = NEW(cx, FrequencyResponse);
    response->system = n > 0 ? hessenberg_form(cx, system) : system;
    response->table = NEW_ARRAY(cx, double complex, (size_t)n *(n + system.D.cols));
    response->G = NEW_ARRAY(cx, double complex, mat_size(system.D));
    response->gains = NEW_ARRAY(cx, double, system.D.cols);
    response->singular = singular_new(cx, system.D.cols);
    response->C = NEW_ARRAY(cx, double complex, mat_size(system.C));
    for (size_t i = 0; i < mat_size(system.C); i++)
        response->C[i] = response->system.C.data[i];
    return response;
}

// Makes the Hessenberg table triangular, with partial pivoting. False if it is singular.
static bool eliminate(double complex *table, int n, int width) {
    for (int i = 0; i < n; i++) {
        double complex *row = table + (size_t)i * width + i, *next = row + width;
        if (i + 1 < n && cblas_dzasum(1, next, 1) > cblas_dzasum(1, row, 1))
            cblas_zswap(width - i, row, 1, next, 1);
        if (*row == 0)
            return false;
        if (i + 1 < n) {
            double complex factor = -*next / *row;
            cblas_zaxpy(width - i - 1, &factor, row + 1, 1, next + 1, 1);
        }
    }
    return true;
}

bool norms_response_at(FrequencyResponse *response, double angle, double complex *G) {
    StateSpace system = response->system;
    int n = system.A.rows, outputs = system.D.rows, inputs = system.D.cols, width = n + inputs;
    for (size_t i = 0; i < mat_size(system.D); i++)
        G[i] = system.D.data[i];
    if (n == 0 || mat_size(system.D) == 0)
        return true;

    double complex *table = response->table, z = cos(angle) + sin(angle) * _Complex_I, one = 1;
    for (int i = 0; i < n; i++) {
        double complex *row = table + (size_t)i * width;
        for (int j = MAX(i - 1, 0); j < n; j++)
            row[j] = -AT(system.A, i, j);
        row[i] += z;
        for (int j = 0; j < inputs; j++)
            row[n + j] = AT(system.B, i, j);
    }
    if (!eliminate(table, n, width))
        return false;
    if (inputs == 1)
        cblas_ztrsv(CblasRowMajor, CblasUpper, CblasNoTrans, CblasNonUnit, n, table, width,
                    table + n, width);
    else
        cblas_ztrsm(CblasRowMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, n, inputs,
                    &one, table, width, table + n, width);
    cblas_zgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, outputs, inputs, n, &one, response->C, n,
                table + n, width, &one, G, inputs);
    return mat_is_finite((Matrix){outputs, 2 * inputs, (double *)G});
}

// The gain if it is above `floor`, and otherwise zero.
static double gain_above(Context *cx, FrequencyResponse *response, double angle, double floor) {
    Matrix D = response->system.D, parts = {D.rows, 2 * D.cols, (double *)response->G};
    context_poll(cx);
    if (!norms_response_at(response, angle, response->G))
        return INFINITY;
    double size = mat_max_abs(parts); // divided out, since squares could overflow
    if (size < DBL_MIN)
        return 0;
    mat_scale(parts, 1 / size);
    if (!singular_reaches(&response->singular, response->G, D.rows, floor / size))
        return 0;
    singular_values(cx, &response->singular, false, response->gains);
    return size * response->gains[D.cols - 1];
}

double norms_gain_at(Context *cx, FrequencyResponse *response, double angle) {
    return gain_above(cx, response, angle, 0);
}

// The search for the peak

typedef struct {
    double angle, gain;
} Sample;

static Sample sample_at(Context *cx, FrequencyResponse *response, double angle) {
    return (Sample){angle, norms_gain_at(cx, response, angle)};
}

// The better of the two: the sample at that angle, or `best`.
static Sample challenge(Context *cx, FrequencyResponse *response, double angle, Sample best) {
    double gain = gain_above(cx, response, angle, best.gain);
    return gain > best.gain ? (Sample){angle, gain} : best;
}

// The top of the parabola through three samples, or a golden section of the wider side.
static double next_probe(Sample left, Sample top, Sample right, bool interpolate) {
    double below = top.angle - left.angle, above = right.angle - top.angle;
    double rise = (top.gain - left.gain) * above, fall = (top.gain - right.gain) * below;
    double step = 0.5 * (rise * above - fall * below) / (rise + fall);
    if (interpolate && step > -below && step < above && step != 0)
        return top.angle + step;
    return top.angle + (above > below ? 0.382 * above : -0.382 * below);
}

// A local maximum between two angles, starting from a sample between them.
static Sample climb(Context *cx, FrequencyResponse *response, double from, Sample top, double to) {
    Sample left = sample_at(cx, response, from), right = sample_at(cx, response, to);
    if (left.gain > top.gain || right.gain > top.gain)
        return left.gain > right.gain ? left : right;
    for (int step = 0; step < MAX_CLIMB_STEPS; step++) {
        Sample probe = sample_at(cx, response, next_probe(left, top, right, step % 5 != 4));
        bool level = fabs(probe.gain - top.gain) <= LEVEL_MARGIN / 50 * top.gain;
        bool beyond = probe.angle > top.angle;
        if (probe.gain > top.gain) {
            *(beyond ? &left : &right) = top;
            top = probe;
        } else {
            *(beyond ? &right : &left) = probe;
        }
        if (level)
            break;
    }
    return top;
}

// Tries the angles of the most resonant poles. It only saves level sets: any guess is safe.
static Sample guess_peak(Context *cx, FrequencyResponse *response, Eigen poles, Sample best) {
    int n = response->system.A.rows;
    double *moduli = NEW_ARRAY(cx, double, n), width = 0;
    for (int i = 0; i < n; i++)
        moduli[i] = poles.imaginary[i] > 0 ? hypot(poles.real[i], poles.imaginary[i]) : 0;
    for (int tried = 0; tried < POLES_TRIED; tried++) {
        size_t i = cblas_idamax(n, moduli, 1);
        if (moduli[i] == 0)
            break;
        Sample sample = challenge(cx, response, atan2(poles.imaginary[i], poles.real[i]), best);
        if (sample.gain > best.gain) {
            best = sample;
            width = 1 - moduli[i];
        }
        moduli[i] = 0;
    }
    if (width == 0)
        return best;
    return climb(cx, response, MAX(best.angle - width, 0), best, MIN(best.angle + width, M_PI));
}

// Level sets

// The continuous system G(side (1 + s) / (1 - s)), which has the same gains.
static StateSpace bilinear_image(Context *cx, StateSpace system, double side) {
    Matrix shifted = mat_scaled(cx, side, system.A);
    mat_add_identity(shifted, 1);
    Matrix E = linalg_inverse(cx, shifted);
    StateSpace image = {mat_scaled(cx, -2, E), mat_mul(cx, E, system.B), mat_mul(cx, system.C, E),
                        mat_copy(cx, system.D)};
    mat_add_identity(image.A, 1);
    mat_gemm(image.D, -side, system.C, PLAIN, image.B, PLAIN, 1);
    mat_scale(image.B, 2 * side);
    return image;
}

// The map sends z = -side to infinity. That end should be far from the poles, and from the peak.
static double safer_side(Eigen poles, int n, const Sample ends[2], double peak) {
    double room[2];
    for (int end = 0; end < 2; end++) {
        double distance = 1;
        for (int i = 0; i < n; i++)
            distance = fmin(distance, hypot(poles.real[i] - (end ? -1 : 1), poles.imaginary[i]));
        room[end] = distance * (peak * (1 + LEVEL_MARGIN) - ends[end].gain);
    }
    return room[1] >= room[0] ? 1 : -1;
}

// Its imaginary eigenvalues are the frequencies at which a singular value equals the level.
static Matrix hamiltonian(Context *cx, StateSpace image, double level) {
    int n = image.A.rows;
    double balance = sqrt(mat_norm(image.C) / mat_norm(image.B));
    Matrix B = mat_scaled(cx, balance / sqrt(level), image.B);
    Matrix C = mat_scaled(cx, 1 / balance / sqrt(level), image.C);
    Matrix D = mat_scaled(cx, 1 / level, image.D), slack = mat_identity(cx, D.cols);
    mat_gemm(slack, -1, D, TRANSPOSED, D, PLAIN, 1);
    Matrix DC = mat_mul_tn(cx, D, C), feedback = linalg_solve(cx, slack, DC);
    Matrix F = mat_add(cx, image.A, mat_mul(cx, B, feedback));
    Matrix weight = mat_add(cx, mat_mul_tn(cx, C, C), mat_mul_tn(cx, DC, feedback));

    Matrix H = mat_uninitialized(cx, 2 * n, 2 * n);
    mat_set_block(H, 0, 0, F);
    mat_set_block(H, 0, n, mat_mul(cx, B, linalg_solve(cx, slack, mat_transpose(cx, B))));
    mat_set_block(H, n, 0, mat_scaled(cx, -1, weight));
    mat_set_block(H, n, n, mat_scaled(cx, -1, mat_transpose(cx, F)));
    return H;
}

// Sorted angles, 0 and pi among them, that include every crossing of the level. Rounding moves a
// crossing off the imaginary axis, so all eigenvalues anywhere near it count.
static int possible_crossings(Context *cx, Matrix H, double side, double *angles) {
    Eigen eigen = linalg_eigenvalues(cx, H);
    double blur = 1e-7 * mat_max_abs(H);
    int count = 0;
    angles[count++] = 0;
    angles[count++] = M_PI;
    for (int i = 0; i < H.rows; i++) {
        double frequency = eigen.imaginary[i];
        if (frequency > 0 && fabs(eigen.real[i]) <= 0.05 * frequency + blur)
            angles[count++] = side > 0 ? 2 * atan(frequency) : 2 * atan(1 / frequency);
    }
    stats_sort(angles, count);
    return count;
}

// Between two crossings the gain stays on one side of the level, so one sample decides.
static Sample highest_between(Context *cx, FrequencyResponse *response, const double *angles,
                              int count, Sample best) {
    double known = best.gain * (1 + LEVEL_MARGIN / 4);
    int around = 0;
    for (int i = 0; i + 1 < count; i++) {
        Sample sample = challenge(cx, response, (angles[i] + angles[i + 1]) / 2, best);
        if (sample.gain > best.gain) {
            best = sample;
            around = i;
        }
    }
    return best.gain <= known ? best
                              : climb(cx, response, angles[around], best, angles[around + 1]);
}

static HInfinity peak_of_stable(Context *cx, FrequencyResponse *response, Eigen poles) {
    StateSpace system = response->system;
    int n = system.A.rows;
    Sample ends[2] = {sample_at(cx, response, 0), sample_at(cx, response, M_PI)};
    Sample best = challenge(cx, response, 1, ends[ends[1].gain > ends[0].gain]);
    best = guess_peak(cx, response, poles, best);
    double side = safer_side(poles, n, ends, best.gain);
    StateSpace image = bilinear_image(cx, system, side);
    double rounding = DBL_EPSILON * mat_norm(system.B) * mat_norm(system.C);
    double *angles = NEW_ARRAY(cx, double, n + 2);

    for (int round = 0; round < MAX_LEVELS && isfinite(best.gain); round++) {
        double level = best.gain * (1 + LEVEL_MARGIN) + rounding;
        ArenaMark mark = arena_mark(cx);
        int count = possible_crossings(cx, hamiltonian(cx, image, level), side, angles);
        arena_release(cx, mark);
        Sample found = highest_between(cx, response, angles, count, best);
        if (found.gain < (best.gain + level) / 2)
            return (HInfinity){level, found.gain, found.angle};
        best = found;
    }
    return (HInfinity){INFINITY, best.gain, best.angle};
}

HInfinity norms_h_infinity(Context *cx, StateSpace system) {
    int n = system.A.rows;
    ArenaMark mark = arena_mark(cx);
    if (system.D.cols > system.D.rows) // the transpose has the same norm, and takes less work
        system = (StateSpace){mat_transpose(cx, system.A), mat_transpose(cx, system.C),
                              mat_transpose(cx, system.B), mat_transpose(cx, system.D)};
    FrequencyResponse *response = norms_prepare_response(cx, system);
    Eigen poles = linalg_eigenvalues(cx, response->system.A);
    double damping = 1;
    for (int i = 0; i < n; i++)
        damping = fmin(damping, 1 - hypot(poles.real[i], poles.imaginary[i]));
    bool stable = damping > 0;

    HInfinity norm = {INFINITY, INFINITY, NAN};
    if (stable && (mat_norm(system.B) == 0 || mat_norm(system.C) == 0)) {
        double gain = norms_gain_at(cx, response, 0);
        norm = (HInfinity){gain * (1 + 64 * DBL_EPSILON), gain, 0};
    } else if (stable) {
        norm = peak_of_stable(cx, response, poles);
        // Rounding moves the poles, which matters when they are very near the circle.
        norm.bound *= 1 + DBL_EPSILON * mat_dot(response->system.A, response->system.A) / damping;
    }
    arena_release(cx, mark);
    return norm;
}
