"""A profile as `diff` sees it: seconds by function and operation."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Callable, Tuple

from liveflame._terminal.frames import Json

Key = Tuple[str, str]  # the module, or for want of one the file's name; and the qualified name

_NO_CODE = ("[unsampled]", "[overflow]")
_LOWEST_TICK = 100


def _key(frame: Json) -> Key:
    return frame["module"] or _file_name(frame), frame["function"]


def _file_name(frame: Json) -> str:
    return str(frame["file"].rpartition("/")[2])


class Run:
    """Each sample goes to one function: the innermost of the user's own, else the innermost."""

    def __init__(self, name: str, profile: Json, mode: str) -> None:
        if mode not in profile["modes"]:
            raise OSError(f"{name} has no {mode} time, only {', '.join(profile['modes'])}")
        self.name = name
        self.profile = profile
        self.operations = {each["name"]: each for each in profile.get("operations", ())}
        self.frames: dict[Key, Json] = {_key(frame): frame for frame in profile["frames"]}
        self.seconds: dict[tuple[Key, str | None], float] = defaultdict(float)
        self.unexplained = 0.0

        # The kernel's tick caps the rate of its CPU timers.
        tick = profile.get("tick_hz") or _LOWEST_TICK
        hz = max(profile["hz"], 1)
        self.rate = hz if profile.get("capture") == "perf" else min(hz, tick)

        payers = self._payers()
        for sample in profile["samples"]:
            frame, seconds = payers[sample["stack"]], sample[mode] / 1e6
            labels = profile["labels"][sample["labels"]] if sample.get("labels", -1) >= 0 else {}
            if not frame["file"] and frame["function"] in _NO_CODE:
                self.unexplained += seconds
            elif seconds > 0 and frame["function"] != "[liveflame]":
                self.seconds[_key(frame), labels.get("operation")] += seconds
        self.total = sum(self.seconds.values())
        if not self.total:
            raise OSError(f"{name} has no {mode} time to compare")

    def _payers(self) -> list[Json]:
        payers: list[Json] = []
        for parent, index in self.profile["stacks"]:
            frame = self.profile["frames"][index]
            is_marker = not frame["file"] and frame["function"] != "[truncated]"
            defers = parent >= 0 and (payers[parent]["own"] or "native" in frame)
            payers.append(payers[parent] if defers and not (frame["own"] or is_marker) else frame)
        return payers

    def calls(self, operation: str | None) -> int:
        return int(self.operations.get(operation, {}).get("count", 0))


def moves(before: Run, after: Run) -> dict[Key, Key]:
    """The new key of each function whose module has changed, where only one can be meant."""
    likenesses: list[Callable[[Json], object]] = [
        lambda frame: (frame["own"], frame["function"], _file_name(frame)),
        lambda frame: frame["function"][:1] != "<" and (frame["own"], frame["function"]),
    ]
    old = {key: frame for key, frame in before.frames.items() if key not in after.frames}
    new = {key: frame for key, frame in after.frames.items() if key not in before.frames}
    moved = {}
    for likeness in likenesses:
        counts = Counter(map(likeness, old.values())), Counter(map(likeness, new.values()))
        keys = {likeness(frame): key for key, frame in new.items()}
        for key, frame in list(old.items()):
            alike = likeness(frame)
            if alike and counts[0][alike] == counts[1][alike] == 1:
                moved[key] = keys[alike]
                del old[key], new[keys[alike]]
    return moved
