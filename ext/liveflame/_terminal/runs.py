"""A profile as `diff` sees it: seconds by call path and operation."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Callable, Tuple

from liveflame._terminal.frames import Json

Key = Tuple[str, str]  # the module, or for want of one the file's name; and the qualified name
Path = Tuple[Key, ...]  # the user's own functions, outermost first; or else one other

_NO_CODE = ("[unsampled]", "[overflow]")
_INLINE = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>", "<lambda>")
_LOWEST_TICK = 100
_MOST_MISSED = 0.75


def _key(frame: Json) -> Key:
    return frame["module"] or _file_name(frame), frame["function"]


def _file_name(frame: Json) -> str:
    return str(frame["file"].rpartition("/")[2])


class Run:
    """A library's time goes to the user's function that called it, as does a comprehension's."""

    def __init__(self, name: str, profile: Json, mode: str) -> None:
        if mode not in profile["modes"]:
            raise OSError(f"{name} has no {mode} time, only {', '.join(profile['modes'])}")
        self.name = name
        self.profile = profile
        self.operations = {each["name"]: each for each in profile.get("operations", ())}
        self.frames: dict[Key, Json] = {_key(frame): frame for frame in profile["frames"]}
        self.seconds: dict[tuple[Path, str | None], float] = defaultdict(float)
        self.unexplained = 0.0
        self.rate = self._rate(mode)

        paths = self._paths()
        for sample in profile["samples"]:
            path, seconds = paths[sample["stack"]], sample[mode] / 1e6
            labels = profile["labels"][sample["labels"]] if sample.get("labels", -1) >= 0 else {}
            if path[-1][1] in _NO_CODE:
                self.unexplained += seconds
            elif seconds > 0 and path[-1][1] != "[liveflame]":
                self.seconds[path, labels.get("operation")] += seconds
        self.total = sum(self.seconds.values())
        if not self.total:
            raise OSError(f"{name} has no {mode} time to compare")

    def _rate(self, mode: str) -> float:
        """How many samples of equal weight a second is worth."""
        profile = self.profile
        hz = max(float(profile["hz"]), 1)
        # Measured, since a loaded machine or a dear stack can cut the rate to a third.
        weight = float(profile.get("cpu_per_sample") or 0)
        rate = min(hz, 1 / weight if weight else profile.get("tick_hz") or _LOWEST_TICK)
        if mode == "cpu":
            return rate
        # Waits are found by the sampler's looks, and what it missed of those is known only in all.
        due = hz * max(profile["to"] - profile["from"], 1)
        missed = min(float(profile["lost"].get("missed_ticks", 0) / due), _MOST_MISSED)
        # A thread that waits for a CPU stays where it is, however often it is looked at.
        running = [each for each in profile["samples"] if each.get("state") == "running"]
        cpu, wall = (float(sum(each.get(name, 0) for each in running)) for name in ("cpu", "wall"))
        return min(rate * (cpu / wall if 0 < cpu < wall else 1), hz * (1 - missed))

    def _paths(self) -> list[Path]:
        frames = self.profile["frames"]
        # A program that is installed as a package has no code that is known to be its own.
        has_own = any(frame["own"] for frame in frames)
        own: list[Path] = []
        paths: list[Path] = []
        for parent, index in self.profile["stacks"]:
            frame, above = frames[index], own[parent] if parent >= 0 else ()
            key = _key(frame)
            is_python = frame["file"] and "native" not in frame
            is_own = frame["own"] if has_own else is_python
            if is_own and above[-1:] != (key,) and not (above and key[1].endswith(_INLINE)):
                above = (*above, key)
            own.append(above)
            if not frame["file"] and key[1] != "[truncated]":
                paths.append((key,))
            else:
                paths.append(above or ((key,) if is_python or parent < 0 else paths[parent]))
        return paths

    def calls(self, operation: str | None) -> int:
        return int(self.operations.get(operation, {}).get("count", 0))


def moves(before: Run, after: Run) -> dict[Key, Key]:
    """The new key of each function whose module has changed, where only one can be meant."""
    moved: dict[Key, Key] = {}

    def new_module(frame: Json) -> str:
        """Where its neighbours have gone."""
        module = _key(frame)[0]
        return next((new[0] for old, new in moved.items() if old[0] == module), module)

    likenesses: list[Callable[[Json], object]] = [
        lambda frame: (frame["own"], frame["function"], _file_name(frame)),
        lambda frame: frame["function"][:1] != "<" and (frame["own"], frame["function"]),
        lambda frame: frame["own"] and (new_module(frame), frame["function"]),
        lambda frame: frame["own"] and frame["function"] == "<module>",
    ]
    old = {key: frame for key, frame in before.frames.items() if key not in after.frames}
    new = {key: frame for key, frame in after.frames.items() if key not in before.frames}
    for likeness in likenesses:
        counts = Counter(map(likeness, old.values())), Counter(map(likeness, new.values()))
        keys = {likeness(frame): key for key, frame in new.items()}
        for key, frame in list(old.items()):
            alike = likeness(frame)
            if alike and counts[0][alike] == counts[1][alike] == 1:
                moved[key] = keys[alike]
                del old[key], new[keys[alike]]
    return moved
