"""identify with measured states: the estimate, its confidence set, and the residual tests."""

import numpy as np
import pytest
from scipy import stats
from support.daemon import SANITIZER
from support.plants import estimate, names, relative_error, set_distance, stable_plant, state_log, states_of

A3 = np.array([[0.8, 0.1, 0], [0, 0.6, 0.2], [-0.1, 0, 0.5]])
B3 = np.array([[1.0, 0], [0, 0.5], [0.3, 1]])


def columns(daemon, rows, n):
    states, inputs = names("x", n), names("u", rows.shape[1] - 1 - n)
    dataset = daemon.upload(["run", *states, *inputs], rows)
    return {"dataset": dataset, "states": states, "inputs": inputs, "trajectory": "run"}


def fit(daemon, rows, n, **params):
    return daemon.run("identify", **columns(daemon, rows, n), **params)


def transitions(rows, n):
    z, after = rows[:-1, 1:], rows[1:, 1 : 1 + n]
    keep = (rows[:-1, 0] == rows[1:, 0]) & np.isfinite(z).all(1) & np.isfinite(after).all(1)
    return z[keep], after[keep]


@pytest.mark.parametrize("offset", [True, False])
def test_matches_least_squares_with_runs_and_missing_cells(daemon, rng, offset):
    rows = state_log(rng, A3, B3, rng.standard_normal((6, 50, 2))) + [0, 5, -3, 2, 1, 0]
    rows[rng.integers(len(rows), size=15), rng.integers(1, 6, size=15)] = np.nan
    z, after = transitions(rows, 3)
    design = np.c_[z, np.ones(len(z))] if offset else z
    expected = np.linalg.lstsq(design, after, rcond=None)[0]
    residuals, dof = after - design @ expected, len(z) - design.shape[1]
    centred = z - offset * z.mean(0)

    result = fit(daemon, rows, 3, offset=offset)
    assert (result["diagnostics"]["transitions"], result["diagnostics"]["dof"]) == (len(z), dof)
    assert relative_error(estimate(result), expected[:5].T) < 1e-11
    assert result["model"]["c"] == pytest.approx(expected[5] if offset else np.zeros(3))
    assert relative_error(result["model"]["W"], residuals.T @ residuals / dof) < 1e-11
    uncertainty = result["uncertainty"]
    assert relative_error(uncertainty["right"], uncertainty["radius"] * np.linalg.inv(centred.T @ centred)) < 1e-10
    assert uncertainty["fixed_regressor_radius"] <= uncertainty["radius"] < uncertainty["self_normalized_radius"]
    assert result["log"]["x"]["mean"] + result["log"]["u"]["mean"] == pytest.approx(z.mean(0))
    assert result["log"]["u"]["max"] == pytest.approx(z[:, 3:].max(0))
    assert np.sort(result["poles"]["real"]) == pytest.approx(np.sort(np.linalg.eigvals(expected[:3]).real))


def test_nearly_dependent_columns_keep_the_accuracy_of_qr(daemon, rng):
    excitation = rng.standard_normal((1, 2000, 1)) + [0, 1e-7] * rng.standard_normal((1, 2000, 2))
    result = fit(daemon, state_log(rng, A3, B3, excitation, noise=0), 3)
    assert np.abs(estimate(result) - np.c_[A3, B3]).max() < 1e-7
    assert result["diagnostics"]["residuals_white"]


def test_units_and_offsets_change_nothing_else(daemon, rng):
    rows = state_log(rng, A3, B3, rng.standard_normal((2, 200, 2)))
    scale = np.array([1e6, 1, 1e-6, 1e-3, 40])
    plain = fit(daemon, rows, 3)
    moved = fit(daemon, (rows + [0, 1e5, -300, 7, 2e3, 0]) * np.r_[1, scale], 3)
    assert relative_error(estimate(moved) / scale[:3, None] * scale, estimate(plain)) < 1e-9
    assert moved["uncertainty"]["radius"] == pytest.approx(plain["uncertainty"]["radius"], rel=0.05)
    assert moved["diagnostics"]["p_values"] == pytest.approx(plain["diagnostics"]["p_values"], rel=1e-4)


def test_one_state_has_the_f_quantile_as_its_floor(daemon, rng):
    result = fit(daemon, state_log(rng, np.array([[0.3]]), np.ones((1, 2)), rng.standard_normal((1, 30, 2))), 1)
    assert result["uncertainty"]["fixed_regressor_radius"] == pytest.approx(3 * stats.f.ppf(0.95, 3, 26), rel=1e-7)


