"""Builds workloads/callbacks.cpp for this interpreter: optimised, and without frame pointers."""

import os
import subprocess
import sysconfig

from harness import WORKLOADS


def build_callbacks(directory):
    """Returns the variables under which a child can `import callbacks`."""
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
