"""healthy.py SECONDS: an idle service and two busy, healthy ones must give no finding."""

from runner import run

from harness import WORKLOADS
from loops import findings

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


def check_services(spawn, seconds):
    services = {"idle": spawn.profiled(IDLE)}
    services["idle"].expect("ready")
    loads = []
    for name in ("flask_service", "aiohttp_service"):
        services[name] = spawn.profiled(WORKLOADS / f"{name}.py")
        url = services[name].readline()
        services[name].post("api/v1/reset").ok()  # starting up does block a loop
        loads.append(spawn.command("wrk", "-t1", "-c4", f"-d{seconds}s", url))
    for load in loads:
        print(*(line for line in load.finish(seconds + 30).splitlines() if "requests in" in line))
    found = {name: [f["summary"] for f in findings(each)] for name, each in services.items()}
    assert not any(found.values()), found
    print("ok:", {name: each.status()["samples"] for name, each in services.items()}, "samples")


if __name__ == "__main__":
    run(check_services)
