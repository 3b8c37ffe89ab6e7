"""`LIVEFLAME=1`"""

import re
import shutil
import socket
import sys

import pytest

from harness import BANNER
from launching import (
    IS_PROFILED,
    LIVEFLAME,
    PACKAGE,
    SPIN,
    assert_profiles,
    empty_environment,
    free_port,
)

ON = {"LIVEFLAME": 1, "LIVEFLAME_PORT": 0}
once = pytest.mark.once


def banners(child):
    child.finish()
    return len(BANNER.findall(child.stderr))


def test_it_profiles_any_python_and_an_unrelated_one_gets_its_own_page(spawn):
    children = [spawn.plain(SPIN, env={"LIVEFLAME": 1, "LIVEFLAME_HZ": 55}) for _ in range(2)]
    for child in children:
        assert_profiles(child, child.pid)
        assert child.status()["hz"] == 55


def test_unset_it_imports_nothing(spawn, tmp_path):
    python = empty_environment(tmp_path / "venv")
    script = spawn.script("import sys; print(sorted(sys.modules))")
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "other.pth").write_text("# Reading any such file may load a codec.")
    without = spawn.command(python, script).finish()
    shutil.copy(PACKAGE.with_suffix(".pth"), packages)
    assert spawn.command(python, script).finish() == without


@once
@pytest.mark.parametrize("value", ["", "0", "off"])
def test_it_can_be_turned_off(spawn, value):
    child = spawn.plain(IS_PROFILED, env={"LIVEFLAME": value})
    assert (child.finish(), child.stderr) == ("False\n", "")


@once
def test_a_failure_is_one_line_and_the_program_runs_on(spawn):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for env, message in (
            ({"LIVEFLAME": "maybe"}, "LIVEFLAME must be 1 or 0, not 'maybe'"),
            ({"LIVEFLAME_HZ": 0}, "LIVEFLAME_HZ must be a whole number"),
            ({"LIVEFLAME_PORT": taken.getsockname()[1]}, "cannot listen on"),
        ):
            child = spawn.plain("print('ran'); exit(3)", env={**ON, **env})
            assert (child.wait(), child.stdout) == (3, "ran\n")
            assert re.fullmatch(f"liveflame: not profiling: {message}.*\n", child.stderr)


def test_it_starts_once_however_often_site_runs(spawn):
    source = "import site; site.addsitedir(site.getsitepackages()[0], set())"
    assert banners(spawn.plain(source, env=ON)) == 1


@pytest.mark.parametrize(
    "launcher", [[LIVEFLAME], [sys.executable, "-m", "liveflame"], [sys.executable, "-Bmliveflame"]]
)
def test_it_leaves_the_liveflame_command_to_itself(spawn, launcher):
    script = spawn.script("import liveflame; print(liveflame.status()['hz'])")
    for program in ([script], ["--", sys.executable, script]):
        child = spawn.command(*launcher, "run", "--hz=7", *program, env=ON)
        assert (banners(child), child.stdout) == (1, "7\n")


@pytest.mark.parametrize("hz", [100, 0], ids=["started", "failed"])
def test_a_subinterpreter_does_not_start_it_again(spawn, hz):
    source = """
        try:
            import _interpreters as interpreters
        except ImportError:
            import _xxsubinterpreters as interpreters
        other = interpreters.create()
        assert not interpreters.run_string(other, "import site; print('ran')")
        interpreters.destroy(other)
    """
    child = spawn.plain(source, env={**ON, "LIVEFLAME_HZ": hz})
    assert (child.wait(), child.stdout) == (0, "ran\n")
    assert re.fullmatch("liveflame: .*\n", child.stderr)


@once
@pytest.mark.parametrize("port", ["asked", "default"])
def test_a_child_takes_neither_the_port_nor_the_output_and_says_nothing(spawn, tmp_path, port):
    source = f"""
        import os, subprocess, sys
        child = [sys.executable, "-c", {IS_PROFILED!r}]
        subprocess.run(child)
        subprocess.run(child, env={{k: v for k, v in os.environ.items() if k[:2] == "LI"}})
        # An orphan, which only the environment ties to us.
        orphaned = '(while grep -qs "^State:.[^Z]" /proc/$$/status; do :; done; exec "$@") &'
        print(subprocess.check_output(["sh", "-c", orphaned, "sh", *child], text=True), end="")
        if not os.fork():
            os.execv(sys.executable, child)
        os.wait()
        print(os.path.exists("out.json"))
    """
    asked = free_port() if port == "asked" else None
    child = spawn.plain(source, env={**ON, "LIVEFLAME_PORT": asked, "LIVEFLAME_OUTPUT": "out.json"})
    *profiled, has_written = child.finish().split()
    # Only the child that lost our variables is left out of the page.
    assert (profiled, has_written) == (["True", "False", "True", "True"], "False")
    assert banners(child) == 1
    assert (tmp_path / "out.json").exists()


def test_a_process_that_execs_itself_anew_is_profiled_again(spawn):
    source = f"import os, sys; os.execv(sys.executable, [sys.executable, '{spawn.script(SPIN)}'])"
    child = spawn.plain(source, env={**ON, "LIVEFLAME_PORT": free_port()})
    child.expect("ready")
    assert_profiles(child, child.pid)
    assert child.extra_stderr == ""


@once
@pytest.mark.parametrize("leaves", ["exit", "exec"])
def test_one_that_starts_after_the_owner_has_gone_is_profiled(spawn, leaves):
    source = f"""
        import os, sys
        child = [sys.executable, "-c", {IS_PROFILED!r}]
        if {leaves == "exec"}:
            os.execv("/bin/sh", ["sh", "-c", '"$@"; true', "sh", *child])
        if not os.fork():
            input()
            os.execv(sys.executable, child)
    """
    child = spawn.plain(source, env={**ON, "LIVEFLAME_PORT": free_port()})
    assert child.process.wait() == 0
    if leaves == "exit":
        child.send()
    assert (banners(child), child.stdout) == (2, "True\n")
