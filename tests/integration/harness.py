"""Real child interpreters, and the little HTTP that it takes to question them.

def test_it(spawn):
    child = spawn.profiled('print("ready"); input()', options=["--hz", "200"])
    child.expect("ready")
    wait_until(lambda: child.status()["samples"])
    child.send()
    assert child.wait() == 0
"""

from __future__ import annotations

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
TIMEOUT = 30.0
BANNER = re.compile(r"^liveflame: dashboard at (\S+)\n", re.MULTILINE)
# A starved machine can block any loop, so a test that is not about these must not mind them.
FINDING = re.compile(r"^liveflame: [a-z_]+ in pid \d+: .*\n", re.MULTILINE)


def wait_until(condition, timeout=TIMEOUT, interval=0.02):
    """Poll `condition` until its result is true, and return that result."""
    deadline = time.monotonic() + timeout
    while True:
        result = condition()
        if result:
            return result
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(interval)


def parse_folded(text):
    """Folded text or bytes, as {(outermost frame, ..., innermost frame): weight}."""
    stacks = {}
    for line in (text.decode() if isinstance(text, bytes) else text).split("\n"):
        if line:
            frames, weight = line.rsplit(" ", 1)
            stack = tuple(frames.split(";"))
            stacks[stack] = stacks.get(stack, 0) + int(weight)
    return stacks


def function_of(frame):
    """`work` for the frame `work (app.py:9)`. A marker stays as it is."""
    return frame.rsplit(" (", 1)[0]


def weight_under(stacks, function):
    """The weight of the folded stacks that pass through `function`."""
    return sum(w for stack, w in stacks.items() if function in map(function_of, stack))


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def ok(self):
        assert self.status == 200, self.body
        return self


