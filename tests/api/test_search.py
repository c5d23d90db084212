"""Random search on the built-in tasks, against their equations written out in NumPy."""

import ctypes
import subprocess

import numpy as np
import pytest
import scipy.linalg
from support.jobs import eventually
from support.policies import act

A = np.array([[0.9, 0.3], [-0.1, 0.8]])
B = np.array([[0.0], [0.5]])
LINEAR = {"task": "linear", "model": {"A": A, "B": B}}
CARTPOLE, PENDULUM = {"task": "cartpole"}, {"task": "pendulum"}


def play(daemon, env, **params):
    return daemon.run("rollout", env=env, dataset=False, **params)


def cost_of(policy, A, B, Q, R, W):
    K = -np.array(policy["M"]) / policy["std"]
    assert np.abs(np.linalg.eigvals(A - B @ K)).max() < 1
    X = scipy.linalg.solve_discrete_lyapunov(A - B @ K, W)
    x = np.linalg.solve(np.eye(len(A)) - A + B @ K, B @ K @ policy["mean"])
    u = K @ (policy["mean"] - x)
    return np.trace((Q + K.T @ R @ K) @ X) + x @ Q @ x + u @ R @ u


def test_cartpole_follows_its_equations(daemon, rng):
    actions = rng.normal(size=(200, 1))
    result = play(daemon, CARTPOLE, actions=actions, start={"qpos": [0.1, -0.02], "qvel": [0.0, 0.03]})
    state, expected = np.array([0.1, 0.0, -0.02, 0.03]), []
    while abs(state[0]) <= 2.4 and abs(state[2]) <= np.radians(12):
        force, cos, sin = 10 * np.sign(actions[len(expected), 0]), np.cos(state[2]), np.sin(state[2])
        mass = [[1.1, 0.05 * cos], [cos, 2 / 3]]
        linear, angular = np.linalg.solve(mass, [force + 0.05 * state[3] ** 2 * sin, 9.8 * sin])
        state = state + 0.02 * np.array([state[1], linear, state[3], angular])
        expected.append(state)
    np.testing.assert_allclose(result["observations"], expected, atol=1e-12)
    assert result["terminated"] == [False] * (len(expected) - 1) + [True]
    assert result["return"] == len(expected)


@pytest.mark.parametrize("angle", [0.1, 3.0, -4.7, 100.0])
def test_pendulum_follows_its_equations(daemon, rng, angle):
    actions, rate = 2 * rng.normal(size=30), 6.0
    result = play(daemon, PENDULUM, actions=actions, start={"qpos": [angle], "qvel": [rate]})
    for torque, seen, reward in zip(np.clip(actions, -2, 2), result["observations"], result["rewards"], strict=True):
        assert reward == pytest.approx(-(np.angle(np.exp(1j * angle)) ** 2) - 0.1 * rate**2 - 0.001 * torque**2)
        rate = np.clip(rate + 0.05 * (15 * np.sin(angle) + 3 * torque), -8, 8)
        angle += 0.05 * rate
        np.testing.assert_allclose(seen, [np.cos(angle), np.sin(angle), rate, np.cos(angle) * rate], atol=1e-10)


def test_linear_rollout_has_the_models_noise_and_cost(daemon):
    W, policy = np.array([[2.0, 0.6], [0.6, 0.5]]), {"M": [[-0.2, -0.9]], "mean": [1, 0], "std": [2, 1]}
    env = {"task": "linear", "model": {"A": A, "B": B, "W": W}, "Q": [1, 2], "R": 3, "horizon": 4000}
    result = play(daemon, env, policy=policy, start={"state": [5, -5]})
    x, u = np.vstack([[5, -5], result["observations"]]), np.array(result["actions"])
    np.testing.assert_allclose(u, act(policy, x[:-1]), atol=1e-12)
    np.testing.assert_allclose(result["rewards"], -(x[:-1] ** 2 @ [1, 2] + 3 * u[:, 0] ** 2))
    np.testing.assert_allclose(np.cov((x[1:] - x[:-1] @ A.T - u @ B.T).T), W, rtol=0.1)


def test_a_rollout_is_stored_as_a_log(daemon):
    result = daemon.job("rollout", env=PENDULUM, actions=[1, -1, 0.5])["result"]
    table = daemon.download(result["dataset"])
    assert list(table) == ["step", "x1", "x2", "x3", "x4", "u1", "reward"]
    assert table["x3"].tolist() == [row[2] for row in [result["initial_observation"], *result["observations"]]]
    np.testing.assert_array_equal(table["u1"], [1, -1, 0.5, np.nan])
    np.testing.assert_array_equal(table["reward"][:3], result["rewards"])


