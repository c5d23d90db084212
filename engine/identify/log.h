// A plant's log, read a chunk at a time so that memory does not follow its length.
//
// A row is [y u]: the measured states or outputs, then the inputs applied at that time. A missing
// cell is NaN. The rows fall into runs, and nothing relates a row to one of another run.
#pragma once

#include "engine/identify/regression.h"

#define ERROR_NOT_IDENTIFIABLE "not_identifiable"

typedef struct {
    int outputs, inputs;
    const char *const *names; // of all the columns
    int64_t rows;

    // Fills `values` from row `first` of the source, and marks the rows that start a run. Any
    // thread may call it.
    void (*read)(Context *cx, const void *source, int64_t first, Matrix values, bool *starts);
    const void *source;
    int64_t skipped; // rows of the source before the log's first
} Log;

static inline int log_columns(const Log *log) {
    return log->outputs + log->inputs;
}

// A view of rows in memory. `starts` may be NULL for one run.
Log log_of_rows(Context *cx, Matrix values, const bool *starts, int outputs,
                const char *const *names);
// A copy in memory if the log is small, and otherwise the log itself.
Log log_cached(Context *cx, const Log *log);
Log log_slice(const Log *log, int64_t first, int64_t end);
// A view with each column as (value - centre) / scale.
Log log_standardized(Context *cx, const Log *log, const double *centre, const double *scale);
// At most `rows` rows in memory: all of them, or else the best excited piece of each quarter.
Log log_excerpt(Context *cx, const Log *log, int rows);

// The position of a column among `count` names, or -1. An exact match wins; failing that, case and
// outer spaces are ignored. -2 if several names then match.
int log_find_name(const char *const *names, int count, const char *name);

typedef struct {
    Matrix values; // scratch, which the visitor may overwrite
    int lead;      // rows at the top that belong to the chunk before
    int64_t first; // the log's row at the top
    int64_t index; // of the chunk
    int part;

    // For each row: whether it starts a run, has all its outputs, and has all its cells; and how
    // many complete rows of its run come directly before it in `values`.
    bool *starts, *measured, *complete;
    int *history;
} Chunk;

// `cx` is scratch, freed after each chunk.
typedef void ChunkVisitor(Context *cx, const Chunk *chunk, void *argument);

// A pass over a log. Its parts are scanned side by side and the chunks of each in order, so sums
// kept for each part, and added in order, have the same bits on any number of threads.
typedef struct {
    const Log *log;
    int lead; // earlier rows that each chunk needs
    int chunk_rows;
    int64_t chunks;
    int parts; // set it to 1 to visit every chunk in order
} Scan;

// `chunk_rows` is 0 for about a megabyte.
Scan log_plan_scan(const Log *log, int lead, int chunk_rows);
void log_scan(Context *cx, Scan scan, ChunkVisitor *visit, void *argument);
// The rows from `first` to `end` as one chunk.
Chunk log_chunk(Context *cx, const Log *log, int64_t first, int64_t end);

// Steps `stretch` through the chunk's longest pieces of complete rows of one run. Start it as {0}.
typedef struct {
    int first, end;
} Stretch;

bool log_next_stretch(const Chunk *chunk, Stretch *stretch);

static inline Matrix log_stretch_rows(const Chunk *chunk, Stretch stretch) {
    return mat_rows(chunk->values, stretch.first, stretch.end - stretch.first);
}

// Up to `most` rows of the log's first stretch; none if it has no complete row.
Matrix log_first_stretch(Context *cx, const Log *log, int most);

// counts[h], for h up to `longest`, is the number of rows that have their outputs and h complete
// rows before them.
int64_t *log_count_histories(Context *cx, const Log *log, int longest);
// The complete rows as a regression without targets: for their means, spreads and ranges.
Regression log_summary(Context *cx, const Log *log);
