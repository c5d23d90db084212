"""plan: its sample counts against closed forms and against the experiment itself."""

import numpy as np
import pytest
import scipy.linalg
from support.daemon import SANITIZER
from support.plants import names, state_log

A, B = np.array([[0.9, 0.2], [0, 0.7]]), np.array([[0], [0.3]])
MODEL = {"A": A, "B": B, "W": 0.01}


def fitted(rows):
    z, after = rows[:-1, 1:], rows[1:, 1:3]
    estimate = np.linalg.lstsq(z - z.mean(0), after, rcond=None)[0].T
    return estimate[:, :2], estimate[:, 2:]


def experiments(rng, excitation, count=200):
    rows = state_log(rng, A, B, np.broadcast_to(excitation, (count, *excitation.shape[1:])), noise=0.1)
    return [fitted(run) for run in np.split(rows, count)]


def share_within(fits, error):
    return np.mean([max(np.linalg.norm(a - A, 2), np.linalg.norm(b - B, 2)) <= error for a, b in fits])


def test_a_scalar_plant_meets_the_normal_limit_and_the_theorem(daemon):
    result = daemon.run("plan", model={"A": [[0.6]]}, target_error=0.01)
    assert result["samples"] == pytest.approx(1.96**2 * (1 - 0.36) / 1e-4, rel=0.2)
    assert result["bounds"]["scalar"] == np.ceil((800 + 4e4 * (1 - 0.59**2)) * np.log(40))
    assert result["samples"] < result["bounds"]["scalar"] < result["bounds"]["ellipsoid"]
    assert result["snr"] == pytest.approx(1 / 0.64, rel=1e-3) and result["input"] is None


def test_the_planned_experiments_reach_their_error(daemon, rng):
    result = daemon.run("plan", model=MODEL, target_error=0.03, confidence=0.9, input_std=2)
    white = 2 * rng.standard_normal((200, int(result["samples"]), 1))
    assert 0.8 <= share_within(experiments(rng, white), 0.03) <= 0.97
    gramian = scipy.linalg.solve_discrete_lyapunov(A, 4 * B @ B.T)
    assert np.array(result["gramians"]["input"]) == pytest.approx(scipy.linalg.block_diag(gramian, 4), rel=0.1)

    design = result["input"]
    signal = np.array(design["signal"])
    assert signal.std() == pytest.approx(2) and design["peak"] == [np.abs(signal).max()]
    assert design["gain"] > 1.5 and design["samples"] < 0.8 * result["samples"]
    assert share_within(experiments(rng, np.resize(signal, (1, int(design["samples"]), 1))), 0.03) >= 0.8


def test_a_multisine_has_the_covariance_that_it_claims(daemon, rng):
    A3, B3 = np.diag([0.9, -0.8, 0.5]) + 0.1 * np.eye(3, k=1), np.array([[0.1, 0], [0, 0.1], [0.2, 0.1]])
    design = daemon.run("plan", model={"A": A3, "B": B3, "W": 1e-9}, target_error=1e-4, period=64)["input"]
    rows = state_log(rng, A3, B3, np.tile(design["signal"], (6, 1))[None], noise=0)[-65:-1, 1:]
    assert np.linalg.eigvalsh(rows.T @ rows / 64)[0] == pytest.approx(design["least"], rel=1e-4)
    assert np.mean(np.square(design["signal"])) == pytest.approx(1) and design["gain"] > 2


def test_the_planned_experiment_reaches_its_cost(daemon, rng):
    result = daemon.run("plan", model=MODEL, target_cost=0.002, confidence=0.9)

    def cost(a, b):
        P = scipy.linalg.solve_discrete_are(a, b, np.eye(2), np.eye(1))
        K = np.linalg.solve(1 + b.T @ P @ b, b.T @ P @ a)
        return np.trace(scipy.linalg.solve_discrete_lyapunov((A - B @ K).T, np.eye(2) + K.T @ K))

    fits = experiments(rng, rng.standard_normal((200, int(result["samples"]), 1)))
    assert 0.8 <= np.mean([cost(*fit) for fit in fits] <= 1.002 * cost(A, B)) <= 0.97
    bounds = result["bounds"]
    assert result["samples"] < bounds["robust"]["samples"] < bounds["certainty_equivalent"]["samples"]


@pytest.mark.skipif(bool(SANITIZER), reason="statistical")
def test_the_planned_rollouts_earn_a_certificate(daemon, rng):
    unstable, weak = np.array([[1.05, 0.1], [0, 1.02]]), np.array([[0.1], [0.3]])
    result = daemon.run("plan", model={"A": unstable, "B": weak}, trajectory_length=6)
    assert result["samples"] == 6 * result["trajectories"] and result["input"] is None

    def certified(runs):
        rows = state_log(rng, unstable, weak, rng.standard_normal((runs, 6, 1)))
        dataset = daemon.upload(["run", "x1", "x2", "u"], rows)
        job = daemon.job(
            "identify", dataset=dataset, states=names("x", 2), inputs="u", trajectory="run", bootstrap_trials=200
        )
        params = {"model": job["id"], "Q": 1, "R": 1, "method": "robust"}
        return daemon.call("POST", "/v1/run", {"type": "lqr", "params": params}).status == 200

    runs = int(result["trajectories"])
    assert sum(certified(runs) for _ in range(12)) >= 9
    assert sum(certified(runs // 6) for _ in range(12)) <= 6


@pytest.mark.parametrize(
    "field, params",
    [
        ("model", {"model": MODEL | {"C": [[1, 0]]}}),
        ("model", {"model": MODEL | {"W": 0}}),
        ("target_error", {"model": {"A": A}}),
        ("target_cost", {"model": MODEL, "target_error": 0.1, "target_cost": 0.1}),
        ("input_std", {"model": MODEL, "input_std": 0}),
        ("K", {"model": MODEL, "K": np.eye(2)}),
    ],
)
def test_bad_requests_name_their_field(daemon, field, params):
    assert daemon.refusal("plan", **params)["field"] == f"params.{field}"


def test_hopeless_plans_say_so(daemon):
    assert daemon.run("plan", model=MODEL, target_error=1e-12)["samples"] is None
    unexcited = {"A": np.eye(2) / 2, "B": [1, 0], "W": [1, 0]}
    assert daemon.refusal("plan", model=unexcited, target_error=0.1)["code"] == "not_identifiable"


def test_the_control_theorems_on_a_scalar_plant(daemon):
    a, gap = 0.5, 0.1
    bounds = daemon.run("plan", model={"A": [[a]], "B": [[1]]}, target_cost=gap)["bounds"]
    P = scipy.linalg.solve_discrete_are(a, 1, 1, 1).item()
    K = a * P / (1 + P)
    assert bounds["robust"]["error"] == pytest.approx((np.sqrt(1 + gap) - 1) * (1 - a + K) / (5 * (1 + K)), rel=1e-4)
    riccati_error = np.sqrt(gap * P * (1 - ((1 + a - K) / 2) ** 2) / (200 * (1 + P) ** 9))
    assert bounds["certainty_equivalent"]["error"] == pytest.approx(riccati_error / (32 * 2 * 4 * P))
