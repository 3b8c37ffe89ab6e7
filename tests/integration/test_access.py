"""Who is let in without a token: the service's user and root, and no page of another site."""

import http.client
import json
import os
import socket
import sys

import pytest

from harness import Api
from ways import (
    NOBODY,
    OWNER,
    STRANGER,
    UPGRADE,
    WAYS,
    Door,
    ask_as,
    needs_root,
    options_for,
    public_folder,
)

pytestmark = pytest.mark.once

ROUTES = "status threads tasks findings operations processes timeline source profile stream"
GUARDED = [
    *[("GET", f"api/v1/{name}") for name in [*ROUTES.split(), "openapi.json", "no-such-route"]],
    *[("GET", path) for path in ["metrics", "debug/pprof/profile", "debug/fgprof"]],
    *[("POST", f"api/v1/{name}") for name in ["start", "stop", "reset"]],
]


@pytest.fixture(scope="module")
def folder():
    with public_folder() as folder:
        yield folder


@pytest.fixture(scope="module", params=WAYS)
def door(request, module_spawn, folder):
    options = options_for(request.param, folder)
    child = module_spawn.profiled("input()", options=["--paused", *options])
    door = Door(child.url, folder)
    yield door
    assert not door.status()["sampling"]
    child.send()
    child.finish()


@pytest.mark.parametrize(
    ("headers", "status", "advice"),
    [
        ({"Origin": "https://example.test"}, 403, "://localhost/ itself"),
        ({"Origin": "http://localhost:1"}, 403, "://localhost/ itself"),
        ({"Sec-Fetch-Site": "cross-site"}, 403, "open the dashboard itself"),
        ({"Host": "rebound.example.test", "Origin": "http://rebound.example.test"}, 401, " ps`"),
        ({"X-Forwarded-For": "192.0.2.1"}, 401, "liveflame ps`"),
    ],
)
def test_another_site_or_a_proxy_is_refused(door, headers, status, advice):
    for method, path in GUARDED:
        reply = door.request(method, path, headers={**UPGRADE, **headers})
        assert reply.status == status, path
        assert advice in reply.body.decode()
        assert "Access-Control-Allow-Origin" not in reply.headers
    for path in ["", "healthz"]:
        door.get(path, headers).ok()


def test_a_preflight_is_granted_nothing(door):
    asking = {"Origin": "https://example.test", "Access-Control-Request-Method": "POST"}
    for path in ["", "healthz", "api/v1/start"]:
        reply = door.request("OPTIONS", path, headers=asking)
        assert reply.status in (403, 405)
        assert not [name for name in reply.headers if name.lower().startswith("access-control")]


def test_a_tunnel_on_another_port_is_let_in(door):
    scheme = "https" if door.url.startswith("https:") else "http"
    headers = {"Host": "localhost:9", "Origin": f"{scheme}://localhost:9"}
    door.get("api/v1/status", headers).ok()
    assert door.get("api/v1/stream", {**UPGRADE, **headers}).status == 101


def test_every_reply_has_a_strict_policy(door):
    for path in ["", "main.js", "healthz", "api/v1/status", "api/v1/profile", "nothing"]:
        headers = door.get(path).headers
        rules = dict(rule.split(None, 1) for rule in headers["Content-Security-Policy"].split(";"))
        assert set(rules.values()) == {"'none'", "'self'"}
        for name in ["default-src", "base-uri", "form-action", "frame-ancestors"]:
            assert rules[name] == "'none'"
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Referrer-Policy"] == "no-referrer"
        assert headers["Cross-Origin-Resource-Policy"] == "same-origin"


@needs_root
def test_another_user_is_refused_and_told_how_to_get_in(spawn, door):
    if door.url.startswith("unix:"):
        path = door.url[len("unix:") :]
        assert ask_as(spawn, STRANGER, door.url) == [[0, "Permission denied"]]
        os.chmod(path, 0o666)  # as for a proxy
    *refusals, health = ask_as(spawn, STRANGER, door.url, [*GUARDED, ("GET", "healthz")], UPGRADE)
    assert health == [200, "ok"]
    assert len(refusals) == len(GUARDED)
    for status, body in refusals:
        assert status == 401
        assert f"user {STRANGER} is neither the service's user (0) nor root" in body
        assert "`sudo -u '#0' env LIVEFLAME_RUNTIME_DIR=FOLDER liveflame ps`" in body


@needs_root
@pytest.mark.parametrize("user", [OWNER, NOBODY])
def test_a_service_that_becomes_a_user_lets_that_user_in(spawn, user):
    child = spawn.profiled(f"import os; os.setuid({user}); print('ready'); input()")
    child.expect("ready")
    requests = [("GET", "api/v1/status"), ("GET", "api/v1/stream"), ("POST", "api/v1/stop")]
    replies = ask_as(spawn, user, child.url, requests, UPGRADE)
    assert [status for status, _ in replies] == [200, 101, 200]
    assert not child.status()["sampling"]


@needs_root
def test_a_service_that_only_acts_for_a_user_does_not(spawn, folder):
    program = f"import os; os.seteuid({STRANGER}); print('ready'); input()"
    child = spawn.profiled(program, env={"LIVEFLAME_RUNTIME_DIR": folder})
    child.expect("ready")
    ((status, body),) = ask_as(spawn, STRANGER, child.url)
    assert status == 401
    assert "the service's user (0)" in body
    assert child.status()["pid"] == child.pid
    assert [entry.stat().st_uid for entry in folder.glob("liveflame-dashboard-*")] == [0]


@needs_root
@pytest.mark.parametrize("inner", [NOBODY, OWNER])
def test_a_user_from_outside_the_namespace_does_not_pass_for_nobody(spawn, inner):
    if spawn.command("unshare", "--user", "true").wait():
        pytest.skip("this machine allows no user namespaces")
    script = spawn.script("import liveflame; print(liveflame.serve(port=0).url); input()")
    child = spawn.command("unshare", f"--map-user={inner}", sys.executable, script)
    api = Api(child.readline())
    ((status, body),) = ask_as(spawn, STRANGER, api.url)
    assert status == 401
    assert "stands for every user from outside" in body
    # We are the namespace's one user, and can be told from the others unless we share their id.
    assert api.get("api/v1/status").status == (401 if inner == NOBODY else 200)


def test_a_caller_that_has_shut_down_its_sending_side_is_still_known(door):
    with door.connect() as client:
        client.sendall(b"GET /api/v1/status HTTP/1.0\r\nHost: localhost\r\n\r\n")
        socket.socket.shutdown(client, socket.SHUT_WR)  # under the TLS, if there is any
        with http.client.HTTPResponse(client) as reply:
            reply.begin()
            assert json.load(reply)["pid"] == door.status()["pid"]
