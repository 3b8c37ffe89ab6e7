"""Pack the dashboard into the few files that are served: pack.py FOLDER DEPFILE

A browser takes 0.4 s to fetch the modules one by one from loopback, and many round trips from
further away. `offline.html` holds everything, and is the template of `format=html`.
"""

from __future__ import annotations

import base64
import hashlib
import posixpath
import re
import sys
from pathlib import Path
from typing import Mapping

ROOT = Path(__file__).resolve().parent
SOURCE_SUFFIXES = {".css", ".html", ".js", ".svg"}
MARKER = "LIVEFLAME_PROFILE"
IMPORT = re.compile(r'^import (\{[\w\s,]+\}) from "(\.[^"]+)";$', re.MULTILINE)
EXPORT = re.compile(r"^export (?=(?:async function|function|class|const) (\w+))", re.MULTILINE)
LEFT_OVER = re.compile(r"^(?:import|export)\b.*|.*(?:</script|<!--).*", re.MULTILINE | re.I)
STYLESHEET = re.compile(r' *<link rel="stylesheet" href="([^"]+)" />\n')
ENTRY = '<script type="module" src="main.js"></script>'


def join_modules(files: Mapping[str, str], entry: str) -> str:
    """Return one script, in which each module is a block that follows those that it imports."""
    blocks: dict[str, str] = {}

    def add(name: str, importers: tuple[str, ...]) -> None:
        if name in importers:
            raise ValueError("imports go round in a circle: " + " > ".join((*importers, name)))
        if name in blocks:
            return

        def link(match: re.Match[str]) -> str:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
            add(target, (*importers, name))
            names = re.sub(r"\s+as\s+", ": ", match[1])
            return f'const {names} = $modules["{target}"];'

        source = IMPORT.sub(link, files[name])
        exported = ", ".join(EXPORT.findall(source))
        source = EXPORT.sub("", source)
        if fault := LEFT_OVER.search(source):
            raise ValueError(f"{name} has a line that cannot be packed: {fault[0]}")
        blocks[name] = f'{{ // {name}\n{source}$modules["{name}"] = {{ {exported} }};\n}}\n'

    add(entry, ())
    return "const $modules = {};\n" + "".join(blocks.values())


def source_hash(text: str) -> str:
    """Return what lets one inline script or style through a Content-Security-Policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def offline_page(page: str, script: str, style: str, icon: str) -> str:
    """Return the page, which has no stylesheet yet, with all that it needs inside it."""
    icon = f"data:image/svg+xml;base64,{base64.b64encode(icon.encode()).decode()}"
    style = style.replace("icon.svg", icon)
    policy = (
        f"default-src 'none'; script-src {source_hash(script)}; style-src {source_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}" />\n'
        f"<style>{style}</style>\n"
        f'<script type="module">{script}</script>\n'
        f'<script type="application/json" id="profile">{MARKER}</script>'
    )
    page = page.replace('"icon.svg"', f'"{icon}"').replace(ENTRY, head)
    if page.count(MARKER) != 1:
        raise ValueError(f"index.html must load main.js with {ENTRY}")
    return page


def pack(files: Mapping[str, str]) -> dict[str, str]:
    """Return the text of each served file by its name, given that of each source by its path."""
    sheets = STYLESHEET.findall(files["index.html"])
    page = STYLESHEET.sub("", files["index.html"])
    style = "".join(files[name] for name in sheets).replace("../icon.svg", "icon.svg")
    script = join_modules(files, "main.js")
    link = '<link rel="stylesheet" href="main.css" />'
    return {
        "index.html": page.replace(ENTRY, f"{link}\n    {ENTRY}"),
        "main.css": style,
        "main.js": script,
        "offline.html": offline_page(page, script, style, files["icon.svg"]),
    }


def main() -> None:
    """Write the files, and tell the build which sources they depend on."""
    folder, depfile = sys.argv[1:]
    paths = sorted(path for path in ROOT.rglob("*") if path.suffix in SOURCE_SUFFIXES)
    sources = " ".join(re.sub(r"([ #])", r"\\\1", str(path)).replace("$", "$$") for path in paths)
    Path(depfile).write_text(f"{Path(folder, 'index.html')}: {sources}\n", encoding="utf-8")
    files = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}
    for name, text in pack(files).items():
        Path(folder, name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
