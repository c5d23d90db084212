"""A certificate must hold on every plant in its set. These tests hunt for one on which it does not."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg as sl
import scipy.optimize
import scipy.signal
from support.control import (
    CART,
    LAPLACIAN,
    close_loop,
    controller_of,
    covariance,
    edge,
    identify_states,
    optimal_gain,
    random_plant,
    spectral_radius,
    static,
)
from support.daemon import ROOT, SANITIZER
from support.plants import matrices

I3 = np.eye(3)


def true_cost(model, error, result, weight):
    """On the model plus the error in [A B], measured from the operating point."""
    A, B = matrices(model, "AB")
    loop = close_loop({**model, "A": A + error[:, : len(A)], "B": B + error[:, len(A) :]}, controller_of(result))
    if spectral_radius(loop.A) >= 1:
        return np.inf
    steady = loop.steady(error @ np.concatenate(matrices(result["operating_point"], "xu")))
    return loop.cost(weight) + steady @ weight @ steady


def climb(rng, cost, shapes, steps=40):
    """The highest cost that a random search finds over matrices of spectral norm 1."""
    best = [edge(rng, *shape) for shape in shapes]
    highest = cost(*best)
    for step in range(steps):
        trial = [sl.polar(F + 2 * 0.93**step * rng.standard_normal(F.shape))[0] for F in best]
        if (value := cost(*trial)) > highest:
            best, highest = trial, value
    return highest


def check_random_request(daemon, rng, method):
    """Returns the worst cost found over the bound, or None if nothing was certified."""
    n, p = int(rng.integers(1, 5)), int(rng.integers(1, 3))
    A, B = random_plant(rng, n, p, radius=rng.uniform(0.3, 1.3))
    model, weight, size = (
        {"A": A, "B": B, "W": covariance(rng, n)},
        covariance(rng, n + p),
        10 ** rng.uniform(-2.5, -0.5),
    )
    params = {"Q": weight[:n, :n], "R": weight[n:, n:], "S": weight[:n, n:], "method": method}
    if method == "ce" and n > 1 and rng.random() < 0.5:
        model |= {"C": rng.standard_normal((n - 1, n)), "V": 0.1 * covariance(rng, n - 1)}
    if rng.random() < 0.5:
        params |= {"setpoint": {"y1" if "C" in model else "x1": 3}, "integral": bool(rng.random() < 0.5)}
    if rng.random() < 0.5:
        eps_A, eps_B = size * rng.uniform(0.1, 1, 2)
        params["uncertainty"], shapes = {"eps_A": eps_A, "eps_B": eps_B}, [(n, n), (n, p)]
        error = lambda F, G: np.hstack([eps_A * F, eps_B * G])  # noqa: E731
    else:
        left, right = rng.standard_normal((n, rng.integers(1, n + 1))), size * rng.standard_normal((n + p, n + p)) / n
        params["uncertainty"], shapes = {"left": left @ left.T, "right": right.T @ right}, [(left.shape[1], n + p)]
        error = lambda F: left @ F @ right  # noqa: E731

    reply = daemon.call("POST", "/v1/run", {"type": "lqr", "params": {"model": model, **params}, "seed": 1})
    if reply.status != 200:
        assert reply.json["code"] == "not_certifiable", reply.json
        return None
    result = reply.json["result"]
    assert spectral_radius(close_loop(model, controller_of(result)).A) < 1
    if not result["certificate"]["certified"]:
        assert method in ("ce", "sampled")
        return None
    return (
        climb(rng, lambda *F: true_cost(model, error(*F), result, weight), shapes) / result["certificate"]["cost_bound"]
    )


@pytest.mark.parametrize(("method", "requests"), [("ce", 24), ("robust", 24), ("sampled", 8), ("sls", 4)])
def test_no_plant_in_the_set_exceeds_the_bound(daemon, rng, method, requests):
    ratios = [check_random_request(daemon, rng, method) for _ in range(requests // (2 if SANITIZER else 1))]
    ratios = [ratio for ratio in ratios if ratio is not None]
    assert 0.5 < max(ratios) <= 1 + 1e-9


def test_scalar_bound_is_the_least_possible(daemon):
    """With one state, the worst plant has the closed-loop pole |a - b k| + eps_A + eps_B |k|."""
    a, b, eps_A, eps_B = 1.2, 0.8, 0.1, 0.15

    def worst_cost(k):
        return (1 + 2 * k**2) / (1 - (abs(a - b * k) + eps_A + eps_B * abs(k)) ** 2)

    best = scipy.optimize.minimize_scalar(worst_cost, bounds=(0.5, 1.5), method="bounded")
    result = daemon.run("lqr", model={"A": a, "B": b}, R=2, uncertainty={"eps_A": eps_A, "eps_B": eps_B})
    assert result["method"] == "robust"
    assert worst_cost(result["K"][0][0]) <= result["certificate"]["cost_bound"] <= 1.001 * best.fun


@pytest.mark.parametrize(("method", "near"), [("robust", 0.999), ("sls", 0.9)])
def test_edge_of_feasibility(daemon, method, near):
    """A = 2 and B = 1 can be held against eps_A + 2 eps_B < 1, and no further."""
    request = {"model": {"A": 2, "B": 1}, "method": method}
    assert daemon.run("lqr", **request, uncertainty={"eps_A": 0.2 * near, "eps_B": 0.4 * near})["certificate"][
        "certified"
    ]
    for excess in (1.001, 2):
        problem = daemon.refusal("lqr", **request, uncertainty={"eps_A": 0.2 * excess, "eps_B": 0.4 * excess})
        assert problem["code"] == "not_certifiable"
        assert float(re.search(r"shrink to ([\d.]+)", problem["detail"])[1]) == pytest.approx(1 / excess, rel=0.01)


@pytest.mark.parametrize(
    "params",
    [
        {"model": {"A": 2, "B": 1}, "Q": 0, "uncertainty": {"eps_B": 0.1}},
        {"model": {"A": 2, "B": 1}, "R": 0, "uncertainty": {"eps_A": 0.1}},
        {"model": {**CART, "W": 0}, "uncertainty": {"eps_A": 0.01, "eps_B": 0.01}},
        {"model": {**CART, "W": [1, 0]}, "Q": [1, 0], "uncertainty": {"eps_A": 0}},
        {"model": CART, "uncertainty": {"left": 0, "right": 1}},
        {"model": {"A": [[0.5, 0], [0, 0]], "B": [1, 0]}, "Q": [1, 0], "uncertainty": {"eps_B": 0.1}},
    ],
)
def test_degenerate_problems_still_certify(daemon, params):
    result = daemon.run("lqr", method="robust", **params)
    assert result["cost"] <= result["certificate"]["cost_bound"] <= 1.5 * result["cost"]


def test_the_proof_can_be_checked_by_the_reader(daemon, rng):
    result = daemon.run("lqr", model=CART, uncertainty={"eps_A": 0.01, "eps_B": 0.01})
    K, P = np.array(result["K"]), np.array(result["certificate"]["P"])
    assert np.trace(P) == pytest.approx(result["certificate"]["cost_bound"])
    for _ in range(200):
        loop = CART["A"] + 0.01 * edge(rng, 2, 2) - (CART["B"] + 0.01 * edge(rng, 2, 1)) @ K
        assert np.linalg.eigvalsh(P - loop.T @ P @ loop - np.eye(2) - K.T @ K).min() > 0


def test_ce_is_certified_only_when_it_can_be(daemon):
    request = {"model": {"A": LAPLACIAN, "B": I3}, "Q": 1e-3, "method": "ce"}
    margin = 1 - spectral_radius(LAPLACIAN - optimal_gain(LAPLACIAN, I3, 1e-3 * I3, I3))
    assert daemon.run("lqr", **request, uncertainty={"eps_A": 0.98 * margin})["certificate"]["certified"]
    certificate = daemon.run("lqr", **request, uncertainty={"eps_A": 2 * margin})["certificate"]
    assert (certificate["certified"], certificate["reason"], certificate["cost_bound"]) == (
        False,
        "set_too_large",
        None,
    )
    assert (certificate["tolerance"], certificate["data_factor"]) == pytest.approx((0.5, 4), rel=0.02)


# Identified models


@pytest.mark.parametrize("integral", [False, True])
def test_bound_holds_on_the_true_plant_away_from_the_log(daemon, rng, integral):
    A, B, shift = np.array([[0.9, 0.1], [0, 0.7]]), np.array([[0.0], [0.5]]), np.array([40.0, -3, 20])
    truth, ratios = {"A": A, "B": B, "W": 0.04 * np.eye(2)}, []
    for _ in range(25):
        fit = identify_states(daemon, rng, A, B, rng.standard_normal((1, 400, 1)), 0.2, shift, bootstrap_trials=200)
        name = fit["result"]["model"]["states"][0]
        result = daemon.run("lqr", model=fit["id"], Q=1, R=1, setpoint={name: 55}, integral=integral)
        x, u = np.split(np.concatenate(matrices(result["operating_point"], "xu")) - shift, [2])
        loop = close_loop(truth, controller_of(result))
        steady = loop.steady(A @ x + B @ u - x)
        certificate = result["certificate"]
        ratios.append([loop.cost(I3) / certificate["fluctuation_bound"], steady @ steady / certificate["offset_bound"]])
    assert np.mean(np.max(ratios, axis=1) <= 1) >= 0.9
    assert (np.max(ratios, axis=0) > 0.1).all()


def test_arx_certificate_covers_the_controller_that_is_returned(daemon, rng):
    u, noise = rng.standard_normal((2, 1500))
    y = scipy.signal.lfilter([0, 0, 0.5, 0.2], [1, -1.2, 0.5], u) + 0.2 * scipy.signal.lfilter(
        [1], [1, -1.2, 0.5], noise
    )
    fit = daemon.job(
        "identify", dataset=daemon.upload(["u", "y"], np.c_[u, y]), inputs=["u"], outputs=["y"], method="arx"
    )
    design = daemon.job("lqr", model=fit["id"], Q=1, R=0.1)
    result, model = design["result"], fit["result"]["model"]
    left, right = (sl.sqrtm(M).real for M in matrices(fit["result"]["uncertainty"], ["left", "right"]))
    weight = np.diag([1] + [0] * (len(left) - 1) + [0.1])
    A, B = matrices(model, "AB")

    def cost(F):
        error = left[:, :1] @ F @ right
        return close_loop({**model, "A": A + error[:, :-1], "B": B + error[:, -1:]}, controller_of(result)).cost(weight)

    bound = result["certificate"]["fluctuation_bound"]
    assert result["cost"] == pytest.approx(cost(np.zeros((1, len(right)))))
    assert 0.7 * bound < climb(rng, cost, [(1, len(right))]) <= bound
    judged = daemon.run("evaluate", model=fit["id"], controller=design["id"], Q=1, R=0.1)["certificate"]
    assert judged["cost_bound"] == pytest.approx(result["certificate"]["cost_bound"], rel=0.01)


def test_correlated_residuals_withhold_every_claim(daemon, rng):
    u = rng.standard_normal(800)
    y = scipy.signal.lfilter([0, 1], [1, -1.5, 0.7], u + 0.3 * rng.standard_normal(800))
    fit = daemon.job("identify", dataset=daemon.upload(["u", "y"], np.c_[u, y]), inputs=["u"], states=["y"])["id"]
    replies = [daemon.run("lqr", model=fit, method=method) for method in ("auto", "ce", "sampled")]
    replies += [daemon.run("lqr", model=fit, uncertainty={"eps_A": 1e-6}), daemon.run("evaluate", model=fit, K=0.1)]
    for certificate in (reply["certificate"] for reply in replies):
        assert (certificate["certified"], certificate["reason"]) == (False, "residuals_correlated")
        assert certificate["stable_fraction"] is certificate["cost_bound"] is None
        assert "arx" in certificate["detail"]
    for method in ("robust", "sls"):
        assert daemon.refusal("lqr", model=fit, method=method)["code"] == "not_certifiable"


def test_noise_free_log_certifies(daemon, rng):
    fit = identify_states(daemon, rng, 0.9 * LAPLACIAN, I3, rng.standard_normal((1, 50, 3)), noise=0)
    result = daemon.run("lqr", model=fit["id"], Q=1, R=1)
    assert result["certificate"]["certified"]
    assert np.allclose(result["K"], optimal_gain(0.9 * LAPLACIAN, I3, I3, I3), atol=1e-6)


def test_too_little_data_says_how_much_more(daemon, rng):
    A, B = np.array([[1.05]]), np.array([[0.02]])
    fit = identify_states(daemon, rng, A, B, rng.standard_normal((10, 6, 1)))
    problem = daemon.refusal("lqr", model=fit["id"])
    assert problem["code"] == "not_certifiable"
    assert re.search(r"times as much data \(\d+ transitions in place of 60\)", problem["detail"])


# Sampled


def test_sampled_minimises_the_mean_cost(daemon, rng):
    spread = {"left": 1, "right": [0.1**2, 0.2**2], "radius": 1}
    result = daemon.run("lqr", model={"A": 1.0, "B": 1}, Q=0.2, uncertainty=spread, method="sampled", draws=10000)
    a, b = 1 + np.array([[0.1], [0.2]]) * rng.standard_normal((2, 200000))
    k = result["K"][0][0]
    assert result["certificate"]["stable_fraction"] == pytest.approx(np.mean(np.abs(a - b * k) < 1), abs=0.01)

    small = {"left": 1, "right": [0.05**2, 0.05**2], "radius": 1}
    k = daemon.run("lqr", model={"A": 1.0, "B": 1}, Q=0.2, uncertainty=small, method="sampled", draws=10000)["K"][0][0]
    a, b = 1 + 0.05 * rng.standard_normal((2, 200000))
    best = scipy.optimize.minimize_scalar(
        lambda k: np.mean((0.2 + k**2) / (1 - (a - b * k) ** 2)), bounds=(0.3, 0.6), method="bounded"
    )
    assert k == pytest.approx(best.x, abs=0.003)
    assert best.x - optimal_gain(*np.array([1, 1, 0.2, 1]).reshape(4, 1, 1))[0, 0] > 0.01


def test_sampled_holds_plants_that_ce_loses(daemon, rng):
    held = {"ce": 0, "sampled": 0}
    for _ in range(12):
        fit = identify_states(daemon, rng, LAPLACIAN, I3, rng.standard_normal((12, 6, 3)), bootstrap_trials=200)
        for method in held:
            K = np.array(daemon.run("lqr", model=fit["id"], Q=1e-3, R=1, method=method)["K"])
            held[method] += spectral_radius(close_loop({"A": LAPLACIAN, "B": I3}, static(K)).A) < 1
    assert held["ce"] <= 8
    assert held["sampled"] >= 11


@pytest.mark.concurrent
def test_sampled_is_the_same_on_any_number_of_workers(daemon, start_daemon, rng):
    A, B = random_plant(rng, 7, 3)
    params = {"model": {"A": A, "B": B}, "uncertainty": {"eps_A": 0.1, "eps_B": 0.1}, "method": "sampled"}
    assert daemon.run("lqr", **params) == start_daemon("--workers", 1).run("lqr", **params)
    assert daemon.run("lqr", **params)["K"] != daemon.run("lqr", seed=2, **params)["K"]


def test_the_example_shows_the_two_rates(daemon):
    env = os.environ | {"FLYBALL_URL": daemon.url, "PYTHONPATH": ROOT / "clients/python"}
    done = subprocess.run([sys.executable, ROOT / "examples/rollouts.py", "2"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    label, ce, bound, _ = done.stdout.splitlines()[-1].split()
    assert (label, float(ce), float(bound)) == ("slope", pytest.approx(2, abs=0.1), pytest.approx(1, abs=0.1))


def step_test_with_dead_time(daemon, rng, rows_late):
    """Six steps on y[t+1] = 0.95 y[t] + 0.05 u[t - rows_late] + w."""
    u = np.repeat([0, 0.4, -0.4, -1, -0.5, -1.1], 130)
    force = 0.05 * np.r_[np.zeros(rows_late), u[:-rows_late]] + 0.025 * rng.standard_normal(len(u))
    return daemon.upload(["u", "y"], np.c_[u, scipy.signal.lfilter([0, 1], [1, -0.95], force)])


def test_a_long_dead_time_is_found_or_withholds_the_certificate(daemon, rng):
    log = {"dataset": step_test_with_dead_time(daemon, rng, 30), "inputs": ["u"]}
    found = daemon.run("identify", **log, outputs=["y"], method="arx", bootstrap_trials=200)
    assert found["diagnostics"]["residuals_white"] and found["model"]["memory"]["inputs"] >= 30
    assert abs(found["lags"]["delay"] - 30) <= 3
    short = daemon.job("identify", **log, states=["y"])
    assert short["result"]["diagnostics"]["p_values"]["dead_time"] < 1e-3
    assert daemon.run("lqr", model=short["id"], setpoint=0)["certificate"]["reason"] == "residuals_correlated"


def test_a_loop_that_lives_at_its_limits_is_not_certified(daemon):
    """With these limits the plant runs away once |x| passes 0.2, which the first step of noise sees to."""
    plant = {"model": {"A": 1.5, "B": 1}, "uncertainty": {"eps_A": 0.01, "eps_B": 0.01}}
    tight = {"input_limits": {"min": -0.1, "max": 0.1}}
    design = daemon.job("lqr", **plant, **tight)
    for reply in design["result"], daemon.run("evaluate", **plant, controller=design["id"]):
        assert (reply["certificate"]["reason"], reply["certificate"]["cost_bound"]) == ("inputs_saturate", None)
    for method in "robust", "sls":
        assert "past one at 9" in daemon.refusal("lqr", **plant, **tight, method=method)["detail"]
    assert daemon.run("lqr", **plant, input_limits={"min": -6, "max": 6})["certificate"]["certified"]


def test_inputs_logged_a_row_late_are_named_as_the_cause(daemon, rng):
    u, w = rng.standard_normal((2, 400))
    log = daemon.upload(["u", "y"], np.c_[u, scipy.signal.lfilter([1], [1, -0.8], u + 0.1 * w)])
    fit = daemon.job("identify", dataset=log, inputs=["u"], outputs=["y"], method="arx")
    assert "up one row" in daemon.refusal("lqr", model=fit["id"], method="robust")["detail"]
