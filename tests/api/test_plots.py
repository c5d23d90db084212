"""Plots, read back through their own axes and set against NumPy and SciPy."""

import io
import re
from urllib.parse import urlencode
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import signal
from support.daemon import SANITIZER
from support.gallery import CART, DAMPED, gallery, play_market

BLUE, VERMILION, GREY, SKY, BLACK = "#0072b2", "#d55e00", "#8b949e", "#56b4e9", "#22272e"
NUMBER = r"-?[\d.]+"
OF_MODELS = ["fit", "residuals", "step", "bode", "poles"]
OF_LOOPS = ["step", "disturbance", "bode", "poles"]
VIEWS = {
    "identify": [*OF_MODELS, "hankel", "order"],
    "identify-states": OF_MODELS,
    "identify-features": OF_MODELS,
    "predict": ["fit"],
    "plan": ["samples", "input"],
    "lqr": OF_LOOPS,
    "lqr-states": OF_LOOPS,
    "lqr-horizon": ["gains"],
    "riccati": OF_LOOPS,
    "evaluate": OF_LOOPS,
    "evaluate-unstable": OF_LOOPS,
    "simulate": ["trajectories"],
    "policy_gradient": ["curve"],
    "adaptive": ["curve"],
    "explore": ["curve", "signals"],
    "ars": ["curve"],
    "rollout": ["episode"],
    "sweep": ["scores", "curves"],
    "stable_matching": ["ranks"],
    "matching": ["regret", "stability"],
    "dataset": ["signals"],
    "market": ["rounds", "pairs"],
}


class Plot:
    """An SVG as a reader takes it: by the labels at its grid lines."""

    def __init__(self, daemon, path, **query):
        self.svg = daemon.get(f"{path}/plot.svg?{urlencode(query)}")
        self.root = ElementTree.fromstring(self.svg.replace(b"xmlns=", b"id="))
        self.texts = [node.text for node in self.root.iter("text")]
        self.panels, ticks = [], {"H": [], "V": []}
        for node, following in zip(self.root, self.root[1:], strict=False):
            line = re.fullmatch(rf"M({NUMBER}) ({NUMBER})([HV]){NUMBER}", node.get("d", ""))
            if line and node.get("stroke") == "#e3e6ea" and following.tag == "text":
                ticks[line[3]].append((float(line[2 if line[3] == "H" else 1]), following.text))
            if following.tag == "g":
                self.panels.append((following, ticks["V"], ticks["H"]))
                ticks = {"H": [], "V": []}

    def points(self, panel, colour, *, band=False, log=""):
        """Those of the first such series. `log` names the axes whose logarithms are returned."""
        group, across, up = self.panels[panel]
        path = next(p for p in group if p.get("stroke") == colour and band == (p.get("opacity") == ".2"))
        pixels = np.array(re.findall(rf"[MLH]({NUMBER})[ V]({NUMBER})", path.get("d")), float)
        if "l8 8" in path.get("d"):  # a cross starts at its corner
            pixels += 4
        found = []
        for name, ticks, places in [("x", across or self.panels[-1][1], pixels[:, 0]), ("y", up, pixels[:, 1])]:
            values = [float(re.sub("M", "e6", text.replace("−", "-").replace("k", "e3"))) for _, text in ticks]
            line = np.polyfit([place for place, _ in ticks], np.log10(values) if name in log else values, 1)
            found.append(np.polyval(line, places))
        return found


def job_path(daemon, kind, **params):
    return f"/v1/jobs/{daemon.job(kind, **params)['id']}"


def assert_drawn(drawn, truth):
    """To within about half a pixel."""
    np.testing.assert_allclose(drawn, truth, rtol=0, atol=0.005 * np.ptp(truth))


@pytest.fixture(scope="module")
def paths(daemon):
    return gallery(daemon)


def test_every_job_type_is_in_the_gallery(daemon):
    schemas = daemon.get("/v1/openapi.json")["components"]["schemas"]
    assert {name.removesuffix(".params") for name in schemas if name.endswith(".params")} <= set(VIEWS)


