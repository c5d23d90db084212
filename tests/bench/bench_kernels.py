"""How near the dense jobs come to this machine's dgemm, timed through NumPy at n = 1,000 on one thread. A job's rate is
its textbook count of operations over its engine time, per core that it uses: 64 n³ / 3 for each doubling step of a
Riccati solve, and rows x columns² for least squares, whose time also includes reading the rows from SQLite
and testing the residuals. The Riccati solver needs fewer operations than that count, so its share can pass 100%.
"""

import flyball
import numpy as np
from support.daemon import encode, packed
from threadpoolctl import threadpool_limits

from bench import best_time, duration, time_job

TITLE = "Dense kernels"
HEADER = ["Work", "Engine", "Cores", "GFLOP/s per core", "Share of dgemm"]


def riccati(daemon, rng, n):
    A, B = rng.standard_normal((n, n)) / n**0.5, rng.standard_normal((n, n // 3))
    body = encode({"type": "riccati", "params": {"A": packed(A), "B": packed(B), "Q": 1, "R": 1}})
    engine, _, reply = time_job(daemon, body, repeats=3)
    radius = np.abs(np.linalg.eigvals(A - B @ np.array(reply["result"]["K"]))).max()
    steps = np.ceil(np.log2(np.log(1e-16) / np.log(radius**2)))
    return f"Riccati, n = {n}", engine, 1, steps * 64 / 3 * n**3


def least_squares(daemon, rng, count, n, p):
    names = [f"c{i}" for i in range(n + p)]
    with flyball.Client(daemon.url) as client:
        dataset = client.upload(rng.standard_normal((count, n + p)), names).id
    body = encode({"type": "identify", "params": {"dataset": dataset, "states": names[:n], "inputs": names[n:]}})
    work = f"`identify`, {count:,} rows, n = {n}, p = {p}"
    return work, time_job(daemon, body, repeats=3)[0], 2, count * (2 * n + p) ** 2


def rows(daemon):
    rng = np.random.default_rng(33)
    square = rng.standard_normal((2, 1000, 1000))
    with threadpool_limits(1):
        dgemm = ("dgemm, n = 1000", best_time(lambda: square[0] @ square[1]), 1, 2e9)
    jobs = [dgemm, *(riccati(daemon, rng, n) for n in (30, 100, 300, 600)), least_squares(daemon, rng, 300_000, 20, 10)]
    for work, seconds, cores, operations in jobs:
        rate = operations / seconds / cores
        yield [work, duration(seconds), str(cores), f"{rate / 1e9:.1f}", f"{rate * dgemm[1] / dgemm[3]:.0%}"]
