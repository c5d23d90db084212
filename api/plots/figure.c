// Lays a figure out: the heading and legend, then each panel with its axes.
#include "api/plots/figure_parts.h"

#include <math.h>
#include <string.h>

enum {
    MARGIN = 14,
    LINE = 18, // of text
    NAMED_ROW = 22,
    LONGEST_NAME = 190,
    LEAST_SQUARE = 300,
    LARGEST_SQUARE = 400,
};

#define INK "fill='#22272e'"
#define CENTRED "text-anchor='middle'"

Panel *figure_panel(Figure *figure, Panel settings) {
    Panel **end = &figure->panels;
    while (*end)
        end = &(*end)->next;
    return *end = arena_copy(figure->cx, &settings, 1, sizeof settings);
}

void figure_add(Figure *figure, Panel *panel, Series series) {
    Series **end = &panel->series;
    while (*end)
        end = &(*end)->next;
    *end = arena_copy(figure->cx, &series, 1, sizeof series);
}

double *figure_steps(const Figure *figure, int count, double first, double step) {
    double *values = NEW_ARRAY(figure->cx, double, count);
    for (int i = 0; i < count; i++)
        values[i] = first + i * step;
    return values;
}

void figure_remark(Figure *figure, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *sentence = arena_vprintf(figure->cx, format, arguments);
    va_end(arguments);
    figure->caption =
        figure->caption ? arena_printf(figure->cx, "%s %s", figure->caption, sentence) : sentence;
}

// The heading. Each function takes the height used so far, and returns the new one.

static double draw_heading(Text *out, const Figure *figure, double y) {
    double room = figure->width - 2 * MARGIN;
    for (const char *rest = figure->title; *rest;)
        lettering_draw(out, MARGIN, y += LINE, INK " font-size='15' font-weight='600'",
                       lettering_next_line(out->cx, &rest, room / 1.35));
    for (const char *rest = figure->caption; rest && *rest;)
        lettering_draw(out, MARGIN, y += LINE, "", lettering_next_line(out->cx, &rest, room));
    return y;
}

static const Series *first_with_label(const Figure *figure, const char *label) {
    for (const Panel *panel = figure->panels; panel; panel = panel->next)
        for (const Series *series = panel->series; series; series = series->next)
            if (series->label && strcmp(series->label, label) == 0)
                return series;
    return NULL;
}

static double draw_legend(Text *out, const Figure *figure, double y) {
    double x = INFINITY, right = figure->width - MARGIN;
    for (const Panel *panel = figure->panels; panel; panel = panel->next)
        for (const Series *series = panel->series; series; series = series->next) {
            if (!series->label || first_with_label(figure, series->label) != series)
                continue;
            double key = marks_key(out->cx, NULL, series, 0, 0) + 6;
            const char *label = lettering_shorten(out->cx, series->label, right - MARGIN - key);
            if (x + key + lettering_width(label) > right) {
                y += isinf(x) ? LINE + 6 : LINE;
                x = MARGIN;
            }
            marks_key(out->cx, out, series, x, y - 4);
            lettering_draw(out, x + key, y, INK, label);
            x += key + lettering_width(label) + 16;
        }
    return y;
}

// Panels

typedef struct {
    const Panel *panel;
    int number;
    Scale x, y;
    bool shares_next; // the panel below labels the x axis
    double name_room; // for the label of one tick
} Frame;

static bool shares_axis(const Panel *panel) {
    const Panel *next = panel->next;
    return next && !panel->square && panel->x.label && next->x.label &&
           strcmp(panel->x.label, next->x.label) == 0;
}

static double panel_height(const Figure *figure, const Frame *frame, int count) {
    if (frame->panel->y.names)
        return fabs(frame->y.high - frame->y.low) * NAMED_ROW;
    double height = count == 1 ? 320 : count == 2 ? 190 : count == 3 ? 140 : 105;
    return fmin(height, 0.6 * figure->width);
}

