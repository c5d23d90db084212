#include "api/identify/source.h"

#include "engine/core/statistics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { READ_VALUES = 1 << 17, SAMPLED_STEPS = 1 << 16, LISTED_COLUMNS = 12 };

#define JITTER 0.5 // a step this far from the usual one, relative to it, ends a run
#define MOST_SHORT_STEPS 0.1

ColumnList source_columns(Params params, const char *field) {
    ColumnList list = {field};
    list.names = param_texts(params, field, &list.count);
    return list;
}

// Columns

static const char *list_columns(Context *cx, const Dataset *dataset) {
    Text text = {.cx = cx};
    for (int i = 0; i < MIN(dataset->columns, LISTED_COLUMNS); i++)
        text_printf(&text, "%s%s", i ? ", " : "", dataset->names[i]);
    text_put(&text, dataset->columns > LISTED_COLUMNS ? ", ..." : "");
    return text.data;
}

static int find_column(Params params, const char *field, const Dataset *dataset, const char *name) {
    int column = log_find_name(dataset->names, dataset->columns, name);
    if (column == -2)
        param_fail(
            params, field,
            "names \"%s\", which several columns match but for their case. Spell it exactly.",
            name);
    if (column >= 0)
        return column;
    const char *nearest = text_nearest(name, dataset->names);
    if (nearest)
        param_fail(params, field,
                   "names \"%s\", which is not a column of data set %s. Did you mean \"%s\"?", name,
                   dataset->id, nearest);
    param_fail(params, field, "names \"%s\", which is not a column of data set %s. It has: %s.",
               name, dataset->id, list_columns(params.cx, dataset));
}

static int find_numbers(Params params, const char *field, const Dataset *dataset,
                        const char *name) {
    int column = find_column(params, field, dataset, name);
    json_t *labels =
        json_object_get(json_object_get(dataset->description, "labels"), dataset->names[column]);
    if (json_array_size(labels) > 0)
        param_fail(params, field, "names \"%s\", which holds text such as \"%s\". %s", name,
                   json_string_value(json_array_get(labels, 0)),
                   strcmp(field, "time") == 0 ? "Write times as numbers, or as 2024-01-31 10:00:00."
                                              : "It must hold numbers.");
    return column;
}

static void find_columns(Params params, SourcePart *part, const ColumnList lists[2]) {
    const Dataset *dataset = &part->dataset;
    part->trajectory =
        param_has(params, "trajectory")
            ? find_column(params, "trajectory", dataset, param_text(params, "trajectory"))
            : -1;
    part->time = param_has(params, "time")
                     ? find_numbers(params, "time", dataset, param_text(params, "time"))
                     : -1;
    part->columns = NEW_ARRAY(params.cx, int, lists[0].count + lists[1].count);
    int count = 0;
    for (const ColumnList *list = lists; list < lists + 2; list++)
        for (int i = 0; i < list->count; i++) {
            int column = find_numbers(params, list->field, dataset, list->names[i]);
            bool taken = column == part->trajectory;
            for (int j = 0; j < count; j++)
                taken |= part->columns[j] == column;
            if (taken)
                param_fail(params, list->field,
                           "names \"%s\", which is already in use. A column has one role.",
                           list->names[i]);
            part->columns[count++] = column;
        }
}

static void find_rows(Params params, SourcePart *part) {
    part->end = part->dataset.rows;
    if (!param_has(params, "rows"))
        return;
    json_t *rows = param_json(params, "rows");
    double first = json_number_value(json_array_get(rows, 0)),
           end = json_number_value(json_array_get(rows, 1));
    if (json_array_size(rows) != 2 || first >= end)
        param_fail(params, "rows", "must be [first, end), with first below end.");
    if (end > (double)part->end)
        param_fail(params, "rows", "ends at %.0f, but data set %s has %" PRId64 " rows.", end,
                   part->dataset.id, part->end);
    part->first = (int64_t)first;
    part->end = (int64_t)end;
}

// Reading

static bool changes_trajectory(const SourcePart *part, const double *before, const double *row) {
    if (part->trajectory < 0)
        return false;
    double was = before[part->trajectory], is = row[part->trajectory];
    return was != is && !(isnan(was) && isnan(is));
}

