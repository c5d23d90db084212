"""The controllers that lqr designs: gains, filters, horizons, set points and limits."""

import numpy as np
import pytest
import scipy.linalg as sl
import scipy.signal
from support.control import (
    CART,
    LAPLACIAN,
    close_loop,
    controller_of,
    covariance,
    identify_states,
    optimal_gain,
    random_plant,
    spectral_radius,
)
from support.plants import matrices, relative_error, stable_plant, states_of

HEATER = {"A": 0.95, "B": 0.03, "c": 1.2, "W": 0.01}  # holds 60 degrees at u = 60
PERCENT = {"min": 0, "max": 100}


def test_gain_cost_and_poles(daemon, rng):
    A, B = random_plant(rng, 5, 2)
    joint, W = covariance(rng, 7), covariance(rng, 5)
    Q, R, S = joint[:5, :5], joint[5:, 5:], joint[:5, 5:]
    result = daemon.run("lqr", model={"A": A, "B": B, "W": W}, Q=Q, R=R, S=S)
    K = optimal_gain(A, B, Q, R, S)
    assert (result["method"], result["law"]) == ("ce", "u = -K x")
    assert relative_error(result["K"], K) < 1e-10
    assert result["cost"] == pytest.approx(np.trace(sl.solve_discrete_are(A, B, Q, R, s=S) @ W))
    assert result["spectral_radius"] == pytest.approx(spectral_radius(A - B @ K))
    assert sorted(result["poles"]["real"]) == pytest.approx(sorted(np.linalg.eigvals(A - B @ K).real))
    assert (result["certificate"]["certified"], result["certificate"]["reason"]) == (False, "no_uncertainty")


def test_stiff_continuous_model_is_held_over_dt(daemon):
    A, B, c = np.array([[-1e6, 0, 0], [1e6, -0.01, 0], [0, 1, 0]]), np.array([[1e6], [0], [0]]), np.array([0, 2.0, 0])
    result = daemon.run("lqr", model={"A": A, "B": B, "c": c, "continuous": True, "dt": 0.1})
    held = scipy.signal.cont2discrete((A, B, np.eye(3), 0), 0.1)
    assert relative_error(result["K"], optimal_gain(*held[:2], np.eye(3), np.eye(1))) < 1e-8
    assert result["dt"] == 0.1
    point = result["operating_point"]
    assert A @ point["x"] + B @ point["u"] + c == pytest.approx(0, abs=1e-8)


def test_finite_horizon_beats_every_other_input(daemon, rng):
    """From a known state, the gains give the minimiser of one least-squares problem over all the inputs."""
    (A, B), steps, terminal, start = random_plant(rng, 3, 2), 6, covariance(rng, 3), rng.standard_normal(3)
    result = daemon.run("lqr", model={"A": A, "B": B}, Q=2, R=3, horizon=steps, terminal_weight=terminal)
    reach = np.hstack([start[:, None], np.zeros((3, 2 * steps))])
    total = np.diag([0] + [3.0] * 2 * steps)
    for t in range(steps):
        total += 2 * reach.T @ reach
        reach = A @ reach + B @ np.eye(2, 1 + 2 * steps, 1 + 2 * t)
    total += reach.T @ terminal @ reach
    best = np.r_[1, -np.linalg.solve(total[1:, 1:], total[1:, 0])]
    x = start
    for t, K in enumerate(result["gains"]):
        assert -(K @ x) == pytest.approx(best[1 + 2 * t : 3 + 2 * t])
        x = (A - B @ K) @ x
    assert start @ result["P"] @ start == pytest.approx(best @ total @ best)
    assert result["certificate"]["reason"] == "finite_horizon"


def test_long_horizon_tends_to_the_steady_design(daemon):
    steady, finite = (daemon.run("lqr", model=CART, **extra) for extra in ({}, {"horizon": 5000}))
    assert relative_error(finite["K"], np.array(steady["K"])) < 1e-12
    assert finite["cost"] == pytest.approx(steady["cost"], rel=0.01)


