"""The median over five seeds of the time that one worker takes to reach the thresholds of the thesis's Table 2.1,
confirmed on 20 fresh episodes. A seed that does not within the budget counts as never; if that is the median, the time
of the whole budget stands in, and the note says so. The peer is the task's faithful preset in a Gymnasium loop: the
steps that Flyball's own run of that preset took, evaluation included, times the measured time of a Gymnasium step under
its final policy. The suite takes about half an hour."""

import statistics
import tempfile
import time

import numpy as np
from support.daemon import ROOT, Daemon

from bench import Row
from bench.gym_search import Player, env_of

TITLE = "Random search to the thesis's thresholds"
SEEDS = range(1001, 1006)
THRESHOLDS_AND_BUDGETS = {"swimmer": (325, 2e6), "hopper": (3120, 3e6), "half_cheetah": (3430, 4e6)}


def reached(job):
    return job["result"]["stopped"] == "target"


def median_run(jobs, cost):
    return sorted(jobs, key=lambda job: (not reached(job), cost(job)))[len(jobs) // 2]


def all_steps(job):
    return job["result"]["steps"] + job["result"]["evaluation"]["steps_spent"]


def summary(jobs):
    episodes = [f"{job['result']['episodes']:,}" for job in jobs if reached(job)]
    return f"{len(episodes)} of {len(jobs)} seeds" + (f", in {' / '.join(episodes)} episodes" if episodes else "")


def rows(_daemon):
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder, Daemon(folder, "--workers", 1) as daemon:
        for task, (threshold, budget) in THRESHOLDS_AND_BUDGETS.items():
            params = {"env": env_of(task), "target_return": threshold, "max_steps": budget}
            faithful = [daemon.job("ars", seed, **params) for seed in SEEDS]
            fast = [daemon.job("ars", seed, **params, variant="fast") for seed in SEEDS]

            typical, player, start = median_run(faithful, all_steps), Player(task), time.perf_counter()
            player.explore(typical["result"]["policy"], typical["params"]["noise"], 20_000, np.random.default_rng(7))
            peer = all_steps(typical) * (time.perf_counter() - start) / player.steps
            for jobs, target in (faithful, None), (fast, 4):
                median = median_run(jobs, lambda job: job["compute_seconds"])
                scores = [player.score(job["result"]["policy"], 5) for job in jobs]
                note = f"{summary(jobs)}; the median policy scores {statistics.median(scores):,.0f} in Gymnasium"
                note += "" if reached(median) else "; the time is a lower bound"
                note += "" if reached(typical) else "; the peer's time is a lower bound"
                work = f"{task} to {threshold:,}, {median['params']['variant']}"
                yield Row(work, median["compute_seconds"], None, "ARS on Gymnasium", peer, target, note=note)
