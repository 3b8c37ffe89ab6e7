"""Native code that the tests build."""

import contextlib
import os
import subprocess
import sysconfig
import tempfile

from harness import ROOT, WORKLOADS


def build_callbacks(directory):
    """Builds workloads/callbacks.cpp for this interpreter: optimised, and without frame pointers.

    Returns the variables under which a child can `import callbacks`.
    """
    flags = ["-shared", "-fPIC", "-O2", "-fomit-frame-pointer", "-pthread", "-Wall", "-Wextra"]
    include = ["-isystem", sysconfig.get_path("include")]
    files = [WORKLOADS / "callbacks.cpp", "-o", directory / "callbacks.so"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, *include, *files], check=True)
    return {"PYTHONPATH": str(directory)}


def build_library(directory, source):
    """Compiles C into a library to preload."""
    library = directory / "preloaded.so"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=source.encode(), check=True)
    return library


@contextlib.contextmanager
def cached_build():
    """pip's options for a build of liveflame whose objects ccache has from `make install`.

    That takes the same flags, and a folder that lies as deep in the source tree.
    """
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="pip-", dir=ROOT / "build") as folder:
        yield [
            f"--config-settings=build-dir={os.path.relpath(folder, ROOT)}",
            f"--config-settings=setup-args=-Dwerror={os.environ.get('WERROR', 'false')}",
        ]
