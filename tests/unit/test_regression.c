// The accumulators under identification, against the sums that they stand for.
#include "engine/core/linalg.h"
#include "engine/core/random.h"
#include "engine/identify/compress.h"
#include "engine/identify/products.h"
#include "engine/identify/regression.h"
#include "tests/unit/support.h"

#include <math.h>

TEST(rows_may_come_singly_in_blocks_or_merged) {
    Random random = random_stream(1, "test", 0);
    Matrix rows = random_normal_matrix(cx, &random, 300, 7);
    Matrix expected =
        mat_transpose(cx, linalg_least_squares(cx, mat_block(cx, rows, 0, 0, 300, 5),
                                               mat_block(cx, rows, 0, 5, 300, 2), 0, NULL));
    for (int block = 1; block <= 300; block += 23) {
        Regression halves[] = {regression_new(cx, 5, 2), regression_new(cx, 5, 2)};
        for (int first = 0; first < 300; first += block)
            regression_add(cx, &halves[first >= 100],
                           mat_copy(cx, mat_rows(rows, first, MIN(block, 300 - first))));
        regression_merge(cx, halves, halves + 1);
        assert_matrix_near(regression_solve(cx, halves, false).coefficients, expected, 1e-13);
    }
}

TEST(products_of_every_tile_shape) {
    Random random = random_stream(2, "test", 0);
    enum { STRIDE = 3, COUNT = 700 };
    const double *series = random_normal_matrix(cx, &random, COUNT + 10, STRIDE).data;
    for (int rows = 1; rows <= 7; rows++)
        for (int cols = 1; cols <= 25; cols++) {
            Matrix found = mat_zeros(cx, rows, cols), expected = mat_zeros(cx, rows, cols);
            products_add(found, series + 1, series, STRIDE, COUNT);
            for (int t = 0; t < COUNT; t++)
                for (int i = 0; i < rows * cols; i++)
                    expected.data[i] +=
                        series[t * STRIDE + 1 + i / cols] * series[t * STRIDE + i % cols];
            assert_matrix_near(found, expected, 1e-10);
        }
}

TEST(compression_is_the_covariance_of_the_unbroken_windows) {
    Random random = random_stream(3, "test", 0);
    enum { ROWS = 20000, HORIZON = 3, WINDOW = 2 * HORIZON * 2 }; // more than one chunk
    Matrix rows = random_normal_matrix(cx, &random, ROWS, 2);
    bool *starts = NEW_ARRAY(cx, bool, ROWS);
    for (int i = 0; i < 500; i++) {
        starts[random_below(&random, ROWS)] = true;
        rows.data[random_below(&random, 2 * ROWS)] = NAN;
    }
    Regression windows = regression_new(cx, WINDOW, 0);
    for (int t = 0; t + 2 * HORIZON <= ROWS; t++) {
        bool whole = mat_is_finite(mat_rows(rows, t, 2 * HORIZON));
        for (int i = 1; i < 2 * HORIZON; i++)
            whole &= !starts[t + i];
        if (whole)
            regression_add(cx, &windows, mat_from(cx, 1, WINDOW, mat_row(rows, t)));
    }
    Log log = log_of_rows(cx, rows, starts, 1, NULL);
    Compression found = compress(cx, &log, HORIZON, true);
    assert_int_equal(found.windows, windows.count);
    assert_matrix_near(
        found.covariance,
        mat_scaled(cx, 1 / (double)windows.count, mat_mul_tn(cx, windows.R, windows.R)), 1e-11);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_may_come_singly_in_blocks_or_merged),
        cmocka_unit_test(products_of_every_tile_shape),
        cmocka_unit_test(compression_is_the_covariance_of_the_unbroken_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
