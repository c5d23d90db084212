"""The time of one training step, policy and observation statistics included, on one core. Flyball's is a whole `ars`
job, with loading the model and evaluation, over the steps that it took. The Gymnasium loop plays perturbations of the
same policy. Each side stays near a policy that has had a little training, so that both meet like contacts. Batched
NumPy plays as many episodes at once as an iteration has. The learner rows are one ask and one tell over HTTP, commit
included, with no peer."""

import tempfile
import time

import numpy as np
from support.daemon import ROOT, Daemon

from bench import Row, best_time
from bench.gym_search import Player, env_of

TITLE = "Random search"

# Steps to time, and the target.
MUJOCO = {
    "swimmer": (32_000, 2),
    "hopper": (16_000, 2),
    "half_cheetah": (32_000, 2),
    "walker2d": (10_000, 1.3),
    "ant": (8_000, 1.3),
    "humanoid": (4_000, 1.3),
}
NOISE = 0.02


def step_time(daemon, **params):
    """Seconds for each step of an `ars` job, and its policy."""
    body = {"type": "ars", "seed": 7, "params": {"evaluate_every": 10**6, "evaluation_episodes": 1} | params}
    reply = daemon.post("/v1/run", body)
    result = reply["result"]
    return reply["compute_seconds"] / (result["steps"] + result["evaluation"]["steps_spent"]), result["policy"]


def held_near(daemon, env, steps):
    """The parameters of a search that stays by a briefly trained policy."""
    common = {"env": env, "variant": "V2", "directions": 4, "noise": NOISE}
    policy = step_time(daemon, **common, step_size=NOISE, iterations=1)[1]
    return common | {"policy": policy, "step_size": 1e-9, "max_steps": steps}


def gymnasium_step_time(task, policy, steps):
    player, start = Player(task), time.perf_counter()
    player.explore(policy, NOISE, steps, np.random.default_rng(7))
    return (time.perf_counter() - start) / player.steps


def pendulum_step(state, action, _rng):
    angle, rate = state.T
    torque = np.clip(action[:, 0], -2, 2)
    reward = -(((angle + np.pi) % (2 * np.pi) - np.pi) ** 2 + 0.1 * rate**2 + 0.001 * torque**2)
    rate = np.clip(rate + 0.05 * (15 * np.sin(angle) + 3 * torque), -8, 8)
    angle = angle + 0.05 * rate
    cos = np.cos(angle)
    return np.array([angle, rate]).T, np.array([cos, np.sin(angle), rate, cos * rate]).T, reward


def cartpole_step(state, action, _rng):
    x, speed, angle, rate = state.T
    cos, sin = np.cos(angle), np.sin(angle)
    drive = (np.where(action[:, 0] > 0, 10.0, -10.0) + 0.05 * rate**2 * sin) / 1.1
    spin = (9.8 * sin - cos * drive) / (2 / 3 - cos**2 / 22)
    state = state + 0.02 * np.array([speed, drive - spin * cos / 22, rate, spin]).T
    return state, state, (np.abs(x) < 2.4) & (np.abs(angle) < 0.2095)


def linear_step(A, B):
    def step(state, action, rng):
        reward = -np.einsum("ei,ei->e", state, state) - np.einsum("ei,ei->e", action, action)
        state = state @ A.T + action @ B.T + rng.standard_normal(state.shape)
        return state, state, reward

    return step


def batched_step_time(step, states, policy, episodes, horizon=200):
    rng = np.random.default_rng(7)
    gains = (policy["M"] + NOISE * rng.normal(size=(episodes, *np.shape(policy["M"])))) / policy["std"]
    mean = np.array(policy["mean"])

    def play():
        state, seen = rng.uniform(-0.05, 0.05, (episodes, states)), np.zeros((horizon + 1, episodes, len(mean)))
        returns = np.zeros(episodes)
        for t in range(horizon):
            state, seen[t + 1], reward = step(state, np.einsum("eij,ej->ei", gains, seen[t] - mean), rng)
            returns += reward
        seen.mean((0, 1)), seen.var((0, 1))

    return best_time(play, 3) / (episodes * horizon)


def builtin_rows(single):
    rng = np.random.default_rng(7)
    tasks = [("cartpole", env_of("cartpole"), cartpole_step, 4), ("pendulum", env_of("pendulum"), pendulum_step, 2)]
    for n, p in (4, 2), (30, 8):
        A, B = rng.normal(size=(n, n)) / (2 * np.sqrt(n)), rng.normal(size=(n, p))
        tasks.append((f"linear, {n} states", {"task": "linear", "model": {"A": A, "B": B}}, linear_step(A, B), n))
    for name, env, step, states in tasks:
        policy = single.run("ars", env=env, iterations=30)["policy"]
        params = {"env": env, "policy": policy, "variant": "V2", "noise": NOISE, "step_size": 1e-9, "max_steps": 2e6}
        for episodes in 32, 512:
            ours = min(step_time(single, **params, directions=episodes // 2)[0] for _ in range(3))
            peer = batched_step_time(step, states, policy, episodes)
            yield Row(f"1,000 steps of {name}, {episodes} episodes", 1e3 * ours, None, "batched NumPy", 1e3 * peer, 5)
        if env["task"] != "linear":
            peer = gymnasium_step_time(name, policy, 20_000)
            yield Row(f"1,000 steps of {name}", 1e3 * ours, None, "Gymnasium", 1e3 * peer, 100)


def learner_row(daemon, observations, actions, directions):
    params = {"observations": observations, "actions": actions, "directions": directions}
    path = "/v1/learners/" + daemon.post("/v1/learners", {"type": "ars", "params": params})["id"]

    def turn():
        asked = daemon.post(path + "/ask", {})
        daemon.post(path + "/tell", {"batch": asked["batch"], "returns": list(range(2 * directions))})

    return Row(f"Ask and tell, {2 * directions} policies of {actions} x {observations}", None, best_time(turn))


def rows(daemon):
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder, Daemon(folder, "--workers", 1) as single:
        for task, (steps, target) in MUJOCO.items():
            params = held_near(single, env_of(task), steps)
            ours, peer = step_time(single, **params)[0], gymnasium_step_time(task, params["policy"], steps)
            yield Row(f"A step of {task}", ours, None, "Gymnasium", peer, target)
        yield from builtin_rows(single)

        params = held_near(single, env_of("half_cheetah"), 96_000) | {"directions": 16}
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as other, Daemon(other, "--workers", 2) as double:
            two, one = step_time(double, **params)[0], step_time(single, **params)[0]
        yield Row("A step of half_cheetah on two workers", two, None, "one worker", one, 1.8)
    yield learner_row(daemon, 11, 3, 8)
    yield learner_row(daemon, 348, 17, 32)
