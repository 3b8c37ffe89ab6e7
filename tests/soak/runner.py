"""What the long runs have in common."""

import sys
import tempfile
from pathlib import Path

from harness import Spawner


def run(test):
    """Calls `test(spawn, seconds)`, with the seconds from the command line."""
    with tempfile.TemporaryDirectory() as directory:
        spawn = Spawner(Path(directory))
        try:
            test(spawn, int(sys.argv[1]))
        finally:
            spawn.close()
