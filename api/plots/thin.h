// Thins a signal as it streams past, without losing its spikes: of each stretch of samples narrower
// than a pixel, the lowest and the highest stay, in their order. So do the two ends, and all of
// a short signal.
#pragma once

#include "api/plots/figure.h"

typedef struct Thinner Thinner;

// For a signal of that many samples.
Thinner *thin_new(const Figure *figure, int64_t samples);
void thin_add(Thinner *thinner, double x, double y);
// Once all are added: `style` with the points that are left.
Series thin_series(Thinner *thinner, Series style);
