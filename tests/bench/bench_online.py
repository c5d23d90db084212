"""The `adaptive` peers do certainty equivalence with dither on the daemon's schedule of epochs, without its guards. One
steps a single trial, and its time is multiplied by the trials. The other batches all trials, with a batched doubling
solver for the Riccati equations. The `explore` peer plans with the same population and horizon, batched in NumPy, and
leaves out the gradient steps and the tracking. A live call is set against one SQLite commit on the same disk.
"""

import sqlite3
import statistics
import time

import numpy as np
from support.control import LAPLACIAN, optimal_gain, random_plant
from support.daemon import encode

from bench import Row, best_time, time_job

TITLE = "Online learning"
WARMUP, HORIZON = 100, 10_000


def riccati_gains(A, B):
    """Unit weights, for a stack of plants."""
    eye = np.eye(A.shape[-1])
    power, G, H = A, B @ B.mT, np.broadcast_to(eye, A.shape)
    while np.abs(power).max() > 1e-6:
        inverse = np.linalg.inv(eye + G @ H)
        forward = power @ inverse
        power, G, H = forward @ power, G + forward @ G @ power.mT, H + power.mT @ H @ inverse @ power
    return np.linalg.solve(np.eye(B.shape[-1]) + B.mT @ H @ B, B.mT @ H @ A)


