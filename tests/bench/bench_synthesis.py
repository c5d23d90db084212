"""`sls` is timed against the same problem posed as one semidefinite program and solved by SCS, counting only the
solver's time, at the loosest of its tolerances that comes within 1% of the optimum. The H-infinity norm's engine time
is what it adds to an `evaluate` job; end to end is that whole job. The policy-gradient peers are NumPy and SciPy, with
rollouts in one batch. Plants are seeded and random, with a spectral radius of 1.05.
"""

import control
import cvxpy as cp
import numpy as np
import scipy.linalg as sl
import scipy.sparse as sp
from support.control import optimal_gain, random_plant
from support.daemon import encode, packed

from bench import Row, best_time, time_job

TITLE = "Robust synthesis, norms and policy gradients"


def lag_sums(n, length):
    """The matrix that sums each block diagonal of a flattened (n length) x (n length) matrix."""
    lag, block, i, j = np.meshgrid(*(np.arange(size) for size in (length, length, n, n)), indexing="ij")
    inside = lag + block < length
    rows, columns = (lag * n + i) * n + j, ((block + lag) * n + i) * n * length + block * n + j
    return sp.csr_array((np.ones(inside.sum()), (rows[inside], columns[inside])), (length * n * n, (length * n) ** 2))


def sls_program(A, B, eps, length):
    """With unit weights. The response is scaled by 1 / (1 - gamma), which spares the search over gamma. Its peak gain
    is bounded by Dumitrescu's Gram matrix."""
    n, p = B.shape
    response = cp.Variable((n + p, n * length))
    gram = cp.Variable((n * length, n * length), symmetric=True)
    scale, shares = cp.Variable(), cp.Variable(2)
    successors = np.hstack([A, B]) @ response
    budget = cp.diag(np.repeat(np.eye(2), [n, p], axis=0) @ shares)
    constraints = [
        response[:n] == cp.hstack([scale * np.eye(n), successors[:, :-n]]),
        lag_sums(n, length) @ cp.vec(gram, order="C") == cp.sum(shares) * np.eye(length * n, n).ravel(),
        cp.bmat([[budget, eps * response], [eps * response.T, gram]]) >> 0,
        cp.sum(shares) + cp.sigma_max(successors[:, -n:]) <= scale - 1,
    ]
    return cp.Problem(cp.Minimize(cp.norm(response, "fro")), constraints)


def time_sdp(program, bound):
    for tolerance in (1e-2, 1e-3, 1e-4, 1e-5):
        value = program.solve(cp.SCS, eps=tolerance, warm_start=False) ** 2
        if abs(value / bound - 1) < 0.01:
            return program.solver_stats.solve_time + program.solver_stats.setup_time, tolerance
    raise AssertionError(f"the program's optimum is {value}, and the daemon's bound is {bound}")


def time_sls(daemon, A, B, eps, length):
    params = {"model": {"A": A, "B": B}, "method": "sls", "fir_length": length}
    body = encode({"type": "lqr", "params": params | {"uncertainty": {"eps_A": eps, "eps_B": eps}}})
    return time_job(daemon, body, "/v1/run?matrices=base64")


def sls_rows(daemon, rng):
    for n, p, length, eps in ((3, 2, 32, 0.08), (6, 2, 24, 0.02)):
        A, B = random_plant(rng, n, p, 1.05)
        engine, end_to_end, reply = time_sls(daemon, A, B, eps, length)
        peer, tolerance = time_sdp(sls_program(A, B, eps, length), reply["result"]["certificate"]["cost_bound"])
        yield Row(f"`sls`, n = {n}, L = {length}", engine, end_to_end, f"SCS at {tolerance:g}", peer, target=20)
    A, B = random_plant(rng, 20, 10, 1.05)
    for length in (16, 32, 64):
        engine, end_to_end, reply = time_sls(daemon, A, B, 0.05, length)
        note = f"{reply['peak_bytes'] / 1e6:.0f} MB, most of it the reply"
        yield Row(f"`sls`, n = 20, p = 10, L = {length}", engine, end_to_end, note=note)


def norm_rows(daemon, rng):
    for n in (10, 30, 100):
        A, B = random_plant(rng, n, n // 5, 1.05)
        K = optimal_gain(A, B, np.eye(n), np.eye(n // 5))
        params = {"model": {"A": packed(A), "B": packed(B)}, "K": packed(K), "include": ["norms"]}
        engine, end_to_end, reply = time_job(daemon, encode({"type": "evaluate", "params": params}), repeats=20)
        engine -= time_job(daemon, encode({"type": "evaluate", "params": params | {"include": []}}), repeats=20)[0]
        loop = control.ss(A - B @ K, np.eye(n), np.vstack([np.eye(n), -K]), 0, dt=True)
        assert np.isclose(reply["result"]["h_infinity_norm"], control.linfnorm(loop, tol=1e-6)[0], rtol=1e-5)
        peer = best_time(lambda loop=loop: control.linfnorm(loop, tol=1e-6), 20)
        yield Row(f"H-infinity norm, n = {n}", engine, end_to_end, "python-control, Slycot", peer, target=2)


def natural_descent(A, B, K, iterations):
    for _ in range(iterations):
        loop = A - B @ K
        P = sl.solve_discrete_lyapunov(loop.T, np.eye(len(A)) + K.T @ K)
        K = K - (K - B.T @ P @ loop) / np.linalg.eigvalsh(np.eye(len(K)) + B.T @ P @ B)[-1]
    return K


def zeroth_order_descent(A, B, K, iterations, rng, pairs=32, horizon=100):
    for _ in range(iterations):
        directions = rng.standard_normal((pairs, *K.shape))
        directions /= np.linalg.norm(directions, axis=(1, 2), keepdims=True)
        gains = K + 0.01 * np.stack([directions, -directions])
        x, costs = np.zeros((2, pairs, len(A))), np.zeros((2, pairs))
        for noise in rng.standard_normal((horizon, pairs, len(A))):
            u = -np.einsum("srij,srj->sri", gains, x)
            costs += (x * x).sum(-1) + (u * u).sum(-1)
            x = x @ A.T + u @ B.T + noise
        gradient = np.tensordot(costs[0] - costs[1], directions, 1)
        K = K - 0.005 * gradient / np.linalg.norm(gradient)
    return K


def gradient_rows(daemon, rng):
    for n, p in ((3, 2), (30, 10)):
        A, B = random_plant(rng, n, p, 1.05)
        K = optimal_gain(A, B, np.eye(n), 100 * np.eye(p))
        for method in ("natural", "zeroth_order"):
            params = {"model": {"A": A, "B": B}, "K": K, "method": method, "iterations": 50}
            engine, end_to_end, reply = time_job(daemon, encode({"type": "policy_gradient", "params": params}))
            steps = reply["result"]["iterations"]
            descend, more = (natural_descent, ()) if method == "natural" else (zeroth_order_descent, (rng,))
            peer = best_time(lambda descend=descend, arguments=(A, B, K, steps, *more): descend(*arguments), 3)
            yield Row(f"`policy_gradient`, {method}, n = {n}, {steps} steps", engine, end_to_end, "NumPy", peer, 2)


def rows(daemon):
    rng = np.random.default_rng(6)
    yield from sls_rows(daemon, rng)
    yield from norm_rows(daemon, rng)
    yield from gradient_rows(daemon, rng)
