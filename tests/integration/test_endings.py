"""Every ordinary way for a process to end keeps its profile, and its exit status."""

import os
import signal
import sys
import time

import pytest

from extension import build_library
from harness import wait_until
from launching import empty_environment
from profiles import Profile, record, with_burn

# On a busy core up to 60 ms of earlier work goes to a function's first sample, and its share is
# also off by up to a period at each end. A lost batch would take all of it.
ONE_BURN = pytest.approx(0.2, abs=0.08)

SERVICE = with_burn("""
    import ctypes, os, signal, sys, threading

    def serve():
        burn(0.2)

    def kill(number):
        os.kill(os.getpid(), number)
        print("still alive")

    serve()
""")

ENDINGS = {
    "SIGTERM": ("kill(signal.SIGTERM)", -signal.SIGTERM),
    "SIGHUP": ("signal.signal(signal.SIGHUP, signal.SIG_DFL); kill(signal.SIGHUP)", -signal.SIGHUP),
    "SIGTERM after a handler": (
        "signal.signal(15, lambda *_: (signal.signal(15, signal.SIG_DFL), signal.raise_signal(15)))"
        "; kill(15)",
        -signal.SIGTERM,
    ),
    "os._exit": ("os._exit(4)", 4),
    "os._exit on a thread": ("threading.Thread(target=os._exit, args=[5]).start(); input()", 5),
    "C exit": ("ctypes.PyDLL(None).exit(6)", 6),
    "execvp": ("os.execvp('sh', ['sh', '-c', 'exit 7'])", 7),
    "execve": ("os.execve(os.open('/bin/sh', os.O_RDONLY), ['sh', '-c', 'exit 8'], {})", 8),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_output_the_summary_and_the_last_record_are_written(spawn, tmp_path, ending):
    last_line, status = ENDINGS[ending]
    spawn.registry.mkdir()
    options = ["--output", "p.json", "--summary", "--record-dir", "records"]
    child = spawn.profiled(SERVICE + last_line, options=options)
    assert (child.wait(), child.stdout) == (status, "")
    assert child.stderr.count("Your lines by CPU") == 1
    (last_record,) = (tmp_path / "records").glob("*-exit.json")
    for path in (tmp_path / "p.json", last_record):
        assert Profile.load(path).seconds("cpu", "serve") == ONE_BURN
        assert path.stat().st_mode & 0o777 == 0o600
    # An exec may fail, so the listener and its entry stay until it has happened.
    assert len(list(spawn.registry.iterdir())) == ending.startswith("exec")


@pytest.mark.once
@pytest.mark.parametrize(
    "stuck", ["ctypes.PyDLL(None).sleep(60)", "[bytes(70_000) and 0 for _ in range(10**9)]"]
)
def test_sigterm_saves_while_the_gil_or_the_allocator_is_held(spawn, tmp_path, stuck):
    source = f"{SERVICE}print('ready'); {stuck}"
    child = spawn.profiled(source, options=["--output", "p.json"], env={"MALLOC_ARENA_MAX": 1})
    child.expect("ready")
    child.status()
    child.signal(signal.SIGTERM)
    assert (child.wait(), child.extra_stderr) == (-signal.SIGTERM, "")
    assert Profile.load(tmp_path / "p.json").seconds("cpu", "serve") == ONE_BURN


def test_the_program_sees_its_signals_as_in_a_plain_run(spawn):
    source = """
        import faulthandler, os, signal, subprocess

        numbers = signal.SIGHUP, signal.SIGINT, signal.SIGTERM
        print([signal.getsignal(number) for number in numbers], os.execve in os.supports_fd)
        print(signal.signal(signal.SIGTERM, lambda *_: print("handled")))
        signal.raise_signal(signal.SIGTERM)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.raise_signal(signal.SIGTERM)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        print(signal.getsignal(signal.SIGTERM), subprocess.call("kill $$", shell=True))
        caught = next(line for line in open("/proc/self/status") if line.startswith("SigCgt"))
        crashes = signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE
        print([int(caught.split()[1], 16) >> number - 1 & 1 for number in crashes])
    """
    profiled = spawn.profiled(source, options=["--output", "p.json"])
    assert profiled.finish() == spawn.plain(source).finish()


@pytest.mark.once
@pytest.mark.skipif(os.geteuid(), reason="only root can make a pid namespace")
def test_the_first_process_of_a_container_ignores_sigterm(spawn, tmp_path):
    script = spawn.script(SERVICE + "print(os.getpid()); kill(signal.SIGTERM)")
    run = [sys.executable, "-m", "liveflame", "run", "--port=0", "--output=p.json", script]
    child = spawn.command("unshare", "--pid", "--fork", "--mount-proc", *run)
    assert child.finish() == "1\nstill alive\n"
    assert Profile.load(tmp_path / "p.json").seconds("cpu", "serve") == ONE_BURN


@pytest.fixture(scope="module")
def hung_disk(tmp_path_factory):
    """A library to preload, under which no file of ours ever gets its name."""
    source = "int pause(void); int linkat(void) { for (;;) pause(); }"
    source += "int mkostemp64(void) { return linkat(); }"
    return build_library(tmp_path_factory.mktemp("hung"), source)


@pytest.mark.once
@pytest.mark.parametrize("ending", ["SIGTERM", "os._exit", "execvp"])
def test_a_hung_disk_delays_the_end_by_two_seconds_at_most(spawn, hung_disk, ending):
    last_line, status = ENDINGS[ending]
    child = spawn.profiled(
        f"{SERVICE}print(time.monotonic()); {last_line}",
        options=["--output", "p.json", "--record-dir", "records"],
        env={"LD_PRELOAD": hung_disk},
    )
    ended_at = float(child.readline())
    assert child.wait() == status
    assert 1 < time.monotonic() - ended_at < 2


POOLS = with_burn("""
    import multiprocessing, os, sys

    def job(_):
        burn(0.05)

    def leave(way):
        job(0)
        os._exit(0) if way == "_exit" else os.execv("/bin/true", ["true"])

    if __name__ == "__main__":
        context = multiprocessing.get_context(sys.argv[1])
        for _ in range(2):
            with context.Pool(2) as pool:
                pool.map(job, range(4), 1)
        for way in ("_exit", "exec"):
            worker = context.Process(target=leave, args=[way])
            worker.start()
            worker.join()
""")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_workers_samples_survive_its_end(spawn, method):
    _, profile = record(spawn, POOLS, method, options=["--hz", "250"])
    assert profile.seconds("cpu", "job") == pytest.approx(0.5, abs=0.08)
    assert profile.seconds("cpu", "leave") == pytest.approx(0.1, abs=0.04)


LAUNCHER = with_burn("""
    import os, sys

    def launch():
        burn(0.2)

    def serve():
        burn(0.2)

    if sys.argv[1] == "serve":
        serve()
        print(os.getpid(), "LD_PRELOAD" in os.environ, "sitecustomize" in sys.builtin_module_names)
        input()
    else:
        launch()
        os.execv(sys.argv[1], [*sys.argv[1:], __file__, "serve"])
""")


@pytest.mark.parametrize("flags", [[], ["-I"]], ids=["same", "isolated"])
def test_a_launcher_that_execs_python_stays_profiled_with_its_history(spawn, tmp_path, flags):
    python = empty_environment(tmp_path / "bare") if flags else sys.executable
    child = spawn.profiled(LAUNCHER, python, *flags, options=["--output", "p.json", "--summary"])
    child.expect(f"{child.pid} False False")
    assert child.status()["pid"] == child.pid
    child.send()
    assert (child.wait(), child.stderr.count("Your lines by CPU")) == (0, 1)
    (output,) = tmp_path.glob("*.json")
    profile = Profile.load(output)
    assert [profile.seconds("cpu", name) for name in ("launch", "serve")] == [ONE_BURN] * 2


@pytest.mark.once
def test_a_launcher_that_execs_python_through_another_program_stays_profiled(spawn, tmp_path):
    child = spawn.profiled(LAUNCHER, "/usr/bin/env", sys.executable, options=["--output", "p.json"])
    child.expect(f"{child.pid} False False")
    child.send()
    child.finish()
    assert Profile.load(tmp_path / "p.json").seconds("cpu", "serve") == ONE_BURN
    assert Profile.load(tmp_path / "p.1.json").seconds("cpu", "launch") == ONE_BURN


@pytest.mark.once
def test_a_later_python_of_one_command_keeps_the_output_of_the_one_before(spawn, tmp_path):
    (tmp_path / "p.json").write_text("of another run")
    script = f"{sys.executable} {spawn.script(SERVICE)}; {sys.executable} -c pass"
    spawn.cli("run", "--port=0", "--output=p.json", "--", "sh", "-c", script).finish()
    assert sorted(path.name for path in tmp_path.glob("*.json")) == ["p.1.json", "p.json"]
    assert Profile.load(tmp_path / "p.1.json").seconds("cpu", "serve") == ONE_BURN


@pytest.mark.once
def test_profiling_goes_on_after_an_exec_that_fails(spawn, tmp_path):
    (tmp_path / "junk").write_bytes(b"\0")
    (tmp_path / "junk").chmod(0o700)
    source = with_burn("""
        import os, liveflame

        def fail_and_work():
            try:
                os.execv("junk", ["junk"])
            except OSError:
                while not liveflame.status()["sampling"]:
                    pass
                burn(0.2)

        def parent():
            fail_and_work()

        def child():
            fail_and_work()
            os._exit(0)

        parent()
        os.wait() if os.fork() else child()
    """)
    _, profile = record(spawn, source)
    assert [profile.seconds("cpu", name) for name in ("parent", "child")] == [ONE_BURN] * 2


@pytest.mark.once
def test_the_token_of_a_command_is_not_left_to_its_children(spawn):
    script = spawn.script("import os; os.system('env')")
    child = spawn.cli("run", "--port=0", "--token=sesame", "--", sys.executable, script)
    assert "PATH=" in child.finish() and "sesame" not in child.stdout


def test_a_program_that_empties_its_imports_is_profiled(spawn):
    source = with_burn("""
        import os, sys

        kept, sys.path[:] = sys.path[:], [p for p in sys.path if "site-packages" not in p]
        for name in [name for name in sys.modules if name.startswith("liveflame")]:
            del sys.modules[name]

        def parent():
            burn(0.2)

        def child():
            burn(0.2)

        if os.fork():
            parent()
            os.wait()
        else:
            child()
    """)
    _, profile = record(spawn, source)
    assert [profile.seconds("cpu", name) for name in ("parent", "child")] == [ONE_BURN] * 2


@pytest.mark.once
@pytest.mark.slow
@pytest.mark.parametrize("kind", [[], ["--venv"]], ids=["zipapp", "venv"])
def test_a_pex_file_is_profiled(spawn, tmp_path, kind):
    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "app.py").write_text(SERVICE + "os.wait() if os.fork() else serve()")
    env = {"PEX_ROOT": tmp_path / "cache"}
    build = ["-m", "pex", "-D", "source", "-m", "app", "--no-pypi", "-o", "app.pex", *kind]
    assert spawn.command(sys.executable, *build, env=env).wait() == 0
    for _ in ("unpacking", "unpacked"):
        _, profile = record(spawn, tmp_path / "app.pex", env=env)
        assert profile.seconds("cpu", "serve") == pytest.approx(0.4, abs=0.08)


@pytest.mark.once
def test_uvicorn_raises_sigterm_again_and_the_output_is_written(spawn, tmp_path):
    (tmp_path / "app.py").write_text(SERVICE + "async def app(*_): raise OSError")
    words = ["run", "--port=0", "--output=p.json", "-m", "uvicorn", "--port=0", "app:app"]
    child = spawn.cli(*words)
    wait_until(lambda: "Uvicorn running" in child.stderr)
    child.signal(signal.SIGTERM)
    assert child.wait() == -signal.SIGTERM
    # uvicorn has a `serve` too, which imports the application.
    assert Profile.load(tmp_path / "p.json").seconds("cpu", "burn") == ONE_BURN
