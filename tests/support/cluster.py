"""A real NATS broker on a free loopback port, and worker processes, for tests and benchmarks."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from support.daemon import BUILD
from support.jobs import eventually


class Broker:
    def __init__(self, folder, *flags):
        self.folder, self.flags, self.port = Path(folder), flags, -1
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """On a free port the first time, and on the same one afterwards."""
        log = self.folder / "nats.log"
        program = shutil.which("nats-server") or "/usr/sbin/nats-server"
        command = [program, "-js", "-a", "127.0.0.1", "-p", str(self.port), "-sd", self.folder, *self.flags]
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stderr=output)
        self.port = int(eventually(lambda: re.search(r"client connections on \S+:(\d+)", log.read_text()))[1])
        self.url = f"nats://127.0.0.1:{self.port}"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ask(self, subject):
        """One request to the JetStream API."""
        with socket.create_connection(("127.0.0.1", self.port), 30) as link, link.makefile("rb") as lines:
            link.sendall(
                f'CONNECT {{"verbose":false}}\r\nSUB reply 1\r\nPUB $JS.API.{subject} reply 0\r\n\r\n'.encode()
            )
            next(line for line in lines if line.startswith(b"MSG"))
            return json.loads(lines.readline())


class Worker:
    def __init__(self, log, nats, server, *flags, env=None):
        self.log = Path(log)
        command = [BUILD / "flyballd", "--worker", "--nats", nats, "--server", server, "--workers", 1, *flags]
        with self.log.open("w") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command], stderr=output, cwd=self.log.parent, env=os.environ | (env or {})
            )

    def logged(self, pattern):
        return eventually(lambda: re.search(pattern, self.log.read_text()))

    @property
    def id(self):
        return self.logged(r"wkr_\w+")[0]

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def workers_in(folder):
    """Gives a function that starts workers. Those still running at the end must stop cleanly."""
    started = []

    def start(nats, server, *flags, env=None):
        started.append(Worker(Path(folder) / f"worker{len(started)}.log", nats, server, *flags, env=env))
        return started[-1]

    try:
        yield start
        alive = [worker for worker in started if worker.process.poll() is None]
        for worker in alive:
            worker.process.send_signal(signal.SIGTERM)
        for worker in alive:
            assert worker.process.wait(60) == 0, worker.log.read_text()[-6000:]
    finally:
        for worker in started:
            worker.kill()


def metric(daemon, name):
    return float(re.search(rf"^{re.escape(name)} (\S+)$", daemon.get("/metrics").decode(), re.M)[1])
