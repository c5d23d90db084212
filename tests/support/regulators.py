"""Gains and their costs by SciPy, to judge what the daemon learns."""

import numpy as np
import scipy.linalg as sl

# The benchmark of Dean, Mania, Matni, Recht and Tu: slightly unstable, with an input for each state.
LAPLACIAN = np.array([[1.01, 0.01, 0], [0.01, 1.01, 0.01], [0, 0.01, 1.01]])


def spectral_radius(matrix):
    return np.abs(np.linalg.eigvals(matrix)).max()


def optimal_gain(A, B, Q, R, S=None):
    P = sl.solve_discrete_are(A, B, Q, R, s=S)
    return np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A + (0 if S is None else S.T))


def gain_cost(A, B, K, Q, R, W):
    K = np.asarray(K)
    if spectral_radius(A - B @ K) >= 1:
        return np.inf
    return np.trace(sl.solve_discrete_lyapunov((A - B @ K).T, Q + K.T @ R @ K) @ W)


def random_pair(rng, states, inputs, radius):
    A = rng.standard_normal((states, states))
    return A * radius / spectral_radius(A), rng.standard_normal((states, inputs))
