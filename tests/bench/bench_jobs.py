"""Every job type as a stored job, at a usual size and at ten times that, through each interface. The times of curl and
the command line include starting the process; Python's are from arrays to arrays. Memory is the job's `peak_bytes`.
Ten times the states is a thousand times the arithmetic. Peers are in the tables for each subject.
"""

import numpy as np
import scipy.signal

from bench import duration
from bench.interfaces import COLUMNS, Interfaces

TITLE = "Every job, through every interface"
HEADER = ["Job", "Size", "Engine", "Memory", *COLUMNS]


def plant(rng, n):
    A = rng.standard_normal((n, n))
    return {"A": 0.9 * A / np.abs(np.linalg.eigvals(A)).max(), "B": rng.standard_normal((n, max(n // 3, 1)))}


def log(client, rng, rows):
    u = rng.standard_normal((rows, 2))
    y = scipy.signal.lfilter([0, 1, 0.4], [1, -1.2, 0.5], u @ rng.standard_normal((2, 2)), axis=0)
    return client.upload(np.c_[u, y + 0.1 * rng.standard_normal(y.shape)], ["u", "v", "y", "z"]).id


def requests(client, rng, k):
    """(type, size, params), with the size growing as k."""
    model, size, data = plant(rng, 10 * k), f"n = {10 * k}", log(client, rng, 10_000 * k)
    columns, rows = {"dataset": data, "inputs": ["u", "v"]}, f"{10_000 * k:,} rows"
    yield "identify", f"states, {rows}", columns | {"states": ["y", "z"]}
    yield "identify", f"auto, {rows}", columns | {"outputs": ["y", "z"]}
    yield "predict", rows, {"model": client.job("identify", **columns, outputs=["y", "z"]).id, "dataset": data}
    yield "plan", f"n = {3 * k}", {"model": plant(rng, 3 * k), "target_error": 0.1}
    yield "riccati", size, model | {"Q": 1, "R": 1}
    yield "lqr", f"robust, {size}", {"model": model, "uncertainty": {"eps_A": 1e-3, "eps_B": 1e-3}}
    yield "evaluate", size, {"model": model, "K": np.asarray(client.run("lqr", model=model).K)}
    small = plant(rng, 4)
    yield "simulate", f"{10_000 * k:,} steps", {"model": small, "steps": 10_000 * k}
    yield "policy_gradient", size, {"model": model, "iterations": 20}
    yield "adaptive", f"100 x {5000 * k:,} steps", {"model": small, "horizon": 5000 * k, "trials": 100}
    pendulum = {
        "states": ["speed", "angle"],
        "inputs": ["torque"],
        "features": ["speed", "sin(angle)", "torque"],
        "increment": True,
        "coefficients": np.array([[-0.03, -0.4, 0.06], [0.04, 0, 0]]),
    }
    yield "explore", f"{500 * k:,} steps", pendulum | {"W": 1e-4, "input_radius": 2, "steps": 500 * k}
    yield "ars", f"pendulum, {30 * k} iterations", {"env": {"task": "pendulum"}, "iterations": 30 * k}
    yield "rollout", f"{20 * k} steps", {"env": {"task": "pendulum"}, "actions": rng.standard_normal((20 * k, 1))}
    sides = {"agent_utilities": rng.random((400 * k, 100)), "arm_utilities": rng.random((100, 400 * k))}
    yield "stable_matching", f"{400 * k:,} x 100", sides | {"capacities": [4 * k] * 100}
    market = {"means": rng.random((8, 8)), "arm_rankings": [rng.permutation(8).tolist() for _ in range(8)]}
    yield "matching", f"32 x {2000 * k:,} rounds", market | {"horizon": 2000 * k, "trials": 32}
    yield "sweep", f"{20 * k} runs", {"job": {"type": "lqr", "params": {"model": small}}, "seeds": 20 * k}


def rows(daemon):
    interfaces = Interfaces(daemon)
    sizes = [list(requests(interfaces.client, np.random.default_rng(31), k)) for k in (1, 10)]
    for pair in zip(*sizes, strict=True):
        for kind, size, params in pair:
            body = {"type": kind, "params": params, "seed": 1}
            cells = interfaces.times("POST", "/v1/jobs", lambda body=body: body, ["submit", "FILE"], wait=600)
            jobs = daemon.get(f"/v1/jobs?type={kind}&limit=4")["items"]
            engine, memory = min(job["compute_seconds"] for job in jobs), jobs[0]["peak_bytes"]
            yield [
                f"`{kind}`",
                size,
                duration(engine),
                f"{memory / 2**20:.2g} MB" if memory < 2**26 else f"{memory >> 20} MB",
                *cells,
            ]
