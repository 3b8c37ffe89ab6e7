"""The record folder, and findings on stderr."""

import json
import os
import random
import re
import signal
import subprocess
import tempfile
import time

import pytest

from calls import start_celery
from extension import build_library
from families import kill, owner_of, state_of
from harness import FINDING, wait_until
from launching import LIVEFLAME
from profiles import MODES
from terminal import flat, line_of, newest, output, recordings, refusal, section

once = pytest.mark.once
RECORD = ["--record-dir", "records", "--slow-after", "50ms"]

HANG = """
import liveflame, socket

def fetch():
    ours, theirs = socket.socketpair()
    ours.recv(1)

with liveflame.operation("checkout"):
    fetch()
"""
WAIT = f"fetch (program1.py:{line_of(HANG, 'ours.recv')})"

# Each `slow` is a finding, and so a write until there have been too many.
SLOW = """
import liveflame, os, sys, time

def slow(name="job"):
    with liveflame.operation(name):
        time.sleep(0.06)
    liveflame.status()
"""


@pytest.fixture
def records(tmp_path):
    return tmp_path / "records"


def ongoing(records):
    saved = newest(records) or {"findings": []}
    return [finding for finding in saved["findings"] if finding["ongoing"]]


def hangs_in(records, function):
    return any(function in finding["summary"] for finding in ongoing(records))


def kill_hung(spawn, records):
    child = spawn.profiled(HANG, options=RECORD)
    wait_until(lambda: hangs_in(records, "fetch"))
    child.close()
    return child


def test_a_killed_process_leaves_every_part_of_its_profile(spawn, records):
    child = kill_hung(spawn, records)
    saved = newest(records)
    assert saved["modes"] == MODES
    assert saved["samples"] and saved["timeline"]["edges"]
    assert [row["pid"] for row in saved["processes"]] == [child.pid]
    assert saved["current"]["threads"][0]["stack"][-1]["function"] == "fetch"
    assert {path.stat().st_mode & 0o777 for path in records.iterdir()} == {0o600}
    text = output(spawn, "dump", records)
    assert "operation checkout" in flat(text) and f"      {WAIT}" in section(text, "Findings")
    assert "checkout" in output(spawn, "report", records)


@once
def test_a_restart_keeps_the_run_that_died_and_dump_leads_to_it(spawn, records):
    died = kill_hung(spawn, records)
    kept = {path: path.read_bytes() for path in recordings(records)}
    for _ in range(2):
        spawn.profiled("", options=RECORD).finish()
    assert {path: path.read_bytes() for path in kept} == kept
    assert [path.name[-10:] for path in recordings(records) if path not in kept] == 2 * [
        "-exit.json"
    ]

    text = output(spawn, "dump", records)
    assert "at its exit" in flat(text)
    title, *summary, command = section(text, "Other runs")
    assert f"pid {died.pid}," in title and WAIT in flat(" ".join(summary))
    assert command.split() == ["liveflame", "dump", str(max(kept))]
    assert WAIT in output(spawn, "dump", records, "--pid", died.pid)
    assert str(min(kept)) in output(spawn, "dump", records, "--to", "2001-01-01T00:00Z")
    assert "has process 1" in refusal(spawn, "dump", records, "--pid", 1)


@once
@pytest.mark.slow
def test_a_celery_task_that_hung_is_named_after_its_whole_tree_is_killed(spawn, records):
    tasks = """
import socket

@app.task
def send_invoice():
    ours, theirs = socket.socketpair()
    ours.recv(1)
"""
    page, source = start_celery(spawn, "billing", tasks, "send_invoice.delay()", RECORD)
    wait_until(lambda: hangs_in(records, "billing.py"), timeout=90)
    pids = [row["pid"] for row in newest(records)["processes"]]
    os.killpg(page.pid, signal.SIGKILL)
    wait_until(lambda: all(state_of(pid) in "ZX" for pid in pids))

    line = f"      send_invoice (billing.py:{line_of(source, 'ours.recv')})"
    hung = ongoing(records)[0]["pid"]
    assert hung != page.pid
    for words in ([], ["--pid", hung]):
        text = output(spawn, "dump", records, *words)
        assert "operation billing.send_invoice" in flat(" ".join(section(text, "Findings")))
        assert line in section(text, "Findings") and line in section(text, r"\d+ thread")


