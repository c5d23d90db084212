#include "engine/core/statistics.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static int ascending(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    if (isnan(a) || isnan(b))
        return !isnan(b) - !isnan(a);
    return (a > b) - (a < b);
}

void stats_sort(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
}

static double quantile_of_sorted(const double *sorted, size_t count, double probability) {
    if (count == 0)
        return NAN;
    double position = probability * (double)(count - 1);
    size_t below = (size_t)position;
    double weight = position - (double)below;
    if (weight == 0 || isinf(sorted[below]))
        return sorted[below];
    return sorted[below] + weight * (sorted[below + 1] - sorted[below]);
}

double stats_quantile(double *values, size_t count, double probability) {
    stats_sort(values, count);
    return quantile_of_sorted(values, count, probability);
}

Band stats_band(Context *cx, Matrix samples) {
    int points = samples.cols;
    size_t trials = (size_t)samples.rows;
    Band band = {points, NEW_ARRAY(cx, double, points), NEW_ARRAY(cx, double, points),
                 NEW_ARRAY(cx, double, points), NEW_ARRAY(cx, double, points)};
    ArenaMark mark = arena_mark(cx);
    Matrix by_point = mat_transpose(cx, samples);
    for (int point = 0; point < points; point++) {
        double *values = mat_row(by_point, point), sum = 0;
        for (size_t trial = 0; trial < trials; trial++)
            sum += values[trial];
        band.mean[point] = sum / (double)trials;
        band.p10[point] = stats_quantile(values, trials, 0.1);
        band.median[point] = quantile_of_sorted(values, trials, 0.5);
        band.p90[point] = quantile_of_sorted(values, trials, 0.9);
    }
    arena_release(cx, mark);
    return band;
}

static double log_gamma(double x) {
    int sign;
    return lgamma_r(x, &sign);
}

// x^a e^-x / Gamma(a), which is x times the density of the gamma distribution.
static double gamma_kernel(double a, double x) {
    return exp(a * log(x) - x - log_gamma(a));
}

typedef struct {
    double lower, upper;
} Tails;

// The regularised incomplete gamma functions: the power series below the mode, and above it the
// continued fraction by Lentz's method. Each gives the smaller tail to full relative accuracy.
static Tails gamma_tails(double a, double x) {
    if (x <= 0 || isinf(x))
        return (Tails){x > 0, x <= 0};
    if (x < a + 1) {
        double term = 1 / a, sum = term;
        for (int k = 1; term > DBL_EPSILON * sum; k++)
            sum += term *= x / (a + k);
        double lower = sum * gamma_kernel(a, x);
        return (Tails){lower, 1 - lower};
    }
    double b = x + 1 - a, c = INFINITY, d = 1 / b, fraction = d, change = 0;
    for (int k = 1; fabs(change - 1) > 4 * DBL_EPSILON && k < 1000000; k++) {
        double numerator = -k * (k - a);
        b += 2;
        d = 1 / (b + numerator * d);
        c = b + numerator / c;
        fraction *= change = c * d;
    }
    double upper = fraction * gamma_kernel(a, x);
    return (Tails){1 - upper, upper};
}

double stats_chi_square_tail(double x, double dof) {
    return gamma_tails(dof / 2, x / 2).upper;
}

// Newton's method on the log of the smaller tail against log x. That is concave, so it converges
// from any start; Wilson and Hilferty's cube is a close one.
double stats_chi_square_quantile(double probability, double dof) {
    if (probability <= 0 || probability >= 1)
        return probability <= 0 ? 0 : INFINITY;
    double a = dof / 2, spread = 1 / (9 * a);
    double x =
        a * pow(fmax(1 - spread + stats_normal_quantile(probability) * sqrt(spread), 0.1), 3);
    bool low = probability < 0.5;
    for (int iteration = 0; iteration < 100; iteration++) {
        Tails tails = gamma_tails(a, x);
        double tail = low ? tails.lower : tails.upper;
        double step = log(tail / (low ? probability : 1 - probability)) * tail / gamma_kernel(a, x);
        x *= exp(low ? -step : step);
        if (fabs(step) < 1e-9)
            break;
    }
    return 2 * x;
}

// P(X <= x) for X ~ Beta(a, b), by Lentz's evaluation of the continued fraction.
static double beta_probability(double x, double a, double b) {
    if (x > (a + 1) / (a + b + 2))
        return 1 - beta_probability(1 - x, b, a);
    double c = 1, d = 1 / (1 - (a + b) * x / (a + 1)), fraction = d;
    for (int term = 2; term < 20000; term++) {
        double m = floor(term / 2.0);
        double step = term % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m);
        step *= x / ((a + term - 1) * (a + term));
        d = 1 / (1 + step * d);
        c = 1 + step / c;
        fraction *= c * d;
        if (term % 2 == 1 && fabs(c * d - 1) < 1e-12)
            break;
    }
    double log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
    return exp(a * log(x) + b * log1p(-x) - log_beta) * fraction / a;
}

double stats_chi_square_ratio_quantile(double probability, double above, double below) {
    double low = -40, high = 40;
    while (high - low > 1e-9) {
        double middle = (low + high) / 2;
        bool under = beta_probability(1 / (1 + exp(-middle)), above / 2, below / 2) < probability;
        *(under ? &low : &high) = middle;
    }
    return exp(high);
}

// Newton's method on the log of the tail, which is concave, from a start beyond the root.
double stats_normal_quantile(double probability) {
    if (probability <= 0 || probability >= 1)
        return probability <= 0 ? -INFINITY : INFINITY;
    double wanted = fmin(probability, 1 - probability), z = sqrt(-2 * log(2 * wanted)), step = 1;
    for (int iteration = 0; iteration < 50 && fabs(step) > 1e-10; iteration++) {
        double tail = 0.5 * erfc(z * M_SQRT1_2);
        z += step = log(tail / wanted) * tail * sqrt(2 * M_PI) * exp(z * z / 2);
    }
    return probability < 0.5 ? -z : z;
}
