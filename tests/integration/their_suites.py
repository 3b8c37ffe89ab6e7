"""Flask's, Starlette's and Django REST framework's own tests end the same under liveflame.

Not part of `make test`: it downloads their source releases, and takes minutes.
    python -m pytest tests/integration/their_suites.py
"""

import importlib.metadata
import subprocess
import sys
import tarfile
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.timeout(1800)

# What each suite needs beyond our own test dependencies.
SUITES = {
    "flask": ["python-dotenv", "pytest<9"],
    "starlette": ["trio", "python-multipart", "pyyaml", "httpx2"],
    "djangorestframework": ["pytest-django", "pytz", "dj-database-url"],
}


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, words)], check=True)


def unpack_release(name, folder):
    release = f"{name}=={importlib.metadata.version(name)}"
    pip("download", "--no-deps", f"--no-binary={name}", "--dest", folder, release)
    (archive,) = folder.glob("*.tar.gz")
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return archive.with_name(archive.name[: -len(".tar.gz")])


def outcomes(spawn, source, before, env):
    results = source / "results.xml"
    plugins = "-p", "no:schemathesis", "-p", "no:hypothesispytest", "-p", "no:cacheprovider"
    options = *plugins, "-q", "--continue-on-collection-errors", f"--junitxml={results}"
    run = spawn.command(*before, sys.executable, "-m", "pytest", *options, cwd=source, env=env)
    run.wait(1500)
    print(*run.stdout.splitlines()[-1:], run.stderr[-2000:])
    return {
        (case.get("classname"), case.get("name")): sorted(each.tag for each in case)
        for case in ElementTree.parse(results).iter("testcase")
    }


@pytest.mark.parametrize("name", SUITES)
def test_the_suite_ends_the_same(spawn, tmp_path, name):
    source = unpack_release(name, tmp_path)
    pip("install", "--no-deps", "--target", tmp_path / "extras", *SUITES[name])
    env = {"PYTHONPATH": tmp_path / "extras"}
    alone = outcomes(spawn, source, (), env)
    assert sum(not tags for tags in alone.values()) > 300
    run = sys.executable, "-m", "liveflame", "run", "--port=0", "--"
    assert outcomes(spawn, source, run, env) == alone
