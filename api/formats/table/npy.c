// NumPy's .npy, versions 1 to 3: one or two dimensions of any real type, in either byte order and
// either layout, or one dimension of records, whose fields name the columns.
#include "api/formats/table/parser.h"

#include <ctype.h>
#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char kind; // 'f', 'i', 'u' or 'b'
    bool big_endian;
    size_t size;
} Scalar;

typedef struct {
    size_t header_size; // still to be skipped
    Scalar *types;      // per column
    size_t row_size;
    int64_t rows;
    char *columns; // all of a Fortran-order array
    size_t received;
} Npy;

static _Noreturn void fail_header(Context *cx, const char *cause) {
    fail(cx, ERROR_UNPARSABLE, "the .npy header %s", cause);
}

static const char *value_of(Context *cx, const char *header, const char *quoted_key) {
    const char *key = strstr(header, quoted_key);
    if (!key)
        fail_header(cx, arena_printf(cx, "has no %s", quoted_key));
    key += strlen(quoted_key);
    return key + strspn(key, " ");
}

// Reads a Python string, and the punctuation after it.
static Slice take_string(Context *cx, const char **at) {
    const char *last = **at == '\'' || **at == '"' ? strchr(*at + 1, **at) : NULL;
    if (!last)
        fail_header(cx, "describes nested fields; save a plain array of numbers");
    Slice text = {*at + 1, last};
    *at = last + 1 + strspn(last + 1, ", ");
    return text;
}

static Scalar take_type(Context *cx, const char **at) {
    static const char *const known[] = {"f2", "f4", "f8", "i1", "i2", "i4", "i8",
                                        "u1", "u2", "u4", "u8", "b1", NULL};
    Slice text = take_string(cx, at);
    if (slice_size(text) != 3 || !islower((unsigned char)text.first[1]) ||
        !slice_is_one_of((Slice){text.first + 1, text.last}, known))
        fail_header(cx, arena_printf(cx,
                                     "gives the type %s, which is not a real number; save "
                                     "array.astype(float)",
                                     slice_quoted(cx, text)));
    return (Scalar){text.first[1], text.first[0] == '>', (size_t)(text.first[2] - '0')};
}

// Reads [('t', '<f8'), ...].
static Scalar *take_fields(TableBuilder *table, const char *at) {
    Scalar *types = NEW_ARRAY(table->cx, Scalar, TABLE_MAX_COLUMNS);
    for (at++; *at == '('; at += 1 + strspn(at + 1, ", ")) {
        at++;
        builder_add_name(table, take_string(table->cx, &at));
        types[json_array_size(table->names) - 1] = take_type(table->cx, &at);
        if (*at != ')')
            fail_header(table->cx, "describes a field that is an array; save one number in each");
    }
    return types;
}

// Returns the number of dimensions.
static int take_shape(Context *cx, const char *at, int64_t shape[2]) {
    int count = 0;
    for (at += *at == '('; isdigit((unsigned char)*at); count++) {
        char *end;
        if (count == 2)
            fail_header(cx,
                        "gives more than two dimensions; reshape the array to samples x columns");
        shape[count] = strtoll(at, &end, 10);
        at = end + strspn(end, "L, ");
    }
    if (count == 0 || *at != ')')
        fail_header(cx, "gives no shape of samples x columns");
    return count;
}

static const char *take_header(Context *cx, Slice window, size_t *total_size) {
    const unsigned char *bytes = (const unsigned char *)window.first;
    if (slice_size(window) < 12 || bytes[6] < 1 || bytes[6] > 3)
        fail_header(cx, "is cut short, or of an unknown version");
    size_t start = bytes[6] == 1 ? 10 : 12, size = 0;
    for (size_t i = start; i > 8; i--)
        size = size << 8 | bytes[i - 1];
    *total_size = start + size;
    if (*total_size > slice_size(window))
        fail_header(cx, "is cut short");
    char *header = arena_alloc(cx, 2 * size + 1, 1), *end = header;
    for (const unsigned char *at = bytes + start; at < bytes + *total_size; at++) {
        bool is_latin_1 = *at >= 0x80 && bytes[6] < 3; // later versions are in UTF-8
        if (is_latin_1)
            *end++ = (char)(0xc0 | *at >> 6);
        *end++ = (char)(is_latin_1 ? *at & 0xbf : *at);
    }
    return header;
}

