"""Workers on a real NATS broker: the same results as on one daemon, whatever fails on the way."""

import http.server
import json
import os
import signal
import ssl
import subprocess
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from support.cluster import Broker, metric, workers_in
from support.daemon import BUILD, ROOT, SANITIZER, encode
from support.jobs import ENDLESS, TINY, eventually, start_running
from support.proxy import self_signed

MODEL = {"A": [[0.9, 0.1], [0, 0.8]], "B": [0, 1], "W": 0.01}
SHORT_LEASE = ("--lease-seconds", 2 if SANITIZER else 1)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    """Shared by the daemons of this file."""
    with Broker(tmp_path_factory.mktemp("broker")) as started:
        yield started


@pytest.fixture
def start_worker(start_daemon, tmp_path):  # after start_daemon, so that the workers stop first
    with workers_in(tmp_path) as start:
        yield start


def sweep(job, seeds=1):
    return {"type": "sweep", "params": {"job": job, "seeds": seeds}, "seed": 5}


def search(iterations):
    return {"type": "ars", "params": {"env": {"task": "pendulum"}, "variant": "V2-t", "iterations": iterations}}


def runs_of(daemon, parent):
    return [run["id"] for run in reversed(daemon.get(f"/v1/jobs?parent={parent}&limit=1000")["items"])]


def queue_run(daemon, job):
    """Any job goes to the workers as the one run of a sweep."""
    return runs_of(daemon, daemon.post("/v1/jobs", sweep(job))["id"])[0]


def result_of(daemon, job):
    job = daemon.finished(job)
    assert job["status"] == "succeeded", job.get("error")
    return job["result"]


def status_of(daemon, job):
    return daemon.get(f"/v1/jobs/{job}")["status"]


def workers_of(daemon):
    return {worker["id"]: worker for worker in daemon.get("/v1/workers")["items"]}


def restart(daemon):
    daemon.flags += ["--listen", f"127.0.0.1:{daemon.port}"]
    daemon.crash_and_restart()


def report(daemon, worker, release=None):
    release = release or daemon.get("/healthz")["version"]
    return daemon.ok("PUT", f"/v1/workers/{worker}", {"host": "test", "release": release, "cores": 2})


def claim(daemon, job, attempt, worker="one"):
    """Acts as a worker would, and returns the attempt's path and what was granted."""
    path = f"/v1/work/jobs/{job}/{attempt}"
    return path, daemon.ok("PUT", path, {"worker": worker, "release": report(daemon, worker)["release"]})


def test_a_sweep_outlasts_a_killed_worker_a_restarted_broker_and_a_restarted_daemon(
    daemon, start_daemon, start_worker, tmp_path
):
    body = sweep(search(2 if SANITIZER else 15), 100)
    with Broker(tmp_path) as broker:
        cluster = start_daemon("--nats", broker.url, *SHORT_LEASE)
        parent = cluster.post("/v1/jobs", body)["id"]
        workers = [start_worker(broker.url, cluster.url) for _ in range(2)]

        def after_some_more_runs():
            queued = metric(cluster, "flyball_jobs_queued")
            assert queued > 10
            eventually(lambda: metric(cluster, "flyball_jobs_queued") <= queued - 5)

        doomed = workers[0].id

        def frozen_with_a_job():
            workers[0].process.send_signal(signal.SIGSTOP)
            if workers_of(cluster).get(doomed, {}).get("running"):
                return True
            workers[0].process.send_signal(signal.SIGCONT)

        eventually(frozen_with_a_job)
        workers[0].kill()
        after_some_more_runs()
        broker.kill()
        broker.start()
        after_some_more_runs()
        assert metric(cluster, "flyball_jobs_republished_total") > 0
        restart(cluster)
        start_worker(broker.url, cluster.url)
        after_some_more_runs()
        summary = result_of(cluster, parent)
        assert broker.ask("STREAM.NAMES")["total"] == 1  # the first run's queue is gone

    alone = daemon.post("/v1/jobs", body)["id"]
    expected = result_of(daemon, alone)
    assert len(set(expected["points"][0]["scores"])) == 100
    for ours, theirs in zip(summary["points"][0].pop("jobs"), expected["points"][0].pop("jobs"), strict=True):
        assert result_of(cluster, ours) == result_of(daemon, theirs)
    assert summary == expected