static double widest_label(const Ticks *ticks, double most) {
    double width = 0;
    for (int i = 0; i < ticks->count; i++)
        width = fmax(width, ticks->labels[i] ? lettering_width(ticks->labels[i]) : 0);
    return fmin(width, most);
}

// What the y axis takes to the left of the frame.
static double gutter(Context *cx, const Frame *frame) {
    Ticks ticks = scale_ticks(cx, frame->y, &frame->panel->y, UP);
    return (frame->panel->y.label ? LINE + 4 : 0) + widest_label(&ticks, frame->name_room) + 8;
}

static void draw_grid_line(Text *out, bool major, double x, double y, char way, double end) {
    text_printf(out, "<path d='M%.1f %.1f%c%.1f' stroke='%s' shape-rendering='crispEdges'/>\n", x,
                y, way, end, major ? "#e3e6ea" : "#f3f4f6");
}

static void draw_y_axis(Text *out, const Frame *frame, double left) {
    const Axis *axis = &frame->panel->y;
    Ticks ticks = scale_ticks(out->cx, frame->y, axis, UP);
    for (int i = 0; i < ticks.count; i++) {
        double y = scale_place(frame->y, ticks.values[i]);
        if (!frame->panel->x.names || !axis->names)
            draw_grid_line(out, ticks.labels[i], frame->x.from, y, 'H', frame->x.to);
        if (ticks.labels[i])
            lettering_draw(out, frame->x.from - 7, y + 4, "text-anchor='end'",
                           lettering_shorten(out->cx, ticks.labels[i], frame->name_room));
    }
    if (axis->label)
        lettering_draw(out, -(frame->y.from + frame->y.to) / 2, left + FONT_SIZE - 2,
                       INK " " CENTRED " transform='rotate(-90)'",
                       lettering_shorten(out->cx, axis->label, frame->y.from - frame->y.to + 12));
}

// Returns the y at which it ends. Names that do not fit side by side are turned.
static double draw_x_axis(Text *out, const Frame *frame) {
    const Axis *axis = &frame->panel->x;
    Ticks ticks = scale_ticks(out->cx, frame->x, axis, ACROSS);
    double bottom = frame->y.from, length = frame->x.to - frame->x.from;
    double widest = widest_label(&ticks, frame->name_room);
    bool turned = axis->names && (widest + 6) * ticks.count > length;
    for (int i = 0; i < ticks.count; i++) {
        double x = scale_place(frame->x, ticks.values[i]);
        if (!axis->names)
            draw_grid_line(out, ticks.labels[i], x, frame->y.to, 'V', bottom);
        if (!ticks.labels[i] || frame->shares_next)
            continue;
        const char *label = lettering_shorten(out->cx, ticks.labels[i], frame->name_room);
        double overhang = x + lettering_width(label) / 2 - frame->x.to - MARGIN;
        if (turned)
            lettering_draw(out, -bottom - 6, x + 4, "text-anchor='end' transform='rotate(-90)'",
                           label);
        else
            lettering_draw(out, x - fmax(0, overhang), bottom + LINE - 1, CENTRED, label);
    }
    if (frame->shares_next)
        return bottom;
    bottom += turned ? widest + 6 : LINE;
    if (axis->label)
        lettering_draw(out, frame->x.from + length / 2, bottom += LINE, INK " " CENTRED,
                       lettering_shorten(out->cx, axis->label, length));
    return bottom + 4;
}

// Draws the frame from `left` and below `top`. Returns the y at which it ends.
static double draw_frame(Text *out, Frame *frame, double left, double top) {
    const Panel *panel = frame->panel;
    double width = frame->x.to - frame->x.from, height = frame->y.from - frame->y.to;
    top += 14;
    if (panel->title) {
        lettering_draw(out, frame->x.from, top + FONT_SIZE - 2, INK,
                       lettering_shorten(out->cx, panel->title, width));
        top += LINE - 1;
    }
    frame->y.to = top;
    frame->y.from = top + height;
    draw_y_axis(out, frame, left);
    double bottom = draw_x_axis(out, frame);
    const char *box = arena_printf(out->cx, "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f'",
                                   frame->x.from, top, width, height);
    text_printf(out, "%s fill='none' stroke='#b6bdc6' shape-rendering='crispEdges'/>\n", box);
    text_printf(out, "<clipPath id='panel%d'>%s/></clipPath>\n<g clip-path='url(#panel%d)'>\n",
                frame->number, box, frame->number);
    for (const Series *series = panel->series; series; series = series->next)
        marks_draw(out, series, frame->x, frame->y);
    text_put(out, "</g>\n");
    return bottom;
}

