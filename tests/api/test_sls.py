"""The `sls` method of `lqr`. Its bound is set against the worst plants that a search can find."""

import numpy as np
import pytest
import scipy.linalg as sl
from scipy.optimize import minimize_scalar
from support.control import LAPLACIAN, random_plant, spectral_radius
from support.daemon import SANITIZER

I3 = np.eye(3)
BENCHMARK = {"model": {"A": LAPLACIAN, "B": I3}, "Q": 1e-3, "R": 1}


def sls(daemon, **params):
    return daemon.run("lqr", method="sls", **params)


def loop_cost(plant, controller, weight, W):
    """The cost on plant = [A B], and its gradient by the plant."""
    n = len(plant)
    Ak, Bk, Ck, Dk = (np.array(controller[name]) for name in "ABCD")
    signals = np.block([[np.eye(n), np.zeros((n, len(Ak)))], [Dk, Ck]])
    loop = np.vstack([plant @ signals, np.hstack([Bk, Ak])])
    assert spectral_radius(loop) < 1
    X = sl.solve_discrete_lyapunov(loop, sl.block_diag(W, 0 * Ak))
    P = sl.solve_discrete_lyapunov(loop.T, signals.T @ weight @ signals)
    return np.trace(P[:n, :n] @ W), (P @ loop @ X)[:n] @ signals.T


def polar(matrix):
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def worst_cost(plant, controller, weight, W, furthest):
    """Climbs the cost over the set. `furthest` gives the error that goes furthest along a gradient."""
    cost, gradient = loop_cost(plant, controller, weight, W)
    for _ in range(4):
        found, gradient = loop_cost(plant + furthest(gradient), controller, weight, W)
        cost = max(cost, found)
    return cost


def in_balls(eps_A, eps_B):
    return lambda G: np.hstack([eps_A * polar(G[:, : len(G)]), eps_B * polar(G[:, len(G) :])])


def in_ellipsoid(left_root, right_root):
    return lambda G: left_root @ polar(left_root.T @ G @ right_root) @ right_root.T


def test_the_response_proves_the_bound_by_the_thesis_formula(daemon):
    result = sls(daemon, uncertainty={"eps_A": 0.05, "eps_B": 0.1}, fir_length=20, **BENCHMARK)
    X, U = (np.array(result["response"][name]) for name in "xu")
    assert len(X) == 20 and np.array_equal(X[0], I3)
    assert np.allclose(X[1:], LAPLACIAN @ X[:-1] + U[:-1], rtol=0, atol=1e-12)

    spectra = np.fft.rfft(0.05 * X, 4096, axis=0), np.fft.rfft(0.1 * U, 4096, axis=0)
    of_x, of_u = (spectrum.conj().swapaxes(1, 2) @ spectrum for spectrum in spectra)
    peak = minimize_scalar(lambda a: np.linalg.eigvalsh(of_x / a + of_u / (1 - a)).max(), bounds=(0, 1)).fun
    gamma = np.sqrt(peak) + np.linalg.norm(LAPLACIAN @ X[-1] + U[-1], 2)
    proved = (1e-3 * np.sum(X**2) + np.sum(U**2)) / (1 - gamma) ** 2
    assert proved <= result["certificate"]["cost_bound"] <= 1.005 * proved

    nominal, _ = loop_cost(np.hstack([LAPLACIAN, I3]), result["controller"], sl.block_diag(1e-3 * I3, I3), I3)
    assert result["cost"] == pytest.approx(nominal, rel=1e-8)


def test_a_scalar_plant_has_the_optimum_of_a_direct_search(daemon):
    """With one tap, u = -k w: the tail is |a - k|, and the best split adds the two radii."""
    a, eps_A, eps_B = 0.9, 0.2, 0.1
    k = np.linspace(0.3, 1.2, 90001)
    best = np.min((1 + 5 * k**2) / (1 - eps_A - eps_B * k - np.abs(a - k)) ** 2)
    result = sls(daemon, model={"A": a, "B": 1}, R=5, uncertainty={"eps_A": eps_A, "eps_B": eps_B}, fir_length=1)
    assert best * (1 - 1e-6) <= result["certificate"]["cost_bound"] <= best * 1.005


