// The table that a parser fills: cells become doubles, and rows go to the sink in batches.
#pragma once

#include "api/formats/table.h"
#include "api/formats/table/cell.h"
#include "api/formats/table/timeline.h"

typedef struct {
    CellKind kind; // CELL_MISSING until a value settles it
    char mark;     // the decimal mark, or 0 until a number shows it
    bool is_long;  // its numbers have shown too many digits for `cell_read_short`
    Timeline timeline;
    json_t *labels, *codes; // of a text column: its distinct texts, and where to find each
    // Among a text column's cells. If numbers win, the first words were a mistake.
    int64_t numbers, words, first_word_line;
    Slice first_word;
} Column;

typedef struct {
    Context *cx;
    TableSink sink;
    int width;
    Column *columns;
    json_t *names, *units; // NULL if the file has none
    json_t *name_positions;
    // What a doubtful "1,234" or "1.234" means in a column that has not shown its decimal mark.
    bool comma_is_decimal, comma_groups, point_in_doubt;
    bool guarded;       // text may stand after an apostrophe, as `cell_needs_guard` has it
    int64_t line;       // being read, from 1; 0 in a file without lines
    bool cite_rows;     // a line may hold many rows
    int64_t first_line; // of the rows, in delimited text
    int64_t rows, last_label_row;
    size_t label_count, label_bytes;
    Matrix batch;
    int batch_rows;
} TableBuilder;

void builder_start(TableBuilder *table, size_t width);
// Adds the next column's name. An empty one becomes c1, c2, ...
void builder_add_name(TableBuilder *table, Slice name);
// Fails, naming the line, and the column unless that is negative.
_Noreturn void builder_fail(const TableBuilder *table, int column, const char *format, ...)
    PRINTF_LIKE(3, 4);

// The row to fill next. It counts once `builder_end_row` is called.
static inline double *builder_row(const TableBuilder *table) {
    return mat_row(table->batch, table->batch_rows);
}

// What to store for a cell, given as text or as a number.
double builder_cell(TableBuilder *table, int index, Slice text);
double builder_number(TableBuilder *table, int index, double value);
void builder_end_row(TableBuilder *table);
json_t *builder_finish(TableBuilder *table);
