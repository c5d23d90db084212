"""A loopback proxy in front of a test's own daemon, which misbehaves on cue as networks and gateways do."""

import contextlib
import http.server
import socket
import ssl
import subprocess
import threading


class FlakyProxy(http.server.ThreadingHTTPServer):
    """Each request takes the next of `faults`: "busy" answers 503, "drop" loses the reply, "cut" half of it."""

    def __init__(self, daemon, *faults, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.flyball, self.faults, self.requests = daemon, list(faults), []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append(self.headers)
        fault = proxy.faults.pop(0) if proxy.faults else None
        status, content = 503, b"<html>busy</html>"
        if fault != "busy":
            key = {name: self.headers[name] for name in ["Idempotency-Key"] if name in self.headers}
            reply = proxy.flyball.call(self.command, self.path, body or None, key)
            status, content = reply.status, reply.body
        self.close_connection = True
        if fault != "drop":
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def log_message(self, *_):
        pass


def self_signed(folder):
    """A server's TLS context for 127.0.0.1, and the path of its certificate."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, str(certificate)


@contextlib.contextmanager
def nobody_listening():
    """The URL of a port that is held, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
