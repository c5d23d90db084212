"""Rates are from wrk with 32 connections for 3 s, on the same two cores as the daemon. Latencies are 99th percentiles
of one Python client's calls; their ratio is idle over loaded, so 0.2x means five times the idle latency.
"""

import io
import re
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from support.daemon import encode
from support.jobs import eventually

from bench import Row

TITLE = "The service"
LQR = encode({"type": "lqr", "params": {"model": {"A": 1.01 * np.eye(3) + 0.01 * np.eye(3, k=1), "B": np.eye(3)}}})
TRAINING = {"type": "ars", "params": {"env": {"task": "pendulum"}, "iterations": 1_000_000}}


def requests_per_second(daemon, path, body=None):
    script = daemon.folder / "request.lua"
    script.write_text(f"wrk.method = 'POST'\nwrk.body = [==[{body.decode()}]==]" if body else "")
    report = subprocess.check_output(["wrk", "-t1", "-c32", "-d3s", "-s", script, daemon.url + path], text=True)
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])


def latencies(call, keep_going):
    times = []
    while keep_going(len(times)):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        time.sleep(0.001)
    return times


def p99(call, count=600):
    return np.percentile(latencies(call, lambda done: done < count), 99)


def p99_during(call, work):
    with ThreadPoolExecutor(1) as thread:
        start, running = time.perf_counter(), thread.submit(work)
        times = latencies(call, lambda done: done < 100 or not running.done())
        return np.percentile(times, 99), time.perf_counter() - start, running.result()


def against_idle(work, loaded, idle, note=""):
    return Row(work, None, loaded, "the idle daemon", idle, 0.2, idle / loaded, note)


def rates(daemon):
    health = requests_per_second(daemon, "/healthz")
    for work, path, target in (("`/v1/run`", "/v1/run", 0.1), ("`/v1/jobs?wait=`, durable", "/v1/jobs?wait=9", None)):
        rate = requests_per_second(daemon, path, LQR)
        note = f"{rate:,.0f} against {health:,.0f} requests/s"
        yield Row(
            f"{work}, `lqr` with n = 3, under wrk",
            None,
            1 / rate,
            "`/healthz`",
            1 / health,
            target,
            rate / health,
            note,
        )


def under_training(daemon, calls):
    idle = {name: p99(call) for name, call in calls.items()}
    jobs = [daemon.post("/v1/jobs", TRAINING)["id"] for _ in range(4)]
    eventually(lambda: daemon.get(f"/v1/jobs/{jobs[0]}")["status"] == "running")
    for name, call in calls.items():
        yield against_idle(f"{name}, with every worker on `ars`", p99(call), idle[name])
    cancels = latencies(lambda: daemon.post(f"/v1/jobs/{jobs.pop(0)}/cancel", None), lambda _: jobs)
    yield Row("Cancelling one of those jobs, at worst", None, max(cancels), "one second", 1, 1, 1 / max(cancels))


def gigabyte():
    header, block = io.BytesIO(), np.random.default_rng(1).random((1 << 14, 8)).tobytes()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (1 << 24, 8)})
    return [header.getvalue(), *[block] * 1024]


def under_bulk_work(daemon, play):
    idle, pieces = p99(play), gigabyte()

    def upload():
        request = urllib.request.Request(daemon.url + "/v1/datasets", pieces, {"Content-Length": sum(map(len, pieces))})
        return urllib.request.urlopen(request).headers["Location"]

    def delete():
        daemon.ok("DELETE", location)
        while float(re.search(rb"\nflyball_database_free_bytes (\S+)", daemon.get("/metrics"))[1]) < 1e9:
            time.sleep(0.1)

    def back_up():
        subprocess.run(["curl", "-sSf", "-o", "/dev/null", daemon.url + "/v1/backup"], check=True)

    loaded, seconds, location = p99_during(play, upload)
    yield against_idle("A market round during a 1 GB upload", loaded, idle, f"which took {seconds:.1f} s")
    for name, work in (("a backup of it", back_up), ("its deletion", delete)):
        loaded, seconds, _ = p99_during(play, work)
        yield against_idle(f"A market round during {name}", loaded, idle, f"which took {seconds:.1f} s")


def rows(daemon):
    people = {"agents": [{"id": f"a{i}"} for i in range(20)], "arms": [{"id": f"x{i}"} for i in range(20)]}
    market = daemon.post("/v1/markets", people)["id"]
    calls = {
        "A small `lqr`": lambda: daemon.post("/v1/run", LQR),
        "A market round": lambda: daemon.post(f"/v1/markets/{market}/rounds", b"{}"),
    }
    yield from rates(daemon)
    yield from under_training(daemon, calls)
    yield from under_bulk_work(daemon, calls["A market round"])
