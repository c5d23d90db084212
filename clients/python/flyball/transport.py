"""HTTP on kept connections, and the rules for trying a request again."""

import http.client
import json
import os
import socket
import ssl
import threading
import time
import uuid
from typing import BinaryIO
from urllib.parse import quote, urlsplit

from .errors import FlyballError, JobFailed, Unreachable

CONNECT_SECONDS = 10
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 4.0
BUSY = {429, 502, 503, 504}


def path_of(*parts: str) -> str:
    return "/v1/" + "/".join(quote(part, safe="") for part in parts)


def _problem(status: int, content: bytes) -> FlyballError:
    try:
        problem = json.loads(content)
    except ValueError:
        problem = None
    if not isinstance(problem, dict) or "detail" not in problem:
        detail = f"the server answered {status}, and not as a Flyball daemon does"
        return Unreachable({"code": "bad_reply", "detail": detail}, status)
    return (JobFailed if status == 422 and "job" in problem else FlyballError)(problem, status)


class Transport:
    """Threads share a pool of connections. A forked process leaves its parent's alone."""

    def __init__(self, url: str, token: str | None, cacert: str | None, retry_seconds: float) -> None:
        self._url = urlsplit(url if "://" in url else f"http://{url}")
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("the daemon's URL must be http://HOST:PORT or https://HOST:PORT")
        self._tls = ssl.create_default_context(cafile=cacert) if self._url.scheme == "https" else None
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._retry_seconds = retry_seconds
        self._idle: dict[int, list[http.client.HTTPConnection]] = {}
        self._lock = threading.Lock()
        self._has_connected = False

    def close(self) -> None:
        with self._lock:
            for connection in self._idle.pop(os.getpid(), []):
                connection.close()

    def _connection(self) -> http.client.HTTPConnection:
        with self._lock:
            if self._idle.get(os.getpid()):
                return self._idle[os.getpid()].pop()
        host = self._url.netloc.rpartition("@")[2]
        connection = (
            http.client.HTTPSConnection(host, timeout=CONNECT_SECONDS, context=self._tls, blocksize=1 << 19)
            if self._tls
            else http.client.HTTPConnection(host, timeout=CONNECT_SECONDS, blocksize=1 << 19)
        )
        connection.connect()
        connection.sock.settimeout(None)  # a job may be silent for hours
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._has_connected = True
        return connection

    def _attempt(
        self, method: str, path: str, body: bytes | BinaryIO | None, headers: dict[str, str]
    ) -> tuple[http.client.HTTPResponse, bytes]:
        connection = self._connection()
        try:
            try:
                connection.request(method, self._url.path.rstrip("/") + path, body, headers)
            except (BrokenPipeError, ConnectionResetError):
                pass  # a refusal may come before the body is through, and is then waiting to be read
            response = connection.getresponse()
            content = response.read()
        except BaseException:
            connection.close()
            raise
        if not response.will_close:
            with self._lock:
                self._idle.setdefault(os.getpid(), []).append(connection)
        return response, content

    def send(self, method: str, path: str, body: bytes | BinaryIO | None = None) -> bytes:
        """The reply's content. A POST carries one idempotency key through all its attempts."""
        headers = self._headers | ({"Idempotency-Key": uuid.uuid4().hex} if method == "POST" else {})
        file = None if body is None or isinstance(body, bytes) else body
        start = file.tell() if file else 0
        if file:
            headers["Content-Length"] = str(file.seek(0, os.SEEK_END) - start)
        pause, allowance, was_dropped = 0.0, self._retry_seconds, False
        while True:
            if file:
                file.seek(start)
            try:
                response, content = self._attempt(method, path, body, headers)
            except (OSError, http.client.HTTPException) as error:
                detail = f"no answer from {self._url.hostname}: {error}. Start flyballd, or set FLYBALL_URL"
                failure: FlyballError = Unreachable({"code": "unreachable", "detail": detail})
                # A daemon that was never there is more likely a wrong address than a restart.
                if not self._has_connected or isinstance(error, ssl.SSLCertVerificationError):
                    raise failure from error
                was_dropped |= not isinstance(error, ConnectionRefusedError)
                seconds = pause  # none at first: a kept connection may simply have been closed
            else:
                if response.status // 100 == 2:
                    return content
                if was_dropped and method == "DELETE" and response.status == 404:
                    return b""  # the attempt whose reply was lost did the deleting
                failure = _problem(response.status, content)
                if response.status not in BUSY:
                    raise failure
                asked = response.headers.get("Retry-After", "")
                seconds = max(pause, FIRST_PAUSE, int(asked) if asked.isdecimal() else 0)
            allowance -= seconds
            if allowance < 0:
                raise failure
            time.sleep(seconds)
            pause = min(max(2 * pause, FIRST_PAUSE), LONGEST_PAUSE)
