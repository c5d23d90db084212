// The rows are found first, as the run of lines richest in numbers. The header is then the first
// full-width line of the last block of text above them, and the lines under it are units.
//
// Whatever might be a damaged row is counted among the rows, where it is reported, so that no
// sample is ever dropped as a title.
#include "api/formats/table/layout.h"

#include "api/formats/table/sample.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    int first, end;  // the run of lines in the sample
    int count, used; // the usual ones among them
    CellKind *kinds; // of `count` columns, by majority
} Body;

static bool is_value(CellKind kind) {
    return kind == CELL_NUMBER || kind == CELL_TIME;
}

static bool is_text_line(const SampleLine *line) {
    return line->words && !line->values;
}

// Lines that start with a value weigh more, since "Sample rate,100" is seldom a row.
static Body richest_run(const Sample *sample) {
    Body best = {0};
    int best_weight = 1, first = 0, weight = 0;
    for (int i = 0; i < sample->count; i++) {
        const SampleLine *line = &sample->lines[i];
        if (is_text_line(line)) {
            first = i + 1;
            weight = 0;
            continue;
        }
        weight += is_value(line->kinds[0]) ? 8 * line->values : line->values + !line->words;
        if (weight >= best_weight) {
            best = (Body){first, i + 1};
            best_weight = weight;
        }
    }
    return best;
}

// The commonest width. The line above the rows, which is likely their header, settles a tie.
static void measure_width(Context *cx, const Sample *sample, Body *body) {
    int widest = 0;
    for (int i = MAX(body->first - 1, 0); i < body->end; i++)
        widest = MAX(widest, sample->lines[i].count);
    int *counts = NEW_ARRAY(cx, int, widest + 1), *used = NEW_ARRAY(cx, int, widest + 1);
    if (body->first > 0)
        counts[sample->lines[body->first - 1].count] = used[sample->lines[body->first - 1].used] =
            1;
    for (int i = body->first; i < body->end; i++) {
        counts[sample->lines[i].count] += 2;
        used[sample->lines[i].used] += 2;
    }
    for (int i = body->first; i < body->end; i++) {
        const SampleLine *line = &sample->lines[i];
        if (!body->count || counts[line->count] > counts[body->count])
            body->count = line->count;
        if (!body->used || used[line->used] > used[body->used])
            body->used = line->used;
    }
    body->count = MAX(body->count, body->used);
}

static CellKind majority_kind(const Sample *sample, const Body *body, int column) {
    int votes[CELL_TEXT + 1] = {0};
    for (int i = body->first; i < body->end; i++)
        if (column < sample->lines[i].used)
            votes[sample->lines[i].kinds[column]]++;
    if (votes[CELL_TEXT] > votes[CELL_NUMBER] + votes[CELL_TIME])
        return CELL_TEXT;
    if (votes[CELL_TIME] > votes[CELL_NUMBER])
        return CELL_TIME;
    return votes[CELL_NUMBER] ? CELL_NUMBER : CELL_MISSING;
}

static Body find_body(TableBuilder *table, const Sample *sample) {
    Body body = richest_run(sample);
    bool is_one_line = sample->count == 1 && sample->lines[0].values && sample->lines[0].words;
    if (is_one_line || (sample->count == 0 && sample->is_cut))
        fail(table->cx, ERROR_UNPARSABLE,
             "line 1: names and numbers run together on one line, or it has no end; curl -d drops "
             "line ends, so send the file with --data-binary");
    if (body.end == 0)
        fail(table->cx, ERROR_UNPARSABLE,
             "line %lld: no rows of numbers were found up to here; send one sample on each line, "
             "with commas, semicolons, tabs or spaces between the cells",
             sample->count ? (long long)sample->lines[sample->count - 1].number : 1);
    measure_width(table->cx, sample, &body);
    body.kinds = NEW_ARRAY(table->cx, CellKind, body.count);
    for (int column = 0; column < body.count; column++)
        body.kinds[column] = majority_kind(sample, &body, column);
    return body;
}

static bool has_width(const SampleLine *line, const Body *body) {
    return line->used >= body->used && line->used <= body->count;
}

static bool is_row(const Sample *sample, int index, const Body *body) {
    const SampleLine *line = &sample->lines[index];
    if (is_text_line(line))
        return false;
    if (index >= body->first && is_value(line->kinds[0]))
        return true;
    if (line->kinds[0] == CELL_NUMBER &&
        (line->values == line->filled ? line->values > 1 : has_width(line, body)))
        return true;
    if (line->count < body->used || line->used > body->count)
        return false;
    for (int i = 0; i < line->used; i++)
        if (is_value(body->kinds[i]) && line->kinds[i] && line->kinds[i] != body->kinds[i])
            return false;
    return true;
}

