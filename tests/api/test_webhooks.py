"""Webhooks, against receivers on loopback."""

import base64
import contextlib
import hmac
import http.server
import json
import queue
import sqlite3
import threading

import pytest
from support.jobs import ENDLESS, TINY, eventually

pytestmark = pytest.mark.concurrent
KEY = bytes(range(32))
SECRET = {"FLYBALL_WEBHOOK_SECRET": "whsec_" + base64.b64encode(KEY).decode()}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls.put((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.send_header("Location", "/moved")
        self.end_headers()
        self.wfile.write(b"thanks")

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.status, server.url = queue.Queue(), 200, f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def after_attempts(daemon, job, attempts):
    eventually(lambda: daemon.get(f"/v1/jobs/{job}/webhook")["attempts"] == attempts)
    return daemon.get(f"/v1/jobs/{job}/webhook")


def test_an_ending_is_delivered_signed(start_daemon, receiver):
    unused_proxy = {"http_proxy": receiver.url}  # through it, the path would arrive as a whole URL
    daemon = start_daemon("--webhook-hosts", "localhost, 127.0.0.0/8", env=SECRET | unused_proxy)
    job = daemon.post("/v1/jobs", ENDLESS | {"webhook": receiver.url, "label": 'a "b"\n'})["id"]
    assert daemon.get(f"/v1/jobs/{job}/webhook")["next_attempt_at"] is None
    daemon.post(f"/v1/jobs/{job}/cancel", None)
    path, headers, body = receiver.calls.get(timeout=60)
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
    event = json.loads(body)
    assert (path, event["type"], event["data"]["id"], event["data"]["label"]) == (
        "/hook",
        "job.cancelled",
        job,
        'a "b"\n',
    )
    assert after_attempts(daemon, job, 1)["status"] == "delivered"


def test_a_failure_is_retried_after_a_kill_and_a_redirect_is_not_followed(start_daemon, receiver):
    daemon, receiver.status = start_daemon("--webhook-hosts", "127.0.0.1", env=SECRET), 307
    job = daemon.post("/v1/jobs?wait=30", TINY | {"webhook": receiver.url})["id"]
    state = after_attempts(daemon, job, 1)
    assert state["status"] == "pending" and "307" in state["last_error"] and state["next_attempt_at"]
    daemon.kill()
    with contextlib.closing(sqlite3.connect(daemon.db)) as db, db:
        db.execute("UPDATE webhooks SET due_at = due_at - 5")
    receiver.status = 204
    daemon.start()
    assert after_attempts(daemon, job, 2)["status"] == "delivered"
    first, second = receiver.calls.queue
    assert (first[0], first[1]["webhook-id"], first[2]) == (second[0], second[1]["webhook-id"], second[2])


def test_gone_ends_the_attempts(start_daemon, receiver):
    daemon, receiver.status = start_daemon("--webhook-hosts", "127.0.0.1", env=SECRET), 410
    job = daemon.post("/v1/jobs", TINY | {"webhook": receiver.url})["id"]
    assert after_attempts(daemon, job, 1)["status"] == "failed"


def test_only_allowed_hosts_at_allowed_addresses(start_daemon, receiver):
    daemon, port = start_daemon("--webhook-hosts", "localhost,127.0.0.2", env=SECRET), receiver.server_port
    spellings = ["127.0.0.1", "0x7f000001", "[::ffff:127.0.0.1]", "localhost@127.0.0.1", "127.0.0.2#@127.0.0.1\r\n"]
    for url in [f"http://{host}:{port}/" for host in spellings] + [f"ftp://localhost:{port}/", "localhost"]:
        assert daemon.call("POST", "/v1/jobs", TINY | {"webhook": url}).json["field"] == "webhook", url
    job = daemon.post("/v1/jobs", TINY | {"webhook": f"http://localhost:{port}/"})["id"]
    assert "private address" in after_attempts(daemon, job, 1)["last_error"] and receiver.calls.empty()
