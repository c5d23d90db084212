"""The command line, and through it the C library, against a real daemon."""

import concurrent.futures
import contextlib
import json
import os
import pty
import re
import signal
import sqlite3
import subprocess

import numpy as np
import pytest
import scipy.linalg
from support.daemon import BUILD, ROOT, SANITIZER
from support.jobs import eventually
from support.proxy import FlakyProxy, nobody_listening, self_signed

HEATER = [ROOT / "examples/heater.csv", "--inputs", "power", "--outputs", "temperature", "--seed", 1]
SCALAR = ["riccati", "A=[[2]]", "B=[[1]]", "Q=1", "R=1"]
ENDLESS = ["train", "pendulum", "iterations=1000000000"]
QUICK_MODEL = ["--model", "arx", "--identify", "bootstrap_trials=200"]


class Command:
    def __init__(self, url, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("FLYBALL_")}
        self.env["FLYBALL_URL"] = url

    def __call__(self, *arguments, code=0, stdin=None, **env):
        command = [BUILD / "flyball", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, env=self.env | env, input=stdin, capture_output=True, text=True)
        assert done.returncode == code and "Sanitizer" not in done.stderr, done.stdout + done.stderr
        return (done.stderr + done.stdout if code else done.stdout).strip()

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def on_terminal(self, *arguments, interrupt_at=None):
        """The exit code and all that the terminal received."""
        screen, line = pty.openpty()
        process = subprocess.Popen([BUILD / "flyball", *arguments], env=self.env, stdout=line, stderr=line)
        os.close(line)
        shown = b""
        with open(screen, "rb", buffering=0) as reader, pytest.raises(OSError):  # how a terminal reports its end
            while True:
                shown += reader.read(4096)
                if interrupt_at and interrupt_at in shown:
                    process.send_signal(signal.SIGINT)
                    interrupt_at = None
        return process.wait(), shown.decode()


@pytest.fixture
def flyball(daemon, tmp_path):
    return Command(daemon.url, tmp_path)


def test_every_command_has_help_with_examples(flyball):
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?) +[A-Z]", flyball("--help"), re.M)
    assert {"design", "upload", "submit", "list", "show", "cancel", "market round"} <= set(names)
    for name in names:
        assert f"flyball {name}" in flyball(*name.split(), "--help").partition("Examples:")[2]


def test_exit_codes(flyball):
    assert "not a command" in flyball("desing", code=2)
    assert "--bogus is not an option" in flyball("list", "--bogus", code=2)
    assert "--limit needs a value" in flyball("list", "--limit", code=2)
    assert "usage: flyball show ID" in flyball("show", code=2)
    assert "not JSON" in flyball("submit", "riccati", "A=[[1,2]", code=2)
    assert "nothing has the id" in flyball("show", "no/such?id", code=4)
    assert "cannot read absent.csv" in flyball("upload", "absent.csv", code=6)
    assert "directory" in flyball("upload", ".", code=6)
    assert "line 3, column 2" in flyball("upload", "-", stdin="a,b\n1,2\n3,x\n", code=1)
    assert "not_stabilizable" in flyball("submit", "riccati", "A=[[2]]", "B=[[0]]", "Q=1", "R=1", code=1)
    assert '"field":"params.q"' in flyball("submit", *SCALAR, "q=1", "--json", code=1)
    with nobody_listening() as url:
        assert "FLYBALL_URL" in flyball("--url", url, "list", code=3)


def test_data_sets(flyball, daemon, tmp_path):
    (tmp_path / "a b&c.csv").write_text("t;x\n0;1,5\n1;2,5\n")
    dataset = flyball("upload", "a b&c.csv")
    assert daemon.get(f"/v1/datasets/{dataset}")["name"] == "a b&c.csv"
    assert dataset in flyball("list", "datasets") and "t, x" in flyball("show", dataset)
    flyball("download", dataset, "-o", "back.csv")
    assert (tmp_path / "back.csv").read_text() == flyball("download", dataset) + "\n" == "t,x\n0,1.5\n1,2.5\n"
    flyball("delete", dataset)
    assert daemon.call("GET", f"/v1/datasets/{dataset}").status == 404


def test_fields_from_words_and_files(flyball, tmp_path):
    A, B, Q = np.array([[1.1, 0.3], [0, 0.7]]), np.array([[0.0], [1.0]]), np.diag([2, 0.5])
    np.save(tmp_path / "A.npy", A)
    (tmp_path / "B.json").write_text(json.dumps(B.tolist()))
    (tmp_path / "rest.json").write_text('{"Q": 7, "R": 3}')
    expected = pytest.approx(scipy.linalg.solve_discrete_are(A, B, Q, 3))
    for command in ("submit", "run"):
        reply = flyball.json(command, "riccati", "A=@A.npy", "B=@B.json", "rest.json", "Q=[2,.5]")
        assert reply["result"]["P"] == expected
    request = json.dumps({"type": "riccati", "params": {"A": A.tolist(), "B": B.tolist(), "Q": 1}, "label": "whole"})
    job = flyball.json("submit", "-", "Q=[2,0.5]", "R=3", "--seed", 5, stdin=request)
    assert (job["result"]["P"], job["label"], job["seed"]) == (expected, "whole", 5)
    assert "4.2361" in flyball("submit", *SCALAR)  # 2 + sqrt(5)


