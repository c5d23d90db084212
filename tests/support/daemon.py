"""A real flyballd on a free loopback port, for tests and benchmarks."""

import base64
import http.client
import io
import json
import os
import signal
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("FLYBALL_BUILD", "build")
SANITIZER = os.environ.get("FLYBALL_SANITIZE", "")


def packed(matrix):
    """A matrix in its base64 form."""
    matrix = np.ascontiguousarray(matrix, "<f8")
    return {"shape": list(matrix.shape), "base64": base64.b64encode(matrix).decode()}


def unpacked(value):
    return np.frombuffer(base64.b64decode(value["base64"]), "<f8").reshape(value["shape"])


def encode(body):
    return json.dumps(body, default=lambda array: array.tolist()).encode()


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Daemon:
    def __init__(self, folder, *flags, env=None, wrapper=(), program=BUILD / "flyballd"):
        self.folder, self.flags, self.env = Path(folder), [str(flag) for flag in flags], env or {}
        self.db, self.log = self.folder / "flyball.db", self.folder / "flyballd.log"
        self.program = [*wrapper, program]
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [*self.program, "--listen", "127.0.0.1:0", "--db", self.db, *self.flags]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=os.environ | self.env)
        with self.process.stdout as output:
            ready = output.readline().decode()
        assert ready.startswith("listening on "), self.log.read_text()
        self.url = ready.split()[-1]
        self.port = int(self.url.rpartition(":")[2])
        self.connections = threading.local()

    def stop(self):
        """Drains the daemon. A sanitizer's finding, or a crash at any time, fails here."""
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(60) in (0, -signal.SIGKILL), self.log.read_text()[-6000:]
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def crash_and_restart(self):
        self.kill()
        self.start()

    def call(self, method, path, body=None, headers=None):
        """One request, on this thread's kept-alive connection. A body that is not bytes is sent as JSON."""
        if not hasattr(self.connections, "open"):
            self.connections.open = http.client.HTTPConnection("127.0.0.1", self.port, timeout=900)
        connection = self.connections.open
        try:
            payload = body if body is None or isinstance(body, bytes) else encode(body)
            connection.request(method, path, payload, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        except Exception:
            connection.close()
            raise

    def ok(self, method, path, body=None, headers=None):
        reply = self.call(method, path, body, headers)
        assert reply.status < 300, (reply.status, reply.body[:2000])
        return reply.json if "json" in reply.headers.get("Content-Type", "") else reply.body

    def get(self, path):
        return self.ok("GET", path)

    def post(self, path, body, headers=None):
        return self.ok("POST", path, body, headers)

    def upload(self, columns, rows):
        """Stores a table, exactly, and returns its id."""
        text = io.BytesIO()
        np.savetxt(text, rows, fmt="%.17g", delimiter=",", header=",".join(columns), comments="")
        return self.post("/v1/datasets", text.getvalue())["id"]

    def download(self, dataset):
        """A stored table of numbers, as {column: values}."""
        header, _, rows = self.get(f"/v1/datasets/{dataset}/data").partition(b"\n")
        names = header.decode().strip().split(",")
        values = np.genfromtxt(io.BytesIO(rows), delimiter=",").reshape(-1, len(names))
        return dict(zip(names, values.T, strict=True))

    def submit(self, kind, /, seed=1, **params):
        """Queues a job and returns its id."""
        return self.post("/v1/jobs", {"type": kind, "params": params, "seed": seed})["id"]

    def finished(self, job):
        while (reply := self.get(f"/v1/jobs/{job}?wait=30"))["status"] in ("queued", "running"):
            pass
        return reply

    def job(self, kind, /, seed=1, **params):
        """A stored job that has succeeded."""
        job = self.post("/v1/jobs?wait=30", {"type": kind, "params": params, "seed": seed})
        if job["status"] != "succeeded":
            job = self.finished(job["id"])
        assert job["status"] == "succeeded", job.get("error")
        return job

    def run(self, kind, /, seed=1, **params):
        """The result of a job that is not stored."""
        return self.post("/v1/run", {"type": kind, "params": params, "seed": seed})["result"]

    def refusal(self, kind, /, status=422, **params):
        """The problem document of a job that must be refused, or fail."""
        reply = self.call("POST", "/v1/jobs?wait=60", {"type": kind, "params": params, "seed": 1})
        assert reply.status == status, (reply.status, reply.body[:2000])
        return reply.json
