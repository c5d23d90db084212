// The range of an axis, and round numbers along it.
#include "api/plots/figure_parts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST 1e300      // so that ranges stay finite
#define LEAST_SPAN 1e-12   // relative: less than this is rounding
#define MOST_DECADES 18.0  // below the largest value
#define LOOSE_STRETCH 0.35 // of the range, at each end
#define FAR_AWAY 1e5       // pixels

static double transformed(bool log, double value) {
    return !(fabs(value) < LARGEST) ? NAN : !log ? value : value > 0 ? log10(value) : NAN;
}

static void include(Scale *scale, const double *values, int count, double margin) {
    for (int i = 0; values && i < count; i++) {
        scale->low = fmin(scale->low, transformed(scale->log, values[i] - margin));
        scale->high = fmax(scale->high, transformed(scale->log, values[i] + margin));
    }
}

static void include_series(Scale *scale, const Series *series, Direction direction) {
    static const double zero = 0;
    Mark mark = series->mark;
    bool across = direction == ACROSS;
    include(scale, across ? series->x : series->y, series->count,
            across && mark == MARK_BARS ? 0.5 : 0);
    if (mark == (across ? MARK_RANGE : MARK_BAND))
        include(scale, series->z, series->count, 0);
    if (!across && (mark == MARK_STEMS || mark == MARK_BARS))
        include(scale, &zero, 1, 0);
}

static int count_names(const char *const *names) {
    int count = 0;
    while (names[count])
        count++;
    return count;
}

Scale scale_fit(const Panel *first, int count, Direction direction) {
    const Axis *axis = direction == ACROSS ? &first->x : &first->y;
    if (axis->names) {
        double last = count_names(axis->names) - 0.5;
        return direction == ACROSS ? (Scale){false, -0.5, last} : (Scale){false, last, -0.5};
    }
    if (axis->low != axis->high)
        return (Scale){axis->log, transformed(axis->log, axis->low),
                       transformed(axis->log, axis->high)};

    Scale scale = {axis->log, NAN, NAN}, loose = scale;
    bool padded = direction == UP, stands_on_zero = false;
    for (const Panel *panel = first; count-- > 0; panel = panel->next)
        for (const Series *series = panel->series; series; series = series->next) {
            include_series(series->loose ? &loose : &scale, series, direction);
            padded |= series->mark >= MARK_STEMS;
            stands_on_zero |= direction == UP && series->mark == MARK_BARS;
        }
    if (isnan(scale.low))
        scale = isnan(loose.low) ? (Scale){axis->log, 0, 1} : loose;
    double stretch = LOOSE_STRETCH * (scale.high - scale.low);
    scale.low = fmax(fmin(scale.low, loose.low), scale.low - stretch);
    scale.high = fmin(fmax(scale.high, loose.high), scale.high + stretch);
    if (scale.log)
        scale.low = fmax(scale.low, scale.high - MOST_DECADES);

    double span = scale.high - scale.low, size = fmax(fabs(scale.low), fabs(scale.high));
    double margin = padded ? 0.06 * span : 0;
    if (span <= LEAST_SPAN * size + 1 / LARGEST)
        margin = scale.log || size < 1e-290 ? 1 : 0.1 * size;
    scale.low -= stands_on_zero && scale.low == 0 ? 0 : margin;
    scale.high += margin;
    return scale;
}

static double units_per_pixel(const Scale *scale) {
    return (scale->high - scale->low) / fabs(scale->to - scale->from);
}

void scale_equalize(Scale *x, Scale *y) {
    double unit = fmax(units_per_pixel(x), units_per_pixel(y));
    Scale *narrow = units_per_pixel(x) < unit ? x : y;
    double more = (unit - units_per_pixel(narrow)) * fabs(narrow->to - narrow->from) / 2;
    narrow->low -= more;
    narrow->high += more;
}

double scale_place(Scale scale, double value) {
    double share = (transformed(scale.log, value) - scale.low) / (scale.high - scale.low);
    double place = scale.from + share * (scale.to - scale.from);
    return isnan(place) ? NAN : fmax(-FAR_AWAY, fmin(FAR_AWAY, place));
}

// Ticks

