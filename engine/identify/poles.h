// Moving some poles of a matrix while its other poles stay.
#pragma once

#include "engine/core/matrix.h"

// Poles within `distance` of the real `pole` go to it, as modes that do not feed one another.
// Others within that of the circle through it go onto the circle.
Matrix poles_gather(Context *cx, Matrix A, double pole, double distance);
// Reflects the poles outside the unit circle to their mirror images. Returns whether there were
// any.
bool poles_reflect(Context *cx, Matrix *A);
