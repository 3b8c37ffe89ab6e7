"""Starting and stopping, again and again and from several threads, leaves nothing behind."""

import os

import pytest

from harness import wait_until

PROGRAM = """
    import json, os, socket, sys, threading
    import liveflame

    def start_and_stop():
        liveflame.start(hz=1000)
        liveflame.stop()

    def serve_and_close():
        with liveflame.serve(port=0) as server:
            port = int(server.url.rstrip("/").rsplit(":", 1)[1])
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(b"GET /healthz HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n")
                assert client.recv(100).startswith(b"HTTP/1.1 200")
        return port

    def repeat(action, times):
        def run():
            for _ in range(times // 4):
                action()

        threads = [threading.Thread(target=run) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def resources():
        with open("/proc/self/statm") as statm, open("/proc/self/timers") as timers:
            return {{
                "descriptors": len(os.listdir("/proc/self/fd")),
                "timers": timers.read().count("ID:"),
                "megabytes": int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20,
            }}

    for times in (int(sys.argv[1]) // 5, int(sys.argv[1])):
        repeat({}, times)
        input("done\\n")
        print(json.dumps(resources()))
    for _ in range(20):
        liveflame.serve(port=serve_and_close()).close()
"""


@pytest.mark.parametrize("action", ["start_and_stop", "serve_and_close"])
@pytest.mark.parametrize("times", [200, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.heavy
def test_many_times(spawn, action, times):
    child = spawn.plain(PROGRAM.format(action), times)

    def resources():
        child.expect("done", timeout=100)
        wait_until(lambda: len(os.listdir(f"/proc/{child.pid}/task")) == 1)
        child.send()
        return child.read_json()

    before, after = resources(), resources()
    assert after.pop("megabytes") <= before.pop("megabytes") + 3
    assert after == before
    assert after["timers"] == 0
    child.finish()


@pytest.mark.once
def test_a_stopped_profiler_with_no_client_never_wakes(spawn):
    child = spawn.profiled("""
        import glob, os, time, liveflame

        def of_our_threads(field):
            return [
                line.split()[1]
                for path in glob.glob("/proc/self/task/*/status")
                if f"/{os.getpid()}/" not in path
                for line in open(path)
                if field in line
            ]

        def switches():
            return sum(map(int, of_our_threads("ctxt_switches")))

        liveflame.stop()
        last = None
        while set(of_our_threads("State:")) != {"S"} or last != switches():
            last = switches()
            time.sleep(0.05)
        time.sleep(1.5)  # what is tested is that nothing happens
        print(last > 0, switches() - last)
    """)
    assert child.finish() == "True 0\n"
