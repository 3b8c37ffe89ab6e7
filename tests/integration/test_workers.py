"""Children show on their parent's page, and obey it."""

import json
import os
import signal
import sys

import pytest

from families import freeze, kill, living, pids_in, processes, seconds_in
from harness import wait_until
from profiles import functions_of, record, with_burn

once = pytest.mark.once

# Two forked workers, each of which takes orders from its own pipe: "PID NAME" runs NAME() there.
CREW = with_burn("""
    import asyncio, ctypes, json, os, sys, threading, liveflame

    def red():
        burn(0.1)

    def blue():
        burn(0.1)

    def status():
        return liveflame.status()["pid"]

    def export():
        return len(liveflame.export(mode="all"))

    def stop():
        return liveflame.stop()

    def serve():
        with liveflame.serve() as server:
            return server.url

    def leave():
        return liveflame.serve(port=0).url

    async def idle():
        await asyncio.Event().wait()

    async def crowd(ready):
        tasks = [asyncio.ensure_future(idle()) for _ in range(4)]
        await asyncio.sleep(0)
        ready.set()
        await asyncio.gather(*tasks)

    def tasks():
        ready = threading.Event()
        threading.Thread(target=asyncio.run, args=(crowd(ready),), daemon=True).start()
        ready.wait()

    def block():
        async def step():
            time.sleep(0.4)
        asyncio.run(step())

    def take_orders(pipe):
        for name in open(pipe):
            try:
                print(json.dumps(globals()[name.strip()]()))
            except RuntimeError as error:
                print(json.dumps(str(error)))
        os._exit(0)

    pipes = {}
    for _ in range(2):
        reader, writer = os.pipe()
        pid = os.fork()
        if not pid:
            take_orders(reader)
        pipes[pid] = writer
    print(json.dumps([[pid, pipe] for pid, pipe in pipes.items()]))
    input()
""")


class Crew:
    def __init__(self, spawn, *options):
        self.owner = spawn.profiled(CREW, options=options)
        rows = self.owner.read_json()
        self.pids = [pid for pid, _ in rows]
        # Straight to the worker, so that it works while the owner is frozen or dead.
        self._pipes = {pid: f"/proc/{pid}/fd/{pipe}" for pid, pipe in rows}
        wait_until(lambda: living(self.owner) == {self.owner.pid, *self.pids})

    def order(self, pid, name):
        with open(self._pipes[pid], "w") as pipe:
            print(name, file=pipe)
        return self.owner.read_json()


def test_forked_workers_show_together_and_one_by_one(spawn):
    crew = Crew(spawn)
    page, (first, second) = crew.owner, crew.pids
    crew.order(first, "red")
    crew.order(second, "blue")
    # With no wait: a reply has every sample that was taken before it.
    assert seconds_in(page, "red") == pytest.approx(0.1, abs=0.06)
    assert (pids_in(page, "red"), pids_in(page, "blue")) == ({first}, {second})
    rows = processes(page)
    assert [rows[pid]["parent"] for pid in crew.pids] == [page.pid] * 2
    assert [pid for pid, row in rows.items() if row["owner"]] == [page.pid]
    assert rows[first]["cpu"] >= 0.1
    threads = {row["pid"]: row for row in page.threads()}
    assert threads.keys() == rows.keys()
    assert threads[first]["id"] == first
    assert "take_orders" in functions_of(threads[first])
    only = page.get("api/v1/threads", pid=second).ok().json()["threads"]
    assert [row["pid"] for row in only] == [second]


@once
def test_stop_and_start_reach_every_worker_and_a_killed_one_keeps_its_history(spawn):
    crew = Crew(spawn)
    page, (first, second) = crew.owner, crew.pids
    page.post("api/v1/stop").ok()
    crew.order(first, "red")
    assert seconds_in(page, "red") == 0
    page.post("api/v1/start").ok()
    crew.order(first, "blue")
    before = seconds_in(page, "blue")
    assert before > 0.04
    kill(first)
    wait_until(lambda: living(page) == {page.pid, second})
    assert seconds_in(page, "blue", pid=first) == before
    assert processes(page)[first]["ended"] >= processes(page)[first]["started"]
    assert first not in [row["pid"] for row in page.threads()]
    page.post("api/v1/reset").ok()
    assert first not in processes(page)


