#include "engine/identify/radius.h"

#include "engine/core/statistics.h"

#include <math.h>

// The Tracy-Widom law of order 1 as a shifted gamma variable (Chiani, "Distribution of the largest
// eigenvalue for real Wishart and Gaussian random matrices"). Its upper tail is the heavier.
#define TRACY_WIDOM_SHAPE 46.446
#define TRACY_WIDOM_SCALE 0.186054
#define TRACY_WIDOM_SHIFT 9.84801

double radius_fixed(int targets, int regressors, int64_t dof, double confidence) {
    if (dof < targets)
        return INFINITY;
    // Past this the estimate of W is as good as exact, and the formulas start to lose digits.
    double freedom = fmin((double)dof, 1e7);
    double few = MIN(targets, regressors), many = MAX(targets, regressors);
    if (few == 0)
        return 0;
    if (few == 1)
        return freedom * stats_chi_square_ratio_quantile(confidence, many, freedom - targets + 1);
    double size = freedom + regressors - 1;
    double gamma = 2 * asin(sqrt((few - 0.5) / size)), phi = 2 * asin(sqrt((many - 0.5) / size));
    if (dof == targets) // the two angles then sum to pi, where the approximation has its pole
        return INFINITY;
    double centre = 2 * log(tan((phi + gamma) / 2));
    double spread = cbrt(16 / (pow(size * sin(phi + gamma), 2) * sin(phi) * sin(gamma)));
    double tracy_widom =
        TRACY_WIDOM_SCALE * stats_chi_square_quantile(confidence, 2 * TRACY_WIDOM_SHAPE) / 2 -
        TRACY_WIDOM_SHIFT;
    return freedom * exp(centre + spread * tracy_widom);
}

double radius_self_normalized(int targets, int regressors, double samples, double confidence) {
    return 8 * (regressors / 2.0 * log1p(samples) + targets * log(5) - log1p(-confidence));
}
