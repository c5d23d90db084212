// Moving some poles of a matrix while its other poles, and the coupling between modes, stay.
#pragma once

#include "engine/core/matrix.h"

// Poles within `distance` of 1 go to 1, and others within it of the unit circle go onto the circle.
Matrix poles_onto_circle(Context *cx, Matrix A, double distance);
// Reflects the poles outside the unit circle to their mirror images. Returns whether there were
// any.
bool poles_reflect(Context *cx, Matrix *A);
int poles_near_circle(Context *cx, Matrix A, double distance);
