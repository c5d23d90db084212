// Evaluates compiled formulas: at a point, over blocks of rows, and with reverse-mode derivatives.
#include "engine/core/formula_code.h"
#include "engine/core/vectorize.h"

#include <math.h>
#include <string.h>

enum { BLOCK_ROWS = 64 };

ALWAYS_INLINE double unless_nan(double a, double b, double value) {
    return isunordered(a, b) ? NAN : value;
}

// Each operation's value, and its derivatives by a and by b given that value v.
// clang-format off
#define OPERATIONS(X)                                                                              \
    X(OP_NEGATE,        -a,                                  -1,                     0)            \
    X(OP_NOT,           unless_nan(a, a, a == 0),            0,                      0)            \
    X(OP_ABS,           fabs(a),                             (a > 0) - (a < 0),      0)            \
    X(OP_SIGN,          unless_nan(a, a, (a > 0) - (a < 0)), 0,                      0)            \
    X(OP_SQRT,          sqrt(a),                             0.5 / v,                0)            \
    X(OP_EXP,           exp(a),                              v,                      0)            \
    X(OP_LOG,           log(a),                              1 / a,                  0)            \
    X(OP_SIN,           sin(a),                              cos(a),                 0)            \
    X(OP_COS,           cos(a),                              -sin(a),                0)            \
    X(OP_TAN,           tan(a),                              1 + v * v,              0)            \
    X(OP_ASIN,          asin(a),                             1 / sqrt(1 - a * a),    0)            \
    X(OP_ACOS,          acos(a),                             -1 / sqrt(1 - a * a),   0)            \
    X(OP_ATAN,          atan(a),                             1 / (1 + a * a),        0)            \
    X(OP_SINH,          sinh(a),                             cosh(a),                0)            \
    X(OP_COSH,          cosh(a),                             sinh(a),                0)            \
    X(OP_TANH,          tanh(a),                             1 - v * v,              0)            \
    X(OP_FLOOR,         floor(a),                            0,                      0)            \
    X(OP_CEIL,          ceil(a),                             0,                      0)            \
    X(OP_ADD,           a + b,                               1,                      1)            \
    X(OP_SUBTRACT,      a - b,                               1,                      -1)           \
    X(OP_MULTIPLY,      a * b,                               b,                      a)            \
    X(OP_DIVIDE,        a / b,                               1 / b,                  -v / b)       \
    X(OP_POWER,         unless_nan(a, b, pow(a, b)),                                               \
                        b == 0 ? 0 : b * pow(a, b - 1),      v == 0 ? 0 : v * log(a))              \
    X(OP_ATAN2,         atan2(a, b),          b / (a * a + b * b),   -a / (a * a + b * b))         \
    X(OP_MOD,           a - b * floor(a / b),                1,                      -floor(a / b))\
    X(OP_MIN,           unless_nan(a, b, MIN(a, b)),         a < b,                  a >= b)       \
    X(OP_MAX,           unless_nan(a, b, MAX(a, b)),         a > b,                  a <= b)       \
    X(OP_LESS,          unless_nan(a, b, a < b),             0,                      0)            \
    X(OP_LESS_EQUAL,    unless_nan(a, b, a <= b),            0,                      0)            \
    X(OP_GREATER,       unless_nan(a, b, a > b),             0,                      0)            \
    X(OP_GREATER_EQUAL, unless_nan(a, b, a >= b),            0,                      0)            \
    X(OP_EQUAL,         unless_nan(a, b, a == b),            0,                      0)            \
    X(OP_UNEQUAL,       unless_nan(a, b, a != b),            0,                      0)            \
    X(OP_AND,           unless_nan(a, b, a != 0 && b != 0),  0,                      0)            \
    X(OP_OR,            unless_nan(a, b, a != 0 || b != 0),  0,                      0)
// clang-format on

