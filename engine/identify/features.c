#include "engine/identify/features.h"

#include <math.h>

typedef struct {
    const char *const *names;
    Lags lags;
    Lags needed; // grows to hold every name that was resolved
} Scope;

static FormulaSlots resolve(Context *cx, FormulaName name, void *argument) {
    Scope *scope = argument;
    int column = log_find_name(scope->names, scope->lags.m + scope->lags.p, name.text);
    if (column < 0)
        return (FormulaSlots){.problem = arena_printf(
                                  cx, "%s is not one of the states, outputs or inputs", name.text)};
    bool input = column >= scope->lags.m;
    if (name.indexed && (name.index > input || name.index <= -MAX_LAGS))
        return (FormulaSlots){
            .problem = arena_printf(
                cx, "an index counts rows back, from 0 to %d; only an input may also have 1",
                1 - MAX_LAGS)};
    int age = name.indexed ? -name.index : 0;
    Lags *needed = &scope->needed;
    if (age < needed->delay)
        *needed = (Lags){needed->m, needed->p, needed->outputs, needed->inputs + 1, -1};
    if (input)
        needed->inputs = MAX(needed->inputs, age + 1 - needed->delay);
    else
        needed->outputs = MAX(needed->outputs, age + 1);
    return (FormulaSlots){MAX(0, lags_position(scope->lags, column, age)), 1};
}

FeatureMap features_compile(Context *cx, const char *const *texts, int count,
                            const char *const *names, int m, int p, const char *field) {
    // Where a name sits depends on the longest lag in any formula, so a first pass finds that.
    Scope scope = {names, ONE_STEP(m, p), ONE_STEP(m, p)};
    for (int i = 0; i < count; i++) {
        ArenaMark mark = arena_mark(cx);
        formula_compile(cx, texts[i], arena_printf(cx, "%s[%d]", field, i), resolve, &scope);
        arena_release(cx, mark);
    }
    scope.lags = scope.needed;
    FeatureMap map = {count, texts, NEW_ARRAY(cx, Formula *, count), scope.lags};
    for (int i = 0; i < count; i++)
        map.formulas[i] = formula_compile(cx, texts[i], field, resolve, &scope);
    return map;
}

void features_evaluate(Context *cx, const FeatureMap *map, Matrix points, Matrix out) {
    enum { BLOCK = 128 }; // rows, so that the columns being written stay in cache
    for (int first = 0; first < points.rows; first += BLOCK) {
        context_poll(cx);
        Matrix block = mat_rows(points, first, MIN(BLOCK, points.rows - first));
        for (int i = 0; i < map->count; i++)
            formula_rows(cx, map->formulas[i], block, mat_row(out, first) + i, out.cols);
    }
}

Matrix features_jacobian(Context *cx, const FeatureMap *map, const double *point) {
    Matrix jacobian = mat_zeros(cx, map->count, lags_regressors(map->lags));
    for (int i = 0; i < map->count; i++)
        formula_gradient(map->formulas[i], point, mat_row(jacobian, i));
    return jacobian;
}

// Features that the model does not use are not evaluated, so they may be undefined.
void features_predict(const FeatureModel *model, const double *point, double *next) {
    Matrix coefficients = model->coefficients;
    for (int i = 0; i < coefficients.rows; i++)
        next[i] = model->constant.data[i] + (model->increment ? point[i] : 0);
    for (int j = 0; j < coefficients.cols; j++) {
        double value = NAN;
        for (int i = 0; i < coefficients.rows; i++) {
            if (AT(coefficients, i, j) == 0)
                continue;
            value = isnan(value) ? formula_value(model->map.formulas[j], point) : value;
            next[i] += AT(coefficients, i, j) * value;
        }
    }
}

void features_linearize(Context *cx, const FeatureModel *model, Matrix point, Matrix *slopes,
                        Matrix *constant) {
    Matrix jacobian = features_jacobian(cx, &model->map, point.data);
    *slopes = mat_zeros(cx, model->coefficients.rows, jacobian.cols);
    for (int i = 0; i < slopes->rows; i++) {
        AT(*slopes, i, i) = model->increment;
        for (int j = 0; j < jacobian.rows; j++)
            if (AT(model->coefficients, i, j) != 0)
                mat_axpy(mat_rows(*slopes, i, 1), AT(model->coefficients, i, j),
                         mat_rows(jacobian, j, 1));
    }
    *constant = mat_uninitialized(cx, slopes->rows, 1);
    features_predict(model, point.data, constant->data);
    mat_gemm(*constant, -1, *slopes, PLAIN, point, PLAIN, 1);
}

double features_library_size(Library library, Lags lags) {
    double k = lags_regressors(lags), monomials = 1;
    for (int degree = 1; degree <= library.polynomial; degree++)
        monomials = monomials * (k + degree) / degree;
    return monomials - 1 + 2 * k * library.trigonometric;
}

// Appends `prefix` times each monomial of `degree` in the factors from `first` on.
static const char **monomials(Context *cx, const char *prefix, const char *const *factors,
                              int first, int count, int degree, const char **out) {
    if (degree == 0) {
        *out = prefix;
        return out + 1;
    }
    for (int i = first; i < count; i++)
        for (int power = degree; power > 0; power--) {
            const char *product =
                arena_printf(cx, "%s%s%s", prefix, *prefix ? "*" : "", factors[i]);
            if (power > 1)
                product = arena_printf(cx, "%s^%d", product, power);
            out = monomials(cx, product, factors, i + 1, count, degree - power, out);
        }
    return out;
}

void features_library(Context *cx, Library library, Lags lags, const char *const *names,
                      const char **texts) {
    int count = lags_regressors(lags);
    const char **factors = NEW_ARRAY(cx, const char *, count);
    const int *order = lags_reading_order(cx, lags);
    for (int i = 0; i < count; i++)
        factors[i] = lags_name(cx, lags, names, order[i]);
    for (int degree = 1; degree <= library.polynomial; degree++)
        texts = monomials(cx, "", factors, 0, count, degree, texts);
    for (int k = 1; k <= library.trigonometric; k++)
        for (int i = 0; i < count; i++) {
            const char *angle = k == 1 ? factors[i] : arena_printf(cx, "%d*%s", k, factors[i]);
            *texts++ = arena_printf(cx, "sin(%s)", angle);
            *texts++ = arena_printf(cx, "cos(%s)", angle);
        }
}
