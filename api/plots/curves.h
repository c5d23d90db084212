// A result's `curve`: an object whose first member is the x axis, and each other an array, a band
// of percentiles, or a list of those.
#pragma once

#include "api/plots/views.h"

// A panel against the curve's x axis.
Panel *curves_panel(Figure *figure, const json_t *curve, const char *label);
// Adds one array or band, in the colour and with the label of `style`.
void curves_add(Figure *figure, Panel *panel, const json_t *curve, const json_t *values,
                Series style);
// Once a panel has its series: makes an axis logarithmic where that shows them better.
void curves_choose_scales(Panel *panel);