// ",0,1,2" as pandas writes it, or "time,1,2,3".
static bool numbers_its_columns(Context *cx, const SampleLine *line, const Body *body) {
    if (line->used < 3 || !has_width(line, body) || body->kinds[0] == CELL_TEXT)
        return false;
    bool named = line->kinds[0] == CELL_TEXT && isalpha((unsigned char)*line->cells[0].first);
    for (int i = 1; i < line->used; i++)
        if (!slice_is_one_of(line->cells[i],
                             (const char *[]){arena_printf(cx, "%d", named ? i : i - 1), NULL}))
            return false;
    return named || slice_size(line->cells[0]) == 0;
}

// Returns the header's index, or -1. Failing a line that names every column, most will do.
static int find_header(const Sample *sample, const Body *body, int first_row) {
    int block = first_row, partial = -1;
    while (block > 0 && is_text_line(&sample->lines[block - 1]))
        if (sample->lines[--block].after_gap)
            break;
    for (int i = block; i < first_row; i++) {
        const SampleLine *line = &sample->lines[i];
        bool has_index = line->used > 1 && slice_size(line->cells[0]) == 0;
        if (has_width(line, body) && line->filled + has_index == line->used)
            return i;
        if (partial < 0 && line->count >= body->used && line->used <= body->count &&
            2 * line->filled > body->used)
            partial = i;
    }
    return partial;
}

// Between spaces, "Time (s)   Oil temp" names two columns: brackets stay with the word before
// them, and then, if there are still too many, so do words that are one space apart.
static void join_words(SampleLine *line, const Body *body) {
    for (int pass = 0; pass < 2 && line->used > body->count; pass++) {
        int count = 1;
        for (int i = 1; i < line->used; i++) {
            Slice word = line->cells[i], *previous = &line->cells[count - 1];
            bool in_brackets = slice_size(word) && (*word.first == '(' || *word.first == '[');
            bool adjacent = word.first == previous->last + 1 && *previous->last == ' ';
            if (adjacent && (pass == 1 || in_brackets))
                previous->last = word.last;
            else
                line->cells[count++] = word;
        }
        line->count = line->used = line->filled = line->words = count;
        line->values = 0; // the 1 of "Heater 1" is no longer one
        for (int i = 0; i < count; i++)
            line->values += is_value(cell_kind(line->cells[i]));
    }
}

static bool could_be_decimal_commas(const Sample *sample, const Body *body) {
    for (int i = body->first; i < body->end; i++) {
        const SampleLine *line = &sample->lines[i];
        if (line->count != 2 ||
            cell_read((Slice){line->cells[0].first, line->cells[1].last}).kind != CELL_NUMBER)
            return false;
    }
    return sample->dialect.separator == ',';
}

// Without a header, the line above the rows must be plainly a title.
static void check_title(TableBuilder *table, const Sample *sample, const Body *body, int index) {
    const SampleLine *line = &sample->lines[index];
    bool adjacent = !sample->lines[index + 1].after_gap;
    table->line = line->number;
    if (line->filled == 1 && adjacent && could_be_decimal_commas(sample, body))
        builder_fail(table, -1,
                     "one name stands over what may be one column with decimal commas, or two "
                     "columns; use decimal points, or name both");
    if (line->filled > 1 && adjacent && !has_width(line, body) && sample->dialect.separator != ' ')
        builder_fail(table, -1,
                     "this line has %d cells, and line %lld below it has %d; name every "
                     "column, or start a title with #",
                     line->used, (long long)sample->lines[index + 1].number, body->used);
}

static void read_header(TableBuilder *table, const Sample *sample, int header, int first_row) {
    const SampleLine *names = &sample->lines[header];
    Text scratch = {.cx = table->cx};
    table->line = names->number;
    for (int i = 0; i < table->width; i++)
        builder_add_name(table, cell_unguarded(record_unquoted(names->cells[i], &scratch)));
    if (header + 1 == first_row)
        return;
    table->units = json_array();
    for (int column = 0; column < table->width; column++) {
        Text unit = {.cx = table->cx};
        for (const SampleLine *line = names + 1; line < sample->lines + first_row; line++)
            if (column < line->used && slice_size(line->cells[column]))
                text_printf(&unit, "%s%.*s", unit.size ? " " : "",
                            (int)slice_size(line->cells[column]), line->cells[column].first);
        json_array_append_new(table->units,
                              json_printf(table->cx, "%s", unit.size ? unit.data : ""));
    }
}

