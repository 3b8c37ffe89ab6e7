"""Write the dashboard as one file, the template of `format=html`: offline.py OUTPUT FILE..."""

from __future__ import annotations

import base64
import hashlib
import json
import posixpath
import re
import sys
from pathlib import Path
from typing import Mapping

ROOT = Path(__file__).resolve().parent
MARKER = "LIVEFLAME_PROFILE"
# A module at a data: URL has no folder to be relative to, so each gets a name in an import map.
IMPORT = re.compile(r'^((?:import .*|\}) from ")(\.[^"]+)(";)$', re.MULTILINE)
STYLESHEET = re.compile(r' *<link rel="stylesheet" href="([^"]+)" />\n')
ENTRY = '<script type="module" src="main.js"></script>'


def data_url(kind: str, text: str) -> str:
    """Return a URL that holds the text."""
    return f"data:{kind};base64,{base64.b64encode(text.encode()).decode()}"


def module_url(name: str, source: str) -> str:
    """Return a module as a URL, with its imports by their names in the map."""

    def rename(match: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
        return match[1] + target + match[3]

    return data_url("text/javascript", IMPORT.sub(rename, source) + f"//# sourceURL={name}")


def source_hash(text: str) -> str:
    """Return what lets one inline script or style through a Content-Security-Policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def offline_page(files: Mapping[str, str]) -> str:
    """Return the page, given the text of each of the dashboard's files by its path."""
    page = files["index.html"]
    icon = data_url("image/svg+xml", files["icon.svg"])
    style = "".join(files[name] for name in STYLESHEET.findall(page)).replace("../icon.svg", icon)
    urls = {name: module_url(name, text) for name, text in files.items() if name.endswith(".js")}
    import_map = json.dumps({"imports": urls})
    entry = 'import "main.js";'
    policy = (
        f"default-src 'none'; script-src data: {source_hash(import_map)} {source_hash(entry)}; "
        f"style-src {source_hash(style)}; img-src data:; base-uri 'none'; form-action 'none'"
    )
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}" />\n'
        f"<style>{style}</style>\n"
        f'<script type="importmap">{import_map}</script>\n'
        f'<script type="module">{entry}</script>\n'
        f'<script type="application/json" id="profile">{MARKER}</script>'
    )
    page = STYLESHEET.sub("", page).replace('"icon.svg"', f'"{icon}"').replace(ENTRY, head)
    if page.count(MARKER) != 1:
        raise ValueError(f"index.html must load main.js with {ENTRY}")
    return page


def main() -> None:
    """Write the page."""
    output, *names = sys.argv[1:]
    paths = [Path(name).resolve() for name in names]
    files = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}
    Path(output).write_text(offline_page(files), encoding="utf-8")


if __name__ == "__main__":
    main()
