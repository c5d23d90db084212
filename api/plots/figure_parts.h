// What the files that draw a figure share. Lengths are in pixels.
#pragma once

#include "api/plots/figure.h"

// figure_scale.c

enum { MOST_TICKS = 64 };

// An axis as it is drawn. `low` and `high` are logarithms if it is logarithmic.
typedef struct {
    bool log;
    double low, high;
    double from, to; // where they fall
} Scale;

typedef struct {
    int count;
    double values[MOST_TICKS];
    const char *labels[MOST_TICKS]; // NULL for a minor tick
} Ticks;

typedef enum { ACROSS, UP } Direction;

// The scale that shows `count` panels from `first` on, without its place.
Scale scale_fit(const Panel *first, int count, Direction direction);
// Widens one of the two, so that a unit has one length on both.
void scale_equalize(Scale *x, Scale *y);
// NaN for a value that the scale cannot show.
double scale_place(Scale scale, double value);
Ticks scale_ticks(Context *cx, Scale scale, const Axis *axis, Direction direction);

// figure_marks.c

void marks_draw(Text *out, const Series *series, Scale x, Scale y);
// The series' sample in a legend, from `x` to the right. Returns its width; `out` may be NULL.
double marks_key(Context *cx, Text *out, const Series *series, double x, double y);

// figure_text.c

enum { FONT_SIZE = 12 };

// An estimate, at FONT_SIZE, that errs on the wide side.
double lettering_width(const char *text);
// The text, or its start and an ellipsis.
const char *lettering_shorten(Context *cx, const char *text, double room);
// Takes the words that fit from the start of `*rest`.
const char *lettering_next_line(Context *cx, const char **rest, double room);
void lettering_escape(Text *out, const char *text);
// `attributes` are markup of our own.
void lettering_draw(Text *out, double x, double y, const char *attributes, const char *text);