def test_several_states_have_roys_quantile_as_their_floor(daemon, rng):
    result = fit(daemon, state_log(rng, A3, B3, rng.standard_normal((1, 40, 2))), 3)
    signal, noise = rng.standard_normal((20000, 3, 5)), rng.standard_normal((20000, 3, 34))
    ratio = np.linalg.solve(noise @ noise.transpose(0, 2, 1) / 34, signal @ signal.transpose(0, 2, 1))
    covered = np.mean(np.linalg.eigvals(ratio).real.max(1) <= result["uncertainty"]["fixed_regressor_radius"])
    assert 0.945 <= covered <= 0.965


EXPERIMENTS = {
    "rollouts": lambda rng: (1.2 * A3, B3, rng.standard_normal((20, 5, 2))),
    "integrator": lambda rng: (np.array([[1, 0.1], [0, 1]]), np.array([[0], [0.1]]), rng.standard_normal((1, 80, 1))),
    "no inputs": lambda rng: (np.array([[0.98]]), np.zeros((1, 0)), np.zeros((1, 80, 0))),
    "feedback": lambda rng: (1.3 * np.eye(1), np.eye(1), 0.2 * rng.standard_normal((1, 80, 1)), 0.4 * np.eye(1)),
}


@pytest.mark.skipif(bool(SANITIZER), reason="statistical")
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_ninety_percent_set_holds_the_truth_that_often(daemon, rng, name):
    A, B, *experiment = EXPERIMENTS[name](rng)
    logs = [state_log(rng, A, B, *experiment) for _ in range(250)]
    request, length = columns(daemon, np.vstack(logs), len(A)), len(logs[0])
    results = [
        daemon.run(
            "identify", seed=i, **request, rows=[i * length, (i + 1) * length], confidence=0.9, bootstrap_trials=99
        )
        for i in range(len(logs))
    ]
    assert 0.85 <= np.mean([set_distance(result, np.c_[A, B]) <= 1 for result in results]) <= 0.98
    assert np.mean([np.linalg.norm(r["model"]["A"] - A, 2) <= r["uncertainty"]["eps_A"] for r in results]) >= 0.83
    assert np.mean([result["diagnostics"]["residuals_white"] for result in results]) >= 0.97


def test_white_inputs_give_the_textbook_errors(daemon, rng):
    """With A = 0 and unit variances, each coefficient's error is normal with a known variance."""
    rows = state_log(rng, np.zeros((1, 1)), np.eye(1), rng.standard_normal((1, 4000, 1)))
    uncertainty = fit(daemon, rows, 1, bootstrap_inputs="white")["uncertainty"]
    assert [uncertainty["eps_A"], uncertainty["eps_B"]] == pytest.approx(1.96 / np.sqrt([8000, 4000]), rel=0.1)


def test_a_long_random_walk_keeps_the_dickey_fuller_radius(daemon, rng):
    shocks = rng.standard_normal((20000, 1))
    radii = [
        fit(daemon, np.c_[0 * shocks, states_of(np.array([[pole]]), shocks)], 1)["uncertainty"] for pole in (0.5, 1.0)
    ]
    assert [radius["calibration"] for radius in radii] == ["asymptotic"] * 2
    assert radii[0]["radius"] == pytest.approx(1.96**2, rel=0.01)
    assert radii[1]["radius"] == pytest.approx(2.86**2, rel=0.12)


