// The H-infinity norm, and the bound on a finite response, against closed forms and dense grids.
#include "tests/unit/support.h"

#include "engine/control/norms.h"
#include "engine/control/sls_spectrum.h"
#include "engine/core/linalg.h"
#include "engine/core/random.h"

#include <math.h>

static void assert_norm(Context *cx, StateSpace system, double expected) {
    HInfinity norm = norms_h_infinity(cx, system);
    assert_true(norm.bound >= expected);
    assert_near(norm.bound / expected, 1, 1.2e-6);
    assert_near(norm.peak / expected, 1, 1e-6);
}

TEST(a_lag_peaks_at_either_end) {
    Matrix one = MATRIX(1, 1, 1), zero = MATRIX(1, 1, 0);
    assert_norm(cx, (StateSpace){MATRIX(1, 1, 0.5), one, one, zero}, 2);
    assert_norm(cx, (StateSpace){MATRIX(1, 1, -0.75), one, one, zero}, 4);
    assert_norm(cx, (StateSpace){MATRIX(1, 1, 1 - 0x1p-30), one, one, zero}, 0x1p30);
    assert_true(isinf(norms_h_infinity(cx, (StateSpace){one, one, one, zero}).bound));
}

TEST(an_all_pass_has_norm_one) {
    Matrix A = MATRIX(1, 1, 0.5), B = MATRIX(1, 1, 1), C = MATRIX(1, 1, 0.75);
    assert_norm(cx, (StateSpace){A, B, C, MATRIX(1, 1, -0.5)}, 1);
}

TEST(a_system_without_dynamics_is_its_feedthrough) {
    Matrix D = MATRIX(2, 2, 3, 0, 0, -4);
    assert_norm(cx, (StateSpace){mat_zeros(cx, 0, 0), mat_zeros(cx, 0, 2), mat_zeros(cx, 2, 0), D},
                4);
    StateSpace unseen = {MATRIX(2, 2, 0.5, 0, 0, 0.2), MATRIX(2, 1, 1, 0), MATRIX(1, 2, 0, 1),
                         MATRIX(1, 1, 0)};
    assert_near(norms_h_infinity(cx, unseen).bound, 0, 1e-15);
}

// Rotations side by side, each with an input and an output of its own. The highest peak is far
// narrower than any grid, and does not belong to one of the most resonant poles.
TEST(a_narrow_peak_is_found_among_sharper_ones) {
    enum { MODES = 10 };
    Matrix A = mat_zeros(cx, 2 * MODES, 2 * MODES), C = mat_identity(cx, 2 * MODES);
    for (int i = 0; i < MODES; i++) {
        double damping = i == 7 ? 1e-6 : 1e-7, angle = 0.3 * (i + 1), radius = 1 - damping;
        double c = radius * cos(angle), s = radius * sin(angle);
        mat_set_block(A, 2 * i, 2 * i, MATRIX(2, 2, c, -s, s, c));
        mat_scale(mat_rows(C, 2 * i, 2), damping * (i == 7 ? 1.001 : 1));
    }
    StateSpace system = {A, mat_identity(cx, 2 * MODES), C, mat_zeros(cx, 2 * MODES, 2 * MODES)};
    assert_norm(cx, system, 1.001);
    assert_near(norms_h_infinity(cx, system).angle, 2.4, 1e-8);
}

static StateSpace random_system(Context *cx, Random *random, double radius) {
    int n = 1 + (int)random_below(random, 8);
    int inputs = 1 + (int)random_below(random, 3), outputs = 1 + (int)random_below(random, 3);
    StateSpace system = {random_normal_matrix(cx, random, n, n),
                         random_normal_matrix(cx, random, n, inputs),
                         random_normal_matrix(cx, random, outputs, n),
                         random_normal_matrix(cx, random, outputs, inputs)};
    mat_scale(system.A, radius / linalg_spectral_radius(cx, system.A));
    return system;
}

// G(z) by a real solve of twice the size, which shares nothing with the Hessenberg form.
static double plain_gain(Context *cx, StateSpace system, double angle) {
    Matrix turn = mat_scaled(cx, sin(angle), mat_identity(cx, system.A.rows));
    Matrix shifted = mat_scaled(cx, -1, system.A);
    mat_add_identity(shifted, cos(angle));
    Matrix pencil = mat_vstack(cx, mat_hstack(cx, shifted, mat_scaled(cx, -1, turn)),
                               mat_hstack(cx, turn, shifted));
    Matrix G = mat_mul(cx, mat_block_diagonal(cx, system.C, system.C),
                       linalg_solve(cx, pencil, mat_block_diagonal(cx, system.B, system.B)));
    return linalg_spectral_norm(cx, mat_add(cx, G, mat_block_diagonal(cx, system.D, system.D)));
}

TEST(no_gain_of_a_random_system_exceeds_the_bound) {
    for (int trial = 0; trial < 90; trial++) {
        ArenaMark mark = arena_mark(cx);
        Random random = random_stream(1, "systems", trial);
        StateSpace system = random_system(cx, &random, (double[]){0.3, 0.9, 0.999}[trial % 3]);
        HInfinity norm = norms_h_infinity(cx, system);
        assert_near(plain_gain(cx, system, norm.angle) / norm.bound, 1, 1.1e-6);
        FrequencyResponse *response = norms_prepare_response(cx, system);
        for (int k = 0; k <= 300; k++)
            assert_true(norms_gain_at(cx, response, M_PI * k / 300) <= norm.bound);

        // New units for the states change nothing.
        double *units = NEW_ARRAY(cx, double, 8), *inverses = NEW_ARRAY(cx, double, 8);
        for (int i = 0; i < 8; i++) {
            units[i] = pow(10, 8 * random_uniform(&random) - 4);
            inverses[i] = 1 / units[i];
        }
        mat_rescale(system.A, units, inverses);
        mat_rescale(system.B, units, NULL);
        mat_rescale(system.C, NULL, inverses);
        assert_near(norms_h_infinity(cx, system).bound / norm.bound, 1, 2e-6);
        arena_release(cx, mark);
    }
}

TEST(the_bound_on_a_finite_response_brackets_its_norm) {
    enum { ROWS = 3, COLS = 2 };
    for (int length = 2; length < 20; length++) {
        Random random = random_stream(2, "taps", length);
        Matrix taps = random_normal_matrix(cx, &random, length, ROWS * COLS);
        int n = COLS * (length - 1);
        StateSpace delays = {mat_zeros(cx, n, n), mat_zeros(cx, n, COLS), mat_zeros(cx, ROWS, n),
                             (Matrix){ROWS, COLS, taps.data}};
        mat_add_identity(delays.B, 1);
        mat_set_block(delays.A, COLS, 0, mat_identity(cx, n - COLS));
        for (int k = 1; k < length; k++)
            mat_set_block(delays.C, 0, (k - 1) * COLS, (Matrix){ROWS, COLS, mat_row(taps, k)});
        double peak = norms_h_infinity(cx, delays).peak, slack = length % 2 ? 1e-4 : 0.2;
        double bound = sls_response_bound(cx, taps, ROWS, COLS, slack);
        assert_true(bound >= peak && bound <= peak * (1 + slack) * (1 + 1e-6));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lag_peaks_at_either_end),
        cmocka_unit_test(an_all_pass_has_norm_one),
        cmocka_unit_test(a_system_without_dynamics_is_its_feedthrough),
        cmocka_unit_test(a_narrow_peak_is_found_among_sharper_ones),
        cmocka_unit_test(no_gain_of_a_random_system_exceeds_the_bound),
        cmocka_unit_test(the_bound_on_a_finite_response_brackets_its_norm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
