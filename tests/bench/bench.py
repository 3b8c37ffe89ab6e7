"""Runs liveflame beside its peers, and writes the figures into the README here, and the docs."""

from __future__ import annotations

import argparse
import signal
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from cases import CASES
from checks import CHECKS, HEADLINE_CHECKS
from report import PAGES, publish
from results import Results
from rig import Rig, clear_environment, seclude
from schedule import Schedule
from setting import describe
from targets import judge_targets
from tools import TOOLS


def main() -> int:
    options = _read_options()
    # A shell's background job ignores SIGINT, and so would the peers, which it must end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    is_secluded = seclude()
    clear_environment()
    rig = Rig(options.folder.resolve(), options.scale)
    results = Results(rig.folder / "results.json")
    setting = describe(rig, is_secluded)
    if options.is_whole:
        results.begin_whole_run(setting)

    began = time.monotonic()
    tools = [tool for tool in TOOLS if tool.name in options.tools]
    schedule = Schedule(rig, results, tools, began + 60 * options.minutes, options.headline)
    checks = [name for name in CHECKS if name in options.only and "liveflame" in options.tools]
    try:
        schedule.run([case for case in CASES if case.name in options.only], checks, options.rounds)
    except KeyboardInterrupt:
        print(f"\nWhat has been measured is in {results.path}. The page is as it was.")
        return 130
    took = f"{(time.monotonic() - began) / 60:.0f} min, at scale {options.scale:g}"
    took += ", the headline part only" * options.headline
    if options.is_whole:
        results.note("Run", took)
    elif results.is_whole:
        results.note(f"Run again: `{' '.join(sys.argv[2:])}`", f"{setting['liveflame']}, {took}")

    if results.is_whole:
        publish(results, *PAGES)
    for row in judge_targets(results):
        print(f"{row.verdict:8} {row.subject}: {row.figure}")
    for key, reasons in results.failures().items():
        print(f"failed   {key}: {reasons[0]}")
    if results.is_whole:
        print(f"The figures are in {PAGES[0]} and {PAGES[1]}; every run is in {results.path}.")
    else:
        print(f"Every run is in {results.path}. Only a whole run, or its amendment, is published.")
    return 1 if schedule.has_failed else 0


def _read_options() -> argparse.Namespace:
    parts, tools = [*(case.name for case in CASES), *CHECKS], [tool.name for tool in TOOLS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="what `make bench-install` has filled")
    add("--headline", action="store_true", help="one round of own CPU, in under eight minutes")
    add("--minutes", type=float, default=60, help="nothing is begun later than that (60)")
    add("--rounds", type=int, default=5, help="the most that a workload gets (5)")
    add("--scale", type=float, default=1, help="multiplies the length of every run (1)")
    add("--only", nargs="+", metavar="PART", help=f"{', '.join(parts)}; * is a wildcard")
    add("--tools", nargs="+", metavar="TOOL", help=", ".join(tools))
    options = parser.parse_args()
    for name in ("minutes", "rounds", "scale"):
        if not 0 < getattr(options, name) < float("inf"):
            parser.error(f"--{name} must be a number above 0")
    if not (options.folder / "glibc").exists():
        parser.error(f"{options.folder} is not filled: run `make bench-install`")
    options.is_whole = not (options.only or options.tools)
    for name, known in (("only", parts), ("tools", tools)):
        patterns = getattr(options, name) or ["*"]
        for pattern in patterns:
            if not any(fnmatch(each, pattern) for each in known):
                parser.error(f"--{name}: {pattern!r} is none of {', '.join(known)}")
        setattr(options, name, [each for each in known if any(fnmatch(each, p) for p in patterns)])
    if options.headline:
        headline = [*(case.name for case in CASES if case.headline is not None), *HEADLINE_CHECKS]
        options.only = [name for name in options.only if name in headline]
        options.rounds = 1
    return options


if __name__ == "__main__":
    sys.exit(main())
