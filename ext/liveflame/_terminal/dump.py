"""`liveflame dump`: the findings, threads and tasks of one moment."""

from __future__ import annotations

import json
import shlex
import time
from collections import Counter
from itertools import groupby
from typing import Iterator

from liveflame._extension import extension
from liveflame._stderr import describe
from liveflame._terminal.folder import Record, most_telling, title_of
from liveflame._terminal.frames import Json, moment, place, stack_in
from liveflame._terminal.screen import Page, counted, duration, size
from liveflame._terminal.target import Live, Query, Saved, read_record

_STATES = {
    "running": "running",
    "gil_wait": "waiting for the GIL",
    "lock_wait": "waiting for a lock",
    "io_wait": "waiting for I/O",
    "sleeping": "sleeping",
}
_FINDINGS, _THREAD_GROUPS, _TASK_GROUPS = 5, 15, 8
_HEAP_STACKS = 3
_OF_MEMORY = ("memory_growth", "worker_died")
_INNERMOST, _LONGEST_STACK = 3, 24


def dump(target: Live | Saved, query: Query, columns: int, everything: bool) -> list[str]:
    if isinstance(target, Saved):
        return _Dump(target, _read(target, query), columns, everything).lines()
    try:
        return _Dump(target, _ask(target, query), columns, everything).lines()
    except (LookupError, TypeError, AttributeError, UnicodeError, OverflowError):
        raise target.client.not_liveflame() from None


def _ask(target: Live, query: Query) -> Json:
    """The parts of a saved profile that a dump shows."""
    ask = target.client.json
    pid = {name: value for name, value in {**target.filters, **query}.items() if name == "pid"}
    native = {name: value for name, value in query.items() if name == "native"}
    parts = {
        **ask("status", {}),
        "current": {
            "threads": ask("threads", {**pid, **native})["threads"],
            "tasks": ask("tasks", {**pid, "limit": "0"}),
        },
        "findings": ask("findings", {})["findings"],
        "processes": ask("processes", {})["processes"],
        "to": time.time(),
    }
    return _of_process(parts, int(pid["pid"])) if pid else parts


def _of_process(parts: Json, pid: int) -> Json:
    """Keeps to that process, but not so that trouble in the others reads as all clear."""
    pids = [process["pid"] for process in parts["processes"]]
    if pids and pid not in pids:
        raise OSError(
            f"it has no process {pid}; those that exist: {', '.join(map(str, pids[:20]))}"
        )
    findings = parts["findings"]
    return {
        **parts,
        "only": pid,
        "findings": [each for each in findings if each["pid"] == pid],
        "elsewhere": sum(each["ongoing"] and each["pid"] != pid for each in findings),
        "processes": [process for process in parts["processes"] if process["pid"] == pid],
    }


def _read(target: Saved, query: Query) -> Json:
    if "native" in query:
        raise ValueError("--native needs a running profiler")
    profile = target.whole(query)
    if "current" not in profile:
        raise OSError(f"{target.name} holds no threads or findings: those are saved with mode=all")
    if "pid" not in query:
        return profile
    whole = target.whole({})
    lists = {name: whole[name] for name in ("processes", "findings")}
    return _of_process({**profile, **lists}, int(query["pid"]))


def _folded(stack: list[Json]) -> Iterator[str]:
    """Innermost first. Beyond the first few frames, a run of library frames is one line."""
    frames = stack[::-1]
    is_python = [bool(frame["file"]) and not {"native", "context"} & {*frame} for frame in frames]
    kept = (is_python.index(True) if any(is_python) else len(frames)) + _INNERMOST
    yield from map(place, frames[:kept])
    for own, group in groupby(
        frames[kept:], lambda frame: frame["own"] or frame.get("context") == "query"
    ):
        run = list(group)
        if own or len(run) < 3:
            yield from map(place, run)
        else:
            packages = dict.fromkeys(each["module"].split(".")[0] for each in run if each["module"])
            yield f"... {len(run)} frames{' in ' if packages else ''}{', '.join(packages)}"


