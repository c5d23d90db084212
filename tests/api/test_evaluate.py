"""The evaluate job: each figure is checked by doing to the loop what the figure says it can stand."""

import numpy as np
import pytest
import scipy.linalg as sl
import scipy.signal
from support.control import CART, close_loop, controller_of, covariance, random_plant, spectral_radius, static
from support.plants import matrices


@pytest.fixture
def lqg(daemon, rng):
    """A plant with outputs, feedthrough and correlated noise, and a controller that is not optimal for it."""
    A, B = random_plant(rng, 4, 2, radius=1.5)
    noise = covariance(rng, 7)
    model = {"A": A, "B": B, "C": rng.standard_normal((3, 4)), "D": 0.2 * rng.standard_normal((3, 2))}
    model |= {"W": noise[:4, :4], "V": noise[4:, 4:], "cross": noise[:4, 4:]}
    return model, daemon.run("lqr", model=model, R=0.2, estimator="current")["controller"]


def radius_with_inputs_scaled(model, controller, factors):
    scaled = {**model, "B": model["B"] * factors, "D": model["D"] * factors}
    Ak, Bk, Ck, Dk = matrices(controller, "ABCD")
    gain = np.linalg.solve(np.eye(len(Dk)) - Dk @ scaled["D"], np.hstack([Dk @ model["C"], Ck]))
    open_loop = np.block([[model["A"], np.zeros((len(model["A"]), len(Ak)))], [Bk @ model["C"], Ak]])
    return spectral_radius(open_loop + np.vstack([scaled["B"], Bk @ scaled["D"]]) @ gain)


def test_first_order_loop_in_closed_form(daemon):
    """x[t+1] = x + u under u = -x / 2 has its pole at 1 - g / 2 for a gain factor g."""
    result = daemon.run("evaluate", model={"A": 1, "B": 1}, K=0.5)
    crossover = 2 * np.arcsin(0.25)
    margins = result["margins"]
    assert (result["stable"], result["spectral_radius"], result["cost"]) == pytest.approx((True, 0.5, 1.25 / 0.75))
    assert result["optimal_cost"] == pytest.approx((1 + 5**0.5) / 2)
    assert (result["h2_norm"], result["h_infinity_norm"]) == pytest.approx(((1.25 / 0.75) ** 0.5, 2 * 1.25**0.5), 1e-5)
    assert (margins["gain_low"], margins["gain_high"], margins["gain_db"]) == pytest.approx((0, 4, 20 * np.log10(4)))
    assert margins["phase_degrees"] == pytest.approx(90 - np.degrees(crossover) / 2)
    assert margins["delay_steps"] == pytest.approx(np.radians(margins["phase_degrees"]) / crossover)
    assert margins["disk"] == pytest.approx(1.2, 1e-5)
    assert [result["tolerance"][key] for key in ("eps_A", "eps_B", "eps")] == pytest.approx([0.5, 1, 1 / 3], 0.01)


def test_cost_poles_and_norm_of_a_dynamic_controller(daemon, lqg):
    model, controller = lqg
    result = daemon.run("evaluate", model=model, controller=controller, Q=np.eye(4), R=1)
    loop = close_loop(model, matrices(controller, "ABCD"))
    assert result["cost"] == pytest.approx(loop.cost(np.eye(6)))
    assert result["spectral_radius"] == pytest.approx(spectral_radius(loop.A))
    assert len(result["poles"]["real"]) == len(loop.A)
    assert result["optimal_cost"] == pytest.approx(
        daemon.run("lqr", model=model, Q=np.eye(4), estimator="current")["cost"]
    )
    assert result["optimal_cost"] < result["cost"]
    z = np.exp(1j * np.linspace(0, np.pi, 3000))[:, None, None]
    response = (loop.shown @ np.linalg.inv(z * np.eye(8) - loop.A) @ loop.driven + loop.direct) @ sl.sqrtm(loop.noise)
    peak = np.linalg.norm(response, 2, axis=(1, 2)).max()
    assert peak <= result["h_infinity_norm"] <= 1.001 * peak


