"""report.py RESULTS: rewrites the page between its markers, and the chart beside it."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from chart import draw
from results import Results
from tables import make_tables

from harness import ROOT

PAGE = ROOT / "docs/performance.md"


def fill(page: str, tables: dict[str, str]) -> str:
    for name, table in tables.items():
        place = re.search(rf"<!-- bench:{name} -->\n(.*?)<!-- /bench -->", page, re.DOTALL)
        if not place:
            raise ValueError(f"the page has no marker bench:{name}")
        page = f"{page[: place.start(1)]}\n{table}\n\n{page[place.end(1) :]}"
    return page


def publish(results: Results, page: Path) -> None:
    tables = make_tables(results)
    page.write_text(fill(page.read_text(), tables))
    page.with_suffix(".svg").write_text(draw(results))


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit("usage: report.py RESULTS, where RESULTS is the file that `make bench` has saved")
    publish(Results(Path(sys.argv[1])), PAGE)
