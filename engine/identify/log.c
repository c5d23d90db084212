#include "engine/identify/log.h"

#include "engine/core/pool.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    CHUNK_VALUES = 1 << 17,
    CACHED_VALUES = 1 << 19,
    FEWEST_CHUNK_ROWS = 1024,
    MAX_PARTS = 16,
    EXCERPT_PIECES = 4,
};

typedef struct {
    Matrix values;
    const bool *starts;
} Rows;

static void read_rows(Context *cx, const void *source, int64_t first, Matrix values, bool *starts) {
    (void)cx;
    const Rows *rows = source;
    mat_assign(values, mat_rows(rows->values, (int)first, values.rows));
    for (int t = 0; t < values.rows; t++)
        starts[t] = rows->starts && rows->starts[first + t];
}

Log log_of_rows(Context *cx, Matrix values, const bool *starts, int outputs,
                const char *const *names) {
    Rows *rows = arena_copy(cx, &(Rows){values, starts}, 1, sizeof(Rows));
    return (Log){outputs, values.cols - outputs, names, values.rows, read_rows, rows};
}

static void log_read(Context *cx, const Log *log, int64_t first, Matrix values, bool *starts) {
    if (values.rows == 0)
        return;
    ArenaMark mark = arena_mark(cx);
    log->read(cx, log->source, log->skipped + first, values, starts);
    starts[0] |= first == 0;
    arena_release(cx, mark);
}

// Pieces of `length` rows from each of `firsts`, in memory, as separate runs.
static Log copy_pieces(Context *cx, const Log *log, const int64_t *firsts, int pieces, int length) {
    Matrix values = mat_uninitialized(cx, pieces * length, log_columns(log));
    bool *starts = NEW_ARRAY(cx, bool, values.rows + 1);
    for (int i = 0; i < pieces; i++) {
        log_read(cx, log, firsts[i], mat_rows(values, i * length, length), starts + i * length);
        starts[i * length] = true;
    }
    return log_of_rows(cx, values, starts, log->outputs, log->names);
}

Log log_cached(Context *cx, const Log *log) {
    if (log->rows * log_columns(log) > CACHED_VALUES)
        return *log;
    return copy_pieces(cx, log, &(int64_t){0}, 1, (int)log->rows);
}

Log log_slice(const Log *log, int64_t first, int64_t end) {
    Log slice = *log;
    slice.skipped += first;
    slice.rows = end - first;
    return slice;
}

typedef struct {
    Log log;
    const double *centre, *scale;
} Standardized;

static void read_standardized(Context *cx, const void *source, int64_t first, Matrix values,
                              bool *starts) {
    const Standardized *view = source;
    log_read(cx, &view->log, first, values, starts);
    for (int t = 0; t < values.rows; t++)
        for (int j = 0; j < values.cols; j++)
            AT(values, t, j) = (AT(values, t, j) - view->centre[j]) / view->scale[j];
}

Log log_standardized(Context *cx, const Log *log, const double *centre, const double *scale) {
    Standardized *view = arena_copy(cx, &(Standardized){*log, centre, scale}, 1, sizeof *view);
    return (Log){log->outputs, log->inputs, log->names, log->rows, read_standardized, view};
}

static Bytes trimmed(const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t size = strlen(text);
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    return (Bytes){text, size};
}

int log_find_name(const char *const *names, int count, const char *name) {
    Bytes wanted = trimmed(name);
    int found = -1;
    for (int i = 0; i < count; i++) {
        if (strcmp(names[i], name) == 0)
            return i;
        Bytes known = trimmed(names[i]);
        if (known.size == wanted.size && strncasecmp(known.data, wanted.data, known.size) == 0)
            found = found == -1 ? i : -2;
    }
    return found;
}

// Scans