@pytest.mark.concurrent
def test_data_sets_and_results_travel_both_ways(broker, start_daemon, start_worker):
    cluster = start_daemon("--nats", broker.url)
    start_worker(broker.url, cluster.url, "--workers", 2)

    def here_and_there(kind, **params):
        run = cluster.finished(queue_run(cluster, {"type": kind, "params": params}))
        return cluster.job(kind, seed=run["seed"], **params)["result"], result_of(cluster, run["id"]), run["id"]

    here, there, _ = here_and_there("simulate", model=MODEL, steps=40_000)  # more than one call's rows
    log = there.pop("dataset")
    assert cluster.get(f"/v1/datasets/{log}/data") == cluster.get(f"/v1/datasets/{here.pop('dataset')}/data")
    assert here == there
    here, there, model = here_and_there("identify", dataset=log, states=["x1", "x2"], inputs=["u1"])
    assert here == there
    np.testing.assert_allclose(there["model"]["A"], MODEL["A"], atol=0.02)
    here, there, _ = here_and_there("lqr", model=model)
    assert here == there

    hopeless = {"A": [[2]], "B": [[0]], "Q": 1, "R": 1}
    failed = cluster.finished(queue_run(cluster, {"type": "riccati", "params": hopeless}))
    assert failed["error"] | {"job": ""} == cluster.refusal("riccati", **hopeless) | {"job": ""}
    assert [worker["finished"] for worker in workers_of(cluster).values()] == [4]


@pytest.mark.concurrent
def test_progress_cancel_and_timeout(broker, start_daemon, start_worker):
    cluster = start_daemon("--nats", broker.url, "--lease-seconds", 2)
    never_run = cluster.post("/v1/jobs", sweep(TINY, 20))["id"]
    assert cluster.post("/v1/jobs?wait=30", TINY)["status"] == "succeeded"  # short jobs need no worker
    assert cluster.post(f"/v1/jobs/{never_run}/cancel", {})["status"] == "cancelled"

    worker = start_worker(broker.url, cluster.url)
    job = start_running(cluster, search(10**6))
    eventually(lambda: cluster.get(f"/v1/jobs/{job}")["progress"] > 0)
    assert workers_of(cluster)[worker.id]["status"] == "working"
    assert metric(cluster, "flyball_workers") == metric(cluster, "flyball_worker_jobs_running") == 1
    assert worker.id.encode() in subprocess.check_output(
        [BUILD / "flyball", "workers"], env=os.environ | {"FLYBALL_URL": cluster.url}
    )
    cluster.post(f"/v1/jobs/{job}/cancel", {})
    ended = cluster.finished(job)
    assert (ended["status"], ended["result"]["stopped"]) == ("cancelled", "cancelled")
    assert cluster.call("POST", "/v1/jobs?wait=30", ENDLESS | {"timeout": 0.05}).json["code"] == "timeout"


def test_a_frozen_worker_is_replaced_and_a_running_job_outlasts_the_daemon(broker, start_daemon, start_worker):
    cluster = start_daemon("--nats", broker.url, *SHORT_LEASE)
    slow = start_worker(broker.url, cluster.url)
    job = start_running(cluster, search(10**6))
    slow.process.send_signal(signal.SIGSTOP)
    eventually(lambda: status_of(cluster, job) == "queued")
    other = start_worker(broker.url, cluster.url)
    eventually(lambda: workers_of(cluster).get(other.id, {}).get("running"))
    slow.process.send_signal(signal.SIGCONT)
    assert slow.logged(f"{job} was dropped")

    cluster.flags += ["--lease-seconds", "600"]
    restart(cluster)
    eventually(lambda: workers_of(cluster).get(other.id, {}).get("running"))
    cluster.post(f"/v1/jobs/{job}/cancel", {})
    assert cluster.finished(job)["result"]["iterations"] > 0
    assert other.logged(f"{job} cancelled") and other.log.read_text().count(job) == 1


