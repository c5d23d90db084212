// The stored format: its bytes never change, and damage or a newer version is refused.
#include "api/formats/archive.h"
#include "tests/unit/support.h"

#include <math.h>

typedef struct {
    int count;
    int64_t lowest;
    const char *text, *no_text;
    Matrix M, absent;
    int colour;
} Sample;

static void archive_sample(Archive *archive, Sample *sample) {
    static const char *const colours[] = {"red", "tan", NULL};
    archive_int(archive, &sample->count);
    archive_int64(archive, &sample->lowest);
    archive_text(archive, &sample->text);
    archive_text(archive, &sample->no_text);
    archive_matrix(archive, &sample->M);
    archive_matrix(archive, &sample->absent);
    sample->colour = archive_choice(archive, sample->colour, colours);
}

static const uint8_t stored[] = {
    4,   0xd8, 4, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1,    4, 'h',
    'i', 1,    2, 2,    4,    0,    0,    0,    0,    0,    0,    0xf8, 0x3f, 0, 0,
    0,   0,    0, 0,    0xf0, 0xff, 0,    0,    0,    6,    't',  'a',  'n',
};

TEST(the_bytes_are_fixed) {
    Sample sample = {300, INT64_MIN, "hi", NULL, MATRIX(1, 2, 1.5, -INFINITY), .colour = 1};
    Archive archive = archive_to_save(cx, 2);
    archive_sample(&archive, &sample);
    assert_int_equal(archive_saved(&archive).size, sizeof stored);
    assert_memory_equal(archive_saved(&archive).data, stored, sizeof stored);

    Sample loaded = {.no_text = "overwritten"};
    archive = archive_to_load(cx, (Bytes){stored, sizeof stored}, 7);
    archive_sample(&archive, &loaded);
    assert_true(archive.version == 2 && loaded.count == 300 && loaded.lowest == INT64_MIN);
    assert_string_equal(loaded.text, "hi");
    assert_true(!loaded.no_text && !loaded.absent.data && loaded.colour == 1);
    assert_true(loaded.M.cols == 2 && loaded.M.data[0] == 1.5 && loaded.M.data[1] == -INFINITY);
}

static void load_as_version_2(Context *cx, void *bytes) {
    Archive archive = archive_to_load(cx, *(Bytes *)bytes, 2);
    archive_sample(&archive, &(Sample){0});
}

TEST(what_is_cut_short_or_too_new_is_refused) {
    for (size_t size = 0; size < sizeof stored; size++)
        assert_fails_with(cx, load_as_version_2, (&(Bytes){stored, size}), ERROR_INTERNAL);
    Archive newer = archive_to_save(cx, 3);
    Bytes bytes = archive_saved(&newer);
    assert_fails_with(cx, load_as_version_2, &bytes, ERROR_CONFLICT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_are_fixed),
        cmocka_unit_test(what_is_cut_short_or_too_new_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
