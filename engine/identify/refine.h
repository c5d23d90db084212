// Fitting a filter's entries to the errors that it makes on a log: its free-run errors if it has no
// gain, and its one-step errors if it has. Every stretch of rows gets an initial state of its own.
#pragma once

#include "engine/identify/filter.h"

// Longer stretches are cut into pieces of this many rows, which are then fitted side by side.
enum { REFINE_PIECE_ROWS = 16384 };

// The entries that may change.
typedef struct {
    bool dynamics;    // A and C
    bool outputs;     // the columns of B for y
    bool inputs;      // those for u
    bool feedthrough; // D
    bool offset;      // d
    bool gain;        // alone: the innovation gain, with the plant held as it is
} Freedom;

// The best entries, in one pass, when neither `dynamics` nor `gain` is free.
Filter refine_linear(Context *cx, const Filter *filter, Freedom freedom, const Log *log);
// Levenberg-Marquardt steps, up to `steps` of them. No pole is made slower than the log can show.
// A filter with too many unknowns comes back as it is.
Filter refine_iterate(Context *cx, const Filter *filter, Freedom freedom, const Log *log,
                      int steps);
double refine_sum_of_squares(Context *cx, const Filter *filter, const Log *log);
// How many entries of A and B, with the initial state, may be free at once.
int refine_most_unknowns(int outputs);
// Multiplications for each row of the log in one step.
double refine_work(const Filter *filter, Freedom freedom);
