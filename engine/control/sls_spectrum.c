// Transforms of whole blocks at once, and the singular values of each block.
#include "engine/control/sls_spectrum.h"

#include "engine/control/singular.h"
#include "engine/core/linalg.h"
#include "engine/core/vectorize.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { MAX_REFINEMENTS = 4096 };

static size_t block_size(Spectrum spectrum) {
    return (size_t)spectrum.rows * spectrum.cols;
}

static double complex *block_at(Spectrum spectrum, int k) {
    return spectrum.values + k * block_size(spectrum);
}

Spectrum sls_spectrum_new(Context *cx, int points, int rows, int cols) {
    Spectrum spectrum = {points, rows, cols};
    spectrum.values = arena_alloc(cx, sls_spectrum_blocks(spectrum) * block_size(spectrum),
                                  sizeof(double complex));
    return spectrum;
}

// Transforms

static int bit_reversed(int index, int points) {
    int reversed = 0;
    for (int bit = 1; bit < points; bit *= 2, index /= 2)
        reversed = 2 * reversed + index % 2;
    return reversed;
}

// A radix-2 transform down the columns, whose rows come in bit-reversed order.
VECTORIZED static void transform(Matrix real, Matrix imaginary) {
    for (int half = 1; half < real.rows; half *= 2) {
        for (int offset = 0; offset < half; offset++) {
            double c = cos(M_PI * offset / half), s = -sin(M_PI * offset / half);
            for (int k = offset; k < real.rows; k += 2 * half) {
                double *restrict ar = mat_row(real, k), *restrict ai = mat_row(imaginary, k);
                double *restrict br = mat_row(real, k + half);
                double *restrict bi = mat_row(imaginary, k + half);
                for (int j = 0; j < real.cols; j++) {
                    double tr = c * br[j] - s * bi[j], ti = c * bi[j] + s * br[j];
                    br[j] = ar[j] - tr;
                    bi[j] = ai[j] - ti;
                    ar[j] += tr;
                    ai[j] += ti;
                }
            }
        }
    }
}

// Writes the first `blocks` values of the grid that is turned by the angle `shift`.
static void evaluate(Context *cx, Spectrum spectrum, int blocks, Matrix taps, double shift) {
    ArenaMark mark = arena_mark(cx);
    Matrix real = mat_zeros(cx, spectrum.points, taps.cols);
    Matrix imaginary = mat_zeros(cx, spectrum.points, taps.cols);
    for (int k = 0; k < taps.rows; k++) {
        int row = bit_reversed(k, spectrum.points);
        mat_axpy(mat_rows(real, row, 1), cos(k * shift), mat_rows(taps, k, 1));
        mat_axpy(mat_rows(imaginary, row, 1), -sin(k * shift), mat_rows(taps, k, 1));
    }
    transform(real, imaginary);
    for (size_t i = 0; i < (size_t)blocks * taps.cols; i++)
        spectrum.values[i] = real.data[i] + imaginary.data[i] * _Complex_I;
    arena_release(cx, mark);
}

void sls_spectrum_from_taps(Context *cx, Spectrum spectrum, Matrix taps) {
    evaluate(cx, spectrum, sls_spectrum_blocks(spectrum), taps, 0);
}

// The taps are real, so they are the real part of the transform of the conjugate values.
void sls_spectrum_to_taps(Context *cx, Matrix taps, Spectrum spectrum) {
    ArenaMark mark = arena_mark(cx);
    Matrix real = mat_zeros(cx, spectrum.points, taps.cols);
    Matrix imaginary = mat_zeros(cx, spectrum.points, taps.cols);
    for (int k = 0; k < sls_spectrum_blocks(spectrum); k++) {
        int row = bit_reversed(k, spectrum.points);
        double weight = sls_spectrum_weight(spectrum, k);
        const double complex *block = block_at(spectrum, k);
        for (int j = 0; j < taps.cols; j++) {
            AT(real, row, j) = weight * creal(block[j]);
            AT(imaginary, row, j) = -weight * cimag(block[j]);
        }
    }
    transform(real, imaginary);
    mat_assign(taps, mat_rows(real, 0, taps.rows));
    arena_release(cx, mark);
}

