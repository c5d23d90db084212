// A linear model of a log's outputs, in the form that predicts them from the rows before:
//
//     x[t+1] = A x + B [y; u] + c        prediction = C x + D u + d
//
// When the columns of B for y are zero this is a free run. Otherwise they are the innovation gain
// L, and the plant's own matrices are A + L C, B + L D and c + L d.
#pragma once

#include "engine/control/model.h"
#include "engine/identify/log.h"

typedef struct {
    Matrix A, B, c, C, D, d;
} Filter;

// With everything but A and C zero.
Filter filter_new(Context *cx, Matrix A, Matrix C, int inputs);
Filter filter_copy(Context *cx, const Filter *filter);
void filter_assign(const Filter *target, const Filter *source);
// The filter of the same plant whose innovation gain is greater by `change`.
Filter filter_add_gain(Context *cx, const Filter *filter, Matrix change);
Matrix filter_gain(Context *cx, const Filter *filter);
Filter filter_free_run(Context *cx, const Filter *filter);
// The free run of a plant, whose outputs are its states if it has none.
Filter filter_of_model(Context *cx, const Model *model);

typedef struct {
    Matrix states; // one more row than the errors
    Matrix errors; // y less its prediction
} Run;

// Runs over complete rows from the state `start`, a column; from zero if that is absent.
Run filter_run(Context *cx, const Filter *filter, Matrix rows, Matrix start);
// The state at the first row that predicts the rows best. What they do not show stays at `guess`,
// which may be absent for zero.
Matrix filter_initial_state(Context *cx, const Filter *filter, Matrix rows, Matrix guess);
// The rows to spend on the initial state, when the rest are to judge the model.
int filter_settling_rows(const Filter *filter);

// The errors on a chunk, with NaN for incomplete rows. Each stretch starts from the state that fits
// its rows before `known`, or failing that its first few.
Matrix filter_errors(Context *cx, const Filter *filter, const Chunk *chunk, int known);

// For recursions on many states at once. Rows are padded with zeros to `filter_padded` entries.
static inline int filter_padded(int n) {
    return (n + 3) / 4 * 4;
}

Matrix filter_pad(Context *cx, Matrix M);
// next += rows M, where M is padded and `rows` may be.
void filter_advance(Matrix next, Matrix rows, Matrix M);
