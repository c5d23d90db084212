// The one summary of a log that all the subspace methods work from: the covariance of its windows.
#pragma once

#include "engine/identify/log.h"

// A window is 2 `horizon` consecutive rows [y u], oldest first: the past, then the future.
typedef struct {
    int m, p, horizon;
    int64_t windows;
    Matrix covariance;
} Compression;

// One pass, whose cost for each row is linear in the horizon. Without `offset` the moments are
// taken about zero. The columns should be of like size, and near zero.
Compression compress(Context *cx, const Log *log, int horizon, bool offset);

// A list of places in a window.
typedef struct {
    int count, *at;
} Places;

typedef enum { OF_OUTPUTS = 1, OF_INPUTS = 2, OF_BOTH = 3 } Signals;

// The given signals in the rows from `first` to `end`, appended to `before`.
Places compress_places(Context *cx, const Compression *compression, Places before, Signals signals,
                       int first, int end);
Matrix compress_block(Context *cx, const Compression *compression, Places rows, Places cols);
// The lower Cholesky factor of those places' covariance, with the least ridge that lets it exist.
Matrix compress_factor(Context *cx, const Compression *compression, Places places);
