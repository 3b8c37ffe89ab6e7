"""`ps`, `dump` and `report`: their targets, and their text."""

import gzip
import http.server
import json
import os
import re
import socket
import subprocess
import sys
import threading
import unicodedata

import pytest

from harness import parse_folded, wait_until, weight_under
from terminal import VERSION_1, flat, line_of, on_terminal, output, refusal, section

pytestmark = pytest.mark.once

SERVICE = r"""
import asyncio, liveflame, os, threading

def idle_worker():
    print(os.getpid())
    threading.Event().wait()

async def subscriber():
    await asyncio.Event().wait()

async def serve():
    tasks = [asyncio.create_task(subscriber()) for _ in range(3)]
    await asyncio.sleep(0)
    print("ready")
    await asyncio.gather(*tasks)

def odd():
    threading.Event().wait()

if not os.fork():
    idle_worker()
name = "a\x1b[2J\x9b\r\n\u202e\x07" + "界" * 60
odd.__code__ = odd.__code__.replace(co_filename=f"/{name}.py")
threading.Thread(target=liveflame.operation(name)(odd), name=name, daemon=True).start()
input()
asyncio.run(serve())
"""
PLAIN = "def parked(): print('ready'); input()\nparked()"


@pytest.fixture(scope="module")
def service(module_spawn):
    child = module_spawn.profiled(SERVICE, options=["--slow-after=50ms"])
    child.worker = int(child.readline())
    child.send()
    child.expect("ready")
    wait_until(lambda: child.get("api/v1/findings").json()["findings"])
    wait_until(lambda: weight_under(child.folded(mode="wall"), "idle_worker"))
    return child


def parked(spawn, *words):
    child = spawn.cli("run", *words, spawn.script(PLAIN))
    child.expect("ready")
    return child


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in line)


def test_dump_leads_with_findings_and_has_every_process_thread_and_task(module_spawn, service):
    text = output(module_spawn, "dump")
    headings = re.findall(r"^\S.*", text, re.M)
    assert headings[0].startswith(f"program1.py (pid {service.pid}, Python 3.")
    assert headings[1:] == ["Findings", "3 threads", "4 tasks"]
    assert "slow_operation, ongoing for" in text
    assert f"MainThread (pid {service.worker}, thread {service.worker}): " in text
    assert re.search(rf"3 asyncio tasks \(pid {service.pid}\): suspended for up to", text)
    assert f"      subscriber (program1.py:{line_of(SERVICE, 'await asyncio.Event')})\n" in text


def test_an_owners_pid_is_all_and_a_workers_is_itself(module_spawn, service):
    assert "idle_worker" in output(module_spawn, "dump", service.pid)
    text = output(module_spawn, "dump", service.worker)
    assert "idle_worker" in text and "subscriber" not in text and "No findings" in text


def test_a_saved_file_gives_what_its_process_gave(module_spawn, service):
    output(module_spawn, "report", service.url, "--output", "saved.json")
    live, saved = (output(module_spawn, "dump", each) for each in (service.pid, "saved.json"))
    assert re.findall(r"^ {6}.*", saved, re.M) == re.findall(r"^ {6}.*", live, re.M) != []

    profile = json.loads((module_spawn.directory / "saved.json").read_bytes())
    folded = output(module_spawn, "report", "saved.json", "--format=folded", "--mode=wall")
    assert sum(parse_folded(folded).values()) == sum(each["wall"] for each in profile["samples"])


@pytest.mark.parametrize("command", ["dump", "report"])
def test_the_text_fits_and_passes_on_no_control_character(module_spawn, service, command):
    text = output(module_spawn, command, service.pid, env={"COLUMNS": 40})
    assert "a\ufffd[2J" in text and "界" in text
    assert all(line.isprintable() and width_of(line) <= 40 for line in text.split("\n"))


def test_a_terminal_gets_its_width_and_bold_headings():
    text = on_terminal(48, "report", VERSION_1)
    assert "\x1b[1mFindings\x1b[0m\n" in text
    plain = on_terminal(48, "report", VERSION_1, NO_COLOR="1")
    assert re.sub(r"\x1b\[[01]m", "", text) == plain
    assert 40 < max(map(len, plain.splitlines())) <= 48
    assert "total (shop/app.py:22)" in plain
    assert "pprof is binary" in on_terminal(80, "report", "--format=pprof", VERSION_1)


def test_a_pipe_gets_plain_text_and_may_close_or_be_full(spawn):
    assert output(spawn, "report", VERSION_1) == VERSION_1.with_suffix(".txt").read_text()
    command = [sys.executable, "-m", "liveflame", "report", "--format=html", VERSION_1]
    head = spawn.command("bash", "-o", "pipefail", "-c", '"$@" | head -c 9', "sh", *command)
    assert head.finish().lower() == "<!doctype"
    full = spawn.command("sh", "-c", '"$@" >/dev/full', "sh", *command)
    assert full.wait() == 1
    assert full.stderr == "liveflame: cannot write the output: No space left on device\n"


def test_an_ascii_terminal_gets_what_it_can_show(module_spawn, service):
    assert output(module_spawn, "dump", env={"PYTHONIOENCODING": "ascii"}).isascii()


def test_the_programs_files_do_not_hide_the_standard_library(spawn):
    for name in ("json", "http", "argparse"):
        (spawn.directory / f"{name}.py").write_text("raise SystemExit('mine')")
    assert "Findings" in output(spawn, "dump", VERSION_1)


