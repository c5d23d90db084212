// The context, the pool, matrices, random numbers and distributions.
#include "tests/unit/support.h"

#include "engine/core/linalg.h"
#include "engine/core/pool.h"
#include "engine/core/random.h"
#include "engine/core/statistics.h"

#include <math.h>

static void count_cleanup(void *count) {
    ++*(int *)count;
}

static void allocate_past_limit(Context *cx, void *cleanups) {
    context_defer(cx, count_cleanup, cleanups);
    arena_alloc(cx, 2 << 20, 1);
}

TEST(a_failure_unwinds_and_cleans_up) {
    Supervisor supervisor = {.memory_limit = 1 << 20};
    Context limited = {.supervisor = &supervisor};
    int cleanups = 0;
    assert_fails_with(&limited, allocate_past_limit, &cleanups, ERROR_MEMORY);
    context_close(&limited);
    assert_int_equal(cleanups, 1);
    assert_int_equal(supervisor.memory_used, 0);
}

static void add_index(Context *cx, size_t index, void *sum) {
    arena_alloc(cx, 1000, 8);
    atomic_fetch_add((atomic_size_t *)sum, index);
}

static void nest_loop(Context *cx, size_t index, void *sum) {
    (void)index;
    parallel_for(cx, 100, add_index, sum);
}

TEST(nested_loops_cover_every_index) {
    atomic_size_t sum = 0;
    parallel_for(cx, 50, nest_loop, &sum);
    assert_int_equal(sum, 50 * 4950);
}

static void fail_from_seven(Context *cx, size_t index, void *unused) {
    (void)unused;
    if (index >= 7)
        fail(cx, "item", "%zu", index);
}

static void failing_loop(Context *cx, void *unused) {
    parallel_for(cx, 1000, fail_from_seven, unused);
}

TEST(a_loop_fails_with_its_lowest_item) {
    for (int repeat = 0; repeat < 200; repeat++) {
        assert_fails_with(cx, failing_loop, NULL, "item");
        assert_string_equal(cx->error.detail, "7");
    }
    cx->supervisor->cancelled = true;
    assert_fails_with(cx, failing_loop, NULL, ERROR_CANCELLED);
}

TEST(decompositions_rebuild_their_matrix) {
    Random random = random_stream(1, "test", 0);
    for (int n = 1; n <= 40; n += n < 10 ? 1 : 15) {
        Matrix A = random_normal_matrix(cx, &random, n, n);
        Matrix B = random_normal_matrix(cx, &random, n, 3), wide = mat_hstack(cx, A, B);
        assert_matrix_near(mat_mul(cx, A, linalg_solve(cx, A, B)), B, 1e-9);
        assert_matrix_near(mat_mul(cx, wide, linalg_least_squares(cx, wide, B, 1e-13, NULL)), B,
                           1e-10);

        Matrix gram = mat_mul_nt(cx, wide, wide), L;
        assert_true(linalg_cholesky(cx, gram, &L));
        assert_matrix_near(mat_mul_nt(cx, L, L), gram, 1e-11);
        assert_matrix_near(mat_mul_tn(cx, L, linalg_solve_lower(cx, L, TRANSPOSED, B)), B, 1e-11);

        SymmetricEigen symmetric = linalg_symmetric_eigen(cx, gram);
        assert_matrix_near(mat_congruence(cx, symmetric.vectors, gram),
                           mat_diagonal(cx, n, symmetric.values), 1e-10);
        assert_near(linalg_spectral_norm(cx, wide), sqrt(symmetric.values[n - 1]), 1e-11);

        Matrix low_rank = mat_mul_nt(cx, B, B), F = linalg_factor_semidefinite(cx, low_rank);
        assert_true(linalg_is_semidefinite(cx, low_rank));
        assert_matrix_near(mat_mul_nt(cx, F, F), low_rank, 1e-10);
    }
}

TEST(the_spectral_radius_is_the_largest_modulus) {
    assert_near(linalg_spectral_radius(cx, MATRIX(2, 2, 1, 5, 0, -3)), 3, 1e-15);
    assert_near(linalg_spectral_radius(cx, MATRIX(2, 2, 0.3, -0.4, 0.4, 0.3)), 0.5, 1e-15);
}

