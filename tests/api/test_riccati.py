"""The riccati job, against closed forms and SciPy."""

import numpy as np
import pytest
import scipy.linalg as sl
from support.control import covariance, random_plant, spectral_radius
from support.daemon import packed, unpacked
from support.plants import matrices, relative_error


@pytest.mark.parametrize(("n", "p"), [(1, 1), (2, 3), (5, 1), (12, 3), (40, 8), (70, 2)])
def test_agrees_with_scipy(daemon, rng, n, p):
    A, B = random_plant(rng, n, p)
    joint = covariance(rng, n + p)
    Q, R, S = joint[:n, :n], joint[n:, n:], joint[:n, n:]
    result = daemon.run("riccati", A=A, B=B, Q=Q, R=R, S=S)
    P, K = matrices(result, "PK")
    assert relative_error(P, sl.solve_discrete_are(A, B, Q, R, s=S)) < 1e-9
    assert relative_error((R + B.T @ P @ B) @ K, B.T @ P @ A + S.T) < 1e-10
    assert result["residual"] < 1e-12
    assert spectral_radius(A - B @ K) < 1


@pytest.mark.parametrize(
    ("a", "b", "q", "r", "expected"),
    [
        (2, 1, 0, 1, 3),  # zero solves the equation too, but leaves the pole at 2
        (0.5, 1, 0, 1, 0),
        (3, 1, 5, 0, 5),
        (1, 1, 1, 1, (1 + 5**0.5) / 2),
        (1, 1e-9, 1, 1, 1e9 + 0.5),  # the closed loop's pole is 1e-9 from the circle
        (0.5, 0, 3, 1, 4),
    ],
)
def test_scalar_closed_forms(daemon, a, b, q, r, expected):
    assert daemon.run("riccati", A=a, B=b, Q=q, R=r)["P"] == [[pytest.approx(expected, rel=1e-10, abs=1e-300)]]


def test_units_do_not_matter(daemon, rng):
    A, B = random_plant(rng, 6, 2)
    units, input_units = 10.0 ** rng.uniform(-7, 7, 6), np.array([1e-5, 1e4])
    scaled = daemon.run(
        "riccati", A=A * units[:, None] / units, B=B * units[:, None] / input_units, Q=units**-2, R=input_units**-2
    )
    assert (
        relative_error(scaled["P"] * np.outer(units, units), sl.solve_discrete_are(A, B, np.eye(6), np.eye(2))) < 1e-10
    )


def test_indefinite_weights(daemon):
    A, B, R = np.array([[1.1, 0.2], [0, 0.7]]), np.eye(2), np.diag([1.0, -16])
    assert relative_error(daemon.run("riccati", A=A, B=B, R=R)["P"], sl.solve_discrete_are(A, B, np.eye(2), R)) < 1e-10
    assert daemon.refusal("riccati", A=0.5, B=1, Q=1, R=-1)["code"] == "numerical_failure"


@pytest.mark.parametrize("mode", [[[1.0]], [[-1.0]], [[0.6, 0.8], [-0.8, 0.6]], [[1.0, 1], [0, 1]]])
def test_hidden_modes_on_the_circle_are_named_in_any_coordinates(daemon, rng, mode):
    A = sl.block_diag(mode, 0.5, 1.2)
    n = len(A)
    others = np.vstack([np.zeros((len(mode), 2)), np.eye(2)])
    for basis in (np.eye(n), np.linalg.qr(rng.standard_normal((n, n)))[0]):
        turned, seen = basis @ A @ basis.T, basis @ others
        assert daemon.refusal("riccati", A=turned, B=seen)["code"] == "not_stabilizable"
        assert daemon.refusal("riccati", A=turned, B=np.eye(n), Q=seen @ seen.T)["code"] == "not_detectable"


def test_base64_both_ways(daemon, rng):
    A, B = random_plant(rng, 9, 2)
    reply = daemon.post("/v1/run?matrices=base64", {"type": "riccati", "params": {"A": packed(A), "B": packed(B)}})
    assert unpacked(reply["result"]["P"]).tolist() == daemon.run("riccati", A=A, B=B)["P"]


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"A": [[1, 2]], "B": [1]}, "A"),
        ({"A": [[1, 2], [3]], "B": [1, 1]}, "A"),
        ({"A": np.eye(2), "B": [1, 1, 1]}, "B"),
        ({"A": 1, "B": []}, "B"),
        ({"A": np.eye(2), "B": [1, 1], "Q": [[1, 1], [0, 1]]}, "Q"),
        ({"A": np.eye(2), "B": [1, 1], "S": np.eye(2)}, "S"),
        ({"A": packed([[np.inf]]), "B": 1}, "A"),
    ],
)
def test_bad_input_names_its_field(daemon, params, field):
    assert daemon.refusal("riccati", **params)["field"] == f"params.{field}"


def test_limits_and_overflow(daemon):
    assert daemon.refusal("riccati", status=413, A=packed(np.eye(1001)), B=[1] * 1001)["field"] == "params.A"
    assert daemon.refusal("riccati", A=np.full((9, 9), 1e308), B=[1e308] * 9)["code"] == "numerical_failure"


def test_a_closed_loop_far_from_normal(daemon):
    """A chain of integrators in turned coordinates: powers of A - B K grow enormously before they shrink."""
    A, B = np.eye(7) + 0.01 * np.eye(7, k=1), 0.01 * np.eye(7)[:, -1:]
    Q, turn = np.diag([1e10] + [0] * 6), sl.dft(7).real + sl.dft(7).imag
    turn /= 7**0.5
    plain = daemon.run("riccati", A=A, B=B, Q=Q)
    turned = daemon.run("riccati", A=turn @ A @ turn.T, B=turn @ B, Q=turn @ Q @ turn.T)
    assert relative_error(turned["K"] @ turn, np.array(plain["K"])) < 1e-4
    assert plain["error"] < 1e-10
