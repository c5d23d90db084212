"""Who may call the daemon: tokens, web pages and TLS."""

import os
import ssl
import subprocess
import urllib.request

import pytest
from support.daemon import BUILD
from support.jobs import TINY

FULL, READER, FROM_ENVIRONMENT = "full-0123456789abcdef", "reader-0123456789abcdef", "env-0123456789abcdef"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def refusal(tmp_path, *flags, env=None):
    command = [BUILD / "flyballd", "--listen", "127.0.0.1:0", "--db", tmp_path / "never.db", *flags]
    started = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=60)
    assert started.returncode in (1, 2) and not started.stdout
    return started.stderr


def test_tokens_guard_every_route_that_is_not_public(start_daemon, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"# the backend\r\n{FULL}\r\n\r\n  {READER}\tread-only\r\n")
    daemon = start_daemon("--token-file", tokens, env={"FLYBALL_TOKEN": FROM_ENVIRONMENT})
    for path, operations in daemon.get("/v1/openapi.json")["paths"].items():
        for method, operation in operations.items():
            target = path.replace("{", "").replace("}", "")
            assert (daemon.call(method.upper(), target).status == 401) == (operation.get("security") != []), path
            if method != "get":
                assert daemon.call(method.upper(), target, headers=bearer(READER)).status == 403, path
    for wrong in (FULL[:-1], FULL + "0", ""):
        reply = daemon.call("GET", "/v1/jobs", headers=bearer(wrong))
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    for token in (FULL, FROM_ENVIRONMENT):
        job = daemon.post("/v1/jobs?wait=30", TINY, bearer(token) | {"Host": "flyball.example"})
        assert daemon.ok("GET", f"/v1/jobs/{job['id']}", headers=bearer(READER)) == job
    assert daemon.call("GET", "/v1/backup", headers=bearer(READER)).status == 403
    daemon.call("GET", f"/v1/jobs?token={FULL}")
    daemon.stop()
    assert "0123456789abcdef" not in daemon.log.read_text()


def test_unsafe_settings_refuse_to_start(tmp_path):
    assert "needs a token" in refusal(tmp_path, "--listen", "0.0.0.0:0")
    message = refusal(tmp_path, env={"FLYBALL_TOKEN": "hunter2"})
    assert "16 or more" in message and "hunter2" not in message
    for text, words in (("# none\n", "no token"), (f"{FULL} readonly\n", "line 1")):
        (tmp_path / "tokens").write_text(text)
        assert words in refusal(tmp_path, "--token-file", tmp_path / "tokens")
    assert "Cannot read" in refusal(tmp_path, "--token-file", tmp_path / "missing")
    assert "need a secret" in refusal(tmp_path, "--webhook-hosts", "127.0.0.1")
    assert "HOST:PORT" in refusal(tmp_path, "--listen", "8080")
    assert "whole number" in refusal(tmp_path, "--workers", "many")
    assert not (tmp_path / "never.db").exists()
    assert "go together" in refusal(tmp_path, "--tls-key", tmp_path / "tokens")


@pytest.mark.parametrize(
    "headers, allowed",
    [
        ({"Host": "localhost:8080", "Origin": "http://localhost:8080", "Sec-Fetch-Site": "same-origin"}, True),
        ({"Host": "[::1]:8080"}, True),
        ({"Origin": "https://elsewhere.example"}, False),
        ({"Origin": "null"}, False),
        ({"Host": "localhost:8080", "Origin": "http://localhost:3000"}, False),
        ({"Host": "rebound.example:8080", "Origin": "http://rebound.example:8080"}, False),
        ({"Host": "127.0.0.1.rebound.example"}, False),
        ({"Sec-Fetch-Site": "cross-site"}, False),
    ],
)
def test_other_web_pages_cannot_drive_it(daemon, headers, allowed):
    assert daemon.call("POST", "/v1/run", TINY, headers).status == (200 if allowed else 403)
    assert daemon.call("GET", "/v1/jobs", None, headers).status == (200 if allowed else 403)


def test_tls(start_daemon, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=flyball"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    daemon, trust = (
        start_daemon("--tls-cert", certificate, "--tls-key", key),
        ssl.create_default_context(cafile=certificate),
    )
    with urllib.request.urlopen(daemon.url + "/v1/datasets", b"1,2\n" * 700_000, context=trust) as reply:
        assert b'"rows":700000' in reply.read()
    with pytest.raises(OSError):
        urllib.request.urlopen(f"http://127.0.0.1:{daemon.port}/healthz")
    assert "a pair" in refusal(tmp_path, "--tls-cert", certificate, "--tls-key", certificate)
