"""`liveflame attach`, against services that these tests start."""

import os
import re
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from harness import wait_until
from launching import (
    assert_profiles,
    assert_unharmed,
    attach,
    copy_of_package,
    start_service,
)

HAS_REMOTE_EXEC = sys.version_info >= (3, 14)
NO_GDB = {"PATH": "/absent"}
once, slow = pytest.mark.once, pytest.mark.slow
as_root = pytest.mark.skipif(os.geteuid(), reason="it takes root to be another user, or to mount")


def refusal(spawn, pid, *options, **keywords):
    child = spawn.cli("attach", "--port=0", *options, pid, **keywords)
    assert (child.wait(), child.stdout) == (1, "")
    assert re.fullmatch(f"liveflame: cannot attach to {pid}: .*\n", child.stderr)
    return child.stderr


def proc(service, name):
    return Path(f"/proc/{service.pid}/{name}").read_text()


def wait_until_in(service, call):
    numbers = {"read": ("0", "63"), "accept": ("288", "242"), "pause": ("34", "73")}  # x86, Arm
    wait_until(lambda: proc(service, "syscall").split()[0] in numbers[call])


def threads_of(service):
    return len(os.listdir(f"/proc/{service.pid}/task"))


@pytest.mark.parametrize(
    "way",
    ["accept", "loop", pytest.param("epoll", marks=once)]
    + [pytest.param(way, marks=[once, slow]) for way in "select sleep lock read c malloc".split()],
)
def test_a_service_without_liveflame_shows_its_dashboard(spawn, bare_python, way):
    service = start_service(spawn, bare_python, way)
    before = re.findall("Sig(?:Blk|Ign).*", proc(service, "status"))
    dashboard = attach(spawn, service)
    assert b"<html" in dashboard.get("/").ok().body
    assert_profiles(dashboard, service.pid, f"wait_in_{way}")
    # While it records a sample, a thread blocks every signal.
    wait_until(lambda: re.findall("Sig(?:Blk|Ign).*", proc(service, "status")) == before)
    assert_unharmed(service, profiled=True)


@once
def test_options_arrive_and_a_second_attach_finds_the_first(spawn, tmp_path):
    service = start_service(spawn, sys.executable, cwd="/")
    problem = refusal(spawn, service.pid, "--output=absent/out.json")
    assert f"{tmp_path}/absent/out.json' (--output): No such file" in problem
    dashboard = attach(spawn, service, "--hz=33", env={"LIVEFLAME_PAUSED": "1"})
    again = spawn.cli("attach", service.pid, "--hz=44")
    assert (again.wait(), again.stdout) == (0, f"liveflame: dashboard at {dashboard.url}\n")
    assert "has a dashboard already, and keeps its options" in again.stderr
    assert (dashboard.status()["hz"], dashboard.status()["sampling"]) == (33, False)
    assert_unharmed(service, profiled=True)


def test_without_gdb_it_takes_remote_exec(spawn, bare_python):
    service = start_service(spawn, bare_python, "loop")
    if HAS_REMOTE_EXEC:
        assert_profiles(attach(spawn, service, env=NO_GDB), service.pid, "wait_in_loop")
    else:
        assert "apt install gdb" in refusal(spawn, service.pid, env=NO_GDB)
    assert_unharmed(service, profiled=HAS_REMOTE_EXEC)


@once
@slow
def test_with_no_build_of_ours_to_match_it_takes_the_targets_own(spawn, bare_python, tmp_path):
    other = {"PYTHONPATH": copy_of_package(tmp_path / "other", built=False)}
    bare, equipped = (start_service(spawn, python) for python in (bare_python, sys.executable))
    assert f"install liveflame in the environment of {bare_python}" in refusal(
        spawn, bare.pid, env=other
    )
    assert_unharmed(bare, profiled=False)
    assert_profiles(attach(spawn, equipped, env=other), equipped.pid, "wait_in_epoll")


@pytest.mark.skipif("t" in sys.abiflags, reason="needs a GIL for the target to keep")
def test_a_request_that_timed_out_never_runs(spawn, bare_python):
    service = start_service(spawn, bare_python, "gil")
    wait_until_in(service, "read")
    assert f"py-spy dump --pid {service.pid}" in refusal(spawn, service.pid, "--timeout=1")
    service.send()
    service.expect("ready")
    wait_until(lambda: threads_of(service) == 2)
    assert_unharmed(service, profiled=False)


def test_an_idle_service_keeps_its_next_ctrl_c(spawn, bare_python):
    """A `sys.remote_exec` that was left pending would swallow it."""
    service = start_service(spawn, bare_python, "accept")
    wait_until_in(service, "accept")
    assert "gdb" in refusal(spawn, service.pid, "--timeout=1", env=NO_GDB)
    service.signal(signal.SIGINT)
    assert service.wait() == -signal.SIGINT
    assert "debugger" not in service.stderr


