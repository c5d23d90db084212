"""The runner behind markets and learners: kills, retries, failed writes, and what is stored."""

import http.client
import itertools
import resource
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.jobs import ENDLESS, eventually, start_running
from support.markets import Market, members, pairs

LEARNER = {"type": "ars", "params": {"observations": 2, "actions": 1, "variant": "V1"}}


def stored(daemon, query):
    with closing(sqlite3.connect(f"file:{daemon.db}?mode=ro", uri=True)) as db:
        return db.execute(query).fetchone()[0]


def names(letter, count):
    return [f"{letter}{k}" for k in range(count)]


@pytest.mark.concurrent
def test_kills_under_load_lose_and_double_nothing(start_daemon):
    daemon = start_daemon()
    markets = [Market(daemon, names("p", 4), names("a", 5)) for _ in range(2)]
    rounds, stopping = [[], []], threading.Event()

    def insist(path, body, key):
        deadline = time.monotonic() + 120
        while True:
            try:
                return daemon.post(path, body, {"Idempotency-Key": key})
            except (OSError, http.client.HTTPException):
                assert time.monotonic() < deadline
                time.sleep(0.01)

    def backend(worker):
        market = markets[worker % 2]
        for turn in itertools.takewhile(lambda _: not stopping.is_set(), itertools.count()):
            played = insist(market.path("rounds"), {}, f"{worker}-{turn}")
            for k, match in enumerate(played["matches"]):
                report = {"rewards": [{"match": match["id"], "reward": played["round"] % 7}]}
                assert insist(market.path("rewards"), report, f"{worker}-{turn}-{k}")["accepted"] == 1
            rounds[worker % 2].append(played)

    with ThreadPoolExecutor(8) as pool:
        workers = [pool.submit(backend, worker) for worker in range(8)]
        try:
            for kill in range(1, 6):
                eventually(lambda k=kill: min(map(len, rounds)) >= 8 * k or any(w.done() for w in workers))
                daemon.crash_and_restart()
        finally:
            stopping.set()
    for worker in workers:
        worker.result()

    for market, played in zip(markets, rounds, strict=True):
        assert (market.get()["round"], market.get()["rewards"]) == (len(played), 4 * len(played))
        assert [market.get("rounds", k + 1) for k in range(len(played))] == sorted(played, key=lambda r: r["round"])
        for entry in market.get("export")["history"]:
            rewards = [each["round"] % 7 for each in played if pairs(each)[entry["agent"]] == entry["arm"]]
            assert (entry["count"], entry["reward"]) == (len(rewards), pytest.approx(np.mean(rewards)))


@pytest.mark.concurrent
def test_racing_calls_serialise(daemon):
    market = Market(daemon, names("p", 3), names("a", 3))
    with ThreadPoolExecutor(12) as pool:
        same = list(pool.map(lambda _: daemon.post(market.path("rounds"), {}, {"Idempotency-Key": "k"}), range(12)))
        assert same == [market.get("rounds", 1)] * 12
        assert sorted(pool.map(lambda _: market.play()["round"], range(24))) == list(range(2, 26))
        reports = [{"rewards": [{"match": same[0]["matches"][0]["id"], "reward": k % 2}]} for k in range(24)]
        replies = list(pool.map(lambda body: daemon.call("POST", market.path("rewards"), body), reports))
    assert sum(reply.status == 409 for reply in replies) == 12
    assert sum(reply.json.get("accepted", 0) for reply in replies) == market.get()["rewards"] == 1
    assert daemon.call("POST", market.path("rounds"), {"agents": []}, {"Idempotency-Key": "k"}).status == 409


@pytest.mark.concurrent
def test_markets_answer_while_every_worker_is_busy(start_daemon):
    daemon = start_daemon("--workers", 1)
    job = start_running(daemon, ENDLESS)
    assert pairs(Market(daemon, ["ann"], ["x"]).play(lambda *_: 1)) == {"ann": "x"}
    assert daemon.get(f"/v1/jobs/{job}")["status"] == "running"


@pytest.mark.parametrize("settings", [{"algorithm": "pooled"}, {"algorithm": "thompson", "half_life": 9}])
def test_a_restart_changes_no_later_decision_and_the_log_stays_short(start_daemon, settings):
    def run(daemon, kills):
        rng = np.random.default_rng(0)
        market, played = Market(daemon, names("p", 150), members(names("a", 40), capacity=4), **settings), []
        for turn in range(40):
            played.append(market.play())
            rewards = [
                {"match": m["id"], "reward": rng.normal(), "arm_reward": rng.normal()} for m in played[-1]["matches"]
            ]
            market.post("rewards", rewards=rewards)
            if turn % 9 == 4:
                market.delete("agents", f"p{149 - turn}")
                market.delete("arms", f"a{turn}")
                market.put("arms", f"new{turn}", prefers=["p3", "p1"])
            if turn in kills:
                daemon.crash_and_restart()
        return played, market.get("export")

    daemon = start_daemon()
    assert run(daemon, ()) == run(daemon, (0, 13, 27, 35))
    assert 0 < stored(daemon, "SELECT min(snapshot) FROM live_resources")
    assert stored(daemon, "SELECT count(*) FROM live_events") < 120


