"""Past each limit the refusal names it; and what operators watch."""

import contextlib
import http.client
import re
import select
import socket
import subprocess

import numpy as np
import pytest
from support.daemon import SANITIZER, Daemon, encode
from support.jobs import ENDLESS, TINY, eventually, market_simulation, start_running


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), timeout=60)


def answer_to(daemon, request):
    with connect(daemon) as client:
        client.sendall(request)
        reply = http.client.HTTPResponse(client)
        reply.begin()
        return reply.status, reply.read().decode()


def check_size_limits(daemon):
    for path, words in ((b"/v1/jobs", "32 MB"), (b"/v1/datasets", "--max-upload")):
        status, text = answer_to(daemon, b"POST %b HTTP/1.0\r\nContent-Length: 99999999999\r\n\r\n" % path)
        assert status == 413 and words in text
    assert "32 MB" in daemon.call("POST", "/v1/jobs", b" " * (33 << 20)).json["detail"]
    assert "4000000 values" in daemon.call("POST", "/v1/jobs", b"[" + b"{}," * 3_000_000).json["detail"]
    wide = {"means": np.ones((2000, 1)), "arm_rankings": [list(range(2000))], "trials": 100_000}
    assert "--job-memory" in daemon.refusal("matching", 413, **wide)["detail"]
    assert daemon.post("/v1/run", TINY)


def test_sizes(daemon):
    check_size_limits(daemon)


@pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer reserves terabytes of address space")
def test_sizes_under_a_memory_cap_of_one_gigabyte(tmp_path):
    with Daemon(tmp_path, "--workers", 2, wrapper=["prlimit", f"--as={1 << 30}"]) as daemon:
        check_size_limits(daemon)
        reply = daemon.call("POST", "/v1/jobs", b"[" + b"{}," * 1_900_000 + b"{}]")
        assert reply.status == 413 and "256 MB" in reply.json["detail"]


def test_a_chunked_upload_is_held_to_the_limit(start_daemon):
    daemon = start_daemon("--max-upload", 3)
    for pieces, status in ((25, 201), (40, 413)):
        connection = http.client.HTTPConnection("127.0.0.1", daemon.port)
        connection.request("POST", "/v1/datasets", (b"1,2\n" * 250 for _ in range(100 * pieces)))
        assert connection.getresponse().status == status
    assert [dataset["rows"] for dataset in daemon.get("/v1/datasets")["items"]] == [625_000]


def test_a_form_holds_one_file(daemon, tmp_path):
    (tmp_path / "log.csv").write_bytes(b"a,b\r\n" + b"1.5,2\r\n" * 400_000)
    command = ["curl", "-sS", daemon.url + "/v1/datasets?name=rig", "-F", f"file=@{tmp_path}/log.csv"]
    assert b'"name":"rig","columns":["a","b"],"rows":400000' in subprocess.check_output(command)
    assert b"second part" in subprocess.check_output([*command, "-F", "note=3,4"])


def test_a_full_queue_says_when_to_retry(start_daemon):
    daemon = start_daemon("--max-queued", 2)
    jobs = [daemon.post("/v1/jobs", ENDLESS)["id"] for _ in range(2)]
    reply = daemon.call("POST", "/v1/jobs", ENDLESS)
    assert (reply.status, reply.headers["Retry-After"]) == (429, "1") and "--max-queued" in reply.json["detail"]
    for job in jobs:
        daemon.post(f"/v1/jobs/{job}/cancel", None)
    eventually(lambda: daemon.call("POST", "/v1/jobs", TINY).status < 300)


