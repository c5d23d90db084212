"""Live learners, on plants that exist only in this process."""

import numpy as np
import pytest
from support.control import gain_cost, optimal_gain, spectral_radius
from support.daemon import SANITIZER

I2, I1 = np.eye(2), np.eye(1)
STABLE = np.array([[0.8, 0.3], [0, 0.7]]), np.array([[0.0], [1]])
PENDULUM = {
    "states": ["speed", "angle"],
    "inputs": ["torque"],
    "features": ["speed", "sin(angle)", "torque"],
    "increment": True,
    "input_limits": {"min": -1, "max": 1},
}
SCALAR = {"states": 1, "inputs": 1, "features": ["x1", "u1"], "input_radius": 1}
SWING = np.array([[-0.05, -0.49, 0.05], [0.05, 0, 0]])


class Rig:
    """A plant, and the learner that runs it."""

    def __init__(self, daemon, move, state, kind="adaptive", seed=1, **params):
        self.daemon, self.move, self.x, self.t = daemon, move, np.array(state, float), 0
        self.path = "/v1/learners/" + daemon.post("/v1/learners", {"type": kind, "params": params, "seed": seed})["id"]
        self.log = []

    def read(self):
        return self.daemon.get(self.path)

    def send(self, call, **body):
        return self.daemon.call("POST", f"{self.path}/{call}", body)

    def apply(self, u):
        self.log.append((self.x, np.array(u)))
        self.x, self.t = self.move(self.x, np.array(u)), self.t + 1

    def step(self, count, actuator=None):
        for _ in range(count):
            applied = self.log[-1][1] if actuator and self.log else None
            advised = self.send("step", t=self.t, state=self.x, applied=applied).json["input"]
            self.apply(actuator(advised) if actuator else advised)

    def run_locally(self, rng, batches, rows):
        law = self.read()
        for _ in range(batches):
            point, K = law["operating_point"], np.array(law["K"])
            for dither in rng.standard_normal((rows, len(K))) * law["dither_std"]:
                self.apply(point["u"] - K @ (self.x - point["x"]) + dither)
            states, inputs = zip(*self.log[-rows:], strict=True)
            law = self.send("batch", t=self.t - rows, states=states, inputs=inputs).json


def linear(rng, A, B, c=0, noise=1):
    return lambda x, u: A @ x + B @ u + c + noise * rng.standard_normal(len(x))


def swinging(rng):
    return lambda x, u: x + SWING @ [x[0], np.sin(x[1]), u[0]] + 1e-3 * rng.standard_normal(2)


def test_an_unstable_plant_is_stabilised_then_improved_across_a_crash(start_daemon, rng):
    A, B = np.array([[1.15, 0.5], [0, 0.9]]), np.array([[0.0], [1]])
    daemon = start_daemon()
    rig = Rig(daemon, linear(rng, A, B, noise=0.3), [0, 0], states=2, inputs=1)
    rig.step(100)
    early = rig.read()
    assert early["phase"] == "learning" and spectral_radius(A - B @ early["K"]) < 1

    daemon.crash_and_restart()
    assert rig.read() == early
    rig.step(100)
    rig.run_locally(rng, 10, 1000)
    late, W = rig.read(), 0.09 * I2
    best, first, last = (gain_cost(A, B, K, I2, I1, W) for K in (optimal_gain(A, B, I2, I1), early["K"], late["K"]))
    assert last < first and last < 1.003 * best
    assert late["certificate"]["certified"] and last < late["certificate"]["cost_bound"] < 3 * last
    assert np.abs([x for x, _ in rig.log[-5000:]]).max() < 5


@pytest.mark.parametrize("kind", ["adaptive", "explore"])
def test_a_crash_changes_no_later_input(start_daemon, kind):
    daemon, logs = start_daemon(), []
    params = PENDULUM if kind == "explore" else {"states": 2, "inputs": 1, "warmup": {"steps": 10}}
    for crash in (False, True):
        rig = Rig(daemon, swinging(np.random.default_rng(1)), [0, 0], kind, **params)
        rig.step(25)
        if crash:
            daemon.crash_and_restart()
        rig.step(15)
        logs.append([u for _, u in rig.log])
    assert np.array_equal(*logs)


def test_the_input_really_applied_is_the_one_learned_from(daemon, rng):
    limits = {"min": -1.5, "max": 1}
    rig = Rig(daemon, linear(rng, *STABLE), [0, 0], initial_gain=[0, 0], input_limits=limits, warmup={"input_std": 2})
    advised = []
    rig.step(130, actuator=lambda u: advised.append(u) or np.round(u))
    assert (np.min(advised), np.max(advised)) == (-1.5, 1)

    rows = np.array([[*x, *u, 1] for x, u in rig.log])
    fitted = np.linalg.lstsq(rows[:-1], rows[1:, :2], rcond=None)[0].T
    model = rig.read()["model"]
    assert np.allclose(np.column_stack([model["A"], model["B"], model["c"]]), fitted, rtol=0, atol=1e-9)


