"""What gets installed, and installing it as a user does."""

import re
import signal
import sys
from importlib.metadata import files
from pathlib import Path

import pytest

from extension import cached_build
from harness import ROOT, wait_until, weight_under
from launching import run


def check_extension(path):
    dynamic = run("readelf", "--dynamic", path)
    assert "(NEEDED)" in dynamic
    # A search path of ours would also apply to the libraries that the host loads later.
    assert not re.search(r"\((RPATH|RUNPATH)\)", dynamic)
    exported = run("nm", "--dynamic", "--defined-only", "--format=posix", path)
    assert [line.split()[0] for line in exported.splitlines()] == ["PyInit__native"]


def test_the_extension_has_no_search_path_and_exports_one_symbol():
    (extension,) = [file for file in files("liveflame") if file.name.startswith("_native.cpython")]
    check_extension(extension.locate())


def test_every_python_file_is_installed_and_no_other():
    source = ROOT / "ext"
    written = {
        path.relative_to(source)
        for pattern in ("*.py", "*.pyi", "py.typed")
        for path in (source / "liveflame").rglob(pattern)
    }
    installed = {
        Path(file)
        for file in files("liveflame")
        if file.parts[0] == "liveflame" and file.suffix not in (".so", ".pyc")
    }
    assert installed == written


@pytest.mark.slow
@pytest.mark.once
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_the_demo_serves_its_dashboard(spawn, tmp_path, source):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    with cached_build() as options:
        if source == "wheel":
            run(sys.executable, "-m", "pip", "wheel", *options, "--no-deps", "-w", tmp_path, ROOT)
            (wheel,) = tmp_path.glob("liveflame-*.whl")
            run(venv / "bin/pip", "install", "--no-index", wheel)
        else:
            run(venv / "bin/pip", "install", *options, f"git+{ROOT.as_uri()}")
    (extension,) = venv.glob("lib/*/site-packages/liveflame/_native.*.so")
    check_extension(extension)

    demo = spawn.command(venv / "bin/liveflame", "demo", "--port", "0", env={"PYTHONPATH": None})
    page = demo.get("/").ok().body.decode()
    assert "liveflame" in page
    assets = re.findall(r'(?:src|href)="([^":#]+\.(?:js|css))"', page)
    assert assets
    for asset in assets:
        assert demo.get(asset).ok().body
    wait_until(lambda: weight_under(demo.folded(), "edit_distance"))
    with open(f"/proc/{demo.pid}/maps") as maps:
        assert str(extension.resolve()) in maps.read()
    demo.signal(signal.SIGINT)
    demo.finish()
