// What every unit test shares: cmocka, a context to run in, and assertions that NaN cannot pass.
#pragma once

#include "engine/core/matrix.h"

#include <setjmp.h>

#include <cmocka.h>
#undef fail // cmocka's would hide the engine's

// TEST(name) { ... } defines a test whose body has a fresh `cx` with a pool of two workers.
#define TEST(name)                                                                                 \
    static void name##_body(Context *cx, void *unused);                                            \
    static void name(void **state) {                                                               \
        support_run(name##_body, state);                                                           \
    }                                                                                              \
    static void name##_body(Context *cx __attribute__((unused)),                                   \
                            void *unused __attribute__((unused)))

#define MATRIX(rows, cols, ...) ((Matrix){rows, cols, (double[]){__VA_ARGS__}})

#define assert_near(found, expected, tolerance)                                                    \
    support_near(found, expected, tolerance, __FILE__, __LINE__)
// The largest difference between entries is within the tolerance.
#define assert_matrix_near(found, expected, tolerance)                                             \
    support_matrix_near(found, expected, tolerance, __FILE__, __LINE__)
#define assert_fails_with(cx, body, argument, expected_code)                                       \
    do {                                                                                           \
        assert_false(context_try(cx, body, argument));                                             \
        assert_string_equal((cx)->error.code, expected_code);                                      \
    } while (0)

void support_run(ContextBody *body, void **state);
void support_near(double found, double expected, double tolerance, const char *file, int line);
void support_matrix_near(Matrix found, Matrix expected, double tolerance, const char *file,
                         int line);
