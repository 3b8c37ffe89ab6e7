"""The token: how it is given, how it is shown, and everywhere that it must not be."""

import base64
import gzip
import json
import os
import pty
import re
import sys
from urllib.parse import quote

import pytest
from websockets.exceptions import InvalidStatus

from harness import TIMEOUT
from ways import WAYS, Door, basic, bearer, options_for, public_folder, subprotocols

pytestmark = pytest.mark.once

TOKEN = "s3cret+/=:,%&#~?>"
RELAYED = {"Via": "1.1 relay"}  # so that being local does not help


@pytest.mark.parametrize("way", WAYS)
def test_a_given_token_is_needed_even_locally_and_goes_in_three_ways(spawn, way):
    with public_folder() as folder:
        child = spawn.profiled("input()", options=["--token", TOKEN, *options_for(way, folder)])
        door = Door(child.url, folder)
        for headers in [bearer(TOKEN), basic(TOKEN)]:
            assert door.get("api/v1/status", headers).ok().json()["pid"] == child.pid
        for headers in [{}, bearer(TOKEN[:-1]), basic(TOKEN + "x"), {"Cookie": f"token={TOKEN}"}]:
            reply = door.get("api/v1/status", headers)
            assert reply.status == 401
            assert reply.headers.get_all("WWW-Authenticate") == ['Bearer realm="liveflame"']
        assert door.get(f"api/v1/status?token={quote(TOKEN, safe='')}").status == 401
        cross_site = {**bearer(TOKEN), "Sec-Fetch-Site": "cross-site"}
        assert door.get("api/v1/status", cross_site).status == 403

        with door.stream(subprotocols=subprotocols(TOKEN)) as stream:
            assert stream.subprotocol == "liveflame.v1"
            assert json.loads(stream.recv(TIMEOUT))["type"] == "snapshot"
        with pytest.raises(InvalidStatus, match="401"), door.stream(subprotocols=subprotocols("x")):
            pass


FAMILY = """
    import subprocess, sys
    wait = "import liveflame; liveflame.status(); print('ready'); input()"
    subprocess.run([sys.executable, "-c", wait])
"""
FORMATS = ["json", "folded", "pprof", "speedscope", "html", "text"]
ROUTES = "status threads tasks findings operations processes timeline lanes openapi.json"


def listed_token(spawn):
    return re.search(r"#token=(\S+)", spawn.cli("ps").finish())[1]


def unpacked(content):
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


@pytest.mark.parametrize("given", [None, "0pen-sesame-0pen-sesame"])
def test_the_token_is_in_no_reply_export_record_log_or_command_line(spawn, tmp_path, given):
    kept = tmp_path / "kept"
    kept.mkdir()
    options = ["--output", kept / "out.html", "--summary", "--record-dir", kept / "record"]
    child = spawn.profiled(FAMILY, options=options + (["--token", given] if given else []))
    child.expect("ready")
    token = listed_token(spawn)
    assert token == given or re.fullmatch("[0-9a-f]{32}", token)
    door = Door(child.url, token=token)
    paths = [f"api/v1/{name}" for name in ROUTES.split()] + ["", "metrics"]
    paths += [f"api/v1/profile?mode=wall&format={name}" for name in FORMATS]
    paths += ["api/v1/profile?mode=all", "debug/fgprof?seconds=0.01"]
    replies = [door.get(path, RELAYED).ok() for path in paths]
    replies.append(door.get(f"api/v1/status?token={token}"))
    replies.append(door.get("api/v1/status", {**RELAYED, **bearer(token + "x")}))
    assert [reply.status for reply in replies[-2:]] == [400, 401]
    texts = [unpacked(reply.body) + reply.headers.as_bytes() for reply in replies]
    with door.stream(subprotocols=subprotocols(token)) as stream:
        texts += [str(stream.response.headers).encode(), stream.recv(TIMEOUT).encode()]
    with open(f"/proc/{child.pid}/cmdline", "rb") as words:
        texts.append(words.read())
    child.send()
    assert child.wait() == 0
    texts += [child.stdout.encode(), child.stderr.encode()]
    texts += [unpacked(path.read_bytes()) for path in kept.rglob("*") if path.is_file()]
    assert (kept / "out.html").exists()
    for form in [token.encode(), base64.urlsafe_b64encode(token.encode())[:-4]]:
        assert not [text[:80] for text in texts if form in text]
    assert not os.listdir(spawn.registry)