@pytest.mark.parametrize("name", VIEWS)
def test_every_view_is_plain_svg_with_something_in_each_panel(daemon, paths, name):
    assert [view["name"] for view in daemon.get(f"{paths[name]}/plots")["views"]] == VIEWS[name]
    assert Plot(daemon, paths[name]).svg == Plot(daemon, paths[name], view=VIEWS[name][0]).svg
    for view in VIEWS[name]:
        plot = Plot(daemon, paths[name], view=view, width=300)
        assert plot.root.get("width") == "300"
        assert {node.tag for node in plot.root.iter()} == {"svg", "title", "rect", "text", "path", "clipPath", "g"}
        assert not re.search(rb"nan|\binf", plot.svg)
        assert all(any(path.get("d") for path in group) for group, _, _ in plot.panels)


def test_a_long_log_keeps_every_spike_and_gap(daemon, rng):
    rows = 100_000 if SANITIZER else 1_000_000
    values = rng.normal(0, 0.1, rows)
    spikes = np.linspace(0, rows - 1, 20).astype(int)
    values[spikes] = rng.uniform(5, 10, 20) * (-1) ** np.arange(20)
    values[spikes[3] + 100 : spikes[4] - 100] = np.nan
    values[spikes[8] - 1] = np.nan
    file = io.BytesIO()
    np.save(file, values[:, None])
    path = f"/v1/datasets/{daemon.post('/v1/datasets', file.getvalue())['id']}"
    plot = Plot(daemon, path)
    x, y = plot.points(0, BLUE)
    assert len(plot.svg) < 60_000
    assert_drawn(x[abs(y) > 2], spikes)
    assert_drawn(y[abs(y) > 2], values[spikes])
    assert plot.panels[0][0][0].get("d").count("M") == 2  # a gap of less than a pixel closes
    assert_drawn(Plot(daemon, path, first=500, end=900).points(0, BLUE)[1], values[500:900])


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-200), (0, 3e-5), (1.7e9, 1), (-40, 7), (0, 4e5), (0, 1e200)])
def test_ticks_tell_the_truth_at_any_magnitude(daemon, rng, offset, scale):
    rows = np.c_[offset + scale * np.arange(50), offset + scale * rng.normal(size=50)]
    x, y = Plot(daemon, f"/v1/datasets/{daemon.upload(['time', 'y'], rows)}").points(0, BLUE)
    assert_drawn(x, rows[:, 0])
    assert_drawn(y, rows[:, 1])


@pytest.mark.parametrize("rows", [[[3, 0]], [[1, np.nan], [1, np.nan]], [[1e308, 5e-324], [-1e308, 0]]])
def test_a_degenerate_log_still_draws(daemon, rows):
    plot = Plot(daemon, f"/v1/datasets/{daemon.upload(['a', 'b'], rows)}")
    assert len(plot.panels) == 2
    assert not re.search(rb"nan|\binf", plot.svg)


def test_thinning_keeps_both_ends(daemon):
    values = np.tile([0.5, 0, 1, 0.25], 500)
    x, y = Plot(daemon, f"/v1/datasets/{daemon.upload(['y'], values)}", width=280).points(0, BLUE)
    assert_drawn(y[[0, 1, 2, -1]], [0.5, 0, 1, 0.25])
    assert len(x) == 1002


def test_times_out_of_order_give_way_to_rows(daemon):
    plot = Plot(daemon, f"/v1/datasets/{daemon.upload(['time', 'y'], [[0, 1], [5, 2], [0, 4], [5, 8]])}")
    assert_drawn(plot.points(0, BLUE), [[0, 1, 2, 3], [1, 2, 4, 8]])