def test_a_set_at_the_edge_of_what_can_be_held_is_certified(daemon):
    """The deadbeat response has gamma = 0.17 + 2 * 0.4 and a nominal cost of 5, but only with an uneven split."""
    result = sls(daemon, model={"A": 2, "B": 1}, uncertainty={"eps_A": 0.17, "eps_B": 0.4}, fir_length=8)
    assert result["certificate"]["cost_bound"] == pytest.approx(5 / 0.03**2, rel=0.005)


def test_no_plant_in_the_set_costs_more_than_the_bound(daemon, rng):
    certified = 0
    cases = 8 if SANITIZER else 24
    for case in range(cases):
        n, p = rng.integers(2, 4), rng.integers(1, 3)
        A, B = random_plant(rng, n, p, rng.uniform(0.6, 1.2))
        noise = rng.standard_normal((n, n if case % 4 else 1))
        root = rng.standard_normal((n + p, n + p))
        W, weight, size = noise @ noise.T, root @ root.T + 0.1 * np.eye(n + p), 10 ** rng.uniform(-2.5, -1)
        if case % 3 == 0:
            uncertainty, furthest = {"eps_A": size, "eps_B": size / 2}, in_balls(size, size / 2)
        else:
            left = noise if case % 3 == 1 else rng.standard_normal((n, n))
            right = size / 3 * rng.standard_normal((n + p, n + p))
            uncertainty, furthest = {"left": left @ left.T, "right": right @ right.T}, in_ellipsoid(left, right)
        params = {"model": {"A": A, "B": B, "W": W}, "method": "sls", "uncertainty": uncertainty, "fir_length": 10}
        params |= {"Q": weight[:n, :n], "R": weight[n:, n:], "S": weight[:n, n:]}
        reply = daemon.call("POST", "/v1/run", {"type": "lqr", "params": params}).json
        if "result" not in reply:
            assert reply["code"] == "not_certifiable"
            continue
        certified += 1
        worst = worst_cost(np.hstack([A, B]), reply["result"]["controller"], weight, W, furthest)
        assert worst <= reply["result"]["certificate"]["cost_bound"]
    assert certified >= 0.7 * cases


def test_without_error_the_bound_is_the_optimal_cost(daemon, rng):
    A, B = random_plant(rng, 3, 2, 1.1)
    W = np.diag([1.0, 100, 0])
    result = sls(daemon, model={"A": A, "B": B, "W": W}, uncertainty={"eps_A": 0, "eps_B": 0})
    optimal = np.trace(sl.solve_discrete_are(A, B, I3, np.eye(2)) @ W)
    assert optimal <= result["certificate"]["cost_bound"] <= 1.02 * optimal


def test_the_units_of_the_state_do_not_matter(daemon, rng):
    A, B = random_plant(rng, 3, 1, 1.05)
    bounds = []
    for units in (np.ones(3), np.array([1e-3, 1, 1e4])):
        model = {"A": units[:, None] * A / units, "B": units[:, None] * B, "W": units**2}
        uncertainty = {"left": units**2, "right": 1e-4 / np.append(units, 1) ** 2}
        bounds.append(sls(daemon, model=model, Q=units**-2, uncertainty=uncertainty)["certificate"]["cost_bound"])
    assert bounds[0] == pytest.approx(bounds[1], rel=1e-4)


def test_the_chosen_length_is_where_doubling_stops_paying(daemon):
    request = BENCHMARK | {"uncertainty": {"eps_A": 0.01, "eps_B": 0.01}}
    chosen = sls(daemon, **request)
    length, bound = len(chosen["response"]["x"]), chosen["certificate"]["cost_bound"]
    shorter, longer = (sls(daemon, fir_length=L, **request)["certificate"] for L in (length // 2, 2 * length))
    assert 0.99 * bound <= longer["cost_bound"] and bound < 0.99 * shorter["cost_bound"]


@pytest.mark.parametrize("length", [None, 16])
def test_a_set_that_holds_a_plant_without_inputs_is_refused(daemon, length):
    uncertainty = {"eps_A": 0.01, "eps_B": 1}
    problem = daemon.refusal("lqr", method="sls", uncertainty=uncertainty, fir_length=length, **BENCHMARK)
    assert problem["code"] == "not_certifiable"