@pytest.mark.parametrize("kind", ["adaptive", "explore"])
def test_retries_repeat_and_bad_samples_change_nothing(daemon, rng, kind):
    params = PENDULUM if kind == "explore" else {"states": 2, "inputs": 1}
    rig = Rig(daemon, swinging(rng), [0, 0], kind, sensor_range={"min": -50, "max": 50}, **params)
    rig.step(20)
    first = rig.send("step", t=20, state=rig.x).json
    before = rig.read()
    assert rig.send("step", t=20, state=rig.x).json == first
    for call, body, status, field in [
        ("step", {"t": 20, "state": rig.x + 1}, 409, "t"),
        ("step", {"t": 19, "state": rig.x}, 409, "t"),
        ("step", {"t": 19, "state": rig.x, "restart": True}, 409, "t"),
        ("step", {"t": 22, "state": rig.x}, 409, "t"),
        ("step", {"t": 21, "state": [1, 2, 3]}, 422, "state"),
        ("step", {"t": 21, "state": [1, None]}, 422, "state"),
        ("step", {"t": 21, "state": [1, 9999]}, 422, "state"),
        ("step", {"t": 21, "state": rig.x, "applied": [1e200]}, 422, "applied"),
        ("batch", {"t": 21, "states": [[0, 0], [0, 99]], "inputs": [0, 0]}, 422, "states"),
        ("batch", {"t": 21, "states": [[0, 0], [0, 0]], "inputs": [0]}, 422, "inputs"),
    ]:
        reply = rig.send(call, **body)
        assert reply.status == status and reply.json["field"].startswith(field)
    assert rig.read() == before

    rig.send("step", t=30, state=[1, 1], restart=True)
    batch = {"t": 31, "states": [[1, 1], [1, 0]], "inputs": [0, 1]}
    assert rig.send("batch", **batch).json == rig.send("batch", **batch).json
    assert (rig.read()["t"], rig.read()["transitions"]) == (33, 22)


def test_a_glitch_is_refused_without_a_sensor_range(daemon, rng):
    rig = Rig(daemon, linear(rng, *STABLE), [0, 0], states=2, inputs=1)
    for rows in (30, 300):
        rig.run_locally(rng, 1, rows)
        before = rig.read()
        assert rig.send("step", t=rig.t, state=[9999, 0]).json["field"] == "state"
        assert rig.read() == before
    assert rig.send("batch", t=rig.t, states=[rig.x, [0, 9999]], inputs=[0, 0]).json["field"] == "states"


def test_a_log_that_starts_at_rest_is_learned_from(daemon, rng):
    rig = Rig(daemon, linear(rng, *STABLE, noise=1e-4), [0, 0], states=2, inputs=1)
    for u in np.repeat([0, 5, -5, 2], 150):
        rig.apply([u])
    states, inputs = zip(*rig.log, strict=True)
    assert rig.send("batch", t=0, states=states, inputs=inputs).status == 200
    assert np.allclose(rig.read()["K"], optimal_gain(*STABLE, I2, I1), atol=1e-3)


def test_a_heater_is_brought_to_its_operating_point(daemon, rng):
    move = linear(rng, np.array([[0.95]]), np.array([[0.03]]), 1.2, 0.05)  # holds 60 at 60%
    point, limits = {"x": 60, "u": 40}, {"min": 0, "max": 100}
    rig = Rig(daemon, move, [45], states=1, inputs=1, R=0.001, operating_point=point, input_limits=limits)
    rig.step(200)
    rig.run_locally(rng, 5, 1000)
    law = rig.read()
    K, u0 = law["K"][0][0], law["operating_point"]["u"][0]
    rest = (0.03 * (u0 + K * 60) + 1.2) / (0.05 + 0.03 * K)
    assert rest == pytest.approx(60, abs=0.1)
    true_cost = (rest - 60) ** 2 + 0.001 * (u0 - K * (rest - 60) - 40) ** 2
    true_cost += gain_cost(np.array([[0.95]]), np.array([[0.03]]), law["K"], I1, 0.001 * I1, 0.0025 * I1)
    assert true_cost < law["certificate"]["cost_bound"] < 3 * true_cost


def test_forgetting_follows_a_plant_that_changes(daemon, rng):
    A, B = STABLE
    laws = {}
    for forgetting in (1, 0.995):
        rig = Rig(daemon, linear(rng, A, B), [0, 0], initial_gain=[0, 0], forgetting=forgetting)
        rig.run_locally(rng, 8, 500)
        rig.move = linear(rng, A, 0.2 * B)
        rig.run_locally(rng, 40, 25)
        laws[forgetting] = rig.read()
    stale, fresh = (abs(law["model"]["B"][1][0] - 0.2) for law in laws.values())
    assert fresh < 0.2 and fresh < stale / 2
    best = gain_cost(A, 0.2 * B, optimal_gain(A, 0.2 * B, I2, I1), I2, I1, I2)
    assert gain_cost(A, 0.2 * B, laws[0.995]["K"], I2, I1, I2) < 1.05 * best
    assert laws[0.995]["certificate"] == {"certified": False, "reason": "plant_may_drift"}