def test_a_worker_resumes_from_anothers_checkpoint(broker, start_daemon, start_worker):
    cluster = start_daemon("--nats", broker.url)
    first = start_worker(broker.url, cluster.url)
    long_job = start_running(cluster, search(10**6))
    eventually(lambda: b'/checkpoint",status="204"' in cluster.get("/metrics"))
    first.process.terminate()
    assert first.process.wait(60) == 0
    checkpoint = cluster.get(claim(cluster, long_job, "reader")[0] + "/checkpoint")

    # Only from that checkpoint can a job of one iteration come to have done more.
    job = queue_run(cluster, search(1))
    cluster.ok("PUT", claim(cluster, job, "writer", "two")[0] + "/checkpoint", checkpoint)
    cluster.ok("DELETE", "/v1/workers/two")
    start_worker(broker.url, cluster.url)
    assert result_of(cluster, job)["iterations"] > 1


def test_an_attempt_that_was_revoked_changes_nothing(broker, start_daemon):
    cluster = start_daemon("--nats", broker.url)
    job = queue_run(cluster, TINY)
    draft, rows = {"index": 0, "columns": ["a", "b"]}, np.arange(4.0).tobytes()
    old, _ = claim(cluster, job, "old")
    assert claim(cluster, job, "old")[0] == old  # a claim can be repeated
    assert (
        cluster.call("PUT", f"{old}er", {"worker": "two", "release": report(cluster, "two")["release"]}).status == 409
    )
    cluster.ok("PUT", f"{old}/checkpoint", b"first")
    abandoned = cluster.ok("PUT", f"{old}/dataset", draft)["id"]
    cluster.ok("DELETE", "/v1/workers/one")

    new, _ = claim(cluster, job, "new", "two")
    late = {"checkpoint": b"late", "dataset": draft, "rows?index=0&first=0": rows}
    for suffix, body in (late | {"outcome": {"status": "succeeded", "result": {}}}).items():
        assert cluster.call("PUT", f"{old}/{suffix}", body).status == 409
    assert cluster.get(f"{new}/checkpoint") == b"first"

    kept = cluster.ok("PUT", f"{new}/dataset", draft)["id"]
    assert cluster.ok("PUT", f"{new}/dataset", draft)["id"] == kept != abandoned
    for first in 0, 0, 2:
        cluster.ok("PUT", f"{new}/rows?index=0&first={first}", rows)
    assert cluster.call("PUT", f"{new}/rows?index=0&first=4", b"ragged").status == 400
    assert cluster.call("PUT", f"{new}/outcome", {"status": "succeeded"}).status == 422
    assert cluster.get("/v1/datasets")["items"] == []
    outcome = {"status": "succeeded", "result": {"residual": 0.5}, "datasets": 1}
    cluster.ok("PUT", f"{new}/outcome", outcome)
    assert cluster.call("PUT", f"{new}/outcome", outcome | {"result": {}}).status == 409
    assert result_of(cluster, job) == outcome["result"]
    assert [dataset["id"] for dataset in cluster.get("/v1/datasets")["items"]] == [kept]
    assert cluster.download(kept)["b"].tolist() == [1, 3, 1, 3]


