"""licences.py UNPACKED_WHEEL: adds each bundled library's licence, and says where its source is.

They come from the Debian packages that own the libraries. One that has none is an error.
"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from pathlib import Path

LINKED_IN = ["libiberty.a"]
COMMON = Path("/usr/share/common-licenses")
PREFACE = """\
liveflame is under the MIT licence. This wheel also carries the libraries below, each under its own
terms, which are in the file named after its package. The licences that those files refer to are in
common-licenses. A shared library was changed only in its name, and in the names and search path of
those that it needs, and may be replaced by another build. On the system named here,
`apt-get source SOURCE=VERSION` fetches the source.
"""


def query(*words: str) -> str:
    done = subprocess.run(["dpkg-query", *words], capture_output=True, text=True, check=False)
    return done.stdout if done.returncode == 0 else ""


def package_of(name: str) -> str:
    # auditwheel puts a hash before the first dot.
    original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", name, count=1)
    owners = re.findall(r"^([^ ,]+): /", query("--search", f"*/{original}"), re.MULTILINE)
    if len({owner.partition(":")[0] for owner in owners}) != 1:
        sys.exit(f"the licence of {original} is not known: it must belong to one Debian package")
    return str(owners[0])


def copy_licence(package: str, folder: Path) -> None:
    name = package.partition(":")[0]
    source = Path("/usr/share/doc", name, "copyright")
    if not source.is_file():
        sys.exit(f"{source} is missing: let dpkg install copyright files, and reinstall {name}")
    shutil.copyfile(source, folder / f"{name}.txt")
    text = source.read_text(errors="replace")
    for common in re.findall(r"common-licenses/([\w.+-]*\w)", text):
        if (COMMON / common).is_file():
            shutil.copyfile(COMMON / common, folder / COMMON.name / common)


def system_name() -> str:
    release = Path("/etc/os-release").read_text()
    return str(re.findall(r'^PRETTY_NAME="?([^"\n]*)', release, re.MULTILINE)[0])


def main(wheel: Path) -> None:
    (metadata,) = wheel.glob("*.dist-info")
    folder = metadata / "licenses" / "bundled"
    (folder / COMMON.name).mkdir(parents=True)
    rows = [("FILE", "PACKAGE", "SOURCE=VERSION")]
    for name in sorted(path.name for path in (wheel / "liveflame.libs").iterdir()) + LINKED_IN:
        package = package_of(name)
        copy_licence(package, folder)
        source = query("--show", "--showformat=${source:Package}=${source:Version}", package)
        rows.append((name, package.partition(":")[0], source))
    table = "".join(f"{name:<40} {package:<20} {source}\n" for name, package, source in rows)
    (folder / "README.txt").write_text(f"{PREFACE}\nBuilt on {system_name()}.\n\n{table}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
