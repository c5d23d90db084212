// What a file format offers to the reader, which shows it the file through a sliding window.
#pragma once

#include "api/formats/table/builder.h"

typedef struct {
    // `window` is the start of the file. Returns the parser's state.
    void *(*open)(TableBuilder *table, Slice window, bool is_last);
    // Reads whole rows, and returns how far it got. The next window starts there.
    const char *(*read)(TableBuilder *table, void *state, Slice window, bool is_last);
} TableParser;

extern const TableParser table_delimited_parser, table_json_parser, table_npy_parser;
