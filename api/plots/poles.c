// Poles in the complex plane, with a closer look at the slowest if they are crowded.
#include "api/plots/systems.h"

#include "engine/core/linalg.h"

enum { CIRCLE_POINTS = 361 };

#define SLOW_RATIO                                                                                 \
    5.0             // a pole is slow if it decays at most this many times faster than the slowest
#define CROWDED 0.8 // the widest close-up that is worth showing

static Series unit_circle(const Figure *figure) {
    double *x = figure_steps(figure, CIRCLE_POINTS, 0, 2 * M_PI / (CIRCLE_POINTS - 1));
    double *y = NEW_ARRAY(figure->cx, double, CIRCLE_POINTS);
    for (int i = 0; i < CIRCLE_POINTS; i++) {
        y[i] = sin(x[i]);
        x[i] = cos(x[i]);
    }
    return (Series){MARK_DASHES, GREY, "unit circle", CIRCLE_POINTS, x, y};
}

// Those of all the systems together.
static Series poles_of(Context *cx, const StateSpace *systems, int count, Series style) {
    int n = count > 0 ? systems->A.rows : 0;
    Matrix x = mat_zeros(cx, count, n), y = mat_zeros(cx, count, n);
    for (int k = 0; k < count; k++) {
        ArenaMark mark = arena_mark(cx);
        Eigen poles = linalg_eigenvalues(cx, systems[k].A);
        mat_set_block(x, k, 0, (Matrix){1, n, poles.real});
        mat_set_block(y, k, 0, (Matrix){1, n, poles.imaginary});
        arena_release(cx, mark);
    }
    style.count = count * n;
    style.x = x.data;
    style.y = y.data;
    return style;
}

static double largest_modulus(const Series *poles) {
    double radius = 0;
    for (int i = 0; i < poles->count; i++)
        radius = fmax(radius, hypot(poles->x[i], poles->y[i]));
    return radius;
}

static void stretch(Axis *axis, double first, double second) {
    axis->low = fmin(axis->low, fmin(first, second));
    axis->high = fmax(axis->high, fmax(first, second));
}

// Around the slow poles of the upper half plane, and the nearest points of the circle.
static bool close_up(const Series *poles, Panel *panel) {
    double radius = largest_modulus(poles), least = fmin(pow(radius, SLOW_RATIO), 0.99 * radius);
    panel->x.low = panel->x.high = panel->y.low = panel->y.high = NAN;
    for (int i = 0; i < poles->count; i++) {
        double modulus = hypot(poles->x[i], poles->y[i]);
        if (modulus >= fmax(least, 0.5) && poles->y[i] >= 0) {
            stretch(&panel->x, poles->x[i], poles->x[i] / modulus);
            stretch(&panel->y, poles->y[i], poles->y[i] / modulus);
        }
    }
    double size = fmax(panel->x.high - panel->x.low, panel->y.high - panel->y.low);
    double margin = fmax(0.4 * size, 0.002);
    stretch(&panel->x, panel->x.low - margin, panel->x.high + margin);
    stretch(&panel->y, panel->y.low - margin, panel->y.high + margin);
    return size + 2 * margin < CROWDED;
}

void poles_draw(Figure *figure, Systems systems, const char *label, Matrix open_loop) {
    Context *cx = figure->cx;
    Series nominal = poles_of(cx, systems.each, 1, (Series){MARK_CROSSES, BLACK, label});
    Series layers[] = {
        unit_circle(figure),
        poles_of(cx, systems.each + 1, systems.count - 1,
                 (Series){MARK_CLOUD, SKY, systems.label, .loose = true}),
        poles_of(cx, &(StateSpace){open_loop}, open_loop.data != NULL,
                 (Series){MARK_RINGS, VERMILION, "open loop"}),
        nominal,
    };
    double radius = largest_modulus(&nominal);
    figure_remark(figure, "The spectral radius is %.6g.", radius);
    Panel panels[] = {{"All poles", {"real"}, {"imaginary"}, .square = true},
                      {"The slowest, enlarged", {"real"}, {"imaginary"}, .square = true}};
    int count = close_up(&nominal, &panels[1]) ? 2 : 1;
    for (int i = 0; i < count; i++) {
        Panel *panel = figure_panel(figure, panels[i]);
        for (size_t k = 0; k < COUNT_OF(layers); k++)
            if (layers[k].count > 0)
                figure_add(figure, panel, layers[k]);
    }
}
