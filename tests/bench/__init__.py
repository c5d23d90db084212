"""Benchmarks. Each bench_NAME.py is a suite with `rows(daemon)`, which yields `Row`s;
or lists of cells, if it has a `HEADER` of its own.
"""

import time
from dataclasses import dataclass


@dataclass
class Row:
    """One comparison. Times are in seconds; `ratio` is peer / engine unless it is given."""

    work: str
    engine: float | None = None  # the job's compute_seconds
    end_to_end: float | None = None  # as an HTTP client sees it
    peer_name: str = ""
    peer: float | None = None
    target: float | None = None  # the least ratio that meets the goal
    ratio: float | None = None
    note: str = ""


def duration(seconds):
    if seconds is None:
        return ""
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def best_time(work, repeats=5, budget=3.0):
    """The shortest of up to `repeats` runs of `work`; it stops early once `budget` seconds are spent."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def time_job(daemon, body, path="/v1/run", repeats=5, budget=3.0):
    """Posts the encoded `body` repeatedly. Returns the best engine time, the best time end to end, and a reply."""
    replies = []
    end_to_end = best_time(lambda: replies.append(daemon.post(path, body)), repeats, budget)
    return min(reply["compute_seconds"] for reply in replies), end_to_end, replies[-1]
