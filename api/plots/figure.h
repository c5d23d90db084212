// A figure: panels of series, drawn as SVG. It lives in its context's arena, and borrows the arrays
// and texts that it is given. Any text may be a user's; a value that is not finite leaves a gap.
#pragma once

#include "api/text.h"

// Colours 0 to PALETTE_SIZE - 1 are told apart with any common colour blindness.
enum { BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, PALETTE_SIZE, GREY = PALETTE_SIZE };

typedef enum {
    MARK_LINE,
    MARK_STAIRS, // each value holds until the next
    MARK_BROAD,  // a line that still shows when another is drawn over it
    MARK_DASHES,
    MARK_LEVEL, // a dashed line across the panel at y[0], with no x
    MARK_BAND,  // from y up to z
    MARK_STEMS, // from zero to y
    MARK_BARS,  // likewise, one unit of x wide
    MARK_RANGE, // from x across to z
    MARK_DOTS,
    MARK_CLOUD, // many faint dots
    MARK_CROSSES,
    MARK_RINGS,
    MARK_CELLS, // unit squares, shaded by z
} Mark;

typedef struct Series {
    Mark mark;
    int colour;
    const char *label; // in the figure's legend, once; may be NULL
    int count;
    const double *x, *y, *z;
    bool loose; // it may stretch the axes only a little, and is cut off past that
    struct Series *next;
} Series;

typedef struct {
    const char *label;
    bool log;
    bool whole;               // ticks fall on whole numbers
    bool degrees;             // or on multiples of 15 degrees
    double low, high;         // fixed, if they differ
    const char *const *names; // NULL-terminated: those of 0, 1, .., from the left or the top
} Axis;

typedef struct Panel {
    const char *title;
    Axis x, y;
    bool square; // with one scale on both axes
    Series *series;
    struct Panel *next;
} Panel;

// Start one as `Figure figure = {cx, width}`. Panels are stacked, and neighbours with the same x
// label share that axis. Square panels stand side by side where there is room.
typedef struct {
    Context *cx;
    int width; // pixels
    const char *title, *caption;
    Panel *panels;
} Figure;

// Adds a copy of `settings`.
Panel *figure_panel(Figure *figure, Panel settings);
// Later series are drawn over earlier ones.
void figure_add(Figure *figure, Panel *panel, Series series);
// first, first + step, ..
double *figure_steps(const Figure *figure, int count, double first, double step);
// Adds a sentence to the caption.
void figure_remark(Figure *figure, const char *format, ...) PRINTF_LIKE(2, 3);

Bytes figure_svg(const Figure *figure);
