"""How identify reads a log: column names, time, several data sets, and requests that it refuses."""

import numpy as np
import pytest
from support.plants import states_of

COLUMNS = ["t", "Temp (C)", "u"]
SIGNALS = {"states": ["Temp (C)"], "inputs": ["u"]}


def heater(rng, times):
    u = rng.standard_normal((len(times), 1))
    return np.c_[times, 20 + states_of(np.array([[0.9]]), u + 0.1 * rng.standard_normal(u.shape)), u]


def test_names_match_whatever_their_case_and_outer_spaces(daemon, rng):
    dataset = daemon.upload(["T", "t", "Flow"], rng.standard_normal((50, 3)))
    model = daemon.run("identify", dataset=dataset, states=["t", "T"], inputs=" flow ")["model"]
    assert (model["states"], model["inputs"]) == (["t", "T"], ["Flow"])
    assert "Spell it exactly" in daemon.refusal("identify", dataset=dataset, states=" t")["detail"]
    assert 'Did you mean "Flow"' in daemon.refusal("identify", dataset=dataset, states="Flw")["detail"]


def test_time_sets_dt_tolerates_jitter_and_splits_at_gaps(daemon, rng):
    rows = np.delete(heater(rng, 1.7e9 + 0.5 * np.arange(400) + rng.uniform(-0.05, 0.05, 400)), [100, 101, 250], 0)
    result = daemon.run("identify", dataset=daemon.upload(COLUMNS, rows), time="t", **SIGNALS)
    assert result["model"]["dt"] == pytest.approx(0.5, rel=1e-3)
    assert [result["diagnostics"][key] for key in ("transitions", "runs", "gaps")] == [394, 3, 2]
    assert result["model"]["W"][0][0] == pytest.approx(0.01, rel=0.2)


def test_timestamps_and_named_runs(daemon, rng):
    lines = [
        f"2024-02-29 23:{t // 6:02}:{t % 6}0,{run},{x},{u}"
        for run in ("warm", "cold")
        for t, (_, x, u) in enumerate(heater(rng, np.arange(60)))
    ]
    dataset = daemon.post("/v1/datasets", "\n".join(["when,run,x,u", *lines]).encode())["id"]
    result = daemon.run("identify", dataset=dataset, states="x", inputs="u", time="when", trajectory="run")
    assert (result["model"]["dt"], result["diagnostics"]["transitions"]) == (10, 118)
    assert "row 60" in daemon.refusal("identify", dataset=dataset, states="x", time="when")["detail"]
    assert "warm" in daemon.refusal("identify", dataset=dataset, states="x", inputs="run")["detail"]


@pytest.mark.parametrize(
    "times",
    [np.r_[0:30, 29:59], np.r_[0:30, 31, 30, 32:60], np.cumsum(np.arange(60) % 7 + 0.1) ** 2, np.full(60, np.nan)],
    ids=["repeated", "swapped", "uneven", "empty"],
)
def test_bad_clocks_are_refused(daemon, rng, times):
    problem = daemon.refusal("identify", dataset=daemon.upload(COLUMNS, heater(rng, times)), time="t", **SIGNALS)
    assert problem["field"] == "params.time"


def test_several_data_sets_are_separate_experiments(daemon, rng):
    first, second = heater(rng, np.arange(70)), heater(rng, np.arange(50))
    ids = [daemon.upload(COLUMNS, first), daemon.upload(COLUMNS[::-1], second[:, ::-1])]
    joined = daemon.upload(["run", *COLUMNS], np.c_[np.arange(120) >= 70, np.vstack([first, second])])
    apart = daemon.run("identify", dataset=ids, time="t", **SIGNALS)
    assert apart == daemon.run("identify", dataset=joined, trajectory="run", time="t", **SIGNALS)
    assert daemon.run("identify", dataset=ids, rows=[10, 40], **SIGNALS)["diagnostics"]["transitions"] == 58
    slower = daemon.upload(COLUMNS, heater(rng, 1.2 * np.arange(50)))
    assert daemon.refusal("identify", dataset=[ids[0], slower], time="t", **SIGNALS)["field"] == "params.time"
    assert daemon.refusal("identify", dataset=[ids[0]] * 2, **SIGNALS)["field"] == "params.dataset"