def request(method, url, body=None, headers=None, timeout=TIMEOUT):
    """One request on a connection of its own. An error status is a reply like any other."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=timeout)
    try:
        target = parts.path + (f"?{parts.query}" if parts.query else "")
        connection.request(method, target, body, headers or {})
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())
    finally:
        connection.close()


class Api:
    """The routes under `url`. Keywords become the query."""

    def __init__(self, url):
        self.url = url

    @property
    def port(self):
        return urlsplit(self.url).port

    def url_of(self, path, **query):
        return self.url + path.lstrip("/") + (f"?{urlencode(query)}" if query else "")

    def get(self, path, **query):
        return request("GET", self.url_of(path, **query))

    def post(self, path, **query):
        return request("POST", self.url_of(path, **query))

    def status(self):
        return self.get("api/v1/status").ok().json()

    def threads(self):
        return self.get("api/v1/threads").ok().json()["threads"]

    def profile(self, **query):
        return self.get("api/v1/profile", **query).ok().json()

    def folded(self, **query):
        return parse_folded(self.get("api/v1/profile", format="folded", **query).ok().body)


class _Stream:
    """Drains a pipe, so that the child never blocks on it."""

    def __init__(self, pipe):
        self.text = ""
        self.ended = False
        self._changed = threading.Condition()
        threading.Thread(target=self._drain, args=(pipe,), daemon=True).start()

    def _drain(self, pipe):
        with pipe:
            for line in pipe:
                with self._changed:
                    self.text += line.decode(errors="surrogateescape")
                    self._changed.notify_all()
        with self._changed:
            self.ended = True
            self._changed.notify_all()

    def wait_for(self, find, timeout):
        """What `find` makes of the text, once that is true or the stream or the time has ended."""
        with self._changed:
            self._changed.wait_for(lambda: self.ended or find(self.text), timeout)
            return find(self.text)


class Child(Api):
    """A process in a group of its own, with pipes on its standard streams."""

    def __init__(self, command, **popen):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True, **popen
        )
        self.pid = self.process.pid
        self._stdout = _Stream(self.process.stdout)
        self._stderr = _Stream(self.process.stderr)
        self._read_to = 0

    @property
    def url(self):
        """The address in the first banner on stderr. Waits for it."""
        banner = self._stderr.wait_for(BANNER.search, TIMEOUT)
        assert banner, self._describe("printed no address")
        return banner.group(1)

    @property
    def stdout(self):
        """All of it so far; whole once `wait` has returned."""
        return self._stdout.text

    @property
    def stderr(self):
        return self._stderr.text

    @property
    def extra_stderr(self):
        """Without the banners and the findings."""
        return FINDING.sub("", BANNER.sub("", self.stderr))

    def send(self, line=""):
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def readline(self, timeout=TIMEOUT):
        """The next line of stdout, without its line break."""
        end = self._stdout.wait_for(lambda text: text.find("\n", self._read_to) + 1, timeout)
        assert end, self._describe("printed no line")
        line, self._read_to = self.stdout[self._read_to : end - 1], end
        return line

    def read_json(self, timeout=TIMEOUT):
        return json.loads(self.readline(timeout))

    def expect(self, expected, timeout=TIMEOUT):
        line = self.readline(timeout)
        assert line == expected, self._describe(f"printed {line!r}, not {expected!r}")

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=TIMEOUT):
        """Wait for the exit and the end of both streams. A signal gives a negative status."""
        try:
            status = self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(self._describe("did not exit")) from None
        for stream in (self._stdout, self._stderr):
            stream.wait_for(lambda text: False, timeout)
            assert stream.ended, self._describe("left a process that holds its streams")
        return status

    def finish(self, timeout=TIMEOUT):
        """Wait for an exit with status 0 and no `extra_stderr`. Returns stdout."""
        status = self.wait(timeout)
        assert (status, self.extra_stderr) == (0, ""), self._describe("did not end cleanly")
        return self.stdout

    def close(self):
        """Kill the child, and whatever it has forked."""
        if self.process.returncode is None or not (self._stdout.ended and self._stderr.ended):
            try:
                os.killpg(self.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        self.process.wait(TIMEOUT)
        try:
            self.process.stdin.close()
        except BrokenPipeError:
            pass

    def _describe(self, problem):
        return (
            f"process {self.pid} {problem} (status {self.process.poll()})\n"
            f"--- stdout\n{self.stdout[-4000:]}\n--- stderr\n{self.stderr[-4000:]}"
        )


class Spawner:
    """Starts children in `directory`. A `program` is source text, or the `Path` of a script.

    `env` adds variables, and takes away those given as None. Output is unbuffered, so a `print`
    is a handshake. Other keywords go to `subprocess.Popen`.
    """

    def __init__(self, directory):
        self.directory = directory
        self.registry = directory.with_name(f"{directory.name}-registry")
        self._children = []
        self._scripts = 0

    def script(self, program):
        if isinstance(program, Path):
            return program
        self._scripts += 1
        path = self.directory / f"program{self._scripts}.py"
        path.write_text(textwrap.dedent(program), encoding="utf-8")
        return path

    def command(self, *words, env=None, **popen):
        inherited = {k: v for k, v in os.environ.items() if "LIVEFLAME" not in k}
        ours = {"PYTHONUNBUFFERED": "1", "LIVEFLAME_RUNTIME_DIR": self.registry}
        merged = {**inherited, **ours, **(env or {})}
        popen["env"] = {k: str(v) for k, v in merged.items() if v is not None}
        popen.setdefault("cwd", self.directory)
        self._children.append(Child([str(word) for word in words], **popen))
        return self._children[-1]

    def plain(self, program, *args, **keywords):
        """`python PROGRAM ARGS`"""
        return self.command(sys.executable, self.script(program), *args, **keywords)

    def cli(self, *words, **keywords):
        """`liveflame WORDS`"""
        return self.command(sys.executable, "-m", "liveflame", *words, **keywords)

    def profiled(self, program, *args, options=(), **keywords):
        """`liveflame run --port 0 OPTIONS PROGRAM ARGS`. The program has the child's pid."""
        return self.cli("run", "--port", "0", *options, self.script(program), *args, **keywords)

    def close(self):
        for child in self._children:
            child.close()