// Singular values

double sls_spectrum_peak(Context *cx, Spectrum spectrum, double floor) {
    ArenaMark mark = arena_mark(cx);
    linalg_require_finite(cx, sls_spectrum_entries(spectrum));
    Singular space = singular_new(cx, spectrum.cols);
    double *values = NEW_ARRAY(cx, double, spectrum.cols), peak = floor;
    for (int k = 0; k < sls_spectrum_blocks(spectrum); k++) {
        if (singular_reaches(&space, block_at(spectrum, k), spectrum.rows, peak)) {
            singular_values(cx, &space, false, values);
            peak = fmax(peak, values[spectrum.cols - 1]);
        }
    }
    arena_release(cx, mark);
    context_poll(cx);
    return peak;
}

// For unit u and v, the real part of u^H G v e^(j w d) is a real trigonometric polynomial of degree
// d = (taps - 1) / 2 in the angle w. Within h of its maximum M it is at least M cos(d h) (Bernstein
// and Szego), so samples at spacing 2h bound the whole response.
double sls_response_bound(Context *cx, Matrix taps, int rows, int cols, double slack) {
    int points = 4;
    while (points < 2 * taps.rows)
        points *= 2;
    double reach = M_PI * (taps.rows - 1) / 2 / points, peak = 0;
    int shifts = (int)fmin(floor(reach / acos(1 / (1 + slack))) + 1, MAX_REFINEMENTS);

    ArenaMark mark = arena_mark(cx);
    Spectrum spectrum = sls_spectrum_new(cx, points, rows, cols);
    for (int shift = 0; shift < shifts; shift++) {
        evaluate(cx, spectrum, sls_spectrum_blocks(spectrum), taps,
                 2 * M_PI * shift / shifts / points);
        peak = sls_spectrum_peak(cx, spectrum, peak);
    }
    arena_release(cx, mark);
    return peak / cos(reach / shifts) * (1 + 1e-11); // the last factor covers rounding
}

SingularPairs sls_spectrum_decompose(Context *cx, Spectrum spectrum, double floor) {
    int n = spectrum.cols, blocks = sls_spectrum_blocks(spectrum);
    SingularPairs pairs = {mat_zeros(cx, blocks, n),
                           arena_reserve(cx, (size_t)blocks * n * n, sizeof(double complex))};
    Singular space = singular_new(cx, n);
    for (int k = 0; k < blocks; k++) {
        if (singular_reaches(&space, block_at(spectrum, k), spectrum.rows, floor)) {
            singular_values(cx, &space, true, mat_row(pairs.values, k));
            memcpy(pairs.vectors + (size_t)k * n * n, space.gram, sizeof(double complex) * n * n);
        }
    }
    return pairs;
}

void sls_spectrum_excess(Context *cx, Spectrum excess, Spectrum spectrum, SingularPairs pairs,
                         double level) {
    int n = spectrum.cols, rows = spectrum.rows;
    double complex *parts = NEW_ARRAY(cx, double complex, block_size(spectrum)), one = 1, zero = 0;
    mat_fill(sls_spectrum_entries(excess), 0);
    for (int k = 0; k < sls_spectrum_blocks(spectrum); k++) {
        const double *values = mat_row(pairs.values, k);
        int first = n;
        while (first > 0 && values[first - 1] > level)
            first--;
        int count = n - first;
        if (count == 0)
            continue;
        const double complex *vectors = pairs.vectors + ((size_t)k * n + first) * n;
        cblas_zgemm(CblasColMajor, CblasConjTrans, CblasNoTrans, count, rows, n, &one, vectors, n,
                    block_at(spectrum, k), n, &zero, parts, count);
        for (int i = 0; i < count; i++)
            cblas_zdscal(rows, 1 - level / values[first + i], parts + i, count);
        cblas_zgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, rows, count, &one, vectors, n,
                    parts, count, &zero, block_at(excess, k), n);
    }
}
