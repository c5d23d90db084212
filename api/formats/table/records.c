// The one place that knows about separators, quotes, comments and line ends.
#include "api/formats/table/records.h"

#include <string.h>

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static const char *end_of_line(const char *at, const char *end) {
    while (at < end && !is_line_end(*at))
        at++;
    return at;
}

// Text written with "\r\n" through a Windows text stream ends its lines in "\r\r\n".
static const char *after_line_end(const char *at, const char *end) {
    for (int size = 1; size <= 3 && size <= end - at; size++)
        if (memcmp(at, &"\r\r\n"[3 - size], (size_t)size) == 0)
            return at + size;
    return at < end ? at + 1 : end;
}

// A spreadsheet's error in the first column begins a row, not a comment.
static bool is_comment(const char *at, const char *end) {
    static const char *const errors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NUM!", "#NAME?",  "#NULL!"};
    if (at == end || *at != '#')
        return false;
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if ((size_t)(end - at) >= strlen(errors[i]) && !memcmp(at, errors[i], strlen(errors[i])))
            return false;
    return true;
}

// Returns the closing quote, or `end`.
static const char *scan_quoted(const char *at, const char *end, Record *record) {
    for (; at < end; at++) {
        record->lines += *at == '\n';
        if (*at != '"')
            continue;
        if (at + 1 == end || at[1] != '"')
            break;
        record->has_quotes = true;
        at++;
    }
    return at;
}

static const char *scan_bare(const char *at, const char *end, char separator) {
    char other = separator == ' ' ? '\t' : separator;
    while (at < end && *at != separator && *at != other && !is_line_end(*at))
        at++;
    return at;
}

static const char *scan_cell(Dialect dialect, const char *at, const char *end) {
    const char *last = scan_bare(at, end, dialect.separator);
    if (!dialect.joins_times)
        return last;
    const char *joined = scan_bare(record_skip_padding(last, end, ' '), end, ' ');
    Moment moment;
    return calendar_read(at, joined, &moment) ? joined : last;
}

// Returns where the cells end.
static const char *split_cells(Dialect dialect, const char *at, const char *end, Record *record,
                               int capacity) {
    char separator = dialect.separator;
    for (;; at = record_skip_padding(at + (separator != ' '), end, separator)) {
        Slice cell = {at, at};
        if (at < end && *at == '"') {
            cell = (Slice){at + 1, scan_quoted(at + 1, end, record)};
            at = cell.last == end ? end : record_skip_padding(cell.last + 1, end, separator);
            bool separated = separator == ' ' ? at > cell.last + 1 : at < end && *at == separator;
            if (cell.last == end || !(at == end || is_line_end(*at) || separated)) {
                record->kind = RECORD_BAD_QUOTE;
                return end_of_line(at, end);
            }
        } else {
            cell.last = scan_cell(dialect, at, end);
            at = record_skip_padding(cell.last, end, separator);
        }
        cell = slice_trimmed(cell);
        if (record->count < capacity)
            record->cells[record->count] = cell;
        record->count++;
        if (cell.first < cell.last)
            record->used = record->count;
        if (at == end || is_line_end(*at))
            return at;
    }
}

Record record_split(Dialect dialect, Slice text, bool is_last, Slice *cells, int capacity) {
    Record record = {.cells = cells, .lines = 1};
    const char *at = record_skip_padding(text.first, text.last, dialect.separator);
    if (is_comment(at, text.last)) {
        record.kind = RECORD_COMMENT;
        at = end_of_line(at, text.last);
    } else {
        at = split_cells(dialect, at, text.last, &record, capacity);
    }
    record.next = after_line_end(at, text.last);
    if (!is_last && text.last - at < 3) // the line end may go on
        record.kind = RECORD_UNFINISHED;
    return record;
}

Slice record_unquoted(Slice cell, Text *scratch) {
    if (!memmem(cell.first, slice_size(cell), "\"\"", 2))
        return cell;
    scratch->size = 0;
    char *first = text_reserve(scratch, slice_size(cell)), *last = first;
    for (const char *at = cell.first; at < cell.last; at++) {
        *last++ = *at;
        at += *at == '"' && at + 1 < cell.last && at[1] == '"';
    }
    return (Slice){first, last};
}
