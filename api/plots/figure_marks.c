// Draws each kind of series.
#include "api/plots/figure_parts.h"

#include <math.h>

enum { KEY_WIDTH = 20, RAMP_CELLS = 10, RAMP_CELL_WIDTH = 8, DENSE_POINTS = 700 };

// Okabe and Ito, "Color Universal Design", without their yellow, which is faint on white.
static const char *const palette[] = {
    [BLUE] = "#0072b2",   [VERMILION] = "#d55e00", [GREEN] = "#009e73", [ORANGE] = "#e69f00",
    [PURPLE] = "#cc79a7", [SKY] = "#56b4e9",       [BLACK] = "#22272e", [GREY] = "#8b949e"};

typedef struct {
    Text *out;
    const Series *series;
    Scale x, y;
} Pen;

typedef struct {
    double x, y, z;
    bool shown;
} Point;

static Point point_at(const Pen *pen, int i) {
    const Series *series = pen->series;
    Point point = {scale_place(pen->x, series->x[i]), scale_place(pen->y, series->y[i])};
    if (series->mark == MARK_BAND || series->mark == MARK_RANGE)
        point.z = scale_place(series->mark == MARK_BAND ? pen->y : pen->x, series->z[i]);
    point.shown = !isnan(point.x + point.y + point.z);
    return point;
}

static void trace_circle(Text *out, Point centre, double radius) {
    text_printf(out, "M%.1f %.1fa%g %g 0 1 0 %g 0a%g %g 0 1 0 %g 0", centre.x - radius, centre.y,
                radius, radius, 2 * radius, radius, radius, -2 * radius);
}

// A point between two gaps becomes a dot.
static void trace_line(const Pen *pen) {
    bool joined = false;
    for (int i = 0; i < pen->series->count; i++) {
        Point point = point_at(pen, i);
        if (point.shown && !joined && (i + 1 == pen->series->count || !point_at(pen, i + 1).shown))
            trace_circle(pen->out, point, 1);
        else if (point.shown && !joined)
            text_printf(pen->out, "M%.1f %.1f", point.x, point.y);
        else if (point.shown && pen->series->mark == MARK_STAIRS)
            text_printf(pen->out, "H%.1fV%.1f", point.x, point.y);
        else if (point.shown)
            text_printf(pen->out, "L%.1f %.1f", point.x, point.y);
        joined = point.shown;
    }
}

static void trace_level(const Pen *pen) {
    double y = scale_place(pen->y, pen->series->y[0]);
    if (!isnan(y))
        text_printf(pen->out, "M%.1f %.1fH%.1f", pen->x.from, y, pen->x.to);
}

// Out along the bottom and back along the top, for each stretch without a gap.
static void trace_band(const Pen *pen) {
    for (int first = 0, end; first < pen->series->count; first = end + 1) {
        for (end = first; end < pen->series->count && point_at(pen, end).shown; end++) {
            Point point = point_at(pen, end);
            text_printf(pen->out, "%c%.1f %.1f", end == first ? 'M' : 'L', point.x, point.y);
        }
        for (int i = end - 1; i >= first; i--)
            text_printf(pen->out, "L%.1f %.1f", point_at(pen, i).x, point_at(pen, i).z);
    }
}

static double pixels_per_unit(Scale scale) {
    return fabs((scale.to - scale.from) / (scale.high - scale.low));
}

static void trace_symbols(const Pen *pen) {
    Text *out = pen->out;
    double base = pen->y.log ? pen->y.from : scale_place(pen->y, 0);
    double bar = 0.8 * pixels_per_unit(pen->x);
    for (int i = 0; i < pen->series->count; i++) {
        Point at = point_at(pen, i);
        if (!at.shown)
            continue;
        switch (pen->series->mark) {
        case MARK_STEMS:
            text_printf(out, "M%.1f %.1fV%.1f", at.x, base, at.y);
            trace_circle(out, at, 2);
            break;
        case MARK_BARS:
            text_printf(out, "M%.1f %.1fV%.1fh%.1fV%.1fz", at.x - bar / 2, base, at.y, bar, base);
            break;
        case MARK_RANGE:
            text_printf(out, "M%.1f %.1fH%.1f", at.x, at.y, at.z);
            break;
        case MARK_CROSSES:
            text_printf(out, "M%.1f %.1fl8 8m0 -8l-8 8", at.x - 4, at.y - 4);
            break;
        case MARK_RINGS:
            trace_circle(out, at, 4.5);
            break;
        default:
            text_printf(out, "M%.1f %.1fh.01", at.x, at.y);
        }
    }
}

// Cells

typedef struct {
    double low, high;
} Interval;

static Interval span_of_cells(const Series *series) {
    Interval span = {NAN, NAN};
    for (int i = 0; i < series->count; i++)
        span = (Interval){fmin(span.low, series->z[i]), fmax(span.high, series->z[i])};
    return span;
}

