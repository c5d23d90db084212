"""Matching from utilities is set against sorting every row of both matrices with `numpy.argsort`, which is where
matchingR spends its time; the baseline does no matching at all. Correlated utilities are a common quality plus a
tenth as much private taste. The simulations are set against NumPy, with scores computed for all trials at once and
deferred acceptance in Python; the peer runs a tenth of the trials and its time is scaled. A live round is timed
through HTTP with an idempotency key, as the median of rounds 21 to 60, against one `stable_matching` (the
engine's time, on the same market's true means or on a random market, whichever is less) plus one SQLite commit on the
same disk; a ratio of 0.5 is within 2x. Single rewards are set against that disk's commit rate.
"""

import io
import re
import selectors
import socket
import sqlite3
import statistics
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from support.daemon import Daemon, encode

from bench import Row, best_time, time_job

TITLE = "Matching"


def stored(daemon, matrix):
    file = io.BytesIO()
    np.save(file, matrix)
    return {"dataset": daemon.post("/v1/datasets", file.getvalue())["id"]}


def time_matching(daemon, own, theirs, capacity=1):
    """The engine's time for one `stable_matching` of these utilities, and the time end to end."""
    params = {"agent_utilities": stored(daemon, own), "arm_utilities": stored(daemon, theirs), "capacities": capacity}
    engine, end_to_end, _ = time_job(daemon, encode({"type": "stable_matching", "params": params}))
    for name in ("agent_utilities", "arm_utilities"):
        daemon.ok("DELETE", "/v1/datasets/" + params[name]["dataset"])
    return engine, end_to_end


def utilities_row(daemon, rng, agents, arms, capacity, correlated):
    def side(rows, cols):
        return rng.random(cols) + 0.1 * rng.random((rows, cols)) if correlated else rng.random((rows, cols))

    own, theirs = side(agents, arms), side(arms, agents)
    engine, end_to_end = time_matching(daemon, own, theirs, capacity)
    peer = best_time(lambda: (np.argsort(own), np.argsort(theirs)), 3)
    work = f"Utilities, {agents:,} x {arms:,}, capacity {capacity}, {'correlated' if correlated else 'random'}"
    return Row(work, engine, end_to_end, "numpy.argsort", peer, 1 if correlated else 3)


def gale_shapley(rankings, places):
    holder, tried = [None] * len(places), [0] * len(rankings)
    for agent in range(len(rankings)):
        while agent is not None:
            arm = rankings[agent][tried[agent]]
            tried[agent] += 1
            if holder[arm] is None or places[arm][agent] < places[arm][holder[arm]]:
                holder[arm], agent = agent, holder[arm]
    return [ranking[count - 1] for ranking, count in zip(rankings, tried, strict=True)]


def numpy_ucb(rng, means, arm_rankings, horizon, trials):
    """Each agent's mean earnings under Algorithm 5."""
    places = np.argsort(arm_rankings).tolist()
    counts, sums = np.zeros((2, trials, *means.shape))
    trial, agent = np.ogrid[:trials, : len(means)]
    for t in range(1, horizon + 1):
        with np.errstate(all="ignore"):
            bounds = np.where(counts > 0, sums / counts + np.sqrt(1.5 * np.log(t) / counts), np.inf)
        arm = np.array([gale_shapley(rankings, places) for rankings in np.argsort(-bounds, kind="stable").tolist()])
        counts[trial, agent, arm] += 1
        sums[trial, agent, arm] += rng.normal(means[agent, arm])
    return (counts * means).sum(2).mean(0)