@pytest.mark.concurrent
def test_a_streamed_fit_is_exact_and_the_same_on_any_threads(daemon, start_daemon, rng):
    A, B, _ = stable_plant(rng, 8, 3, 1)
    u = rng.standard_normal((50000, 3))
    rows = np.c_[np.arange(len(u)) // 10922, states_of(A, u @ B.T + rng.standard_normal((len(u), 8))), u].round(3)
    result = fit(daemon, rows, 8)
    z, after = transitions(rows, 8)
    assert (result["diagnostics"]["transitions"], result["diagnostics"]["runs"]) == (len(z), 5)
    assert relative_error(estimate(result), np.linalg.lstsq(z - z.mean(0), after, rcond=None)[0].T) < 1e-11
    assert result["diagnostics"]["residuals_white"] and set_distance(result, np.c_[A, B]) < 2
    assert fit(start_daemon("--workers", 1), rows, 8) == result


@pytest.mark.parametrize("fault", ["sensor noise", "input lag", "hidden state"])
def test_residual_tests_find_what_the_model_lacks(daemon, rng, fault):
    u, w = rng.standard_normal((2, 1500, 1))
    forcing = u + w + {"input lag": 0.4 * np.roll(u, 7), "hidden state": 0.5 * np.roll(w, 3)}.get(fault, 0)
    x = states_of(np.array([[0.8]]), forcing) + (fault == "sensor noise") * rng.standard_normal(u.shape)
    result = fit(daemon, np.c_[0 * u, x, u], 1)
    assert result["diagnostics"]["residuals_white"] is False

    residuals = (x[1:] - np.c_[x, u][:-1] @ estimate(result).T - result["model"]["c"]).ravel()
    expected = [np.mean(residuals[lag:] * residuals[:-lag]) / residuals.var() for lag in (1, 2, 3)]
    assert result["diagnostics"]["residual_correlation"]["values"][0][:3] == pytest.approx(expected, abs=0.01)


def test_a_state_without_noise_is_fitted_exactly(daemon, rng):
    A, B = np.array([[1, 0.1], [-0.2, 0.9]]), np.array([[0], [1.0]])
    result = fit(daemon, state_log(rng, A, B, rng.standard_normal((1, 300, 1)), noise=np.array([0, 1])), 2)
    assert estimate(result)[0] == pytest.approx([1, 0.1, 0], abs=1e-13)
    assert result["diagnostics"]["residuals_white"] and 5 < result["uncertainty"]["radius"] < 20


def standardized(rows, n):
    z, after = transitions(rows, n)
    return (z - z.mean(0)) / z.std(0), (after - after.mean(0)) / after.std(0), after.std(0)[:, None] / z.std(0)


def test_ridge_solves_its_equations_and_its_set_holds_the_unbiased_one(daemon, rng):
    rows = state_log(rng, A3, B3, rng.standard_normal((1, 80, 2))) * [1, 100, 1, 0.01, 5, 1]
    z, after, units = standardized(rows, 3)
    ridge, plain = fit(daemon, rows, 3, method="ridge", penalty=0.3), fit(daemon, rows, 3)
    expected = np.linalg.solve(z.T @ z / len(z) + 0.3 * np.eye(5), z.T @ after / len(z)).T
    assert relative_error(estimate(ridge) / units, expected) < 1e-10
    reach = np.sqrt(plain["uncertainty"]["radius"] / ridge["uncertainty"]["radius"])
    assert np.sqrt(set_distance(ridge, estimate(plain))) + reach == pytest.approx(1)


def test_lasso_meets_its_optimality_conditions(daemon, rng):
    A, B, _ = stable_plant(rng, 12, 3, 1, radius=0.98)
    rows = state_log(rng, A, B, rng.standard_normal((1, 60, 3))) * np.r_[1, 10 ** rng.uniform(-3, 3, 15)]
    z, after, units = standardized(rows, 12)
    for penalty in (0.2, 0.02, 0.001):
        found = estimate(fit(daemon, rows, 12, method="lasso", penalty=penalty, debias=False)) / units
        pull = (after - z @ found.T).T @ z / len(z)
        assert np.abs(pull).max() <= penalty * (1 + 1e-8)
        assert pull[found != 0] == pytest.approx(penalty * np.sign(found[found != 0]))


@pytest.mark.parametrize("method", ["lasso", "ridge"])
def test_penalties_fit_more_states_than_rows(daemon, rng, method):
    A = 0.9 * np.roll(np.eye(60), 1, axis=1)
    result = fit(daemon, state_log(rng, A, np.zeros((60, 0)), np.zeros((1, 55, 0))), 60, method=method)
    assert result.get("uncertainty") is None
    assert relative_error(result["model"]["A"], A) < {"lasso": 0.35, "ridge": 0.9}[method]


def test_unidentifiable_logs_name_their_columns(daemon, rng):
    def refused(rows):
        problem = daemon.refusal("identify", **columns(daemon, rows, 3))
        assert problem["code"] == "not_identifiable"
        return problem["detail"]

    silent = rng.standard_normal((1, 100, 2)) * [1, 0]
    assert "u2 is an exact linear function of x1, x3" in refused(
        state_log(rng, A3, B3, silent, np.array([[0, 0, 0], [0.2, 0, 0.1]]))
    )
    assert "u2 never changes" in refused(state_log(rng, A3, B3, silent + 0.1))
    assert "6 usable transitions" in refused(state_log(rng, A3, B3, rng.standard_normal((1, 6, 2))))
    assert "0 usable transitions" in refused(np.c_[np.arange(30), rng.standard_normal((30, 5))])
