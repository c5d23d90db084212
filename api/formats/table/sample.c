// Samples delimited text, and finds its separator by trying each.
#include "api/formats/table/sample.h"

#include "api/formats/table.h"

#include <string.h>

enum { GLANCE_LINES = 24, SAMPLE_LINES = 1000, SAMPLE_CELLS = 100000 };

static SampleLine classify(Context *cx, const Record *record) {
    int count = MIN(record->count, TABLE_MAX_COLUMNS + 1);
    SampleLine line = {.count = count,
                       .used = MIN(record->used, count),
                       .cells = arena_copy(cx, record->cells, (size_t)count, sizeof(Slice)),
                       .kinds = NEW_ARRAY(cx, CellKind, count)};
    for (int i = 0; i < line.used; i++) {
        line.kinds[i] = cell_kind(line.cells[i]);
        line.filled += slice_size(line.cells[i]) > 0;
        line.values += line.kinds[i] == CELL_NUMBER || line.kinds[i] == CELL_TIME;
        line.words += line.kinds[i] == CELL_TEXT;
    }
    return line;
}

static Sample take_lines(Context *cx, Dialect dialect, Slice text, bool is_last, size_t count) {
    int capacity = (int)MIN(slice_size(text), TABLE_MAX_COLUMNS) + 1;
    int most_lines = (int)MIN(slice_size(text), count);
    Slice *cells = arena_reserve(cx, (size_t)capacity, sizeof(Slice));
    Sample sample = {dialect, arena_reserve(cx, (size_t)most_lines, sizeof(SampleLine))};
    int64_t number = 1;
    int cell_count = 0;
    bool after_gap = false;
    while (text.first < text.last && sample.count < most_lines && cell_count < SAMPLE_CELLS) {
        Record record = record_split(dialect, text, is_last, cells, capacity);
        sample.is_cut = record.kind == RECORD_UNFINISHED;
        if (sample.is_cut)
            break;
        if (record.kind == RECORD_BAD_QUOTE) { // one cell of text, and only as far as its line
            const char *end = memchr(text.first, '\n', slice_size(text));
            cells[0] = (Slice){text.first, end ? end : text.last};
            record = (Record){RECORD_CELLS, cells, 1, 1, 1, .next = end ? end + 1 : text.last};
        }
        if (record.used) {
            SampleLine *line = &sample.lines[sample.count++];
            *line = classify(cx, &record);
            line->start = text.first;
            line->number = number;
            line->after_gap = after_gap;
            cell_count += line->count;
        }
        if (record.kind != RECORD_COMMENT)
            after_gap = !record.used;
        number += record.lines;
        text.first = record.next;
    }
    return sample;
}

Sample sample_take(Context *cx, Dialect dialect, Slice text, bool is_last) {
    return take_lines(cx, dialect, text, is_last, SAMPLE_LINES);
}

// Text that holds another separator, or a number after a space.
static bool hides_cells(Slice text) {
    const char *space = memrchr(text.first, ' ', slice_size(text));
    return memchr(text.first, ';', slice_size(text)) ||
           memchr(text.first, '\t', slice_size(text)) ||
           (space && cell_kind((Slice){space + 1, text.last}) == CELL_NUMBER);
}

// The share of a line's cells that are values, marked down for each sign of a wrong split.
static double likeness(const SampleLine *line, char separator) {
    double score = (double)line->values / MAX(line->values + line->words, 1);
    if (line->count == 1)
        score *= 0.9; // "1,5" is more often two numbers than one
    if (separator == ' ' && line->words)
        score *= 0.5; // any sentence splits at spaces
    for (int i = 0; i < line->used; i++)
        if (line->kinds[i] == CELL_TEXT && hides_cells(line->cells[i]))
            return score * 0.25;
    return score;
}

// The mean over the lines, plus a half if a row is just as wide as a line of names above it.
static double table_likeness(const Sample *sample) {
    double sum = 0;
    bool has_header = false;
    for (int i = 0; i < sample->count; i++) {
        const SampleLine *line = &sample->lines[i];
        bool like_previous = i > 0 && line[-1].count == line->count;
        bool like_next = i + 1 < sample->count && line[1].count == line->count;
        bool may_be_prose = sample->dialect.separator == ' ' && line->words;
        if (like_previous || like_next || !may_be_prose)
            sum += likeness(line, sample->dialect.separator);
        has_header |= like_previous && line->values && !may_be_prose && !line->after_gap &&
                      line[-1].words > 1 && !line[-1].values;
    }
    return sum / MAX(sample->count, 1) + 0.5 * has_header;
}

// Returns whether the choice is beyond doubt: the lines end in rows of nothing but values.
static bool best_separator(Context *cx, Slice text, bool is_last, size_t lines, char *best) {
    bool ends_in_a_row = false;
    double best_score = 0;
    *best = ',';
    for (const char *separator = ",;\t "; *separator; separator++) {
        ArenaMark mark = arena_mark(cx);
        Sample sample = take_lines(cx, (Dialect){*separator}, text, is_last, lines);
        double score = table_likeness(&sample);
        if (score > best_score) {
            *best = *separator;
            best_score = score;
            const SampleLine *last = &sample.lines[sample.count - 1];
            ends_in_a_row = last->values > 1 && !last->words;
        }
        arena_release(cx, mark);
    }
    return ends_in_a_row && best_score > 0.9;
}

// A glance settles it, unless the file opens with a long preamble or has much text.
char sample_separator(Context *cx, Slice text, bool is_last) {
    char separator;
    if (!best_separator(cx, text, is_last, GLANCE_LINES, &separator))
        best_separator(cx, text, is_last, SAMPLE_LINES, &separator);
    return separator;
}
