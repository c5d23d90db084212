// Pieces of generated programs. A user's text only ever appears as an escaped string literal.
#pragma once

#include "api/text.h"
#include "engine/core/matrix.h"

typedef enum { CODE_C, CODE_PYTHON, CODE_MATLAB } Language;

// An initialiser, a list or a cell array of `count` UTF-8 strings, each written in ASCII.
void code_strings(Text *out, Language language, const char *const *texts, int count);
// An initialiser, a list, or a column, of exactly these doubles. Infinity needs <math.h> in C.
void code_vector(Text *out, Language language, Matrix M);
// The same by rows, one to a line. M is not empty.
void code_matrix(Text *out, Language language, Matrix M);