@pytest.mark.parametrize("variant", ["V1", "V1-t", "V2", "V2-t", "fast"])
def test_each_variant_nears_the_lqr_optimum(daemon, variant):
    result = daemon.run("ars", env=LINEAR, variant=variant, iterations=150)
    cost = cost_of(result["policy"], A, B, np.eye(2), np.eye(1), np.eye(2))
    optimum = np.trace(scipy.linalg.solve_discrete_are(A, B, np.eye(2), np.eye(1)))
    assert (result["cost"], result["optimal_cost"]) == pytest.approx((cost, optimum))
    assert result["gap"] == pytest.approx(cost / optimum - 1) and result["gap"] < 0.03
    assert result["return"] == pytest.approx(-300 * cost, rel=0.05)
    assert (result["episodes"], result["steps"]) == (150 * 32, 150 * 32 * 300)


@pytest.mark.parametrize("columns", [{"states": ["x1", "x2"]}, {"outputs": ["x1"], "method": "arx"}])
def test_a_rollout_can_be_identified_and_the_model_searched(daemon, rng, columns):
    log = daemon.job("rollout", env=LINEAR, actions=rng.normal(size=2000))["result"]["dataset"]
    model = daemon.job("identify", dataset=log, inputs=["u1"], **columns)["id"]
    result = daemon.run("ars", env={"task": "linear", "model": model}, iterations=300)
    assert -1e-9 < result["gap"] < 0.03


def test_basic_random_search_descends(daemon):
    assert daemon.run("ars", env=LINEAR, variant="BRS", step_size=1e-4, iterations=300)["gap"] < 0.03


def test_the_linear_search_does_not_depend_on_units(daemon):
    T, S = np.diag([1e4, 1e-3]), 1e3
    model = {"A": T @ A @ np.linalg.inv(T), "B": T @ B / S, "W": T @ T}
    env = {"task": "linear", "model": model, "Q": np.linalg.inv(T @ T), "R": S**-2}
    plain, scaled = (daemon.run("ars", env=each, iterations=100)["gap"] for each in (LINEAR, env))
    assert scaled < 0.03 and plain < 0.03


@pytest.mark.parametrize("variant", ["V1", "V2-t"])
def test_diverged_episodes_poison_nothing(daemon, variant):
    env = {"task": "linear", "model": {"A": [[1.3]], "B": [[1]]}}
    result = daemon.run("ars", env=env, variant=variant)
    assert result["diverged"] > 0 and result["curve"]["return"][0] is None
    assert result["evaluation"]["diverged"] == 0 and result["gap"] < 0.05


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("variant", [None, "fast"])
def test_presets_balance_the_pole_and_swing_the_pendulum_up(daemon, seed, variant):
    for env, target in (CARTPOLE, 495), (PENDULUM, -240):
        result = daemon.run("ars", seed=seed, env=env, variant=variant, target_return=target)
        assert result["stopped"] == "target" and result["return"] >= target
        assert result["evaluation"]["episodes"] == 100
    hanging = play(daemon, PENDULUM, policy=result["policy"], start={"qpos": [3.0]})
    assert hanging["observations"][-1][0] > 0.95 and np.abs(hanging["actions"]).max() <= 2


def test_evaluation_plays_no_part_in_training(daemon):
    often, once = (
        daemon.run("ars", env=PENDULUM, iterations=6, evaluate_every=every, evaluation_episodes=50) for every in (1, 6)
    )
    assert often["curve"]["return"][-1] == once["curve"]["return"][-1]
    assert often["steps"] == once["steps"] and often["evaluation"]["steps_spent"] > once["evaluation"]["steps_spent"]


def test_the_survival_bonus_is_removed_in_training_only(daemon):
    # With it gone, every episode that falls earns 1, so the update is skipped.
    result = daemon.run("ars", env=CARTPOLE, survival_bonus=1, noise=1e-9, directions=1, iterations=1)
    assert not np.any(result["policy"]["M"]) and result["return"] > 8


def test_budgets_and_the_curve(daemon):
    assert daemon.run("ars", env=PENDULUM, directions=2, max_steps=2000)["steps"] == 2400
    assert daemon.run("ars", env=PENDULUM, directions=2, max_episodes=8, iterations=50)["iterations"] == 2
    env = PENDULUM | {"horizon": 5}
    result = daemon.run("ars", env=env, directions=1, iterations=1001, evaluate_every=1, evaluation_episodes=1)
    assert result["stopped"] == "budget"
    assert result["curve"]["episodes"] == [*range(0, 2002, 8), 2002]