def banner_on_a_terminal(spawn, program):
    near, far = pty.openpty()
    words = [sys.executable, "-m", "liveflame", "run", "--port", "0", spawn.script(program)]
    child = spawn.command("sh", "-c", f'exec "$@" 2>{os.ttyname(far)}', "sh", *words)
    child.expect("ready")
    with open(near, "rb", buffering=0) as terminal, open(far, "wb", buffering=0) as end:
        end.write(b"$")
        text = b""
        while not text.endswith(b"$"):
            text += terminal.read(1000)
    return text[:-1].decode().splitlines(), child


def test_a_terminal_is_shown_a_generated_token_and_never_a_given_one(spawn):
    program = """
        import io, sys, liveflame
        liveflame.serve(port=0, token="given")
        sys.stderr = log = io.StringIO()
        log.isatty, log.fileno = lambda: True, lambda: 2
        liveflame.serve(port=0)
        print("ready", log.getvalue(), sep="\\n", end="")
        input()
    """
    (generated, given), child = banner_on_a_terminal(spawn, program)
    url, token = re.fullmatch(r"liveflame: dashboard at (\S+/)#token=(\w{32})", generated).groups()
    assert Door(url).get("api/v1/status", RELAYED).status == 401
    Door(url, token=token).get("api/v1/status", RELAYED).ok()
    for line in [given, child.readline()]:
        assert re.fullmatch(r"liveflame: dashboard at http://127\.0\.0\.1:\d+/", line)


SERVE_EACH = """
    import json, os, sys, liveflame
    for keywords, variables in json.loads(sys.argv[1]):
        os.environ.update(variables)
        try:
            print(liveflame.serve(port=0, paused=True, **keywords).url)
        except (ValueError, OSError) as error:
            print(f"{type(error).__name__}: {error}")
        for name in variables:
            del os.environ[name]
    input()
"""


def test_a_token_is_read_as_people_save_it(spawn, tmp_path):
    line = TOKEN + "\r\n"
    contents = [TOKEN.encode(), f" {TOKEN}\n\n".encode(), line.encode("utf-8-sig")]
    contents += [f"\ufeff{line}".encode(name) for name in ["utf-16-le", "utf-16-be"]]
    cases = []
    for number, content in enumerate(contents):
        (tmp_path / f"token{number}").write_bytes(content)
        cases.append([{"token_file": f"token{number}"}, {"LIVEFLAME_TOKEN": "beaten"}])
    cases.append([{}, {"LIVEFLAME_TOKEN": TOKEN + "\n"}])
    cases.append([{}, {"LIVEFLAME_TOKEN_FILE": "token0"}])
    cases.append([{"token": TOKEN}, {"LIVEFLAME_TOKEN_FILE": "missing"}])
    child = spawn.plain(SERVE_EACH, json.dumps(cases))
    for _ in cases:
        url = child.readline()
        assert Door(url).get("api/v1/status").status == 401
        assert Door(url, token=TOKEN).status()["pid"] == child.pid


def test_a_wrong_token_is_refused_without_being_repeated(spawn, tmp_path):
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "two").write_text("hush\nhush\n")
    (tmp_path / "long").write_text("hush" * 2000)
    os.mkfifo(tmp_path / "pipe")
    rule = "must be 1 to 256 printable ASCII characters"
    cases = [
        ({"token": ""}, f"ValueError: token {rule}"),
        ({"token": "hush hush"}, f"ValueError: token {rule}"),
        ({"token": "hushé"}, f"ValueError: token {rule}"),
        ({"token": "hush" * 65}, f"ValueError: token {rule}"),
        ({"token": ["hush"]}, "ValueError: token must be text"),
        ({"token": "hush", "token_file": "two"}, "ValueError: give token or token_file, not both"),
        ({"token_file": "empty"}, f"the token in 'empty' (token_file) {rule}"),
        ({"token_file": "two"}, f"the token in 'two' (token_file) {rule}"),
        ({"token_file": "long"}, "'long' (token_file) must be at most 4096 bytes"),
        ({"token_file": "missing"}, "cannot read 'missing' (token_file): No such file"),
        ({"token_file": "pipe"}, "cannot read 'pipe' (token_file): Not a plain file"),
        ({"token_file": "."}, "cannot read '.' (token_file): Is a directory"),
    ]
    child = spawn.plain(SERVE_EACH, json.dumps([[keywords, {}] for keywords, _ in cases]))
    for _, message in cases:
        line = child.readline()
        assert message in line
        assert "hush" not in line