// Fills values[operation][width] for `count` rows of slots, which are `stride` apart.
ALWAYS_INLINE void run(const Formula *formula, const double *slots, size_t stride, int count,
                       double *values, size_t width) {
    for (int k = 0; k < formula->length; k++) {
        const Operation *op = &formula->operations[k];
        double *restrict out = values + k * width;
        switch (op->code) {
        case OP_CONSTANT:
            for (int i = 0; i < count; i++)
                out[i] = op->constant;
            break;
        case OP_SLOT:
            for (int i = 0; i < count; i++)
                out[i] = slots[i * stride + op->a];
            break;
        case OP_SELECT:
            for (int i = 0; i < count; i++) {
                double c = values[op->c * width + i];
                out[i] = unless_nan(c, c, values[(c != 0 ? op->a : op->b) * width + i]);
            }
            break;
#define VALUE_CASE(code, value, by_a, by_b)                                                        \
    case code:                                                                                     \
        for (int i = 0; i < count; i++) {                                                          \
            double a = values[op->a * width + i], b = values[op->b * width + i];                   \
            (void)b;                                                                               \
            out[i] = (value);                                                                      \
        }                                                                                          \
        break;
            OPERATIONS(VALUE_CASE)
        }
    }
}

static void run_point(const Formula *formula, const double *slots, double *values) {
    run(formula, slots, 0, 1, values, 1);
}

VECTORIZED static void run_block(const Formula *formula, Matrix rows, double *values) {
    run(formula, rows.data, (size_t)rows.cols, rows.rows, values, BLOCK_ROWS);
}

int formula_count(const Formula *formula) {
    return formula->count;
}

void formula_values(const Formula *formula, const double *slots, double *out) {
    double values[FORMULA_MAX_OPERATIONS];
    run_point(formula, slots, values);
    for (int i = 0; i < formula->count; i++)
        out[i] = values[formula->result + i]; // NOLINT(clang-analyzer-core.uninitialized.Assign)
}

double formula_value(const Formula *formula, const double *slots) {
    double value = NAN;
    formula_values(formula, slots, &value);
    return value;
}

void formula_rows(Context *cx, const Formula *formula, Matrix rows, double *out, size_t stride) {
    ArenaMark mark = arena_mark(cx);
    double *values = arena_reserve(cx, (size_t)formula->length * BLOCK_ROWS, sizeof(double));
    const double *results = values + (size_t)formula->result * BLOCK_ROWS;
    for (int first = 0; first < rows.rows; first += BLOCK_ROWS) {
        int count = MIN(BLOCK_ROWS, rows.rows - first);
        run_block(formula, mat_rows(rows, first, count), values);
        for (int i = 0; i < count; i++)
            out[(size_t)(first + i) * stride] = results[i];
    }
    arena_release(cx, mark);
}

// Passes the weight of operation k on to its operands.
static void pull_back(const Operation *op, int k, const double *values, double *weights) {
    double a = values[op->a], b = values[op->b], v = values[k], by_a = 0, by_b = 0;
    switch (op->code) {
#define SLOPE_CASE(code, value, slope_a, slope_b)                                                  \
    case code:                                                                                     \
        by_a = (slope_a), by_b = (slope_b);                                                        \
        break;
        OPERATIONS(SLOPE_CASE) // NOLINT(bugprone-branch-clone)
    default:
        by_a = values[op->c] != 0, by_b = 1 - by_a;
    }
    if (by_a != 0)
        weights[op->a] += weights[k] * by_a;
    if (by_b != 0)
        weights[op->b] += weights[k] * by_b;
}

double formula_gradient(const Formula *formula, const double *slots, double *gradient) {
    double values[FORMULA_MAX_OPERATIONS], weights[FORMULA_MAX_OPERATIONS];
    int result = formula->result;
    run_point(formula, slots, values);
    memset(weights, 0, (size_t)result * sizeof(double));
    weights[result] = 1;
    for (int k = result; k >= 0; k--) {
        const Operation *op = &formula->operations[k];
        if (weights[k] == 0 || op->code == OP_CONSTANT)
            continue;
        if (op->code == OP_SLOT)
            gradient[op->a] += weights[k];
        else
            pull_back(op, k, values, weights);
    }
    return values[result]; // NOLINT(clang-analyzer-core.uninitialized.UndefReturn)
}