// One hue, from light to dark, which reads the same to every eye.
static void draw_cell(Text *out, double x, double y, double width, double height, double share) {
    text_printf(out, "<path d='M%.1f %.1fh%.1fv%.1fh%.1fz' fill='#%02x%02x%02x'/>\n", x, y, width,
                height, -width, (int)(226 - 218 * share), (int)(239 - 149 * share),
                (int)(249 - 93 * share));
}

static void draw_cells(const Pen *pen) {
    Interval span = span_of_cells(pen->series);
    double width = pixels_per_unit(pen->x) - 1, height = pixels_per_unit(pen->y) - 1;
    for (int i = 0; i < pen->series->count; i++) {
        Point at = point_at(pen, i);
        double value = pen->series->z[i], share = (value - span.low) / (span.high - span.low);
        if (at.shown && !isnan(value))
            draw_cell(pen->out, at.x - width / 2, at.y - height / 2, width, height,
                      isfinite(share) ? share : 0.5);
    }
}

static double key_of_cells(Context *cx, Text *out, const Series *series, double x, double y) {
    Interval span = span_of_cells(series);
    const char *low = isnan(span.low) ? "" : arena_printf(cx, "%.3g", span.low);
    const char *high = isnan(span.high) ? "" : arena_printf(cx, "%.3g", span.high);
    double ramp = lettering_width(low) + 4, end = ramp + RAMP_CELLS * RAMP_CELL_WIDTH + 4;
    if (out) {
        lettering_draw(out, x, y + 4, "", low);
        for (int i = 0; i < RAMP_CELLS; i++)
            draw_cell(out, x + ramp + i * RAMP_CELL_WIDTH, y - 5, RAMP_CELL_WIDTH + 0.5, 10,
                      i / (RAMP_CELLS - 1.0));
        lettering_draw(out, x + end, y + 4, "", high);
    }
    return end + lettering_width(high) + 2;
}

// Series

static const struct {
    void (*trace)(const Pen *pen);
    double stroke; // its width
    bool filled;
    const char *attributes;
} styles[] = {
    [MARK_LINE] = {trace_line, 1.6},
    [MARK_STAIRS] = {trace_line, 1.6},
    [MARK_BROAD] = {trace_line, 3.8, false, " opacity='.55'"},
    [MARK_DASHES] = {trace_line, 1.1, false, " stroke-dasharray='4 4'"},
    [MARK_LEVEL] = {trace_level, 1.1, false, " stroke-dasharray='4 4'"},
    [MARK_BAND] = {trace_band, 0, true, " opacity='.2'"},
    [MARK_STEMS] = {trace_symbols, 1.4, true},
    [MARK_BARS] = {trace_symbols, 0, true},
    [MARK_RANGE] = {trace_symbols, 9, false, " opacity='.25'"},
    [MARK_DOTS] = {trace_symbols, 8},
    [MARK_CLOUD] = {trace_symbols, 3.5, false, " opacity='.55'"},
    [MARK_CROSSES] = {trace_symbols, 1.8},
    [MARK_RINGS] = {trace_symbols, 1.6},
};

void marks_draw(Text *out, const Series *series, Scale x, Scale y) {
    Pen pen = {out, series, x, y};
    if (series->mark == MARK_CELLS) {
        draw_cells(&pen);
        return;
    }
    const char *colour = palette[series->colour], *attributes = styles[series->mark].attributes;
    bool dense = series->mark <= MARK_STAIRS && series->count > DENSE_POINTS;
    text_printf(out, "<path fill='%s' stroke='%s' stroke-width='%g'%s d='",
                styles[series->mark].filled ? colour : "none", colour,
                dense ? 1.2 : styles[series->mark].stroke, attributes ? attributes : "");
    styles[series->mark].trace(&pen);
    text_put(out, "'/>\n");
}

double marks_key(Context *cx, Text *out, const Series *series, double x, double y) {
    static const double ends[] = {-1, 1}, inset[] = {-0.6, 0.6}, tall[] = {2};
    static const double middle[] = {0, 0}, below[] = {-1, -1}, above[] = {1, 1};
    if (series->mark == MARK_CELLS)
        return key_of_cells(cx, out, series, x, y);
    Series sample = {series->mark, series->colour, .count = 2, ends, middle};
    if (series->mark == MARK_BAND)
        sample.y = below, sample.z = above;
    if (series->mark > MARK_BAND)
        sample.count = 1, sample.x = middle;
    if (series->mark == MARK_BARS)
        sample.y = tall;
    if (series->mark == MARK_RANGE)
        sample.x = inset, sample.z = inset + 1;
    double lower = series->mark == MARK_BARS ? 5 : 0;
    if (out)
        marks_draw(out, &sample, (Scale){false, -1, 1, x, x + KEY_WIDTH},
                   (Scale){false, -1, 1, y + 5 + lower, y - 5 + lower});
    return KEY_WIDTH;
}
