"""The life of a job: submitting, waiting, following, cancelling, listing and deleting."""

import json
import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.daemon import encode, packed, unpacked
from support.jobs import ENDLESS, TINY, eventually, market_simulation, riccati, start_running

pytestmark = pytest.mark.concurrent


def test_a_job_echoes_its_defaults_and_seed(daemon):
    reply = daemon.call("POST", "/v1/jobs?wait=30", {"type": "lqr", "params": {"model": {"A": [[2]], "B": [1]}}})
    job = reply.json
    assert (reply.status, job["status"], job["progress"]) == (201, "succeeded", 1)
    assert job["params"]["method"] == "auto" and 0 <= job["seed"] < 2**53
    assert job["result"]["P"] == [[pytest.approx(2 + 5**0.5)]]
    assert daemon.get(reply.headers["Location"]) == job


def test_numbers_are_short_and_exact(daemon):
    numbers = [0.1, 1 / 3, 1e21, 123456789012345680000.0, 5e-324]
    body = {"type": "stable_matching", "params": {"agent_utilities": [numbers], "arm_utilities": np.ones((5, 1))}}
    reply = daemon.call("POST", "/v1/jobs?wait=30", body)
    assert reply.json["params"]["agent_utilities"] == [numbers] and b"[0.1,0.3333333333333333,1e+21," in reply.body


def test_every_form_of_a_matrix_gives_the_same_answer(daemon):
    params = riccati(40)["params"]
    expected = daemon.run("riccati", **params)["P"]
    stored = {"dataset": daemon.upload([f"c{i}" for i in range(40)], params["A"])}
    for A in (packed(params["A"]), stored):
        job = daemon.job("riccati", **params | {"A": A, "Q": np.ones(40), "R": np.eye(13)})
        assert job["result"]["P"] == expected
    assert unpacked(daemon.get(f"/v1/jobs/{job['id']}?matrices=base64")["result"]["P"]).tolist() == expected
    for form in (np.ndarray.tolist, packed):
        echo = daemon.job("riccati", **params | {"A": form(params["A"]), "B": form(params["B"])})["params"]
        assert (echo["A"], echo["B"]) == ({"omitted": "40 x 40 entries"}, form(params["B"]))


@pytest.mark.parametrize(
    "body, status, field, words",
    [
        (b'{"type":\n  nope}', 400, None, "line 2"),
        (b'{"type": "lqr", "type": "lqr"}', 400, None, "duplicate"),
        (b'{"type": "riccati", "params": {"A": [[1e999]]}}', 400, None, "overflow"),
        (b"[" * 100_000, 400, None, "depth"),
        (b'{"label": "\xff"}', 400, None, "line 1"),
        (b"[]", 422, None, "object"),
        (b"", 422, "type", "required"),
        ({"type": "lrq"}, 422, "type", 'Did you mean "lqr"'),
        (TINY | {"sede": 1}, 422, "sede", 'Did you mean "seed"'),
        (TINY | {"seed": -1}, 422, "seed", "at least 0"),
        (TINY | {"seed": 1.5}, 422, "seed", "whole"),
        (TINY | {"timeout": 0}, 422, "timeout", "above 0"),
        (TINY | {"label": "x" * 300}, 422, "label", "256"),
        (TINY | {"webhook": "http://localhost/"}, 422, "webhook", "--webhook-hosts"),
        ({"type": "lqr", "params": {"model": "job_gone"}}, 422, "params.model", "no job"),
        ({"type": "identify", "params": {"dataset": "ds_gone", "states": ["x"]}}, 422, "params.dataset", "no data"),
    ],
)
def test_a_bad_request_names_its_fault_and_stores_nothing(daemon, body, status, field, words):
    before = daemon.get("/v1/jobs?limit=1")
    reply = daemon.call("POST", "/v1/jobs", body)
    assert (reply.status, reply.json.get("field")) == (status, field) and words in reply.json["detail"]
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert daemon.get("/v1/jobs?limit=1") == before


@pytest.mark.parametrize(
    "A, status, words",
    [
        ([[1, 2], [3]], 422, "ragged"),
        ([[1, None], [3, 4]], 422, "[0][1]"),
        ([[1, "2"], [3, 4]], 422, "[0][1]"),
        (packed([[1, 2], [np.inf, 4]]), 422, "[1][0]"),
        ({"shape": [2, 2], "base64": "AAAA"}, 422, "3 bytes"),
        ({"shape": [2, 2], "base64": "!"}, 422, "not valid"),
        ({"shape": [2**30, 2**30], "base64": ""}, 413, "limit"),
        ("eye", 422, "matrix"),
    ],
)
def test_a_bad_matrix_is_refused(daemon, A, status, words):
    problem = daemon.refusal("riccati", status, A=A, B=[1, 1], Q=1, R=1)
    assert problem["field"].startswith("params.A") and words in problem["detail"]