static bool is_regular(const SourcePart *part, double step) {
    return fabs(step - part->step) < JITTER * part->step;
}

// Takes a data set's row, with the row before it or NULL.
typedef void RowVisitor(const SourcePart *part, int64_t at, const double *before, const double *row,
                        void *argument);

static void visit_rows(Context *cx, const Host *host, const SourcePart *part, int64_t first,
                       int64_t end, RowVisitor *visit, void *argument) {
    int columns = part->dataset.columns, block = MAX(1, READ_VALUES / columns);
    ArenaMark mark = arena_mark(cx);
    Matrix buffer = mat_uninitialized(cx, (int)MIN(block, end - first) + 1, columns);
    while (first < end) {
        context_poll(cx);
        int lead = first > part->first, count = (int)MIN(block, end - first);
        host->dataset_read(cx, host, &part->dataset, first - lead,
                           mat_rows(buffer, 0, lead + count));
        for (int t = lead; t < lead + count; t++)
            visit(part, first++, t > 0 ? mat_row(buffer, t - 1) : NULL, mat_row(buffer, t),
                  argument);
    }
    arena_release(cx, mark);
}

typedef struct {
    int columns;
    double *values;
    bool *starts;
} Gathering;

static void gather_row(const SourcePart *part, int64_t at, const double *before, const double *row,
                       void *argument) {
    (void)at;
    Gathering *out = argument;
    for (int j = 0; j < out->columns; j++)
        out->values[j] = row[part->columns[j]];
    out->values += out->columns;
    *out->starts++ = !before || changes_trajectory(part, before, row) ||
                     (part->time >= 0 && !is_regular(part, row[part->time] - before[part->time]));
}

static const SourcePart *part_of(const Source *source, int64_t row) {
    const SourcePart *part = source->parts;
    while (part + 1 < source->parts + source->count && part[1].before <= row)
        part++;
    return part;
}

int64_t source_row(const Source *source, int64_t row) {
    const SourcePart *part = part_of(source, row);
    return part->first + row - part->before;
}

// Whether the data set's rows are the log's as they stand.
static bool is_verbatim(const SourcePart *part, int columns) {
    bool verbatim = part->dataset.columns == columns && part->time < 0;
    for (int j = 0; j < columns; j++)
        verbatim &= part->columns[j] == j;
    return verbatim;
}

static void read_log(Context *cx, const void *argument, int64_t first, Matrix values,
                     bool *starts) {
    const Source *source = argument;
    const Host *host = source->params.host;
    for (int done = 0, count; done < values.rows; done += count) {
        const SourcePart *part = part_of(source, first + done);
        int64_t at = source_row(source, first + done);
        count = (int)MIN(values.rows - done, part->end - at);
        if (is_verbatim(part, values.cols)) {
            host->dataset_read(cx, host, &part->dataset, at, mat_rows(values, done, count));
            memset(starts + done, 0, count);
            starts[done] = at == part->first;
        } else {
            Gathering out = {values.cols, mat_row(values, done), starts + done};
            visit_rows(cx, host, part, at, at + count, gather_row, &out);
        }
    }
}

Source *source_read(Params params, ColumnList outputs, ColumnList inputs) {
    Context *cx = params.cx;
    int columns = outputs.count + inputs.count;
    if (outputs.count == 0)
        param_fail(params, outputs.field, "must name at least one column.");
    if (columns > MAX_SOURCE_COLUMNS)
        fail_field(cx, param_path(params, outputs.field), ERROR_TOO_LARGE,
                   "With the inputs that is %d columns; the limit is %d.", columns,
                   MAX_SOURCE_COLUMNS);
    Source *source = NEW(cx, Source);
    source->params = params;
    const char *const *ids = param_texts(params, "dataset", &source->count);
    if (source->count == 0 || source->count > MAX_SOURCE_DATASETS)
        param_fail(params, "dataset", "must name from 1 to %d data sets.", MAX_SOURCE_DATASETS);
    source->parts = NEW_ARRAY(cx, SourcePart, source->count);
    int64_t rows = 0;
    for (int i = 0; i < source->count; i++) {
        for (int j = 0; j < i; j++)
            if (strcmp(ids[i], ids[j]) == 0)
                param_fail(params, "dataset",
                           "names %s twice, which would count its evidence twice.", ids[i]);
        SourcePart *part = &source->parts[i];
        *part = (SourcePart){params.host->dataset_open(cx, params.host, ids[i]), .before = rows};
        find_columns(params, part, (ColumnList[]){outputs, inputs});
        find_rows(params, part);
        rows += part->end - part->first;
    }
    const char **names = NEW_ARRAY(cx, const char *, columns + 1);
    for (int j = 0; j < columns; j++)
        names[j] = source->parts->dataset.names[source->parts->columns[j]];
    source->log = (Log){outputs.count, inputs.count, names, rows, read_log, source};
    return source;
}

