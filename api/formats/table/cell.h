// What the text of one cell says, taken by itself.
#pragma once

#include "api/formats/table/calendar.h"

typedef struct {
    const char *first, *last;
} Slice;

typedef enum { CELL_MISSING, CELL_NUMBER, CELL_TIME, CELL_TEXT } CellKind;

typedef struct {
    CellKind kind;
    // A number: its decimal mark, or 0 if it shows none. In "1,234" the mark is in doubt: `value`
    // is 1.234, and `as_thousands` is 1234.
    double value, as_thousands;
    char mark;
    bool doubtful;
    Moment moment; // a time
} Cell;

static inline size_t slice_size(Slice text) {
    return (size_t)(text.last - text.first);
}

// Whether `text` is one of the NULL-terminated `words`, in any case.
bool slice_is_one_of(Slice text, const char *const *words);
Slice slice_trimmed(Slice text);
// The start of `text`, in quotes, for a message.
const char *slice_quoted(Context *cx, Slice text);

Cell cell_read(Slice text);

// Reads the number at the start of `text` if it has no exponent and at most 15 digits, as most that
// loggers write. Its digits and its power of ten are then exact doubles, so one division rounds it
// correctly (Clinger, "How to read floating point numbers accurately"). Returns its end, or NULL.
static inline const char *cell_read_short(Slice text, char mark, double *value) {
    static const double powers[2][16] = {
        {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15},
        {-1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7, -1e8, -1e9, -1e10, -1e11, -1e12, -1e13,
         -1e14, -1e15}};
    bool negative = text.first < text.last && *text.first == '-';
    const char *first = text.first + negative, *at = first;
    uint64_t whole = 0;
    for (; at < text.last && (unsigned)(*at - '0') < 10; at++)
        whole = 10 * whole + (unsigned)(*at - '0');
    ptrdiff_t digits = at - first, decimals = 0;
    if (at < text.last && *at == mark) {
        for (first = ++at; at < text.last && (unsigned)(*at - '0') < 10; at++)
            whole = 10 * whole + (unsigned)(*at - '0');
        decimals = at - first;
    }
    if (digits == 0 || digits + decimals > 15 || (at < text.last && (*at | ' ') == 'e'))
        return NULL;
    *value = (double)(int64_t)whole / powers[negative][decimals];
    return at;
}

// What `cell_read` would call the text, sooner for a plain number.
CellKind cell_kind(Slice text);

// Text that a spreadsheet would run as a formula, or take for a number, is written after an
// apostrophe. `cell_unguarded` takes that apostrophe off again.
bool cell_needs_guard(Slice text);
Slice cell_unguarded(Slice text);