@once
def test_tasks_are_paged_across_workers_and_findings_name_theirs(spawn):
    crew = Crew(spawn)
    page = crew.owner
    for pid in crew.pids:
        crew.order(pid, "tasks")

    def listing(**query):
        return page.get("api/v1/tasks", **query).ok().json()

    def names(reply):
        return [(row["pid"], row["id"]) for row in reply["tasks"]]

    whole = listing()
    assert sorted(pid for pid, _ in names(whole)) == sorted(crew.pids * 5)
    pages = [listing(offset=offset, limit=3) for offset in (0, 3, 6, 9)]
    assert [name for reply in pages for name in names(reply)] == names(whole)
    assert [(reply["total"], reply["next_offset"]) for reply in pages] == [
        *((10, offset) for offset in (3, 6, 9, None))
    ]
    assert {pid for pid, _ in names(listing(pid=crew.pids[1]))} == {crew.pids[1]}
    assert listing(pid=1)["total"] == 0

    crew.order(crew.pids[1], "block")
    findings = page.get("api/v1/findings").ok().json()["findings"]
    assert ("loop_blocked", crew.pids[1]) in [(row["kind"], row["pid"]) for row in findings]


@once
def test_tasks_that_come_and_go_beside_a_worker_are_listed(spawn):
    child = spawn.profiled(
        """
        import asyncio, os, time

        if os.fork() == 0:
            os._exit(len(os.read(0, 1)))
        print("ready")
        while True:
            asyncio.run(asyncio.sleep(0.001))
            time.sleep(0.001)
        """
    )
    child.expect("ready")
    wait_until(lambda: len(living(child)) == 2)
    seen = {0: 0, 1: 0}
    while min(seen.values()) < 30:
        reply = child.get("api/v1/tasks").ok().json()
        assert len(reply["tasks"]) == reply["total"]
        seen[min(reply["total"], 1)] += 1


@once
def test_a_page_ends_where_a_process_had_no_room_for_more_tasks(spawn):
    child = spawn.profiled(
        """
        import asyncio, os

        async def main():
            never = asyncio.Event()
            crowd = [asyncio.create_task(never.wait(), name="n" * 250) for _ in range(5000)]
            await asyncio.sleep(0)
            os.write(1, b"ready\\n")
            os.read(0, 1)

        os.fork()
        asyncio.run(main())
        """,
        options=["--profiler-memory", "48MiB", "--log-findings=off"],
    )
    for _ in range(2):
        child.expect("ready")
    wait_until(lambda: child.get("api/v1/tasks", limit=0).ok().json()["total"] == 10002)
    rows, offset, pages = [], 0, 0
    while offset is not None:
        reply = child.get("api/v1/tasks", offset=offset, limit=100000).ok().json()
        rows += [(row["pid"], row["id"]) for row in reply["tasks"]]
        offset, pages = reply["next_offset"], pages + 1
    assert (len(rows), len(set(rows)), pages > 1) == (10002, 10002, True)


@once
def test_a_workers_own_calls_go_to_the_page(spawn):
    crew = Crew(spawn)
    page, (first, second) = crew.owner, crew.pids
    assert crew.order(first, "status") == page.pid
    assert crew.order(first, "export") > 1000
    assert crew.order(first, "serve") == page.url
    assert page.status()["sampling"]
    crew.order(first, "stop")
    assert not page.status()["sampling"]

    assert crew.order(second, "leave") != page.url
    assert crew.order(second, "status") == second
    wait_until(lambda: living(page) == {page.pid, first})


@once
def test_a_frozen_worker_is_silent_and_the_page_goes_on(spawn):
    crew = Crew(spawn)
    page, (first, second) = crew.owner, crew.pids
    freeze(first)
    crew.order(second, "blue")
    assert seconds_in(page, "blue") > 0.04
    assert [processes(page)[pid]["silent"] for pid in crew.pids] == [True, False]
    os.kill(first, signal.SIGCONT)
    wait_until(lambda: not processes(page)[first]["silent"])
    crew.order(first, "red")
    assert pids_in(page, "red") == {first}


@once
@pytest.mark.slow
def test_a_frozen_owner_stalls_no_worker_and_loses_no_time(spawn):
    crew = Crew(spawn, "--hz", "1000")
    page, first = crew.owner, crew.pids[0]
    page.url  # noqa: B018
    freeze(page.pid)
    for _ in range(10):
        crew.order(first, "red")
    assert "does not answer" in crew.order(first, "status")
    page.signal(signal.SIGCONT)
    wait_until(lambda: seconds_in(page, "red") > 0.9)
    assert seconds_in(page, "red") < 1.1