def _key(row: Json) -> tuple[object, ...]:
    return tuple((frame["function"], frame["file"], frame["line"]) for frame in row["stack"])


def _grouped(findings: list[Json], now: float, *, merges: bool = True) -> list[Json]:
    """The gravest first, each with the number of those that it stands for as `alike`."""
    rows = tuple(
        (
            each["kind"],
            int(each.get("group", "0"), 16) or each["id"],
            each["ongoing"],
            each.get("certain", False),
            round(each["start"] * 1e6),
            round(each["seconds"] * 1e6),
        )
        for each in findings
    )
    groups = extension.group_findings(rows, merges, round(now * 1e6))
    return [{**findings[index], "alike": count} for index, count in groups]


class _Dump:
    def __init__(self, target: Live | Saved, profile: Json, columns: int, everything: bool) -> None:
        self._target = target
        self._choice = target.choice if isinstance(target, Saved) else None
        self._was_killed = bool(self._choice and self._choice.was_killed(profile.get("host")))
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
            if finding["ongoing"] and finding["kind"] == "slow_operation"
        }

    def lines(self) -> list[str]:
        profile, choice = self._profile, self._choice
        title = f"{profile['command']} (pid {profile['pid']}, Python {profile['python']})"
        self._page.line(title + f", {len(profile['processes']):,} processes" * self._has_workers)
        self._page.paragraph(f"At {moment(profile['to'])}. Stacks are innermost first.", 2)
        if choice:
            self._page.paragraph(choice.origin(), 2)
            self._page.whole(choice.picked.path, 2)
        if profile.get("sampling") is False:
            self._page.paragraph("Sampling is stopped, so nothing new is found.", 2)
        if "only" in profile:
            self._page.paragraph(f"Filtered: only pid={profile['only']}.", 2)
        if self._was_killed:
            self._kill()
        self._findings()
        self._memory()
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

    def _why_no_data(self) -> str:
        """Why there can be no finding now, or nothing."""
        profile = self._profile
        if profile.get("sampling") is False:
            return "Sampling is stopped: liveflame start turns it on."
        if "only" in profile and profile["processes"]:
            process = profile["processes"][-1]
            if not process["alive"]:
                return f"Process {process['pid']} ended {self._since(process['ended'])} before."
            if process["silent"]:
                return f"Process {process['pid']} sends no samples."
        return ""

    def _findings(self) -> None:
        profile = self._profile
        findings = _grouped(profile["findings"], profile["to"], merges=not self._everything)
        reason = self._why_no_data()
        if findings:
            self._page.heading("Findings")
        elif not self._was_killed:
            self._page.heading("No data for findings" if reason else "No findings")
            self._page.paragraph(reason, 2)
        for finding in self._first(findings, _FINDINGS, "finding"):
            self._finding(finding)
        if profile.get("elsewhere"):
            ongoing = counted(profile["elsewhere"], "ongoing finding")
            self._page.paragraph(f"Other processes have {ongoing}.", 2)

    def _finding(self, finding: Json) -> None:
        ended = self._since(finding["start"] + finding["seconds"])
        going = f"ongoing for {self._since(finding['start'])}"
        facts = [finding["kind"], going if finding["ongoing"] else f"ended {ended} before"]
        facts += [f"pid {finding['pid']}"] * self._has_workers
        if "operation" in finding:
            call = f" (id {finding['operation_id']})" if "operation_id" in finding else ""
            facts.append(f"operation {finding['operation']}{call}")
        if finding["alike"] > 1:
            facts.append(f"and {finding['alike'] - 1:,} more like it")
        self._page.paragraph(", ".join(facts), 2)
        self._page.paragraph(finding["summary"], 4)
        for member in finding.get("cycle", ()):
            reason = member["waits_for"].replace("_", " ")
            lock = f", for {member['lock']}" if member.get("lock") else ""
            taken = f", which that took in {member['taken_at']}" if member.get("taken_at") else ""
            self._page.paragraph(f"{member['name']} waits for the next ({reason}){lock}{taken}:", 4)
            self._stack(member["stack"])
        if not finding.get("cycle"):
            self._stack(finding["stack"])

    def _kill(self) -> None:
        """No process was left to make a finding of it, so the last file has to tell."""
        profile = self._profile
        owner: Json = {each["pid"]: each for each in profile["processes"]}.get(profile["pid"], {})
        text = f"Process {profile['pid']} was killed or crashed: it is gone, and recorded no exit."
        if owner.get("rss"):
            text += f" It last had {size(owner['rss'])} resident"
            limit = owner.get("memory_limit")
            text += f", under a limit of {size(limit)}." if limit else "."
        if owner.get("operation"):
            text += f" It was in operation {owner['operation']}."
        self._page.heading("The process died")
        self._page.paragraph(text, 2)

    def _memory(self) -> None:
        """Of the process that a finding about memory names; or, if it is wanted, of the largest."""
        profile = self._profile
        findings = _grouped(profile["findings"], profile["to"])[:_FINDINGS]
        named = [each["pid"] for each in findings if each["kind"] in _OF_MEMORY]
        known = [each for each in profile["processes"] if each.get("rss")]
        known = [each for each in known if each["pid"] in named[:1]] or known
        if not known or not (named or self._was_killed or self._everything):
            return
        process = max(known, key=lambda each: each["rss"])
        self._page.heading(f"Memory of process {process['pid']}")
        peak = process["peak_rss"] or process["rss"]
        facts = f"{size(process['rss'])} resident, and at its peak {size(peak)}"
        limit = f"; the limit is {size(process['memory_limit'])}" if process["memory_limit"] else ""
        self._page.paragraph(f"{facts}{limit}.", 2)
        memory = process.get("memory") or {"kinds": []}
        for kind in sorted(memory["kinds"], key=lambda each: -each["bytes"]):
            if kind["bytes"] > memory["rss"] / 20:
                self._page.line(f"{size(kind['bytes']):>8}  {kind['title']}", 4)
        for held, stack in self._heaviest_stacks(process["pid"]):
            self._page.paragraph(f"{size(held)} allocated here, and not freed:", 2)
            self._stack(stack)

    def _heaviest_stacks(self, pid: int) -> Iterator[tuple[int, list[Json]]]:
        query = {"format": "json", "mode": "heap", "lines": "true", "pid": str(pid)}
        try:
            heap = json.loads(self._target.profile(query))
        except (OSError, ValueError):  # it was saved without that mode
            return
        held: Counter[int] = Counter()
        for sample in heap["samples"]:
            held[sample["stack"]] += sample.get("heap", 0)
        for index, amount in held.most_common(_HEAP_STACKS):
            if amount >= sum(held.values()) / 20:
                yield amount, stack_in(heap, index)

    def _other_runs(self, records: list[Record]) -> None:
        """After a restart, the run that is wanted is one of these."""
        if records:
            self._page.heading("Other runs that recorded no exit")
        shown = records if self._everything else most_telling(records)
        for record in shown:
            self._page.paragraph(title_of(record), 2)
            try:
                findings = _grouped(read_record(record).get("findings", []), record.written)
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
                (thread.get("blocked_by") or {}).get("id"),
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
            if group.get("blocked_by"):
                self._holder(group["blocked_by"])

    def _holder(self, holder: Json) -> None:
        text = f"{self._name(holder)} holds {holder['lock'] or 'it'}"
        if holder["taken_at"]:
            text += f", and took it in {place(holder['taken_at'])}"
        self._page.paragraph(f"Blocked: {text}. It is in:", 4)
        self._stack(holder["stack"])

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
