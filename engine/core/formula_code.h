// The compiled form of a formula, shared by its parser and its evaluator only.
#pragma once

#include "engine/core/formula.h"

typedef enum {
    // clang-format off
    OP_CONSTANT, OP_SLOT,
    OP_NEGATE, OP_NOT, OP_ABS, OP_SIGN, OP_SQRT, OP_EXP, OP_LOG, OP_SIN, OP_COS, OP_TAN,
    OP_ASIN, OP_ACOS, OP_ATAN, OP_SINH, OP_COSH, OP_TANH, OP_FLOOR, OP_CEIL,
    OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_POWER, OP_ATAN2, OP_MOD, OP_MIN, OP_MAX,
    OP_LESS, OP_LESS_EQUAL, OP_GREATER, OP_GREATER_EQUAL, OP_EQUAL, OP_UNEQUAL, OP_AND, OP_OR,
    OP_SELECT, // c ? a : b
    // clang-format on
} Opcode;

// Operands are the positions of earlier operations; unused ones repeat `a`.
typedef struct {
    Opcode code;
    int a, b, c; // for OP_SLOT, `a` is the slot
    double constant;
} Operation;

struct Formula {
    const Operation *operations;
    int length;
    int result, count; // the values are those of `count` operations, from `result` on
};
