"""Imports the build of liveflame that suits this interpreter, which may not be ours.

This file is run by its path, in any Python 3.6 or later: it imports nothing that `site` has not.
"""

import _imp
import os
import sys

_PACKAGE = os.path.dirname(os.path.abspath(__file__))


def load() -> None:
    """Import this copy if it was built for this interpreter, or else the environment's own."""
    if "liveflame._native" in sys.modules:
        return
    if "liveflame" not in sys.modules and _suits(_PACKAGE):
        import_ours()
        return
    try:
        package = __import__("liveflame")
    except Exception:  # such as a SyntaxError in an old Python
        package = None
    if not any(map(_suits, getattr(package, "__path__", ()))):
        raise ImportError(_no_build())


def _suits(package: str) -> bool:
    return os.path.exists(os.path.join(package, "_native" + _imp.extension_suffixes()[0]))


def import_ours() -> None:
    # Not through sys.path, which other threads may be using.
    machinery = sys.modules["_frozen_importlib_external"]
    spec = machinery.spec_from_file_location("liveflame", os.path.join(_PACKAGE, "__init__.py"))
    sys.modules["_frozen_importlib"]._load(spec)


def _no_build() -> str:
    python = "Python {}.{}{}".format(*sys.version_info[:2], sys.abiflags.replace("m", ""))
    if sys.implementation.name != "cpython" or not (3, 8) <= sys.version_info[:2] <= (3, 15):
        return f"liveflame needs CPython 3.8 to 3.15, and {sys.executable} is {python}"
    return (
        f"there is no build of liveflame for {python}; "
        f"install liveflame in the environment of {sys.executable or sys.prefix}"
    )
