"""Requests of known length, for tests of the service around them."""

import time

import numpy as np

TINY = {"type": "riccati", "params": {"A": [[2]], "B": [[1]], "Q": 0, "R": 1}}


def market_simulation(horizon, trials=16):
    params = {"means": [[1, 0], [0.5, 1]], "arm_rankings": [[0, 1], [1, 0]], "horizon": horizon, "trials": trials}
    return {"type": "matching", "params": params, "seed": 3}


ENDLESS = market_simulation(10**9, 1000)


def riccati(n, seed=0):
    rng = np.random.default_rng(seed)
    A, B = rng.standard_normal((n, n)) / n**0.5, rng.standard_normal((n, max(n // 3, 1)))
    return {"type": "riccati", "params": {"A": A, "B": B, "Q": 1, "R": 1}}


def eventually(condition, seconds=60):
    """Polls until `condition()` is true, and returns what it gave."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def start_running(daemon, body=ENDLESS):
    job = daemon.post("/v1/jobs", body)["id"]
    eventually(lambda: daemon.get(f"/v1/jobs/{job}")["status"] == "running")
    return job
