// Fuzzes the table reader. Whatever the bytes, it refuses them with a reason or reads a table that
// does not depend on how they were cut, and that comes back the same through the writer.
#include "api/formats/table.h"
#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 12000, LONGEST = 4096 };

typedef struct {
    Bytes file;
    size_t piece;
    Text cells; // the doubles
    int columns;
    json_t *description;
} Reading;

#define BYTES(literal)                                                                             \
    { literal, sizeof(literal) - 1 }
#define NPY(header) "\x93NUMPY\x01\x00\x46\x00" header

static const Bytes seeds[] = {
    BYTES("t,x,mode\n0,1.5,on\n1,-2.25,\"o,\"\"ff\"\n2,\"1,000.5\",=1\n3,,on\n"),
    BYTES("\xef\xbb\xbfRig 4\r\n\r\nt;x;\r\ns;\xb0"
          "C;\r\n0;1,5;\r\n1;1.234,5;\r\n;;\r\n"),
    BYTES("# log\nTime (s)  Oil temp\n 0  1e3\n 1  NaN\n"),
    BYTES("when\tx\n2024-02-28T23:59:59.5+01:00\t1\n2024-02-29 00:00:01Z\t2\n"),
    BYTES("a b c\n01/02/2024 23:59:59 11:59:59 1\n02/02/2024 00:00:00 12:00:00 2\n"),
    BYTES("{\"columns\": [\"a\", \"b\\u00e9\"], \"rows\": [[1, \"x\"], [null, \"y\\n\"], [3e2, "
          "\"x\"]]}"),
    BYTES("[[1, 2], [3, true]]"),
    BYTES(NPY(
        "{'descr': '>i2', 'fortran_order': True, 'shape': (3, 2), }           \n") "aabbccddeeff"),
    BYTES(NPY(
        "{'descr': [('t', '<f4'), ('x', '|u1')], 'shape': (2,), }             \n") "aaaabccccd"),
};

static const char *const fragments[] = {",",
                                        ";",
                                        "\t",
                                        " ",
                                        "\n",
                                        "\r",
                                        "\"",
                                        "#",
                                        "'",
                                        "-",
                                        ".",
                                        "0",
                                        "9",
                                        "[",
                                        "]",
                                        "\\",
                                        "1e999",
                                        "nan",
                                        "\xe2\x88\x92",
                                        "99999999",
                                        "\xff",
                                        "{",
                                        ":",
                                        "/",
                                        "(",
                                        ")",
                                        "PM",
                                        "Z",
                                        "Jan",
                                        "1,234",
                                        "\n\n",
                                        "2024-01-31",
                                        "10:00:00",
                                        "#N/A",
                                        "f8",
                                        "True"};

static unsigned generator[1] = {2027};

static size_t below(size_t count) {
    return (size_t)rand_r(generator) % count;
}

static Bytes mutated(Context *cx, Bytes seed) {
    char *bytes = arena_alloc(cx, LONGEST, 1);
    size_t size = seed.size;
    memcpy(bytes, seed.data, size);
    for (size_t edits = 1 + below(4); edits > 0; edits--) {
        const char *fragment = fragments[below(COUNT_OF(fragments))];
        Bytes other = seeds[below(COUNT_OF(seeds))], added = {fragment, strlen(fragment)};
        size_t at = below(size + 1), removed = below(3), from = below(other.size);
        switch (below(8)) {
        case 0:
            added = (Bytes){(const char *)other.data + from, below(other.size - from)};
            break;
        case 1:
            added.size = 0;
            removed = below(size + 1);
            break;
        case 2:
        case 3:
            removed = added.size; // keeps a binary file's offsets
            break;
        default:
            break;
        }
        removed = MIN(removed, size - at);
        memmove(bytes + at + added.size, bytes + at + removed, size - at - removed);
        memcpy(bytes + at, added.data, added.size);
        size += added.size - removed;
    }
    return (Bytes){bytes, size};
}

static void keep(Context *cx, void *target, Matrix rows) {
    (void)cx;
    Reading *reading = target;
    reading->columns = rows.cols;
    text_append(&reading->cells, rows.data, mat_size(rows) * sizeof(double));
}

static void read_file(Context *cx, void *argument) {
    Reading *reading = argument;
    reading->cells = (Text){.cx = cx};
    TableReader *reader = table_reader_new(cx, (TableSink){keep, reading});
    for (size_t at = 0; at < reading->file.size; at += reading->piece)
        table_reader_feed(reader, (Bytes){(const char *)reading->file.data + at,
                                          MIN(reading->piece, reading->file.size - at)});
    reading->description = table_reader_finish(reader);
}

