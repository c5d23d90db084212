// An upload of .npy, delimited text or JSON, in two pieces, and its download.
#include "tests/fuzz/harness.h"

#include "api/formats/table.h"

static const Bytes samples[] = {
    SAMPLE("\x93NUMPY\x01\x00\x3c\x00{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2), }\n"
           "0123456789abcdef"),
    SAMPLE("\x93NUMPY\x02\x00\x3b\x00\x00\x00{'descr': '>i2', 'fortran_order': True, 'shape': (3, "
           "2), }\n"
           "0123456789ab"),
    SAMPLE(
        "\x93NUMPY\x01\x00\x50\x00{'descr': [('t', '<f8'), ('on', '|b1')], 'fortran_order': False,"
        " 'shape': (1,)}\n01234567\x01"),
    SAMPLE("Rig 4\n\nwhen;\"x\";mode\r\n;degC;\r\n2024-01-02 03:04:05;1,5;run\r\n2024-01-02 "
           "03:04:06;;idle\r\n"),
    SAMPLE("# note\n  1.0e+000\t2\t\n 3 \t NaN\t\n"),
    SAMPLE("{\"columns\": [\"a\", \"b\"], \"rows\": [[1, null], [2.5e3, \"x\"]]}"),
    {0},
};

static void keep_last(Context *cx, void *last, Matrix rows) {
    *(Matrix *)last = mat_copy(cx, rows);
}

static void upload(Context *cx, void *argument) {
    Bytes input = *(Bytes *)argument;
    size_t cut = input.size ? (input.size * 7 / 11) % input.size : 0;
    Matrix last = {0};
    TableReader *reader = table_reader_new(cx, (TableSink){keep_last, &last});
    table_reader_feed(reader, (Bytes){arena_copy(cx, input.data, cut, 1), cut});
    table_reader_feed(reader, (Bytes){(const char *)input.data + cut, input.size - cut});
    json_t *description = table_reader_finish(reader);
    Text out = {.cx = cx};
    table_write_header(&out, description);
    table_write_rows(&out, description, last);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    harness_run(upload, &(Bytes){data, size});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_bytes(data, size, room, seed, samples);
}