TEST(semidefiniteness_does_not_depend_on_units) {
    assert_true(linalg_is_semidefinite(cx, MATRIX(2, 2, 1e12, 1, 1, 1e-12)));
    assert_false(linalg_is_semidefinite(cx, MATRIX(2, 2, 1e12, 1.01, 1.01, 1e-12)));
    assert_false(linalg_is_semidefinite(cx, MATRIX(2, 2, 0, 1, 1, 1)));
    assert_false(linalg_is_semidefinite(cx, MATRIX(2, 2, 1e6, 0, 0, -1e-6)));
}

static void decompose_infinity(Context *cx, void *unused) {
    (void)unused;
    linalg_svd(cx, MATRIX(3, 3, 1, 2, 3, 4, INFINITY, 6, 7, 8, 9));
}

TEST(infinity_never_reaches_lapack) {
    assert_fails_with(cx, decompose_infinity, NULL, ERROR_NUMERICAL);
    assert_true(isnan(mat_max_abs(MATRIX(1, 3, -INFINITY, -NAN, 1))));
}

// Kolmogorov and Smirnov's distance from the normal distribution, times the root of the count.
static double distance_from_normal(double *values, size_t count) {
    stats_sort(values, count);
    double worst = 0;
    for (size_t i = 0; i < count; i++)
        worst = fmax(worst, fabs(0.5 * erfc(-values[i] * M_SQRT1_2) - (double)i / (double)count));
    return worst * sqrt((double)count);
}

TEST(normals_are_normal_and_uncorrelated) {
    enum { STEPS = 25001, COUNT = STEPS * LANES };
    Matrix draws = mat_zeros(cx, STEPS, LANES);
    RandomLanes lanes = random_lanes(5, "test", 0);
    random_lanes_normal(&lanes, draws.data, STEPS);
    Matrix pairs = {STEPS / 2, 2 * LANES, draws.data};
    assert_matrix_near(mat_scaled(cx, 1.0 / pairs.rows, mat_mul_tn(cx, pairs, pairs)),
                       mat_identity(cx, 2 * LANES), 0.05);
    assert_near(distance_from_normal(draws.data, COUNT), 0, 1.9);

    Random random = random_stream(5, "test", 0);
    assert_near(distance_from_normal(random_normal_matrix(cx, &random, COUNT, 1).data, COUNT), 0,
                1.9);
}

TEST(a_lane_is_the_stream_of_its_index) {
    double draws[3][LANES];
    RandomLanes lanes = random_lanes(9, "test", 40);
    random_lanes_uniform(&lanes, draws[0], 3);
    Random random = random_stream(9, "test", 45), other = random_stream(9, "other", 45);
    for (int i = 0; i < 3; i++)
        assert_near(draws[i][5], random_uniform(&random), 0);
    assert_true(draws[0][5] != random_uniform(&other));
}

TEST(distributions_match_closed_forms) {
    assert_near(stats_normal_quantile(0.975), 1.959963984540054, 1e-13);
    assert_near(stats_normal_quantile(0.5), 0, 1e-15);
    assert_near(stats_chi_square_tail(200, 2) / exp(-100), 1, 1e-12);
    assert_near(stats_chi_square_quantile(0.95, 1), pow(1.959963984540054, 2), 1e-11);
    assert_near(stats_chi_square_quantile(1e-6, 2) / (-2 * log1p(-1e-6)), 1, 1e-10);
    for (int power = 0; power < 16; power++)
        for (int i = 0; i < 5; i++) {
            double dof = pow(3, power), probability = (double[]){1e-4, 0.025, 0.5, 0.9, 0.9999}[i];
            assert_near(stats_chi_square_tail(stats_chi_square_quantile(probability, dof), dof),
                        1 - probability, 1e-7);
        }
    assert_near(stats_quantile((double[]){4, 1, INFINITY, 2, 3}, 5, 0.375), 2.5, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_unwinds_and_cleans_up),
        cmocka_unit_test(nested_loops_cover_every_index),
        cmocka_unit_test(a_loop_fails_with_its_lowest_item),
        cmocka_unit_test(decompositions_rebuild_their_matrix),
        cmocka_unit_test(the_spectral_radius_is_the_largest_modulus),
        cmocka_unit_test(semidefiniteness_does_not_depend_on_units),
        cmocka_unit_test(infinity_never_reaches_lapack),
        cmocka_unit_test(normals_are_normal_and_uncorrelated),
        cmocka_unit_test(a_lane_is_the_stream_of_its_index),
        cmocka_unit_test(distributions_match_closed_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
