// Tables in and out. Delimited text, JSON and .npy are told apart by their first bytes, and parsed
// as they arrive, in memory that does not grow with the rows.
#pragma once

#include "api/json.h"

enum {
    TABLE_MAX_COLUMNS = 10000,
    TABLE_MAX_ROW_BYTES = 1 << 20,
    TABLE_MAX_LABELS = 200000, // different texts, in all the text columns together
    TABLE_MAX_LABEL_BYTES = 8 << 20,
    TABLE_MAX_FORTRAN_BYTES = 256 << 20, // an array stored by columns has to be held whole
};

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
// Writes the last rows, and returns the table's description:
//   columns     the names: trimmed, and distinct
//   rows        their count
//   kinds       per column: "number"; "time", stored as seconds since its first day began; or
//               "text", stored as indices into its labels
//   units       per column, if the file has a line of them
//   first_line  where the rows of delimited text begin
//   times       {name: how to write that column's seconds as times again}, if there are any
//   labels      {name: [texts]}, if there are any
json_t *table_reader_finish(TableReader *reader);

// CSV that reads back as the same table. `description` needs only `columns`.
void table_write_header(Text *out, const json_t *description);
void table_write_rows(Text *out, const json_t *description, Matrix rows);
