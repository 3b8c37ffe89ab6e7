"""A command-driven program with an event loop on a thread of its own."""

import asyncio
import threading

import cpu_and_threads

loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, name="loop", daemon=True).start()
kept = []
unstalled = threading.Semaphore(0)


def start(coroutine, name):
    kept.append(loop.create_task(coroutine, name=name))
    return kept[-1]


def on_loop(work):
    """Returns once the tasks that `work` starts, and theirs, have reached their waits."""

    async def settle():
        work()
        for _ in range(5):
            await asyncio.sleep(0)

    asyncio.run_coroutine_threadsafe(settle(), loop).result()


async def park():
    await loop.create_future()


async def fetch_shard():
    await park()


async def fetch_all():
    await asyncio.gather(*(start(fetch_shard(), f"shard-{n}") for n in range(25)))


async def handle():
    await asyncio.gather(start(fetch_all(), "fetcher"), start(park(), cpu_and_threads.HOSTILE))


async def serve():
    await start(handle(), "handler")


def await_tree():
    on_loop(lambda: start(serve(), "server"))


def cancel_all():
    on_loop(lambda: [task.cancel() for task in kept])


def many_tasks():
    """100,000 tasks: half in one group, and half in 2,000."""
    made = {"park": park}
    source = "".join(f"async def job_{n}():\n await park()\n" for n in range(2000))
    exec(compile(source, "/srv/jobs.py", "exec"), made)
    jobs = [park] * 50_000 + [made[f"job_{n}"] for n in range(2000)] * 25
    on_loop(lambda: [start(job(), f"one-of-many-{n}") for n, job in enumerate(jobs)])


def hold_the_loop():
    unstalled.acquire()


async def staller():
    hold_the_loop()


def stall():
    loop.call_soon_threadsafe(start, staller(), "staller")


def unstall():
    unstalled.release()
    on_loop(lambda: None)


if __name__ == "__main__":
    cpu_and_threads.main(globals())
