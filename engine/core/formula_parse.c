// Compiles formulas by recursive descent. Vectors are written out entry by entry as they are read.
#include "engine/core/formula_code.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENTS = 3, MAX_INDEX = 1000000, MAX_MULTIPLIED_POWER = 16 };

typedef struct {
    Context *cx;
    const char *text, *field;
    const char *at; // the next token; never a space
    FormulaResolver *resolve;
    void *scope;
    Operation *operations;
    int length, capacity, depth;
} Parser;

// Consecutive operations that hold the entries of a vector. A number is a vector of one.
typedef struct {
    int first, count;
} Value;

typedef struct {
    const char *name;
    Opcode code;
} Symbol;

// clang-format off
static const Symbol unary_functions[] = {
    {"abs", OP_ABS}, {"sign", OP_SIGN}, {"sqrt", OP_SQRT}, {"exp", OP_EXP}, {"log", OP_LOG},
    {"sin", OP_SIN}, {"cos", OP_COS}, {"tan", OP_TAN}, {"asin", OP_ASIN}, {"acos", OP_ACOS},
    {"atan", OP_ATAN}, {"sinh", OP_SINH}, {"cosh", OP_COSH}, {"tanh", OP_TANH},
    {"floor", OP_FLOOR}, {"ceil", OP_CEIL}, {0}};
static const Symbol binary_functions[] = {
    {"atan2", OP_ATAN2}, {"pow", OP_POWER}, {"mod", OP_MOD}, {"min", OP_MIN}, {"max", OP_MAX}, {0}};
static const Symbol reductions[] = {
    {"sum", OP_ADD}, {"mean", OP_ADD}, {"norm", OP_ADD}, {"min", OP_MIN}, {"max", OP_MAX},
    {"any", OP_OR}, {"all", OP_AND}, {0}};
static const Symbol disjunctions[] = {{"or", OP_OR}, {"||", OP_OR}, {0}};
static const Symbol conjunctions[] = {{"and", OP_AND}, {"&&", OP_AND}, {0}};
static const Symbol comparisons[] = {
    {"<=", OP_LESS_EQUAL}, {"<", OP_LESS}, {">=", OP_GREATER_EQUAL}, {">", OP_GREATER},
    {"==", OP_EQUAL}, {"!=", OP_UNEQUAL}, {0}};
static const Symbol additions[] = {{"+", OP_ADD}, {"-", OP_SUBTRACT}, {0}};
static const Symbol multiplications[] = {{"*", OP_MULTIPLY}, {"/", OP_DIVIDE}, {0}};
// clang-format on

static bool continues_character(char c) {
    return ((unsigned char)c & 0xC0) == 0x80;
}

PRINTF_LIKE(3, 4)
static _Noreturn void refuse(const Parser *p, const char *where, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *problem = arena_vprintf(p->cx, format, arguments);
    va_end(arguments);
    int character = 1, shown = 0;
    for (const char *c = p->text; c < where; c++)
        character += !continues_character(*c);
    while (where[shown] && (shown < 16 || continues_character(where[shown])))
        shown++;
    const char *near = shown ? arena_printf(p->cx, "at `%.*s`", shown, where) : "the end";
    fail_field(p->cx, p->field, ERROR_INVALID, "%s, character %d (%s): %s", p->field, character,
               near, problem);
}

// Tokens