static double draw_stack(Text *out, const Figure *figure, Frame *frames, int count, double y) {
    double left = 0;
    for (Frame *frame = frames; frame < frames + count; frame++) {
        frame->y.from = panel_height(figure, frame, count);
        left = fmax(left, MARGIN + gutter(out->cx, frame));
    }
    for (Frame *frame = frames; frame < frames + count; frame++) {
        frame->x.from = ceil(left);
        frame->x.to = figure->width - MARGIN - 2;
        y = draw_frame(out, frame, MARGIN, y);
    }
    return y;
}

static double draw_squares(Text *out, const Figure *figure, Frame *frames, int count, double y) {
    int columns = MAX(1, MIN(count, figure->width / LEAST_SQUARE));
    double room = (double)(figure->width - MARGIN) / columns, bottom = y, widest = 0;
    for (Frame *frame = frames; frame < frames + count; frame++) {
        frame->x.to = frame->y.from = fmin(room - 70, LARGEST_SQUARE);
        scale_equalize(&frame->x, &frame->y);
        widest = fmax(widest, ceil(gutter(out->cx, frame)) + 4);
    }
    double side = floor(fmin(room - widest - MARGIN - 2, LARGEST_SQUARE));
    for (int i = 0; i < count; i++) {
        double left = floor(MARGIN + (i % columns) * room + (room - MARGIN - widest - side) / 2);
        y = i % columns == 0 ? bottom : y;
        frames[i].x.from = left + widest;
        frames[i].x.to = left + widest + side;
        frames[i].y.from = side;
        bottom = fmax(bottom, draw_frame(out, &frames[i], left, y));
    }
    return bottom;
}

static double draw_panels(Text *out, const Figure *figure, double y) {
    int count = 0;
    for (const Panel *panel = figure->panels; panel; panel = panel->next)
        count++;
    Frame *frames = NEW_ARRAY(out->cx, Frame, count);
    const Panel *panel = figure->panels;
    for (int i = 0, first = 0; i < count; i++, panel = panel->next) {
        frames[i] = (Frame){panel, i, .y = scale_fit(panel, 1, UP), shares_axis(panel),
                            fmin(LONGEST_NAME, 0.35 * figure->width)};
        if (frames[i].shares_next)
            continue;
        Scale shared = scale_fit(frames[first].panel, i - first + 1, ACROSS);
        while (first <= i)
            frames[first++].x = shared;
    }
    return (count > 0 && figure->panels->square ? draw_squares : draw_stack)(out, figure, frames,
                                                                             count, y);
}

Bytes figure_svg(const Figure *figure) {
    Text body = {.cx = figure->cx}, svg = {.cx = figure->cx};
    double y = draw_legend(&body, figure, draw_heading(&body, figure, MARGIN - 6));
    int height = (int)ceil(draw_panels(&body, figure, y)) + MARGIN - 4;
    text_printf(&svg,
                "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d'"
                " role='img' font-family='Helvetica, Arial, sans-serif' font-size='%d'"
                " fill='#57606a' stroke-linecap='round' stroke-linejoin='round'>\n<title>",
                figure->width, height, figure->width, height, FONT_SIZE);
    lettering_escape(&svg, figure->title);
    text_put(&svg, "</title>\n<rect width='100%' height='100%' fill='#fff'/>\n");
    text_append(&svg, body.data, body.size);
    text_put(&svg, "</svg>\n");
    return (Bytes){svg.data, svg.size};
}
