// The rows of delimited text. A line without quotes, gaps or unusual numbers is read in one pass;
// any other is split into cells first.
#include "api/formats/number.h"
#include "api/formats/table/layout.h"
#include "api/formats/table/parser.h"

#include <math.h>
#include <string.h>

typedef struct {
    Layout layout;
    Slice *cells;
    Text scratch;
} Delimited;

static void *open_delimited(TableBuilder *table, Slice window, bool is_last) {
    Delimited *state = NEW(table->cx, Delimited);
    state->layout = layout_find(table, window, is_last);
    table->guarded = true;
    state->cells = NEW_ARRAY(table->cx, Slice, table->width);
    state->scratch = (Text){.cx = table->cx};
    return state;
}

static inline const char *read_number(Column *column, Slice text, double *value) {
    // With a digit for its decimal mark, only a whole number is read to its end.
    char mark = column->mark ? column->mark : '0';
    const char *last = column->is_long ? NULL : cell_read_short(text, mark, value);
    if (last)
        return last;
    last = number_parse(text.first, text.last, mark, value);
    column->is_long |= last && last - text.first > 8;
    return last && isfinite(*value) ? last : NULL;
}

// A cell of a time or text column, unless it is empty or may open a quote or a comment.
static inline const char *skip_word(const char *at, const char *end, char separator) {
    const char *first = at;
    if (separator == ' ' || at == end || *at == '"' || *at == '#')
        return NULL;
    while (at < end && *at != separator && (unsigned char)*at >= ' ')
        at++;
    return at > first ? at : NULL;
}

// Returns the start of the next line, or NULL, having changed nothing, if this one is not plain.
static const char *read_plain_row(TableBuilder *table, const Delimited *state, const char *at,
                                  const char *end) {
    char separator = state->layout.dialect.separator;
    double *row = builder_row(table);
    bool has_words = false;
    at = record_skip_padding(at, end, separator);
    for (int i = 0; i < table->width; i++) {
        Column *column = &table->columns[i];
        const char *last;
        if (column->kind == CELL_NUMBER) {
            last =
                column->mark == separator ? NULL : read_number(column, (Slice){at, end}, &row[i]);
        } else {
            last = skip_word(at, end, separator);
            state->cells[i] = (Slice){at, last};
            has_words = true;
        }
        if (!last)
            return NULL;
        at = record_skip_padding(last, end, separator);
        if (at < end && *at == separator)
            at = record_skip_padding(at + 1, end, separator);
        else if (i + 1 < table->width && (separator != ' ' || at == last))
            return NULL;
    }
    at += at < end && *at == '\r';
    if (at == end || *at != '\n')
        return NULL;
    for (int i = 0; has_words && i < table->width; i++)
        if (table->columns[i].kind != CELL_NUMBER)
            row[i] = builder_cell(table, i, slice_trimmed(state->cells[i]));
    return at + 1;
}

static void read_cells(TableBuilder *table, Delimited *state, const Record *record) {
    if (record->count < table->width || record->used > table->width) {
        int found = record->count < table->width ? record->count : record->used;
        builder_fail(table, MIN(found, table->width),
                     "the line, which starts %s, has %d cell%s where the table has %d; correct it, "
                     "or start it with # to skip it",
                     slice_quoted(table->cx, record->cells[0]), found, found == 1 ? "" : "s",
                     table->width);
    }
    double *row = builder_row(table);
    for (int i = 0; i < table->width; i++) {
        Slice cell = record->cells[i];
        row[i] = builder_cell(table, i,
                              record->has_quotes ? record_unquoted(cell, &state->scratch) : cell);
    }
    builder_end_row(table);
}

static const char *read_delimited(TableBuilder *table, void *opened, Slice window, bool is_last) {
    Delimited *state = opened;
    Dialect dialect = state->layout.dialect;
    window.first += state->layout.preamble;
    state->layout.preamble = 0;
    const char *zero = memchr(window.first, 0, slice_size(window));
    while (window.first < window.last) {
        const char *next = read_plain_row(table, state, window.first, window.last);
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
