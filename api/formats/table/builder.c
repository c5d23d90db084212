// Holds each column to one kind of value, so that a slip in a file is reported and never stored.
#include "api/formats/table/builder.h"

#include "api/formats/number.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { KINDS = CELL_TEXT + 1, FIRST_BATCH_CELLS = 2048, BATCH_CELLS = 128 * 1024 };

static const char *name_of(const TableBuilder *table, int column) {
    return json_string_value(json_array_get(table->names, (size_t)column));
}

void builder_fail(const TableBuilder *table, int column, const char *format, ...) {
    Text place = {.cx = table->cx};
    if (table->line)
        text_printf(&place, ", line %" PRId64, table->line);
    if (table->cite_rows)
        text_printf(&place, ", row %" PRId64, table->rows + 1);
    if (column >= 0)
        text_printf(&place, ", column %d", column + 1);
    if (column >= 0 && name_of(table, column))
        text_printf(&place, " (%.60s)", name_of(table, column));
    va_list arguments;
    va_start(arguments, format);
    const char *cause = arena_vprintf(table->cx, format, arguments);
    va_end(arguments);
    fail(table->cx, ERROR_UNPARSABLE, "%s%s%s", place.size ? place.data + 2 : "",
         place.size ? ": " : "", cause);
}

static void check_width(Context *cx, size_t width) {
    if (width > TABLE_MAX_COLUMNS)
        fail(cx, ERROR_TOO_LARGE,
             "the table has more than %d columns; give each sample a row of its own",
             TABLE_MAX_COLUMNS);
}

void builder_start(TableBuilder *table, size_t width) {
    check_width(table->cx, width);
    if (width == 0)
        builder_fail(table, -1, "the table has no columns");
    table->width = (int)width;
    table->columns = NEW_ARRAY(table->cx, Column, width);
    table->batch = mat_uninitialized(table->cx, FIRST_BATCH_CELLS / table->width + 1, table->width);
}

static json_t *string_of(Context *cx, Slice text) {
    return json_printf(cx, "%.*s", (int)slice_size(text), text.first);
}

void builder_add_name(TableBuilder *table, Slice name) {
    if (!table->names) {
        table->names = json_array();
        table->name_positions = json_object();
    }
    size_t count = json_array_size(table->names);
    check_width(table->cx, count + 1);
    name = slice_trimmed(name);
    json_t *added =
        slice_size(name) ? string_of(table->cx, name) : json_printf(table->cx, "c%zu", count + 1);
    const json_t *twin = json_object_get(table->name_positions, json_string_value(added));
    if (twin)
        builder_fail(table, (int)count, "column %d is also named \"%.60s\"; rename one of them",
                     (int)json_integer_value(twin) + 1, json_string_value(added));
    json_object_set_new(table->name_positions, json_string_value(added),
                        json_integer((json_int_t)count));
    json_array_append_new(table->names, added);
}

static _Noreturn void fail_kind(const TableBuilder *table, int column, CellKind kind, Slice text) {
    builder_fail(table, column,
                 "%s is not a %s, unlike the rest of the column; correct it, or "
                 "leave the cell empty",
                 slice_quoted(table->cx, text), kind == CELL_TIME ? "date or time" : "number");
}

// Returns its entry in `codes`: its index times KINDS, plus the kind that it looks like.
static json_int_t add_label(TableBuilder *table, Column *column, Slice text) {
    if (!column->labels) {
        column->labels = json_array();
        column->codes = json_object();
    }
    table->label_bytes += slice_size(text);
    if (++table->label_count > TABLE_MAX_LABELS || table->label_bytes > TABLE_MAX_LABEL_BYTES)
        fail(table->cx, ERROR_TOO_LARGE,
             "line %" PRId64 ", column %d: the text columns hold more than %d different texts, or "
             "%d MB of them; leave that column out",
             table->line, (int)(column - table->columns) + 1, TABLE_MAX_LABELS,
             TABLE_MAX_LABEL_BYTES >> 20);
    json_int_t entry = (json_int_t)json_array_size(column->labels) * KINDS + cell_kind(text);
    json_array_append_new(column->labels,
                          string_of(table->cx, table->guarded ? cell_unguarded(text) : text));
    json_object_setn_new_nocheck(column->codes, text.first, slice_size(text), json_integer(entry));
    if (column == table->columns)
        table->last_label_row = table->rows + 1;
    return entry;
}

static double read_text(TableBuilder *table, Column *column, Slice text) {
    const json_t *known = json_object_getn(column->codes, text.first, slice_size(text));
    json_int_t entry = known ? json_integer_value(known) : add_label(table, column, text);
    CellKind kind = entry % KINDS;
    column->numbers += kind == CELL_NUMBER;
    if (kind != CELL_NUMBER && kind != CELL_MISSING && column->words++ == 0) {
        const char *copy = arena_copy(table->cx, text.first, slice_size(text), 1);
        column->first_word = (Slice){copy, copy + slice_size(text)};
        column->first_word_line = table->line;
    }
    json_int_t code = entry / KINDS;
    return (double)code;
}

static double read_time(TableBuilder *table, int index, Slice text, const Moment *moment) {
    double seconds;
    const char *fault = timeline_place(&table->columns[index].timeline, moment, &seconds);
    if (fault)
        builder_fail(table, index, "%s %s", slice_quoted(table->cx, text), fault);
    return seconds;
}

