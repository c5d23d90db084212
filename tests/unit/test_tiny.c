// The small kernels, at every shape that they take, against plain loops.
#include "engine/core/tiny.h"

#include "engine/core/random.h"
#include "tests/unit/support.h"

#include <math.h>

static Matrix plain_product(Context *cx, Matrix A, Matrix B) {
    Matrix C = mat_zeros(cx, A.rows, B.cols);
    for (int i = 0; i < C.rows; i++)
        for (int j = 0; j < C.cols; j++)
            for (int k = 0; k < A.cols; k++)
                AT(C, i, j) += AT(A, i, k) * AT(B, k, j);
    return C;
}

TEST(products_of_every_shape) {
    Random random = random_stream(1, "tiny", 0);
    int sizes = TINY_ORDER + 1;
    for (int shape = 0; shape < sizes * sizes * sizes; shape++) {
        ArenaMark mark = arena_mark(cx);
        int rows = shape % sizes, inner = shape / sizes % sizes, cols = shape / sizes / sizes;
        Matrix A = random_normal_matrix(cx, &random, rows, inner);
        Matrix B = random_normal_matrix(cx, &random, inner, cols);
        Matrix C = random_normal_matrix(cx, &random, rows, cols);
        Orientation a = random_below(&random, 2), b = random_below(&random, 2);
        double beta = 3.0 * (double)random_below(&random, 2);
        Matrix expected = mat_scaled(cx, beta, C);
        mat_axpy(expected, -2, plain_product(cx, A, B));
        if (beta == 0)
            mat_fill(C, NAN);
        tiny_gemm(C, -2, a == PLAIN ? A : mat_transpose(cx, A), a,
                  b == PLAIN ? B : mat_transpose(cx, B), b, beta);
        assert_matrix_near(C, expected, 1e-12);
        arena_release(cx, mark);
    }
}

TEST(solves_of_every_shape) {
    Random random = random_stream(2, "tiny", 0);
    for (int n = 0; n <= TINY_ORDER; n++)
        for (int sides = 0; sides <= TINY_RIGHT_SIDES; sides++) {
            Matrix A = random_normal_matrix(cx, &random, n, n);
            Matrix B = random_normal_matrix(cx, &random, n, sides), X = mat_copy(cx, B);
            if (n > 1)
                AT(A, 0, 0) = 0; // needs a pivot
            assert_true(tiny_solve(A, X));
            assert_matrix_near(plain_product(cx, A, X), B, 1e-13 * (1 + mat_max_abs(X)));
        }
    assert_false(tiny_solve(MATRIX(2, 2, 1, 2, 2, 4), MATRIX(2, 1, 1, 1)));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(products_of_every_shape),
                                       cmocka_unit_test(solves_of_every_shape)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