def test_margins_are_where_the_loop_goes_unstable(daemon, rng, lqg):
    model, controller = lqg
    margins = daemon.run("evaluate", model=model, controller=controller)["margins"]
    for chosen, entry in zip(np.eye(2), margins["inputs"], strict=True):
        edges = [entry["gain_high"], entry["gain_low"], entry["phase_degrees"]]
        changes = [lambda gain: gain, lambda gain: gain, lambda degrees: np.exp(1j * np.radians(degrees))]
        for edge, change, start in zip(edges, changes, (1, 1, 0), strict=True):
            path = np.linspace(start, edge or 0, 30)
            radii = [radius_with_inputs_scaled(model, controller, 1 + chosen * (change(at) - 1)) for at in path]
            assert max(radii[:-1]) < 1
            assert not edge or radii[-1] == pytest.approx(1)
    assert margins["phase_degrees"] == min(entry["phase_degrees"] or 180 for entry in margins["inputs"])
    assert 0 < margins["disk"] <= min(entry["disk"] for entry in margins["inputs"])
    for shift in 0.999 * margins["disk"] / 2 * np.exp(2j * np.pi * rng.random((100, 2))):
        assert radius_with_inputs_scaled(model, controller, (1 + shift) / (1 - shift)) < 1


def test_margin_at_a_narrow_resonance(daemon):
    turn = 0.9999 * np.array([[np.cos(1), np.sin(1)], [-np.sin(1), np.cos(1)]])
    A, B, K = sl.block_diag(0.5, turn), np.array([[1.0], [1], [0]]), np.array([[0.2, -2e-5, 0]])
    gain = daemon.run("evaluate", model={"A": A, "B": B}, K=K)["margins"]["gain_high"]
    first_unstable = next(g for g in np.arange(1, 9, 0.01) if spectral_radius(A - g * B @ K) >= 1)
    assert gain == pytest.approx(first_unstable, abs=0.01)


def test_step_responses_of_a_users_pi_controller(daemon):
    pi = {"A": 1, "B": 1, "C": -0.02, "D": -0.3}
    disturbance, setpoint = daemon.run("evaluate", model={"A": 0.9, "B": 1}, controller=pi)["step_responses"]
    closed = np.polyadd(np.polymul([1, -0.9], [1, -1]), [0.3, -0.28])
    for response, numerator in ((disturbance, [0, 1, -1]), (setpoint, [0, 0.3, -0.28])):
        steps = np.array(response["curve"]["step"], int)
        expected = scipy.signal.lfilter(numerator, closed, np.ones(steps[-1] + 1))
        assert response["curve"]["measurements"][0] == pytest.approx(expected[steps])
        assert response["peak"] == [pytest.approx(expected.max())]
        unsettled = np.abs(expected - response["final"][0]) > 0.02 * expected.max()
        assert response["settling_steps"] == np.flatnonzero(unsettled)[-1] + 1
    assert (disturbance["kind"], disturbance["at"], setpoint["kind"], setpoint["at"]) == (
        "disturbance",
        "u1",
        "setpoint",
        "x1",
    )
    assert (disturbance["final"][0], setpoint["final"][0]) == pytest.approx((0, 1))
    assert disturbance["curve"]["inputs"][0][-1] == pytest.approx(-1, abs=1e-3)


def test_a_slow_response_is_followed_to_its_end(daemon):
    curve = daemon.run("evaluate", model={"A": 1, "B": 1}, K=1e-5)["step_responses"][0]["curve"]
    assert len(curve["step"]) < 600
    assert curve["measurements"][0] == pytest.approx(1e5 * (1 - (1 - 1e-5) ** np.array(curve["step"])))
    assert curve["measurements"][0][-1] == pytest.approx(1e5, rel=1e-3)