@pytest.mark.concurrent
def test_rewards_sent_one_by_one_are_remembered(start_daemon):
    """More of them than wait in the state, so that some are filed in pages and some are not."""
    daemon = start_daemon()
    market = Market(daemon, names("p", 150), [{"id": "x", "capacity": 150}])
    matches = [match["id"] for _ in range(4) for match in market.play()["matches"]]
    reports = [{"match": match, "reward": k, "arm_reward": -k} for k, match in enumerate(matches)]
    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(lambda report: market.post("rewards", rewards=[report])["accepted"], reports))
    daemon.crash_and_restart()
    assert market.post("rewards", rewards=reports) == {"accepted": 0, "duplicates": 600}


def test_storage_follows_the_matches(start_daemon):
    daemon = start_daemon()
    market = Market(daemon, names("p", 300), names("a", 3000))
    for _ in range(3):
        market.play(lambda *_: 1)
    assert stored(daemon, "SELECT sum(length(bytes)) FROM live_records") < 900 * 150


@pytest.mark.concurrent
def test_a_failed_write_is_forgotten(start_daemon):
    daemon = start_daemon()
    market, learner = Market(daemon, ["ann"], ["x"]), "/v1/learners/" + daemon.post("/v1/learners", LEARNER)["id"]
    report = {"rewards": [{"match": market.play()["matches"][0]["id"], "reward": 1}]}
    asked = daemon.post(learner + "/ask", {})
    told = {"batch": asked["batch"], "returns": list(range(len(asked["policies"])))}
    before = market.get("export"), daemon.get(learner)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
    calls = [(market.path("rounds"), {}), (market.path("rewards"), report), (learner + "/tell", told)] * 6
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda call: daemon.call("POST", *call).status, calls)) <= {500, 507}
    assert (market.get("export"), daemon.get(learner)) == before
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert market.play()["round"] == 2 and market.post("rewards", **report)["accepted"] == 1


def test_markets_larger_than_a_request_may_be_take_turns_in_memory(start_daemon):
    daemon = start_daemon("--job-memory", 64)
    large, small = Market(daemon, [], []), Market(daemon, ["ann"], ["x"])
    for letter in "abcdefghij":
        large.post("participants", agents=members(name.ljust(250) for name in names(letter, 14_000)))
    for number in 1, 2:
        assert small.play()["round"] == number and large.get()["agents"] == 140_000
    daemon.crash_and_restart()
    assert large.get()["agents"] == 140_000
    assert stored(daemon, "SELECT max(snapshot) FROM live_resources") > 5


def test_asking_stores_nothing_even_with_a_key(start_daemon):
    daemon = start_daemon()
    daemon.post(f"/v1/learners/{daemon.post('/v1/learners', LEARNER)['id']}/ask", {}, {"Idempotency-Key": "k"})
    assert stored(daemon, "SELECT count(*) FROM idempotency_keys") == 0


def test_listing_and_deleting(start_daemon):
    daemon = start_daemon()
    markets = [Market(daemon, ["ann"], ["x"], label=f"city {k}") for k in range(3)]
    learner = daemon.post("/v1/learners", LEARNER, {"Idempotency-Key": "k"})
    assert daemon.post("/v1/learners", LEARNER, {"Idempotency-Key": "k"}) == learner
    assert daemon.get("/v1/learners/" + learner["id"]) == learner
    assert daemon.call("POST", "/v1/markets", {"label": "x" * 257}).json["field"] == "label"
    page = daemon.get("/v1/markets?limit=2")
    rest = daemon.get(f"/v1/markets?after={page['next']}")
    assert [item["label"] for item in page["items"] + rest["items"]] == ["city 2", "city 1", "city 0"]
    assert [item["type"] for item in daemon.get("/v1/learners")["items"]] == ["ars"]
    for method in "GET", "DELETE":
        for path in "/v1/markets/" + learner["id"], "/v1/learners/" + markets[0].id, markets[0].path() + "0" * 40:
            assert daemon.call(method, path).status == 404
    assert daemon.call("POST", f"/v1/learners/{learner['id']}/step", {}).status == 404

    daemon.ok("DELETE", "/v1/learners/" + learner["id"])
    for market in markets:
        market.play(lambda *_: 1)
        market.delete()
        assert daemon.call("POST", market.path("rounds"), {}).status == 404
    for table in "resources", "snapshots", "events", "records":
        assert stored(daemon, f"SELECT count(*) FROM live_{table}") == 0


def test_a_market_stored_by_the_first_release_opens(start_daemon):
    """stored_market_v1.sql must never be regenerated."""
    daemon = start_daemon()
    market = Market(daemon, [], [])
    market.delete()
    daemon.stop()
    with closing(sqlite3.connect(daemon.db)) as db:
        db.executescript(Path(__file__).with_name("stored_market_v1.sql").read_text())
    daemon.start()
    market.id = "market_v1"
    first, second = market.get("rounds", 1), market.get("rounds", 2)
    assert pairs(first) == {"ann": "y", "bo": "x"} and market.why(second, "ann")["turned_down_by"][0]["arm"] == "x"
    reports = [{"match": played["matches"][0]["id"], "reward": 3} for played in (first, second)]
    assert market.post("rewards", rewards=reports) == {"accepted": 1, "duplicates": 1}
    assert [(arm["arm"], arm["count"], arm["mean"]) for arm in market.get("agents", "ann")["arms"]] == [
        ("x", 5, 9),
        ("y", 2, 3),
    ]
    assert [(arm["id"], arm["capacity"]) for arm in market.get("export")["arms"]] == [("x", 1), ("y", 2)]
