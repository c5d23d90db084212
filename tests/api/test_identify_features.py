"""identify with features, and predict."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support.plants import matrices, names, percent_fit, run_model, states_of

PENDULUM = {"states": ["angle", "speed"], "inputs": ["motor torque"]}


@pytest.fixture(scope="module")
def pendulum(daemon):
    rng, x, rows = np.random.default_rng(5), np.zeros(2), []
    for u in 3 * rng.standard_normal(1500):
        rows.append([*x, u])
        x = x + [0.05 * x[1], -0.5 * np.sin(x[0]) - 0.1 * x[1] + 0.2 * u] + 1e-4 * rng.standard_normal(2)
    return daemon.upload(["angle", "speed", "motor torque"], rows), np.array(rows)


def test_formulas_are_least_squares_in_the_order_given(daemon, pendulum):
    dataset, rows = pendulum
    formulas = ["sin(Angle)", '"motor torque"', "speed", "angle - speed^2"]
    result = daemon.run("identify", dataset=dataset, **PENDULUM, features=formulas)
    angle, speed, torque = rows[:-1].T
    design = np.c_[np.sin(angle), torque, speed, angle - speed**2, np.ones(len(angle))]
    expected = np.linalg.lstsq(design, rows[1:, :2], rcond=None)[0].T
    assert np.c_[result["model"]["coefficients"], result["model"]["c"]] == pytest.approx(expected)
    assert "*(angle - speed^2)" in result["equations"][0]


def test_a_library_finds_the_equations_and_lqr_uses_their_linearisation(daemon, pendulum):
    library = {"polynomial": 2, "trigonometric": 1}
    job = daemon.job(
        "identify",
        dataset=pendulum[0],
        **PENDULUM,
        library=library,
        increment=True,
        linearize_at={"angle": np.pi, "speed": 0, "motor torque": 0},
    )
    model, linear = job["result"]["model"], job["result"]["linearized"]["model"]
    found = [{f: c for f, c in zip(model["features"], row, strict=True) if c} for row in model["coefficients"]]
    assert found[0] == pytest.approx({"speed": 0.05}, abs=1e-4)
    assert found[1] == pytest.approx({"speed": -0.1, "'motor torque'": 0.2, "sin(angle)": -0.5}, abs=1e-4)
    assert job["result"]["equations"][0].startswith("angle[t+1] = angle + 0.0")
    A, B, c = matrices(linear, "ABc")
    assert np.c_[A, B] == pytest.approx(np.array([[1, 0.05, 0], [0.5, 0.9, 0.2]]), abs=1e-4)
    assert A @ [np.pi, 0] + c == pytest.approx([np.pi, 0], abs=1e-4)
    design = daemon.run("lqr", model=job["id"])
    assert np.abs(np.linalg.eigvals(A - B @ design["K"])).max() < 1 and not design["certificate"]["certified"]
    assert design["operating_point"]["x"] == pytest.approx([np.pi, 0], abs=1e-2)


def test_lags_of_a_library_are_chosen_by_the_free_run(daemon, rng):
    u, y = rng.uniform(-1, 1, 1200), np.zeros(1200)
    for t in range(1, 1199):
        y[t + 1] = 1.1 * y[t] - 0.5 * y[t - 1] - 0.1 * y[t] ** 3 + 0.5 * u[t] * u[t - 1] + 1e-3 * rng.standard_normal()
    dataset = daemon.upload(["u", "y"], np.c_[u, y])
    job = daemon.job("identify", dataset=dataset, rows=[0, 600], inputs="u", outputs="y", library={"polynomial": 3})
    model = job["result"]["model"]
    assert job["result"]["lags"]["outputs"] == 2 and job["result"]["held_out"]["fit"][0] > 98
    kept = [feature for feature, value in zip(model["features"], model["coefficients"][0], strict=True) if value]
    assert kept == ["y", "y[-1]", "u*u[-1]", "y^3"]
    assert job["result"]["linearized"]["model"]["memory"] == {"outputs": 2, "inputs": 1}
    assert daemon.run("predict", model=job["id"], dataset=dataset, rows=[600, 1200], store=False)["fit"][0] > 98


def test_a_feedthrough_is_found_predicted_and_linearised(daemon, rng):
    u = rng.standard_normal((800, 1))
    y = lfilter([1], [1, -1.1, 0.4], 0.7 * u + 0.1 * u**2 + np.roll(u, 1) + 1e-3 * rng.standard_normal(u.shape), axis=0)
    dataset = daemon.upload(["u", "y"], np.c_[u, y])
    job = daemon.job(
        "identify", dataset=dataset, inputs="u", outputs="y", library={"polynomial": 2}, linearize_at={"u": 1}
    )
    assert job["result"]["lags"]["delay"] == -1 and "*u[1]^2" in job["result"]["equations"][0]
    assert daemon.run("predict", model=job["id"], dataset=dataset, store=False)["fit"][0] > 99.5
    linear = job["result"]["linearized"]["model"]
    steps = run_model(linear | {"initial_state": np.zeros(len(linear["A"]))}, np.ones((200, 1)))
    assert (linear["D"][0][0], steps[-1, 0]) == pytest.approx((0.9, 1.8 / 0.3), abs=0.01)
    assert job["result"]["linearized"]["steady_state_gain"][0][0] == pytest.approx(1.9 / 0.3, abs=0.01)
    assert daemon.run("lqr", model=job["id"])["spectral_radius"] < 1


def test_bad_features_are_named(daemon, pendulum):
    def detail(*formulas):
        return daemon.refusal("identify", dataset=pendulum[0], **PENDULUM, features=formulas)["detail"]

    assert "log(angle) is undefined" in detail("speed", "log(angle)")
    assert "2*speed is an exact linear function of speed" in detail("speed", "angle", "2*speed")


def predicted(daemon, **params):
    result = daemon.job("predict", **params)["result"]
    return result, daemon.download(result["dataset"])


@pytest.mark.parametrize("steps", [None, 1, 4])
def test_predictions_of_states_follow_the_model(daemon, rng, steps):
    A, B, c = np.array([[0.9, 0.2], [-0.1, 0.7]]), np.array([[0], [1.0]]), np.array([0.5, 0])
    u = rng.standard_normal((60, 1))
    x = states_of(A, u @ B.T + c + 0.1 * rng.standard_normal((60, 2))) + 1
    dataset = daemon.upload(["run", "x1", "x2", "u1"], np.c_[np.arange(60) // 30, x, u])
    result, table = predicted(
        daemon, model={"A": A, "B": B, "c": c}, dataset=dataset, trajectory="run", steps_ahead=steps
    )

    expected = np.full((60, 2), np.nan)
    for t in (t for t in range(60) if t % 30):
        first = max(t - (steps or 30), t // 30 * 30)
        expected[t] = x[first]
        for before in range(first, t):
            expected[t] = A @ expected[t] + B @ u[before] + c
    assert np.c_[table["x1_predicted"], table["x2_predicted"]] == pytest.approx(expected, nan_ok=True)
    scored = np.isfinite(expected[:, 0])
    assert result["rows"] == 58 and result["fit"] == pytest.approx(percent_fit(x[scored], expected[scored]))
    assert result["curve"]["measured"][1] == x[:, 1].tolist()


@pytest.mark.parametrize("method", ["arx", "cva"])
def test_predictions_of_outputs_match_the_model_on_another_log(daemon, rng, method):
    u, w = rng.standard_normal((2, 1000, 1))
    y = lfilter([0, 1, 0.4], [1, -1.2, 0.5], u, axis=0) + lfilter([0.2], [1, -1.2, 0.5], w, axis=0) + 9
    job = daemon.job("identify", dataset=daemon.upload(["u", "y"], np.c_[u, y]), inputs="u", outputs="y", method=method)
    other = {
        "dataset": daemon.upload(["out", "in"], np.c_[y, u]),
        "inputs": "in",
        "outputs": "out",
        "rows": [500, 1000],
    }
    for steps, measured in ((None, None), (1, y)):
        _, table = predicted(daemon, model=job["id"], **other, steps_ahead=steps)
        assert table["row"][0] == 500
        assert table["out_predicted"][100:] == pytest.approx(run_model(job["result"]["model"], u, measured)[600:, 0])


def test_an_inline_model_predicts_with_its_kalman_filter(daemon, rng):
    x = states_of(np.array([[0.95]]), rng.standard_normal((4000, 1)))
    dataset = daemon.upload(names("y", 1), x + 2 * rng.standard_normal(x.shape))
    model = {"A": [[0.95]], "C": [[1]], "W": 1, "V": 4}
    variance = np.roots([1, 4 - 1 - 4 * 0.95**2, -4]).max() + 4
    result = daemon.run("predict", model=model, dataset=dataset, steps_ahead=1, store=False)
    assert result["rms"][0] == pytest.approx(np.sqrt(variance), rel=0.04)


def test_divergence_is_reported_and_not_returned(daemon, rng):
    dataset = daemon.upload(["x1"], 1 + 0.1 * rng.random((3000, 1)))
    result, table = predicted(daemon, model={"A": [[1.5]]}, dataset=dataset)
    assert result["diverged"] and result["fit"] == [None] and result["diverged_at"] == 6
    assert np.isnan(table["x1_predicted"][6:]).all()
    assert daemon.refusal("predict", model={"A": np.eye(2)}, dataset=dataset)["field"] == "params.model"
    assert daemon.refusal("predict", model={"A": [[1]]}, dataset=dataset, rows=[0, 1])["field"] == "params.dataset"
