"""The Python module against a real daemon."""

import concurrent.futures
import os
import subprocess
import sys
import types

import flyball
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from support.daemon import ROOT
from support.proxy import FlakyProxy, nobody_listening, self_signed

HEATER = ROOT / "examples/heater.csv"
SCALAR = {"A": [[2]], "B": [[1]], "Q": 1, "R": 1}


@pytest.fixture
def client(daemon):
    with flyball.Client(daemon.url) as opened:
        yield opened


def test_arrays_in_and_out(client, rng):
    A, B = np.asfortranarray(rng.standard_normal((5, 5))), rng.standard_normal((5, 2)).astype("f4")
    expected = scipy.linalg.solve_discrete_are(A, B.astype(float), np.diag([1, 2, 3, 4, 5]), 2 * np.eye(2))
    for matrix in (A, pd.DataFrame(A), client.upload(A)):
        result = client.run("riccati", A=matrix, B=B, Q=np.arange(1, 6), R=np.float32(2))
        np.testing.assert_allclose(result.P, expected, rtol=1e-8)
    assert client.lqr({"A": client.upload(A), "B": B}, Q=np.arange(1, 6), R=2).P == pytest.approx(expected)
    assert result.K.shape == (2, 5) and result.K.flags.writeable


@pytest.mark.parametrize("names", [["T \N{DEGREE SIGN}C", "\N{GREEK SMALL LETTER OMEGA}"], ['it\'s "x"', "a\\b"]])
def test_tables_keep_every_bit_and_name(client, rng, names):
    rows = rng.standard_normal((50, 2))
    rows[3, 1] = np.nan
    for table, columns in [
        (rows, names),
        (pd.DataFrame(rows, columns=names), None),
        (dict(zip(names, rows.T, strict=True)), None),
    ]:
        back = client.upload(table, columns).download()
        assert list(back) == names
        np.testing.assert_array_equal(np.column_stack(list(back.values())), rows)


def test_frames_with_times_and_text(client):
    when = pd.date_range("2024-01-31 23:59:59", periods=3, freq="500ms", name="when")
    frame = pd.DataFrame({"x": pd.array([1, None, 3], "Int64"), "mode": ["on", None, "off"]}, index=when)
    for table, zone in [(frame, ""), (frame.tz_localize("UTC"), "+00:00")]:
        dataset = client.upload(table)
        assert (dataset.columns, dataset.kinds) == (["when", "x", "mode"], ["time", "number", "text"])
        back = dataset.download()
        assert back["when"][1] == "2024-01-31 23:59:59.500" + zone and back["mode"].tolist() == ["on", "", "off"]
        np.testing.assert_array_equal(back["x"], [1, np.nan, 3])
    with pytest.raises(ValueError, match="one name for each column"):
        client.upload(np.ones((3, 2)), ["a"])


def test_ids_that_spell_a_matrix(client):
    lists = {"shape": ["a"], "base64": ["b"]}
    assert flyball.wire.decode(flyball.wire.encode(lists)) == lists
    agents = [{"id": name, "prefers": prefers} for name, prefers in lists.items()]
    arms = [{"id": name, "prefers": list(lists)} for name in "ab"]
    assert client.run("stable_matching", agents=agents, arms=arms).matching == {"shape": "a", "base64": "b"}


def test_errors(client):
    with pytest.raises(flyball.FlyballError) as refused:
        client.run("riccati", **SCALAR, q=1)
    assert (refused.value.status, refused.value.field) == (422, "params.q")
    unsolvable = SCALAR | {"B": [[0]]}
    for start in (client.job, lambda *type, **params: client.submit(*type, **params).wait()):
        with pytest.raises(flyball.JobFailed, match="not_stabilizable") as failed:
            start("riccati", **unsolvable)
        assert client.get(flyball.Job, failed.value.job).status == "failed"
    with nobody_listening() as url, pytest.raises(flyball.Unreachable):
        flyball.Client(url).run("riccati", **SCALAR)


def test_cancel_list_and_delete(client):
    job = client.submit("ars", env={"task": "pendulum"}, iterations=10**9, label="endless")
    assert job.cancel().status == "cancelled"
    with pytest.raises(flyball.JobFailed, match="cancelled"):
        job.wait()
    job.delete()
    ids = [client.submit("riccati", **SCALAR, label="paged").id for _ in range(5)]
    listed = list(client.each(flyball.Job, label="paged", limit=2))
    assert [each.id for each in listed] == ids[::-1] and not list(client.each(flyball.Job, label="endless"))
    assert listed[0].wait().P[0, 0] == pytest.approx(2 + 5**0.5)


