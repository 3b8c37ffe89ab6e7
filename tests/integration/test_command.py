"""`liveflame run -- COMMAND`"""

import os
import re
import shlex
import signal
import socket
import sys

import pytest

from harness import BANNER, Api, wait_until, weight_under
from launching import IS_PROFILED, LIVEFLAME, SPIN, assert_profiles, copy_of_package, free_port

PYTHON = shlex.quote(sys.executable)
once = pytest.mark.once


@pytest.fixture
def run(spawn):
    def start(*command, options=("--port", "0"), **keywords):
        return spawn.cli("run", *options, "--", *command, **keywords)

    return start


def test_a_script_that_runs_a_helper_and_then_execs_has_its_service_profiled(run, spawn, tmp_path):
    port = free_port()
    service = spawn.script("def serve():\n    print('ready'); input()\nserve()")
    script = f"{PYTHON} -c pass && cd / && exec {PYTHON} {service}"
    options = ["--port", port, "--hz", "77", "--output", "out.folded", "--mode", "wall"]
    child = run("sh", "-c", script, options=options)
    child.expect("ready")
    assert (child.port, child.status()["hz"]) == (port, 77)
    assert_profiles(child, child.pid, "serve")
    child.send()
    child.finish()
    assert "serve (" in (tmp_path / "out.folded").read_text()


@once
def test_a_script_that_forks_python_and_has_no_first_line(run, spawn, tmp_path):
    service = spawn.script("import os; print(os.getpid())" + SPIN)
    (tmp_path / "start").write_text(f"{PYTHON} {service}\necho after\n")
    (tmp_path / "start").chmod(0o755)
    child = run("start", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    pid = int(child.readline())
    assert pid != child.pid
    assert_profiles(child, pid)


@once
def test_a_python_launcher_that_execs_the_service(run, spawn):
    source = f"import os, sys; os.execv(sys.executable, [sys.executable, '{spawn.script(SPIN)}'])"
    child = run(sys.executable, "-c", source, options=["--port", free_port()])
    child.expect("ready")
    assert_profiles(child, child.pid)
    assert child.extra_stderr == ""


def test_another_environment_gets_our_build_and_keeps_its_own_ways(
    run, spawn, bare_python, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    source = "import sys, sitecustomize; print([sys.path, sitecustomize.__file__]); input()"
    script = spawn.script(source)
    plain = spawn.command(bare_python, script, env={"PYTHONPATH": tmp_path})
    child = run(bare_python, script, env={"PYTHONPATH": tmp_path})
    child.expect("mine")  # the launcher's
    for _ in range(2):
        child.expect(plain.readline())
    assert_profiles(child, child.pid, "<module>")
    child.send()
    child.finish()


@once
@pytest.mark.parametrize("how", ["PYTHONPATH=/absent exec {}", "exec {} -I"])
def test_a_command_that_drops_our_search_path_is_profiled_where_we_are_installed(run, spawn, how):
    child = run("sh", "-c", f"{how.format(PYTHON)} {spawn.script(SPIN)}")
    assert_profiles(child, child.pid)


def test_with_no_matching_build_there_is_one_line_and_the_program_runs(
    spawn, bare_python, tmp_path
):
    ours = copy_of_package(tmp_path / "ours")
    # The launcher needs its build, so it becomes another version's only once the command runs.
    script = f"rm {ours}/liveflame/_native.*.so; exec {bare_python} -c 'print(7); exit(3)'"
    child = spawn.cli("run", "--port=0", "--", "sh", "-c", script, cwd=ours)
    assert (child.wait(), child.stdout) == (3, "7\n")
    version = "{}.{}{}".format(*sys.version_info[:2], sys.abiflags)
    assert child.stderr == (
        f"liveflame: not profiling: there is no build of liveflame for Python {version}; "
        f"install liveflame in the environment of {bare_python}\n"
    )


@once
def test_the_commands_python_children_join_its_page(run, bare_python):
    source = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {IS_PROFILED!r}])"
    for python in (sys.executable, bare_python):
        child = run(python, "-c", source, options=["--port", free_port()])
        assert child.finish() == "True\n"
        assert len(BANNER.findall(child.stderr)) == 1


@once
def test_a_run_inside_the_command_takes_over(run, spawn):
    script = spawn.script("import liveflame; print(liveflame.status()['hz'])")
    child = run(LIVEFLAME, "run", "--port=0", script, options=["--port=0", "--hz=7"])
    assert child.wait() == 0
    assert (child.stdout, child.extra_stderr) == ("100\n", "")
    assert len(BANNER.findall(child.stderr)) == 1


@once
def test_signals_streams_and_status_are_the_commands_and_no_python_is_said(run, spawn):
    # The shell itself reads its list of children, so that it has none just then.
    script = """read -r children < /proc/$$/task/$$/children; echo "$children"
        grep '^Sig[BI]' /proc/self/status; ls /proc/self/fd; cat; exit 5"""
    plain, child = spawn.command("sh", "-c", script), run("sh", "-c", script)
    for each in (plain, child):
        each.send("hello")
        each.process.stdin.close()
        assert each.wait() == 5
    assert child.stdout == plain.stdout
    assert child.stdout.endswith("hello\n")
    assert re.fullmatch("liveflame: 'sh' ended before any Python loaded the .*\n", child.stderr)


@once
@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("absent", 127, "command not found: 'absent'"),
        ("./absent", 127, "command not found: './absent'"),
        (
            "app.py",
            127,
            "command not found: 'app.py'; for a Python script, use liveflame run app.py",
        ),
        ("./app.py", 126, "cannot run './app.py': Permission denied"),
        ("./stale", 127, "cannot run './stale': the interpreter that it names is missing"),
    ],
)
def test_a_command_that_cannot_start_gets_a_shells_status(run, tmp_path, command, status, message):
    (tmp_path / "app.py").touch()
    (tmp_path / "stale").write_text("#!/absent/python\n")
    (tmp_path / "stale").chmod(0o755)
    child = run(command)
    assert (child.wait(), child.stderr) == (status, f"liveflame: {message}\n")


@once
def test_a_taken_port_keeps_the_command_from_starting(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        child = run("echo", "ran", options=["--port", taken.getsockname()[1]])
        assert (child.wait(), child.stdout) == (1, "")
    assert "(--port): Address already in use" in child.stderr


@pytest.mark.heavy
def test_gunicorn_serves_and_stops_as_usual_when_profiled(run, tmp_path):
    (tmp_path / "app.py").write_text(
        "def app(environ, respond):\n    respond('200 OK', [])\n    return [b'[1]']"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [LIVEFLAME.with_name("gunicorn"), "-b", f"fd://{listener.fileno()}", "app:app"]
        child = run(*words, pass_fds=[listener.fileno()], env={"HOME": tmp_path})
        service = Api(f"http://127.0.0.1:{listener.getsockname()[1]}/")
    assert service.get("/").ok().json() == [1]
    assert child.status()["command"] == "gunicorn"
    wait_until(lambda: [s for s in child.folded(mode="wall") if "arbiter.py" in s[-1]])
    assert weight_under(child.folded(mode="wall"), "<module>")
    child.signal(signal.SIGTERM)
    assert child.wait() == 0
    assert child.stderr.count("liveflame") == 1
