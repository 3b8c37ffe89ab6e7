"""The order of the runs, within a limit of time. No failure of one run ends the others."""

from __future__ import annotations

import random
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Callable

from cases import Case
from checks import CHECKS
from results import Results
from rig import Rig
from tools import Tool
from trial import Figures, run_trial

# These mostly wait, so they run beside the first rounds of the cases that leave a core free.
_WAITING_CHECKS = ("shares", "stopped")
_LIGHT_CASES, _LIGHT_ROUNDS = ("bursts-cpu", "bursts-wall"), 2
_COSTLY_FAILURE = 15  # seconds; a run that has failed so slowly is not tried again


class Schedule:
    def __init__(
        self,
        rig: Rig,
        results: Results,
        tools: list[Tool],
        deadline: float,
        is_headline: bool = False,
    ) -> None:
        self.has_failed = False  # liveflame has; a peer's failure is only a row
        self._is_headline = is_headline
        self._rig = rig
        self._results = results
        self._tools = tools
        self._deadline = deadline
        self._rounds: Counter[Case] = Counter()
        self._round_took: dict[Case, float] = {}
        self._given_up: set[str] = set()

    def run(self, cases: list[Case], checks: list[str], rounds: int) -> None:
        """Each case gets a round before any gets its next, so a lack of time costs repeats."""
        for name in checks:
            if name not in _WAITING_CHECKS and self._has_time():
                self._record(name, _attempt(partial(CHECKS[name], self._rig)))
        waiting = [name for name in checks if name in _WAITING_CHECKS and self._has_time()]
        if waiting:
            with ThreadPoolExecutor() as side:
                jobs = [side.submit(_attempt, partial(CHECKS[name], self._rig)) for name in waiting]
                light = [case for case in cases if case.name in _LIGHT_CASES]
                self._run_rounds(light, min(rounds, _LIGHT_ROUNDS))
                for name, job in zip(waiting, jobs):
                    self._record(name, job.result())
        self._run_rounds(cases, rounds)

    def _run_rounds(self, cases: list[Case], rounds: int) -> None:
        for number in range(rounds):
            for case in cases:
                if self._rounds[case] == number and self._has_time(self._round_took.get(case, 0)):
                    began = time.monotonic()
                    self._run_round(case)
                    self._rounds[case] += 1
                    self._round_took[case] = time.monotonic() - began

    def _run_round(self, case: Case) -> None:
        """Every tool once, in a new order, so that the machine's drift falls on all alike."""
        able = [tool for tool in self._tools if case.mode not in tool.cannot]
        able = [tool for tool in able if tool.profiles or case.has_baseline]
        if self._is_headline or not case.has_peers:
            able = [tool for tool in able if tool.name in ("liveflame", *(case.headline or ()))]
        for tool in random.sample(able, len(able)):
            key = f"{case.name}/{tool.name}"
            if key not in self._given_up and self._has_time():
                self._record(key, _attempt(partial(run_trial, self._rig, case, tool)))

    def _has_time(self, seconds: float = 0) -> bool:
        return time.monotonic() + seconds < self._deadline

    def _record(self, key: str, run: Figures) -> None:
        self._results.add(key, run)
        outcome = ""
        if "failed" in run:
            outcome = f"FAILED: {run['failed']}"
            self.has_failed |= "/" not in key or "/liveflame" in key
            if run["took"] > _COSTLY_FAILURE * max(self._rig.scale, 1):
                self._given_up.add(key)
        print(f"{key:38} {run['took']:5.1f} s  {outcome}", flush=True)


def _attempt(measure: Callable[[], Figures]) -> Figures:
    began = time.monotonic()
    try:
        figures = measure()
    except Exception as error:
        lines = [line for line in str(error).splitlines() if line and not line.startswith("---")]
        reason = " ... ".join(dict.fromkeys(lines[:1] + lines[-1:]))
        if not isinstance(error, (AssertionError, TimeoutError)):
            reason = f"{type(error).__name__}: {reason}"
        figures = {"failed": reason[:300], "detail": traceback.format_exc()}
    return {**figures, "took": time.monotonic() - began}
