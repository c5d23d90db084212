// Tables in and out. Delimited text, JSON and .npy are told apart by their first bytes, and parsed
// as they arrive, in memory that does not grow with the rows.
#pragma once

#include "api/json.h"

typedef struct {
    // Takes the next rows, up to about a megabyte of them, and copies what it keeps. Every call
    // has the same columns. An empty cell is NaN.
    void (*write)(Context *cx, void *target, Matrix rows);
    void *target;
} TableSink;

typedef struct TableReader TableReader;

// The reader lives in `cx`, and fails through it with the line and column at fault.
TableReader *table_reader_new(Context *cx, TableSink sink);
// The file may be cut into pieces anywhere.
void table_reader_feed(TableReader *reader, Bytes piece);
// Writes the last rows, and returns the table's description: {columns: [names], rows: count, ...}.
json_t *table_reader_finish(TableReader *reader);

// CSV that reads back as the same table. `description` needs only `columns`.
void table_write_header(Text *out, const json_t *description);
void table_write_rows(Text *out, const json_t *description, Matrix rows);