# Forks a profiled child for each kill, which spares a hundred starts of the interpreter. The child
# writes all the time, since closing a server does.
KILLS = """
import liveflame, os, sys
import liveflame._native, liveflame._server

for _ in sys.stdin:
    pid = os.fork()
    if not pid:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        for turn in range(10_000):
            with liveflame.serve(port=0, record_dir="records", record_limit="1MiB", children=False):
                if turn == 1:
                    print(os.getpid())
        os._exit(1)
    print(os.waitpid(pid, 0)[1])
"""


@once
@pytest.mark.slow
def test_a_hundred_kills_at_random_moments_leave_no_damaged_file(spawn, records):
    from liveflame import _native

    parent = spawn.plain(KILLS)
    moments, seen = random.Random(7), set()
    for _ in range(100):
        parent.send()
        pid = int(parent.readline())
        time.sleep(moments.uniform(0, 0.03))
        os.kill(pid, signal.SIGKILL)
        parent.expect(str(int(signal.SIGKILL)))
        for path in set(records.glob("[!.]*")) - seen:
            assert _native.convert(path.read_bytes(), ())[0] == 200, path
            seen.add(path)
    assert len(seen) >= 100


@once
@pytest.mark.slow
def test_a_healthy_run_is_written_again_by_the_clock_and_keeps_one_file(spawn, records):
    child = spawn.profiled("input()", options=RECORD)
    (first,) = wait_until(lambda: recordings(records))
    wait_until(lambda: not first.exists())
    (second,) = recordings(records)
    ages = [int(re.search(r"-(\d+)s\.json", path.name).group(1)) for path in (first, second)]
    assert ages[1] - ages[0] >= 9
    assert child.extra_stderr == ""


@once
def test_the_cap_holds_and_spares_what_is_not_ours(spawn, records):
    records.mkdir()
    (records / "notes.txt").write_bytes(bytes(2 << 20))
    for run in range(8):
        name = f"liveflame-20200101T00000{run}.000Z-7-0000000{run}-5s.json"
        (records / name).write_bytes(bytes(1 << 17))
    spawn.profiled("", options=[*RECORD, "--record-limit", "1MiB"]).finish()
    assert 7 << 17 < sum(path.stat().st_size for path in recordings(records)) <= 1 << 20
    assert recordings(records)[-1].name.endswith("-exit.json")
    assert (records / "notes.txt").stat().st_size == 2 << 20


@once
@pytest.mark.slow
def test_a_profile_too_large_for_the_cap_loses_detail_and_keeps_its_total(spawn, records):
    source = """
        import liveflame, time
        while len(liveflame.export(mode="all")) < 700_000:
            for _ in range(20):
                names = [f"f{time.monotonic_ns()}_{n}".ljust(200, "x") for n in range(40)]
                calls = "".join(f"def {a}(): {b}()\\n" for a, b in zip(names, names[1:]))
                exec(f"{calls}{names[0]}()", {names[-1]: lambda: time.sleep(0.02)})
    """
    options = ["--record-dir=records", "--record-limit=1MiB", "--output=whole.json"]
    spawn.profiled(source, options=options).finish(100)
    assert recordings(records)[-1].name.endswith("-exit.json")
    assert recordings(records)[-1].stat().st_size <= 1 << 19
    whole, cut = json.loads((spawn.directory / "whole.json").read_bytes()), newest(records)
    assert "[overflow]" in {frame["function"] for frame in cut["frames"]}
    assert sum(s["wall"] for s in cut["samples"]) >= sum(s["wall"] for s in whole["samples"])