static Matrix rows_of(const Reading *reading) {
    int rows = (int)json_integer_value(json_object_get(reading->description, "rows"));
    assert_int_equal(reading->cells.size, (size_t)rows * reading->columns * sizeof(double));
    return (Matrix){rows, reading->columns, (double *)(void *)reading->cells.data};
}

static Bytes written(Context *cx, const Reading *reading) {
    Text out = {.cx = cx};
    table_write_header(&out, reading->description);
    table_write_rows(&out, reading->description, rows_of(reading));
    return (Bytes){out.data, out.size};
}

// A table without one number in it is no table to the reader of delimited text.
static bool has_a_number_in_each_row(const Reading *reading) {
    Matrix rows = rows_of(reading);
    const json_t *kinds = json_object_get(reading->description, "kinds");
    for (int i = 0; i < rows.rows; i++) {
        bool found = false;
        for (int j = 0; j < rows.cols; j++)
            found |= isfinite(AT(rows, i, j)) &&
                     strcmp(json_string_value(json_array_get(kinds, (size_t)j)), "number") == 0;
        if (!found)
            return false;
    }
    return true;
}

static bool check_file(Context *cx, Bytes file) {
    Reading whole = {file, SIZE_MAX / 2}, cut = {file, 1 + below(file.size / 4 + 1)};
    if (!context_try(cx, read_file, &whole)) {
        assert_true(error_is(&cx->error, ERROR_UNPARSABLE) ||
                    error_is(&cx->error, ERROR_TOO_LARGE));
        return false;
    }
    read_file(cx, &cut);
    assert_true(json_equal(whole.description, cut.description));
    assert_memory_equal(whole.cells.data, cut.cells.data, whole.cells.size);
    for (size_t i = 0; i < mat_size(rows_of(&whole)); i++)
        assert_false(isinf(rows_of(&whole).data[i]));

    Reading again = {written(cx, &whole), SIZE_MAX / 2};
    if (!has_a_number_in_each_row(&whole))
        return true;
    if (!context_try(cx, read_file, &again))
        assert_string_equal(cx->error.detail, again.file.data);
    assert_string_equal(written(cx, &again).data, again.file.data);
    return true;
}

TEST(damaged_files_are_refused_or_read_consistently) {
    int accepted = 0;
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        assert_true(check_file(cx, seeds[i]));
    for (int round = 0; round < ROUNDS; round++) {
        ArenaMark mark = arena_mark(cx);
        accepted += check_file(cx, mutated(cx, seeds[below(COUNT_OF(seeds))]));
        arena_release(cx, mark);
    }
    assert_in_range(accepted, ROUNDS / 20, ROUNDS - ROUNDS / 20);
}

// The padding moves the edge of the reader's window through every byte of a row.
TEST(a_row_may_straddle_two_windows) {
    static const struct {
        const char *head, *row, *tail;
    } files[] = {
        {"a,b\r\n1.5,-25\r\n", "1.5,-25\r\n", ""},
        {"a,b,c\n1.5,-25,x\n", "1.5,\"-25\",\"x\"\"\ny\"\r\r\n", ""},
        {"{\"rows\": [", "[1.5,-25,\"]\\\"\"],",
         "[1.5,-25,null]],\"columns\":[\"a\",\"b\",\"c\"]}"},
    };
    for (size_t f = 0; f < COUNT_OF(files); f++)
        for (size_t shift = 0; shift < 3 * strlen(files[f].row); shift++) {
            ArenaMark mark = arena_mark(cx);
            Text file = {.cx = cx};
            text_printf(&file, "%s%*s\n%s%s%s", files[f].head,
                        (int)(TABLE_MAX_ROW_BYTES - strlen(files[f].head) - shift), "",
                        files[f].row, files[f].row, files[f].tail);
            Reading reading = {{file.data, file.size}, 70001};
            read_file(cx, &reading);
            Matrix rows = rows_of(&reading);
            assert_int_equal(rows.rows, 3);
            assert_matrix_near(mat_block(cx, rows, 0, 0, 3, 2),
                               MATRIX(3, 2, 1.5, -25, 1.5, -25, 1.5, -25), 0);
            arena_release(cx, mark);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_files_are_refused_or_read_consistently),
        cmocka_unit_test(a_row_may_straddle_two_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