static void add_tick(Ticks *ticks, double value, const char *label) {
    if (ticks->count < MOST_TICKS) {
        ticks->values[ticks->count] = value;
        ticks->labels[ticks->count++] = label;
    }
}

// With the digits that tell it from a neighbour `step` away, on an axis that reaches `size`.
static const char *tick_label(Context *cx, double value, double step, double size) {
    const char *sign = value < 0 ? "−" : "";
    int last_digit = (int)floor(log10(step) + 1e-9);
    value = fabs(value);
    if (value < step / 2)
        return "0";
    if (size >= 2e4 && size < 1e12 && step >= size / 100) {
        int thousands = (int)floor(log10(size) / 3);
        return arena_printf(cx, "%s%g%c", sign, value / pow(1000, thousands), " kMG"[thousands]);
    }
    if (size >= 1e-4 && size < 1e12)
        return arena_printf(cx, "%s%.*f", sign, MAX(0, -last_digit), value);
    int digits = MAX(0, (int)floor(log10(value) + 1e-9) - last_digit);
    char *text = arena_printf(cx, "%.*e", digits, value), *mark = strchr(text, 'e');
    long exponent = strtol(mark + 1, NULL, 10);
    return arena_printf(cx, "%s%.*se%s%ld", sign, (int)(mark - text), text, exponent < 0 ? "−" : "",
                        labs(exponent));
}

static double round_step(double least, const Axis *axis) {
    static const double angles[] = {15, 30, 45, 90, 180, 360};
    for (size_t i = 0; axis->degrees && least > 10 && i < COUNT_OF(angles); i++)
        if (angles[i] >= least)
            return angles[i];
    double power = pow(10, floor(log10(least))), lead = least / power;
    double step = power * (lead <= 1 ? 1 : lead <= 2 ? 2 : lead <= 5 ? 5 : 10);
    return axis->whole ? fmax(1, step) : step;
}

static Ticks even_ticks(Context *cx, double low, double high, double most, const Axis *axis) {
    Ticks ticks = {0};
    double step = round_step((high - low) / most, axis), first = ceil(low / step - 1e-9);
    for (int k = 0; k < MOST_TICKS && first + k <= high / step + 1e-9; k++) {
        double value = (first + k) * step;
        add_tick(&ticks, value, tick_label(cx, value, step, fmax(fabs(low), fabs(high))));
    }
    return ticks;
}

static Ticks decade_ticks(Context *cx, Scale scale, double most) {
    Ticks ticks = {0};
    double decades = scale.high - scale.low;
    int stride = (int)ceil(decades / most);
    for (int decade = (int)floor(scale.low); decade <= scale.high; decade++)
        for (int lead = 1; lead < (decades < 6 ? 10 : 2); lead++) {
            double power = pow(10, decade), value = lead * power;
            bool labelled = lead == 1
                                ? decade % stride == 0
                                : (lead == 2 || lead == 5) && (decades < 2 || 4 * decades < most);
            if (log10(value) >= scale.low - 1e-9 && log10(value) <= scale.high + 1e-9)
                add_tick(&ticks, value, labelled ? tick_label(cx, value, power, value) : NULL);
        }
    return ticks;
}

Ticks scale_ticks(Context *cx, Scale scale, const Axis *axis, Direction direction) {
    Ticks ticks = {0};
    if (axis->names) {
        for (int i = 0; axis->names[i]; i++)
            add_tick(&ticks, i, axis->names[i]);
        return ticks;
    }
    double length = fabs(scale.to - scale.from);
    double most = direction == UP ? fmax(5, length / 32) : fmax(4, length / 64);
    if (scale.log && scale.high - scale.low >= 1)
        return decade_ticks(cx, scale, most);
    double low = scale.log ? pow(10, scale.low) : scale.low;
    double high = scale.log ? pow(10, scale.high) : scale.high;
    ticks = even_ticks(cx, low, high, most, axis);
    if (direction == UP || ticks.count == 0)
        return ticks;
    double room = lettering_width(ticks.labels[ticks.count - 1]) + 2 * FONT_SIZE;
    return even_ticks(cx, low, high, fmax(2, fmin(most, length / room)), axis);
}
