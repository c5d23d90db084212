"""The same jobs through each interface. End to end is what its user waits for: from a file to a reply for curl and the
command line, whose times include starting the process, and from arrays to arrays for Python, on a kept connection.
Riccati goes through `/v1/run`, and its peer is the faster of SciPy and Slycot, in the caller's process. A design is
three durable calls (upload, identify, lqr) on a two-input, three-state log; no peer certifies one.
"""

import json
import tempfile
from pathlib import Path

import control
import flyball
import numpy as np
import scipy.signal
from support.daemon import BUILD, encode, packed

from bench import Row, best_time
from bench.interfaces import CURL, output_of

TITLE = "Interfaces against in-process peers"


def timed(work, engine_seconds):
    """The best engine time and the best time end to end. Replies are decoded off the clock, unless `work` does it."""
    replies = []
    end_to_end = best_time(lambda: replies.append(work()), repeats=7, budget=1.5)
    return min(map(engine_seconds, replies)), end_to_end


def riccati_rows(daemon, client, folder, n):
    rng = np.random.default_rng(n)
    A, B = rng.standard_normal((n, n)) / np.sqrt(n), rng.standard_normal((n, n // 3))
    peers = {
        name: best_time(lambda name=name: control.dare(A, B, np.eye(n), np.eye(n // 3), method=name.lower()), 3, 1)
        for name in ("SciPy", "Slycot")
    }
    peer = min(peers, key=peers.get)
    request = {"type": "riccati", "params": {"A": A, "B": B, "Q": 1, "R": 1}}
    plain, compact = folder / "plain.json", folder / "base64.json"
    plain.write_bytes(encode(request))
    compact.write_bytes(encode(request | {"params": request["params"] | {"A": packed(A), "B": packed(B)}}))
    commands = {
        "curl, JSON": [*CURL, f"{daemon.url}/v1/run", "--data-binary", f"@{plain}"],
        "curl, base64": [*CURL, f"{daemon.url}/v1/run?matrices=base64", "--data-binary", f"@{compact}"],
        "command line": [BUILD / "flyball", "run", plain, "--json"],
    }
    times = {
        name: timed(
            lambda command=command: output_of(command, daemon), lambda text: json.loads(text)["compute_seconds"]
        )
        for name, command in commands.items()
    }
    times["Python"] = timed(lambda: client.call("POST", "/v1/run", request), lambda reply: reply.compute_seconds)
    for name, (engine, end_to_end) in times.items():
        ratio = peers[peer] / end_to_end
        yield Row(f"Riccati, n = {n}: {name}", engine, end_to_end, peer, peers[peer], ratio=ratio, note="end to end")


def design_rows(daemon, client, folder, count):
    rng = np.random.default_rng(count)
    u = rng.standard_normal((count, 2))
    drive = u @ rng.standard_normal((2, 3)) + 0.1 * rng.standard_normal((count, 3))
    table, names = np.c_[u, scipy.signal.lfilter([0, 1], [1, -0.8], drive, axis=0)], list("uvxyz")
    log = folder / "log.csv"
    np.savetxt(log, table, fmt="%.5f", delimiter=",", header=",".join(names), comments="")
    roles = {"inputs": names[:2], "states": names[2:]}

    def with_curl():
        def post(path, body):
            return json.loads(output_of([*CURL, daemon.url + path, "--data-binary", body], daemon))

        params = {"dataset": post("/v1/datasets", f"@{log}")["id"], **roles}
        model = post("/v1/jobs?wait=60", json.dumps({"type": "identify", "params": params}))
        return model, post("/v1/jobs?wait=60", json.dumps({"type": "lqr", "params": {"model": model["id"]}}))

    def with_command_line():
        command = [BUILD / "flyball", "design", log, "--inputs", "u,v", "--states", "x,y,z", "--json"]
        return json.loads(output_of(command, daemon)).values()

    def with_python():
        model = client.identify(table, columns=names, **roles)
        return model.record, client.lqr(model).record

    for name, work in {"curl": with_curl, "command line": with_command_line, "Python": with_python}.items():
        yield Row(
            f"Design, {count:,} rows: {name}", *timed(work, lambda jobs: sum(job["compute_seconds"] for job in jobs))
        )


def rows(daemon):
    with tempfile.TemporaryDirectory() as folder, flyball.Client(daemon.url) as client:
        for n in (6, 200):
            yield from riccati_rows(daemon, client, Path(folder), n)
        for count in (1_000, 300_000):
            yield from design_rows(daemon, client, Path(folder), count)