def test_a_runaway_brings_back_the_initial_gain(daemon, rng):
    rig = Rig(daemon, linear(rng, *STABLE), [0, 0], initial_gain=[0.1, 0.1], offset=False)
    rig.run_locally(rng, 2, 200)
    rig.x = np.array([100.0, 0])
    rig.send("step", t=rig.t, state=rig.x, restart=True)
    law = rig.read()
    assert (law["phase"], law["K"], law["fallbacks"]) == ("fallback", [[0.1, 0.1]], 1)
    rig.apply([0])
    rig.step(60, actuator=np.array)
    assert rig.read()["phase"] == "learning"


@pytest.mark.parametrize("strategy", ["top_up", "ce", "robust", "thompson", "optimism"])
def test_a_new_gain_stabilises_the_estimate_that_it_came_from(daemon, rng, strategy):
    A, B = np.array([[1.02, 0.5], [0, 0.9]]), np.array([[0.0], [0.2]])
    gains = [[[0.3, 1.5]]]
    settings = {"strategy": strategy, "initial_gain": gains[0], "warmup": {"steps": 0, "input_std": 3}}
    rig = Rig(daemon, linear(rng, A, B), [0, 0], **settings)
    for rows in [5] * 12 + [500] * 3:
        rig.run_locally(rng, 1, rows)
        law = rig.read()
        if law["K"] not in gains:
            gains.append(law["K"])
            assert spectral_radius(law["model"]["A"] - np.array(law["model"]["B"]) @ law["K"]) < 1
    assert len(gains) > 2


def test_certificates_hold_on_slow_plants_at_every_look(daemon, rng):
    issued = 0
    for seed in range(3 if SANITIZER else 12):
        a, b, c = rng.uniform(0.9, 1), rng.uniform(0.2, 1), rng.normal(0, 0.2)
        A, B = np.array([[a]]), np.array([[b]])
        rig = Rig(daemon, linear(rng, A, B, c), [0], seed=seed, initial_gain=0.1)
        for rows in (100, 200, 400, 800):
            rig.run_locally(rng, 1, rows)
            law = rig.read()
            if law["certificate"]["certified"]:
                issued += 1
                K, u0 = law["K"][0][0], law["operating_point"]["u"][0]
                rest = (b * u0 + c) / (1 - a + b * K)
                cost = gain_cost(A, B, law["K"], I1, I1, I1) + rest**2 + (u0 - K * rest) ** 2
                assert cost < law["certificate"]["cost_bound"]
    assert issued >= (2 if SANITIZER else 12)


def test_a_plant_with_a_hidden_state_is_not_certified(daemon, rng):
    hidden = np.zeros(1)

    def move(x, u):
        hidden[:] = 0.8 * hidden + u
        return 0.5 * x + 0.3 * hidden + 0.1 * rng.standard_normal(1)

    rig = Rig(daemon, move, [0], states=1, inputs=1)
    rig.run_locally(rng, 3, 300)
    assert rig.read()["certificate"] == {"certified": False, "reason": "residuals_correlated"}


def test_known_b_needs_no_dither(daemon, rng):
    rig = Rig(daemon, linear(rng, *STABLE), [0, 0], states=2, inputs=1, strategy="known_b", B=STABLE[1])
    rig.run_locally(rng, 4, 500)
    law = rig.read()
    assert law["dither_std"] == [0]
    assert np.allclose(law["K"], optimal_gain(*STABLE, I2, I1), atol=0.05)


def test_a_live_explorer_swings_the_pendulum_wider_than_chance(daemon):
    found = {}
    for strategy in ("active", "random"):
        rig = Rig(daemon, swinging(np.random.default_rng(1)), [0, 0], "explore", strategy=strategy, **PENDULUM)
        rig.step(150)
        assert np.abs([u for _, u in rig.log]).max() <= 1
        found[strategy] = rig.read()
    assert found["active"]["excitation"] > 4 * found["random"]["excitation"]
    assert np.allclose(found["active"]["model"]["coefficients"], SWING, atol=2e-3)


def test_a_live_explorer_forgets_an_old_plant(daemon):
    rig = Rig(daemon, lambda x, u: 0.5 * x + u, [0], "explore", **SCALAR, forgetting=0.9)
    rig.step(20)
    rig.move = lambda x, u: 0.5 * x - u
    rig.step(60)
    assert np.allclose(rig.read()["model"]["coefficients"], [[0.5, -1]], atol=0.01)


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({}, "states"),
        ({"states": 2, "inputs": 1, "initial_gain": [1, 2, 3]}, "initial_gain"),
        ({"states": 2, "inputs": 1, "strategy": "known_b"}, "B"),
        ({"states": 2, "inputs": 1, "B": [0, 1]}, "B"),
    ],
)
def test_refusals_name_the_field(daemon, params, field):
    reply = daemon.call("POST", "/v1/learners", {"type": "adaptive", "params": params})
    assert (reply.status, reply.json["field"]) == (422, f"params.{field}")
