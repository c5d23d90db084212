// The rows of delimited text. A line of plain numbers is read in one pass; any other is split into
// cells first.
#include "api/formats/number.h"
#include "api/formats/table/layout.h"
#include "api/formats/table/parser.h"

#include <math.h>
#include <string.h>

typedef struct {
    Layout layout;
    Span *cells;
    Text scratch;
} Delimited;

static void *open_delimited(TableBuilder *table, Span window, bool is_last) {
    Delimited *state = NEW(table->cx, Delimited);
    state->layout = layout_find(table, window, is_last);
    table->guarded = true;
    state->cells = NEW_ARRAY(table->cx, Span, table->width);
    state->scratch = (Text){.cx = table->cx};
    return state;
}

// Returns the start of the next line, or NULL if this one is anything but plain numbers.
static const char *read_plain_row(const TableBuilder *table, char separator, const char *at,
                                  const char *end) {
    double *row = builder_row(table);
    at = record_skip_padding(at, end, separator);
    for (int i = 0; i < table->width; i++) {
        const Column *column = &table->columns[i];
        if (column->kind != CELL_NUMBER || column->mark == separator)
            return NULL;
        // With a digit for its decimal mark, only a whole number is read to its end.
        const char *last = number_parse(at, end, column->mark ? column->mark : '0', &row[i]);
        if (!last || !isfinite(row[i]))
            return NULL;
        at = record_skip_padding(last, end, separator);
        if (at < end && *at == separator)
            at = record_skip_padding(at + 1, end, separator);
        else if (i + 1 < table->width && (separator != ' ' || at == last))
            return NULL;
    }
    at += at < end && *at == '\r';
    return at < end && *at == '\n' ? at + 1 : NULL;
}

static void read_cells(TableBuilder *table, Delimited *state, const Record *record) {
    if (record->count < table->width || record->used > table->width) {
        int found = record->count < table->width ? record->count : record->used;
        builder_fail(table, MIN(found, table->width),
                     "the line, which starts %s, has %d cell%s where the table has %d; correct it, "
                     "or start it with # to skip it",
                     span_quoted(table->cx, record->cells[0]), found, found == 1 ? "" : "s",
                     table->width);
    }
    double *row = builder_row(table);
    for (int i = 0; i < table->width; i++) {
        Span cell = record->cells[i];
        row[i] = builder_cell(table, i,
                              record->has_quotes ? record_unquoted(cell, &state->scratch) : cell);
    }
    builder_end_row(table);
}

static const char *read_delimited(TableBuilder *table, void *opened, Span window, bool is_last) {
    Delimited *state = opened;
    Dialect dialect = state->layout.dialect;
    window.first += state->layout.preamble;
    state->layout.preamble = 0;
    const char *zero = memchr(window.first, 0, span_size(window));
    while (window.first < window.last) {
        const char *next = read_plain_row(table, dialect.separator, window.first, window.last);
        if (next) {
            builder_end_row(table);
            table->line++;
            window.first = next;
            continue;
        }
        Record record = record_split(dialect, window, is_last, state->cells, table->width);
        if (zero && zero < record.next)
            builder_fail(table, -1, "the line holds a zero byte, so the file is damaged here");
        if (record.kind == RECORD_UNFINISHED)
            break;
        if (record.kind == RECORD_BAD_QUOTE)
            builder_fail(table, record.count,
                         "the quote that opens this cell is not closed at its end");
        if (record.used)
            read_cells(table, state, &record);
        table->line += record.lines;
        window.first = record.next;
    }
    return window.first;
}

const TableParser table_delimited_parser = {open_delimited, read_delimited};
