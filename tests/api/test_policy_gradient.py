import numpy as np
import pytest
from support.control import LAPLACIAN, gain_cost, optimal_gain, random_plant, spectral_radius

I3 = np.eye(3)
BENCHMARK = {"model": {"A": LAPLACIAN, "B": I3}, "K": 0.1 * I3}


@pytest.mark.parametrize("method", ["gauss_newton", "natural", "exact"])
def test_exact_steps_reach_the_riccati_gain_from_no_start(daemon, rng, method):
    for _ in range(5):
        A, B = random_plant(rng, 4, 2, 1.4)
        Q, R, S = np.diag([1.0, 2, 3, 4]), np.diag([1.0, 0.5]), 0.1 * rng.standard_normal((4, 2))
        result = daemon.run("policy_gradient", model={"A": A, "B": B}, Q=Q, R=R, S=S, method=method)
        assert spectral_radius(A - B @ result["initial_gain"]) < 1
        assert result["converged"]
        assert np.allclose(result["K"], optimal_gain(A, B, Q, R, S), rtol=0, atol=1e-6)
        costs = np.array(result["curve"]["cost"])
        assert (np.diff(costs) <= 1e-10 * costs[0]).all()
        assert costs[-1] == result["cost"] == pytest.approx(result["optimal_cost"], rel=1e-10)


def test_one_exact_step_follows_the_finite_difference_gradient(daemon, rng):
    A, B = random_plant(rng, 3, 2, 0.8)
    W, R, step = np.diag([1.0, 2, 0.5]), np.eye(2), 1e-4
    result = daemon.run("policy_gradient", model={"A": A, "B": B, "W": W}, method="exact", iterations=1, step_size=step)
    nudges = 1e-6 * np.eye(6).reshape(6, 2, 3)
    gradient = [(gain_cost(A, B, K, I3, R, W) - gain_cost(A, B, -K, I3, R, W)) / 2e-6 for K in nudges]
    assert np.allclose(np.ravel(result["K"]), -step * np.array(gradient), rtol=1e-5)
    assert not result["converged"]


@pytest.mark.parametrize("method", ["zeroth_order", "reinforce"])
def test_a_sampled_step_points_down_the_true_gradient(daemon, rng, method):
    A, B = random_plant(rng, 3, 2, 0.6)
    request = {"model": {"A": A, "B": B}, "iterations": 1, "step_size": 1e-6}
    exact = np.ravel(daemon.run("policy_gradient", method="exact", **request)["K"])
    sampled = np.ravel(daemon.run("policy_gradient", method=method, rollouts=16384, exploration=0.01, **request)["K"])
    assert sampled @ exact > 0.99 * np.linalg.norm(sampled) * np.linalg.norm(exact)


@pytest.mark.parametrize("method", ["zeroth_order", "reinforce"])
def test_rollouts_alone_come_near_the_optimum(daemon, method):
    result = daemon.run("policy_gradient", method=method, **BENCHMARK)
    assert result["cost"] == pytest.approx(gain_cost(LAPLACIAN, I3, result["K"], I3, I3, I3))
    assert result["gap"] < 0.03 < result["curve"]["gap"][0]
    assert result["samples"] == result["curve"]["samples"][-1] == 200 * 64 * 100


@pytest.mark.parametrize("method", ["gauss_newton", "natural", "exact", "zeroth_order", "reinforce"])
def test_a_reckless_step_size_never_leaves_the_stable_gains(daemon, method):
    result = daemon.run("policy_gradient", method=method, step_size=100, iterations=20, **BENCHMARK)
    assert result["rejected_steps"] > 0
    assert spectral_radius(LAPLACIAN - result["K"]) < 1


def test_a_mode_without_weight_is_stabilised_too(daemon):
    result = daemon.run("policy_gradient", model={"A": 2, "B": 1}, Q=0)
    assert result["K"][0][0] == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"K": 0 * I3}, "params.K"),
        ({"R": 0}, "params.R"),
        ({"rollouts": 64}, "params.rollouts"),
        ({"method": "reinforce", "rollouts": 12}, "params.rollouts"),
        ({"method": "reinforce", "tolerance": 0.1}, "params.tolerance"),
        ({"model": {"A": LAPLACIAN, "B": I3, "C": I3}}, "params.model"),
    ],
)
def test_refusals_name_the_field(daemon, change, field):
    assert daemon.refusal("policy_gradient", **BENCHMARK | change)["field"] == field


def test_a_plant_that_cannot_be_stabilised_is_refused(daemon):
    model = {"A": np.diag([2, 0.5]), "B": [0, 1]}
    assert daemon.refusal("policy_gradient", model=model)["code"] == "not_stabilizable"