def test_lists_cross_pages(flyball, daemon):
    label = "a label & more"
    body = {"type": "riccati", "params": {"A": [[2]], "B": [[1]], "Q": 1, "R": 1}, "label": label}
    ids = [daemon.post("/v1/jobs", body)["id"] for _ in range(205)]
    assert [job["id"] for job in flyball.json("list", "--label", label, "--limit", 203)] == ids[:1:-1]


def test_detach_cancel_and_wait(flyball):
    job = flyball(*ENDLESS, "--detach")
    assert re.search("queued|running", flyball("show", job))
    assert flyball("cancel", job) == f"{job} cancelled"
    assert "cancelled" in flyball("wait", job, code=1)


def test_a_terminal_gets_a_bar_and_an_interrupt_leaves_the_job(flyball):
    code, shown = flyball.on_terminal(*ENDLESS, interrupt_at=b"%")
    job = re.search(r"flyball cancel (\w+)", shown)[1]
    assert flyball("cancel", job).endswith("cancelled")
    assert code == 130 and "\r[" in shown


def test_users_text_cannot_drive_the_terminal(flyball, daemon):
    text = "\x1b]0;x\x07\x9b2J\u202e\x7f"
    table = {"columns": [text, "x"], "rows": [[text, 1], ["b", 2]]}
    dataset = daemon.post("/v1/datasets", table)["id"]
    job = flyball("submit", *SCALAR, "--label", text, "--detach")
    for arguments in (
        ["show", dataset],
        ["show", dataset, "--json"],
        ["download", dataset],
        ["list", "datasets"],
        ["list"],
        ["show", job],
        ["submit", "identify", f"dataset={dataset}", "states=[absent]"],
    ):
        shown = flyball.on_terminal(*arguments)[1]
        assert "\\u009b" in shown and not set(shown) & set("\x1b\x07\x9b\u202e\x7f"), arguments
    assert flyball.json("show", dataset)["columns"] == table["columns"]


def test_retries_take_effect_once(flyball, daemon, tmp_path):
    (tmp_path / "once.csv").write_text("a\n1\n")
    with FlakyProxy(daemon, "busy", "drop", "cut") as proxy:
        job = flyball.json("submit", *SCALAR, "--label", "once", "--url", proxy.url)
        assert len(proxy.requests) >= 4 and len({each["Idempotency-Key"] for each in proxy.requests[:4]}) == 1
        assert [each["id"] for each in daemon.get("/v1/jobs?label=once")["items"]] == [job["id"]]
        proxy.faults = ["drop"]
        dataset = flyball("upload", "once.csv", "--url", proxy.url)
        assert [each["id"] for each in daemon.get("/v1/datasets")["items"] if each["name"] == "once.csv"] == [dataset]
        proxy.faults = [None, "drop"]
        flyball("delete", job["id"], "--url", proxy.url)
        proxy.faults = ["busy"]
        assert "503" in flyball("list", "--retry", 0, "--url", proxy.url, code=3)


def test_a_broken_download_spares_the_old_file(flyball, daemon, tmp_path):
    dataset = daemon.upload(["a"], np.arange(100.0))
    (tmp_path / "kept.csv").write_text("old")
    with FlakyProxy(daemon, None, "cut") as proxy:
        flyball("download", dataset, "-o", "kept.csv", "--url", proxy.url, code=3)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept.csv", "old")]


def test_token_and_tls(flyball, daemon, tmp_path):
    context, certificate = self_signed(tmp_path)
    with FlakyProxy(daemon, tls=context) as proxy:
        assert "--cacert" in flyball("list", "--url", proxy.url, FLYBALL_TOKEN="s3cret", code=3)
        assert not proxy.requests
        flyball("list", "--url", proxy.url, "--cacert", certificate, FLYBALL_TOKEN="s3cret")
        assert proxy.requests[0]["Authorization"] == "Bearer s3cret"
        assert "line end" in flyball("list", "--url", proxy.url, FLYBALL_TOKEN="a\r\nX: y", code=6)


