"""Mixed load on a daemon that is killed at random moments, and an audit of what it acknowledged."""

import contextlib
import http.client
import itertools
import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from support.jobs import TINY, market_simulation


class Load:
    def __init__(self, daemon):
        self.daemon, self.stopping, self.keys = daemon, threading.Event(), itertools.count()
        people = {"agents": [{"id": f"a{i}"} for i in range(5)], "arms": [{"id": f"x{i}"} for i in range(5)]}
        self.market = "/v1/markets/" + daemon.post("/v1/markets", people)["id"]
        self.jobs, self.datasets, self.rounds = [], {}, []

    def post(self, path, body):
        """Retries under one key until it is acknowledged, as a careful client does."""
        key, deadline = {"Idempotency-Key": str(next(self.keys))}, time.monotonic() + 120
        while time.monotonic() < deadline:
            try:
                return self.daemon.post(path, body, key)
            except (OSError, http.client.HTTPException):
                time.sleep(0.005)
        raise TimeoutError(path)

    def submit_jobs(self):
        for path, body in (
            ("/v1/jobs?wait=60", TINY),
            ("/v1/jobs", TINY),
            ("/v1/jobs?wait=60", market_simulation(2000)),
        ):
            self.jobs.append(self.post(path, body)["id"])

    def upload(self):
        rows = (10, 100, 40_000)[len(self.datasets) % 3]
        text = f"a,b\n{len(self.datasets)},0.5\n".encode() + b"1,2\n" * rows
        self.datasets[self.post("/v1/datasets", text)["id"]] = hash(text)

    def play(self):
        played = self.post(self.market + "/rounds", {})
        rewards = [{"match": match["id"], "reward": len(self.rounds) % 3} for match in played["matches"]]
        assert self.post(self.market + "/rewards", {"rewards": rewards})["accepted"] == len(rewards)
        self.rounds.append(played)

    def repeat(self, action):
        while not self.stopping.is_set():
            action()

    def listed(self, path):
        ids, after = [], ""
        while after is not None:
            page = self.daemon.get(f"{path}?limit=1000{after}")
            ids += [item["id"] for item in page["items"]]
            after = page["next"] and f"&after={page['next']}"
        return sorted(ids)

    def audit(self):
        daemon, state = self.daemon, self.daemon.get(self.market)
        assert self.listed("/v1/jobs") == sorted(self.jobs)
        assert all(daemon.finished(job)["status"] == "succeeded" for job in self.jobs)
        assert self.listed("/v1/datasets") == sorted(self.datasets)
        assert all(hash(daemon.get(f"/v1/datasets/{each}/data")) == sent for each, sent in self.datasets.items())
        rewards = sum(len(played["matches"]) for played in self.rounds)
        assert (state["round"], state["rewards"]) == (len(self.rounds), rewards)
        assert all(daemon.get(f"{self.market}/rounds/{played['round']}") == played for played in self.rounds)
        with contextlib.closing(sqlite3.connect(daemon.db)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {"jobs": len(self.jobs), "data sets": len(self.datasets), "rounds": len(self.rounds), "rewards": rewards}

    @contextlib.contextmanager
    def running(self):
        actions = [self.submit_jobs, self.submit_jobs, self.upload, self.play, self.play]
        with ThreadPoolExecutor(len(actions)) as threads:
            clients = [threads.submit(self.repeat, action) for action in actions]
            try:
                yield
            finally:
                self.stopping.set()
        for client in clients:
            client.result()


def kill_under_load(daemon, kills, seed):
    """Returns how much was acknowledged, having checked that each piece is there exactly once."""
    load, moments = Load(daemon), random.Random(seed)
    # Coming back on the same port, it is never mistaken for another test's daemon.
    daemon.flags += ["--listen", f"127.0.0.1:{daemon.port}"]
    with load.running():
        for _ in range(kills):
            time.sleep(moments.uniform(0.01, 0.25))
            daemon.crash_and_restart()
    return load.audit()
