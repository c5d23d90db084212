// Works out, from the start of delimited text, where its header and rows are and what they hold.
#pragma once

#include "api/formats/table/builder.h"
#include "api/formats/table/records.h"

typedef struct {
    Dialect dialect;
    size_t preamble; // bytes before the first row
} Layout;

// Starts `table`, with its names, units, kinds of column and first line.
Layout layout_find(TableBuilder *table, Slice text, bool is_last);