def test_a_result_is_refused_if_a_restart_lost_its_data_set(broker, start_daemon):
    cluster = start_daemon("--nats", broker.url)
    job = queue_run(cluster, TINY)
    path, _ = claim(cluster, job, "first")
    cluster.ok("PUT", f"{path}/dataset", {"index": 0, "columns": ["a"]})
    restart(cluster)
    assert status_of(cluster, job) == "running"
    assert cluster.call("PUT", f"{path}/outcome", {"status": "succeeded", "result": {}, "datasets": 1}).status == 409
    assert status_of(cluster, job) == "queued"


def test_a_job_is_failed_only_for_a_worker_that_it_had_to_itself(broker, start_daemon):
    cluster = start_daemon("--nats", broker.url, "--lease-seconds", 1)
    guilty, bystander, also_bystander, slow = (queue_run(cluster, TINY) for _ in range(4))
    for death in range(3):
        assert claim(cluster, guilty, f"try{death}", "own" if death == 2 else "shared")[1]["alone"] == (death == 2)
        for job in bystander, also_bystander:
            claim(cluster, job, f"try{death}", "shared")
        path, granted = claim(cluster, slow, f"try{death}", "slow" if death < 2 else "shared")
        assert not granted["alone"]
        eventually(lambda: metric(cluster, "flyball_worker_jobs_running") == 0)
        assert cluster.call("GET", f"{path}/checkpoint").status == 409  # so its worker did not die
    assert cluster.finished(guilty)["error"]["code"] == "killed_workers"
    assert {status_of(cluster, job) for job in (bystander, also_bystander, slow)} == {"queued"}


def test_a_job_that_crashes_its_workers_is_failed_and_a_stop_blames_nobody(
    broker, start_daemon, start_worker, tmp_path
):
    fault = tmp_path / "fault.so"  # only a MuJoCo job starts a process
    source = b"#include <signal.h>\nint posix_spawn(void) { return raise(SIGSEGV); }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", fault], input=source, check=True)
    faulty = {"LD_PRELOAD": str(fault), "ASAN_OPTIONS": "verify_asan_link_order=0:handle_segv=0"}
    robot = json.loads((ROOT / "examples/kangaroo.json").read_text())
    robot["env"]["mjcf"] = (ROOT / "examples/kangaroo.xml").read_text()

    cluster = start_daemon("--nats", broker.url, "--lease-seconds", 600)
    bystander = cluster.post("/v1/jobs", search(10**6))["id"]
    for stop in range(3):
        path, _ = claim(cluster, bystander, f"try{stop}")
        cluster.ok("PUT", f"{path}/outcome", {"status": "cancelled"})
    job = queue_run(cluster, {"type": "ars", "params": robot | {"iterations": 1}})
    for _ in range(2):
        assert start_worker(broker.url, cluster.url, "--workers", 2, env=faulty).process.wait(30) == -signal.SIGSEGV
    assert cluster.finished(job)["error"]["code"] == "crashed"

    worker = start_worker(broker.url, cluster.url)
    eventually(lambda: status_of(cluster, bystander) == "running")
    worker.process.terminate()
    assert worker.process.wait(60) == 0
    assert status_of(cluster, bystander) == "queued" and worker.id not in workers_of(cluster)


def test_daemons_share_a_broker_that_loses_jobs(broker, start_daemon, start_worker):
    first, second = start_daemon("--nats", broker.url), start_daemon("--nats", broker.url)
    jobs = queue_run(first, TINY), queue_run(second, TINY)
    queue = report(first, "one")["queue"]
    eventually(lambda: broker.ask(f"STREAM.PURGE.{queue}").get("purged"))
    start_worker(broker.url, first.url)
    assert result_of(first, jobs[0]) == first.post("/v1/run", TINY)["result"]
    assert metric(first, "flyball_jobs_republished_total") == 1
    assert status_of(second, jobs[1]) == "queued"