def test_names_stay_text(daemon, rng):
    names = ["<script>", "=1+1", "a,b", "]]>&amp;'\"", "温度" * 60, "x\uffffy"]
    dataset = daemon.post("/v1/datasets", {"columns": names, "rows": rng.normal(size=(200, 6))})["id"]
    texts = Plot(daemon, f"/v1/datasets/{dataset}").texts
    assert {*names[:4], "x y"} <= set(texts)
    assert any(re.fullmatch("[温度]+…", text) for text in texts)
    chosen = Plot(daemon, f"/v1/datasets/{dataset}", columns="a,b,<script>").texts
    assert [text for text in chosen if text in names] == ["a,b", "<script>"]

    fit = job_path(daemon, "identify", dataset=dataset, states=names[0], inputs=names[1])
    assert "=1+1 to <script>" in Plot(daemon, fit, view="bode").texts
    assert {"<script>", "=1+1"} <= set(Plot(daemon, fit).texts)
    market, _ = play_market(daemon, rng, names[:2], names[2:4], 2)
    assert set(names[:4]) <= set(Plot(daemon, f"/v1/markets/{market}", view="pairs").texts)


def test_an_identified_model_agrees_with_scipy(daemon, paths):
    result = daemon.get(paths["identify"])["result"]
    model = result["model"]
    A, B, C, D = (np.array(model[letter]) for letter in "ABCD")
    time, drawn = Plot(daemon, paths["identify"], view="step").points(0, BLUE)
    _, (truth,) = signal.dstep((A, B, C, D, 1), n=len(time))
    assert_drawn(time, model["dt"] * np.arange(len(time)))
    assert_drawn(drawn, truth[:, 0])

    bode = Plot(daemon, paths["identify"], view="bode")
    frequency, decibels = bode.points(0, BLUE, log="x")
    points = np.exp(2j * np.pi * model["dt"] * 10**frequency)
    gains = np.array([(C @ np.linalg.solve(z * np.eye(len(A)) - A, B) + D).item() for z in points])
    assert_drawn(decibels, 20 * np.log10(abs(gains)))
    assert_drawn(bode.points(1, BLUE, log="x")[1], np.degrees(np.unwrap(np.angle(gains))))

    real, imaginary = Plot(daemon, paths["identify"], view="poles").points(0, BLACK)
    np.testing.assert_allclose(np.sort(real + 1j * imaginary), np.sort(np.linalg.eigvals(A)), atol=0.003)


def test_the_fit_shows_what_predict_computes(daemon, paths):
    stored = daemon.download(daemon.get(paths["predict"])["result"]["dataset"])
    plot = Plot(daemon, paths["predict"])
    assert_drawn(plot.points(0, GREY), [5 * stored["row"], stored["temperature"]])
    assert_drawn(plot.points(0, GREY)[1], stored["temperature"])
    predicted = stored["temperature_predicted"]
    assert_drawn(plot.points(0, BLUE)[1], predicted[~np.isnan(predicted)])


@pytest.mark.parametrize("K", [[[3, 1]], [[3, -0.5]], [[0, 0]]], ids=["stable", "unstable", "marginal"])
def test_closed_loop_steps_agree_with_scipy(daemon, K):
    path = job_path(daemon, "evaluate", model=CART, K=K)
    A, B, K = np.array(CART["A"]), np.array(CART["B"])[:, None], np.array(K)
    for view, push, direct in [("disturbance", 1, 0), ("step", K[0, 0], K[0, 0])]:
        plot = Plot(daemon, path, view=view)
        loop = (A - B @ K, B * push, np.vstack([np.eye(2), -K]), [[0], [0], [direct]], 1)
        _, (truth,) = signal.dstep(loop, n=len(plot.points(0, BLUE)[0]))
        for panel in range(3):
            np.testing.assert_allclose(
                plot.points(panel, BLUE)[1], truth[:, panel], atol=0.005 * (np.ptp(truth[:, panel]) or 1)
            )


def test_each_set_point_is_reached_alone(daemon):
    plot = Plot(daemon, job_path(daemon, "lqr", model=DAMPED | {"c": [1, 2]}))
    finals = [[plot.points(panel, colour)[1][-1] for colour in (BLUE, VERMILION)] for panel in range(4)]
    inputs = np.linalg.solve(DAMPED["B"], np.eye(2) - DAMPED["A"])
    np.testing.assert_allclose(finals, np.vstack([np.eye(2), inputs]), atol=0.04)


