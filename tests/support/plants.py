"""Simulated logs of linear plants, and independent arithmetic on the models fitted to them."""

import numpy as np
from scipy.signal import lfilter


def state_log(rng, A, B, excitation, gain=None, noise=1.0):
    """Rows [run, x, u] from rest, under u = excitation - gain x. `excitation` is runs x steps x inputs."""
    runs, steps, p = excitation.shape
    n = len(A)
    rows = np.full((runs, steps + 1, 1 + n + p), np.nan)
    rows[:, :, 0] = np.arange(runs)[:, None]
    shocks = noise * rng.standard_normal((steps, runs, n))
    x = np.zeros((runs, n))
    for t in range(steps):
        u = excitation[:, t] if gain is None else excitation[:, t] - x @ gain.T
        rows[:, t, 1 : 1 + n], rows[:, t, 1 + n :] = x, u
        x = x @ A.T + u @ B.T + shocks[t]
    rows[:, steps, 1 : 1 + n] = x
    return rows.reshape(-1, 1 + n + p)


def states_of(A, forcing):
    """x[t+1] = A x[t] + forcing[t] from rest, mode by mode, which is quick for a long series."""
    poles, modes = np.linalg.eig(A)
    driven = np.linalg.solve(modes, forcing.T)
    return (modes @ [lfilter([0, 1], [1, -pole], row) for pole, row in zip(poles, driven, strict=True)]).real.T


def stable_plant(rng, n, p, m, radius=0.9):
    A = rng.standard_normal((n, n))
    return radius * A / np.abs(np.linalg.eigvals(A)).max(), rng.standard_normal((n, p)), rng.standard_normal((m, n))


def names(letter, count):
    return [f"{letter}{i + 1}" for i in range(count)]


def matrices(model, letters):
    return [np.array(model[letter], float) for letter in letters]


def impulse_response(A, B, C, taps=25):
    return np.array([C @ np.linalg.matrix_power(A, k) @ B for k in range(taps)])


def relative_error(found, expected):
    return np.linalg.norm(np.subtract(found, expected)) / np.linalg.norm(expected)


def percent_fit(measured, predicted):
    return 100 * (
        1 - np.linalg.norm(measured - predicted, axis=0) / np.linalg.norm(measured - measured.mean(0), axis=0)
    )


def run_model(model, u, y=None):
    """An output model's free run from its initial state; with `y`, its predictions one step ahead."""
    A, B, C, D, L, c, d, x = matrices(model, ["A", "B", "C", "D", "L", "c", "d", "initial_state"])
    predicted = np.empty((len(u), len(C)))
    for t, now in enumerate(u):
        predicted[t] = C @ x + D @ now + d
        x = A @ x + B @ now + c + (0 if y is None else L @ (y[t] - predicted[t]))
    return predicted


def estimate(result):
    return np.hstack(matrices(result["model"], "AB"))


def set_distance(result, truth):
    """At most 1 for a plant in the set."""
    error = truth - estimate(result)
    left, right = matrices(result["uncertainty"], ["left", "right"])
    return np.linalg.eigvals(np.linalg.solve(left, error @ np.linalg.solve(right, error.T))).real.max()
