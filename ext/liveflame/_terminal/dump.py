"""`liveflame dump`: the findings, threads and tasks of one moment."""

from __future__ import annotations

import math
import shlex
import time
from itertools import groupby
from typing import Iterator

from liveflame._stderr import describe
from liveflame._terminal.folder import Choice, Record, most_telling, title_of
from liveflame._terminal.frames import Json, moment, place
from liveflame._terminal.screen import Page, counted, duration
from liveflame._terminal.target import Live, Query, Saved, read_record

_STATES = {
    "running": "running",
    "gil_wait": "waiting for the GIL",
    "lock_wait": "waiting for a lock",
    "io_wait": "waiting for I/O",
    "sleeping": "sleeping",
}
_FINDINGS, _THREAD_GROUPS, _TASK_GROUPS = 5, 15, 8
_INNERMOST, _LONGEST_STACK = 3, 24


def dump(target: Live | Saved, query: Query, columns: int, everything: bool) -> list[str]:
    if isinstance(target, Saved):
        return _Dump(_read(target, query), columns, everything).lines(target.choice)
    try:
        return _Dump(_ask(target, query), columns, everything).lines()
    except (LookupError, TypeError, AttributeError, UnicodeError):
        raise target.client.stranger() from None


def _ask(target: Live, query: Query) -> Json:
    """The parts of a saved profile that a dump shows."""
    ask = target.client.json
    pid = {name: value for name, value in {**target.filters, **query}.items() if name == "pid"}
    native = {name: value for name, value in query.items() if name == "native"}
    return {
        **ask("status", {}),
        "current": {
            "threads": ask("threads", {**pid, **native})["threads"],
            "tasks": ask("tasks", {**pid, "limit": "0"}),
        },
        "findings": ask("findings", pid)["findings"],
        "processes": [
            process
            for process in ask("processes", {})["processes"]
            if not pid or process["pid"] == int(pid["pid"])
        ],
        "to": time.time(),
    }


def _read(target: Saved, query: Query) -> Json:
    if "native" in query:
        raise ValueError("--native needs a running profiler")
    profile = target.whole(query)
    if "current" not in profile:
        raise OSError(f"{target.name} holds no threads or findings: those are saved with mode=all")
    return {"processes": [], "findings": [], **profile}


def _folded(stack: list[Json]) -> Iterator[str]:
    """Innermost first. Beyond the first few frames, a run of library frames is one line."""
    frames = stack[::-1]
    is_python = [bool(frame["file"]) and "native" not in frame for frame in frames]
    kept = (is_python.index(True) if any(is_python) else len(frames)) + _INNERMOST
    yield from map(place, frames[:kept])
    for own, group in groupby(frames[kept:], lambda frame: frame["own"]):
        run = list(group)
        if own or len(run) < 3:
            yield from map(place, run)
        else:
            packages = dict.fromkeys(each["module"].split(".")[0] for each in run if each["module"])
            yield f"... {len(run)} frames{' in ' if packages else ''}{', '.join(packages)}"


def _key(row: Json) -> tuple[object, ...]:
    return tuple((frame["function"], frame["file"], frame["line"]) for frame in row["stack"])


def _gravest_first(findings: list[Json]) -> list[Json]:
    """Those that go on, longest first: a hang makes others wait. Then the rest, newest first."""
    return sorted(findings, key=lambda each: each["start"] if each["ongoing"] else math.inf)