def test_runs_that_are_not_stored_count_as_unfinished_jobs(start_daemon):
    daemon, body = start_daemon("--max-queued", 1), encode(ENDLESS)
    with connect(daemon) as caller:
        caller.sendall(b"POST /v1/run HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        eventually(lambda: daemon.call("POST", "/v1/jobs?wait=30", TINY).status == 429)
        assert "--max-queued" in daemon.call("POST", "/v1/run", ENDLESS).json["detail"]
    eventually(lambda: daemon.call("POST", "/v1/run", market_simulation(20_000)).status == 200)


def test_callers_who_wait_for_their_jobs_keep_no_other_body_out(start_daemon):
    daemon, body = start_daemon("--workers", 1), encode(ENDLESS).replace(b"0.5,", b"0.5," + b" " * (31 << 20))
    head = b"POST /v1/jobs?wait=600 HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
    with contextlib.ExitStack() as callers:
        for count in range(1, 10):
            callers.enter_context(connect(daemon)).sendall(head + body)
            eventually(lambda count=count: len(daemon.get("/v1/jobs")["items"]) == count)
    for job in daemon.get("/v1/jobs")["items"]:
        daemon.post(f"/v1/jobs/{job['id']}/cancel", None)


def test_jobs_wait_for_memory(start_daemon):
    daemon, large = start_daemon("--workers", 2, "--total-memory", 64), market_simulation(10**9, 30_000)
    first, second = start_running(daemon, large), daemon.post("/v1/jobs?wait=0.3", large)
    assert second["status"] == "queued" and daemon.post("/v1/jobs?wait=30", TINY)["status"] == "succeeded"
    daemon.post(f"/v1/jobs/{first}/cancel", None)
    eventually(lambda: daemon.get(f"/v1/jobs/{second['id']}")["status"] == "running")
    third = daemon.post("/v1/jobs?wait=0.1", large)
    for job in third, second:
        assert daemon.post(f"/v1/jobs/{job['id']}/cancel", None)["status"] == "cancelled"


def test_a_connection_past_the_limit_is_told_so(start_daemon):
    daemon = start_daemon("--max-connections", 3)
    with connect(daemon), connect(daemon), connect(daemon):
        status, text = answer_to(daemon, b"GET /healthz HTTP/1.0\r\n\r\n")
        assert status == 503 and "--max-connections" in text
    eventually(lambda: answer_to(daemon, b"GET /healthz HTTP/1.0\r\n\r\n")[0] == 200)


@pytest.mark.concurrent
def test_clients_that_trickle_are_cut_off(start_daemon):
    daemon = start_daemon("--idle-seconds", 1)
    openings = [b"GET /healthz HTTP/1.1\r\nX-Slow: ", b"POST /v1/jobs HTTP/1.0\r\nContent-Length: 9999\r\n\r\n"]
    with connect(daemon) as in_headers, connect(daemon) as in_body:
        for client, opening in zip((in_headers, in_body), openings, strict=True):
            client.sendall(opening)

        def both_closed():
            for client in (in_headers, in_body):
                with contextlib.suppress(OSError):
                    client.send(b" ")
            return len(select.select([in_headers, in_body], [], [], 0)[0]) == 2

        eventually(both_closed, 20)


def test_metrics_and_the_request_log(start_daemon):
    daemon = start_daemon()
    request = daemon.call("POST", "/v1/jobs?wait=30", TINY).headers["X-Request-Id"]
    daemon.call("GET", "/v1/jobs/line%0Abreak")
    lines = daemon.get("/metrics").decode().splitlines()
    samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    assert samples['flyball_request_seconds_count{method="GET",route="/v1/jobs/{id}",status="404"}'] == "1"
    assert samples['flyball_jobs_total{status="succeeded"}'] == "1"
    assert float(samples["process_resident_memory_bytes"]) > 1e6 and float(samples["flyball_database_bytes"]) > 0
    declared = {line.split()[2] for line in lines if line.startswith("# TYPE")}
    assert {re.sub(r"(_bucket|_sum|_count)?(\{.*)?$", "", name, count=1) for name in samples} == declared
    log = daemon.log.read_text()
    assert re.search(rf"Z info {request} POST /v1/jobs 201 [\d.]+ ms\n", log)
    assert all(re.match(r"\d{4}-", line) for line in log.splitlines())