def test_a_worker_of_another_release_refuses_the_work(broker, start_daemon, start_worker):
    cluster = start_daemon("--nats", broker.url)
    job = queue_run(cluster, TINY)
    orders = report(cluster, "old", "0.0.1")
    assert workers_of(cluster)["old"]["status"] == "refusing" and metric(cluster, "flyball_worker_cores") == 0
    assert cluster.call("PUT", f"/v1/work/jobs/{job}/try", {"worker": "old", "release": "0.0.1"}).status == 422

    paths = []

    class NewerDaemon(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            paths.append(self.path)
            time.sleep(0.05)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(orders | {"release": "99.0.0"}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), NewerDaemon) as newer:
        worker = start_worker(broker.url, f"http://127.0.0.1:{newer.server_port}")
        for _ in range(6):
            newer.handle_request()
        worker.kill()
    assert worker.logged("refusing work: the daemon is release 99.0.0")
    assert set(paths) == {f"/v1/workers/{worker.id}"}


def test_tokens_are_needed_and_credentials_are_never_shown(start_daemon, start_worker, tmp_path):
    full, read_only, tokens = "full-" * 4, "read-" * 4, tmp_path / "tokens"
    tokens.write_text(f"{read_only} read-only\n{full}\n")
    with Broker(tmp_path, "--user", "ann", "--pass", "sesame") as broker:
        url = broker.url.replace("//", "//ann:sesame@")
        cluster = start_daemon("--nats", url, "--token-file", tokens)
        for path, methods in cluster.get("/v1/openapi.json")["paths"].items():
            for method in methods if path.startswith(("/v1/work/", "/v1/workers/")) else ():
                assert cluster.call(method.upper(), path).status == 401
                assert cluster.call(method.upper(), path, None, {"Authorization": f"Bearer {read_only}"}).status == 403

        server = cluster.url.replace("//", "//ann:sesame@")
        reader = start_worker(url, server, env={"FLYBALL_TOKEN": read_only})
        stranger = start_worker(url.replace("sesame", "sesame2"), cluster.url, env={"FLYBALL_TOKEN": full})
        worker = start_worker(broker.url, server, "--token-file", tokens, env={"FLYBALL_NATS_AUTH": "ann:sesame"})
        assert reader.logged("read-only") and stranger.logged("Could not connect")
        job = cluster.post("/v1/jobs?wait=60", sweep(TINY), {"Authorization": f"Bearer {full}"})
        assert job["status"] == "succeeded"
        for each in cluster, reader, stranger, worker:
            assert "sesame" not in each.log.read_text() + Path(f"/proc/{each.process.pid}/cmdline").read_text()


def test_both_links_can_use_tls_and_check_the_certificate(start_daemon, start_worker, tmp_path):
    _, certificate = self_signed(tmp_path)
    key, trusting = tmp_path / "key.pem", {"SSL_CERT_FILE": certificate}
    with Broker(tmp_path, "--tls", "--tlscert", certificate, "--tlskey", key) as broker:
        url = broker.url.replace("nats:", "tls:")
        cluster = start_daemon("--nats", url, "--tls-cert", certificate, "--tls-key", key, env=trusting)
        wary_daemon, wary_worker = start_daemon("--nats", url), start_worker(url, cluster.url)
        start_worker(url, cluster.url, env=trusting)
        context = ssl.create_default_context(cafile=certificate)
        with urllib.request.urlopen(f"{cluster.url}/v1/jobs?wait=20", encode(sweep(TINY)), context=context) as reply:
            assert json.load(reply)["status"] == "succeeded"
        assert wary_worker.logged("waiting for the daemon: SSL peer certificate")
        eventually(lambda: "Could not connect: SSL" in wary_daemon.log.read_text(), 10)


def test_without_a_broker_there_are_no_workers(daemon):
    assert daemon.get("/v1/workers") == {"items": []}
    assert "--nats" in daemon.call("PUT", "/v1/workers/one", {"host": "", "release": "", "cores": 1}).json["detail"]
    assert subprocess.run([BUILD / "flyballd", "--worker"], capture_output=True).returncode == 2