def test_paths_methods_and_queries_are_checked(daemon):
    assert daemon.call("GET", "/v1/nothing").status == 404
    assert daemon.call("GET", "/v1/jobs/none/events").status == 404
    assert daemon.call("GET", "/v1/jobs/%00").status == daemon.call("GET", "/v1/jobs/%ff").status == 400
    reply = daemon.call("PUT", "/v1/jobs", b"x" * 3_000_000)
    assert (reply.status, reply.headers["Allow"]) == (405, "POST, GET")
    assert 'Did you mean "wait"' in daemon.call("POST", "/v1/jobs?wiat=1", TINY).json["detail"]
    assert daemon.call("POST", "/v1/jobs?wait=soon", TINY).json["field"] == "wait"
    assert daemon.call("HEAD", "/healthz").status == 200


def test_a_failure_within_wait_is_a_422_that_names_the_job(daemon):
    problem = daemon.refusal("lqr", model={"A": [[2]], "B": [[0]]})
    job = daemon.get(f"/v1/jobs/{problem['job']}")
    assert job["status"] == "failed" and job["error"]["code"] == problem["code"] == "not_stabilizable"
    assert daemon.refusal("lqr", model=job["id"])["field"] == "params.model"


def test_run_stores_nothing(daemon):
    before = daemon.get("/v1/jobs?limit=1")
    assert daemon.post("/v1/run", TINY)["result"]["K"] == [[pytest.approx(1.5)]]
    assert daemon.post("/v1/run", market_simulation(20_000))["result"]["stable_share"] > 0.9
    simulate = {"type": "simulate", "params": {"model": {"A": [[0.5]], "B": [1]}, "steps": 5}}
    assert daemon.call("POST", "/v1/run", simulate).json["code"] == "must_be_stored"
    assert daemon.get("/v1/jobs?limit=1") == before


def test_short_jobs_pass_long_ones_and_cancel_reaches_both_states(start_daemon):
    daemon = start_daemon("--workers", 1)
    running, waiting = start_running(daemon), daemon.call("POST", "/v1/jobs?wait=0.05", ENDLESS)
    assert (waiting.status, waiting.json["status"]) == (202, "queued")
    assert daemon.job("riccati", **riccati(30)["params"])["status"] == "succeeded"
    assert daemon.call("DELETE", f"/v1/jobs/{running}").status == 409
    for job in (waiting.json["id"], running, running):
        assert daemon.post(f"/v1/jobs/{job}/cancel", None)["status"] == "cancelled"
    assert daemon.call("DELETE", f"/v1/jobs/{running}").status == 204
    assert daemon.call("GET", f"/v1/jobs/{running}").status == 404


def test_a_job_starts_while_another_has_borrowed_every_core(start_daemon):
    daemon = start_daemon("--workers", 2)
    first = start_running(daemon)
    daemon.get(f"/v1/jobs/{first}?wait=0.1")
    second, third = start_running(daemon), daemon.post("/v1/jobs?wait=0.05", ENDLESS)
    assert third["status"] == "queued"
    for job in third["id"], second, first:
        daemon.post(f"/v1/jobs/{job}/cancel", None)


def test_only_a_job_that_succeeded_answers_201(daemon):
    key = {"Idempotency-Key": "cancelled"}
    daemon.post(f"/v1/jobs/{daemon.post('/v1/jobs', ENDLESS, key)['id']}/cancel", None)
    reply = daemon.call("POST", "/v1/jobs?wait=30", ENDLESS, key)
    assert (reply.status, reply.json["status"]) == (202, "cancelled")