@pytest.mark.parametrize(
    "field, params",
    [
        ("outputs", {}),
        ("states", {"states": "x", "outputs": "y"}),
        ("states", {"states": []}),
        ("inputs", {"states": "x", "inputs": "X"}),
        ("rows", {"states": "x", "rows": [0, 1000]}),
        ("rows", {"states": "x", "rows": [5, 5]}),
        ("dt", {"states": "x", "time": "y", "dt": 1}),
        ("method", {"states": "x", "method": "n4sid"}),
        ("method", {"outputs": "x", "method": "ridge"}),
        ("order", {"states": "x", "order": 2}),
        ("lags", {"outputs": "x", "lags": 2}),
        ("penalty", {"states": "x", "penalty": 1}),
        ("confidence", {"states": "x", "method": "lasso", "confidence": 0.9}),
        ("delay", {"outputs": "x", "method": "arx", "delay": 1}),
        ("inputs", {"outputs": "x", "method": "nuclear"}),
        ("horizon", {"outputs": "x", "order": 6, "horizon": 4}),
        ("bootstrap_trials", {"states": "x", "confidence": 0.999, "bootstrap_trials": 500}),
        ("features[1]", {"states": "x", "features": ["x", "sin(z)"]}),
        ("features[0]", {"states": "x", "features": ["x[1]"]}),
        ("linearize_at.y", {"states": "x", "features": ["x"], "linearize_at": {"y": 1}}),
    ],
)
def test_bad_requests_name_their_field(daemon, rng, field, params):
    dataset = daemon.upload(["x", "y"], rng.standard_normal((40, 2)))
    assert daemon.refusal("identify", dataset=dataset, **params)["field"] == f"params.{field}"


def test_sizes_past_the_limits_are_refused(daemon, rng):
    wide = [f"c{i}" for i in range(601)]
    dataset = daemon.upload(wide, rng.standard_normal((3, 601)))
    for params in (
        {"states": wide},
        {"outputs": wide[:20], "method": "arx", "lags": 60},
        {"outputs": wide[:20], "horizon": 40},
        {"outputs": wide[:20], "order": 100},
        {"outputs": wide[:65]},
        {"states": wide[:20], "library": {"polynomial": 5}},
    ):
        assert daemon.refusal("identify", status=413, dataset=dataset, **params)["code"] == "too_large"


FITS = [
    {"states": ["a", "b"]},
    {"states": ["a", "b"], "method": "ridge"},
    {"states": ["a", "b"], "library": {"polynomial": 2}},
    *({"outputs": ["a", "b"], "method": method} for method in ("auto", "arx", "lasso", "cva", "nuclear")),
]


@pytest.mark.parametrize("kind", ["huge", "tiny", "spike", "holes", "twins", "binary", "short", "growing"])
def test_awkward_logs_get_a_model_or_a_reason(daemon, rng, kind):
    rows = rng.standard_normal((120, 3))
    rows = {
        "huge": rows * 1e200,
        "tiny": rows * 1e-200,
        "spike": np.where(np.arange(120)[:, None] == 100, 1e150, rows),
        "holes": np.where(rng.random(rows.shape) < 0.3, np.nan, rows),
        "twins": rows[:, [0, 0, 2]],
        "binary": rows > 2,
        "short": rows[:9],
        "growing": rows * 1.5 ** np.arange(120)[:, None],
    }[kind]
    dataset = daemon.upload(["a", "b", "u"], rows)
    for params in FITS:
        reply = daemon.call(
            "POST", "/v1/run", {"type": "identify", "params": {"dataset": dataset, "inputs": "u"} | params}
        )
        if reply.status == 200:
            assert np.isfinite(np.array(reply.json["result"]["model"]["W"], float)).all()
        else:
            assert reply.json["code"] in ("not_identifiable", "numerical_failure"), reply.json