def test_retries_take_effect_once(client, daemon):
    with FlakyProxy(daemon, "busy", "drop", "cut") as proxy, flyball.Client(proxy.url) as flaky:
        job = flaky.job("riccati", **SCALAR, label="once")
        assert [each.id for each in client.each(flyball.Job, label="once")] == [job.id] and not proxy.faults
        proxy.faults = ["drop"]
        dataset = flaky.upload(HEATER, name="once")
        assert [each.id for each in client.each(flyball.Dataset) if each.name == "once"] == [dataset.id]
        proxy.faults = ["drop"]
        dataset.delete()


def test_token_and_tls(daemon, tmp_path):
    context, certificate = self_signed(tmp_path)
    with FlakyProxy(daemon, tls=context) as proxy:
        with pytest.raises(flyball.Unreachable, match="certificate"):
            flyball.Client(proxy.url, token="s3cret").fetch("/healthz")
        flyball.Client(proxy.url, token="s3cret", cacert=certificate).fetch("/healthz")
        assert [each["Authorization"] for each in proxy.requests] == ["Bearer s3cret"]


def test_threads_share_a_client(client):
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda q: client.run("riccati", A=[[0]], B=[[1]], Q=q, R=1).P[0, 0], range(1, 41))
        assert list(found) == pytest.approx(range(1, 41))


def test_from_a_frame_to_a_controller(client):
    log = pd.read_csv(HEATER)
    columns = {"inputs": ["power"], "outputs": ["temperature"], "time": "time"}
    model = client.identify(log, **columns, method="arx", bootstrap_trials=200, seed=1)
    design = client.lqr(model, setpoint={"temperature": 60})
    assert model.steady_state_gain[0, 0] == pytest.approx(0.7, rel=0.02)
    assert design.certificate.certified and design.operating_point.y == pytest.approx([60])
    plant, controller = model.model, design.controller
    loop = np.block(
        [[plant.A + plant.B @ controller.D @ plant.C, plant.B @ controller.C], [controller.B @ plant.C, controller.A]]
    )
    assert max(abs(np.linalg.eigvals(loop))) == pytest.approx(design.spectral_radius)
    assert "temperature" in design.export("python")


def test_to_control(client, monkeypatch):
    """python-control is not a Debian package, so this checks what it is given."""
    monkeypatch.setitem(sys.modules, "control", types.SimpleNamespace(ss=lambda *system, **names: (system, names)))
    model = client.identify(HEATER, inputs=["power"], states=["temperature"], time="time", bootstrap_trials=50)
    (A, B, C, D, dt), names = model.to_control()
    assert (A, B, C, D, dt) == (model.model.A, model.model.B, 1, 0, 5)
    assert names == {"inputs": ["power"], "outputs": ["temperature"]}
    design = client.lqr({"A": [[2]], "B": [[1]]})
    assert design.to_control()[0] == ([], [], [], pytest.approx(np.array([[-(1 + 5**0.5) / 2]])), True)


def test_a_market(client):
    market = client.market(agents=[{"id": "a/b"}], arms=[{"id": "x"}])
    (match,) = market.next_round().matches
    assert market.reward({match.id: np.float32(2.5)}).accepted == 1
    assert market.agent("a/b").arms[0].mean == 2.5 and market.refresh().round == 1


GYMNASIUM = """
import types, numpy as np
class Slider:
    observation_space = action_space = types.SimpleNamespace(shape=(1,))
    def reset(self, seed):
        self.x, self.t = np.ones(1), 0
        return self.x, {}
    def step(self, action):
        self.x, self.t = self.x + action, self.t + 1
        return self.x, -self.x[0] ** 2, False, self.t == 5, {}
def make(name):
    return Slider()
"""


def test_the_gymnasium_example_learns(daemon, tmp_path):
    """On a stand-in with Gymnasium's interface. Doing nothing returns -5, and the best policy 0."""
    (tmp_path / "gymnasium.py").write_text(GYMNASIUM)
    env = os.environ | {"FLYBALL_URL": daemon.url, "PYTHONPATH": f"{tmp_path}:{ROOT}/clients/python"}
    command = [sys.executable, ROOT / "examples/gymnasium_search.py", "Slider", "30"]
    assert float(subprocess.run(command, env=env, capture_output=True, check=True).stdout.split()[-1]) > -0.5


def test_stepping_a_learner(client, rng):
    learner = client.learner("adaptive", states=1, inputs=1, seed=1)
    x, u = np.ones(1), None
    for t, noise in enumerate(0.01 * rng.standard_normal(100)):
        u = learner.step(t, x, u)
        x = 0.9 * x + 0.5 * u + noise
    model = learner.refresh().model
    assert (model.A[0, 0], model.B[0, 0]) == pytest.approx((0.9, 0.5), abs=0.02)
