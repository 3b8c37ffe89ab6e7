"""`liveflame run PROGRAM` against `python PROGRAM`: the program must not be able to tell."""

import json
import os
import signal
import sys
import zipapp

import pytest

from harness import BANNER, function_of, wait_until, weight_under

PROBE = """
import json, os, signal, sys, warnings

def stream(file):
    return [repr(file), file.line_buffering, file.write_through, file.errors]

with open("/proc/thread-self/status") as status:
    kernel = dict(line.split(":") for line in status if line.startswith("Sig"))
print(json.dumps({
    "argv": sys.argv,
    "path": sys.path,
    "executable": sys.executable,
    "main": [__name__, __file__, __package__, __spec__ and __spec__.name, sorted(globals())],
    "called from": sys._getframe().f_back and sys._getframe().f_back.f_code.co_name,
    "flags": [repr(sys.flags), sys._xoptions, sys.warnoptions, repr(warnings.filters)],
    "streams": [stream(file) for file in (sys.stdin, sys.stdout, sys.stderr)],
    "environment": [pair for pair in os.environ.items() if pair[0] != "_LIVEFLAME_FAMILY"],
    "sitecustomize": getattr(sys.modules.get("sitecustomize"), "__file__", None),
    "handlers": [repr(signal.getsignal(number)) for number in signal.Signals],
    "signals": [kernel["SigBlk"], kernel["SigIgn"]],
    "hooks": repr([sys.gettrace(), sys.getprofile(), sys.excepthook]),
}, indent=0))
"""


@pytest.fixture
def same(spawn):
    """Runs a program both ways, checks that all outputs agree, and returns the profiled child."""

    def compare(*program, python=(), send=None, **keywords):
        commands = ([], ["-m", "liveflame", "run", "--port", "0"])
        plain, profiled = children = [
            spawn.command(sys.executable, *python, *words, *program, **keywords)
            for words in commands
        ]
        if send:
            for child in children:
                send(child)
        assert profiled.wait() == plain.wait()
        assert profiled.stdout == plain.stdout
        assert profiled.extra_stderr == plain.stderr
        assert len(BANNER.findall(profiled.stderr)) == 1
        return profiled

    return compare


@pytest.fixture
def probe(tmp_path):
    (tmp_path / "app").mkdir()
    for name in ("probe.py", "app/__main__.py", "app/tool.py"):
        (tmp_path / name).write_text(PROBE)
    (tmp_path / "link.py").symlink_to("app/tool.py")
    zipapp.create_archive(tmp_path / "app", tmp_path / "app.zip")
    return "probe.py"


@pytest.mark.parametrize(
    "program",
    ["probe.py", "./app/tool.py", "link.py", "app", "app.zip", "-m probe", "-mapp", "-m app.tool"],
)
def test_each_kind_of_program_starts_the_same(same, probe, program):
    arguments = ["--port", "7", "-m", "--", "", "a b", "-h", os.fsdecode(b"\xff")]
    seen = json.loads(same(*program.split(), *arguments).finish())
    assert seen["argv"][1:] == arguments


@pytest.mark.parametrize(
    "flags",
    [
        "-u",
        "-OO -B -bb -s",
        "-uWerror -W ignore::UserWarning",
        "-X dev -Xutf8 -X mc=-m",
        "--check-hash-based-pycs always",
    ],
)
def test_the_interpreters_flags_are_kept(same, probe, flags):
    same(probe, python=flags.split(), env={"PYTHONUNBUFFERED": None}).finish()


def test_a_flag_joined_to_m_is_kept(spawn):
    script = spawn.script("import sys; print(sys.flags.optimize)")
    child = spawn.command(sys.executable, "-Omliveflame", "run", "--port=0", script)
    assert child.finish() == "1\n"


@pytest.mark.parametrize(
    "env",
    [
        {"PYTHONPATH": None},
        {"PYTHONPATH": ""},
        {"PYTHONPATH": "app::/absent"},
        {"LANG": "C", "LC_ALL": None, "LC_CTYPE": None},
        {"ODD": os.fsdecode(b"a=\xff\n"), "LIVEFLAME_HZ": "50"},
    ],
    ids=["no-path", "empty-path", "path", "C-locale", "odd-bytes"],
)
def test_the_environment_is_the_same(same, probe, env):
    same(probe, env=env).finish()


@pytest.mark.once
def test_ignored_and_blocked_signals_stay_so(same, probe):
    def arrange():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})

    blocked, ignored = json.loads(same(probe, preexec_fn=arrange).finish())["signals"]
    assert int(blocked, 16) >> (signal.SIGUSR1 - 1) & 1
    assert int(ignored, 16) >> (signal.SIGINT - 1) & 1


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("import sys; sys.exit(3)", 3),
        ("import sys; sys.exit('no config')", 1),
        ("def fail():\n    1 / 0\nfail()", 1),
        ("def broken(:", 1),
        ("import os; os._exit(7)", 7),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("import atexit; atexit.register(print, 'last')", 0),
    ],
)
@pytest.mark.once
def test_the_exit_and_its_traceback_are_the_same(spawn, same, source, status):
    assert same(spawn.script(source)).wait() == status


