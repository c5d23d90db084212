// Literals for C, Python and Octave or MATLAB.
#include "api/formats/code.h"

#include <math.h>
#include <string.h>

// An expression that is exactly this double. Infinity needs <math.h> in C.
static void write_number(Text *out, Language language, double value) {
    static const char *const infinity[] = {"INFINITY", "float(\"inf\")", "Inf"};
    if (isinf(value))
        text_printf(out, "%s%s", value < 0 ? "-" : "", infinity[language]);
    else
        text_real(out, value);
}

// Characters that mean nothing inside a literal of any of the languages. "?" could start a
// trigraph.
static bool is_inert(unsigned char c) {
    return c >= ' ' && c <= '~' && !strchr("\"'\\?", c);
}

static bool is_plain(const char *text) {
    while (*text && is_inert((unsigned char)*text))
        text++;
    return !*text;
}

// MATLAB's literals have no escapes, so anything unusual is spelled as bytes.
static void write_matlab_bytes(Text *out, const char *text) {
    text_put(out, "native2unicode(uint8([");
    for (const char *c = text; *c; c++)
        text_printf(out, "%s%d", c == text ? "" : " ", (unsigned char)*c);
    text_put(out, "]), 'UTF-8')");
}

// An expression, on one line and in ASCII, whose value is the UTF-8 `text`.
static void write_string(Text *out, Language language, const char *text) {
    if (is_plain(text)) {
        text_printf(out, language == CODE_MATLAB ? "'%s'" : "\"%s\"", text);
    } else if (language == CODE_MATLAB) {
        write_matlab_bytes(out, text);
    } else {
        text_put(out, language == CODE_PYTHON ? "b\"" : "\"");
        for (const unsigned char *c = (const unsigned char *)text; *c; c++)
            text_printf(out, is_inert(*c) ? "%c" : "\\%03o", *c);
        text_put(out, language == CODE_PYTHON ? "\".decode()" : "\"");
    }
}

void code_strings(Text *out, Language language, const char *const *texts, int count) {
    text_put(out, language == CODE_PYTHON ? "[" : "{");
    for (int i = 0; i < count; i++) {
        text_put(out, i > 0 ? ", " : "");
        write_string(out, language, texts[i]);
    }
    text_put(out, language == CODE_PYTHON ? "]" : "}");
}

static void write_numbers(Text *out, Language language, Matrix M, const char *separator) {
    for (size_t i = 0; i < mat_size(M); i++) {
        text_put(out, i > 0 ? separator : "");
        write_number(out, language, M.data[i]);
    }
}

void code_vector(Text *out, Language language, Matrix M) {
    text_put(out, language == CODE_C ? "{" : "[");
    write_numbers(out, language, M, language == CODE_MATLAB ? "; " : ", ");
    text_put(out, language == CODE_C ? "}" : "]");
}

void code_matrix(Text *out, Language language, Matrix M) {
    text_put(out, language == CODE_C ? "{\n" : "[\n");
    for (int i = 0; i < M.rows; i++) {
        text_put(out, "    ");
        if (language == CODE_MATLAB)
            write_numbers(out, language, mat_rows(M, i, 1), ", ");
        else
            code_vector(out, language, mat_rows(M, i, 1));
        text_put(out, language == CODE_MATLAB ? "\n" : ",\n");
    }
    text_put(out, language == CODE_C ? "}" : "]");
}