def test_a_run_stops_when_its_caller_leaves(start_daemon):
    daemon, body = start_daemon("--workers", 1), encode(ENDLESS)
    with socket.create_connection(("127.0.0.1", daemon.port)) as caller:
        caller.sendall(b"POST /v1/run HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        daemon.get("/v1/jobs")
    daemon.post(f"/v1/jobs/{start_running(daemon)}/cancel", None)


def test_timeouts(start_daemon):
    daemon = start_daemon("--max-job-seconds", 1)
    for path, body in (("/v1/jobs?wait=60", ENDLESS), ("/v1/run", ENDLESS | {"timeout": 0.05})):
        reply = daemon.call("POST", path, body)
        assert (reply.status, reply.json["code"]) == (422, "timeout")


def read_events(response):
    for line in response:
        if line.startswith(b"event: "):
            yield line[7:].strip().decode(), json.loads(next(response)[6:])


def test_events_report_progress_and_the_end(daemon):
    job = daemon.post("/v1/jobs", market_simulation(30_000, 100_000))["id"]
    with urllib.request.urlopen(f"{daemon.url}/v1/jobs/{job}/events") as response:
        events = read_events(response)
        assert next(name for name, data in events if 0 < data["progress"] < 1) == "progress"
        daemon.post(f"/v1/jobs/{job}/cancel", None)
        name, last = list(events)[-1]
    assert (name, last["status"]) == ("done", "cancelled") and last["progress"] > 0


def test_lists_page_and_filter(daemon):
    ids = [daemon.post("/v1/jobs?wait=30", TINY | {"label": "a b/é"})["id"] for _ in range(7)]
    seen, after = [], ""
    while after is not None:
        page = daemon.get(f"/v1/jobs?label=a+b%2F%C3%A9&status=succeeded&type=riccati&limit=3{after}")
        seen += page["items"]
        after = page["next"] and f"&after={page['next']}"
    assert [job["id"] for job in seen] == ids[::-1] and not {"params", "result"} & set(seen[0])
    assert daemon.get("/v1/jobs?label=a+b%2F%C3%A9&status=failed") == {"items": [], "next": None}


def test_what_a_job_needs_cannot_be_deleted(start_daemon):
    daemon = start_daemon()
    means = daemon.upload(["a", "b"], np.eye(2))
    job = start_running(daemon, ENDLESS | {"params": ENDLESS["params"] | {"means": {"dataset": means}}})
    refusal = daemon.call("DELETE", f"/v1/datasets/{means}")
    assert refusal.status == 409 and job in refusal.json["detail"]
    assert daemon.refusal("lqr", 409, model=job)["field"] == "params.model"
    daemon.post(f"/v1/jobs/{job}/cancel", None)
    assert daemon.call("DELETE", f"/v1/datasets/{means}").status == 204
    assert daemon.call("GET", f"/v1/datasets/{means}").status == 404


@pytest.mark.parametrize("path, body", [("/v1/jobs?wait=30", encode(riccati(12))), ("/v1/datasets", b"a,b\n1,2\n")])
def test_concurrent_duplicates_of_a_key_act_once(daemon, path, body):
    key, listing = {"Idempotency-Key": "same"}, path.partition("?")[0] + "?limit=1000"
    before = len(daemon.get(listing)["items"])
    with ThreadPoolExecutor(12) as threads:
        replies = list(threads.map(lambda _: daemon.call("POST", path, body, key), range(12)))
    assert len({(reply.status, reply.body) for reply in replies}) == 1 and replies[0].status == 201
    assert len(daemon.get(listing)["items"]) == before + 1
    assert daemon.call("POST", path, body + b"\n", key).status == 409


def test_a_key_does_not_bring_back_a_deleted_job(daemon):
    key = {"Idempotency-Key": "deleted"}
    job = daemon.post("/v1/jobs?wait=30", TINY, key)["id"]
    daemon.ok("DELETE", f"/v1/jobs/{job}")
    reply = daemon.call("POST", "/v1/jobs", TINY, key)
    assert reply.status == 409 and job in reply.json["detail"]


@pytest.mark.parametrize("number, advice", [(b"NaN", "null"), (b"-Infinity", "null"), (b"9" * 21, "exponent")])
def test_numbers_that_other_programs_write_are_explained(daemon, number, advice):
    reply = daemon.call("POST", "/v1/run", b'{"type": "lqr", "timeout": %b}' % number)
    assert reply.status == 400 and advice in reply.json["detail"]


def test_a_refused_request_does_not_use_up_its_key(daemon):
    key = {"Idempotency-Key": "fixed later"}
    assert daemon.call("POST", "/v1/jobs", {"type": "lqr"}, key).status == 422
    assert daemon.call("POST", "/v1/jobs?wait=30", TINY, key).status == 201


def test_many_waiters_hold_no_thread_each(daemon):
    job = start_running(daemon)
    waiters = [socket.create_connection(("127.0.0.1", daemon.port)) for _ in range(400)]
    for waiter in waiters:
        waiter.sendall(f"GET /v1/jobs/{job}?wait=600 HTTP/1.0\r\n\r\n".encode())
    assert eventually(lambda: daemon.post("/v1/run", TINY))
    daemon.post(f"/v1/jobs/{job}/cancel", None)
    for waiter in waiters:
        with waiter, waiter.makefile("rb") as reply:
            assert b'"status":"cancelled"' in reply.read()
