"""The `sampled` method as a Python user would write it, on stacked NumPy arrays."""

import numpy as np
import scipy.linalg as sl


def transposed(M):
    return M.swapaxes(-1, -2)


def stable(loops):
    return np.abs(np.linalg.eigvals(loops)).max(axis=1) < 1


def lyapunov_pair(loops, stage):
    """Every loop's cost-to-go and covariance, by squaring, or None if one is unstable."""
    P, X, power = stage, np.eye(len(stage)), loops
    while (size := np.einsum("dij,dij->d", power, power).max()) > 1e-6:
        if size > 1e30:
            return None
        P, X, power = P + transposed(power) @ P @ power, X + power @ X @ transposed(power), power @ power
    return P, X


def sampled_by_numpy(rng, A, B, Q, spread, draws=400, tests=1000):
    """The same algorithm and stopping rule as `sampled`, for R = W = I. Returns the gain and its stable fraction."""
    n, p = B.shape
    plants = np.hstack([A, B]) + spread * rng.standard_normal((draws + tests, n, n + p))
    As, Bs = plants[:draws, :, :n], plants[:draws, :, n:]
    K, kept = None, np.zeros(draws, bool)
    for decade in range(5):
        P = sl.solve_discrete_are(A, B, 10**decade * Q, np.eye(p))
        trial = np.linalg.solve(np.eye(p) + B.T @ P @ B, B.T @ P @ A)
        if (held := stable(As - Bs @ trial)).sum() > kept.sum():
            K, kept = trial, held
        if kept.all():
            break
    As, Bs = As[kept], Bs[kept]

    def mean_cost(K):
        pair = lyapunov_pair(As - Bs @ K, Q + K.T @ K)
        return (np.einsum("dii->", pair[0]), *pair) if pair else (np.inf, None, None)

    cost, P, X = mean_cost(K)
    before = np.inf
    while cost < before * (1 - 1e-3):
        BtP = transposed(Bs) @ P
        system = np.tensordot(np.eye(p) + BtP @ Bs, X, (0, 0)).transpose(0, 2, 1, 3).reshape(p * n, -1)
        step = np.linalg.solve(system, (BtP @ As @ X).sum(axis=0).ravel()).reshape(p, n) - K
        while (trial := mean_cost(K + step))[0] > cost:
            step /= 2
        before, K, (cost, P, X) = cost, K + step, trial
    return K, stable(plants[draws:, :, :n] - plants[draws:, :, n:] @ K).mean()