@once
@slow
def test_nothing_is_loaded_during_a_signal_handler(spawn, bare_python):
    service = start_service(spawn, bare_python, "handler")
    wait_until_in(service, "pause")
    assert "no safe point in time" in refusal(spawn, service.pid, "--timeout=3")
    assert "liveflame" not in proc(service, "maps")


@once
def test_a_request_dies_with_a_killed_attacher(spawn, bare_python):
    service = start_service(spawn, bare_python, "gil")
    wait_until_in(service, "read")
    attacher = spawn.cli("attach", "--port=0", "--timeout=60", service.pid)
    wait_until(lambda: threads_of(service) == 2)
    assert "another attach to it is under way" in refusal(spawn, service.pid)
    attacher.close()
    service.send()
    service.expect("ready")
    wait_until(lambda: threads_of(service) == 2 and "TracerPid:\t0" in proc(service, "status"))
    assert_unharmed(service, profiled=False)


@once
@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=slow)])
def test_an_attacher_that_is_ended_while_gdb_holds_the_target_leaves_it_running(
    spawn, bare_python, number
):
    service = start_service(spawn, bare_python, "spin_lock")
    attacher = spawn.cli("attach", "--port=0", "--timeout=60", service.pid)
    traced = re.compile(r"TracerPid:\t([1-9]\d*)")
    gdb = wait_until(lambda: traced.search(proc(service, "status")), interval=0.002).group(1)
    os.killpg(attacher.pid, number)
    assert attacher.wait() == (130 if number == signal.SIGINT else -number)
    wait_until(lambda: not os.path.exists(f"/proc/{gdb}/fd/0"))
    assert "State:\tR" in proc(service, "status")
    service.send()
    service.expect("False")


@once
@slow
def test_nothing_is_loaded_at_a_stop_inside_libc(spawn, bare_python):
    service = start_service(spawn, bare_python, "spin_lock")
    service.send()
    service.expect("False")  # by now the main thread has let go of the GIL
    assert "no safe point in time" in refusal(spawn, service.pid, "--timeout=2")
    assert "liveflame" not in proc(service, "maps")
    assert "State:\tR" in proc(service, "status")


@once
@slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, -2)])
def test_a_signal_during_the_attach_still_ends_the_wait(spawn, bare_python, number, status):
    service = start_service(spawn, bare_python, "accept")
    spawn.cli("attach", "--port=0", service.pid)
    tasks = [f"task/{tid}/status" for tid in os.listdir(f"/proc/{service.pid}/task")]
    wait_until(lambda: all("State:\tt" in proc(service, task) for task in tasks), interval=0.002)
    service.signal(number)
    assert service.wait() == status


@once
def test_what_is_not_a_running_python_is_named(spawn, bare_python):
    assert "no such process" in refusal(spawn, 99_999_999)
    shell = spawn.command("sh", "-c", "echo ready; read line")
    shell.expect("ready")
    assert "it is 'sh', not CPython" in refusal(spawn, shell.pid)
    service = start_service(spawn, bare_python)
    (thread,) = set(os.listdir(f"/proc/{service.pid}/task")) - {str(service.pid)}
    assert f"attach to its process, {service.pid}" in refusal(spawn, thread)
    service.signal(signal.SIGSTOP)
    wait_until(lambda: "State:\tT" in proc(service, "status"))
    assert f"kill -CONT {service.pid}" in refusal(spawn, service.pid)


@once
@as_root
@slow
def test_a_target_that_does_not_share_our_files_or_network_is_explained(
    spawn, bare_python, tmp_path
):
    ours = copy_of_package(tmp_path / "ours")
    hide = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {ours} && exec "$@"', "sh"]
    for before, message in ((hide, "another mount namespace"), (["unshare", "--net"], "network")):
        service = start_service(spawn, bare_python, before=before)
        problem = refusal(spawn, service.pid, env={"PYTHONPATH": ours})
        assert message in problem and "nsenter" in problem
        assert_unharmed(service, profiled=False)


@once
@as_root
@slow
def test_between_users(spawn):
    become = "import os; os.setgroups([]); os.setgid(65534); os.setuid(65534)"
    # Imported first, since that user may not be able to read this interpreter's library.
    source = f"import _socket, _ssl, __future__, time; {become}; print('ready'); time.sleep(1000)"
    service = spawn.plain(source)
    service.expect("ready")
    with tempfile.TemporaryDirectory() as private:
        env = {"PYTHONPATH": copy_of_package(Path(private))}
        assert "its user (65534) cannot read" in refusal(spawn, service.pid, env=env)
        os.chmod(private, 0o755)
        assert_profiles(attach(spawn, service, env=env), service.pid, "<module>")

    roots = start_service(spawn, sys.executable)
    main = f"import liveflame._attach.client, liveflame._cli as c; {become}; exit(c.main())"
    stranger = spawn.plain(main, "attach", roots.pid)
    assert stranger.wait() == 1
    assert "it belongs to user 0; attach as that user, or use sudo" in stranger.stderr
