"""Bad requests, bad clients, and a host that takes our descriptors."""

import http.client
import os
import select
import socket
from contextlib import ExitStack

import pytest

from harness import TIMEOUT, Api, request, wait_until

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def service(module_spawn):
    child = module_spawn.profiled("input()", options=["--paused"])
    yield child
    assert (child.status()["sampling"], child.status()["hz"]) == (False, 100)
    child.send()
    child.finish()


def connect(service):
    return socket.create_connection(("127.0.0.1", service.port), TIMEOUT)


def status_of(client):
    reply = http.client.HTTPResponse(client)
    reply.begin()
    reply.close()
    return reply.status


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "api/v1/start", "hz=0", 400, "hz must be a whole number from 1 to 1000"),
        ("POST", "api/v1/start", '{"seconds": NaN}', 400, "not valid JSON"),
        ("POST", "api/v1/start", "hz=7&seconds=NaN", 400, "seconds must be"),
        ("POST", "api/v1/start", b"hz=7\0", 400, "NUL"),
        ("POST", "api/v1/start", b'{"\xff\xfe": 1}', 400, "unknown parameter"),
        ("POST", "api/v1/start", '{"hz":' + "[" * 4000, 400, "nested too deeply"),
        ("POST", "api/v1/start", '{"hz":' + "[" * 5_000_000, 413, "at most 4096 bytes"),
        ("POST", "api/v1/start", [b"hz=7&" * 1000] * 20, 413, "at most 4096 bytes"),
        ("GET", "api/v1/profile?seconds=1&format=pprof", None, 400, "json or folded"),
        ("GET", "api/v1/profile?thread=" + "x" * 6000, None, 400, '"thread" is too long'),
        ("PUT", "api/v1/start", None, 405, "must be POST"),
        ("GET", "../../../../etc/passwd", None, 404, "nothing at"),
        ("GET", "%2e%2e/%2e%2e/etc/passwd", None, 404, "nothing at"),
        ("GET", "api/v1/../../index.html", None, 404, "nothing at"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_is_told_the_cause(service, method, path, body, status, cause):
    reply = request(method, service.url + path, body)
    assert reply.status == status
    assert reply.json()["error"].keys() == {"code", "message"}
    assert cause in reply.json()["error"]["message"]


START = b"POST /api/v1/start HTTP/1.1\r\nHost: localhost\r\n"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (b"GET /" + b"a" * 40_000, 414),
        (START + b"Cookie: " + b"a" * 40_000, 431),
        (START + b"no colon\r\n\r\n", 400),
        (START + b"Content-Length: -1\r\n\r\n", 400),
        (START + b"Content-Length: 1000000000\r\n\r\n", 413),
        (START + b"Content-Length: 5000\r\nExpect: 100-continue\r\n\r\n", 413),
        (START + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (b"GET / HTTP/banana\r\n\r\n", 400),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_malformed_http_gets_a_4xx(service, text, status):
    with connect(service) as client:
        client.sendall(text)
        assert status_of(client) == status
    service.get("healthz").ok()


def test_others_are_served_while_hundreds_idle_or_trickle(service):
    def descriptors():
        return len(os.listdir(f"/proc/{service.pid}/fd"))

    before, memory = descriptors(), service.status()["memory_bytes"]
    with ExitStack() as stack:
        for number in range(400):
            client = stack.enter_context(connect(service))
            client.sendall(START[: number % len(START)])
            if number % 50 == 49:
                assert service.status()["memory_bytes"] < memory + 3 * 2**20
                assert descriptors() <= before + 66
    service.get("api/v1/threads").ok()


@pytest.mark.slow
def test_trickling_does_not_put_off_the_deadline(service):
    with connect(service) as client:
        client.sendall(START + b"Slow: ")

        def cut_off():
            return select.select([client], [], [], 0.7)[0] or client.sendall(b"z")

        wait_until(cut_off, timeout=90)


def test_a_host_that_closes_every_descriptor_lives_on_and_can_serve_again(spawn):
    child = spawn.plain(
        """
        import os, signal, liveflame
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        server = liveflame.serve(port=0)
        print(server.url)
        input()
        os.closerange(3, 1024)
        files = [os.open(f"file{n}", os.O_RDWR | os.O_CREAT) for n in range(80)]
        liveflame.stop()
        assert not liveflame.status()["sampling"]
        server.close()
        with liveflame.serve(port=0) as server:
            print(server.url)
            input()
        assert [os.fstat(file).st_size for file in files] == [0] * 80
        """
    )
    first = Api(child.readline())
    with connect(first) as client:
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert status_of(client) == 200
        child.send()
        assert Api(child.readline()).status()["pid"] == child.pid
    child.send()
    child.finish()