def test_a_program_on_the_shared_library(flyball, tmp_path):
    checks = [f"-fsanitize={SANITIZER}"] if SANITIZER else []
    flags = [f"-I{ROOT}/clients/c", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lflyball", "-ljansson", *checks]
    subprocess.run(["cc", "-std=c11", ROOT / "examples/gain.c", "-o", tmp_path / "gain", *flags], check=True)
    printed = subprocess.run(tmp_path / "gain", env=flyball.env, check=True, capture_output=True, text=True).stdout
    A, B = np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]])
    P = scipy.linalg.solve_discrete_are(A, B, np.eye(2), 1)
    K = np.linalg.solve(1 + B.T @ P @ B, B.T @ P @ A)
    assert [float(number) for number in re.findall(r"\d\.\d+", printed)] == pytest.approx(K[0], rel=1e-5)


def test_demo(tmp_path):
    env = os.environ | {"BUILD": str(BUILD), "TMPDIR": str(tmp_path)}
    done = subprocess.run(ROOT / "examples/demo", env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "Certificate  CERTIFIED" in done.stdout, done.stdout + done.stderr
    slowest, steady = (
        float(re.search(pattern, done.stdout)[1]) for pattern in ("constant (.*) s", r"changes by (\S+)")
    )
    assert (slowest, steady) == pytest.approx((60, 0.7), rel=0.03)  # what the log was made with
    assert not list(tmp_path.iterdir())


def test_the_example_log_is_what_its_script_writes():
    written = subprocess.run(["python3", ROOT / "examples/make_heater_log.py"], capture_output=True, check=True)
    assert written.stdout == HEATER[0].read_bytes()


def test_design_prints_what_the_jobs_found(flyball, daemon, tmp_path):
    options = ["--setpoint", 60, "--limits", "POWER=0:100", "--R", 0.002, "--export", "controller.c"]
    report = " ".join(flyball("design", *HEATER, *QUICK_MODEL, *options).split())
    lqr = daemon.get("/v1/jobs/" + re.search(r"LQR \((\w+)\)", report)[1])
    result = lqr["result"]
    assert result["input_limits"] == {"min": [0], "max": [100]} and result["dt"] == 5
    assert "Holds temperature 60," in report and result["operating_point"]["u"] == pytest.approx([39 / 0.7], rel=0.02)
    assert f"{result['K'][0][0]:.5g}" in report and f"{result['integral']['K'][0][0]:.5g}" in report
    printed_bound = float(re.search(r"at most (\S+) on any", report)[1])
    assert 1 <= printed_bound / result["certificate"]["cost_bound"] <= 1.001
    assert (tmp_path / "controller.c").read_bytes() == daemon.get(f"/v1/jobs/{lqr['id']}/export?format=c")
    assert (
        flyball("export", lqr["id"], "--format", "python").encode()
        == daemon.get(f"/v1/jobs/{lqr['id']}/export?format=python").strip()
    )
    assert "temperature[t]" in flyball("show", lqr["id"])


def test_design_from_states_in_several_logs(flyball, tmp_path, rng):
    A, B = np.array([[0.9, 0.2], [-0.2, 0.9]]), np.array([0, 1.0])
    for name in ("a.csv", "b.csv"):
        x, rows = np.zeros(2), []
        for u in rng.standard_normal(300):
            rows.append([*x, u])
            x = A @ x + B * u + 0.01 * rng.standard_normal(2)
        np.savetxt(tmp_path / name, rows, delimiter=",", header='p,v,"force, N"', comments="")
    arguments = ["design", "a.csv", "b.csv", "--states", "p,v", "--inputs", "force, N", "--Q", "[2,1]", "--R", 1]
    jobs = flyball.json(*arguments, "--dt", 0.1)
    P = scipy.linalg.solve_discrete_are(A, B[:, None], np.diag([2, 1]), 1)
    assert jobs["identify"]["result"]["diagnostics"]["transitions"] == 598
    assert jobs["lqr"]["result"]["K"][0] == pytest.approx(B @ P @ A / (1 + B @ P @ B), abs=0.02)
    period = float(re.search(r"period (\S+) samples", flyball(*arguments))[1])
    assert period == pytest.approx(2 * np.pi / np.arctan2(0.2, 0.9), rel=0.01)


def test_design_takes_a_stored_log(flyball, tmp_path):
    log = flyball("upload", HEATER[0])
    jobs = flyball.json("design", log, *HEATER[1:], *QUICK_MODEL)
    assert jobs["identify"]["params"]["dataset"] == [log] and jobs["lqr"]["result"]["dt"] == 5
    flyball("design", "ds_0", *HEATER[1:], code=4)
    assert "cannot read" in flyball("design", "ds_monday.csv", *HEATER[1:], code=6)


def test_design_says_when_it_is_not_certified(flyball):
    as_state = [word if word != "--outputs" else "--states" for word in HEATER]  # one state is too few
    report = flyball("design", *as_state, "--method", "ce", code=5)
    assert "CORRELATED" in report and "NOT CERTIFIED (residuals_correlated)" in report
    assert "--inputs" in flyball("design", HEATER[0], code=2)
    assert "not one of power" in flyball("design", *HEATER, "--limits", "fan=0:1", code=2)


def test_a_market(flyball, daemon):
    market = flyball("market", "create", "--agents", "a/b c,..", "--arms", "x", "seed=1")
    flyball("market", "arm", market, "x", "prefers=[..,a/b c]")
    played = flyball.json("market", "round", market)
    assert [(match["agent"], match["arm"]) for match in played["matches"]] == [("..", "x")]
    assert flyball.json("market", "reward", market, played["matches"][0]["id"] + "=-2.5")["accepted"] == 1
    assert flyball.json("market", "agent", market, "..")["arms"][0]["mean"] == -2.5
    assert flyball.json("market", "why", market, 1, "a/b c")["turned_down_by"][0]["arm"] == "x"
    assert flyball.json("market", "show", market, 1) == played
    flyball("market", "add", market, "--arms", "7")
    flyball("market", "history", market, 'history=[{"agent": "..", "arm": "7", "reward": 1}]')
    flyball("market", "agent", market, "a/b c", "--remove")
    flyball("market", "export", market, "-o", "market.json")
    copy = flyball.json("market", "create", "market.json")
    assert (copy["agents"], copy["arms"], copy["observed_pairs"]) == (1, 2, 2)
    flyball("market", "delete", market)
    listed = flyball("market", "list")
    assert copy["id"] in listed and market not in listed


def test_a_robot_travels_with_its_files(flyball, tmp_path):
    folder = tmp_path / "robot"
    (folder / "meshes").mkdir(parents=True)
    corners = ["v 0 0 0", "v 0.1 0 0", "v 0 0.1 0", "v 0 0 0.1"]
    (folder / "meshes/tip.obj").write_text("\n".join([*corners, "f 1 3 2", "f 1 2 4", "f 1 4 3", "f 2 3 4", ""]))
    (folder / "parts.xml").write_text('<mujoco><asset><mesh name="tip" file="tip.obj"/></asset></mujoco>')
    (folder / "robot.xml").write_text("""<mujoco><include file="parts.xml"/><compiler meshdir="meshes"/>
        <worldbody><body><joint name="j" type="slide" axis="1 0 0"/><geom type="mesh" mesh="tip"/></body></worldbody>
        <actuator><motor joint="j"/></actuator></mujoco>""")
    fields = ["env.reward=-abs(qpos[0] - 1)", "env.horizon=5", "iterations=1"]
    assert flyball.json("train", "custom", "--mjcf", "robot/robot.xml", *fields)["result"]["iterations"] == 1
    (folder / "parts.xml").write_text('<mujoco><asset><mesh file="../notes.txt"/></asset></mujoco>')
    assert "not a mesh" in flyball("train", "custom", "--mjcf", "robot/robot.xml", *fields, code=6)


def test_a_sweep(flyball, daemon):
    report = flyball(
        "sweep",
        "lqr",
        "model.A=[[2]]",
        "model.B=[[1]]",
        "--grid",
        "R=4,1",
        "--seeds",
        2,
        "--sweep",
        "score=cost",
        "--sweep",
        "lower_is_better=true",
    )
    assert re.search(r"^1 +4\.2361 ", report, re.M) and "{R 1}, by the median over 2 seeds" in report


def test_a_backup_is_a_private_database(flyball, daemon, tmp_path):
    dataset = daemon.upload(["a"], [1.0])
    flyball("backup", "copy.db")
    assert (tmp_path / "copy.db").stat().st_mode & 0o777 == 0o600
    with contextlib.closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        assert (dataset,) in copy.execute("SELECT id FROM datasets")


def test_waiting_outlasts_a_restart(start_daemon, tmp_path):
    daemon = start_daemon()
    with FlakyProxy(daemon) as proxy:  # it keeps one address while the daemon changes its port
        flyball = Command(proxy.url, tmp_path)
        job = flyball(*ENDLESS, "--detach")
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            waited = thread.submit(flyball, "wait", job, code=1)
            eventually(lambda: len(proxy.requests) >= 3)
            daemon.crash_and_restart()
            daemon.post(f"/v1/jobs/{job}/cancel", b"")
            assert "the job was cancelled" in waited.result()


def test_plots(flyball, daemon, tmp_path):
    dataset = flyball("upload", HEATER[0])
    flyball("plot", dataset, "--columns", "power", "--width", 500, "-o", "log.svg")
    drawn = daemon.get(f"/v1/datasets/{dataset}/plot.svg?columns=power&width=500")
    assert (tmp_path / "log.svg").read_bytes() == drawn
    view = flyball.json("plot", dataset, "--views")["views"][0]["name"]
    assert view in flyball("plot", dataset, "--view", "absent", code=1)
