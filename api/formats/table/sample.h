// The first lines of delimited text, split and classified, from which its layout is worked out.
#pragma once

#include "api/formats/table/records.h"

typedef struct {
    const char *start;
    int64_t number;  // from 1
    bool after_gap;  // an empty line comes before it
    int count, used; // as in a Record
    int filled;      // cells that are not empty
    int values;      // numbers and times
    int words;       // cells of text
    Slice *cells;
    CellKind *kinds;
} SampleLine;

typedef struct {
    Dialect dialect;
    SampleLine *lines; // without comments and empty lines
    int count;
    bool is_cut; // the text ended within a line, and more follows
} Sample;

Sample sample_take(Context *cx, Dialect dialect, Slice text, bool is_last);
// The separator under which the text reads most like a table of numbers.
char sample_separator(Context *cx, Slice text, bool is_last);
