// Signals against time, of any length.
#pragma once

#include "api/plots/views.h"

// The columns of the result's `dataset`, one above another.
void signals_draw_dataset(Figure *figure, const Plotted *plotted);