def warned_once(child, records, cause):
    assert (child.wait(), child.stdout) == (3, "True\n")
    assert (
        child.extra_stderr == f"liveflame: cannot record in {records}: {cause}; it keeps trying\n"
    )


TROUBLED = SLOW + "[slow() for _ in range(3)]; print(liveflame.status()['sampling']); sys.exit(3)"


@once
@pytest.mark.parametrize(
    ("mount", "cause"),
    [("size=4k", "No space left on device"), ("ro", "Read-only file system")],
)
def test_a_full_or_read_only_disk_costs_one_warning(spawn, records, mount, cause):
    records.mkdir()
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    setup = f"mount -t tmpfs -o {mount} none records && (echo >records/filler; true) 2>&-"
    if subprocess.run([*alone, setup], cwd=spawn.directory, check=False).returncode:
        pytest.skip("this user may not mount a tmpfs in a namespace of its own")
    run = [LIVEFLAME, "run", "--port=0", *RECORD, spawn.script(TROUBLED)]
    warned_once(spawn.command(*alone, f'{setup} && exec "$@"', "sh", *run), records, cause)


def test_a_write_cut_short_costs_one_warning_and_leaves_no_file(spawn, records):
    source = """
import liveflame, resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
liveflame.serve(port=0, record_dir="records", slow_after=0.05)
"""
    child = spawn.plain(source + TROUBLED, env={"PYTHONDONTWRITEBYTECODE": 1})
    warned_once(child, records, "File too large")
    assert not list(records.iterdir())


@once
def test_recording_resumes_in_a_folder_that_was_deleted_and_ignores_a_chdir(spawn, records):
    source = "import os; os.chdir('/'); print('ready'); input()"
    child = spawn.profiled(source, options=["--record-dir", "new/records"])
    child.expect("ready")
    folder = spawn.directory / "new/records"
    wait_until(lambda: recordings(folder))
    folder.rename(records)
    child.send()
    child.finish()
    assert recordings(folder)[-1].name.endswith("-exit.json")


@once
def test_a_wrong_folder_or_cap_is_refused_before_the_program_starts(spawn):
    script = spawn.script("print('ran')")
    for words in (["--record-dir", script], ["--record-dir", script / "below"]):
        message = refusal(spawn, "run", "--port=0", *words, script)
        assert "(--record-dir): Not a directory" in message
    message = refusal(spawn, "run", "--record-limit=5k", "--", "true", status=2)
    assert "--record-limit must be a size from 1MiB" in message


@once
def test_a_servers_folder_is_finished_when_it_closes(spawn):
    child = spawn.plain("""
        import liveflame, os
        def names(folder):
            return [name.rpartition("-")[2] for name in os.listdir(folder)]
        with liveflame.serve(port=0, record_dir="idle", paused=True):
            pass
        with liveflame.serve(port=0):
            with liveflame.serve(port=0, record_dir="inner"):
                pass
            print(names("idle"), names("inner"))
        print(names("inner"))
    """)
    assert child.finish() == "[] ['exit.json']\n['exit.json']\n"


@once
def test_the_last_file_is_written_from_a_thread_with_a_tiny_stack(spawn, records):
    source = """
import threading
server = liveflame.serve(port=0, record_dir="records", slow_after=0.05, native=True)
slow()
threading.stack_size(32768 if sys.version_info < (3, 14) else 1 << 17)
threading.Thread(target=server.close).start()
"""
    spawn.plain(SLOW + source).finish()
    assert recordings(records)[-1].name.endswith("-exit.json")


