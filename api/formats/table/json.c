// {"columns": [...], "rows": [[...], ...]}, or the rows alone. jansson would hold the whole file
// at forty bytes a number, so the rows are scanned here, one at a time, and it decodes only text.
#include "api/formats/number.h"
#include "api/formats/table/parser.h"

#include <math.h>
#include <string.h>

typedef enum { AT_START, AT_MEMBER, AFTER_MEMBER, AT_FIRST_ROW, AT_ROW, AFTER_ROW, AT_END } Stage;

typedef struct {
    TableBuilder *table;
    Stage stage;
    bool in_object, has_rows;
    const char *at, *end;
    Text decoded;
} Scanner;

static void *open_json(TableBuilder *table, Slice window, bool is_last) {
    (void)window, (void)is_last;
    Scanner *in = NEW(table->cx, Scanner);
    *in = (Scanner){table, .decoded = {.cx = table->cx}};
    table->line = 1;
    return in;
}

// The next character that is not white space, or -1.
static int peek(Scanner *in) {
    for (; in->at < in->end; in->at++) {
        if (*in->at == '\n')
            in->table->line++;
        else if (*in->at != ' ' && *in->at != '\t' && *in->at != '\r')
            return (unsigned char)*in->at;
    }
    return -1;
}

static _Noreturn void fail_expecting(Scanner *in, int column, const char *wanted) {
    builder_fail(in->table, column, "expected %s, but found %s", wanted,
                 peek(in) < 0 ? "the end of the file"
                              : slice_quoted(in->table->cx, (Slice){in->at, in->end}));
}

static bool take(Scanner *in, char wanted) {
    bool found = peek(in) == wanted;
    in->at += found;
    return found;
}

static void expect(Scanner *in, char wanted, const char *description) {
    if (!take(in, wanted))
        fail_expecting(in, -1, description);
}

// `at` is at an opening quote. Returns the closing one, or `end`.
static const char *closing_quote(const char *at, const char *end) {
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return at;
}

// The first `mark` outside strings, or `end`. Counts the commas before it.
static const char *find_mark(const char *at, const char *end, char mark, size_t *commas) {
    for (; at < end && *at != mark; at += at < end) {
        *commas += *at == ',';
        if (*at == '"')
            at = closing_quote(at, end);
    }
    return at;
}

// Valid until the next string is taken.
static Slice take_string(Scanner *in, int column, const char *description) {
    if (peek(in) != '"' || closing_quote(in->at, in->end) == in->end)
        fail_expecting(in, column, description);
    Slice text = {in->at + 1, closing_quote(in->at, in->end)};
    in->at = text.last + 1;
    bool plain = true;
    for (const char *at = text.first; at < text.last; at++)
        plain &= *at != '\\' && (unsigned char)*at >= ' ';
    if (plain)
        return text;
    in->decoded.size = 0;
    char *decoded = text_reserve(&in->decoded, slice_size(text));
    ArenaMark mark = arena_mark(in->table->cx);
    json_error_t error;
    const json_t *string =
        json_loadb(text.first - 1, slice_size(text) + 2, JSON_DECODE_ANY, &error);
    if (!string)
        builder_fail(in->table, column, "%s", error.text);
    size_t size = json_string_length(string);
    memcpy(decoded, json_string_value(string), size);
    arena_release(in->table->cx, mark);
    return (Slice){decoded, decoded + size};
}

static bool take_word(Scanner *in, const char *word) {
    size_t size = strlen(word);
    bool found = (size_t)(in->end - in->at) >= size && memcmp(in->at, word, size) == 0;
    in->at += found ? size : 0;
    return found;
}

// NaN is not JSON, but it is what Python writes for a missing number.
static double take_cell(Scanner *in, int column) {
    if (peek(in) == '"')
        return builder_cell(in->table, column, slice_trimmed(take_string(in, column, "a text")));
    double value;
    const char *last = number_parse(in->at, in->end, '.', &value);
    if (last)
        in->at = last;
    else if (take_word(in, "null"))
        value = NAN;
    else if (take_word(in, "true"))
        value = 1;
    else if (take_word(in, "false"))
        value = 0;
    else
        fail_expecting(in, column, "a number, a text or null");
    return isnan(value) ? NAN : builder_number(in->table, column, value);
}

