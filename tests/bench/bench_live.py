"""Every call on markets and learners, small and large, through each interface that has it. A call that changes anything
includes its commit. No library offers these calls; the tables on matching and online learning set the main ones
against their own lower bounds.
"""

import itertools

import numpy as np

from bench.interfaces import COLUMNS, Interfaces

TITLE = "Every live call, through every interface"
HEADER = ["Call", "Size", *COLUMNS]


def market_rows(daemon, interfaces, rng, count):
    agents, arms = ([{"id": f"{side}{i}"} for i in range(count)] for side in "ax")
    people, changes = {"agents": agents, "arms": arms}, itertools.count()
    market = daemon.post("/v1/markets", people)["id"]
    path = f"/v1/markets/{market}"

    def rewards():
        return {
            "rewards": [
                {"match": each["id"], "reward": rng.random()} for each in daemon.post(path + "/rounds", {})["matches"]
            ]
        }

    def history():
        return {
            "history": [
                {"agent": f"a{i}", "arm": f"x{rng.integers(count)}", "reward": rng.random()} for i in range(count)
            ]
        }

    calls = [
        ("POST", "/rewards", rewards, None),
        ("POST", "/rounds", dict, ["round"]),
        ("GET", "/rounds/1", None, ["show", "1"]),
        ("GET", "/rounds/1/agents/a0", None, ["why", "1", "a0"]),
        ("POST", "/history", history, ["history", "FILE"]),
        ("GET", "/history", None, None),
        (
            "POST",
            "/participants",
            lambda: {"agents": [each | {"score": rng.random()} for each in agents]},
            ["add", "FILE"],
        ),
        ("PUT", "/arms/x0", lambda: {"capacity": 1 + next(changes) % 2}, ["arm", "x0", "FILE"]),
        ("GET", "/agents/a0", None, ["agent", "a0"]),
        ("GET", "/overview", None, None),
        ("GET", "/export", None, ["export"]),
    ]
    size = f"{count:,} x {count:,}"
    yield [
        "market: create",
        size,
        *interfaces.times("POST", "/v1/markets", lambda: people, ["market", "create", "FILE"]),
    ]
    for method, call, body, words in calls:
        command = words and ["market", words[0], market, *words[1:]]
        yield [
            f"market: `{method} {call}`",
            size,
            *interfaces.times(method, path + call, body or (lambda: None), command),
        ]


def search_rows(daemon, interfaces, rng, observations):
    params = {"observations": observations, "actions": 8, "variant": "V1", "directions": 16}
    path = "/v1/learners/" + daemon.post("/v1/learners", {"type": "ars", "params": params})["id"]

    def returns():
        return {"batch": daemon.post(path + "/ask", {})["batch"], "returns": rng.random(32).tolist()}

    for call, body in (("ask", dict), ("tell", returns)):
        yield [
            f"`ars`: {call}",
            f"32 policies of 8 x {observations}",
            *interfaces.times("POST", f"{path}/{call}", body),
        ]


def plant_rows(daemon, interfaces, rng, kind, n):
    params = {"states": n, "inputs": 2, "input_limits": {"min": -5, "max": 5}}
    if kind == "explore":
        params["features"] = [f"x{i + 1}" for i in range(n)] + ["u1", "u2", "sin(x1)"]
    path, now = "/v1/learners/" + daemon.post("/v1/learners", {"type": kind, "params": params})["id"], 0

    def advance(steps):
        nonlocal now
        now += steps
        return now - steps

    def batch():
        return {"t": advance(1000), "states": rng.standard_normal((1000, n)), "inputs": rng.uniform(-5, 5, (1000, 2))}

    def step():
        return {"t": advance(1), "state": rng.standard_normal(n).tolist()}

    yield [f"`{kind}`: batch", f"1,000 steps, n = {n}", *interfaces.times("POST", path + "/batch", batch)]
    yield [f"`{kind}`: step", f"n = {n}", *interfaces.times("POST", path + "/step", step)]
    yield [
        f"`{kind}`: read",
        f"n = {n}",
        *interfaces.times("GET", path, lambda: None, ["show", path.rpartition("/")[2]]),
    ]


def paired(small, large):
    return itertools.chain.from_iterable(zip(small, large, strict=True))


def rows(daemon):
    given = (daemon, Interfaces(daemon), np.random.default_rng(32))
    yield from paired(market_rows(*given, 20), market_rows(*given, 2000))
    yield from paired(search_rows(*given, 10), search_rows(*given, 400))
    for kind in ("adaptive", "explore"):
        yield from paired(plant_rows(*given, kind, 3), plant_rows(*given, kind, 30))