def test_only_the_owner_records_and_a_successor_goes_on(spawn, records):
    source = """
        import liveflame, os
        if not os.fork():
            print(os.getpid())
            input()
            with liveflame.operation("orphan"):
                def after_takeover():
                    input()
                after_takeover()
        os.wait()
    """
    owner = spawn.profiled(source, options=RECORD)
    successor = int(owner.readline())
    wait_until(lambda: recordings(records))
    assert {path.name.split("-")[2] for path in recordings(records)} == {str(owner.pid)}
    kill(owner.pid)
    wait_until(lambda: owner_of(owner) == successor)
    owner.send()
    wait_until(lambda: hangs_in(records, "after_takeover"))
    assert newest(records)["pid"] == successor
    wait_until(lambda: f"slow_operation in pid {successor}: " in owner.stderr)


# Gives 0 if the child has no descriptor in the folder.
FORK = """
def fork():
    pid = os.fork()
    if not pid:
        links = [os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd")]
        os._exit(any(link.startswith(sys.argv[1]) for link in links))
    return os.waitpid(pid, 0)[1]
"""

# The thread that records has opened the folder, and never learns the descriptor's number.
STOPS_IN_OPEN = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
int open64(const char *path, int flags, ...) {
    int number = openat(AT_FDCWD, path, flags, 0600);
    while (strstr(path, "/records") && gettid() != getpid()) {
        mkdir("opened", 0700);
        pause();
    }
    return number;
}
"""


@once
def test_a_fork_just_as_a_write_opens_the_folder_leaks_no_descriptor(spawn, records):
    source = """
slow()
while not os.path.exists("opened"):
    time.sleep(0.01)
print(fork(), flush=True)
input()
"""
    env = {"LD_PRELOAD": build_library(spawn.directory, STOPS_IN_OPEN)}
    spawn.profiled(SLOW + FORK + source, records, options=RECORD, env=env).expect("0")


def test_forks_in_the_middle_of_writes_give_no_warning_and_leak_no_descriptor(spawn):
    source = f"""{FORK}
import warnings
warnings.simplefilter("error")
print({{slow() or fork() for _ in range(5)}})
"""
    # In memory, since a fork gives a slow disk only a second.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        child = spawn.profiled(SLOW + source, folder, options=[*RECORD, "--record-dir", folder])
        assert child.finish() == "{0}\n"
        assert os.listdir(folder)


@once
def test_a_flood_of_findings_is_a_few_clean_lines(spawn):
    source = r"""
started = time.monotonic()
for _ in range(8):
    slow("a\x1b[2J\nb\u202e")
print(time.monotonic() - started)
"""
    loud = spawn.profiled(SLOW + source, options=["--slow-after=50ms"])
    quiet = spawn.profiled(SLOW + source, options=["--slow-after=50ms", "--log-findings=off"])
    lasted = float(loud.finish())
    lines = [line for line in loud.stderr.split("\n") if " slow_operation in " in line]
    assert 3 <= len(lines) <= 3 + lasted // 30
    assert all(line.isprintable() and '"a\ufffd[2J\ufffdb\ufffd"' in line for line in lines)
    assert f"slow_operation in pid {loud.pid}: " in lines[0]
    quiet.finish()
    assert not FINDING.search(quiet.stderr)


@once
@pytest.mark.parametrize("trouble", ["full", "broken", "reused"])
def test_a_stderr_in_trouble_holds_nothing_up_and_gets_nothing(spawn, records, trouble):
    source = """
import signal
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
reader, writer = os.pipe()
os.dup2(writer, 2)
if sys.argv[1] == "full":
    import fcntl
    os.write(2, bytes(fcntl.fcntl(2, 1032)))  # F_GETPIPE_SZ
elif sys.argv[1] == "broken":
    os.close(reader)
else:
    os.close(2)
    assert os.open("data", os.O_WRONLY | os.O_CREAT) == 2
slow()
"""
    (spawn.directory / "data").touch()
    spawn.profiled(SLOW + source, trouble, options=RECORD).finish()
    assert [finding["kind"] for finding in newest(records)["findings"]] == ["slow_operation"]
    assert (spawn.directory / "data").read_bytes() == b""
