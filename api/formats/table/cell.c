// Numbers as people write them: either decimal mark, grouped thousands, words for "no value".
#include "api/formats/table/cell.h"

#include "api/formats/number.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_SPELLED_NUMBER = 400, LONGEST_QUOTE = 40 };

static const char *const missing_words[] = {"nan",  "-nan", "na",  "n/a",  "#n/a",
                                            "null", "none", "nat", "<na>", NULL};
// Besides the mark that is not the decimal one: no-break and thin spaces, and Swiss apostrophes.
static const char *const group_marks[] = {"\u00a0", "\u202f", "\u2009", "'", "\u2019", NULL};

bool slice_is_one_of(Slice text, const char *const *words) {
    size_t size = slice_size(text);
    for (; *words; words++)
        if (strlen(*words) == size && strncasecmp(text.first, *words, size) == 0)
            return true;
    return false;
}

Slice slice_trimmed(Slice text) {
    while (text.first < text.last && (*text.first == ' ' || *text.first == '\t'))
        text.first++;
    while (text.first < text.last && (text.last[-1] == ' ' || text.last[-1] == '\t'))
        text.last--;
    return text;
}

const char *slice_quoted(Context *cx, Slice text) {
    return arena_printf(cx, "\"%.*s%s\"", (int)MIN(slice_size(text), LONGEST_QUOTE), text.first,
                        slice_size(text) > LONGEST_QUOTE ? "..." : "");
}

static bool skip(Slice *text, const char *prefix) {
    size_t size = strlen(prefix);
    if (slice_size(*text) < size || memcmp(text->first, prefix, size) != 0)
        return false;
    text->first += size;
    return true;
}

static size_t copy_digits(Slice *text, char **out) {
    const char *start = text->first;
    while (text->first < text->last && isdigit((unsigned char)*text->first))
        *(*out)++ = *text->first++;
    return (size_t)(text->first - start);
}

static bool skip_group_mark(Slice *text, const char *usual) {
    if (slice_size(*text) < 4) // a mark and three digits
        return false;
    for (const char *const *mark = group_marks; *mark; mark++)
        if (skip(text, *mark))
            return true;
    return skip(text, usual);
}

static bool read_plain(Slice text, char mark, double *value) {
    return number_parse(text.first, text.last, mark, value) == text.last;
}

// Reads "1,234,567.8": one to three digits, then groups of exactly three.
static bool read_grouped(Slice text, char mark, double *value) {
    char digits[LONGEST_SPELLED_NUMBER], *end = digits;
    if (slice_size(text) > sizeof digits)
        return false;
    size_t leading = copy_digits(&text, &end), groups = 0;
    if (leading < 1 || leading > 3 || digits[0] == '0')
        return false;
    for (; skip_group_mark(&text, mark == '.' ? "," : "."); groups++)
        if (copy_digits(&text, &end) != 3)
            return false;
    if (text.first < text.last && *text.first == mark) {
        *end++ = *text.first++;
        copy_digits(&text, &end);
    }
    return groups > 0 && text.first == text.last && read_plain((Slice){digits, end}, mark, value);
}

static bool read_unsigned(Slice text, Cell *cell) {
    bool has_point = memchr(text.first, '.', slice_size(text));
    bool has_comma = memchr(text.first, ',', slice_size(text));
    char mark = has_comma ? ',' : '.', other = has_comma ? '.' : ',';
    if (read_plain(text, mark, &cell->value))
        cell->doubtful = (has_point || has_comma) && read_grouped(text, other, &cell->as_thousands);
    else if (read_grouped(text, other, &cell->value))
        mark = other;
    else if (!read_grouped(text, mark, &cell->value))
        return false;
    if (has_point || has_comma)
        cell->mark = mark;
    return true;
}

static bool read_number(Slice text, Cell *cell) {
    bool negative = skip(&text, "-") || skip(&text, "\u2212");
    if (!negative)
        skip(&text, "+");
    if (text.first == text.last || *text.first == '-' || !read_unsigned(text, cell))
        return false;
    if (negative) {
        cell->value = -cell->value;
        cell->as_thousands = -cell->as_thousands;
    }
    return !isnan(cell->value);
}

Cell cell_read(Slice text) {
    Cell cell = {CELL_TEXT};
    if (text.first == text.last || (slice_size(text) <= 4 && slice_is_one_of(text, missing_words)))
        cell.kind = CELL_MISSING;
    else if (read_number(text, &cell))
        cell.kind = CELL_NUMBER;
    else if (calendar_read(text.first, text.last, &cell.moment))
        cell.kind = CELL_TIME;
    return cell;
}

CellKind cell_kind(Slice text) {
    double value;
    bool is_plain = text.first < text.last && (cell_read_short(text, '.', &value) == text.last ||
                                               (read_plain(text, '.', &value) && !isnan(value)));
    return is_plain ? CELL_NUMBER : cell_read(text).kind;
}

bool cell_needs_guard(Slice text) {
    while (skip(&text, "'"))
        continue;
    if (text.first == text.last)
        return false;
    return strchr("=+-@\t\r\n", *text.first) || cell_read(text).kind != CELL_TEXT;
}

Slice cell_unguarded(Slice text) {
    if (text.first < text.last && *text.first == '\'' && cell_needs_guard(text))
        text.first++;
    return text;
}