static void *open_npy(TableBuilder *table, Slice window, bool is_last) {
    (void)is_last;
    Context *cx = table->cx;
    Npy *npy = NEW(cx, Npy);
    const char *header = take_header(cx, window, &npy->header_size);
    const char *type = value_of(cx, header, "'descr':");
    int64_t shape[2] = {0, 1};
    int dimensions = take_shape(cx, value_of(cx, header, "'shape':"), shape);
    if (*type == '[') {
        if (dimensions != 1)
            fail_header(cx, "gives records two dimensions; save one record for each sample");
        npy->types = take_fields(table, type);
        builder_start(table, json_array_size(table->names));
    } else {
        Scalar scalar = take_type(cx, &type);
        builder_start(table, (size_t)shape[1]);
        npy->types = NEW_ARRAY(cx, Scalar, table->width);
        for (int i = 0; i < table->width; i++)
            npy->types[i] = scalar;
    }
    npy->rows = shape[0];
    for (int i = 0; i < table->width; i++)
        npy->row_size += npy->types[i].size;
    if (shape[1] > 1 && *value_of(cx, header, "'fortran_order':") == 'T') {
        if ((double)npy->rows * (double)npy->row_size > TABLE_MAX_FORTRAN_BYTES)
            fail(cx, ERROR_TOO_LARGE,
                 "an array in Fortran order may be %d MB at most; save "
                 "numpy.ascontiguousarray(array)",
                 TABLE_MAX_FORTRAN_BYTES >> 20);
        npy->columns = arena_reserve(cx, (size_t)npy->rows, npy->row_size);
    }
    table->cite_rows = true;
    return npy;
}

static double from_half(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? ldexp(fraction, -24)
                                  : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
}

static inline double decode(Scalar type, const char *bytes) {
    union {
        uint64_t bits;
        double real;
    } wide = {0};
    if (type.size == 8) {
        memcpy(&wide.bits, bytes, 8);
        wide.bits = type.big_endian ? be64toh(wide.bits) : le64toh(wide.bits);
    } else {
        for (size_t i = 0; i < type.size; i++)
            wide.bits = wide.bits << 8 | (uint8_t)bytes[type.big_endian ? i : type.size - 1 - i];
    }
    if (type.kind == 'f' && type.size == 8)
        return wide.real;
    if (type.kind == 'f' && type.size == 4) {
        union {
            uint32_t bits;
            float real;
        } narrow = {(uint32_t)wide.bits};
        return narrow.real;
    }
    if (type.kind == 'f')
        return from_half(wide.bits);
    uint64_t sign = type.kind == 'i' ? (uint64_t)1 << ((8 * type.size - 1) % 64) : 0;
    return wide.bits & sign ? (double)(int64_t)((wide.bits ^ sign) - sign) : (double)wide.bits;
}

// A cell follows the one before it by `stride` times its size.
static void read_row(TableBuilder *table, const Npy *npy, const char *at, size_t stride) {
    double *row = builder_row(table);
    for (int i = 0; i < table->width; i++) {
        if (i > 0)
            at += stride * npy->types[i - 1].size;
        double value = decode(npy->types[i], at);
        row[i] = isfinite(value) ? value : isnan(value) ? NAN : builder_number(table, i, value);
    }
    builder_end_row(table);
}

static const char *read_npy(TableBuilder *table, void *state, Slice window, bool is_last) {
    Npy *npy = state;
    window.first += npy->header_size;
    npy->header_size = 0;
    if (npy->columns) {
        size_t total = (size_t)npy->rows * npy->row_size;
        size_t size = MIN(slice_size(window), total - npy->received);
        memcpy(npy->columns + npy->received, window.first, size);
        npy->received += size;
        window.first += size;
        while (npy->received == total && table->rows < npy->rows)
            read_row(table, npy, npy->columns + (size_t)table->rows * npy->types->size,
                     (size_t)npy->rows);
    } else {
        for (; table->rows < npy->rows && slice_size(window) >= npy->row_size;
             window.first += npy->row_size)
            read_row(table, npy, window.first, 1);
    }
    if (table->rows == npy->rows ? slice_size(window) > 0 : is_last)
        fail(table->cx, ERROR_UNPARSABLE,
             "the .npy file holds %s than the %lld rows that its header gives",
             table->rows == npy->rows ? "more" : "less", (long long)npy->rows);
    return window.first;
}

const TableParser table_npy_parser = {open_npy, read_npy};
