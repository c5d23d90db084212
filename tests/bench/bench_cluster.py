"""A daemon, nats-server and one-core workers, all on this machine. The sweep is 32 seeds of ARS on the pendulum,
timed from its submission to its summary. Dispatch is a sweep of 3,000 one-state Riccati equations on 50 workers: the
wall time per job, which includes two commits and the workers' own share of the cores. A worker that runs one-minute
ARS jobs makes, each minute, one dispatch, 30 reports and 23 checkpoints. The last two are timed from eight Python
threads that act as workers, with 16 kB checkpoints. The last row divides a minute by the sum: it is derived, not a
run of that many workers.
"""

import contextlib
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from support.cluster import Broker, metric, workers_in
from support.daemon import Daemon
from support.jobs import ENDLESS, TINY, eventually

from bench import Row

TITLE = "Workers on NATS"

SEARCH = {"type": "ars", "params": {"env": {"task": "pendulum"}, "variant": "V2-t", "iterations": 600}}
REPORTS_PER_MINUTE, CHECKPOINTS_PER_MINUTE = 30, 23
TINY_JOBS, CALLERS, CALLS_EACH = 3000, 8, 250


@contextlib.contextmanager
def cluster_of(count, parent):
    with (
        tempfile.TemporaryDirectory(dir=parent) as folder,
        Broker(folder) as broker,
        Daemon(folder, "--nats", broker.url) as daemon,
        workers_in(folder) as start,
    ):
        eventually(lambda: metric(daemon, "flyball_broker_connected"))
        for _ in range(count):
            start(broker.url, daemon.url)
        eventually(lambda: metric(daemon, "flyball_workers") == count)
        yield daemon


def run_sweep(daemon, job, seeds):
    assert daemon.job("sweep", job=job, seeds=seeds)["result"]["points"][0]["failed"] == 0


def cost_of_each(daemon, count, work):
    """The wall time, and the daemon's processor time, for each of the `count` things that `work` does."""
    processor, start = metric(daemon, "process_cpu_seconds_total"), time.perf_counter()
    work()
    wall = time.perf_counter() - start
    return wall / count, (metric(daemon, "process_cpu_seconds_total") - processor) / count


def upkeep(daemon):
    """The cost of a report, and of a checkpoint."""
    card = {"host": "bench", "release": daemon.get("/healthz")["version"], "cores": 1}
    jobs = [daemon.post("/v1/jobs", ENDLESS)["id"] for _ in range(CALLERS)]
    for job in jobs:
        daemon.ok("PUT", f"/v1/work/jobs/{job}/try", {"worker": job, "release": card["release"]})

    def report(job):
        daemon.ok("PUT", f"/v1/workers/{job}", card | {"attempts": [{"job": job, "attempt": "try"}]})

    def checkpoint(job):
        daemon.ok("PUT", f"/v1/work/jobs/{job}/try/checkpoint", bytes(16_000))

    def cost(call):
        def repeat(job):
            for _ in range(CALLS_EACH):
                call(job)

        with ThreadPoolExecutor(CALLERS) as callers:
            return cost_of_each(daemon, CALLERS * CALLS_EACH, lambda: list(callers.map(repeat, jobs)))

    return cost(report), cost(checkpoint)


def sweep_time(workers, folder):
    """The time that the sweep takes, and the share of it that the workers spend computing."""
    with cluster_of(workers, folder) as cluster:
        seconds, _ = cost_of_each(cluster, 1, lambda: run_sweep(cluster, SEARCH, 32))
        return seconds, metric(cluster, "flyball_job_compute_seconds_total") / workers / seconds


def rows(daemon):
    (one, _), (two, busy) = (min(sweep_time(workers, daemon.folder) for _ in range(2)) for workers in (1, 2))
    note = f"the two compute for {busy:.0%} of the time"
    yield Row("A sweep on two workers", None, two, "one worker", one, target=1.8, ratio=one / two, note=note)

    with cluster_of(50, daemon.folder) as cluster:
        dispatch = cost_of_each(cluster, TINY_JOBS, lambda: run_sweep(cluster, TINY, TINY_JOBS))
    with cluster_of(0, daemon.folder) as cluster:
        report, checkpoint = upkeep(cluster)
    for work, (wall, processor) in (
        ("Dispatch, 50 workers", dispatch),
        ("A report", report),
        ("A checkpoint", checkpoint),
    ):
        yield Row(work, end_to_end=wall, note=f"{1e6 * processor:.0f} µs of the daemon's processor time")

    minute = dispatch[0] + REPORTS_PER_MINUTE * report[0] + CHECKPOINTS_PER_MINUTE * checkpoint[0]
    note = f"one daemon can feed {60 / minute:,.0f}; by dispatch alone, {60 / dispatch[0]:,.0f}"
    yield Row(
        "A worker's minute", end_to_end=minute, peer_name="1,000 workers", ratio=0.06 / minute, target=1, note=note
    )