// Looks ahead for a column's decimal mark or order of dates. Dates that never show their order,
// and have no time of day to be read by, are kept as text.
static void survey_column(TableBuilder *table, const Sample *sample, int first_row, int index) {
    Column *column = &table->columns[index];
    int points = 0, commas = 0;
    bool bare_dates_in_doubt = column->kind == CELL_TIME;
    for (const SampleLine *line = sample->lines + first_row; line < sample->lines + sample->count;
         line++) {
        if (index >= line->used || line->kinds[index] != column->kind)
            continue;
        Slice text = line->cells[index];
        bool has_comma = memchr(text.first, ',', slice_size(text));
        if (column->kind == CELL_TEXT ||
            (column->kind == CELL_NUMBER && !has_comma && table->comma_groups))
            continue; // it can tell nothing new
        Cell cell = cell_read(text);
        if (cell.kind == CELL_NUMBER) {
            points += cell.mark == '.' && !cell.doubtful;
            commas += cell.mark == ',' && !cell.doubtful;
            table->point_in_doubt |=
                cell.mark == ',' && (!cell.doubtful || table->comma_is_decimal);
        } else if (cell.kind == CELL_TIME && !column->timeline.order) {
            column->timeline.order = calendar_order(&cell.moment);
            bare_dates_in_doubt &= cell.moment.swappable && !cell.moment.has_clock;
        }
    }
    if (points || commas)
        column->mark = commas > points ? ',' : '.';
    table->comma_is_decimal |= column->mark == ',';
    if (bare_dates_in_doubt && !column->timeline.order)
        column->kind = CELL_TEXT;
}

static void survey_columns(TableBuilder *table, const Sample *sample, const Body *body,
                           int first_row) {
    table->comma_is_decimal = sample->dialect.separator == ';';
    table->comma_groups = sample->dialect.separator == ',';
    bool shows_points = false;
    for (int i = 0; i < table->width; i++) {
        table->columns[i].kind = body->kinds[i];
        survey_column(table, sample, first_row, i);
        shows_points |= table->columns[i].mark == '.';
    }
    table->point_in_doubt |= table->comma_is_decimal && !shows_points;
    table->comma_groups &= !table->comma_is_decimal;
    for (int i = 0; table->comma_groups && i < table->width; i++)
        table->columns[i].mark = '.';
}

static int find_first_row(const Sample *sample, const Body *body) {
    int first = 0;
    while (first < body->end && !is_row(sample, first, body))
        first++;
    if (first == body->end)
        return body->first;
    // Lines with numbers, between the header and the first sound row, are damaged rows.
    for (int i = first - 1; i >= 0 && !is_text_line(&sample->lines[i]); i--)
        if (has_width(&sample->lines[i], body) || (i > 0 && is_text_line(&sample->lines[i - 1]) &&
                                                   has_width(&sample->lines[i - 1], body)))
            first = i;
    return first;
}

// Such as "1.5x": not units, but a row in which no cell is sound.
static bool is_all_numerals(const SampleLine *line) {
    for (int i = 0; i < line->used; i++) {
        Slice cell = line->cells[i];
        cell.first += slice_size(cell) > 1 && *cell.first == '-';
        if (slice_size(cell) && (!isdigit((unsigned char)*cell.first) ||
                                 (slice_size(cell) > 1 && cell.first[1] == '/')))
            return false;
    }
    return true;
}

static bool splits_a_timestamp(const Body *body) {
    for (int i = 1; i < body->count; i++)
        if (body->kinds[i - 1] == CELL_TIME && body->kinds[i] == CELL_TIME)
            return true;
    return false;
}

static Layout lay_out(TableBuilder *table, Dialect dialect, Slice text, bool is_last) {
    Sample sample = sample_take(table->cx, dialect, text, is_last);
    Body body = find_body(table, &sample);
    if (sample.count > 1 && numbers_its_columns(table->cx, sample.lines, &body)) {
        sample.lines[0].words = sample.lines[0].filled;
        sample.lines[0].values = 0;
        body = find_body(table, &sample);
    }
    int first_row = find_first_row(&sample, &body);
    bool spaces = dialect.separator == ' ';
    for (int i = 0; spaces && i < first_row; i++)
        join_words(&sample.lines[i], &body);
    int header = find_header(&sample, &body, first_row);
    while (header >= 0 && first_row > header + 1 && is_all_numerals(&sample.lines[first_row - 1]))
        first_row--;
    if (header < 0 && spaces && !dialect.joins_times && splits_a_timestamp(&body))
        return lay_out(table, (Dialect){' ', .joins_times = true}, text, is_last);
    if (header < 0 && first_row > 0)
        check_title(table, &sample, &body, first_row - 1);

    int width = header < 0 ? body.count : MAX(sample.lines[header].used, body.used);
    while (header < 0 && width > body.used && body.kinds[width - 1] == CELL_MISSING)
        width--;
    builder_start(table, (size_t)width);
    if (header >= 0)
        read_header(table, &sample, header, first_row);
    survey_columns(table, &sample, &body, first_row);
    table->line = table->first_line = sample.lines[first_row].number;
    return (Layout){dialect, (size_t)(sample.lines[first_row].start - text.first)};
}

Layout layout_find(TableBuilder *table, Slice text, bool is_last) {
    return lay_out(table, (Dialect){sample_separator(table->cx, text, is_last)}, text, is_last);
}
