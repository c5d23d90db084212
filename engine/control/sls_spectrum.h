// Finite impulse responses on a grid of frequencies: transforms, singular values and the peak.
//
// A response is a matrix whose rows are its taps, each a block flattened by rows.
#pragma once

#include "engine/core/matrix.h"

#include <complex.h>
#undef I // a common name for the identity

// The values of a response at the angles 2 pi k / points. The response is real, so those from
// k = 0 to points / 2 determine the rest.
typedef struct {
    int points;     // a power of two
    int rows, cols; // of a block, with rows >= cols
    double complex *values;
} Spectrum;

Spectrum sls_spectrum_new(Context *cx, int points, int rows, int cols);

static inline int sls_spectrum_blocks(Spectrum spectrum) {
    return spectrum.points / 2 + 1;
}

// The share of the whole grid that block k stands for.
static inline double sls_spectrum_weight(Spectrum spectrum, int k) {
    return (k == 0 || 2 * k == spectrum.points ? 1.0 : 2.0) / spectrum.points;
}

// A real view, for sums and scaling: one row per block, with real and imaginary parts in turn.
static inline Matrix sls_spectrum_entries(Spectrum spectrum) {
    return (Matrix){sls_spectrum_blocks(spectrum), 2 * spectrum.rows * spectrum.cols,
                    (double *)spectrum.values};
}

void sls_spectrum_from_taps(Context *cx, Spectrum spectrum, Matrix taps);
// The first taps.rows taps of the inverse transform.
void sls_spectrum_to_taps(Context *cx, Matrix taps, Spectrum spectrum);

// The largest singular value on the grid, or `floor` if that is larger.
double sls_spectrum_peak(Context *cx, Spectrum spectrum, double floor);
// An upper bound on the largest singular value at every angle, at most the share `slack` too high.
double sls_response_bound(Context *cx, Matrix taps, int rows, int cols, double slack);

// The singular values and right singular vectors of each block.
typedef struct {
    Matrix values; // blocks x cols, ascending
    double complex *vectors;
} SingularPairs;

// Blocks whose singular values are all below `floor` are skipped, and given zeros.
SingularPairs sls_spectrum_decompose(Context *cx, Spectrum spectrum, double floor);
// What clipping the singular values at `level` would remove.
void sls_spectrum_excess(Context *cx, Spectrum excess, Spectrum spectrum, SingularPairs pairs,
                         double level);
