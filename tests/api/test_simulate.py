"""The simulate job."""

import numpy as np
import pytest
from support.control import CART, close_loop, controller_of, covariance, identify_states, random_plant
from support.plants import relative_error


def simulate(daemon, **params):
    """The run as {"trajectory": column, "x": rows, "u": rows, "y": rows}, with the job's result."""
    result = daemon.job("simulate", **params)["result"]
    table = daemon.download(result["dataset"])
    assert list(table) == result["columns"]
    groups = {letter: np.array([table[name] for name in table if name[0] == letter]).T for letter in "xuy"}
    return {"trajectory": table["trajectory"], **groups}, result


def test_noise_has_the_models_covariance(daemon, rng):
    A, B = random_plant(rng, 2, 2, radius=0.8)
    C, D, noise = rng.standard_normal((1, 2)), rng.standard_normal((1, 2)), covariance(rng, 3)
    model = {
        "A": A,
        "B": B,
        "c": [1, 2],
        "C": C,
        "D": D,
        "d": 5,
        "W": noise[:2, :2],
        "V": noise[2:, 2:],
        "cross": noise[:2, 2:],
    }
    run, _ = simulate(daemon, model=model, steps=20000, input_std=[1, 3])
    x, u, y = run["x"], run["u"], run["y"]
    residuals = np.hstack([x[1:] - x[:-1] @ A.T - u[:-1] @ B.T - [1, 2], (y - x @ C.T - u @ D.T - 5)[:-1]])
    assert relative_error(residuals.T @ residuals / 20000, noise) < 0.04
    assert u.std(axis=0) == pytest.approx([1, 3], rel=0.03)


def test_trajectories_restart_and_follow_the_seed(daemon):
    params = {"model": CART, "steps": 6, "initial_state": [1, 2]}
    run, result = simulate(daemon, **params, trajectories=3)
    assert result["rows"] == 21
    assert run["trajectory"].tolist() == [0] * 7 + [1] * 7 + [2] * 7
    assert run["x"][::7].tolist() == [[1, 2]] * 3
    assert len(set(run["x"][1::7, 0])) == 3
    assert result["curve"]["measurements"] == run["x"][:7].T.tolist()
    assert (simulate(daemon, **params)[0]["x"] == run["x"][:7]).all()
    assert (simulate(daemon, **params, seed=2)[0]["x"] != run["x"][:7]).any()


def test_excitation_limits_and_disturbance(daemon):
    params = {"excitation": [1, 5, -5], "input_limits": {"min": -2, "max": 3}, "disturbance": 0.5}
    run, result = simulate(daemon, model={"A": 1, "B": 1}, steps=3, noise=False, **params)
    assert run["u"].ravel().tolist() == [1, 3, -2, 0]
    assert run["x"].ravel().tolist() == [0, 1.5, 5, 3.5]
    assert result["saturated_share"] == 0.5


@pytest.mark.parametrize("estimator", ["current", "predictor"])
def test_closed_loop_pays_the_designed_cost(daemon, estimator):
    model = {"A": [[0.9, 0.5], [0, 0.6]], "B": [[0.0], [1]], "C": [[1.0, 0]], "D": [[0.4]], "V": [[0.5]], "c": [1, 0]}
    design = daemon.job("lqr", model=model, Q=[1, 1], setpoint=[20], estimator=estimator)
    run, _ = simulate(daemon, model=model, controller=design["id"], steps=30000)
    point = design["result"]["operating_point"]
    cost = np.mean(np.sum((run["x"] - point["x"]) ** 2, axis=1) + (run["u"][:, 0] - point["u"]) ** 2)
    assert cost == pytest.approx(close_loop(model, controller_of(design["result"])).cost(np.eye(3)), rel=0.05)
    assert run["y"].mean() == pytest.approx(20, abs=0.01)


def test_an_identified_plant_is_driven_as_it_was_logged(daemon, rng):
    fit = identify_states(
        daemon, rng, np.array([[0.8]]), np.eye(1), 2 * rng.standard_normal((1, 500, 1)), offset=[50, 9]
    )
    run, _ = simulate(daemon, model=fit["id"], steps=5000)
    assert (run["x"].mean(), run["u"].mean(), run["u"].std()) == pytest.approx((50, 9, 2), rel=0.1)


def test_a_plant_without_inputs(daemon):
    run, _ = simulate(daemon, model={"A": 0.5}, steps=2, initial_state=8, noise=False)
    assert run["x"].ravel().tolist() == [8, 4, 2]


def test_divergence_stores_nothing(daemon):
    before = daemon.get("/v1/datasets")
    assert daemon.refusal("simulate", model={"A": 10, "B": 1}, steps=1000)["code"] == "diverged"
    assert daemon.get("/v1/datasets") == before


@pytest.mark.parametrize(
    ("params", "status", "field"),
    [
        ({"steps": 10**8, "trajectories": 100}, 413, "steps"),
        ({"input_std": -1}, 422, "input_std"),
        ({"excitation": [1, 2]}, 422, "excitation"),
        ({"initial_state": [1, 2, 3]}, 422, "initial_state"),
        ({"model": {**CART, "C": [[1, 0]], "D": 1}, "K": 0.1, "input_limits": {"max": 1}}, 422, "input_limits"),
    ],
)
def test_bad_input_names_its_field(daemon, params, status, field):
    assert daemon.refusal("simulate", status, **{"model": CART, **params})["field"] == f"params.{field}"
