"""The web page: how it is served, and a user's whole way through it in Chromium, with a token."""

import json
import os
import re
import subprocess

import pytest
from selenium.webdriver import Keys
from support.browser import Browser
from support.daemon import ROOT, SANITIZER, Daemon
from support.gallery import play_market

TOKEN = "a-token-for-the-page"
INPUT, OUTPUT, FILE = "=1+1", "<script>", "it's <b>$(hot).csv"
DROP = """
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([arguments[0]], arguments[1]));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
"""


class Authorised(Daemon):
    def call(self, method, path, body=None, headers=None):
        return super().call(method, path, body, {"Authorization": f"Bearer {TOKEN}"} if headers is None else headers)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Authorised(tmp_path_factory.mktemp("daemon"), env={"FLYBALL_TOKEN": TOKEN}) as started:
        yield started


@pytest.fixture(scope="module")
def session(daemon, tmp_path_factory):
    if SANITIZER:
        pytest.skip("A browser gives a sanitizer nothing more to check.")
    browser = Browser(tmp_path_factory.mktemp("browser"))
    try:
        browser.driver.get(daemon.url)
        browser.find("dialog[open]")
        browser.press("not-the-right-token", Keys.ENTER)
        browser.find("dialog[open] .problem", "not accepted")
        browser.press(TOKEN, Keys.ENTER)
        browser.find("h2", "Logs")
        yield browser
    finally:
        browser.driver.quit()


@pytest.fixture
def browser(session, daemon):
    yield session
    assert session.complaints() == []
    assert len(session.all("script")) == 1
    assert session.all("main b b, main i") == []
    loaded = session.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert all(name.removeprefix("blob:").startswith(daemon.url) for name in loaded)


def run_curl(box, folder):
    """Runs the commands that a box shows, as a user would paste them."""
    commands = box.get_property("textContent")
    assert TOKEN not in commands
    environment = os.environ | {"FLYBALL_TOKEN": TOKEN}
    return subprocess.run(
        ["bash", "-ec", commands], cwd=folder, env=environment, capture_output=True, check=True
    ).stdout


def assert_fits_a_narrow_window(browser):
    browser.resize(360, 700)
    assert browser.run("return document.documentElement.scrollWidth") <= 360
    browser.resize(1280, 900)


def test_the_files_need_no_token_and_allow_nothing_from_elsewhere(daemon):
    assert daemon.call("GET", "/v1/jobs", headers={}).status == 401
    page = daemon.call("GET", "/", headers={})
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    policy = page.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert not re.search(r"unsafe|\*|http|data:", policy)
    for file in (ROOT / "server/web/page").iterdir():
        assert daemon.call("GET", f"/page/{file.name}", headers={}).body == file.read_bytes()
    assert daemon.call("GET", "/page/absent.js", headers={}).status == 404


