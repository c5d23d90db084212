"""identify with outputs: ARX, the subspace methods, and the penalised ones."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support.daemon import SANITIZER
from support.plants import (
    impulse_response,
    matrices,
    names,
    percent_fit,
    relative_error,
    run_model,
    stable_plant,
    state_log,
    states_of,
)

SUBSPACE = ["ho_kalman", "n4sid", "moesp", "cva"]
A = np.array([[0.8, 0.3, 0], [-0.3, 0.8, 0], [0, 0, -0.4]])
B, C = np.array([[1.0, 0], [0, 0.5], [1, -1]]), np.array([[1.0, 0, 1], [0, 1, -0.5]])


def request(daemon, u, y, runs=None):
    inputs, outputs = names("u", u.shape[1]), names("y", y.shape[1])
    dataset = daemon.upload(["run", *inputs, *outputs], np.c_[np.zeros(len(y)) if runs is None else runs, u, y])
    return {"dataset": dataset, "inputs": inputs, "outputs": outputs, "trajectory": "run"}


def fit(daemon, u, y, runs=None, **params):
    return daemon.run("identify", **request(daemon, u, y, runs), **params)


def open_loop(rng, rows, noise=0.05):
    u = rng.standard_normal((rows, 2))
    x = states_of(A, u @ B.T + noise * rng.standard_normal((rows, 3)))
    return u, x @ C.T + noise * rng.standard_normal((rows, 2))


def response_error(result, *truth):
    return relative_error(impulse_response(*matrices(result["model"], "ABC")), impulse_response(*truth))


def arx_log(rng, rows, taps=(0, 0, 0, 1, 0.5)):
    """y[t+1] = 1.2 y[t] - 0.5 y[t-1] + u[t-2] + 0.5 u[t-3] + w, by default."""
    u, w = rng.standard_normal((2, rows))
    return u[:, None], (lfilter(taps, [1, -1.2, 0.5], u) + lfilter([0.3], [1, -1.2, 0.5], w))[:, None]


def test_arx_finds_its_lags_and_delay(daemon, rng):
    u, y = arx_log(rng, 1500)
    result = fit(daemon, u + 3, y + 50, method="arx")
    assert result["lags"] == {"outputs": 2, "inputs": 2, "delay": 2}
    model = result["model"]
    assert model["memory"] == {"outputs": 2, "inputs": 3} and model["B"][0] == [0]
    assert model["A"][0] == pytest.approx([1.2, -0.5, 0, 1, 0.5], abs=0.03)
    assert result["diagnostics"]["residuals_white"] and "*u1[-3]" in result["equations"][0]
    assert np.std(y + 50 - run_model(model, u + 3, y + 50)) == pytest.approx(0.3, rel=0.05)
    assert np.diag(result["uncertainty"]["right"]).min() > 0


def test_arx_with_given_lags_is_least_squares_and_trusts_the_delay(daemon, rng):
    u, y = arx_log(rng, 300)
    result = fit(daemon, u, y, method="arx", lags=2, delay=2)
    expected = np.linalg.lstsq(np.c_[y[3:-1], y[2:-2], u[1:-3], u[:-4], np.ones(296)], y[4:], rcond=None)[0].ravel()
    assert result["model"]["A"][0] + result["model"]["c"][:1] == pytest.approx(np.insert(expected, 2, 0))
    assert (np.diag(result["uncertainty"]["right"]) > 0).tolist() == [True, True, False, True, True, False]
    assert not fit(daemon, u, y, method="arx", lags=2, delay=3)["diagnostics"]["residuals_white"]


@pytest.mark.skipif(bool(SANITIZER), reason="statistical")
def test_a_chosen_delay_does_not_cost_coverage(daemon, rng):
    """The first tap is about two standard errors from zero, so it is often taken for a delay."""
    logs = [arx_log(rng, 150, (0, 0.05, 1)) for _ in range(150)]
    params = request(daemon, *(np.vstack(part) for part in zip(*logs, strict=True)))
    covered = []
    for i in range(len(logs)):
        result = daemon.run(
            "identify", seed=i, **params, method="arx", rows=[150 * i, 150 * i + 150], bootstrap_trials=99
        )
        memory, found = result["model"]["memory"], np.hstack(matrices(result["model"], "AB"))[0]
        truth = np.r_[1.2, -0.5, np.zeros(memory["outputs"] - 2), 1, np.zeros(memory["inputs"] - 1), 0.05]
        left, right = matrices(result["uncertainty"], ["left", "right"])
        covered.append((found - truth) @ np.linalg.solve(right, found - truth) <= left[0, 0])
    assert np.mean(covered) >= 0.87


def test_feedthrough_is_fitted_and_never_certified_by_arx(daemon, rng):
    u, y = arx_log(rng, 1000, (0.5, 1))
    result = fit(daemon, u, y)
    assert result["model"]["D"][0][0] == pytest.approx(0.5, abs=0.08) and result.get("arx") is None
    assert not fit(daemon, u, y, method="arx")["diagnostics"]["residuals_white"]


@pytest.mark.parametrize("method", ["auto", *SUBSPACE, "nuclear"])
def test_recovers_a_plant_with_offsets_and_mixed_units(daemon, rng, method):
    u, y = (signal[20:] for signal in open_loop(rng, 1520))
    per_u, per_y = np.array([1e-3, 40]), np.array([1e4, 0.01])
    u, y = (u + 5) * per_u, (y - 30) * per_y
    result = fit(daemon, u, y, method=method)
    model = result["model"]
    assert result["order"] == 3 and not np.any(model["D"])
    found = impulse_response(*matrices(model, "ABC")) / per_y[:, None] * per_u
    assert relative_error(found, impulse_response(A, B, C)) < 0.02
    fits = percent_fit(y, run_model(model, u))
    assert fits.min() > 90 and result["held_out"]["fit"] == pytest.approx(fits, abs=1.5)
    assert np.abs((y - run_model(model, u))[:3] / per_y).max() < 0.4
    innovations = y - run_model(model, u, y)
    assert np.diag(model["V"]) == pytest.approx(innovations.var(0), rel=0.03)
    assert result["diagnostics"]["residuals_white"]
    values = result["hankel_singular_values"]
    assert values[2] > 2 * values[3]
    assert ("arx" in result) == (method == "auto")


@pytest.mark.parametrize("method", ["auto", "arx", "n4sid", "moesp", "cva"])
def test_noise_free_logs_are_fitted_exactly(daemon, rng, method):
    result = fit(daemon, *open_loop(rng, 400, noise=0), method=method)
    assert response_error(result, A, B, C) < 1e-6
    assert result["diagnostics"]["residuals_white"]


@pytest.mark.parametrize("method", ["auto", *SUBSPACE])
def test_an_unstable_plant_in_closed_loop_keeps_its_pole(daemon, rng, method):
    plant = np.array([[1.05, 0.3], [0, 0.6]]), np.array([[0.2], [1.0]]), np.array([[1.0, 0]])
    x, rows = np.zeros(2), []
    for reference, e in rng.standard_normal((3000, 2)) * [1, 0.3]:
        y = x[0] + e
        rows.append([reference - 0.35 * y, y])
        x = plant[0] @ x + plant[1][:, 0] * rows[-1][0] + np.array([0.8, 0.2]) * e
    result = fit(daemon, *np.hsplit(np.array(rows), 2), method=method)
    assert (result["order"], result["selection"]["criterion"]) == (2, "one_step")
    assert result["spectral_radius"] == pytest.approx(1.05, abs=0.01)
    assert response_error(result, *plant) < 0.12
    assert result["held_out"]["fit"] == [None] and result["held_out"]["one_step_fit"][0] > 50


@pytest.mark.parametrize("pole", [1.0, 1.02])
def test_open_loop_poles_on_and_outside_the_circle_are_kept(daemon, rng, pole):
    rows = state_log(rng, np.array([[pole]]), np.eye(1), rng.standard_normal((8, 100, 1)), noise=0)
    result = fit(daemon, rows[:, 2:], rows[:, 1:2] + 0.2 * rng.standard_normal((len(rows), 1)), rows[:, 0])
    assert result["order"] == 1 and result["spectral_radius"] == pytest.approx(pole, abs=1e-3)


@pytest.mark.parametrize("method", ["auto", *SUBSPACE])
def test_outputs_alone(daemon, rng, method):
    y = lfilter([1, 0.5], [1, -1.5, 0.8], rng.standard_normal(3000))[:, None] + 7
    result = fit(daemon, np.zeros((3000, 0)), y, method=method)
    poles = np.array(result["poles"]["real"]) + 1j * np.array(result["poles"]["imaginary"])
    assert np.poly(poles).real == pytest.approx([1, -1.5, 0.8], abs=0.04)
    assert result["model"]["V"][0][0] == pytest.approx(1, rel=0.08)


def test_a_log_too_short_for_a_subspace_gets_an_arx_model(daemon, rng):
    u, y = arx_log(rng, 12, (0, 1))
    assert fit(daemon, u, y)["method"] == "arx"
    assert "too short" in daemon.refusal("identify", **request(daemon, u, y), method="cva")["detail"]


def test_short_runs_each_get_an_initial_state(daemon, rng):
    rows = state_log(rng, A, B, rng.standard_normal((60, 30, 2)), noise=0)
    rows = rows[np.arange(len(rows)) % 31 >= 15]
    result = fit(daemon, rows[:, 4:], rows[:, 1:4] @ C.T + 0.02 * rng.standard_normal((len(rows), 2)), rows[:, 0])
    assert result["order"] == 3 and response_error(result, A, B, C) < 0.01


def test_the_search_goes_on_through_a_long_delay(daemon, rng):
    u = rng.standard_normal((700, 1))
    result = fit(daemon, u, np.roll(u, 16) + 0.1 * rng.standard_normal(u.shape), method="cva")
    assert result["order"] == 16 and result["held_out"]["fit"][0] > 85


def test_lasso_keeps_only_the_lags_that_matter(daemon, rng):
    u, w = rng.standard_normal((2, 1000))
    y = lfilter([1], [1, -0.5, 0, 0, 0, 0, 0, 0.3], np.r_[np.zeros(12), u[:-12]] + 0.2 * w)
    result = fit(daemon, u[:, None], 1000 * y[:, None], method="lasso")
    first = np.hstack(matrices(result["model"], "AB"))[0]
    assert first[first != 0] == pytest.approx([0.5, -0.3, 1000], rel=0.05)


def test_nuclear_response_minimises_its_objective(daemon, rng):
    u = rng.standard_normal(300)
    y = lfilter([0, 1], [1, -0.7], u) + 0.5 * rng.standard_normal(300)
    u, y = (u - u.mean()) / u.std(), (y - y.mean()) / y.std()
    result = fit(daemon, u[:, None], y[:, None], method="nuclear", horizon=8, penalty=0.05)
    taps = np.array([u[t - 15 : t + 1][::-1] for t in range(15, 300)])

    def objective(h):
        hankel = h[1 + np.add.outer(np.arange(8), np.arange(8))]
        return np.var(y[15:] - taps @ h) + 0.05 * np.linalg.norm(hankel, "nuc")

    h = np.array(result["impulse_response"][0])
    assert all(objective(h + 1e-3 * step) > objective(h) - 1e-5 for step in rng.standard_normal((200, 16)))
    assert result["order"] == 1


def test_refinement_is_reported_and_helps_a_reduced_model(daemon, rng):
    plant = stable_plant(rng, 6, 1, 1)
    u = lfilter([1], [1, -0.8], rng.standard_normal((1000, 1)), axis=0)
    y = states_of(plant[0], u @ plant[1].T) @ plant[2].T
    params = {"method": "cva", "order": 2, "horizon": 5, "feedback": False}
    plain, refined = (fit(daemon, u, y, **params, refine=refine) for refine in (False, True))
    assert refined["selection"]["refined"] and not plain["selection"]["refined"]
    assert percent_fit(y, run_model(refined["model"], u)) > percent_fit(y, run_model(plain["model"], u))


@pytest.mark.concurrent
def test_a_long_log_is_streamed_and_the_same_on_any_threads(daemon, start_daemon, rng):
    u, y = (signal.round(3) for signal in open_loop(rng, 40000, noise=0.2))
    params = {"method": "moesp", "order": 3, "horizon": 8}
    result = fit(daemon, u, y, **params)
    assert response_error(result, A, B, C) < 0.01 and result["diagnostics"]["transitions"] == 39999
    assert fit(start_daemon("--workers", 1), u, y, **params) == result


def test_stepped_set_points_tell_feedback_from_feedthrough(daemon, rng):
    steps, noise = np.repeat(rng.permutation([-1, -0.5, 0, 0.5, 1]), 100), 0.05 * rng.standard_normal(500)
    y = lfilter([0, 1], [1, -0.85], 0.05 * steps + noise)  # y[t+1] = 0.95 y + 0.05 u + w, under u = steps - 2 y
    closed = fit(daemon, (steps - 2 * y)[:, None], y[:, None], method="arx", bootstrap_trials=200)
    assert closed["diagnostics"]["residuals_white"]
    direct = fit(daemon, steps[:, None], (y + 0.3 * steps)[:, None], method="arx", bootstrap_trials=200)
    assert not direct["diagnostics"]["residuals_white"] and direct["diagnostics"]["p_values"]["feedthrough"] < 1e-3
