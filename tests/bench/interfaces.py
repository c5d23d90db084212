"""One call through each interface that users have, timed from the caller's side."""

import os
import subprocess

import flyball
import numpy as np
from support.daemon import BUILD, encode, packed

from bench import best_time, duration

CURL = ["curl", "--silent", "--fail", "--noproxy", "*"]
COLUMNS = ["curl, JSON", "curl, base64", "Command line", "Python"]


def output_of(command, daemon):
    env = os.environ | {"FLYBALL_URL": daemon.url}
    return subprocess.run(command, env=env, capture_output=True, check=True).stdout


def curl(daemon, path, *options):
    return output_of([*CURL, daemon.url + path, *options], daemon)


def in_base64(value):
    if isinstance(value, dict):
        return {key: in_base64(member) for key, member in value.items()}
    return packed(value) if isinstance(value, np.ndarray) and value.ndim == 2 else value


class Interfaces:
    def __init__(self, daemon):
        self.daemon, self.client, self.file = daemon, flyball.Client(daemon.url), daemon.folder / "body.json"

    def times(self, method, path, make_body, command=None, repeats=3, **query):
        """A cell per interface. `make_body` runs off the clock before each call, and FILE in `command` is its body."""

        def with_curl(**more):
            target = path + "?" + "&".join(f"{name}={value}" for name, value in (query | more).items())
            return lambda body: curl(
                self.daemon, target, "-X", method, *(["--data-binary", f"@{self.file}"] if body is not None else [])
            )

        def with_command(_):
            output_of(
                [BUILD / "flyball", *(self.file if word == "FILE" else word for word in command), "--json"], self.daemon
            )

        ways = [
            (with_curl(), lambda body: body),
            (with_curl(matrices="base64"), in_base64),
            (command and with_command, lambda body: body),
            (lambda body: self.client.call(method, path, body, **query), lambda body: None),
        ]
        return [duration(call and self.best(call, form, make_body, repeats)) for call, form in ways]

    def best(self, call, form, make_body, repeats):
        times = []
        while len(times) < repeats and sum(times) < 0.4:
            body = make_body()
            self.file.write_bytes(encode(form(body)))
            times.append(best_time(lambda body=body: call(body), 1))
        return min(times)
