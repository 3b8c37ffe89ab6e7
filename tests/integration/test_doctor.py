"""`liveflame doctor`"""

import os
import re
import signal

import pytest

from launching import LIVEFLAME, copy_of_package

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
    env = {"LIVEFLAME": 1, "LIVEFLAME_OUTPUT": "out.json", "LIVEFLAME_PAUSED": 1}
    status, rows, verdict = consult(spawn, env=env)
    assert (status, verdict[:24]) == (0, "liveflame will work here")
    assert ", ".join(rows) == (
        "interpreter, kernel, extension, listening, running code, parked code, timers, "
        "memory reads, thread states, native frames, attach"
    )
    for topic in ("running code", "parked code"):
        assert int(re.match(r"sampled, (\d+) ms", rows[topic][1]).group(1)) >= 50
    assert rows["native frames"][0] == "ok"
    assert rows["attach"][0] == "ok" or "ptrace_scope" in rows["attach"][1]
    assert not list(tmp_path.iterdir())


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
    ("name", "value", "topic"), [("HZ", "0", "variables"), ("HOST", "1.2.3", "listening")]
)
def test_a_setting_that_would_keep_it_from_starting_is_a_failure(spawn, name, value, topic):
    status, rows, _ = consult(spawn, env={f"LIVEFLAME_{name}": value})
    assert (status, rows[topic][0]) == (1, "FAIL")
    assert f"LIVEFLAME_{name} must be" in rows[topic][1]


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
