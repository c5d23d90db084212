// Gathers the pieces of a file into windows of one size, so that how it was cut cannot change what
// is read, and hands them to the parser for its format.
#include "api/formats/table/parser.h"

#include <ctype.h>
#include <string.h>

struct TableReader {
    TableBuilder table;
    Text window;
    const TableParser *parser;
    void *state;
};

TableReader *table_reader_new(Context *cx, TableSink sink) {
    TableReader *reader = NEW(cx, TableReader);
    reader->table = (TableBuilder){.cx = cx, .sink = sink};
    reader->window = (Text){.cx = cx};
    return reader;
}

static bool starts_with(Slice text, const char *prefix) {
    return slice_size(text) >= strlen(prefix) && memcmp(text.first, prefix, strlen(prefix)) == 0;
}

static Slice after_space(Slice text) {
    while (text.first < text.last && isspace((unsigned char)*text.first))
        text.first++;
    return text;
}

static const TableParser *parser_for(Context *cx, Slice start) {
    if (starts_with(start, "\x93NUMPY"))
        return &table_npy_parser;
    if (memchr(start.first, 0, MIN(slice_size(start), 1024)))
        fail(cx, ERROR_UNPARSABLE,
             "line 1: the file is binary, such as a workbook, an archive or UTF-16 text; save it "
             "as CSV in UTF-8");
    start = after_space(start);
    if (starts_with(start, "[")) // a header may open with a bracket too, as in "[s],[V]"
        start = after_space((Slice){start.first + 1, start.last});
    else if (!starts_with(start, "{"))
        return &table_delimited_parser;
    bool is_json = starts_with(start, "{") || starts_with(start, "[");
    return is_json ? &table_json_parser : &table_delimited_parser;
}

static void read_window(TableReader *reader, bool is_last) {
    TableBuilder *table = &reader->table;
    Text *text = &reader->window;
    Slice window = {text->data, text->data + text->size};
    if (!reader->parser) {
        if (starts_with(window, "\xef\xbb\xbf"))
            window.first += 3;
        reader->parser = parser_for(table->cx, window);
        reader->state = reader->parser->open(table, window, is_last);
    }
    window.first = reader->parser->read(table, reader->state, window, is_last);
    if (slice_size(window) == TABLE_MAX_ROW_BYTES)
        builder_fail(table, -1, "the row is longer than %d MB; look for a quote that is not closed",
                     TABLE_MAX_ROW_BYTES >> 20);
    memmove(text->data, window.first, slice_size(window));
    text->size = slice_size(window);
}

void table_reader_feed(TableReader *reader, Bytes piece) {
    for (size_t taken = 0; taken < piece.size;) {
        if (reader->window.size == TABLE_MAX_ROW_BYTES)
            read_window(reader, false);
        size_t size = MIN(piece.size - taken, TABLE_MAX_ROW_BYTES - reader->window.size);
        text_append(&reader->window, (const char *)piece.data + taken, size);
        taken += size;
    }
}

json_t *table_reader_finish(TableReader *reader) {
    if (!reader->window.data)
        fail(reader->table.cx, ERROR_UNPARSABLE,
             "the file is empty; with curl, send it as --data-binary @FILE");
    read_window(reader, true);
    return builder_finish(&reader->table);
}
