"""`liveflame diff`: what got slower or faster between two runs."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from liveflame._terminal.frames import place
from liveflame._terminal.runs import Key, Run, moves
from liveflame._terminal.screen import Page, counted, duration
from liveflame._terminal.significance import Cell, Comparison, Verdict, can_test, ratio

_CHANGED_ROWS, _STEADY_ROWS, _OPERATION_ROWS = 15, 5, 10
_TIMES = {"cpu": "CPU", "wall": "wall", "gil": "GIL", "tasks": "task"}


class _Row(NamedTuple):
    name: str
    before: float  # seconds; within operations, a call
    after: float
    effect: float  # seconds of the second run that the change accounts for
    verdict: Verdict
    unit: str


def _change(factor: float) -> str:
    if factor in (0, math.inf):
        return "new" if factor else "gone"
    return f"x{factor:.1f}" if factor >= 3 else f"{round((factor - 1) * 100):+}%"


def _margin(verdict: Verdict) -> str:
    return f"{math.ceil(verdict.margin * 100)}%" if verdict.margin < 9.99 else "-"


class _Diff:
    def __init__(self, before: Run, after: Run) -> None:
        self.runs = self.before, self.after = before, after
        self.shared = [name for name in after.operations if all(r.calls(name) for r in self.runs)]
        moved = moves(before, after)
        # function -> operation, or None outside those -> seconds in each run
        self.seconds: dict[Key, dict[str | None, list[float]]] = defaultdict(dict)
        self.left_out = 0.0
        for side, run in enumerate(self.runs):
            for (key, operation), seconds in run.seconds.items():
                if self.shared and operation and not all(r.calls(operation) for r in self.runs):
                    self.left_out += seconds
                    continue
                parts = self.seconds[key if side else moved.get(key, key)]
                parts.setdefault(operation if self.shared else None, [0, 0])[side] += seconds
        inside, outside = self._cells(inside=True), self._cells(inside=False)
        tests = sum(map(can_test, [*inside.values(), *outside.values()])) + len(self.shared)
        self.inside = Comparison(list(inside.values()), tests)
        self.outside = Comparison(list(outside.values()), tests)
        self.rows = [self._row(key, cells, inside=True) for key, cells in inside.items()]
        self.rows += [self._row(key, cells, inside=False) for key, cells in outside.items()]

    def _cell(self, operation: str | None, seconds: list[float]) -> Cell:
        work = (
            1 if operation is None else self.after.calls(operation) / self.before.calls(operation)
        )
        rates = self.before.rate, self.after.rate
        return Cell(seconds[0] * rates[0], seconds[1] * rates[1], work * rates[1] / rates[0])

    def _cells(self, *, inside: bool) -> dict[Key, list[Cell]]:
        cells = {
            key: [self._cell(*part) for part in parts.items() if (part[0] is not None) == inside]
            for key, parts in self.seconds.items()
        }
        return {key: found for key, found in cells.items() if found}

    def _cut_calls(self, operations: list[str]) -> float:
        """The variance from a call at the edge of a window, which counts whole or not at all."""
        return sum(1 / sum(map(run.calls, operations)) ** 2 for run in self.runs)

    def _row(self, key: Key, cells: list[Cell], *, inside: bool) -> _Row:
        name = place(self.after.frames.get(key) or self.before.frames[key], "first_line")
        before = sum(cell.before * cell.exposure for cell in cells) / self.after.rate
        after = sum(cell.after for cell in cells) / self.after.rate
        comparison = self.inside if inside else self.outside
        effect = after - before * comparison.factor
        if not inside:
            return _Row(name, before, after, effect, comparison.verdict(cells), "")
        operations = [operation for operation in self.seconds[key] if operation is not None]
        verdict = comparison.verdict(cells, self._cut_calls(operations))
        calls = sum(map(self.after.calls, operations))
        return _Row(name, before / calls, after / calls, effect, verdict, "/call")

    def operation_rows(self) -> list[list[str]]:
        sums: dict[str | None, list[float]] = defaultdict(lambda: [0, 0])
        for parts in self.seconds.values():
            for operation, seconds in parts.items():
                sums[operation] = [a + b for a, b in zip(sums[operation], seconds)]
        rows = []
        for name in sorted(self.shared, key=lambda name: -sums[name][1]):
            cells = [self._cell(name, sums[name])]
            each = [duration(s / run.calls(name)) for s, run in zip(sums[name], self.runs)]
            change, is_real = "-", False
            if can_test(cells):
                change = _change(ratio(cells))
                is_real = self.inside.verdict(cells, self._cut_calls([name])).is_real
            p99 = [duration(run.operations[name]["p99"]) for run in self.runs]
            rows.append([change + ("*" if is_real else " "), *each, *p99, name])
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


def _common(page: Page, comparison: Comparison, what: str, causes: str) -> None:
    if comparison.is_factor_real():
        page.paragraph(
            f"{what} changed by {_change(comparison.factor)} throughout: {causes}. "
            "A function's change is what comes on top of that.",
            2,
        )


def _operations(page: Page, found: _Diff, mode: str) -> None:
    rows = found.operation_rows()
    if rows:
        page.heading(f"Operations: {_TIMES[mode]} time a call (* more than sampling error)")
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
    page = Page(columns)
    changed = sorted((row for row in found.rows if row.verdict.is_real), key=lambda r: -r.effect)
    slower = [row for row in changed if row.verdict.ratio > 1]
    faster = [row for row in reversed(changed) if row.verdict.ratio < 1]
    if changed:
        page.line(f"{counted(len(slower), 'function')} slower, {len(faster):,} faster")
    else:
        page.line("No function changed beyond sampling error")
    for title, run in (("Before", before), ("After", after)):
        calls = sum(map(run.calls, run.operations))
        facts = f"{duration(run.total)} of {_TIMES[mode]} time"
        facts += f", about {counted(round(run.total * run.rate), 'sample')}"
        facts += f", {counted(calls, 'call')}" if calls else ""
        if run.unexplained > run.total / 20:
            facts += f"; a further {duration(run.unexplained)} has no stack"
        page.paragraph(f"{title}: {run.name}, {facts}.", 2)
    causes = "a change in all the code, or in the machine's speed"
    _common(page, found.inside, "Time a call", causes)
    outside = "Time outside operations" if found.shared else "Time"
    _common(page, found.outside, outside, causes + " or the amount of work")

    _table(page, "Slower", slower, _CHANGED_ROWS)
    _table(page, "Faster", faster, _CHANGED_ROWS)
    _operations(page, found, mode)
    steady = [row for row in found.rows if not row.verdict.is_real]
    _table(
        page, "Within sampling error", sorted(steady, key=lambda r: -abs(r.effect)), _STEADY_ROWS
    )
    return page.lines