def test_the_best_policy_is_kept_and_can_be_started_from(daemon):
    first = daemon.job("ars", env=PENDULUM, target_return=-240)
    wrecked = daemon.run("ars", env=PENDULUM, policy=first["id"], step_size=1e4, iterations=5)
    assert wrecked["curve"]["return"][-1] < -400
    assert wrecked["policy"] == first["result"]["policy"] and wrecked["evaluation"]["iteration"] == 0
    onward = daemon.run("ars", env=PENDULUM, policy=first["id"], step_size=0.01, iterations=5)
    assert min(onward["curve"]["return"]) > -300


def test_a_cancelled_search_keeps_its_policy(daemon):
    job = daemon.submit("ars", env=LINEAR, iterations=10**6)
    eventually(lambda: (daemon.get(f"/v1/jobs/{job}")["progress"] or 0) > 2e-4)
    daemon.post(f"/v1/jobs/{job}/cancel", {})
    cancelled = daemon.finished(job)
    assert (cancelled["status"], cancelled["result"]["stopped"]) == ("cancelled", "cancelled")
    assert cost_of(cancelled["result"]["policy"], A, B, np.eye(2), np.eye(1), np.eye(2)) < 10


def test_a_search_that_times_out_keeps_its_policy(daemon):
    body = {"type": "ars", "params": {"env": LINEAR, "iterations": 10**9}, "timeout": 0.5}
    job = daemon.finished(daemon.post("/v1/jobs", body)["id"])
    assert (job["error"]["code"], job["result"]["stopped"]) == ("timeout", "timeout")
    assert play(daemon, LINEAR, policy=job["id"])["steps"] == 300


@pytest.mark.concurrent
def test_same_bits_at_any_worker_count(start_daemon):
    env = LINEAR | {"horizon": 3000}
    results = [start_daemon("--workers", n).run("ars", env=env, variant="V2", iterations=5) for n in (1, 3)]
    assert results[0] == results[1]


def test_exported_policies_act_the_same(daemon, rng, tmp_path):
    for env in PENDULUM, LINEAR:
        job = daemon.job("ars", env=env, iterations=20)
        policy, path = job["result"]["policy"], f"/v1/jobs/{job['id']}/export?format="
        module, library = {}, tmp_path / f"{env['task']}.so"
        exec(daemon.get(path + "python"), module)
        compiler = ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(compiler, input=daemon.get(path + "c"), check=True)
        for observation in rng.normal(size=(20, len(policy["mean"]))):
            action = np.zeros(1)
            ctypes.CDLL(str(library)).policy_act(observation.ctypes, action.ctypes)
            np.testing.assert_allclose([action, module["act"](observation)], [act(policy, observation)] * 2)


@pytest.mark.parametrize(
    ("kind", "params", "field"),
    [
        ("ars", {"env": CARTPOLE, "variant": "V2", "directions": 4, "top": 2}, "top"),
        ("ars", {"env": CARTPOLE, "directions": 4, "top": 5}, "top"),
        ("ars", {"env": CARTPOLE, "variant": "fast", "step_size": 0.1}, "step_size"),
        ("ars", {"env": CARTPOLE, "variant": "BRS"}, "step_size"),
        ("ars", {"env": CARTPOLE, "rough": {"horizon": 5}}, "rough"),
        ("ars", {"env": CARTPOLE | {"reward": "1"}}, "env.reward"),
        ("ars", {"env": CARTPOLE | {"Q": 1}}, "env.Q"),
        ("ars", {"env": {"task": "hopper"}}, "env.mjcf"),
        ("ars", {"env": {"task": "linear", "model": {"A": A, "B": B, "W": 0}}}, "env.model"),
        ("ars", {"env": CARTPOLE, "policy": {"M": [[1, 2]]}}, "policy.M"),
        ("rollout", {"env": CARTPOLE}, "policy"),
        ("rollout", {"env": CARTPOLE, "policy": {"M": [[1, 2, 3, 4]], "std": 0}}, "policy.std"),
        ("rollout", {"env": CARTPOLE, "actions": [[1, 2], [3, 4]]}, "actions"),
        ("rollout", {"env": LINEAR, "actions": [1], "start": {"qpos": [1, 2]}}, "start.qpos"),
        ("rollout", {"env": CARTPOLE | {"horizon": 10**6}, "policy": {"M": [[1, 2, 3, 4]]}}, "env.horizon"),
    ],
)
def test_refusals_name_the_field(daemon, kind, params, field):
    assert daemon.refusal(kind, **params)["field"] == "params." + field