def numpy_trials(A, B, K, trials, rng):
    """With `trials` of (), plain vectors; otherwise a batch."""
    n, p = B.shape
    best, plant = riccati_gains(A, B), np.hstack([A, B]).T
    K, x, regret = np.broadcast_to(K, (*trials, p, n)), np.zeros((*trials, n)), 0
    moments, t, epoch = 0, 0, WARMUP
    while t < WARMUP + HORIZON:
        rows = rng.standard_normal((epoch, *trials, 2 * n + p))
        rows[..., n : n + p] *= 1 if t == 0 else 0.3 * t**-0.25
        for row in rows:
            row[..., :n] = x
            row[..., n : n + p] -= np.einsum("tij,tj->ti", K, x) if trials else K @ x
            row[..., n + p :] += row[..., : n + p] @ plant
            x = row[..., n + p :]
        regret += np.sum((rows[..., n : n + p] + rows[..., :n] @ best.T) ** 2, axis=(0, -1))
        rows = np.moveaxis(rows, 0, -2)
        moments = moments + rows.mT @ rows
        fit = np.linalg.solve(moments[..., : n + p, : n + p], moments[..., : n + p, n + p :]).mT
        K = riccati_gains(fit[..., :n], fit[..., n:])
        t += epoch
        epoch = min(1 + t // 10, WARMUP + HORIZON - t)
    return regret


def adaptive_rows(daemon, rng):
    for (A, B), trials, targets in (
        ((LAPLACIAN, np.eye(3)), 200, (100, 5)),
        (random_plant(rng, 12, 4, 0.9), 48, (2, 2)),
    ):
        n, p = B.shape
        K = optimal_gain(A, B, 1e-3 * np.eye(n), np.eye(p))
        params = {"model": {"A": A, "B": B}, "initial_gain": K, "trials": trials, "warmup": {"steps": WARMUP}}
        times = time_job(daemon, encode({"type": "adaptive", "params": params | {"horizon": HORIZON}}))[:2]
        one, all_ = (best_time(lambda a=(A, B, K, shape, rng): numpy_trials(*a), 3) for shape in ((), (trials,)))
        work = f"`adaptive`, n = {n}, {trials} trials of {HORIZON:,} steps"
        yield Row(work, *times, "NumPy, a step loop", trials * one, targets[0])
        yield Row(work, *times, "NumPy, batched", all_, targets[1])


def numpy_explorer(coefficients, steps, rng, horizon=16, population=48):
    n, k = coefficients.shape

    def features(x, u):
        return np.concatenate([x, np.sin(x), u], axis=-1)

    x, gram, cross, plan = np.zeros(n), 1e-6 * np.eye(k), np.zeros((k, n)), []
    for _ in range(steps):
        if not plan:
            inverse = np.linalg.inv(gram)
            fit, candidates = inverse @ cross, rng.choice([-1.0, 1.0], (horizon, population, n))
            for _ in range(3):
                states, scores = np.tile(x, (population, 1)), 0
                for inputs in candidates:
                    phi = features(states, inputs)
                    states, scores = phi @ fit, scores + np.sum((phi @ inverse) ** 2, axis=1)
                elites = candidates[:, np.argsort(-scores)[:4]]
                candidates = np.clip(np.tile(elites, (1, 12, 1)) + 0.3 * rng.standard_normal(candidates.shape), -1, 1)
            plan = list(elites[::-1, 0])
        at_hand = features(np.tile(x, (population, 1)), rng.uniform(-1, 1, (population, n)))
        novelty = np.sum(at_hand @ inverse * at_hand, axis=1)
        phi, plan = (at_hand[novelty.argmax()], []) if novelty.max() >= 1 else (features(x, plan[-1]), plan[:-1])
        x = coefficients @ phi + 0.01 * rng.standard_normal(n)
        gram, cross = gram + np.outer(phi, phi), cross + np.outer(phi, x)


def sine_system(n):
    features = [form.format(i + 1) for form in ("x{}", "sin(x{})", "u{}") for i in range(n)]
    return {"states": n, "inputs": n, "features": features, "input_limits": {"min": -1, "max": 1}}


def explore_rows(daemon, rng):
    for n in (2, 12):
        coefficients = np.hstack([random_plant(rng, n, n, 0.5)[0], random_plant(rng, n, n, 0.3)[0], 0.3 * np.eye(n)])
        params = sine_system(n) | {"coefficients": coefficients, "W": 1e-4, "trials": 4, "keep_log": False}
        times = time_job(daemon, encode({"type": "explore", "params": params}))[:2]
        peer = 4 * best_time(lambda coefficients=coefficients: numpy_explorer(coefficients, 1000, rng), 3)
        yield Row(f"`explore`, {3 * n} features, 4 trials of 1,000 steps", *times, "NumPy", peer, 2)


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def live_rows(daemon, rng):
    store = sqlite3.connect(daemon.folder / "commit.db", isolation_level=None)
    store.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (value)")
    learners = [("adaptive", {"states": n, "inputs": n}) for n in (3, 12)]
    for kind, params in learners + [("explore", sine_system(n)) for n in (2, 12)]:
        path, n = (
            "/v1/learners/" + daemon.post("/v1/learners", {"type": kind, "params": params})["id"],
            params["states"],
        )
        t = 0
        for history in (1000, 50_000) if n < 12 else (1000,):
            body = encode(
                {"t": t, "states": rng.standard_normal((history, n)), "inputs": rng.uniform(-1, 1, (history, n))}
            )
            upload = timed(lambda path=path, body=body: daemon.post(f"{path}/batch", body))
            steps, commits = [], []
            for step in range(t + history, t := t + history + 100):
                body = encode({"t": step, "state": rng.standard_normal(n)})
                steps.append(timed(lambda path=path, body=body: daemon.post(f"{path}/step", body)))
                commits.append(timed(lambda: store.execute("INSERT INTO log VALUES (1)")))
            step, commit = statistics.median(steps), statistics.median(commits)
            note = f"a batch of {history:,} steps took {1e3 * upload:.0f} ms"
            work = f"Live `{kind}` step, n = {n}, after {t:,} steps"
            yield Row(work, None, step, "one commit", commit, 0.5, commit / step, note)


def rows(daemon):
    rng = np.random.default_rng(7)
    yield from adaptive_rows(daemon, rng)
    yield from explore_rows(daemon, rng)
    yield from live_rows(daemon, rng)