def test_the_set_point_raised_is_the_one_that_a_user_would_move(daemon):
    def raised(**params):
        texts = Plot(daemon, job_path(daemon, "lqr", **params)).texts
        return [text for text in texts if text.startswith("set point of")]

    leaky = {"A": [[0.9, -0.1], [0.1, 0.999]], "B": [0.1, 0], "states": ["speed", "angle"]}
    assert raised(model=leaky) == ["set point of angle"]
    assert raised(model=leaky, setpoint=[0.01, None]) == ["set point of speed"]


def test_the_loop_gain_and_its_uncertainty_have_closed_forms(daemon):
    path = job_path(daemon, "evaluate", model={"A": 0.9, "B": 1}, K=0.5, uncertainty={"eps_A": 0.05, "eps_B": 0.2})
    frequency, decibels = Plot(daemon, path, view="bode").points(0, BLUE, log="x")
    assert_drawn(decibels, 20 * np.log10(abs(0.5 / (np.exp(2j * np.pi * 10**frequency) - 0.9))))
    cloud, _ = Plot(daemon, path, view="poles").points(0, SKY)
    assert sorted(set(cloud.round(2))) == [0.25, 0.35, 0.45, 0.55]


def test_no_uncertainty_is_drawn_when_the_residuals_reject_it(daemon, paths):
    log = paths["dataset"].rpartition("/")[2]
    plot = Plot(daemon, job_path(daemon, "identify", dataset=log, states="temperature", inputs="power"), view="step")
    assert not any("plants at the edge" in text for text in plot.texts)
    assert "residuals are correlated" in " ".join(plot.texts)


def test_a_curve_shows_its_percentiles(daemon, paths):
    curve = daemon.get(paths["matching"])["result"]["curve"]
    plot = Plot(daemon, paths["matching"])
    regret = curve["optimal"][0]
    assert_drawn(plot.points(0, BLUE)[0], curve["round"])
    assert_drawn(plot.points(0, BLUE)[1], regret["median"])
    assert_drawn(plot.points(0, BLUE, band=True)[1], regret["p10"] + regret["p90"][::-1])


def test_a_matching_without_ranks_says_how_to_get_them(daemon):
    path = job_path(daemon, "stable_matching", agent_utilities=[[1]], arm_utilities=[[1]], ranks=False)
    reply = daemon.call("GET", f"{path}/plot.svg")
    assert (reply.status, reply.json["code"]) == (422, "nothing_to_plot")
    assert "`ranks` true" in reply.json["detail"]


def test_an_empty_market_draws(daemon):
    path = f"/v1/markets/{daemon.post('/v1/markets', {})['id']}"
    assert "No round has been played yet." in Plot(daemon, path).texts


@pytest.mark.parametrize(
    ("name", "query", "field", "hint"),
    [
        ("identify", "view=bodee", "view", "bode"),
        ("identify", "view=poles&columns=power", "columns", "does not apply"),
        ("dataset", "columns=powr", "columns", "Did you mean"),
        ("dataset", "columns=" + "power," * 17, "columns", "at most 16"),
        ("dataset", "first=1440", "first", "1440 rows"),
        ("market", "width=10", "width", "280"),
    ],
)
def test_a_wrong_query_is_explained(daemon, paths, name, query, field, hint):
    reply = daemon.call("GET", f"{paths[name]}/plot.svg?{query}")
    assert (reply.status, reply.json["field"]) == (422, field)
    assert hint in reply.json["detail"]


def test_only_the_fit_needs_the_log(daemon, rng):
    dataset = daemon.upload(["x"], rng.normal(size=(100, 1)))
    path = job_path(daemon, "identify", dataset=dataset, states="x")
    assert "predicted 1 step ahead" in Plot(daemon, path).texts
    daemon.ok("DELETE", f"/v1/datasets/{dataset}")
    assert daemon.call("GET", f"{path}/plot.svg").status == 404
    assert "Poles" in Plot(daemon, path, view="poles").texts
