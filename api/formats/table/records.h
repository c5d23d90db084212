// Splits delimited text into records and cells, after RFC 4180, with any kind of line end.
#pragma once

#include "api/formats/table/cell.h"

typedef struct {
    char separator;   // ' ' stands for any run of spaces and tabs
    bool joins_times; // with spaces: a date and the time of day after it are one cell
} Dialect;

typedef enum { RECORD_CELLS, RECORD_COMMENT, RECORD_BAD_QUOTE, RECORD_UNFINISHED } RecordKind;

typedef struct {
    RecordKind kind;
    Slice *cells;    // trimmed, without their quotes; a quote inside is still doubled
    int count;       // of cells; at a bad quote, of those before it
    int used;        // the count without the empty cells at the end
    int lines;       // that it spans
    bool has_quotes; // some cell holds a doubled quote
    const char *next;
} Record;

// Splits the record at the start of `text`, keeping up to `capacity` cells in `cells`. Unless the
// text `is_last`, one that reaches its end is RECORD_UNFINISHED.
Record record_split(Dialect dialect, Slice text, bool is_last, Slice *cells, int capacity);
// The cell with each doubled quote made single, in `scratch` if it had any.
Slice record_unquoted(Slice cell, Text *scratch);

static inline const char *record_skip_padding(const char *at, const char *end, char separator) {
    while (at < end && (*at == ' ' || (*at == '\t' && separator != '\t')))
        at++;
    return at;
}
