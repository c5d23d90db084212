// A small, bounded formula language, compiled to straight-line code over an array of numbers.
//
//   numbers, pi        1.5e-3
//   names              angle   qpos[2]   y[-1]   qvel[1:4]   "flow rate"[-2]
//   arithmetic         + - * / ^ (or **)
//   comparisons        < <= > >= == !=   and chains such as 0.8 < z < 2; true is 1, false is 0
//   logic              and or not (or && || !)   c ? a : b   if(c, a, b)
//   functions          abs sign sqrt exp log sin cos tan asin acos atan sinh cosh tanh floor ceil
//                      atan2 pow mod min max clip
//   reductions         sum mean norm any all, and min and max of one argument
//
// A name may stand for a vector. Operations then apply to each entry, as in sum(ctrl^2).
// NaN passes through every operation, comparisons too, except from a branch that is not taken.
#pragma once

#include "engine/core/matrix.h"

enum {
    FORMULA_MAX_LENGTH = 4096,     // bytes of text
    FORMULA_MAX_DEPTH = 64,        // of nesting
    FORMULA_MAX_OPERATIONS = 4096, // with vectors written out
};

typedef struct {
    const char *text; // without its quotes
    bool indexed;     // written as text[index]; a slice is cut from the plain name's vector
    int index;
} FormulaName;

// Where a name's values sit in the array that the formula is evaluated on.
typedef struct {
    int first, count;
    const char *problem; // instead, why the name is refused, such as "there is no column x"
} FormulaSlots;

typedef FormulaSlots FormulaResolver(Context *cx, FormulaName name, void *scope);

// Immutable, so threads may share one.
typedef struct Formula Formula;

// A formula with one value. Fails with ERROR_INVALID on `field`, giving the character at fault.
Formula *formula_compile(Context *cx, const char *text, const char *field, FormulaResolver *resolve,
                         void *scope);
double formula_value(const Formula *formula, const double *slots);
// Each row of `rows` is an array of slots. The value for row i goes to out[i * stride].
void formula_rows(Context *cx, const Formula *formula, Matrix rows, double *out, size_t stride);
// Returns the value, and ADDS its derivative by each slot to `gradient`. At a kink or a jump the
// derivative is that of the piece in force.
double formula_gradient(const Formula *formula, const double *slots, double *gradient);

// The same for a formula that may be a vector, with `formula_count` values.
Formula *formula_compile_vector(Context *cx, const char *text, const char *field,
                                FormulaResolver *resolve, void *scope);
int formula_count(const Formula *formula);
void formula_values(const Formula *formula, const double *slots, double *out);

// `name` in quotes if it needs them, so that a formula reads it as one name.
const char *formula_quote(Context *cx, const char *name);
