"""Closed-loop arithmetic on SciPy, to judge the daemon's controllers by."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg as sl

from support.plants import matrices, names, state_log

LAPLACIAN = np.array([[1.01, 0.01, 0], [0.01, 1.01, 0.01], [0, 0.01, 1.01]])
CART = {"A": np.array([[1, 0.1], [0, 1]]), "B": np.array([[0.005], [0.1]])}


def spectral_radius(M):
    return np.abs(np.linalg.eigvals(M)).max()


def random_plant(rng, n, p, radius=1.05):
    A = rng.standard_normal((n, n))
    return A * radius / spectral_radius(A), rng.standard_normal((n, p))


def covariance(rng, n):
    root = rng.standard_normal((n, n + 1))
    return root @ root.T / n


def edge(rng, rows, columns):
    """A random point on the edge of the unit ball of the spectral norm."""
    return sl.polar(rng.standard_normal((rows, columns)))[0]


def optimal_gain(A, B, Q, R, S=None):
    P = sl.solve_discrete_are(A, B, Q, R, s=S)
    return np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A + (0 if S is None else S.T))


def controller_of(result):
    """The four matrices of an lqr result, with no states for a static gain."""
    if "controller" in result:
        return matrices(result["controller"], "ABCD")
    return static(np.array(result["K"]))


def static(K):
    return np.zeros((0, 0)), np.zeros((0, K.shape[1])), np.zeros((len(K), 0)), -K


@dataclass
class Loop:
    """A closed loop: state[t+1] = A state + driven [w; v], and [x; u] = shown state + direct [w; v]."""

    A: np.ndarray
    driven: np.ndarray
    shown: np.ndarray
    direct: np.ndarray
    noise: np.ndarray

    def cost(self, weight):
        if spectral_radius(self.A) >= 1:
            return np.inf
        X = sl.solve_discrete_lyapunov(self.A, self.driven @ self.noise @ self.driven.T)
        return np.trace(weight @ (self.shown @ X @ self.shown.T + self.direct @ self.noise @ self.direct.T))

    def steady(self, force):
        """The [x; u] at which a constant force on the plant's state leaves the loop."""
        return self.shown @ np.linalg.solve(np.eye(len(self.A)) - self.A, self.driven[:, : len(force)] @ force)


def close_loop(model, controller):
    Ak, Bk, Ck, Dk = controller
    A, B = matrices(model, "AB")
    (n, p), order = B.shape, len(Ak)
    C = np.array(model.get("C", np.eye(n)))
    m = len(C)
    D, cross = np.array(model.get("D", np.zeros((m, p)))), np.array(model.get("cross", np.zeros((n, m))))
    W, V = np.array(model.get("W", np.eye(n))), np.array(model.get("V", np.zeros((m, m))))
    # Each signal as a function of [x; s; w; v].
    x, s, w, v = np.split(np.eye(2 * n + order + m), np.cumsum([n, order, n]))
    u = np.linalg.solve(np.eye(p) - Dk @ D, Ck @ s + Dk @ (C @ x + v))
    after = np.vstack([A @ x + B @ u + w, Ak @ s + Bk @ (C @ x + D @ u + v)])
    parts = [*np.hsplit(after, [n + order]), *np.hsplit(np.vstack([x, u]), [n + order])]
    return Loop(*parts, np.block([[W, cross], [cross.T, V]]))


def identify_states(daemon, rng, A, B, excitation, noise=1.0, offset=0.0, **params):
    """A stored identify job on a fresh log, whose columns [x; u] are shifted by `offset`."""
    n, p = B.shape
    rows = state_log(rng, A, B, excitation, noise=noise)
    rows[:, 1:] += offset
    states, inputs = names("x", n), names("u", p)
    dataset = daemon.upload(["run", *states, *inputs], rows)
    return daemon.job("identify", dataset=dataset, states=states, inputs=inputs, trajectory="run", **params)


def gain_cost(A, B, K, Q, R, W):
    """The average cost of u = -K x."""
    return close_loop({"A": A, "B": B, "W": W}, static(np.asarray(K))).cost(sl.block_diag(Q, R))
