import numpy as np
import pytest
import scipy.linalg as sl
from support.control import LAPLACIAN, gain_cost, identify_states, optimal_gain
from support.daemon import SANITIZER

I3 = np.eye(3)
CAUTIOUS = optimal_gain(LAPLACIAN, I3, 1e-3 * I3, I3)
BENCHMARK = {"model": {"A": LAPLACIAN, "B": I3}, "Q": 10, "R": 1, "initial_gain": CAUTIOUS}
# The best gain depends on what the closed loop cannot see, so this plant needs exploration.
HIDDEN = {"model": {"A": [[0.8, 0.5], [0, 0.9]], "B": [0, 0.4]}, "initial_gain": [0.1, 0.3]}
OUTPUTS = {"A": np.array([[0.8, 0.3], [0, 0.7]]), "B": np.array([[0.0], [1]]), "C": np.array([[1.0, 0]]), "V": 0.1}


def growth(result, statistic="mean"):
    """The exponent of the regret over its last decade."""
    steps, regret = result["curve"]["steps"], result["curve"]["regret"][statistic]
    return np.log10(regret[-1] / np.interp(steps[-1] / 10, steps, regret))


def test_the_default_beats_every_other_strategy_that_learns_b(daemon):
    regrets = {
        strategy: daemon.run("adaptive", strategy=strategy, trials=60, **BENCHMARK)["regret"]["median"]
        for strategy in (None, "ce", "thompson", "optimism")
    }
    assert min(regrets, key=regrets.get) is None
    assert 150 < regrets[None] < 520


@pytest.mark.parametrize(
    ("strategy", "low", "high"),
    [("top_up", 0.3, 0.7), ("ce", 0.3, 0.75), ("thompson", 0.3, 0.75), ("robust", 0.3, 0.8), ("known_b", 0, 0.25)],
)
def test_regret_grows_at_the_rate_of_the_theory(daemon, strategy, low, high):
    result = daemon.run("adaptive", strategy=strategy, horizon=50_000, trials=40, warmup={"steps": 20}, **HIDDEN)
    assert low < growth(result, "median") < high
    assert result["cost"]["median"] < 1.02 * result["optimal_cost"]
    errors = result["curve"]["model_error"]["median"]
    assert errors[-1] < 0.6 * errors[0]


def test_without_dither_regret_is_linear(daemon):
    result = daemon.run("adaptive", exploration=0, horizon=50_000, trials=40, **HIDDEN)
    assert growth(result) > 0.8


def test_regret_has_the_mean_of_the_excess_cost(daemon):
    """Limits that leave no room hold the input at zero, whose cost is known."""
    A, B, W, Q = np.array([[0.7, 0.2], [0, 0.5]]), np.array([[0.0], [1]]), np.diag([1.0, 2]), np.eye(2)
    result = daemon.run("adaptive", model={"A": A, "B": B, "W": W}, input_limits={"min": -1e-9, "max": 1e-9}, trials=40)
    open_loop, best = (gain_cost(A, B, K, Q, np.eye(1), W) for K in (0 * B.T, optimal_gain(A, B, Q, np.eye(1))))
    assert result["optimal_cost"] == pytest.approx(best)
    assert result["regret"]["mean"] == pytest.approx(10_000 * (open_loop - best), rel=0.02)


@pytest.mark.parametrize("strategy", ["top_up", "ce", "robust", "thompson", "optimism", "known_b"])
def test_a_learner_that_starts_blind_falls_back_and_recovers(daemon, strategy):
    model = {"A": [[1.2, 1], [0, 0.9]], "B": [0, 0.3]}
    request = {"model": model, "initial_gain": [1, 3], "warmup": {"steps": 0, "input_std": 0.5}, "horizon": 3000}
    result = daemon.run("adaptive", strategy=strategy, trials=20 if SANITIZER else 100, **request)
    assert result["diverged"] == 0
    assert result["regret"]["mean"] < 3000 * result["optimal_cost"]
    assert result["cost"]["p90"] < 1.5 * result["optimal_cost"]
    assert strategy != "thompson" or result["fallback_share"] > 0


def test_an_offset_is_learned_and_cancelled(daemon):
    heater = {"A": 0.9, "B": 0.05, "c": 2, "W": 0.01}  # holds 60 with an input of 80
    result = daemon.run("adaptive", model=heater, R=0.001, operating_point={"x": 60, "u": 70}, warmup={"input_std": 5})
    assert growth(result, "median") < 0.7
    assert daemon.refusal("adaptive", model=heater, offset=False)["field"] == "params.offset"


def test_a_plant_without_noise_is_learned_exactly(daemon):
    result = daemon.run("adaptive", **BENCHMARK | {"model": {"A": LAPLACIAN, "B": I3, "W": 0}}, trials=4, horizon=2000)
    assert result["model_error"]["p90"] < 1e-10 and result["regret"]["p90"] < 1e-10


def test_a_trial_that_overflows_is_reported(daemon):
    limits = {"min": -0.5, "max": 0.5}
    result = daemon.run("adaptive", model={"A": 1.5, "B": 1}, initial_gain=1, input_limits=limits, trials=5)
    assert result["diverged"] == 5 and result["regret"]["median"] is None