def test_from_a_dropped_log_to_a_downloaded_controller_by_keyboard(browser, daemon, tmp_path):
    browser.find("nav a", "Logs").click()
    browser.find(".drop")
    browser.run(DROP, "", "empty.csv")
    browser.find(".card .problem")
    log = (ROOT / "examples/heater.csv").read_text().replace("power,temperature", f"{INPUT},{OUTPUT}")
    browser.run(DROP, log, FILE)
    browser.find("h1", FILE)
    browser.plot("main")
    for name, role in [(INPUT, "input"), (OUTPUT, "output")]:
        browser.tab_to(browser.run("return arguments[0].control", browser.find(".roles label", name)))
        browser.press(role)
    assert_fits_a_narrow_window(browser)
    dataset = daemon.get("/v1/datasets")["items"][0]["id"]
    browser.find("button", "Download CSV").send_keys(Keys.ENTER)
    assert browser.downloaded(f"{dataset}.csv").startswith(b"time,'=1+1,<script>\n")
    shown = json.loads(run_curl(browser.all(".curl pre")[0], tmp_path))["params"]
    assert (shown["inputs"], shown["outputs"], shown["time"]) == ([INPUT], [OUTPUT], "time")

    browser.find("button", "Identify").send_keys(Keys.ENTER)
    before = browser.find(".certificate", "Certified").text
    step = browser.plot("#controller")
    browser.tab_to(browser.find(f"[aria-label='Weight on {OUTPUT}']"))
    browser.press(Keys.ARROW_RIGHT * 10, Keys.TAB, "50", Keys.TAB, Keys.TAB, "0", Keys.TAB, "100")
    browser.until(lambda: '"max":[100]' in browser.all("#controller .curl pre")[0].get_property("textContent"))
    after = browser.find("#controller [aria-busy=false] .certificate").text
    assert re.search(r"Cost bound\s+\S+", after)[0] != re.search(r"Cost bound\s+\S+", before)[0]
    assert "only while no input is at a limit" in after
    browser.until(lambda: browser.plot("#controller") != step)
    assert_fits_a_narrow_window(browser)

    browser.until(lambda: len(daemon.get("/v1/jobs?type=lqr")["items"]) == 1)  # the drafts are gone
    design = daemon.get(f"/v1/jobs/{daemon.get('/v1/jobs?type=lqr')['items'][0]['id']}")
    variance = daemon.get(f"/v1/jobs/{design['params']['model']}")["result"]["log"]["y"]["std"][0] ** 2
    assert design["params"]["Q"] == pytest.approx([10 / variance], rel=1e-3)
    assert design["result"]["operating_point"]["y"] == pytest.approx([50])
    browser.tab_to(browser.find("button", "Download the C controller"))
    browser.press(Keys.ENTER)
    program = browser.downloaded("controller.c")
    assert program == daemon.get(f"/v1/jobs/{design['id']}/export?format=c")
    for box in browser.all("#controller .curl pre"):
        run_curl(box, tmp_path)
    assert (tmp_path / "controller.c").read_bytes() == program
    assert "&lt;script&gt;" in (tmp_path / "step.svg").read_text()

    browser.find(".tabs button", "poles").send_keys(Keys.SPACE)
    browser.find("img[alt=Poles]")


def test_a_job_shows_its_progress_and_can_be_cancelled(browser, daemon):
    params = {"env": {"task": "pendulum"}, "iterations": 20000}
    browser.find("nav a", "Jobs").click()
    browser.find("h1", "Jobs")
    job = daemon.post("/v1/jobs", {"type": "ars", "params": params, "label": "<i>long</i>"})["id"]
    browser.find("tr", "<i>long</i>")
    browser.until(lambda: browser.find("progress").get_property("value") > 0)
    assert_fits_a_narrow_window(browser)
    browser.find("button", "Cancel").send_keys(Keys.ENTER)
    browser.find("tr .badge", "cancelled")
    assert daemon.get(f"/v1/jobs/{job}")["status"] == "cancelled"
    browser.find("td a", "ars").click()
    browser.find("h1", "<i>long</i>")
    browser.plot("main")


def test_a_market_shows_its_current_matching(browser, daemon, rng):
    market, played = play_market(daemon, rng, [OUTPUT, INPUT, "<i>"], ["north", "south"], 3)
    browser.find("nav a", "Markets").click()
    browser.find("td a", market).click()
    for match in played["matches"]:
        browser.find("tr", match["agent"] + match["arm"])
    browser.find("tr", played["unmatched"][0]["agent"] + "none")
    browser.plot("main")
    assert_fits_a_narrow_window(browser)
    daemon.post(f"/v1/markets/{market}/rounds", {"agents": [INPUT], "arms": ["south"]})
    browser.until(lambda: [row.text for row in browser.all("tbody tr")] == [f"{INPUT} south"])


def test_the_reference_covers_the_openapi_document(browser, daemon):
    browser.find("nav a", "API").click()
    browser.find(".entries")
    browser.run("document.querySelectorAll('.entries > details').forEach((entry) => entry.open = true)")
    browser.until(lambda: not browser.all(".entries > details > div:empty"))
    text = browser.find("main").get_property("textContent")
    api = daemon.get("/v1/openapi.json")
    for path, methods in api["paths"].items():
        assert all(f"{method.upper()} {path} {call['summary']}" in text for method, call in methods.items())
    for name, schema in api["components"]["schemas"].items():
        if name.endswith((".params", ".result")):
            assert all(member["description"] in text for member in schema["properties"].values()), name
    assert_fits_a_narrow_window(browser)
