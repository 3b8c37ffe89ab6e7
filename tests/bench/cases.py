"""The workloads that every tool is run on."""

from __future__ import annotations

from typing import NamedTuple


class Case(NamedTuple):
    name: str
    title: str
    scene: str  # for host.py
    size: int
    mode: str  # for tools.py
    seconds: float  # of one measured run, at scale 1
    settle: float = 0  # seconds for a tool's one-off work, such as getting to know each thread

    @property
    def is_service(self) -> bool:
        return self.scene in ("fastapi", "gunicorn")

    @property
    def has_baseline(self) -> bool:
        return self.scene not in ("chains", "bursts")


# Time that is left over goes to further rounds of the first ones.
CASES = (
    Case("pool-1", "1 thread", "pool", 1, "cheapest", 2, 0.3),
    Case("pool-201", "201 threads", "pool", 201, "cheapest", 1.5, 1),
    Case("pool-2001", "2,001 threads", "pool", 2001, "cheapest", 1.5, 3),
    Case("tasks-10k", "10,000 tasks", "tasks", 10_000, "tasks", 4, 1),
    Case("chains-4", "4 calls deep", "chains", 4, "cpu", 1),
    Case("fastapi", "FastAPI", "fastapi", 1, "cheapest", 1),
    Case("gunicorn", "gunicorn", "gunicorn", 2, "cheapest", 1),
    Case("tasks-100k", "100,000 tasks", "tasks", 100_000, "tasks", 2, 1),
    Case("chains-40", "40 calls deep", "chains", 40, "cpu", 0.7),
    Case("bursts-cpu", "CPU, 1 thread", "bursts", 1, "cpu", 2.8),
    Case("bursts-wall", "Wall, 1 thread", "bursts", 1, "wall", 2),
    Case("bursts-10-cpu", "CPU, 10 threads", "bursts", 10, "cpu", 1),
    Case("bursts-10-wall", "Wall, 10 threads", "bursts", 10, "wall", 0.7),
)