static void take_row(Scanner *in) {
    TableBuilder *table = in->table;
    table->cite_rows = true;
    expect(in, '[', "a row such as [1, 2]");
    if (!table->width) {
        size_t commas = 0;
        find_mark(in->at, in->end, ']', &commas);
        builder_start(table, table->names ? json_array_size(table->names) : commas + 1);
    }
    double *row = builder_row(table);
    for (int i = 0; i < table->width; i++) {
        if (peek(in) == ']')
            builder_fail(table, i, "the row ends after %d of the table's %d columns", i,
                         table->width);
        if (i > 0)
            expect(in, ',', "a comma");
        row[i] = take_cell(in, i);
    }
    if (peek(in) == ',')
        builder_fail(table, table->width, "the row has more than the table's %d columns",
                     table->width);
    expect(in, ']', "the end of the row");
    builder_end_row(table);
    table->cite_rows = false;
}

static void take_names(Scanner *in) {
    TableBuilder *table = in->table;
    expect(in, '[', "a list of column names");
    do
        builder_add_name(table, take_string(in, -1, "a column's name in quotes"));
    while (take(in, ','));
    expect(in, ']', "the end of the column names");
    if (table->width && json_array_size(table->names) != (size_t)table->width)
        builder_fail(table, -1, "\"columns\" has %zu names, but the rows have %d cells",
                     json_array_size(table->names), table->width);
}

static Stage take_member(Scanner *in) {
    Slice key = take_string(in, -1, "\"columns\" or \"rows\"");
    bool is_rows = slice_is_one_of(key, (const char *[]){"rows", NULL});
    if (!is_rows && !slice_is_one_of(key, (const char *[]){"columns", NULL}))
        builder_fail(in->table, -1,
                     "%s is not a field of a table; send {\"columns\": [names], "
                     "\"rows\": [[numbers], ...]}",
                     slice_quoted(in->table->cx, key));
    if (is_rows ? in->has_rows : in->table->names != NULL)
        builder_fail(in->table, -1, "%s is given twice", slice_quoted(in->table->cx, key));
    expect(in, ':', "a colon");
    if (!is_rows) {
        take_names(in);
        return AFTER_MEMBER;
    }
    in->has_rows = true;
    expect(in, '[', "a list of rows");
    return AT_FIRST_ROW;
}

static Stage step(Scanner *in) {
    Stage after_rows = in->in_object ? AFTER_MEMBER : AT_END;
    switch (in->stage) {
    case AT_START:
        in->in_object = *in->at++ == '{';
        return in->in_object ? AT_MEMBER : AT_FIRST_ROW;
    case AT_MEMBER:
        return take_member(in);
    case AFTER_MEMBER:
        if (take(in, ','))
            return AT_MEMBER;
        expect(in, '}', "a comma or }");
        return AT_END;
    case AT_FIRST_ROW:
        return take(in, ']') ? after_rows : AT_ROW;
    case AT_ROW:
        take_row(in);
        return AFTER_ROW;
    case AFTER_ROW:
        if (take(in, ','))
            return AT_ROW;
        expect(in, ']', "a comma or ]");
        return after_rows;
    default:
        fail_expecting(in, -1, "nothing after the table");
    }
}

// A member or a row is only begun when the bracket that ends it, or that opens the rows, is in
// sight.
static bool is_in_sight(const Scanner *in, bool has_strings) {
    size_t commas = 0;
    if (in->stage != AT_MEMBER && in->stage != AT_ROW)
        return true;
    if (in->end - in->at >= 6 && strncasecmp(in->at, "\"rows\"", 6) == 0)
        return memchr(in->at, '[', (size_t)(in->end - in->at));
    if (!has_strings)
        return memchr(in->at, ']', (size_t)(in->end - in->at));
    return find_mark(in->at, in->end, ']', &commas) < in->end;
}

static const char *read_json(TableBuilder *table, void *state, Slice window, bool is_last) {
    (void)table;
    Scanner *in = state;
    in->at = window.first;
    in->end = window.last;
    bool has_strings = memchr(window.first, '"', slice_size(window));
    while (peek(in) >= 0 && (is_last || is_in_sight(in, has_strings)))
        in->stage = step(in);
    if (is_last && in->stage != AT_END)
        fail_expecting(in, -1, "the rest of the table");
    return in->at;
}

const TableParser table_json_parser = {open_json, read_json};
