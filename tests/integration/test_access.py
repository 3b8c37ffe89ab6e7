"""Who is let in: the service's user and root, and no page of another site."""

import http.client
import json
import os
import socket
import sys

import pytest

from harness import TIMEOUT, Api, request

pytestmark = pytest.mark.once

OWNER, STRANGER, NOBODY = 54321, 54322, 65534
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAECAwQFBgcICQoLDA0ODw==",
}
GUARDED = [
    *[("GET", f"api/v1/{name}") for name in ["status", "threads", "profile", "stream"]],
    *[("POST", f"api/v1/{name}") for name in ["start", "stop", "reset"]],
]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@pytest.fixture(scope="module")
def service(module_spawn):
    child = module_spawn.profiled("input()", options=["--paused"])
    yield child
    assert not child.status()["sampling"]


@pytest.mark.parametrize(
    ("headers", "advice"),
    [
        ({"Origin": "https://example.test"}, "open http://127.0.0.1:"),
        ({"Origin": "http://127.0.0.1:1"}, "open http://127.0.0.1:"),
        ({"Sec-Fetch-Site": "cross-site"}, "open http://127.0.0.1:"),
        ({"Host": "rebound.example.test", "Origin": "http://rebound.example.test"}, "ssh -L"),
        ({"X-Forwarded-For": "192.0.2.1"}, "ssh -L"),
    ],
)
def test_another_site_or_a_proxy_is_refused(service, headers, advice):
    for method, path in GUARDED:
        reply = request(method, service.url_of(path), headers={**UPGRADE, **headers})
        assert reply.status == 403, path
        assert advice in reply.json()["error"]["message"]
        assert "Access-Control-Allow-Origin" not in reply.headers
    for path in ["", "healthz"]:
        request("GET", service.url_of(path), headers=headers).ok()


def test_a_tunnel_on_another_port_is_let_in(service):
    headers = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    request("GET", service.url_of("api/v1/status"), headers=headers).ok()
    stream = request("GET", service.url_of("api/v1/stream"), headers={**UPGRADE, **headers})
    assert stream.status == 101


def test_ipv6(spawn):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no ::1")
    child = spawn.profiled("input()", options=["--host", "::1"])
    assert child.url.startswith("http://[::1]:")
    assert child.status()["pid"] == child.pid


ASK_AS = """
    import encodings.idna, http.client, json, os, sys
    user, port, requests, headers = json.loads(sys.argv[1])
    os.setuid(user)
    replies = []
    for method, path in requests:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(method, "/" + path, headers=headers)
        reply = connection.getresponse()
        replies.append([reply.status, reply.read().decode()])
    print(json.dumps(replies))
"""


@needs_root
def test_only_the_services_user_and_root_are_let_in(spawn):
    child = spawn.plain(
        f"""
        import os, liveflame
        server = liveflame.serve(port=0)
        os.setuid({OWNER})
        print(server.url)
        input()
        """
    )
    api = Api(child.readline())

    def ask_as(user, requests):
        return spawn.plain(ASK_AS, json.dumps([user, api.port, requests, UPGRADE])).read_json()

    for status, body in ask_as(STRANGER, GUARDED):
        assert status == 403
        assert f"user {STRANGER} is not let in: connect as the service's user ({OWNER})" in body
    assert api.status()["sampling"]
    assert ask_as(STRANGER, [("GET", "healthz")]) == [[200, "ok"]]
    for user in [OWNER, 0]:
        assert [status for status, _ in ask_as(user, GUARDED)] == [
            200,
            200,
            200,
            101,
            200,
            200,
            200,
        ]


@needs_root
def test_outside_a_namespace_nobody_is_a_user_like_any_other(spawn):
    child = spawn.profiled(f"import os; os.setuid({NOBODY}); print('ready'); input()")
    child.expect("ready")
    asker = spawn.plain(ASK_AS, json.dumps([NOBODY, child.port, [("GET", "api/v1/status")], {}]))
    assert asker.read_json()[0][0] == 200


@needs_root
@pytest.mark.parametrize("inner", [NOBODY, OWNER])
def test_a_user_from_outside_the_namespace_does_not_pass_for_nobody(spawn, inner):
    if spawn.command("unshare", "--user", "true").wait():
        pytest.skip("this machine allows no user namespaces")
    script = spawn.script("import liveflame; print(liveflame.serve(port=0).url); input()")
    child = spawn.command("unshare", f"--map-user={inner}", sys.executable, script)
    api = Api(child.readline())
    asker = spawn.plain(ASK_AS, json.dumps([STRANGER, api.port, GUARDED, UPGRADE]))
    for status, body in asker.read_json():
        assert status == 403
        assert "stands for every user from outside" in body
    # We are the namespace's one user, and can be told from the others unless we share their id.
    assert api.get("api/v1/status").status == (403 if inner == NOBODY else 200)


def test_a_caller_that_has_shut_down_its_sending_side_is_still_known(service):
    with socket.create_connection(("127.0.0.1", service.port), TIMEOUT) as client:
        client.sendall(b"GET /api/v1/status HTTP/1.0\r\nHost: localhost\r\n\r\n")
        client.shutdown(socket.SHUT_WR)
        with http.client.HTTPResponse(client) as reply:
            reply.begin()
            assert json.load(reply)["pid"] == service.pid
