"""host.py SCENE SIZE TOOL MODE SINK: one workload, with an in-process profiler if TOOL is one."""

from __future__ import annotations

import sys
from functools import partial

import cue
import inside


def main(scene: str, size: str, tool: str, mode: str, sink: str) -> None:
    start = partial(inside.start, tool, mode, sink)
    if scene in ("gunicorn", "bookshop", "light"):
        import services

        if tool == "liveflame":  # it follows forks; the others are started in each worker
            start()
            start = partial(inside.start, "", mode, sink)
        getattr(services, f"run_{scene}")(int(size), start)
        return

    cue.at_end(start())
    if scene == "fastapi":
        import services

        services.run_fastapi()
        cue.end()
    else:
        import scenes

        getattr(scenes, f"run_{scene}")(int(size))


if __name__ == "__main__":
    main(*sys.argv[1:])
