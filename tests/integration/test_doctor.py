"""`liveflame doctor`"""

import os
import re
import signal

import pytest

from launching import LIVEFLAME, copy_of_package
from test_perf import PERF_EVENT_OPEN
from test_push import Receiver, serving
from test_scarcity import PROGRAM, REFUSE

once = pytest.mark.once


def consult(spawn, **keywords):
    """The exit status, {topic: (level, the rest)}, and the verdict."""
    child = spawn.cli("doctor", **keywords)
    status = child.wait()
    assert child.stderr == ""
    table, verdict = child.stdout.split("\n\n")
    lines = re.sub(r"\n +", " ", table).splitlines()
    return status, {row[6:21].strip(): (row[:6].strip(), row[21:]) for row in lines}, verdict


def test_it_takes_real_samples_and_keeps_off_the_services_settings(spawn, tmp_path):
    settings = {"OUTPUT": "out.json", "PAUSED": 1, "RECORD_DIR": "kept", "TOKEN": "secret" * 4}
    env = {"LIVEFLAME": 1, **{f"LIVEFLAME_{name}": value for name, value in settings.items()}}
    with serving(Receiver()) as receiver:
        status, rows, verdict = consult(spawn, env={**env, "LIVEFLAME_OTLP_ENDPOINT": receiver.url})
    assert receiver.requests.empty()
    assert (status, verdict[:24]) == (0, "liveflame will work here")
    assert ", ".join(rows) == (
        "interpreter, kernel, extension, listening, running code, parked code, timers, "
        "memory reads, thread states, layouts, native frames, perf events, attach"
    )
    for topic in ("running code", "parked code"):
        assert int(re.match(r"sampled, (\d+) ms", rows[topic][1]).group(1)) >= 50
    assert rows["native frames"][0] == "ok"
    assert rows["attach"][0] == "ok" or "ptrace_scope" in rows["attach"][1]
    assert rows["perf events"][0] == "ok" or "falls back on timers" in rows["perf events"][1]
    assert not list(tmp_path.iterdir())


@once
@pytest.mark.slow
def test_asking_for_perf_is_no_fallback(spawn):
    status, rows, _ = consult(spawn, env={"LIVEFLAME_CAPTURE": "perf"})
    assert (status, rows["timers"][0], rows["running code"][0]) == (0, "ok", "ok")


@once
@pytest.mark.slow
def test_denied_perf_events_are_named_with_their_cure(spawn):
    setup = f"deny({REFUSE}, {PERF_EVENT_OPEN}); os.execv({str(LIVEFLAME)!r}, ['-', 'doctor'])"
    report = " ".join(spawn.plain(PROGRAM.format(setup=setup, later="")).finish().split())
    assert "ok timers" in report and "will work here, with the limits noted" in report
    assert re.search("note perf events not available.* capture=perf falls back on timers", report)


@once
def test_a_fallback_comes_with_its_cure(spawn):
    def block():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGURG})

    status, rows, verdict = consult(spawn, preexec_fn=block, env={"PATH": "/absent"})
    assert (status, verdict) == (0, "liveflame will work here, with the limits noted.\n")
    assert rows["timers"][0] == rows["attach"][0] == "note"
    assert "capture=read" in rows["timers"][1] and "SIGURG" in rows["timers"][1]
    assert re.search("gdb|ptrace_scope", rows["attach"][1])


@once
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("_native.so", "not a library " * 20, "invalid ELF header"),
        ("_native.py", "import os; os.kill(os.getpid(), 9)", "the test process died: Killed"),
    ],
    ids=["unloadable", "fatal"],
)
def test_it_survives_and_explains_a_broken_extension(spawn, tmp_path, name, content, cause):
    broken = copy_of_package(tmp_path / "broken", built=False)
    (broken / "liveflame" / name).write_text(content)
    status, rows, verdict = consult(spawn, env={"PYTHONPATH": broken})
    assert (status, verdict) == (1, "liveflame will not work here.\n")
    assert rows["extension"][0] == "FAIL"
    assert cause in rows["extension"][1] and "build liveflame again" in rows["extension"][1]


@once
@pytest.mark.parametrize(
    ("name", "value", "topic"),
    [("HZ", "0", "variables"), ("HOST", "1.2.3", "listening"), ("TOKEN_FILE", "no", "listening")],
)
def test_a_setting_that_would_keep_it_from_starting_is_a_failure(spawn, name, value, topic):
    status, rows, _ = consult(spawn, env={f"LIVEFLAME_{name}": value})
    assert (status, rows[topic][0]) == (1, "FAIL")
    assert f"LIVEFLAME_{name}" in rows[topic][1]


@once
@pytest.mark.slow
@pytest.mark.parametrize(("name", "value"), [("HOST", "0.0.0.0"), ("UNIX_SOCKET", "taken")])
def test_it_listens_on_loopback_and_not_where_the_service_would(spawn, tmp_path, name, value):
    (tmp_path / "taken").write_text("the service's")
    status, rows, _ = consult(spawn, env={f"LIVEFLAME_{name}": value})
    assert (status, rows["listening"]) == (0, ("ok", "served a request and a stream on 127.0.0.1"))


@once
@pytest.mark.slow
@pytest.mark.skipif(os.geteuid(), reason="it takes root to mount")
@pytest.mark.parametrize(("scope", "cure"), [(1, "ptrace_scope=0"), (3, "use liveflame run")])
def test_yama_is_named_with_its_cure(spawn, scope, cure):
    """The setting is a stand-in, in a mount namespace of the test's own."""
    script = f"""mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama &&
        echo {scope} > /proc/sys/kernel/yama/ptrace_scope &&
        exec setpriv --bounding-set -sys_ptrace {LIVEFLAME} doctor"""
    report = " ".join(spawn.command("unshare", "--mount", "sh", "-c", script).finish().split())
    assert f"note attach not allowed kernel.yama.ptrace_scope is {scope}" in report
    assert cure in report