@pytest.mark.once
def test_a_missing_module_is_reported_by_python(same):
    assert "No module named absent" in same("-m", "absent").stderr


@pytest.mark.once
def test_stdin_and_inherited_descriptors_reach_the_program(spawn, same):
    with open(os.devnull) as file:
        script = spawn.script(f"import os; print(input(), os.get_inheritable({file.fileno()}))")
        child = same(script, pass_fds=[file.fileno()], send=lambda child: child.send("hello"))
    assert child.stdout == "hello True\n"


def test_the_users_sitecustomize_runs_first_and_stays(same, probe, tmp_path):
    (tmp_path / "app/sitecustomize.py").write_text(
        "import os, sys\n"
        "os.environ['SEEN'] = repr([sys.path, os.environ['PYTHONPATH'], os.environ.get('SEEN'),"
        " 'liveflame' in sys.modules])"
    )
    seen = json.loads(same(probe, env={"PYTHONPATH": "app"}).finish())
    assert seen["sitecustomize"] == str(tmp_path / "app/sitecustomize.py")
    assert "SEEN" in dict(seen["environment"])


def test_a_failing_sitecustomize_is_reported_and_the_program_is_still_profiled(spawn, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import absent")
    child = spawn.profiled("input()", env={"PYTHONPATH": tmp_path})
    assert child.status()["sampling"]
    assert "No module named 'absent'" in child.stderr


def test_next_to_nothing_is_imported(spawn):
    script = spawn.script("import sys; print(*sys.modules)")
    extra = set(spawn.profiled(script).finish().split()) - set(spawn.plain(script).finish().split())
    # A file cannot shadow a built-in module.
    foreign = {name for name in extra if name.split(".")[0] != "liveflame"}
    assert foreign - set(sys.builtin_module_names) <= {"__future__", "_socket", "_ssl"}


@pytest.mark.parametrize("on_path", [False, True])
def test_the_programs_modules_may_shadow_the_standard_ones(same, spawn, tmp_path, on_path):
    names = "json signal socket queue argparse gettext typing tempfile ssl random".split()
    # `python -m` itself needs what runpy imports, which on 3.9 includes typing.
    loaded = spawn.plain("import runpy, sys; print(*sys.modules)").finish().split()
    names = sorted(set(names) - set(loaded))
    for name in names:
        (tmp_path / f"{name}.py").write_text(f"print('my {name}')")
    env = {"PYTHONPATH": tmp_path if on_path else None, "LIVEFLAME_OUTPUT": "out.json"}
    child = same(spawn.script(f"import {', '.join(names)}"), env=env)
    assert child.finish().splitlines() == [f"my {name}" for name in names]
    assert (tmp_path / "out.json").exists()


def test_ssl_and_its_kin_still_import(spawn, same):
    source = "import ctypes, hashlib, sqlite3, ssl, zlib; print(ssl.OPENSSL_VERSION)"
    same(spawn.script(source)).finish()


def test_a_python_child_of_the_program_starts_the_same(spawn, same):
    source = "import subprocess, sys; subprocess.run([sys.executable, sys.argv[1]])"
    assert '"hooks"' in same(spawn.script(source), spawn.script(PROBE)).finish()


@pytest.mark.parametrize("stderr", ["2>&-", "2>/dev/full"])
@pytest.mark.once
def test_a_broken_stderr_does_not_change_the_exit(spawn, stderr):
    script = spawn.script("print('ran')")
    words = [sys.executable, "-m", "liveflame", "run", "--port=0", script]
    child = spawn.command(
        "sh", "-c", f'exec "$@" {stderr}', "sh", *words, env={"PYTHONUNBUFFERED": None}
    )
    assert child.finish() == "ran\n"


def test_the_program_keeps_the_pid_and_is_the_root_of_its_stacks(spawn):
    script = spawn.script("def spin():\n    while True: pass\nspin()")
    child = spawn.profiled(script)
    wait_until(lambda: weight_under(child.folded(), "spin"))
    assert (child.status()["pid"], child.status()["command"]) == (child.pid, script.name)
    stacks = child.folded(mode="wall")
    spinning = {tuple(map(function_of, s)) for s in stacks if function_of(s[-1]) == "spin"}
    assert spinning == {("<module>", "spin")}
    assert not [frame for stack in stacks for frame in stack if "/liveflame/_" in frame]
