// The JSON reader and writer, against jansson's own.
#include "tests/unit/support.h"

#include "api/json.h"
#include "engine/core/random.h"

#include <string.h>

typedef struct {
    Bytes text;
    json_t *value;
} Parse;

static void parse(Context *cx, void *argument) {
    Parse *parsed = argument;
    parsed->value = json_parse(cx, parsed->text);
}

static Text sample_document(Context *cx, Random *random) {
    Text text = {.cx = cx};
    text_printf(&text, "{\"%060d\": \"%060d\", \"quoted \\\" [1, 2\": \"\\\\\", \"A\":", 1, 2);
    json_write(&text, json_matrix(random_normal_matrix(cx, random, 12, 9)), MATRICES_AS_ROWS);
    text_put(&text,
             ", \"mixed\": [0, -0, -0.0, 10, 1e3, 1E-999, 2.50,\n 9007199254740991, 7 , 8],"
             " \"exact\": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, -1234567890123, 1.5e+300]}");
    return text;
}

TEST(damaged_documents_parse_as_in_jansson) {
    static const char damage[] = "0123456789-+.eE ,[]\"\\:{}n\xc3\t";
    Random random = random_stream(1, "json", 0);
    int accepted = 0;
    for (int trial = 0; trial < 4000; trial++) {
        ArenaMark mark = arena_mark(cx);
        Text text = sample_document(cx, &random);
        for (int changes = trial % 3; changes > 0; changes--) {
            size_t near_an_end = (text.size - 200 + random_below(&random, 400)) % text.size;
            text.data[near_an_end] = damage[random_below(&random, sizeof damage)];
        }
        Parse parsed = {
            {arena_copy(cx, text.data, text.size, 1), text.size - (trial % 7 ? 0 : trial % 97)}};
        json_t *expected =
            json_loadb(parsed.text.data, parsed.text.size, JSON_REJECT_DUPLICATES, NULL);
        assert_int_equal(context_try(cx, parse, &parsed), expected != NULL);
        assert_true(!expected || json_equal(parsed.value, expected));
        accepted += expected != NULL;
        arena_release(cx, mark);
    }
    assert_in_range(accepted, 1000, 3000);
}

TEST(what_is_written_reads_back_exactly) {
    Random random = random_stream(2, "json", 0);
    json_t *values =
        json_pack("[s I f f]", "\x01\"\\\n\xc3\xa9", (json_int_t)INT64_MIN, 1e20, -0.0);
    for (int i = 0; i < 5000; i++) {
        uint64_t bits = random_bits(&random);
        double value;
        memcpy(&value, &bits, sizeof value);
        json_array_append(values, json_double(value));
    }
    assert_true(json_equal(json_loads(json_to_text(cx, values).data, 0, NULL), values));
    assert_string_equal(json_string_value(json_printf(cx, "a\xb0\xc3\xa9\xe2\x82")),
                        "a\xef\xbf\xbd\xc3\xa9\xef\xbf\xbd\xef\xbf\xbd");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_documents_parse_as_in_jansson),
        cmocka_unit_test(what_is_written_reads_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
