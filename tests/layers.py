"""Checks that includes run one way: a folder uses only the folders listed before it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

SERVER = "base model store analysis formats profiler recorder cluster api http".split()
SAMPLER = "accounting shared capture native tasks heap calls detectors threads".split()
BELOW_THE_MODULE = ["ext/os", "ext/scoreboard", "ext/python", "ext/operations"]
BELOW_THE_MODULE += [f"ext/sampler/{name}" for name in SAMPLER] + ["ext/sampler"]
LAYERS = [f"server/{name}" for name in SERVER] + ["server", *BELOW_THE_MODULE, "ext"]

# All that the sampler and the readers under it may know of the server.
SHARED = ["server/base", "server/model"]


def layer_of(path):
    return next(str(folder) for folder in path.parents if str(folder) in LAYERS)


def may_include(user, used):
    if user in BELOW_THE_MODULE and used.startswith("server"):
        return used in SHARED
    return LAYERS.index(used) <= LAYERS.index(user)


def upward_includes(root):
    for source in sorted([*root.glob("server/**/*.[ch]"), *root.glob("ext/**/*.[ch]")]):
        user = source.relative_to(root)
        for name in re.findall(r'^#include "(.+)"', source.read_text("utf-8"), re.MULTILINE):
            for used in (user.parent / name, Path("server", name), Path("ext", name)):
                if (root / used).exists() and not may_include(layer_of(user), layer_of(used)):
                    yield f"{user} includes {used}, which is in a layer above it"


TYPES = (
    r"^\} (\w+);",
    r"^typedef (?:enum|struct|union) \{.*\} (\w+);",
    r"^struct (\w+) \{",  # of an opaque type
    r"^typedef \w[\w ]*[ *](\w+)\(",  # of a function
)
CONSTANTS = r"^#define (LF_\w+)", r"(?:^    |^enum \{ |, )(LF_\w+) = "


def repeated_names(root):
    """The types and constants that two files define, so that a name has one meaning."""
    first = {}
    definition = re.compile("|".join(TYPES + CONSTANTS), re.MULTILINE)
    for source in sorted([*root.glob("server/**/*.[ch]"), *root.glob("ext/**/*.[ch]")]):
        for match in definition.finditer(source.read_text("utf-8")):
            name, place = match[match.lastindex], source.relative_to(root)
            if first.setdefault(name, place) != place:
                yield f"{place} defines {name}, as {first[name]} does"


if __name__ == "__main__":
    sys.exit("\n".join([*upward_includes(ROOT), *repeated_names(ROOT)]) or None)
