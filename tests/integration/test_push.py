"""`--otlp-endpoint`, against a receiver on loopback. beside_collector.py has a real Collector."""

import gzip
import queue
import socket
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from exports import read_otlp
from harness import TIMEOUT, parse_folded, wait_until, weight_under
from ways import make_certificate

once, slow = pytest.mark.once, pytest.mark.slow

JOB = """
    import liveflame, time
    def work():
        until = time.process_time() + 0.1
        while time.process_time() < until or b"work (" not in liveflame.export("folded"):
            sum(range(10000))
    work()
    print("done")
"""


class Receiver(ThreadingHTTPServer):
    """Answers with each of `statuses` in turn, and then with 200. None is no answer at all."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.statuses = []
        self.requests = queue.Queue()
        self.is_over = threading.Event()

    def take(self):
        return self.requests.get(timeout=TIMEOUT)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        self.server.requests.put(self)
        if status:
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()
        else:
            self.server.is_over.wait()

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.is_over.set()
            server.shutdown()


@pytest.fixture
def receiver():
    with serving(Receiver()) as server:
        yield server


def cpu_under(request, function):
    """In microseconds."""
    return (
        sum(w for stack, w in read_otlp(request.body, "cpu").items() if function in stack) // 1000
    )


def push_job(spawn, *options, tls=None, env=None):
    """Runs JOB, and returns its requests. An exit waits only a second for the receiver, so on a
    crowded machine that may take several runs."""

    def run():
        with serving(Receiver(tls)) as receiver:
            endpoint = f"--otlp-endpoint={receiver.url}/base/"
            child = spawn.profiled(JOB, options=[endpoint, *options], env=env)
            assert child.wait() == 0
            if "no reply came in time" in child.stderr:
                return None
            assert child.extra_stderr == ""
            return list(receiver.requests.queue)

    return wait_until(run, timeout=90)


def test_a_job_pushes_all_of_its_profile_at_exit_with_the_headers(spawn, tmp_path):
    env = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20s3cret, x-team=shop"}
    requests = push_job(spawn, "--service=nightly-import", "--output=job.folded", env=env)
    request = requests[0]
    assert request.path == "/base/v1development/profiles"
    assert request.headers["Content-Type"] == "application/x-protobuf"
    assert request.headers["Content-Encoding"] == "gzip"
    assert (request.headers["Authorization"], request.headers["X-Team"]) == (
        "Bearer s3cret",
        "shop",
    )
    assert b"nightly-import" in request.body
    saved = weight_under(parse_folded((tmp_path / "job.folded").read_text()), "work")
    assert sum(cpu_under(each, "work") for each in requests) == saved > 0


@once
def test_no_variable_of_opentelemetrys_turns_it_on(spawn, receiver):
    names = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT"]
    spawn.profiled("pass", env=dict.fromkeys(names, receiver.url)).finish()
    assert receiver.requests.empty()


@once
@pytest.mark.parametrize(
    ("url", "env", "message"),
    [
        ("localhost:4318", {}, "--otlp-endpoint must be an http:// or https:// URL"),
        (
            "http://127.0.0.1:1",
            {"OTEL_EXPORTER_OTLP_HEADERS": "key=s3cret%0D%0AHost: other"},
            "OTEL_EXPORTER_OTLP_HEADERS must be NAME=VALUE",
        ),
    ],
)
def test_a_wrong_address_or_header_is_refused_at_the_start(spawn, url, env, message):
    child = spawn.profiled("pass", options=["--otlp-endpoint", url], env=env)
    assert child.wait() == 2
    assert message in child.stderr
    assert "s3cret" not in child.stderr


@once
def test_a_receiver_that_is_down_costs_one_line_without_the_password(spawn):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        child = spawn.profiled("pass", options=["--otlp-endpoint", f"http://me:s3cret@{place}"])
        assert child.wait() == 0
    (line,) = child.extra_stderr.splitlines()
    assert line.startswith(f"liveflame: cannot push to http://{place}/v1development/profiles: ")
    assert "s3cret" not in line


@once
def test_a_wrong_proxy_is_reported_without_its_password(spawn):
    # The push goes nowhere: libcurl refuses the proxy, which only 127.0.0.1 is exempt from.
    env = {"http_proxy": "sox://me:s3cret@127.0.0.1:1", "no_proxy": "", "NO_PROXY": ""}
    child = spawn.profiled("pass", options=["--otlp-endpoint", "http://127.0.0.2:1"], env=env)
    assert child.wait() == 0
    (line,) = child.extra_stderr.splitlines()
    assert line.startswith("liveflame: cannot push to http://127.0.0.2:1/")
    assert "s3cret" not in line


@once
@slow
def test_https_is_verified(spawn, tmp_path):
    certificate, key = make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serving(Receiver(context)) as receiver:
        options = ["--otlp-endpoint", receiver.url]
        stranger = spawn.profiled("pass", options=options)
        assert stranger.wait() == 0
        assert "cannot push" in stranger.stderr
        assert receiver.requests.empty()
    requests = push_job(spawn, tls=context, env={"OTEL_EXPORTER_OTLP_CERTIFICATE": certificate})
    assert sum(cpu_under(each, "work") for each in requests)


@once
@slow
def test_a_receiver_that_never_answers_holds_up_neither_a_fork_nor_the_exit(spawn, receiver):
    receiver.statuses = [None] * 10
    child = spawn.profiled(
        """
        import os
        input()
        sockets = lambda: sum("socket" in os.path.realpath(f"/proc/self/fd/{n}") for n in range(99))
        if not os.fork():
            os._exit(sockets())
        print(os.wait()[1])
        """,
        options=["--otlp-endpoint", receiver.url, "--children=off"],
    )
    receiver.take()
    child.send()
    child.expect("0", timeout=8)  # the request would time out after ten
    assert child.wait(timeout=8) == 0
    assert child.extra_stderr.count("\n") == 1
    assert "cannot push" in child.extra_stderr
