"""How often the 95% sets of `identify` hold the true plant, over 1,000 simulated logs of each experiment, with unit
Gaussian noise. The standard error of each figure is 0.7 points. The ratio is the ellipsoid's coverage over 95%. The
note adds the coverage of the balls, and of the textbook ellipsoid that treats the regressors as fixed."""

import numpy as np
from support.plants import matrices, names, set_distance, state_log

from bench import Row

TITLE = "Coverage of the confidence sets"
LOGS = 1000
CHAIN = 1.01 * np.eye(3) + 0.01 * (np.eye(3, k=1) + np.eye(3, k=-1))


def white(runs, steps, inputs, std=1.0):
    return lambda rng: std * rng.standard_normal((LOGS * runs, steps, inputs))


def steps(*levels):
    return lambda _: np.broadcast_to(np.repeat(levels, 50)[:, None], (LOGS, 50 * len(levels), 1))


# A, B, the excitation, and any feedback gain.
EXPERIMENTS = {
    "20 rollouts of 6 steps, unstable": (CHAIN, np.eye(3), white(20, 6, 3)),
    "One unstable run of 150 steps": (CHAIN, np.eye(3), white(1, 150, 3)),
    "Closed loop, 200 steps": (CHAIN, np.eye(3), white(1, 200, 3, 0.3), 0.3 * np.eye(3)),
    "One step change, pole at 0.97": (0.97 * np.eye(1), 0.3 * np.eye(1), steps(0.0, 1.0)),
    "Double integrator, 200 steps": (np.array([[1.0, 1], [0, 1]]), np.array([[0], [0.1]]), white(1, 200, 1)),
    "Four random walks, 100 steps": (np.eye(4), np.zeros((4, 0)), white(1, 100, 0)),
    "Only 20 steps, poles at 0.9": (0.9 * np.eye(2), 0.3 * np.eye(2), white(1, 20, 2)),
    "Two modes exploding at 1.05": (1.05 * np.eye(2), 0.1 * np.eye(2), white(1, 150, 2)),
}


def coverage(daemon, rng, A, B, excitation, gain=None):
    log = state_log(rng, A, B, excitation(rng), gain)
    states, inputs, length = names("x", len(A)), names("u", B.shape[1]), len(log) // LOGS
    params = {"dataset": daemon.upload(["run", *states, *inputs], log), "states": states, "inputs": inputs}
    held = []
    for i in range(LOGS):
        part = [i * length, (i + 1) * length]
        result = daemon.run("identify", seed=i, **params, trajectory="run", rows=part, bootstrap_trials=399)
        found, distance = result["uncertainty"], set_distance(result, np.c_[A, B])
        errors = [
            np.linalg.norm(part, 2) if part.size else 0
            for part in map(np.subtract, matrices(result["model"], "AB"), (A, B))
        ]
        textbook = distance * found["radius"] <= found["fixed_regressor_radius"]
        held.append([distance <= 1, errors[0] <= found["eps_A"], errors[1] <= found["eps_B"], textbook])
    return np.mean(held, axis=0)


def rows(daemon):
    rng = np.random.default_rng(12)
    for name, experiment in EXPERIMENTS.items():
        ellipsoid, A, B, textbook = coverage(daemon, rng, *experiment)
        note = f"ellipsoid {ellipsoid:.1%}, eps_A {A:.1%}, eps_B {B:.1%}; textbook {textbook:.1%}"
        yield Row(name, ratio=ellipsoid / 0.95, note=note)