@pytest.mark.parametrize("estimator", ["current", "predictor"])
@pytest.mark.parametrize("feedthrough", [0, 0.5])
def test_lqg_cannot_be_improved(daemon, rng, estimator, feedthrough):
    A, B = random_plant(rng, 4, 2)
    noise, joint = covariance(rng, 7), covariance(rng, 6)
    C, D = rng.standard_normal((3, 4)), feedthrough * rng.standard_normal((3, 2))
    W, V, cross = noise[:4, :4], noise[4:, 4:], noise[:4, 4:]
    model = {"A": A, "B": B, "C": C, "D": D, "W": W, "V": V, "cross": cross}
    result = daemon.run("lqr", model=model, Q=joint[:4, :4], R=joint[4:, 4:], S=joint[:4, 4:], estimator=estimator)
    controller = controller_of(result)
    loop = close_loop(model, controller)
    assert result["cost"] == pytest.approx(loop.cost(joint))
    assert result["spectral_radius"] == pytest.approx(spectral_radius(loop.A))
    assert controller[3].any() == (estimator == "current")
    for _ in range(20):
        nudged = [M + 1e-4 * rng.standard_normal(M.shape) * M.any() for M in controller]
        assert close_loop(model, nudged).cost(joint) > result["cost"]

    error = sl.solve_discrete_are(A.T, C.T, W, V, s=cross)
    inverse = np.linalg.inv(C @ error @ C.T + V)
    assert relative_error(result["estimator"]["filter_gain"], error @ C.T @ inverse) < 1e-9
    assert relative_error(result["estimator"]["predictor_gain"], (A @ error @ C.T + cross) @ inverse) < 1e-9


def test_q_weighs_the_outputs_and_feedthrough_delays_the_estimate(daemon):
    model = {**CART, "C": [[2.0, 0]], "D": [[0.3]], "V": [[1.0]]}
    result = daemon.run("lqr", model=model, Q=5, R=1)
    readout = np.array([[2.0, 0, 0.3]])
    weight = 5 * readout.T @ readout + np.diag([0, 0, 1])
    assert result["estimator"]["form"] == "predictor"
    assert result["cost"] == pytest.approx(close_loop(model, controller_of(result)).cost(weight))


def test_innovation_form_recovers_its_own_gain(daemon):
    L = [[0.5], [0.4]]
    result = daemon.run("lqr", model={**CART, "C": [[1, 0]], "L": L, "V": 0.3})
    assert relative_error(result["estimator"]["predictor_gain"], np.array(L)) < 1e-9


def output_log(daemon, rng, noise):
    A, B, C = stable_plant(rng, 3, 1, 1, radius=0.8)[:3]
    u = rng.standard_normal((3000, 1))
    y = states_of(A, u @ B.T + noise * rng.standard_normal((3000, 3)))[:3000] @ C.T
    y += noise * rng.standard_normal(y.shape)
    return {"A": A, "B": B, "C": C}, daemon.upload(["valve", "level"], np.c_[u + 30, y + 7])


@pytest.mark.parametrize("method", ["auto", "arx", "n4sid"])
def test_identified_output_models_hold_the_true_plant(daemon, rng, method):
    truth, dataset = output_log(daemon, rng, 0.1)
    fit = daemon.job("identify", dataset=dataset, inputs=["valve"], outputs=["level"], method=method)
    result = daemon.run("lqr", model=fit["id"], setpoint={"Level": 7.5})
    assert result["certificate"]["certified"] == (method != "n4sid")
    assert result["integral"]["measurements"] == result["measurements"] == ["level"]
    loop = close_loop(truth, controller_of(result))
    assert spectral_radius(loop.A) < 1
    assert truth["C"] @ loop.steady(np.ones(3))[:3] == pytest.approx(0, abs=1e-8)
    if method == "n4sid":
        assert result["certificate"]["reason"] == "no_uncertainty"
        assert daemon.refusal("lqr", model=fit["id"], method="robust")["code"] == "not_certifiable"


def test_default_calls_fall_back_to_an_uncertified_controller(daemon, rng):
    u = rng.standard_normal((1500, 1))
    y = scipy.signal.lfilter([0, 1], [1, -0.8], u[:, 0]) + np.sin(0.3 * np.arange(1500)) ** 3 * (
        np.arange(1500) % 37 < 9
    )
    fit = daemon.job("identify", dataset=daemon.upload(["u", "y"], np.c_[u, y]), inputs=["u"], outputs=["y"])
    result = daemon.run("lqr", model=fit["id"])
    assert not result["certificate"]["certified"]
    assert result["certificate"]["detail"]
    assert spectral_radius(close_loop(fit["result"]["model"], controller_of(result)).A) < 1


def test_a_fragile_uncertified_loop_comes_with_a_warning(daemon, rng):
    fit = identify_states(daemon, rng, np.array([[15.0]]), np.eye(1), rng.standard_normal((50, 2, 1)))
    result = daemon.run("lqr", model=fit["id"], method="ce")
    assert not result["certificate"]["certified"]
    assert "fragile" in result["warnings"][-1]


# Set points