// Time

typedef struct {
    Params params;
    double last; // the latest time of this trajectory, or NaN
    double *sample;
    int64_t sampled;
    double regular_time;
    int64_t regular, short_steps, gaps;
} Clock;

static void sample_step(const SourcePart *part, int64_t at, const double *before, const double *row,
                        void *argument) {
    (void)at;
    Clock *clock = argument;
    if (before && !changes_trajectory(part, before, row) && row[part->time] > before[part->time])
        clock->sample[clock->sampled++] = row[part->time] - before[part->time];
}

static void check_step(const SourcePart *part, int64_t at, const double *before, const double *row,
                       void *argument) {
    Clock *clock = argument;
    double time = row[part->time];
    if (!before || changes_trajectory(part, before, row))
        clock->last = NAN;
    if (time <= clock->last)
        param_fail(
            clock->params, "time",
            "must rise from row to row, but row %" PRId64 " (from 0) of data set %s has %.15g "
            "after %.15g. Sort the rows, drop repeated ones, or name a `trajectory` column if "
            "the clock restarts with each run.",
            at, part->dataset.id, time, clock->last);
    double step = time - clock->last;
    if (is_regular(part, step)) {
        clock->regular++;
        clock->regular_time += step;
    } else if (!isnan(step)) {
        ++*(step < part->step ? &clock->short_steps : &clock->gaps);
    }
    if (!isnan(time))
        clock->last = time;
}

static void read_clock(Source *source, SourcePart *part, Clock *clock) {
    Params params = source->params;
    clock->sampled = 0;
    visit_rows(params.cx, params.host, part, part->first,
               MIN(part->end, part->first + SAMPLED_STEPS), sample_step, clock);
    stats_sort(clock->sample, clock->sampled);
    part->step = clock->sampled ? clock->sample[(clock->sampled - 1) / 2] : NAN;
    Clock before = *clock;
    visit_rows(params.cx, params.host, part, part->first, part->end, check_step, clock);
    if (clock->sampled == 0)
        param_fail(params, "time", "has no two consecutive values in data set %s.",
                   part->dataset.id);
    double step =
        (clock->regular_time - before.regular_time) / (double)(clock->regular - before.regular);
    double earlier = before.regular_time / (double)before.regular;
    if (fabs(step - earlier) > SAME_RATE * earlier)
        param_fail(params, "time",
                   "steps by %g in data set %s, but by %g before it. One model has one "
                   "sample time: resample them.",
                   step, part->dataset.id, earlier);
}

Log source_open(Source *source) {
    Context *cx = source->params.cx;
    if (source->parts->time >= 0) {
        Clock clock = {source->params, NAN, arena_reserve(cx, SAMPLED_STEPS, sizeof(double))};
        for (int i = 0; i < source->count; i++)
            read_clock(source, &source->parts[i], &clock);
        double step = clock.regular_time / (double)clock.regular;
        if ((double)clock.short_steps > MOST_SHORT_STEPS * (double)clock.regular ||
            clock.gaps > clock.regular)
            param_fail(source->params, "time",
                       "is not evenly spaced: %" PRId64 " steps are near %g, and %" PRId64
                       " are not. "
                       "Resample the log, or choose `rows` of one rate.",
                       clock.regular, step, clock.short_steps + clock.gaps);
        // Nine digits drop what subtracting large times left behind, so a step of 0.1 reads 0.1.
        source->dt = strtod(arena_printf(cx, "%.9g", step), NULL);
        source->gaps = clock.gaps + clock.short_steps;
    }
    return log_cached(cx, &source->log);
}
