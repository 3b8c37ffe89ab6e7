"""The workloads, and the tools that each is run under."""

from __future__ import annotations

from typing import NamedTuple

# For the headline part: the peers that come nearest to being the cheapest there.
_ON_SERVICES = ("pyroscope-stack", "ddtrace", "py-spy-nonblocking")
_ON_DJANGO = ("pyroscope-stack", "ddtrace")
_ON_POOLS = ("pyroscope-stack", "austin")
_SERVICES = ("fastapi", "gunicorn", "bookshop", "light")


class Case(NamedTuple):
    name: str
    title: str
    scene: str  # for host.py
    size: int
    mode: str  # for tools.py
    seconds: float  # of one measured run, at scale 1
    settle: float = 0  # seconds for liveflame to get to know the threads and their code
    headline: tuple[str, ...] | None = None  # if it is in that part: the peers that run there
    has_peers: bool = True

    @property
    def is_service(self) -> bool:
        return self.scene in _SERVICES

    @property
    def workers(self) -> int:
        return self.size if self.scene in ("gunicorn", "light") else 1

    @property
    def has_baseline(self) -> bool:
        return self.scene not in ("chains", "bursts")


# Time that is left over goes to further rounds of the first ones.
CASES = (
    Case("pool-1", "1 thread", "pool", 1, "cheapest", 10, 1, _ON_POOLS),
    Case("deep", "150 frames deep", "deep", 150, "cheapest", 10, 1, (), has_peers=False),
    Case("idle", "Idle", "idle", 1, "wall", 10, 15, (), has_peers=False),
    Case("light", "4 workers, 10 requests a second", "light", 4, "cheapest", 10, 30, (), False),
    Case("waking", "5,000 waking threads", "waking", 5000, "wall", 10, 4, (), has_peers=False),
    Case("fastapi", "FastAPI", "fastapi", 1, "cheapest", 10, 8, _ON_SERVICES),
    Case("gunicorn", "gunicorn", "gunicorn", 2, "cheapest", 10, 8, _ON_SERVICES),
    Case("bookshop-1", "Django", "bookshop", 1, "cheapest", 10, 8, _ON_DJANGO),
    Case("bookshop-8", "Django, 8 threads", "bookshop", 8, "cheapest", 10, 8, _ON_DJANGO),
    Case("pool-201", "201 threads", "pool", 201, "cheapest", 10, 1, _ON_POOLS),
    Case("pool-2001", "2,001 threads", "pool", 2001, "cheapest", 10, 3),
    Case("tasks-10k", "10,000 tasks", "tasks", 10_000, "tasks", 10, 1),
    Case("chains-4", "4 calls deep", "chains", 4, "cpu", 3),
    Case("tasks-100k", "100,000 tasks", "tasks", 100_000, "tasks", 10, 1),
    Case("chains-40", "40 calls deep", "chains", 40, "cpu", 3),
    Case("bursts-cpu", "CPU, 1 thread", "bursts", 1, "cpu", 5),
    Case("bursts-wall", "Wall, 1 thread", "bursts", 1, "wall", 5),
    Case("bursts-10-cpu", "CPU, 10 threads", "bursts", 10, "cpu", 3),
    Case("bursts-10-wall", "Wall, 10 threads", "bursts", 10, "wall", 3),
)