def test_heater_log_to_sixty_degrees(daemon, rng):
    excitation = 5 * rng.standard_normal((1, 600, 1))
    fit = identify_states(daemon, rng, np.array([[0.95]]), np.array([[0.03]]), excitation, 0.1, [42, 30])
    name = fit["result"]["model"]["states"][0]
    design = daemon.job("lqr", model=fit["id"], setpoint={name: 60}, input_limits=PERCENT)
    result = design["result"]
    assert design["params"]["integral"] is True
    assert result["certificate"]["certified"]
    assert result["extrapolates"]
    assert name in result["warnings"][0]
    assert not daemon.run("lqr", model=fit["id"], setpoint={name: 42.3})["extrapolates"]

    def warm_up(**params):
        run = daemon.job("simulate", model=HEATER, steps=600, initial_state=24, noise=False, disturbance=-8, **params)
        return daemon.download(run["result"]["dataset"])

    run = warm_up(controller=design["id"])
    assert (run["x1"][-1], run["u1"][-1], run["u1"].max()) == pytest.approx((60, 68, 100))
    assert run["x1"].max() < 60.5
    without_antiwindup = {letter: result["controller"][letter] for letter in "ABCD"}
    assert (
        warm_up(controller=without_antiwindup, operating_point=result["operating_point"], input_limits=PERCENT)[
            "x1"
        ].max()
        > 65
    )


@pytest.mark.parametrize("method", ["ce", "robust", "sampled", "sls"])
def test_integral_action_leaves_no_steady_error(daemon, rng, method):
    A, B = random_plant(rng, 3, 2, radius=0.9)
    model = {"A": A, "B": B, "c": rng.standard_normal(3)}
    balls = {"eps_A": 0.003, "eps_B": 0.003}
    result = daemon.run("lqr", model=model, setpoint=[2, None, -1], uncertainty=balls, method=method)
    x, u = matrices(result["operating_point"], "xu")
    assert A @ x + B @ u + model["c"] == pytest.approx(x)
    assert x[[0, 2]].tolist() == [2, -1]
    loop = close_loop({"A": A + 0.002, "B": 1.01 * B}, controller_of(result))
    assert loop.steady(rng.standard_normal(3))[[0, 2]] == pytest.approx(0, abs=1e-8)
    assert result["cost"] == pytest.approx(close_loop(model, controller_of(result)).cost(np.eye(5)))


def test_integral_time_sets_the_slowest_pole(daemon):
    result = daemon.run("lqr", model={"A": 0.5, "B": 3}, setpoint=1, integral_time=200)
    assert 1 / (1 - result["spectral_radius"]) == pytest.approx(200, rel=0.02)


def test_only_independent_set_points_get_an_integrator(daemon):
    result = daemon.run("lqr", model=CART, setpoint=[3, 0])
    assert result["integral"]["measurements"] == ["x1"]
    assert result["operating_point"]["u"] == [pytest.approx(0)]


@pytest.mark.parametrize(
    "params",
    [
        {"model": CART, "setpoint": [3, 1]},
        {"model": CART, "setpoint": [None, 0]},
        {"model": HEATER, "setpoint": 150, "input_limits": PERCENT},
        {"model": HEATER, "setpoint": 10, "input_limits": {"min": 0}},
        {"model": {"A": 0.5, "B": [[1, 1]]}, "setpoint": 10, "input_limits": {"max": [1, 3.9]}},
    ],
)
def test_set_points_that_cannot_be_held(daemon, params):
    assert daemon.refusal("lqr", **params)["code"] == "setpoint_unreachable"


def test_spare_inputs_take_over_from_one_at_its_limit(daemon):
    limits = {"min": 0, "max": [1, None]}
    u = daemon.run("lqr", model={"A": 0.5, "B": [[1, 1]]}, setpoint=10, input_limits=limits)["operating_point"]["u"]
    assert u == pytest.approx([0.95, 4.05])


def test_saturation_ranges_are_true(daemon):
    result = daemon.run("lqr", model={**CART, "W": 0.01}, input_limits={"min": -1, "max": 2}, R=0.3)
    K, saturation = np.array(result["K"]), result["saturation"]
    assert np.abs(K[0]) * saturation["state_range"] == pytest.approx(1)
    for x in np.diag(saturation["safe_range"]):
        inputs = [K @ np.linalg.matrix_power(CART["A"] - CART["B"] @ K, t) @ x for t in range(100)]
        assert 0.4 < np.abs(inputs).max() <= 1
    run = daemon.job("simulate", model={**CART, "W": 0.01}, K=K, steps=40000)["result"]
    u = daemon.download(run["dataset"])["u1"]
    assert saturation["input_std"] == [pytest.approx(u.std(), rel=0.05)]
    assert saturation["share"] == [pytest.approx(np.mean((u < -1) | (u > 2)), rel=0.3)]
    assert "past a limit" in result["warnings"][0]


def test_a_pasted_fit_gives_the_same_gain(daemon, rng):
    fit = identify_states(daemon, rng, LAPLACIAN, np.eye(3), rng.standard_normal((60, 6, 3)))
    stored = daemon.run("lqr", model=fit["id"], Q=1, R=1)
    pasted = daemon.run("lqr", model=fit["result"]["model"], uncertainty=fit["result"]["uncertainty"])
    assert pasted["K"] == stored["K"]


