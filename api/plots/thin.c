#include "api/plots/thin.h"

#include <math.h>

enum { STRETCHES_PER_PIXEL = 2 };

typedef struct {
    double x, y;
    int64_t place; // in its stretch
} Sample;

struct Thinner {
    int64_t stretch, taken;        // samples in a whole stretch, and so far in this one
    Sample first, low, high, last; // of this stretch
    int count;
    double *x, *y;
};

Thinner *thin_new(const Figure *figure, int64_t samples) {
    int stretches = STRETCHES_PER_PIXEL * figure->width, room = 2 * stretches + 2;
    Thinner *thinner = NEW(figure->cx, Thinner);
    *thinner = (Thinner){samples / stretches + 1, .x = NEW_ARRAY(figure->cx, double, room),
                         .y = NEW_ARRAY(figure->cx, double, room)};
    return thinner;
}

static void keep(Thinner *thinner, Sample sample) {
    thinner->x[thinner->count] = sample.x;
    thinner->y[thinner->count++] = sample.y;
}

static void end_stretch(Thinner *thinner) {
    Sample low = thinner->low, high = thinner->high;
    if (thinner->count == 0 && low.place > 0 && high.place > 0)
        keep(thinner, thinner->first);
    keep(thinner, low.place < high.place ? low : high);
    if (low.place != high.place)
        keep(thinner, low.place < high.place ? high : low);
    thinner->taken = 0;
}

// Only a stretch without any value leaves a gap.
void thin_add(Thinner *thinner, double x, double y) {
    Sample sample = thinner->last = (Sample){x, y, thinner->taken++};
    if (sample.place == 0)
        thinner->first = sample;
    if (sample.place == 0 || !isfinite(thinner->low.y))
        thinner->low = thinner->high = sample;
    else if (y < thinner->low.y && isfinite(y))
        thinner->low = sample;
    else if (y >= thinner->high.y && isfinite(y))
        thinner->high = sample;
    if (thinner->taken == thinner->stretch)
        end_stretch(thinner);
}

Series thin_series(Thinner *thinner, Series style) {
    if (thinner->taken > 0)
        end_stretch(thinner);
    if (thinner->last.place > MAX(thinner->low.place, thinner->high.place))
        keep(thinner, thinner->last);
    style.count = thinner->count;
    style.x = thinner->x;
    style.y = thinner->y;
    return style;
}
