// The matrix exponential.
#pragma once

#include "engine/core/matrix.h"

// Fails with ERROR_NUMERICAL if it overflows.
Matrix exponential_of(Context *cx, Matrix A);