LAGGED = {"A": [[0.5, 0.2], [1, 0]], "B": [1, 0], "C": [[1, 0]], "memory": {"outputs": 2, "inputs": 0}}


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"Q": np.eye(3)}, "Q"),
        ({"Q": [1, -1]}, "Q"),
        ({"R": -1}, "R"),
        ({"S": [2, 2]}, "S"),
        ({"model": {"A": 1}}, "model"),
        ({"model": {**CART, "V": 1}}, "model.V"),
        ({"model": {**CART, "W": [1, -1]}}, "model.W"),
        ({"model": {**CART, "continuous": True}}, "model.dt"),
        ({"model": {**CART, "states": ["a"]}}, "model.states"),
        ({"model": {**CART, "C": [[1, 0]], "cross": [5, 5]}}, "model.cross"),
        ({"model": {**LAGGED, "A": [[0.5, 0.2], [1, 0.1]]}}, "model.memory"),
        ({"model": LAGGED, "uncertainty": {"left": 1, "right": 0.01}}, "uncertainty.left"),
        ({"uncertainty": {}}, "uncertainty.eps_A"),
        ({"uncertainty": {"eps_A": -1}}, "uncertainty.eps_A"),
        ({"uncertainty": {"left": 1}}, "uncertainty.right"),
        ({"setpoint": {"speed": 1}}, "setpoint"),
        ({"setpoint": [1]}, "setpoint"),
        ({"setpoint": [None, None]}, "setpoint"),
        ({"input_limits": {"min": 1, "max": 0}}, "input_limits.min"),
        ({"fir_length": 8}, "fir_length"),
        ({"method": "ce", "draws": 100}, "draws"),
        ({"integral_time": 8}, "integral_time"),
        ({"terminal_weight": 1}, "terminal_weight"),
        ({"estimator": "current"}, "estimator"),
        ({"horizon": 5, "method": "robust"}, "horizon"),
        ({"horizon": 5, "integral": True}, "integral"),
    ],
)
def test_bad_input_names_its_field(daemon, params, field):
    assert daemon.refusal("lqr", **{"model": CART, **params})["field"] == f"params.{field}"


@pytest.mark.parametrize(
    ("params", "code"),
    [
        ({"model": {"A": 2, "B": 0}, "uncertainty": {"eps_A": 0.1}}, "not_stabilizable"),
        ({"model": {"A": 1, "B": 0, "c": 1}}, "not_stabilizable"),
        ({"model": CART, "Q": [0, 1]}, "not_detectable"),
        ({"model": {**CART, "C": [[0, 1]]}, "Q": [1, 1]}, "not_detectable"),
        ({"model": CART, "method": "robust"}, "not_certifiable"),
        ({"model": CART, "method": "sampled"}, "not_certifiable"),
        ({"model": {"A": 1e300, "B": 1, "continuous": True, "dt": 1e300}}, "numerical_failure"),
        ({"model": {"A": 1e10, "B": 0}, "horizon": 100}, "numerical_failure"),
    ],
)
def test_unsolvable_requests_name_their_cause(daemon, params, code):
    assert daemon.refusal("lqr", **params)["code"] == code


def test_no_safe_range_is_claimed_for_a_state_that_costs_nothing(daemon):
    model = {"A": [[0.5, 1], [0, 0.5]], "B": [1, 0]}
    saturation = daemon.run("lqr", model=model, Q=[1, 0], R=0, input_limits={"max": 1})["saturation"]
    assert (saturation["state_range"], saturation["safe_range"]) == (pytest.approx([2, 1]), None)


@pytest.mark.parametrize("outputs", [False, True])
def test_an_inline_models_units_change_neither_its_operating_point_nor_its_bound(daemon, outputs):
    def design(x):
        A = np.array([[0.9, 0.1], [0.1, 0.8]]) * np.outer(x, 1 / x)
        model = {"A": A, "B": [0, x[1]], "W": x**2} | ({"C": [[1 / x[0], 0]]} if outputs else {})
        plant = {"model": model, "Q": x**-2, "uncertainty": {"left": x**2, "right": [*(1e-4 / x**2), 1e-4]}}
        job = daemon.job("lqr", **plant, setpoint=[10] if outputs else [10 * x[0], None])
        point = job["result"]["operating_point"]
        assert [*(point["x"] / x), *point["u"]] == pytest.approx([10, 10, 1])
        return daemon.run("evaluate", **plant, controller=job["id"], include=[])["certificate"]["cost_bound"]

    assert design(np.array([1e-6, 1e6])) == pytest.approx(design(np.ones(2)), rel=0.01)
