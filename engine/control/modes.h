// The modes of a plant that a weight does not see, or the inputs do not reach.
#pragma once

#include "engine/control/model.h"

// Whether some motion on the unit circle costs nothing. No gain is then optimal: a weaker pull on
// that mode is always cheaper. False when R is singular or the weights are indefinite.
bool modes_unweighted_on_circle(Context *cx, Matrix A, Matrix B, Weights weights);
// Whether the inputs miss a mode that is outside the circle, or within rounding of it.
bool modes_unreachable_and_unstable(Context *cx, Matrix A, Matrix B);
