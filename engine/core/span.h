// A subspace built one direction at a time, for rank decisions that must respect an order.
#pragma once

#include "engine/core/matrix.h"

typedef struct {
    Matrix basis; // square; the first `rank` rows are orthonormal
    int rank;
} Span;

Span span_empty(Context *cx, int dimension);
// Adds the direction of `row` if more than the share `tolerance` of its length is new.
bool span_extend(Context *cx, Span *span, Matrix row, double tolerance);
// Fills the rest of the basis, and returns those rows: the orthogonal complement.
Matrix span_complete(Context *cx, Span span);
