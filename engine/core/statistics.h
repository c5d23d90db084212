// Sample quantiles and the distributions that confidence statements need.
#pragma once

#include "engine/core/matrix.h"

// Sorts ascending, with NaN last.
void stats_sort(double *values, size_t count);
// Sorts `values` in place, and interpolates linearly, as NumPy does. NaN for an empty sample.
double stats_quantile(double *values, size_t count, double probability);

// A curve's spread over trials: one entry per point.
typedef struct {
    int points;
    double *p10, *median, *p90, *mean;
} Band;

// `samples` has a row per trial and a column per point.
Band stats_band(Context *cx, Matrix samples);

// P(X > x), accurate far into the tail.
double stats_chi_square_tail(double x, double dof);
double stats_chi_square_quantile(double probability, double dof);
// Of the ratio of two independent chi-squares, with these degrees of freedom.
double stats_chi_square_ratio_quantile(double probability, double above, double below);
double stats_normal_quantile(double probability);