Chunk log_chunk(Context *cx, const Log *log, int64_t first, int64_t end) {
    int rows = (int)(end - first);
    Chunk chunk = {.values = mat_uninitialized(cx, rows, log_columns(log)),
                   .first = first,
                   .starts = NEW_ARRAY(cx, bool, rows),
                   .measured = NEW_ARRAY(cx, bool, rows),
                   .complete = NEW_ARRAY(cx, bool, rows),
                   .history = NEW_ARRAY(cx, int, rows)};
    log_read(cx, log, first, chunk.values, chunk.starts);
    bool whole = mat_is_finite(chunk.values);
    for (int t = 0, history = 0; t < rows; t++) {
        double *row = mat_row(chunk.values, t);
        chunk.measured[t] = whole || mat_is_finite((Matrix){1, log->outputs, row});
        chunk.complete[t] = whole || mat_is_finite((Matrix){1, chunk.values.cols, row});
        chunk.history[t] = chunk.starts[t] ? 0 : history;
        history = chunk.complete[t] ? chunk.history[t] + 1 : 0;
    }
    return chunk;
}

Scan log_plan_scan(const Log *log, int lead, int chunk_rows) {
    if (chunk_rows == 0)
        chunk_rows = MAX(FEWEST_CHUNK_ROWS, MIN(16384, CHUNK_VALUES / log_columns(log)));
    int64_t chunks = (log->rows + chunk_rows - 1) / chunk_rows;
    return (Scan){log, lead, chunk_rows, chunks, (int)MAX(1, MIN(chunks, MAX_PARTS))};
}

typedef struct {
    Scan scan;
    ChunkVisitor *visit;
    void *argument;
} Pass;

static void scan_part(Context *cx, size_t part, void *argument) {
    const Pass *pass = argument;
    Scan scan = pass->scan;
    int64_t last = scan.chunks * ((int64_t)part + 1) / scan.parts;
    for (int64_t index = scan.chunks * (int64_t)part / scan.parts; index < last; index++) {
        context_poll(cx);
        ArenaMark mark = arena_mark(cx);
        int64_t first = index * scan.chunk_rows;
        int lead = (int)MIN(scan.lead, first);
        Chunk chunk =
            log_chunk(cx, scan.log, first - lead, MIN(first + scan.chunk_rows, scan.log->rows));
        chunk.lead = lead;
        chunk.index = index;
        chunk.part = (int)part;
        pass->visit(cx, &chunk, pass->argument);
        arena_release(cx, mark);
    }
}

void log_scan(Context *cx, Scan scan, ChunkVisitor *visit, void *argument) {
    Pass pass = {scan, visit, argument};
    if (scan.parts == 1)
        scan_part(cx, 0, &pass);
    else
        parallel_for(cx, scan.parts, scan_part, &pass);
}

bool log_next_stretch(const Chunk *chunk, Stretch *stretch) {
    int rows = chunk->values.rows, t = stretch->end;
    while (t < rows && !chunk->complete[t])
        t++;
    if (t == rows)
        return false;
    stretch->first = t++;
    while (t < rows && chunk->complete[t] && !chunk->starts[t])
        t++;
    stretch->end = t;
    return true;
}

Matrix log_first_stretch(Context *cx, const Log *log, int most) {
    for (int64_t first = 0; first < log->rows; context_poll(cx)) {
        ArenaMark mark = arena_mark(cx);
        Chunk chunk =
            log_chunk(cx, log, first, MIN(first + MAX(most, FEWEST_CHUNK_ROWS), log->rows));
        Stretch stretch = {0};
        bool found = log_next_stretch(&chunk, &stretch);
        if (found && stretch.first == 0)
            return mat_rows(chunk.values, 0, MIN(most, stretch.end));
        first += found ? stretch.first : chunk.values.rows;
        arena_release(cx, mark);
    }
    return mat_zeros(cx, 0, log_columns(log));
}

typedef struct {
    int longest;
    int64_t *counts; // for each part, by exact history
} Histories;