class _Dump:
    def __init__(self, profile: Json, columns: int, everything: bool) -> None:
        self._profile = profile
        self._page = Page(columns)
        self._everything = everything
        self._threads = profile["current"]["threads"]
        self._tasks = profile["current"]["tasks"]
        self._has_workers = len(profile["processes"]) > 1
        self._troubled = {(f["pid"], f["thread"]) for f in profile["findings"] if f["ongoing"]}
        # With the stack, since a thread that runs tasks is not in the operation of one that waits.
        self._ongoing = {
            (finding["pid"], finding["thread"], _key(finding)): finding
            for finding in profile["findings"]
            if finding["ongoing"]
        }

    def lines(self, choice: Choice | None = None) -> list[str]:
        profile = self._profile
        title = f"{profile['command']} (pid {profile['pid']}, Python {profile['python']})"
        self._page.line(title + f", {len(profile['processes']):,} processes" * self._has_workers)
        self._page.paragraph(f"At {moment(profile['to'])}. Stacks are innermost first.", 2)
        if choice:
            self._page.paragraph(choice.origin(), 2)
            self._page.whole(choice.picked.path, 2)
        if profile.get("sampling") is False:
            self._page.paragraph("Sampling is stopped, so nothing new is found.", 2)
        self._findings()
        if choice:
            self._other_runs(choice.unfinished())
        self._silent_processes()
        self._thread_groups()
        self._task_groups()
        return self._page.lines

    def _first(self, rows: list[Json], most: int, noun: str) -> Iterator[Json]:
        shown = rows if self._everything else rows[:most]
        yield from shown
        self._rest(len(rows) - len(shown), noun)

    def _rest(self, count: int, noun: str) -> None:
        if count:
            self._page.paragraph(f"... and {counted(count, f'more {noun}')}: see --all", 2)

    def _stack(self, stack: list[Json]) -> None:
        lines = list(map(place, stack[::-1]) if self._everything else _folded(stack))
        if not self._everything:
            runs = [(line, len(list(same))) for line, same in groupby(lines)]
            lines = [line if count == 1 else f"{line}, {count} times" for line, count in runs]
            if len(lines) > _LONGEST_STACK:
                lines[_LONGEST_STACK - 5 : -4] = [f"... {len(lines) - _LONGEST_STACK + 1} more"]
        for line in lines:
            self._page.line(line, 6)

    def _since(self, start: float) -> str:
        return duration(max(self._profile["to"] - start, 0))

    def _findings(self) -> None:
        findings = _gravest_first(self._profile["findings"])
        self._page.heading("Findings" if findings else "No findings")
        # A flood of one kind or at one place must not hide the others.
        groups: dict[object, Json] = {}
        for finding in findings:
            likeness = (
                finding["kind"],
                finding["ongoing"],
                finding.get("operation"),
                _key(finding),
            )
            group = groups.setdefault(finding["id"] if self._everything else likeness, {**finding})
            group["count"] = group.get("count", 0) + 1
        for finding in self._first(list(groups.values()), _FINDINGS, "finding"):
            ended = self._since(finding["start"] + finding["seconds"])
            going = f"ongoing for {self._since(finding['start'])}"
            facts = [finding["kind"], going if finding["ongoing"] else f"ended {ended} before"]
            facts += [f"pid {finding['pid']}"] * self._has_workers
            if "operation" in finding:
                facts.append(f"operation {finding['operation']} (id {finding['operation_id']})")
            if finding["count"] > 1:
                facts.append(f"and {finding['count'] - 1:,} more like it")
            self._page.paragraph(", ".join(facts), 2)
            self._page.paragraph(finding["summary"], 4)
            for member in finding.get("cycle", ()):
                reason = member["waits_for"].replace("_", " ")
                self._page.line(f"{member['name']} waits for the next ({reason}):", 4)
                self._stack(member["stack"])
            if not finding.get("cycle"):
                self._stack(finding["stack"])

    def _other_runs(self, records: list[Record]) -> None:
        """After a restart, the run that is wanted is one of these."""
        if records:
            self._page.heading("Other runs that recorded no exit")
        shown = records if self._everything else most_telling(records)
        for record in shown:
            self._page.paragraph(title_of(record), 2)
            try:
                findings = _gravest_first(read_record(record).get("findings", []))
                summaries = [finding["summary"] for finding in findings if finding["ongoing"]]
            except OSError as error:
                summaries = [describe(error)]
            for summary in summaries[:2]:
                self._page.paragraph(summary, 4)
            self._page.whole(f"liveflame dump {shlex.quote(record.path)}", 4)
        self._rest(len(records) - len(shown), "run")

    def _silent_processes(self) -> None:
        silent = [process for process in self._profile["processes"] if process["silent"]]
        if silent:
            self._page.heading("Processes that send no samples")
        for each in self._first(silent, _THREAD_GROUPS, "silent one"):
            used = duration(each["cpu"])
            self._page.line(f"{each['command']} (pid {each['pid']}), {used} of CPU", 2)

    def _thread_groups(self) -> None:
        alike: dict[object, list[Json]] = {}
        for thread in self._threads:
            finding = self._ongoing.get((thread["pid"], thread["id"], _key(thread)), {})
            likeness = (
                thread["state"],
                thread["holds_gil"],
                finding.get("operation"),
                _key(thread),
            )
            alike.setdefault(likeness, []).append({**thread, "finding": finding})
        groups = [{**threads[0], "all": threads} for threads in alike.values()]
        groups.sort(
            key=lambda group: (
                not any((each["pid"], each["id"]) in self._troubled for each in group["all"]),
                group["state"] != "running",
                not any(frame["own"] for frame in group["stack"]),
                -len(group["all"]),
            )
        )
        self._page.heading(counted(len(self._threads), "thread"))
        for group in self._first(groups, _THREAD_GROUPS, "group"):
            self._page.paragraph(self._title(group), 2)
            self._stack(group["stack"])

    def _title(self, group: Json) -> str:
        threads = group["all"]
        named = threads if self._everything else threads[:2]
        names = ", ".join(map(self._name, named))
        if len(named) < len(threads):
            names += f" and {len(threads) - len(named):,} more"
        longest = self._since(min(thread["since"] for thread in threads))
        state = _STATES.get(group["state"], "waiting")
        title = f"{names}: {state} for {'up to ' * (len(threads) > 1)}{longest}"
        if group["holds_gil"]:
            title += ", holding the GIL"
        if "operation" in group["finding"]:
            title += f", in operation {group['finding']['operation']}"
        return title

    def _name(self, thread: Json) -> str:
        pid = f"pid {thread['pid']}, " if self._has_workers else ""
        return f"{thread['name']} ({pid}thread {thread['id']})".lstrip()

    def _task_groups(self) -> None:
        if self._tasks["total"] or self._tasks["omitted"]:
            omitted = self._tasks["omitted"]
            unseen = f", and {omitted:,} that there is no room to follow" if omitted else ""
            self._page.heading(counted(self._tasks["total"], "task") + unseen)
        for group in self._first(self._tasks["groups"], _TASK_GROUPS, "group"):
            kind = "greenlet" if group["kind"] == "greenlet" else f"{group['kind']} task"
            pid = f" (pid {group['pid']})" if self._has_workers else ""
            states = ("running", "ready", "suspended")
            counts = ", ".join(
                state if group[state] == group["count"] else f"{group[state]:,} {state}"
                for state in states
                if group[state]
            )
            longest = "up to " * (group["count"] > 1) + self._since(group["since"])
            title = f"{counted(group['count'], kind)}{pid}: {counts} for {longest}"
            self._page.paragraph(title, 2)
            self._stack(group["stack"])
