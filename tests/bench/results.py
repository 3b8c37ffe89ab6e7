"""The results file. It is saved after every run, and a part that is run again replaces its own."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any


class Results:
    """Each entry is a list of runs, under `CASE/TOOL` or a check's name.

    A run that failed has `failed`, with the reason, in place of its figures.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.setting: dict[str, str] = saved.get("setting", {})
        self._entries: dict[str, list[dict[str, Any]]] = saved.get("entries", {})
        self._renewed: set[str] = set()

    @property
    def is_whole(self) -> bool:
        """Whether it began as a run of everything."""
        return bool(self.setting)

    def begin_whole_run(self, setting: dict[str, str]) -> None:
        self.setting, self._entries = dict(setting), {}

    def note(self, subject: str, text: str) -> None:
        self.setting[subject] = text
        self._save()

    def add(self, key: str, run: dict[str, Any]) -> None:
        if key not in self._renewed:
            self._renewed.add(key)
            self._entries[key] = []
        self._entries[key].append(run)
        self._save()

    def _save(self) -> None:
        draft = self.path.with_suffix(".new")
        draft.write_text(json.dumps({"setting": self.setting, "entries": self._entries}, indent=1))
        draft.replace(self.path)

    def count(self, key: str) -> int:
        return len(self._entries.get(key, []))

    def runs(self, key: str) -> list[dict[str, Any]]:
        """Those that succeeded. Raises `Absent` if there is none."""
        every = self._entries.get(key, [])
        good = [run for run in every if "failed" not in run]
        if not good:
            raise Absent("failed" if every else "not run")
        return good

    def failures(self) -> dict[str, list[str]]:
        every = self._entries.items()
        reasons = {key: [run["failed"] for run in runs if "failed" in run] for key, runs in every}
        return {key: found for key, found in reasons.items() if found}


class Absent(Exception):
    """There is no figure. The message is what to show in its place."""