static void count_histories(Context *cx, const Chunk *chunk, void *argument) {
    (void)cx;
    const Histories *histories = argument;
    int64_t *counts = histories->counts + chunk->part * (histories->longest + 1);
    for (int t = chunk->lead; t < chunk->values.rows; t++)
        counts[MIN(chunk->history[t], histories->longest)] += chunk->measured[t];
}

int64_t *log_count_histories(Context *cx, const Log *log, int longest) {
    Scan scan = log_plan_scan(log, longest, 0);
    Histories histories = {longest, NEW_ARRAY(cx, int64_t, scan.parts * (longest + 1))};
    log_scan(cx, scan, count_histories, &histories);
    int64_t *counts = histories.counts;
    for (int i = longest + 1; i < scan.parts * (longest + 1); i++)
        counts[i % (longest + 1)] += counts[i];
    for (int h = longest; h > 0; h--)
        counts[h - 1] += counts[h];
    return counts;
}

// Adds the complete rows that have at least `history` before them.
static void add_complete_rows(Context *cx, Regression *summary, const Chunk *chunk, int history) {
    Matrix rows = mat_rows(chunk->values, 0, 0);
    for (int t = 0; t < chunk->values.rows; t++)
        if (chunk->complete[t] && chunk->history[t] >= history && rows.rows++ < t)
            mat_assign(mat_rows(rows, rows.rows - 1, 1), mat_rows(chunk->values, t, 1));
    regression_add(cx, summary, rows);
}

static void summarize_chunk(Context *cx, const Chunk *chunk, void *parts) {
    add_complete_rows(cx, (Regression *)parts + chunk->part, chunk, 0);
}

Regression log_summary(Context *cx, const Log *log) {
    Scan scan = log_plan_scan(log, 0, 0);
    Regression *parts = NEW_ARRAY(cx, Regression, scan.parts);
    for (int part = 0; part < scan.parts; part++)
        parts[part] = regression_new(cx, log_columns(log), 0);
    log_scan(cx, scan, summarize_chunk, parts);
    for (int part = 1; part < scan.parts; part++)
        regression_merge(cx, parts, &parts[part]);
    return parts[0];
}

// Excerpts

typedef struct {
    const Log *log;
    double *excitation; // of each chunk
} Pieces;

// The rows that follow another, times the geometric mean of the spread of what drives the plant.
// A piece in which some column rests ranks below every piece in which all of them move.
static void rate_piece(Context *cx, const Chunk *chunk, void *argument) {
    const Pieces *pieces = argument;
    int columns = chunk->values.cols, first = pieces->log->inputs ? pieces->log->outputs : 0;
    Regression spread = regression_new(cx, columns, 0);
    add_complete_rows(cx, &spread, chunk, 1);
    double rating = log((double)spread.count);
    for (int j = first; j < columns; j++)
        rating += log(fmax(regression_std(&spread, j), 1e-300)) / (columns - first);
    pieces->excitation[chunk->index] = rating;
}

Log log_excerpt(Context *cx, const Log *log, int rows) {
    if (log->rows <= rows)
        return copy_pieces(cx, log, &(int64_t){0}, 1, (int)log->rows);
    int length = rows / EXCERPT_PIECES;
    Log whole_pieces = log_slice(log, 0, log->rows - log->rows % length);
    Scan scan = log_plan_scan(&whole_pieces, 0, length);
    Pieces pieces = {log, NEW_ARRAY(cx, double, scan.chunks)};
    log_scan(cx, scan, rate_piece, &pieces);
    int64_t firsts[EXCERPT_PIECES];
    for (int i = 0; i < EXCERPT_PIECES; i++) {
        int64_t best = scan.chunks * i / EXCERPT_PIECES;
        for (int64_t other = best + 1; other < scan.chunks * (i + 1) / EXCERPT_PIECES; other++)
            if (pieces.excitation[other] > pieces.excitation[best])
                best = other;
        firsts[i] = best * length;
    }
    return copy_pieces(cx, log, firsts, EXCERPT_PIECES, length);
}
