// The spread over repeated runs, as {p10, median, p90, mean}: of a whole curve, or of one point.
#pragma once

#include "api/fields.h"
#include "engine/core/statistics.h"

// Each member is an array, with an entry per point.
extern const Field band_fields[];
json_t *band_json(Band band);

// Each member is a number. `samples` has a row per run.
extern const Field band_point_fields[];
json_t *band_point_json(Context *cx, Matrix samples, int column);
