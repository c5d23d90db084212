// What the text of one cell says, taken by itself.
#pragma once

#include "api/formats/table/calendar.h"

typedef struct {
    const char *first, *last;
} Span;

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

static inline size_t span_size(Span text) {
    return (size_t)(text.last - text.first);
}

// Whether `text` is one of the NULL-terminated `words`, in any case.
bool span_is_one_of(Span text, const char *const *words);
Span span_trimmed(Span text);
// The start of `text`, in quotes, for a message.
const char *span_quoted(Context *cx, Span text);

Cell cell_read(Span text);

// Text that a spreadsheet would run as a formula, or take for a number, is written after an
// apostrophe. `cell_unguarded` takes that apostrophe off again.
bool cell_needs_guard(Span text);
Span cell_unguarded(Span text);
