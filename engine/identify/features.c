#include "engine/identify/features.h"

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
    if (name.indexed && (name.index > 0 || name.index <= -MAX_LAGS))
        return (FormulaSlots){
            .problem = arena_printf(cx, "an index counts rows back, from 0 to %d", 1 - MAX_LAGS)};
    int age = name.indexed ? -name.index : 0;
    int *rows = column < scope->lags.m ? &scope->needed.outputs : &scope->needed.inputs;
    *rows = MAX(*rows, age + 1);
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
    const char **factors = NEW_ARRAY(cx, const char *, lags_regressors(lags));
    int count = 0;
    for (int column = 0; column < lags.m + lags.p; column++)
        for (int age = 0; age < lags_history(lags); age++)
            if (lags_position(lags, column, age) >= 0)
                factors[count++] = lags_name(cx, lags, names, lags_position(lags, column, age));
    for (int degree = 1; degree <= library.polynomial; degree++)
        texts = monomials(cx, "", factors, 0, count, degree, texts);
    for (int k = 1; k <= library.trigonometric; k++)
        for (int i = 0; i < count; i++) {
            const char *angle = k == 1 ? factors[i] : arena_printf(cx, "%d*%s", k, factors[i]);
            *texts++ = arena_printf(cx, "sin(%s)", angle);
            *texts++ = arena_printf(cx, "cos(%s)", angle);
        }
}
