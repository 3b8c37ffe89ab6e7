"""Draws each tool's own CPU as an SVG. It has a card of its own, so any page's colour suits it."""

from __future__ import annotations

import math

from cases import CASES, Case
from figures import brief, is_blind, own_cpu
from results import Absent, Results
from tools import TOOLS, Liveflame, Tool

_PANELS = ("pool-1", "fastapi", "gunicorn", "bookshop-1")
_NAMES, _PANEL, _AXIS, _ROW, _TOP = 150, 190, 150, 24, 72  # pixels
_LEAST, _MOST = 0.01, 10  # percent, at the ends of an axis
_STYLE = """
svg { --card: #fff; --ink: #1f2328; --faint: #59636e; --rule: #d1d9e0;
  --peer: #6e7f95; --ours: #d1490b }
@media (prefers-color-scheme: dark) {
  svg { --card: #151b23; --ink: #f0f6fc; --faint: #9198a1; --rule: #3d444d;
    --peer: #8fa3bd; --ours: #ff8a4c }
}
rect { fill: var(--card); stroke: var(--rule) }
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
line { stroke: var(--rule) }
.title { font-weight: 600 }
.faint { font-size: 12px; fill: var(--faint) }
.value { font-size: 12px; paint-order: stroke; stroke: var(--card); stroke-width: 4px }
.peer { fill: var(--peer); stroke: var(--peer) }
.ours { fill: var(--ours); stroke: var(--ours) }
text.ours { font-weight: 600; stroke: none }
"""


def draw(results: Results) -> str:
    tools = [tool for tool in TOOLS if tool.profiles and results.count(f"pool-1/{tool.name}")]
    width, bottom = _NAMES + _PANEL * len(_PANELS), _TOP + _ROW * len(tools) - _ROW // 2
    title = "The profiler's own CPU at 100 Hz, in percent of one core"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 30}" role="img">',
        f"<title>{title}</title>\n<style>{_STYLE}</style>",
        f'<rect x="0.5" y="0.5" width="{width - 1}" height="{bottom + 29}" rx="6"/>',
        _text(14, 24, title, "title"),
        _text(
            width - 14, 24, "Less is better. Logarithmic scale. * It saw nothing.", "faint", "end"
        ),
    ]
    for row, tool in enumerate(tools):
        style = "ours" if isinstance(tool, Liveflame) else ""
        parts.append(_text(14, _TOP + _ROW * row + 4, tool.name, style))
    for column, case in enumerate(case for case in CASES if case.name in _PANELS):
        left = _NAMES + _PANEL * column + 10
        parts.append(_text(left, 52, case.title, "title"))
        for tick in (0.01, 0.1, 1, 10):
            x = left + _offset(tick)
            parts.append(f'<line x1="{x}" x2="{x}" y1="{_TOP - _ROW // 2}" y2="{bottom}"/>')
            parts.append(_text(x, bottom + 17, f"{tick}", "faint", "middle"))
        parts += [_mark(results, case, tool, left, _TOP + _ROW * n) for n, tool in enumerate(tools)]
    return "\n".join([*parts, "</svg>\n"])


def _mark(results: Results, case: Case, tool: Tool, left: int, y: int) -> str:
    """A dot for the median, on a line from the lowest round to the highest."""
    try:
        figure = own_cpu(results, case, tool)
    except Absent as reason:
        return _text(left + 6, y + 4, str(reason), "faint")
    middle, low, high = (left + _offset(each) for each in figure)
    style = "ours" if isinstance(tool, Liveflame) else "peer"
    remark = "*" * is_blind(results, case, tool)
    return (
        _text(high + 9, y + 4, brief(figure.middle) + remark, "value")
        + f'<line class="{style}" x1="{low}" x2="{high}" y1="{y}" y2="{y}" stroke-width="2"/>'
        + f'<circle class="{style}" cx="{middle}" cy="{y}" r="4"/>'
    )


def _offset(percent: float) -> int:
    within = min(max(percent, _LEAST), _MOST)
    return round(_AXIS * math.log(within / _LEAST) / math.log(_MOST / _LEAST))


def _text(x: int, y: int, words: str, style: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" class="{style}" text-anchor="{anchor}">{words}</text>'