def test_tolerance_is_the_edge_of_the_certificate(daemon, lqg):
    model, controller = lqg

    def judged(**uncertainty):
        return daemon.run(
            "evaluate", model=model, controller=controller, uncertainty=uncertainty, include=["tolerance"]
        )

    tolerance = judged(eps_A=1e-3, eps_B=1e-3)["tolerance"]
    assert tolerance["scale"] == pytest.approx(tolerance["eps"] / 1e-3, rel=0.01)
    for key, names in (("eps_A", ["eps_A"]), ("eps_B", ["eps_B"]), ("eps", ["eps_A", "eps_B"])):
        inside, outside = (judged(**dict.fromkeys(names, factor * tolerance[key])) for factor in (0.99, 1.02))
        assert inside["certificate"]["certified"]
        assert outside["certificate"]["reason"] == "set_too_large"
        assert outside["margins"] is None


def test_an_lqr_job_brings_its_operating_point(daemon):
    shared = {"model": {"A": 0.9, "B": 0.5, "c": 1}, "uncertainty": {"eps_A": 0.01, "eps_B": 0.01}}
    design = daemon.job("lqr", **shared, setpoint=30)
    result = daemon.run("evaluate", **shared, controller=design["id"])
    assert result["cost"] == pytest.approx(design["result"]["cost"])
    for part in ("fluctuation_bound", "offset_bound"):
        assert result["certificate"][part] == pytest.approx(design["result"]["certificate"][part], rel=0.02)


def test_an_operating_point_that_is_no_equilibrium_is_paid_for(daemon):
    point = {"x": [10], "u": [0]}
    result = daemon.run("evaluate", model={"A": 0.9, "B": 1}, K=0.4, operating_point=point, uncertainty={"eps_A": 0})
    assert result["certificate"]["offset_bound"] == pytest.approx((1 + 0.4**2) * 2**2, rel=1e-3)


def test_a_gain_reads_the_outputs_or_the_state(daemon):
    model = {"A": 0.9 * CART["A"], "B": CART["B"], "C": np.array([[1.0, 0]]), "V": np.eye(1)}
    on_outputs, on_state = (daemon.run("evaluate", model=model, K=K, Q=[1, 1]) for K in ([[1.0]], [[1.0, 2]]))
    assert on_outputs["cost"] == pytest.approx(close_loop(model, static(np.eye(1))).cost(np.eye(3)))
    measured = {"A": model["A"], "B": model["B"]}
    assert on_state["cost"] == pytest.approx(close_loop(measured, controller_of({"K": [[1.0, 2]]})).cost(np.eye(3)))


def test_an_unstable_loop_has_no_figures(daemon):
    result = daemon.run("evaluate", model=CART, K=[[0, 1]], uncertainty={"eps_A": 0})
    assert (result["stable"], result["spectral_radius"]) == (False, 1)
    assert result["cost"] is result["margins"] is result["h_infinity_norm"] is None
    assert (result["certificate"]["certified"], result["certificate"]["reason"]) == (False, "unstable")


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({}, "K"),
        ({"K": [[1, 2, 3]]}, "K"),
        ({"K": [[1, 2]], "controller": {"D": [[1, 2]]}}, "controller"),
        ({"controller": {"A": 1, "B": 1, "C": 1}}, "controller"),
        ({"controller": {"A": [[1, 2]], "B": 1, "C": 1}}, "controller.A"),
        ({"controller": {"A": 1, "B": [[1, 1]]}}, "controller.C"),
        ({"K": [[1, 2]], "operating_point": {"x": [1, 2]}}, "operating_point.u"),
    ],
)
def test_bad_input_names_its_field(daemon, params, field):
    assert daemon.refusal("evaluate", model=CART, **params)["field"] == f"params.{field}"


def test_a_loop_without_a_solution_is_refused(daemon):
    assert "ill-posed" in daemon.refusal("evaluate", model={"A": 0.5, "B": 1, "C": 1, "D": 1}, K=-1)["detail"]