def test_with_none_or_several_running_it_says_what_to_give(spawn):
    nothing = spawn.cli("ps")
    assert (nothing.wait(), nothing.stdout) == (0, "") and "no dashboard" in nothing.stderr
    assert "no dashboard" in refusal(spawn, "dump")
    assert f"liveflame attach {os.getpid()}" in refusal(spawn, "report", os.getpid())
    assert "there is no process 99999999" in refusal(spawn, "dump", 99999999)

    first, second = (parked(spawn, "--port=0", "--token", word * 20) for word in "ab")
    rows = [line.split() for line in output(spawn, "ps").splitlines()]
    assert rows[0] == ["PID", "COMMAND", "URL"]
    assert sorted(rows[1:], key=lambda row: row[1]) == [
        [str(first.pid), "program1.py", f"{first.url}#token={'a' * 20}"],
        [str(second.pid), "program2.py", f"{second.url}#token={'b' * 20}"],
    ]
    assert f"{second.pid} (program2.py)" in refusal(spawn, "dump", status=2)
    first.close()
    assert "parked (program2.py:1)" in output(spawn, "dump")


@pytest.mark.slow
def test_a_url_takes_its_token_in_any_way_and_never_shows_it(spawn):
    token = "s3cret-" * 3
    (spawn.directory / "token").write_text(token + "\n")
    child = parked(spawn, "--port=0", "--token", token)
    far = {"LIVEFLAME_RUNTIME_DIR": spawn.directory / "elsewhere"}
    for words, variables in [
        ([child.url], {}),
        ([f"{child.url}#token={token}"], far),
        ([f"127.0.0.1:{child.port}", "--token", token], far),
        ([child.url + "api/v1/status", "--token-file", "token"], far),
        ([child.url], {**far, "LIVEFLAME_TOKEN": token}),
    ]:
        text = output(spawn, "dump", *words, env=variables)
        assert "parked (program1.py:1)" in text and token not in text
    assert "needs a token" in refusal(spawn, "dump", child.url, env=far)
    message = refusal(spawn, "report", f"{child.url}#token=wrong-{token}", env=far)
    assert "refuses that token" in message and token not in message
    assert "io_wait" in refusal(spawn, "report", child.pid, "--state=busy", status=2)


@pytest.mark.slow
def test_tls_is_verified_unless_the_kernel_vouches_for_the_process(spawn):
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    making += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(making.split(), cwd=spawn.directory, check=True, capture_output=True)
    child = parked(spawn, "--port=0", "--tls-cert=cert.pem", "--tls-key=key.pem")
    assert "parked" in output(spawn, "dump", child.pid)
    assert "SSL_CERT_FILE" in refusal(spawn, "dump", child.url)
    assert "parked" in output(spawn, "dump", child.url, env={"SSL_CERT_FILE": "cert.pem"})
    assert "https" in refusal(spawn, "dump", child.url.replace("https", "http"))


def test_a_unix_socket_is_found_by_its_path_or_by_itself(spawn):
    parked(spawn, "--unix-socket=page.sock")
    for words in (["page.sock"], ["unix:page.sock"], []):
        assert "parked (program1.py:1)" in output(spawn, "dump", *words)


def test_what_is_no_dashboard_is_named(spawn):
    class Stranger(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if "/absent/" in self.path else 200)
            self.end_headers()
            self.wfile.write(b"{}" if "/json/" in self.path else b"<p>\x1b[2J")

    with http.server.HTTPServer(("127.0.0.1", 0), Stranger) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        for command, path in [("dump", "json"), ("dump", "absent"), ("report", "page")]:
            url = f"http://127.0.0.1:{server.server_port}/{path}/"
            assert "does not answer as liveflame does" in refusal(spawn, command, url)
        server.shutdown()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "Connection refused" in refusal(spawn, "dump", f"127.0.0.1:{deaf.getsockname()[1]}")


SAVED = VERSION_1.read_bytes()


@pytest.mark.parametrize(
    ("command", "content", "cause"),
    [
        ("dump", SAVED[:900], "is damaged: it is cut short after 900 bytes"),
        ("report", SAVED.replace(b'"version":1', b'"version":2'), "version 2, and this liveflame"),
        ("report", gzip.compress(SAVED), "is gzipped"),
        ("diff", b"main (app.py:1);work (app.py:3) 10\n", "is in the folded format"),
        ("dump", b'{"error": {"message": "no\\u001b[2J"}}', "an error that was answered: no\ufffd"),
    ],
    ids=["cut", "newer", "gzip", "folded", "error"],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(spawn, command, content, cause):
    (spawn.directory / "p.json").write_bytes(content)
    message = refusal(spawn, command, *[VERSION_1] * (command == "diff"), "p.json")
    assert message.startswith("liveflame: 'p.json' ") and cause in message


def test_what_a_file_or_folder_lacks_is_named(spawn):
    assert "No such file" in refusal(spawn, "dump", "absent.json")
    assert "holds no recording" in refusal(spawn, "dump", ".")
    assert "needs a running profiler" in refusal(spawn, "report", VERSION_1, "--last=5", status=2)
    output(spawn, "report", VERSION_1, "--mode=cpu", "--output=cpu.json")
    assert "holds no threads" in refusal(spawn, "dump", "cpu.json")


def test_a_file_without_its_optional_parts_is_dumped(spawn):
    saved = json.loads(SAVED)
    for part in ("processes", "findings", "operations", "timeline", "tick_hz"):
        del saved[part]
    (spawn.directory / "p.json").write_text(json.dumps(saved))
    assert section(output(spawn, "dump", "p.json"), r"\d+ thread")


def test_a_file_that_windows_saved_is_read_from_a_pipe(spawn):
    (spawn.directory / "p.json").write_text(SAVED.decode().replace("\n", "\r\n"), "utf-16")
    command = [sys.executable, "-m", "liveflame", "dump", "-"]
    text = spawn.command("sh", "-c", 'cat p.json | "$@"', "sh", *command).finish()
    assert "pool waits for itself." in flat(" ".join(section(text, "Findings")))
