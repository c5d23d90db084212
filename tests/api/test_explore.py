import runpy

import numpy as np
import pytest
from support.daemon import ROOT, SANITIZER

SYSTEMS = runpy.run_path(ROOT / "examples/explore.py")["SYSTEMS"]
PENDULUM = SYSTEMS["pendulum"]()


def explore(daemon, system, **settings):
    return daemon.run("explore", **system | settings, keep_log=False)


def log_of(daemon, system, **settings):
    result = daemon.job("explore", **system | settings)["result"]
    return result, daemon.download(result["dataset"])


def test_only_planned_inputs_find_the_outer_region(daemon):
    system = SYSTEMS["outer_region"]()
    active = explore(daemon, system, steps=200)
    random = explore(daemon, system, steps=800, strategy="random", plan_length=None)
    assert np.allclose(active["model"]["coefficients"], system["coefficients"], rtol=0, atol=1e-8)
    assert active["unexcited"] == [] and active["plans"] > 0 and active["opportunities"] > 0
    assert random["error"] > 0.2 and random["uncertainty"] is None
    assert random["unexcited"] and all(">" in feature for feature in random["unexcited"])


@pytest.mark.parametrize("system", [SYSTEMS["piecewise"](seed=2), PENDULUM], ids=["piecewise", "pendulum"])
def test_a_quarter_of_the_samples_gives_the_error_of_random_inputs(daemon, system):
    active = explore(daemon, system, steps=250, trials=5 if SANITIZER else 15)
    random = explore(daemon, system, steps=1000, trials=15, strategy="random")
    assert active["curve"]["excitation"]["median"][-1] > random["curve"]["excitation"]["median"][-1]
    assert SANITIZER or active["error"] < random["error"]


def test_the_model_is_least_squares_on_the_log(daemon):
    result, log = log_of(daemon, PENDULUM, steps=400)
    states = np.column_stack([log["speed"], log["angle"]])
    features = np.column_stack([log["speed"], np.sin(log["angle"]), log["torque"]])[:-1]
    fitted = np.linalg.lstsq(features, np.diff(states, axis=0), rcond=None)[0].T
    error = fitted - PENDULUM["coefficients"]
    assert len(states) == 401 and np.abs(log["torque"][:-1]).max() <= 1
    assert np.allclose(result["model"]["coefficients"], fitted, rtol=0, atol=1e-10)
    assert result["error"] == pytest.approx(np.linalg.norm(error, 2))
    assert result["curve"]["excitation"]["median"][-1] == pytest.approx(np.linalg.eigvalsh(features.T @ features)[0])
    assert np.allclose(np.diag(result["model"]["W"]), 1e-5, rtol=0.25, atol=0)

    left, right = (np.array(result["uncertainty"][side]) for side in ("left", "right"))
    assert np.linalg.eigvals(np.linalg.solve(left, error @ np.linalg.solve(right, error.T))).real.max() < 1


def test_inputs_stay_in_the_ball(daemon):
    _, log = log_of(daemon, SYSTEMS["piecewise"](), steps=100)
    lengths = np.linalg.norm([log[name][:-1] for name in ("u1", "u2", "u3")], axis=0)
    assert lengths.max() <= 0.2 and np.median(lengths) > 0.19


def test_plans_keep_to_the_state_limits(daemon):
    limits = {"min": [-9, -0.2], "max": [9, 0.2]}
    free, bound = (log_of(daemon, PENDULUM, steps=400, **more)[1]["angle"] for more in ({}, {"state_limits": limits}))
    assert np.abs(bound).max() < 0.3 < np.abs(free).max()


def test_a_feature_that_cannot_be_excited_does_not_stall_the_others(daemon):
    system = PENDULUM | {"features": [*PENDULUM["features"], "torque > 5"]}
    system["coefficients"] = [[*row, 0] for row in PENDULUM["coefficients"]]
    result = explore(daemon, system, steps=300)
    assert result["unexcited"] == ["torque > 5"]
    assert result["error"] < 0.002


@pytest.mark.concurrent
def test_a_seed_gives_the_same_bits_on_any_number_of_workers(daemon, start_daemon):
    results = [explore(each, PENDULUM, steps=40, trials=4) for each in (daemon, start_daemon("--workers", 1))]
    assert results[0] == results[1]


def test_a_plant_that_overflows_is_an_error(daemon):
    system = {"states": 1, "inputs": 1, "features": ["x1", "u1"], "coefficients": [3, 1], "input_radius": 1}
    assert daemon.refusal("explore", **system)["code"] == "diverged"


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"input_limits": None}, "input_limits"),
        ({"input_limits": {"max": 1}}, "input_limits"),
        ({"input_radius": 1}, "input_limits"),
        ({"features": ["speed", "sin(angel)", "torque"]}, "features[1]"),
        ({"features": ["speed", "angle[-1]", "torque"]}, "features"),
        ({"features": ["speed", "torque"]}, "coefficients"),
        ({"inputs": ["speed"]}, "inputs"),
        ({"states": 1.5}, "states"),
        ({"strategy": "random", "beta": 1}, "beta"),
    ],
)
def test_refusals_name_the_field(daemon, change, field):
    assert daemon.refusal("explore", **PENDULUM | change)["field"] == f"params.{field}"
