"""Plants are seeded random matrices of spectral radius 1.05, with unit weights and mostly a third as many inputs as
states. Riccati answers are verified by their residual and their stability within the time shown; the peer is the faster
of Slycot and SciPy. `robust` is set against the thesis's semidefinite program in CVXPY with SCS at a tolerance of 1e-3,
counting the solver's time only. LQG is set against python-control's `dlqr` and `dlqe` on Slycot. `sampled` is set
against the same algorithm on stacked NumPy arrays; Flyball's time also covers an attempt at a certificate.
"""

import control
import numpy as np
import scipy.linalg as sl
import slycot
from support.control import random_plant
from support.daemon import encode, packed, unpacked
from support.plants import relative_error

from bench import Row, best_time, time_job
from bench.bench_synthesis import sls_program
from bench.numpy_sampled import sampled_by_numpy

TITLE = "Control"


def plant(n):
    return random_plant(np.random.default_rng(n), n, max(n // 3, 1))


def timed(daemon, kind, repeats=20, **params):
    body = encode({"type": kind, "params": params, "seed": 1})
    engine, end_to_end, reply = time_job(daemon, body, "/v1/run?matrices=base64", repeats, 1.0)
    return engine, end_to_end, reply["result"]


def riccati_rows(daemon, n):
    A, B = plant(n)
    Q, R = np.eye(n), np.eye(B.shape[1])
    peers = {
        "Slycot": lambda: slycot.sb02md(n, A, B @ B.T, Q, "D", sort="S")[0],
        "SciPy": lambda: sl.solve_discrete_are(A, B, Q, R),
    }
    peer, name = min((best_time(work, 20, 1.0), name) for name, work in peers.items())
    engine, end_to_end, result = timed(daemon, "riccati", A=packed(A), B=packed(B))
    assert relative_error(unpacked(result["P"]), peers["SciPy"]()) < 1e-8
    yield Row(f"Riccati, n = {n}", engine, end_to_end, name, peer, 3, note=f"residual {result['residual']:.0e}")
    if n >= 100:
        yield Row(f"Riccati through HTTP, n = {n}", engine, end_to_end, name, peer, 2, peer / end_to_end, "base64")


def robust(daemon, n, eps):
    A, B = plant(n)
    balls = {"eps_A": eps, "eps_B": eps}
    return timed(daemon, "lqr", model={"A": packed(A), "B": packed(B)}, method="robust", uncertainty=balls)


def robust_row(daemon, n, length):
    engine, end_to_end, result = robust(daemon, n, 0.02)
    program = sls_program(*plant(n), 0.02, length)
    bound, peer = program.solve("SCS", eps=1e-3) ** 2, program.solver_stats.solve_time
    note = f"bound {result['certificate']['cost_bound']:.4g} against {bound:.4g}"
    return Row(f"`robust`, n = {n}", engine, end_to_end, f"SCS, L = {length}", peer, 500, note=note)


def large_robust_row(daemon, n):
    engine, end_to_end, _ = robust(daemon, n, 0.02)
    A, B = plant(n)
    one = timed(daemon, "riccati", A=packed(A), B=packed(B))[0]
    return Row(f"`robust`, n = {n}", engine, end_to_end, "100 of our Riccati solves", 100 * one, 1)


def lqg_row(daemon, n):
    A, B = plant(n)
    C, states, few = np.random.default_rng(0).standard_normal(B.T.shape), np.eye(n), np.eye(B.shape[1])

    def by_python_control():
        K = control.dlqr(A, B, states, few, method="slycot")[0]
        return K, control.dlqe(A, states, C, states, few, method="slycot")[0]

    model = {"A": packed(A), "B": packed(B), "C": packed(C)}
    engine, end_to_end, result = timed(daemon, "lqr", model=model, Q=[1] * n)
    assert relative_error(unpacked(result["estimator"]["predictor_gain"]), by_python_control()[1]) < 1e-8
    return Row(f"LQG, n = {n}", engine, end_to_end, "python-control", best_time(by_python_control, 20, 1.0), 2)


def sampled_row(daemon, n, spread):
    A, B = plant(n)
    errors = {"left": 1, "right": spread**2, "radius": 1}
    engine, end_to_end, result = timed(
        daemon, "lqr", model={"A": A, "B": B}, Q=0.01, method="sampled", uncertainty=errors
    )
    peer = best_time(lambda: sampled_by_numpy(np.random.default_rng(1), A, B, 0.01 * np.eye(n), spread))
    note = f"400 draws; {result['certificate']['stable_fraction']:.1%} of 1,000 more are stable"
    return Row(f"`sampled`, n = {n}", engine, end_to_end, "NumPy", peer, 10, note=note)


def horizon_row(daemon, n, steps):
    A, B = plant(n)
    Q, R = np.eye(n), np.eye(B.shape[1])

    def by_numpy():
        P, gains = Q, []
        for _ in range(steps):
            gains.append(np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A))
            loop = A - B @ gains[-1]
            P = Q + gains[-1].T @ gains[-1] + loop.T @ P @ loop
        return gains[-1]

    engine, end_to_end, result = timed(daemon, "lqr", model={"A": A, "B": B}, horizon=steps)
    assert relative_error(unpacked(result["K"]), by_numpy()) < 1e-8
    return Row(f"Finite horizon, n = {n}, {steps:,} steps", engine, end_to_end, "NumPy", best_time(by_numpy), 2)


def margins_row(daemon, n):
    A, B = random_plant(np.random.default_rng(n), n, 1)
    K = control.dlqr(A, B, np.eye(n), 1)[0]

    def by_python_control():
        opened, closed = control.ss(A, B, K, 0, 1), control.ss(A - B @ K, B, -K, 0.5, 1)
        classical = control.stability_margins(control.frd(opened, np.linspace(1e-3, np.pi, 300)))
        return control.dlqr(A, B, np.eye(n), 1), closed.poles(), classical, 1 / control.linfnorm(closed, 1e-6)[0]

    engine, end_to_end, result = timed(daemon, "evaluate", model={"A": A, "B": B}, K=K, include=["margins"])
    assert abs(result["margins"]["disk"] / by_python_control()[-1] - 1) < 1e-4
    work = f"`evaluate`: optimum, poles and margins, n = {n}"
    return Row(work, engine, end_to_end, "python-control", best_time(by_python_control, 5, 1.0), 2)


def simulate_row(daemon, n, steps):
    A, B = random_plant(np.random.default_rng(n), n, 2, radius=0.9)
    system = control.ss(A, np.hstack([B, np.eye(n)]), np.eye(n), 0, True)
    rng = np.random.default_rng(1)
    peer = best_time(lambda: control.forced_response(system, inputs=rng.standard_normal((2 + n, steps))), 3, 1.0)
    body = encode({"type": "simulate", "params": {"model": {"A": A, "B": B}, "steps": steps}})
    engine, end_to_end, _ = time_job(daemon, body, "/v1/jobs?wait=60", 3)
    return Row(f"`simulate`, n = {n}, {steps:,} steps", engine, end_to_end, "python-control", peer, 2, note="stored")


def rows(daemon):
    for n in (10, 30, 100, 300):
        yield from riccati_rows(daemon, n)
    yield robust_row(daemon, 3, 32)
    yield robust_row(daemon, 6, 24)
    yield large_robust_row(daemon, 100)
    yield from (lqg_row(daemon, n) for n in (10, 30, 100))
    yield sampled_row(daemon, 3, 0.05)
    yield sampled_row(daemon, 10, 0.03)
    yield horizon_row(daemon, 3, 50)
    yield horizon_row(daemon, 20, 2000)
    yield from (margins_row(daemon, n) for n in (4, 30))
    yield simulate_row(daemon, 3, 1000)
    yield simulate_row(daemon, 20, 100_000)
