"""healthy.py SECONDS: healthy services, idle and busy, must give no finding.

The busy ones are loaded in turn. With LOADED=1 in the environment they are loaded all at once,
which overloads a small machine: `cpu_starved` is then true, and all else is still false.
"""

import os
import socket
import sys

from runner import run

from frameworks import SERVICES, site_of
from harness import WORKLOADS, request
from loops import findings
from servers import redis_socket

IDLE = """
    import asyncio, multiprocessing.pool, queue, socket, threading
    from concurrent.futures import ThreadPoolExecutor

    def long_poll():
        with lock:
            ends[0].recv(1)

    def wait_for_turn():
        with lock:
            pass

    lock, ends = threading.Lock(), socket.socketpair()
    pools = ThreadPoolExecutor(8), multiprocessing.pool.ThreadPool(4)
    list(pools[0].map(threading.Barrier(8).wait, [None] * 8))
    waits = long_poll, wait_for_turn, wait_for_turn, queue.Queue().get, queue.SimpleQueue().get
    for wait in (*waits, lambda: asyncio.run(asyncio.sleep(10**6))):
        thread = threading.Thread(target=wait)
        thread.start()
    print("ready")
    thread.join()
"""
JOBS = """
import time, celery
app = celery.Celery("jobs", broker="redis+socket://{path}")

def long_by_design():
    time.sleep(6)

def short():
    return sum(range(10_000))

tasks = app.task(long_by_design), app.task(short)
"""
SENDING = """
    import sys, time, jobs, redis, rq
    queue = rq.Queue(connection=redis.from_url(sys.argv[1]))
    for _ in range(int(sys.argv[2]) // 8 + 1):
        for function, task in zip((jobs.long_by_design, jobs.short), jobs.tasks):
            task.delay()
            queue.enqueue(function)
        time.sleep(8)
"""
TESTS = """
import time, jobs, pytest

def test_long_by_design():
    jobs.long_by_design()

@pytest.mark.parametrize("number", range(200))
def test_short(number):
    jobs.short()

def test_until_the_end():
    time.sleep(10**6)
"""


def start_sites(spawn):
    """Yields a name, the child and a URL to load."""
    for name in ("flask_service", "aiohttp_service"):
        child = spawn.profiled(WORKLOADS / f"{name}.py")
        yield name, child, child.readline()
    for name, (program, _) in SERVICES.items():
        child = spawn.profiled(program)
        yield name, child, site_of(child).url_of("items/1")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        gunicorn = sys.executable, "-m", "gunicorn", "--pythonpath", WORKLOADS
        command = *gunicorn, "--bind", f"fd://{listener.fileno()}", "bookshop:application"
        child = spawn.cli("run", "--port=0", "--", *command, pass_fds=[listener.fileno()])
        yield "bookshop", child, f"http://127.0.0.1:{listener.getsockname()[1]}/api/authors/"


def start_jobs(spawn, redis_path, seconds):
    (spawn.directory / "jobs.py").write_text(JOBS.format(path=redis_path))
    (spawn.directory / "test_jobs.py").write_text(TESTS)
    url = f"unix://{redis_path}"
    commands = {
        "celery": ["celery", "--app=jobs", "worker", "--concurrency=2"],
        "rq": ["rq.cli", "worker", "--url", url],
        "pytest": ["pytest", "test_jobs.py"],
    }
    spawn.plain(SENDING, url, seconds)
    run_module = "run", "--port=0", "--", sys.executable, "-m"
    return {name: spawn.cli(*run_module, *words) for name, words in commands.items()}


def check_services(spawn, seconds):
    is_loaded = os.environ.get("LOADED") == "1"
    services, loads = {"idle": spawn.profiled(IDLE)}, []
    services["idle"].expect("ready")
    for name, child, url in start_sites(spawn):
        request("GET", url).ok()
        child.post("api/v1/reset").ok()  # starting up does block a loop
        services[name] = child
        # Its handler only computes, so several at once would be true contention for the GIL.
        loads.append(("-c1" if name == "flask_service" else "-c4", url))
    with redis_socket(spawn) as redis_path:
        services.update(start_jobs(spawn, redis_path, seconds))
        turns = [loads] if is_loaded else [[load] for load in loads]
        each = max(seconds // len(turns), 1)
        for turn in turns:
            for load in [spawn.command("wrk", "-t1", f"-d{each}s", *words) for words in turn]:
                lines = load.finish(each + 30).splitlines()
                print(*(line for line in lines if "requests in" in line))
    found = {
        name: [f["summary"] for f in findings(child) if not is_loaded or f["kind"] != "cpu_starved"]
        for name, child in services.items()
    }
    assert not any(found.values()), found
    print("ok:", {name: each.status()["samples"] for name, each in services.items()}, "samples")


if __name__ == "__main__":
    run(check_services)