@pytest.mark.parametrize(
    "method", ["fork", pytest.param("spawn", marks=once), pytest.param("forkserver", marks=once)]
)
def test_multiprocessing_shares_one_output_to_the_last_sample(spawn, method):
    program = with_burn("""
        import multiprocessing, sys

        def job():
            burn(0.1)

        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            children = [context.Process(target=job) for _ in range(3)]
            for child in children:
                child.start()
            for child in children:
                child.join()
            print(*(child.pid for child in children))
    """)
    stdout, profile = record(spawn, program, method, env={"PYTHONWARNINGS": "always"})
    assert profile.seconds("cpu", "job") == pytest.approx(0.3, abs=0.12)
    assert set(map(int, stdout.split())) <= {row["pid"] for row in profile.document["threads"]}


@once
@pytest.mark.parametrize(
    ("options", "env", "joins"),
    [([], {}, True), (["--children=off"], {}, False), ([], {"LIVEFLAME": "0"}, False)],
)
def test_a_subprocess_joins_unless_told_not_to(spawn, options, env, joins):
    program = """
        import json, os, subprocess, sys

        check = "import os; print(len(os.listdir('/proc/self/task')) > 1)"
        subprocess.run([sys.executable, "-c", check], env={**os.environ, **json.loads(sys.argv[1])})
        if not os.fork():
            exec(check)
            os._exit(0)
        os.wait()
    """
    child = spawn.profiled(program, json.dumps(env), options=options)
    assert child.finish().split() == [str(joins), str(not options)]


@once
def test_pythons_that_one_command_starts_side_by_side_share_a_page(spawn):
    script = spawn.script("import os, sys; os.write(1, b'%d\\n' % os.getpid()); sys.stdin.read()")
    each = f"{sys.executable} {script} <&3"
    shell = spawn.cli("run", "--port=0", "--", "sh", "-c", f"exec 3<&0; {each} & {each} & wait")
    pids = {int(shell.readline()), int(shell.readline())}
    wait_until(lambda: living(shell) == pids)
    assert shell.stderr.count("liveflame:") == 1


def test_the_child_of_a_fork_made_in_c_joins_once_it_runs_python(spawn):
    program = with_burn("""
        import ctypes, os

        if not ctypes.PyDLL(None).fork():
            burn(0.1)
            print(os.getpid())
        input()
    """)
    page = spawn.profiled(program)
    pid = int(page.readline())
    assert seconds_in(page, "burn", pid=pid) > 0.04
    assert pid in [row["id"] for row in page.threads()]


@once
def test_a_child_that_spins_on_a_native_lock_is_named_with_its_mixed_stack(spawn):
    program = """
        import ctypes, os

        libc = ctypes.PyDLL(None)
        lock = ctypes.c_int()
        libc.pthread_spin_init(ctypes.byref(lock), 0)
        libc.pthread_spin_lock(ctypes.byref(lock))

        def take_inherited_lock():
            libc.pthread_spin_lock(ctypes.byref(lock))

        print(os.fork() or take_inherited_lock())
        input()
    """
    page = spawn.profiled(program)
    pid = int(page.readline())

    def innermost():
        reply = page.get("api/v1/threads", native="true", pid=pid).ok().json()
        names = [name for row in reply["threads"] for name in functions_of(row)]
        return "take_inherited_lock" in names and names[-1]

    wait_until(lambda: innermost() == "pthread_spin_lock")


@once
def test_a_child_that_hangs_before_it_can_join_is_listed_as_silent(spawn):
    program = """
        import os, subprocess, liveflame

        def hang():
            while True:
                pass

        os.register_at_fork(after_in_child=hang)
        liveflame.serve(port=0)
        other = subprocess.Popen(["sleep", "100"])
        print(os.fork())
        input()
    """
    page = spawn.plain(program)
    pid = int(page.readline())
    wait_until(lambda: processes(page).get(pid, {"cpu": 0})["cpu"] > 0.2)
    row = processes(page)[pid]
    assert (row["silent"], row["alive"], row["parent"]) == (True, True, page.pid)
    assert living(page) == {page.pid, pid}
    kill(pid)
    assert living(page) == {page.pid}
