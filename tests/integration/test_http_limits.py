"""Bad requests, bad clients, and a host that takes our descriptors."""

import http.client
import os
import select
from contextlib import ExitStack, suppress

import pytest

from harness import wait_until
from ways import WAYS, Door, options_for, public_folder

pytestmark = pytest.mark.once


@pytest.fixture(scope="module", params=WAYS)
def door(request, module_spawn):
    with public_folder() as folder:
        options = ["--paused", *options_for(request.param, folder)]
        child = module_spawn.profiled("input()", options=options)
        door = Door(child.url, folder)
        yield door
        assert (door.status()["sampling"], door.status()["hz"]) == (False, 100)
        child.send()
        child.finish()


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
        ("GET", "api/v1/profile?seconds=1&format=svg", None, 400, "format must be"),
        ("GET", "api/v1/profile?thread=" + "x" * 6000, None, 400, '"thread" is too long'),
        ("PUT", "api/v1/start", None, 405, "must be POST"),
        ("GET", "../../../../etc/passwd", None, 404, "nothing at"),
        ("GET", "%2e%2e/%2e%2e/etc/passwd", None, 404, "nothing at"),
        ("GET", "api/v1/../../index.html", None, 404, "nothing at"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_is_told_the_cause(door, method, path, body, status, cause):
    reply = door.request(method, path, body)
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
def test_malformed_http_gets_a_4xx(door, text, status):
    with door.connect() as client:
        with suppress(OSError):  # the refusal need not wait for the end
            client.sendall(text)
        assert status_of(client) == status
    door.get("healthz").ok()


def test_others_are_served_while_hundreds_idle_or_trickle(door):
    status = door.status()

    def descriptors():
        return len(os.listdir(f"/proc/{status['pid']}/fd"))

    # Over TLS: a part of a hello, and three descriptors for a connection that counts as two.
    is_secure = door.url.startswith("https:")
    opening = b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03" if is_secure else START
    before = descriptors()
    with ExitStack() as stack:
        for number in range(300):
            client = stack.enter_context(door.connect_bare())
            with suppress(ConnectionError):  # it may have given way already
                client.sendall(opening[: number % len(opening)])
            if number % 50 == 49:
                assert door.status()["memory_bytes"] < status["memory_bytes"] + 3 * 2**20
                assert descriptors() <= before + (99 if is_secure else 66)
    door.get("api/v1/threads").ok()
    wait_until(lambda: descriptors() <= before)


def test_idle_clients_give_way_when_memory_runs_out_before_the_table_is_full(spawn, tmp_path):
    options = ["--paused", "--profiler-memory=8MiB", *options_for("tls", tmp_path)]
    for path in [tmp_path / "tls.crt", tmp_path / "tls.key"]:
        path.write_text(path.read_text() + "As large as a long chain.\n" * 1200)
    door = Door(spawn.profiled("input()", options=options).url, tmp_path)
    with ExitStack() as stack:
        for _ in range(10):
            stack.enter_context(door.connect_bare())
        door.status()


@pytest.mark.slow
def test_trickling_does_not_put_off_the_deadline(spawn):
    with public_folder() as folder, ExitStack() as stack:
        clients = []
        for way in WAYS:
            child = spawn.profiled("input()", options=["--paused", *options_for(way, folder)])
            clients.append(stack.enter_context(Door(child.url, folder).connect()))
            clients[-1].sendall(START + b"Slow: ")

        def all_are_cut_off():
            for client in select.select(clients, [], [], 0.7)[0]:
                clients.remove(client)
            for client in clients:
                with suppress(OSError):
                    client.sendall(b"z")
            return not clients

        assert not all_are_cut_off()
        wait_until(all_are_cut_off, timeout=90)


@pytest.mark.parametrize("way", ["plain", "tls"])
def test_a_host_that_closes_every_descriptor_lives_on_and_can_serve_again(spawn, tmp_path, way):
    options_for(way, tmp_path)
    child = spawn.plain(
        """
        import os, signal, liveflame
        tls = dict(tls_cert='tls.crt', tls_key='tls.key') if os.path.exists('tls.crt') else {}
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        server = liveflame.serve(port=0, **tls)
        print(server.url)
        input()
        os.closerange(3, 1024)
        files = [os.open(f"file{n}", os.O_RDWR | os.O_CREAT) for n in range(80)]
        liveflame.stop()
        assert not liveflame.status()["sampling"]
        server.close()
        with liveflame.serve(port=0, **tls) as server:
            print(server.url)
            input()
        assert [os.fstat(file).st_size for file in files] == [0] * 80
        """
    )
    with Door(child.readline(), tmp_path).connect() as client:
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert status_of(client) == 200
        child.send()
        assert Door(child.readline(), tmp_path).status()["pid"] == child.pid
    child.send()
    child.finish()