static bool starts_name(char c) {
    return isalpha((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static size_t name_length(const char *text) {
    size_t length = 0;
    while (starts_name(text[length]) ||
           (length > 0 && (isdigit((unsigned char)text[length]) || text[length] == '.')))
        length++;
    return length;
}

static void advance(Parser *p, size_t length) {
    p->at += length;
    p->at += strspn(p->at, " \t\r\n");
}

static bool take(Parser *p, const char *token) {
    size_t length = strlen(token);
    if (strncmp(p->at, token, length) != 0 || (starts_name(*token) && name_length(p->at) > length))
        return false;
    advance(p, length);
    return true;
}

static void expect(Parser *p, const char *token) {
    if (!take(p, token))
        refuse(p, p->at, "expected `%s`", token);
}

static const Symbol *take_any(Parser *p, const Symbol *symbols) {
    for (; symbols->name; symbols++)
        if (take(p, symbols->name))
            return symbols;
    return NULL;
}

static const Symbol *find(const Symbol *symbols, const char *name) {
    for (; symbols->name; symbols++)
        if (strcmp(symbols->name, name) == 0)
            return symbols;
    return NULL;
}

// A quote inside the name is written twice.
static const char *take_quoted(Parser *p) {
    const char *c = p->at + 1;
    size_t length = 0;
    for (; *c != *p->at || c[1] == *p->at; c += 1 + (*c == *p->at), length++)
        if (!*c)
            refuse(p, p->at, "this quote is never closed");
    char *name = NEW_ARRAY(p->cx, char, length + 1);
    c = p->at + 1;
    for (size_t i = 0; i < length; i++, c += 1 + (*c == *p->at))
        name[i] = *c;
    advance(p, (size_t)(c + 1 - p->at));
    return name;
}

static bool take_index(Parser *p, int *index) {
    if (!isdigit((unsigned char)p->at[*p->at == '-' || *p->at == '+']))
        return false;
    char *end;
    long value = strtol(p->at, &end, 10);
    if (value > MAX_INDEX || value < -MAX_INDEX)
        refuse(p, p->at, "this index is too large");
    *index = (int)value;
    advance(p, (size_t)(end - p->at));
    return true;
}

// Code

static Value emit(Parser *p, Operation operation) {
    if (p->length == FORMULA_MAX_OPERATIONS)
        refuse(p, p->at, "the formula takes over %d operations", FORMULA_MAX_OPERATIONS);
    if (p->length == p->capacity) {
        p->capacity = MAX(8, 2 * p->capacity);
        Operation *larger = NEW_ARRAY(p->cx, Operation, p->capacity);
        for (int i = 0; i < p->length; i++)
            larger[i] = p->operations[i];
        p->operations = larger;
    }
    p->operations[p->length] = operation;
    return (Value){p->length++, 1};
}

static Value constant(Parser *p, double value) {
    return emit(p, (Operation){OP_CONSTANT, .constant = value});
}

static int entry(Value value, int i) {
    return value.first + (value.count == 1 ? 0 : i);
}

static Value ternary(Parser *p, Opcode code, Value a, Value b, Value c) {
    Value result = {p->length, MAX(a.count, MAX(b.count, c.count))};
    const int counts[] = {a.count, b.count, c.count};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i] != 1 && counts[i] != result.count)
            refuse(p, p->at, "vectors of %d and %d entries meet just before here", counts[i],
                   result.count);
    for (int i = 0; i < result.count; i++)
        emit(p, (Operation){code, entry(a, i), entry(b, i), entry(c, i)});
    return result;
}

static Value binary(Parser *p, Opcode code, Value a, Value b) {
    return ternary(p, code, a, b, a);
}

static Value unary(Parser *p, Opcode code, Value a) {
    return ternary(p, code, a, a, a);
}

// Small whole powers become products, which are many times faster than pow.
static Value power(Parser *p, Value base, Value exponent) {
    Operation given = p->operations[exponent.first];
    double n = given.constant;
    if (given.code != OP_CONSTANT || n < 1 || n > MAX_MULTIPLIED_POWER || n != floor(n))
        return binary(p, OP_POWER, base, exponent);
    Value product = base;
    for (int i = 1; i < (int)n; i++)
        product = binary(p, OP_MULTIPLY, product, base);
    return product;
}

static Value reduce(Parser *p, const Symbol *how, Value vector) {
    bool is_norm = strcmp(how->name, "norm") == 0;
    if (is_norm)
        vector = binary(p, OP_MULTIPLY, vector, vector);
    Value total = {vector.first, 1};
    if (how->code == OP_AND || how->code == OP_OR)
        total = binary(p, how->code, total, total);
    for (int i = 1; i < vector.count; i++)
        total = binary(p, how->code, total, (Value){vector.first + i, 1});
    if (strcmp(how->name, "mean") == 0)
        return binary(p, OP_DIVIDE, total, constant(p, vector.count));
    return is_norm ? unary(p, OP_SQRT, total) : total;
}

// Grammar, from the tightest binding to the loosest

static Value parse_formula(Parser *p);
static Value parse_signed(Parser *p);

static Value nested(Parser *p, Value (*parse)(Parser *)) {
    if (++p->depth > FORMULA_MAX_DEPTH)
        refuse(p, p->at, "the formula nests over %d deep", FORMULA_MAX_DEPTH);
    Value value = parse(p);
    p->depth--;
    return value;
}

static Value parse_call(Parser *p, const char *where, const char *name) {
    const Symbol *one = find(unary_functions, name), *two = find(binary_functions, name);
    const Symbol *reduction = find(reductions, name);
    bool is_if = strcmp(name, "if") == 0, three = is_if || strcmp(name, "clip") == 0;
    if (!one && !two && !three && !reduction)
        refuse(p, where,
               "there is no function %s; there are abs, sign, sqrt, exp, log, sin, cos, tan, asin, "
               "acos, atan, sinh, cosh, tanh, floor, ceil, atan2, pow, mod, min, max, clip, if, "
               "sum, mean, norm, any and all",
               name);
    Value x[MAX_ARGUMENTS];
    int count = 0;
    do
        x[count++] = nested(p, parse_formula);
    while (count < MAX_ARGUMENTS && take(p, ","));
    expect(p, ")");
    if (count == 1 && (one || reduction))
        return one ? unary(p, one->code, x[0]) : reduce(p, reduction, x[0]);
    if (count == 2 && two)
        return binary(p, two->code, x[0], x[1]);
    if (count == 3 && three)
        return is_if ? ternary(p, OP_SELECT, x[1], x[2], x[0])
                     : binary(p, OP_MIN, binary(p, OP_MAX, x[0], x[1]), x[2]);
    refuse(p, where, "%s takes %s", name,
           three ? "3 arguments" : (two ? "2 arguments" : "1 argument"));
}

static Value parse_variable(Parser *p, const char *where, const char *text) {
    FormulaName name = {.text = text};
    int from = 0, to = 0;
    bool sliced = false, has_end = false;
    if (take(p, "[")) {
        bool has_start = take_index(p, &from);
        sliced = take(p, ":");
        has_end = sliced && take_index(p, &to);
        if (!has_start && !sliced)
            refuse(p, p->at, "expected a whole number");
        expect(p, "]");
        name = (FormulaName){text, !sliced, sliced ? 0 : from};
    }
    FormulaSlots slots = p->resolve(p->cx, name, p->scope);
    if (slots.problem)
        refuse(p, where, "%s", slots.problem);
    from = sliced ? from : 0;
    to = has_end ? to : slots.count;
    if (from < 0 || from >= to || to > slots.count)
        refuse(p, where, "this selects nothing, or more than the %d entries of %s", slots.count,
               text);
    Value value = {p->length, to - from};
    for (int i = from; i < to; i++)
        emit(p, (Operation){OP_SLOT, slots.first + i});
    return value;
}

static Value parse_atom(Parser *p) {
    const char *where = p->at;
    if (take(p, "(")) {
        Value inner = nested(p, parse_formula);
        expect(p, ")");
        return inner;
    }
    if (isdigit((unsigned char)where[*where == '.'])) {
        char *end;
        double number = strtod(where, &end);
        if (!isfinite(number))
            refuse(p, where, "this number is too large");
        advance(p, (size_t)(end - where));
        return constant(p, number);
    }
    if (*where == '"' || *where == '\'' || *where == '`')
        return parse_variable(p, where, take_quoted(p));
    if (take(p, "pi"))
        return constant(p, M_PI);
    size_t length = name_length(where);
    if (length == 0)
        refuse(p, where, "expected a number, a name or `(`");
    const char *name = arena_printf(p->cx, "%.*s", (int)length, where);
    advance(p, length);
    return take(p, "(") ? parse_call(p, where, name) : parse_variable(p, where, name);
}

static Value parse_signed(Parser *p) {
    if (take(p, "-"))
        return unary(p, OP_NEGATE, nested(p, parse_signed));
    if (take(p, "+"))
        return nested(p, parse_signed);
    Value base = parse_atom(p);
    return take(p, "^") || take(p, "**") ? power(p, base, nested(p, parse_signed)) : base;
}

static Value parse_series(Parser *p, const Symbol *operators, Value (*operand)(Parser *)) {
    Value left = operand(p);
    for (const Symbol *symbol; (symbol = take_any(p, operators));)
        left = binary(p, symbol->code, left, operand(p));
    return left;
}

static Value parse_product(Parser *p) {
    return parse_series(p, multiplications, parse_signed);
}

static Value parse_comparison(Parser *p) {
    if (take(p, "not") || take(p, "!"))
        return unary(p, OP_NOT, nested(p, parse_comparison));
    Value left = parse_series(p, additions, parse_product), result = left;
    bool chained = false;
    for (const Symbol *symbol; (symbol = take_any(p, comparisons)); chained = true) {
        Value right = parse_series(p, additions, parse_product);
        Value holds = binary(p, symbol->code, left, right);
        result = chained ? binary(p, OP_AND, result, holds) : holds;
        left = right;
    }
    return result;
}

static Value parse_conjunction(Parser *p) {
    return parse_series(p, conjunctions, parse_comparison);
}

static Value parse_formula(Parser *p) {
    Value condition = parse_series(p, disjunctions, parse_conjunction);
    if (!take(p, "?"))
        return condition;
    Value chosen = nested(p, parse_formula);
    expect(p, ":");
    return ternary(p, OP_SELECT, chosen, nested(p, parse_formula), condition);
}

Formula *formula_compile_vector(Context *cx, const char *text, const char *field,
                                FormulaResolver *resolve, void *scope) {
    if (strnlen(text, FORMULA_MAX_LENGTH + 1) > FORMULA_MAX_LENGTH)
        fail_field(cx, field, ERROR_INVALID, "%s is over %d bytes long", field, FORMULA_MAX_LENGTH);
    Parser p = {cx, text, field, text, resolve, scope};
    advance(&p, 0);
    Value value = parse_formula(&p);
    if (*p.at)
        refuse(&p, p.at, "%s",
               *p.at == '='   ? "write == to compare"
               : *p.at == ')' ? "this bracket was never opened"
                              : "expected an operator (put a name with spaces or signs in quotes)");
    Formula *formula = NEW(cx, Formula);
    *formula = (Formula){p.operations, p.length, value.first, value.count};
    return formula;
}

Formula *formula_compile(Context *cx, const char *text, const char *field, FormulaResolver *resolve,
                         void *scope) {
    Formula *formula = formula_compile_vector(cx, text, field, resolve, scope);
    if (formula->count != 1)
        fail_field(cx, field, ERROR_INVALID,
                   "%s has %d values where one is needed; pick one with an index, or combine them "
                   "with sum, any or all",
                   field, formula->count);
    return formula;
}

const char *formula_quote(Context *cx, const char *name) {
    size_t length = strlen(name);
    bool reserved = strcmp(name, "pi") == 0 || strcmp(name, "not") == 0;
    if (length > 0 && name_length(name) == length && !reserved)
        return name;
    char *quoted = NEW_ARRAY(cx, char, 2 * length + 3), *out = quoted;
    *out++ = '\'';
    for (; *name; name++) {
        if (*name == '\'')
            *out++ = '\'';
        *out++ = *name;
    }
    *out = '\'';
    return quoted;
}