static double read_number(TableBuilder *table, int index, Slice text, const Cell *cell) {
    Column *column = &table->columns[index];
    if (!cell->mark || cell->mark == column->mark)
        return cell->value;
    if (cell->doubtful && cell->mark == ',' && table->comma_groups)
        return cell->as_thousands;
    bool is_decimal = cell->mark == ',' ? table->comma_is_decimal : !table->point_in_doubt;
    if (cell->doubtful && (column->mark || !is_decimal))
        builder_fail(
            table, index,
            "%s may be %g or %g; save the file with commas between cells, decimal points, and no "
            "thousands separators",
            slice_quoted(table->cx, text), cell->value, cell->as_thousands);
    if (column->mark)
        builder_fail(table, index, "%s has another decimal mark than the rest of the column",
                     slice_quoted(table->cx, text));
    column->mark = cell->mark;
    return cell->value;
}

double builder_cell(TableBuilder *table, int index, Slice text) {
    Column *column = &table->columns[index];
    double value;
    if (text.first == text.last)
        return NAN;
    if (column->kind == CELL_NUMBER && column->mark &&
        number_parse(text.first, text.last, column->mark, &value) == text.last && isfinite(value))
        return value;

    if (column->kind == CELL_TEXT)
        return read_text(table, column, text);
    Moment moment;
    if (column->kind == CELL_TIME && calendar_read(text.first, text.last, &moment))
        return read_time(table, index, text, &moment);

    Cell cell = cell_read(text);
    if (cell.kind == CELL_MISSING)
        return NAN;
    if (column->kind == CELL_MISSING)
        column->kind = cell.kind;
    if (cell.kind != column->kind)
        fail_kind(table, index, column->kind, text);
    if (cell.kind == CELL_TEXT)
        return read_text(table, column, text);
    if (cell.kind == CELL_NUMBER)
        return builder_number(table, index, read_number(table, index, text, &cell));
    return read_time(table, index, text, &cell.moment);
}

double builder_number(TableBuilder *table, int index, double value) {
    Column *column = &table->columns[index];
    if (isinf(value))
        builder_fail(table, index,
                     "the number is infinite, or too large; correct it, or mark it "
                     "as missing with NaN");
    if (column->kind == CELL_MISSING)
        column->kind = CELL_NUMBER;
    if (column->kind == CELL_NUMBER)
        return value;
    char digits[NUMBER_MAX_LENGTH];
    return builder_cell(table, index, (Slice){digits, number_format(digits, value)});
}

static void flush(TableBuilder *table) {
    context_poll(table->cx);
    if (table->batch_rows)
        table->sink.write(table->cx, table->sink.target,
                          mat_rows(table->batch, 0, table->batch_rows));
    table->batch_rows = 0;
}

void builder_end_row(TableBuilder *table) {
    table->rows++;
    if (++table->batch_rows < table->batch.rows)
        return;
    Matrix filled = table->batch;
    int full_size = BATCH_CELLS / table->width;
    if (filled.rows == full_size) {
        flush(table);
    } else { // only a table that proves large pays for a whole batch
        table->batch = mat_uninitialized(table->cx, full_size, table->width);
        mat_assign(mat_rows(table->batch, 0, filled.rows), filled);
    }
}

// A spreadsheet's totals pass for a sample when their caption falls in a text column.
static void check_for_totals(TableBuilder *table) {
    static const char *const captions[] = {"total", "totals",  "grand total", "sum",
                                           "mean",  "average", NULL};
    const json_t *labels = table->columns[0].labels;
    if (table->last_label_row != table->rows || table->rows < 3)
        return;
    const char *last = json_string_value(json_array_get(labels, json_array_size(labels) - 1));
    if (slice_is_one_of((Slice){last, last + strlen(last)}, captions))
        fail(table->cx, ERROR_UNPARSABLE,
             "the last row, \"%s\", sums up the others and is no sample; remove it", last);
}

json_t *builder_finish(TableBuilder *table) {
    if (table->rows == 0)
        fail(table->cx, ERROR_UNPARSABLE, "the table has no rows");
    table->cite_rows = false;
    check_for_totals(table);
    json_t *kinds = json_array(), *times = json_object(), *labels = json_object();
    for (int i = 0; i < table->width; i++) {
        const Column *column = &table->columns[i];
        if (!name_of(table, i))
            builder_add_name(table, (Slice){0});
        if (column->words && column->numbers >= column->words) {
            table->line = column->first_word_line;
            fail_kind(table, i, CELL_NUMBER, column->first_word);
        }
        const char *kind = "number";
        if (column->labels) {
            kind = "text";
            json_object_set_new(labels, name_of(table, i), column->labels);
        } else if (column->timeline.started) {
            kind = "time";
            json_object_set_new(times, name_of(table, i),
                                timeline_describe(table->cx, &column->timeline));
        }
        json_array_append_new(kinds, json_string(kind));
    }
    flush(table);
    return JSON_OF({"columns", table->names}, {"rows", json_integer(table->rows)}, {"kinds", kinds},
                   {"units", table->units},
                   {"first_line", table->first_line ? json_integer(table->first_line) : NULL},
                   {"times", json_object_size(times) ? times : NULL},
                   {"labels", json_object_size(labels) ? labels : NULL});
}