def test_disturbance_response_approaches_lqg(daemon):
    A, B, C = (OUTPUTS[name] for name in "ABC")
    result = daemon.run("adaptive", model=OUTPUTS, horizon=30_000, trials=8)
    P, S = sl.solve_discrete_are(A, B, C.T @ C, 1), sl.solve_discrete_are(A.T, C.T, np.eye(2), 0.1)
    K, filtered = optimal_gain(A, B, C.T @ C, np.eye(1)), S - S @ C.T @ C @ S / (C @ S @ C.T + 0.1)
    lqg = np.trace(P) + np.trace(K.T @ (1 + B.T @ P @ B) @ K @ filtered) + 0.1
    assert result["strategy"] == "drc" and result["optimal_cost"] == pytest.approx(lqg)

    idle = daemon.run("adaptive", model=OUTPUTS, horizon=30_000, trials=8, step_size=1e-12)
    open_loop = sl.solve_discrete_lyapunov(A, np.eye(2))[0, 0] + 0.1
    assert idle["regret"]["mean"] == pytest.approx(30_000 * (open_loop - lqg), rel=0.04)
    assert result["regret"]["p90"] < 0.25 * idle["regret"]["mean"]
    assert growth(result) < 0.7


def test_disturbance_response_survives_a_reckless_step(daemon):
    result = daemon.run("adaptive", model=OUTPUTS, step_size=900, horizon=3000, trials=8)
    assert result["diverged"] == 0 and result["fallback_share"] > 0


def test_prediction_regret_is_logarithmic(daemon):
    """Least squares with k regressors pays the innovation's variance times k log(T / warm-up)."""
    model = OUTPUTS | {"D": 0.5, "V": 1}
    result = daemon.run("adaptive", model=model, strategy="prediction", lags=8, warmup={"steps": 300}, trials=40)
    innovation = sl.solve_discrete_are(OUTPUTS["A"].T, OUTPUTS["C"].T, np.eye(2), 1)[0, 0] + 1
    assert result["optimal_cost"] == pytest.approx(innovation)
    assert result["regret"]["mean"] == pytest.approx(innovation * 17 * np.log(10_300 / 300), rel=0.2)
    assert result["model_error"]["median"] < 0.1


def test_an_identified_model_can_be_the_truth(daemon, rng):
    A, B = np.array([[0.8]]), np.array([[0.5]])
    fit = identify_states(daemon, rng, A, B, rng.standard_normal((1, 500, 1)), noise=0.1, offset=[40, 10])
    result = daemon.run("adaptive", model=fit["id"], trials=8)
    assert result["cost"]["p90"] < 1.01 * result["optimal_cost"]

    lagged = daemon.job("identify", dataset=fit["params"]["dataset"], outputs=["x1"], inputs=["u1"], method="arx")
    for strategy in ("drc", "prediction"):
        result = daemon.run("adaptive", model=lagged["id"], strategy=strategy, trials=8)
        assert result["regret"]["p90"] < 0.2 * 10_000 * result["optimal_cost"]


def test_a_series_without_inputs_can_be_predicted(daemon):
    result = daemon.job("adaptive", model={"A": 1, "C": 1}, strategy="prediction", trials=8)["result"]
    assert result["optimal_cost"] == pytest.approx((3 + 5**0.5) / 2)
    assert result["regret"]["median"] < 0.02 * 10_000 * result["optimal_cost"]


@pytest.mark.concurrent
def test_a_seed_gives_the_same_bits_on_any_number_of_workers(daemon, start_daemon):
    request = BENCHMARK | {"strategy": "thompson", "horizon": 500, "trials": 18}
    assert daemon.run("adaptive", **request) == start_daemon("--workers", 1).run("adaptive", **request)
    assert daemon.run("adaptive", **request) != daemon.run("adaptive", seed=2, **request)


@pytest.mark.parametrize(
    ("params", "field"),
    [
        (BENCHMARK | {"initial_gain": None}, "initial_gain"),
        (BENCHMARK | {"initial_gain": -CAUTIOUS}, "initial_gain"),
        (BENCHMARK | {"strategy": "drc"}, "strategy"),
        (BENCHMARK | {"lags": 3}, "lags"),
        (BENCHMARK | {"confidence": 0.9}, "confidence"),
        (BENCHMARK | {"forgetting": 0.9}, "forgetting"),
        (BENCHMARK | {"warmup": {"input_std": 0}}, "warmup.input_std"),
        (BENCHMARK | {"input_limits": {"min": 1, "max": 0}}, "input_limits.min"),
        ({"model": OUTPUTS, "strategy": "ce"}, "strategy"),
        ({"model": OUTPUTS | {"D": 1}}, "model"),
        ({"model": OUTPUTS | {"A": np.eye(2)}}, "model"),
        ({"model": OUTPUTS, "Q": [1, 1]}, "Q"),
        ({"model": OUTPUTS, "warmup": {"steps": 5}}, "warmup.steps"),
    ],
)
def test_refusals_name_the_field(daemon, params, field):
    assert daemon.refusal("adaptive", **params)["field"] == f"params.{field}"
