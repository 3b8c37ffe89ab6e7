"""Where it listens: TLS, a Unix socket, IPv6 and every address; and why it cannot."""

import json
import os
import socket
import subprocess
import sys

import pytest

from harness import TIMEOUT, request
from liveflame import _registry
from ways import Door, has_ipv6, make_certificate, options_for, private_network, public_folder

pytestmark = pytest.mark.once

needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="this machine has no ::1")


def curl(spawn, *words, inside=()):
    """The status, and the body."""
    options = ["--silent", "--show-error", "--noproxy", "*", "--write-out", "\n%{http_code}"]
    body, _, status = spawn.command(*inside, "curl", *options, *words).finish().rpartition("\n")
    return int(status), body


@pytest.mark.parametrize("host", ["127.0.0.1", pytest.param("::1", marks=needs_ipv6)])
def test_https_and_wss_share_a_port(spawn, tmp_path, host):
    child = spawn.profiled("input()", options=["--host", host, *options_for("tls", tmp_path)])
    assert child.url == f"https://{'[::1]' if ':' in host else host}:{child.port}/"
    status, body = curl(spawn, "--cacert", "tls.crt", child.url + "api/v1/status")
    assert (status, json.loads(body)["pid"]) == (200, child.pid)
    with Door(child.url, tmp_path).stream() as stream:
        kinds = [json.loads(stream.recv(TIMEOUT))["type"] for _ in range(2)]
        assert kinds == ["snapshot", "delta"]
        assert stream.ping().wait(TIMEOUT)
    assert stream.close_code == 1000
    plain = request("GET", child.url.replace("https", "http"))
    assert (plain.status, plain.json()["error"]["code"]) == (400, "tls_required")


def test_a_chain_and_an_rsa_key_in_one_file_from_windows(spawn, tmp_path):
    def openssl(words):
        subprocess.run(["openssl", *words.split()], cwd=tmp_path, check=True, capture_output=True)

    make_certificate(tmp_path, "root")
    issue = "req -x509 -nodes -days 1 -subj /CN={0} -CA {1}.crt -CAkey {1}.key -out {0}.crt "
    issue += "-keyout {0}.key "
    openssl(issue.format("middle", "root") + "-newkey ec -pkeyopt ec_paramgen_curve:P-256")
    openssl(issue.format("leaf", "middle") + "-newkey rsa:2048 -addext subjectAltName=IP:127.0.0.1")
    pem = "".join((tmp_path / name).read_text() for name in ["leaf.key", "leaf.crt", "middle.crt"])
    (tmp_path / "all.pem").write_bytes(pem.replace("\n", "\r\n").encode("utf-8-sig"))
    child = spawn.profiled("input()", options=["--tls-cert=all.pem", "--tls-key=all.pem"])
    assert curl(spawn, "--cacert", "root.crt", child.url + "healthz") == (200, "ok")


def test_what_cannot_be_listened_with_is_named(spawn, tmp_path):
    make_certificate(tmp_path)
    make_certificate(tmp_path, "other")
    locked = ["openssl", "pkey", "-in", "tls.key", "-out", "locked.key", "-aes128", "-passout"]
    spawn.command(*locked, "pass:word").finish()
    (tmp_path / "text").write_text("words")
    (tmp_path / "cut.crt").write_text((tmp_path / "tls.crt").read_text()[:200])

    def tls(certificate, key):
        return {"tls_cert": certificate, "tls_key": key}

    with public_folder() as folder, socket.socket(socket.AF_UNIX) as taken:
        taken.bind(str(folder / "taken"))
        taken.listen()
        (folder / "file").write_text("kept")
        cases = [
            ({"tls_cert": "tls.crt"}, "give both tls_cert and tls_key, or neither"),
            (tls("missing", "tls.key"), "cannot read 'missing' (tls_cert): No such file"),
            (tls("tls.crt", "text"), "'text' (tls_key) is not a PEM file"),
            (tls("cut.crt", "tls.key"), "'cut.crt' (tls_cert) is not a certificate chain"),
            (tls("tls.key", "tls.key"), "'tls.key' (tls_cert) is not a certificate chain"),
            (tls("tls.crt", "tls.crt"), "'tls.crt' (tls_key) is not a private key"),
            (tls("tls.crt", "locked.key"), "(tls_key) is not a private key in PEM without a pass"),
            (tls("tls.crt", "other.key"), "'other.key' (tls_key) is not the key of 'tls.crt'"),
            ({**tls("tls.crt", "tls.key"), "unix_socket": "/s"}, "TLS is for a port"),
            ({"unix_socket": "s" * 108}, "unix_socket must be a path of at most 107 bytes"),
            ({"unix_socket": f"{folder}/taken"}, "(unix_socket): another process listens there"),
            ({"unix_socket": f"{folder}/file"}, "(unix_socket): a file that is not a socket is"),
            ({"unix_socket": f"{folder}/no/s"}, "(unix_socket): No such file or directory"),
        ]
        child = spawn.plain(f"""
            import liveflame
            for keywords in {[keywords for keywords, _ in cases]}:
                try:
                    liveflame.serve(port=0, **keywords)
                except (ValueError, OSError) as error:
                    print(error)
        """)
        lines = child.finish().splitlines()
        assert (folder / "file").read_text() == "kept"
    assert len(lines) == len(cases)
    for line, (_, message) in zip(lines, cases):
        assert message in line


def test_a_unix_socket_is_private_outlives_a_kill_and_goes_at_exit(spawn):
    with public_folder() as folder:
        path = folder / "socket"
        program = "import os; os.chdir('/'); input()"
        killed = spawn.profiled(program, options=["--unix-socket", "socket"], cwd=folder)
        assert killed.url == f"unix:{path}"
        killed.close()
        assert path.is_socket()
        child = spawn.profiled(program, options=["--unix-socket", "socket"], cwd=folder)
        assert child.url == f"unix:{path}"
        assert path.stat().st_mode & 0o777 == 0o600
        status, body = curl(spawn, "--unix-socket", path, "http://localhost/api/v1/status")
        assert (status, json.loads(body)["pid"]) == (200, child.pid)
        child.send()
        child.finish()
        assert not os.listdir(folder)


@pytest.mark.parametrize(
    ("host", "callers"),
    [("0.0.0.0", ["127.0.0.1"]), pytest.param("::", ["127.0.0.1", "[::1]"], marks=needs_ipv6)],
)
def test_on_every_address_even_a_local_caller_needs_the_token(spawn, host, callers):
    inside = private_network(spawn)
    liveflame = [*inside, sys.executable, "-m", "liveflame"]
    child = spawn.command(*liveflame, "run", "--host", host, spawn.script("input()"))
    assert child.url == f"http://{'[::]' if host == '::' else host}:6160/"
    (dashboard,) = _registry.read(str(spawn.registry))
    for caller in callers:
        url = f"http://{caller}:6160/api/v1/status"
        status, body = curl(spawn, url, inside=inside)
        assert status == 401
        assert "`sudo -u USER " in body
        assert curl(spawn, "--oauth2-bearer", dashboard.token, url, inside=inside)[0] == 200
    assert "MainThread" in spawn.command(*liveflame, "dump").finish()
    child.send()
    child.finish()


def test_a_token_that_nobody_could_find_is_reported(spawn):
    words = [*private_network(spawn), sys.executable, "-m", "liveflame", "run", "--host=0.0.0.0"]
    child = spawn.command(*words, spawn.script(""), env={"LIVEFLAME_RUNTIME_DIR": "/proc/none"})
    assert child.wait() == 0
    assert child.extra_stderr.startswith("liveflame: the token could not be saved")
