"""`liveflame diff`: what got slower or faster between two runs."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from liveflame._terminal.frames import place
from liveflame._terminal.runs import Path, Run, moves
from liveflame._terminal.screen import Page, counted, duration
from liveflame._terminal.significance import (
    Counts,
    Judge,
    Verdict,
    add,
    can_test,
    is_in_both,
    ratio,
    total,
)
from liveflame._terminal.suspects import Change, Lineup

_CHANGED_ROWS, _STEADY_ROWS, _OPERATION_ROWS = 15, 5, 10
_COARSE = 0.1
_TIMES = {"cpu": "CPU", "wall": "wall", "gil": "GIL", "tasks": "task"}


class _Row(NamedTuple):
    name: str
    before: float  # seconds; within operations, a call
    after: float
    effect: float  # seconds of the second run that the change accounts for
    verdict: Verdict
    unit: str
    is_nearly_all: bool  # of the time that changed throughout


def _change(factor: float) -> str:
    if factor in (0, math.inf):
        return "new" if factor else "gone"
    return f"x{factor:.1f}" if factor >= 3 else f"{round((factor - 1) * 100):+}%"


def _margin(verdict: Verdict) -> str:
    return f"{math.ceil(verdict.margin * 100)}%" if verdict.margin < 9.99 else "-"


class _Diff:
    """Time in the operations that both runs have is compared a call, and apart from the rest."""

    def __init__(self, before: Run, after: Run) -> None:
        self.runs = self.before, self.after = before, after
        self.shared = [name for name in after.operations if all(r.calls(name) for r in self.runs)]
        self.left_out = 0.0
        self._by_operation: dict[str, Counts] = {name: {} for name in self.shared}
        self._operations_of: dict[Path, set[str]] = defaultdict(set)
        inside: dict[Path, Counts] = defaultdict(dict)
        outside: dict[Path, Counts] = defaultdict(dict)
        moved_since = moves(before, after)
        in_both = {moved_since.get(key, key) for key in before.frames} & after.frames.keys()
        self.has_common = False
        for run, moved in ((before, moved_since), (after, {})):
            for (as_run, operation), seconds in run.seconds.items():
                # A caller that was added or renamed has not made its callees' time new.
                *callers, leaf = (moved.get(key, key) for key in as_run)
                path = (*(key for key in callers if key in in_both), leaf)
                self.has_common |= leaf in in_both
                if operation in self._by_operation:
                    counts = self._counts(run, seconds, operation)
                    add(inside[path], counts)
                    add(self._by_operation[operation], counts)
                    self._operations_of[path].add(operation)
                elif operation and self.shared:
                    self.left_out += seconds
                else:
                    add(outside[path], self._counts(run, seconds, None))
        self.inside, self.outside = Lineup(inside), Lineup(outside)
        tests = self.inside.tests + self.outside.tests + len(self.shared)
        self.judge, self.outside_judge = Judge(tests), Judge(tests)
        fewest_last = sorted(self.shared, key=self._fewest_calls, reverse=True)
        self._calls = {self._exposure(name): self._fewest_calls(name) for name in fewest_last}
        self.rows = [
            self._row(change, inside, is_inside=True)
            for change in self.inside.changes(self.judge, self._cut_calls)
        ]
        self.rows += [
            self._row(change, outside, is_inside=False)
            for change in self.outside.changes(self.outside_judge, lambda _: 0)
        ]

    def _exposure(self, operation: str | None) -> float:
        work = self.after.calls(operation) / self.before.calls(operation) if operation else 1
        return work * self.after.rate / self.before.rate

    def _counts(self, run: Run, seconds: float, operation: str | None) -> Counts:
        samples = seconds * run.rate
        return {self._exposure(operation): (samples, 0) if run is self.before else (0, samples)}

    def _fewest_calls(self, operation: str) -> int:
        return min(run.calls(operation) for run in self.runs)

    def _cut_calls(self, counts: Counts) -> float:
        """The variance from a call at the edge of a window, which counts whole or not at all."""
        whole = total(counts) or 1
        return sum(2 * (sum(n) / whole / self._calls[key]) ** 2 for key, n in counts.items())

    def _name(self, change: Change, samples: dict[Path, Counts]) -> str:
        function = change.suspect.function
        name = place(self.after.frames.get(function) or self.before.frames[function], "first_line")
        if any(path[-1] != function for path in change.paths):
            return f"{name}, with its callees"
        callers: dict[str, float] = defaultdict(float)
        for path in change.paths:
            callers[path[-2][1] if len(path) > 1 else "<module>"] += total(samples[path])
        caller = max(callers, key=callers.__getitem__)
        is_lead = callers[caller] > 0.9 * total(change.counts) and caller != "<module>"
        return f"{name}, under {caller}" if is_lead and change.verdict.is_real else name

    def _row(self, change: Change, samples: dict[Path, Counts], *, is_inside: bool) -> _Row:
        before = sum(n[0] * exposure for exposure, n in change.counts.items()) / self.after.rate
        after = sum(n[1] for n in change.counts.values()) / self.after.rate
        rest = (self.inside if is_inside else self.outside).rest
        effect = after - before * (ratio(rest) if is_in_both(rest) else 1)
        name = self._name(change, samples)
        judge = self.judge if is_inside else self.outside_judge
        is_most = not change.verdict.is_real and total(change.counts) > 0.9 * total(rest)
        is_all = is_most and is_in_both(rest) and judge.has_changed(rest)
        if not is_inside:
            name += ", outside operations" * bool(self.shared)
            return _Row(name, before, after, effect, change.verdict, "", is_all)
        operations = set().union(*(self._operations_of[path] for path in change.paths))
        calls = sum(map(self.after.calls, operations))
        return _Row(name, before / calls, after / calls, effect, change.verdict, "/call", is_all)

    def operation_rows(self) -> list[list[str]]:
        rows = []
        for name, counts in sorted(self._by_operation.items(), key=lambda each: -total(each[1])):
            samples = counts.get(self._exposure(name), (0, 0))
            each = [duration(n / run.rate / run.calls(name)) for n, run in zip(samples, self.runs)]
            verdict = self.judge.verdict(counts, self.inside.rest, self._cut_calls(counts))
            change = _change(ratio(counts)) if can_test(counts) else "-"
            p99 = [duration(run.operations[name]["p99"]) for run in self.runs]
            rows.append([change + ("*" if verdict.is_real else " "), *each, *p99, name])
        return sorted(rows, key=lambda row: "*" not in row[0])


def _table(page: Page, heading: str, rows: list[_Row], most: int) -> None:
    if rows:
        page.heading(heading)
        table = [["change", "error", "before", "after", "function"]]
        for row in rows[:most]:
            times = [duration(seconds) + row.unit for seconds in (row.before, row.after)]
            table.append([_change(row.verdict.ratio), _margin(row.verdict), *times, row.name])
        page.table(table)
        if len(rows) > most:
            page.line(f"... and {len(rows) - most:,} more", 2)


def _common(page: Page, judge: Judge, rest: Counts, what: str, causes: str) -> None:
    if is_in_both(rest) and judge.has_changed(rest):
        page.paragraph(
            f"{what} changed by {_change(ratio(rest))} throughout: {causes}. "
            "A function's change is what comes on top of that.",
            2,
        )


def _operations(page: Page, found: _Diff, mode: str) -> None:
    rows = found.operation_rows()
    if rows:
        page.heading(f"Operations: {_TIMES[mode]} time a call (* stands out)")
        titles = ["change ", "before", "after", "p99 before", "after", "operation"]
        page.table([titles, *rows[:_OPERATION_ROWS]])
        if len(rows) > _OPERATION_ROWS:
            page.line(f"... and {len(rows) - _OPERATION_ROWS:,} more", 2)
    if found.left_out:
        names = sorted({*found.before.operations, *found.after.operations} - {*found.shared})
        listed = ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
        time = duration(found.left_out)
        page.paragraph(f"Left out: {time} in operations with calls in one run only ({listed}).", 2)


def diff(before: Run, after: Run, mode: str, columns: int) -> list[str]:
    found = _Diff(before, after)
    if not found.has_common:
        raise OSError(f"{before.name} and {after.name} have too little code in common to compare")
    page = Page(columns)
    changed = sorted((row for row in found.rows if row.verdict.is_real), key=lambda r: -r.effect)
    slower = [row for row in changed if row.verdict.ratio > 1]
    faster = [row for row in reversed(changed) if row.verdict.ratio < 1]
    if changed:
        page.line(f"{counted(len(slower), 'function')} slower, {len(faster):,} faster")
    else:
        page.paragraph("No function changed beyond sampling error", 0)
    for title, run in (("Before", before), ("After", after)):
        calls = sum(map(run.calls, run.operations))
        facts = f"{duration(run.total)} of {_TIMES[mode]} time"
        facts += f", worth {counted(round(run.total * run.rate), 'sample')}"
        facts += f", {counted(calls, 'call')}" if calls else ""
        if run.unexplained > run.total / 20:
            facts += f"; a further {duration(run.unexplained)} has no stack"
        page.paragraph(f"{title}: {run.name}, {facts}.", 2)
    causes = "a change in all the code, or in the machine's speed"
    _common(page, found.judge, found.inside.rest, "Time a call", causes)
    outside = "Time outside operations" if found.shared else "Time"
    _common(
        page, found.outside_judge, found.outside.rest, outside, causes + " or the amount of work"
    )

    for row in found.rows:
        if row.is_nearly_all:
            page.paragraph(
                f"Nearly all of it is in {row.name}, which went from {duration(row.before)} to "
                f"{duration(row.after)}{row.unit}: little other code tells the machine's speed.",
                2,
            )

    _table(page, "Slower", slower, _CHANGED_ROWS)
    _table(page, "Faster", faster, _CHANGED_ROWS)
    _operations(page, found, mode)
    steady = [row for row in found.rows if not row.verdict.is_real]
    steady = [row for row in steady if row.verdict.margin < math.inf] or steady
    _table(
        page, "Within sampling error", sorted(steady, key=lambda r: -abs(r.effect)), _STEADY_ROWS
    )
    margins = [row.verdict.margin for row in steady if row.verdict.margin < math.inf]
    if not changed and margins and min(margins) > _COARSE:
        page.heading("Few samples")
        page.paragraph(
            f"These runs hide any change under {min(margins):.0%}. Four times the samples halve "
            "that: run longer, or with --hz 1000 --capture perf.",
            2,
        )
    return page.lines
