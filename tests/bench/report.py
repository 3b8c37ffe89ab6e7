"""report.py RESULTS: rewrites the pages between their markers, and the chart."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from chart import draw
from results import Results
from tables import make_tables

from harness import ROOT

PAGES = (ROOT / "docs/performance.md", ROOT / "tests/bench/README.md")


def fill(page: str, tables: dict[str, str]) -> str:
    """Every marked place is written anew, so no figure outlasts its run."""
    return re.sub(
        r"(<!-- bench:([\w-]+) -->\n).*?(<!-- /bench -->)",
        lambda place: f"{place[1]}\n{tables[place[2]]}\n\n{place[3]}",
        page,
        flags=re.DOTALL,
    )


def publish(results: Results, *pages: Path) -> None:
    """The chart goes beside the first page."""
    tables = make_tables(results)
    for page in pages:
        page.write_text(fill(page.read_text(), tables))
    pages[0].with_suffix(".svg").write_text(draw(results))


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit("usage: report.py RESULTS, where RESULTS is the file that `make bench` has saved")
    publish(Results(Path(sys.argv[1])), *PAGES)