def simulation_row(daemon, rng, work, means, arm_rankings, horizon, trials, target):
    params = {"means": means, "arm_rankings": arm_rankings, "horizon": horizon, "trials": trials}
    engine, end_to_end, _ = time_job(daemon, encode({"type": "matching", "params": params}), repeats=3)
    peer = 10 * best_time(lambda: numpy_ucb(rng, means, arm_rankings, horizon, trials // 10), 1)
    return Row(work, engine, end_to_end, "NumPy", peer, target)


def commit_seconds(folder):
    with closing(sqlite3.connect(folder / "commits.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (x)")
        return statistics.median(best_time(lambda: db.execute("INSERT INTO t VALUES (1)"), 1) for _ in range(200))


def new_market(daemon, agents, arms):
    return "/v1/markets/" + daemon.post("/v1/markets", {"agents": agents, "arms": arms, "seed": 1})["id"]


def numbered(count):
    return [{"id": str(k)} for k in range(count)]


def play(daemon, path, rounds, reward):
    """Returns each round's time, and its mean reward."""
    times, means = [], []
    for turn in range(rounds):
        start = time.perf_counter()
        reply = daemon.call("POST", path + "/rounds", b"{}", {"Idempotency-Key": str(turn)})
        times.append(time.perf_counter() - start)
        matches = reply.json["matches"]
        values = reward(*np.array([(int(m["agent"]), int(m["arm"])) for m in matches]).T)
        reports = [{"match": m["id"], "reward": value} for m, value in zip(matches, values.tolist(), strict=True)]
        daemon.post(path + "/rewards", {"rewards": reports})
        means.append(values.mean())
    return times, means


def round_row(daemon, rng, size, ranked, commit):
    arms = numbered(size)
    theirs = rng.random((size, size)) if ranked else np.tile(rng.random(size), (size, 1))
    for arm, utilities in zip(arms, theirs, strict=True) if ranked else ():
        arm["prefers"] = np.argsort(-utilities).astype(str)
    means = rng.normal(size=size) + rng.normal(size=(size, size))
    times, _ = play(daemon, new_market(daemon, numbered(size), arms), 60, lambda i, j: rng.normal(means[i, j]))
    # The quicker of this market's matching and a random one's, so that a slow one does not flatter the round.
    matching = min(time_matching(daemon, *sides)[0] for sides in ((means, theirs), rng.random((2, size, size))))
    took, peer = statistics.median(times[20:]), matching + commit
    work = f"Live round, {size:,} x {size:,}, arms rank {'by their own lists' if ranked else 'by score'}"
    return Row(work, None, took, "one matching and one commit", peer, 0.5, peer / took)


def sparse_row(folder, rng, agents=5000, arms=20000):
    quality = rng.normal(size=arms)
    members = [{"id": str(k), "candidates": rng.choice(arms, 50, replace=False).astype(str)} for k in range(agents)]
    with TemporaryDirectory(dir=folder) as own, Daemon(own) as daemon:
        path = new_market(daemon, members, numbered(arms))
        times, means = play(daemon, path, 20, lambda _, arm: rng.normal(quality[arm]))
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1])
    note = (
        f"peak memory {peak / 1024:.0f} MB (goal: under 300); mean reward in round 20 is {means[-1]:.2f}, "
        f"against {quality.mean():.2f} for random matching"
    )
    return Row(f"Live round, {agents:,} x {arms:,}, 50 candidates each", None, statistics.median(times), note=note)


def post_all(port, path, bodies, connections):
    """Posts each body once, keeping one request under way on each connection."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n".encode()
    waiting = [head % len(body) + body for body in bodies]
    with selectors.DefaultSelector() as ready:
        for _ in range(connections):
            link = socket.create_connection(("127.0.0.1", port))
            ready.register(link, selectors.EVENT_READ, bytearray())
            link.sendall(waiting.pop())
        while ready.get_map():
            for key, _ in ready.select():
                key.data.extend(key.fileobj.recv(4096))
                if not key.data.endswith(b"}\n"):
                    continue
                assert b'"accepted":1' in key.data, key.data
                key.data.clear()
                if waiting:
                    key.fileobj.sendall(waiting.pop())
                else:
                    ready.unregister(key.fileobj).fileobj.close()


def rewards_row(daemon, rng, commit):
    path = new_market(daemon, numbered(1000), numbered(1000))
    matches = [match["id"] for _ in range(20) for match in daemon.post(path + "/rounds", {})["matches"]]
    bodies = [encode({"rewards": [{"match": match, "reward": rng.normal()}]}) for match in rng.permutation(matches)]
    each = best_time(lambda: post_all(daemon.port, path + "/rewards", bodies, 64), 1) / len(bodies)
    note = f"{1 / each:,.0f} rewards a second, {1 / commit:,.0f} commits a second"
    return Row("Single rewards from 64 connections", None, each, "one commit", commit, 20, commit / each, note)


def rows(daemon):
    rng = np.random.default_rng(5)
    for correlated in (False, True):
        for agents, arms, capacity in (1000, 1000, 1), (3000, 3000, 1), (10000, 200, 50):
            yield utilities_row(daemon, rng, agents, arms, capacity, correlated)

    trap = np.array([[2, 1, 0], [1, 2, 0], [1, 0, 1.05]]), [[1, 2, 0], [0, 1, 2], [2, 0, 1]]
    yield simulation_row(daemon, rng, "Example 5.2.4: 3 x 3, 8,000 rounds, 100 trials", *trap, 8000, 100, 2)
    ranked = np.tile(0.1 * np.arange(20, 0, -1), (20, 1)), np.tile(np.arange(20), (20, 1))
    yield simulation_row(daemon, rng, "Example 5.2.5: 20 x 20, 8,000 rounds, 50 trials", *ranked, 8000, 50, 50)

    commit = commit_seconds(daemon.folder)
    for size, lists in (20, True), (1000, False), (1000, True):
        yield round_row(daemon, rng, size, lists, commit)
    yield sparse_row(daemon.folder, rng)
    yield rewards_row(daemon, rng, commit)
