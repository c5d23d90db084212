// The formula compiler: values against C, derivatives against differences, errors, and fuzzing.
#include "engine/core/formula.h"
#include "engine/core/random.h"
#include "tests/unit/support.h"

#include <math.h>
#include <string.h>

enum { SLOTS = 6 };
static const double point[SLOTS] = {0.3, -1.5, 2, 1, 2, 3};

// x, x[-1], "flow rate", and a vector v of three.
static FormulaSlots resolve(Context *cx, FormulaName name, void *scope) {
    (void)scope;
    if (strcmp(name.text, "x") == 0 && (name.index == 0 || name.index == -1))
        return (FormulaSlots){-name.index, 1};
    if (strcmp(name.text, "flow rate") == 0 || strcmp(name.text, "it's") == 0)
        return (FormulaSlots){2, 1};
    if (strcmp(name.text, "v") == 0 && name.index >= 0 && name.index < 3)
        return (FormulaSlots){3 + name.index, name.indexed ? 1 : 3};
    return (FormulaSlots){.problem = arena_printf(cx, "unknown name %s", name.text)};
}

static Formula *compile(Context *cx, const char *text) {
    return formula_compile(cx, text, "f", resolve, NULL);
}

TEST(values_match_c) {
    const struct {
        const char *text;
        double value;
    } cases[] = {
        {" 1 + 2*3 - 4/8 ", 6.5},
        {"-2^2 + 2**3^2 + 2^-1", 508.5},
        {"10 - 3 - 2", 5},
        {"x[-1]^3 + .5e1", 1.625},
        {"sin(x) * \"flow rate\" + cos(pi)", 2 * sin(0.3) - 1},
        {"'it''s' + `flow rate`", 4},
        {"0 < x < 0.2", 0},
        {"0 < x <= 0.3 != 1", 1},
        {"not x > 1 and v[0] == 1 or 0", 1},
        {"!1 || 1 && 0", 0},
        {"x > 1 ? 1 : x > 0 ? 2 : 3", 2},
        {"if(x < 0, log(-1), 7)", 7},
        {"sum(v^2) + mean(v[1:]) + max(v[:2]) + min(v)", 19.5},
        {"norm(v - 1)", sqrt(5)},
        {"any(v > 2) + all(v > 2) + any(5)", 2},
        {"clip(x[-1], -1, 1) + mod(-1, 3) + sign(x) + floor(x) + ceil(x)", 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_near(formula_value(compile(cx, cases[i].text), point), cases[i].value, 1e-15);
    double pair[2];
    formula_values(formula_compile_vector(cx, "2 * v[1:]", "f", resolve, NULL), point, pair);
    assert_matrix_near(mat_from(cx, 1, 2, pair), MATRIX(1, 2, 4, 6), 0);
    assert_near(formula_value(compile(cx, formula_quote(cx, "it's")), point), 2, 0);
}

TEST(a_missing_value_stays_missing) {
    const char *texts[] = {"x > 0", "max(x, 1)", "min(1, x)", "sign(x)", "x ? 1 : 2", "x^0"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_true(isnan(formula_value(compile(cx, texts[i]), (double[SLOTS]){NAN})));
}

TEST(gradients_match_differences) {
    const char *texts[] = {
        "sin(x)*cos(x[-1]) + tan(x)/v[1] - exp(-x)*log(v[2])",
        "asin(x) + 2*acos(x) + atan(x[-1]) + sinh(x)*cosh(v[0]) + tanh(x[-1])",
        "atan2(x, x[-1]) + v[1]^x + x[-1]^3 + x[-1]^-2 + mod(v[2], x + 1) + norm(v)",
        "abs(x[-1]) + min(x, v[0]) * max(x, v[0]) + (x > 1 ? sqrt(x[-1]) : x * v[2])",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Formula *formula = compile(cx, texts[i]);
        double gradient[SLOTS] = {0}, moved[SLOTS];
        assert_near(formula_gradient(formula, point, gradient), formula_value(formula, point), 0);
        for (int j = 0; j < SLOTS; j++) {
            memcpy(moved, point, sizeof moved);
            moved[j] += 1e-6;
            double above = formula_value(formula, moved);
            moved[j] -= 2e-6;
            assert_near(gradient[j], (above - formula_value(formula, moved)) / 2e-6, 1e-7);
        }
    }
}

// Compiles the text, and checks that a block of rows gives what its points give.
static void compile_and_run(Context *cx, void *text) {
    Formula *formula = compile(cx, text);
    Random random = random_stream(1, "rows", 0);
    Matrix rows = random_normal_matrix(cx, &random, 70, SLOTS), out = mat_zeros(cx, 70, 2);
    formula_rows(cx, formula, rows, out.data, 2);
    for (int i = 0; i < rows.rows; i++) {
        double gradient[SLOTS] = {0};
        double value = formula_gradient(formula, mat_row(rows, i), gradient);
        assert_true(isnan(value) == isnan(AT(out, i, 0)));
        if (isfinite(value))
            assert_near(AT(out, i, 0), value, 1e-9 * (1 + fabs(value)));
    }
}

static char *repeated(Context *cx, const char *piece, int times) {
    size_t length = strlen(piece);
    char *text = NEW_ARRAY(cx, char, length *times + 1);
    for (size_t i = 0; i < length * times; i++)
        text[i] = piece[i % length];
    return text;
}

TEST(errors_give_the_position) {
    char *cases[][2] = {
        {"x + ", "character 5 (the end): expected a number"},
        {"x + zz * 2", "character 5 (at `zz * 2`): unknown name zz"},
        {"sine(x)", "character 1 (at `sine(x)`): there is no function sine"},
        {"1 + atan2(x)", "character 5 (at `atan2(x)`): atan2 takes 2"},
        {"(x", "expected `)`"},
        {"x = 1", "character 3 (at `= 1`): write =="},
        {"'flow rate", "never closed"},
        {"v[1:9]", "the 3 entries of v"},
        {"sum(v + v[1:])", "vectors of 2 and 3"},
        {"v", "has 3 values"},
        {"1e999", "too large"},
        {repeated(cx, "(", 100), "nests over"},
        {repeated(cx, "-", 100), "nests over"},
        {repeated(cx, "v^16+", 100), "operations"},
        {repeated(cx, "1+", 3000), "bytes long"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails_with(cx, compile_and_run, cases[i][0], ERROR_INVALID);
        assert_string_equal(cx->error.field, "f");
        assert_non_null(strstr(cx->error.detail, cases[i][1]));
    }
}

static const char *random_formula(Context *cx, Random *random, int depth) {
    static const char *const leaves[] = {"x", "x[-1]", "'flow rate'", "v[2]", "2", "sum(v[1:])"};
    static const char *const joins[] = {"+", "-", "*", "/", "^", "<", "==", " and ", "?1:"};
    static const char *const calls[] = {"", "-", "abs", "sqrt", "tanh", "norm", "!"};
    if (depth == 0)
        return leaves[random_below(random, COUNT_OF(leaves))];
    const char *left = random_formula(cx, random, depth - 1);
    const char *right = random_formula(cx, random, (int)random_below(random, depth));
    const char *call = calls[random_below(random, COUNT_OF(calls))];
    return arena_printf(cx, "(%s(%s%s%s))", call, left,
                        joins[random_below(random, COUNT_OF(joins))], right);
}

TEST(mangled_formulas_compile_or_are_refused) {
    static const char signs[] = "()[]:,'\"`-+*^.e0 9xv?!=<\xc3\x80";
    int refused = 0, trials = 10000;
    for (int trial = 0; trial < trials; trial++) {
        ArenaMark mark = arena_mark(cx);
        Random random = random_stream(7, "fuzz", trial);
        char *text = arena_printf(cx, "%s", random_formula(cx, &random, trial % 5));
        size_t length = strlen(text);
        int edits = trial % 3;
        for (int i = 0; i < edits; i++)
            text[random_below(&random, length)] = signs[random_below(&random, sizeof signs)];
        if (!context_try(cx, compile_and_run, text)) {
            assert_true(edits > 0);
            assert_string_equal(cx->error.code, ERROR_INVALID);
            refused++;
        }
        arena_release(cx, mark);
    }
    assert_in_range(refused, trials / 3, 2 * trials / 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_match_c),
        cmocka_unit_test(a_missing_value_stays_missing),
        cmocka_unit_test(gradients_match_differences),
        cmocka_unit_test(errors_give_the_position),
        cmocka_unit_test(mangled_formulas_compile_or_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
