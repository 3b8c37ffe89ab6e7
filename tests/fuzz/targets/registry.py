"""An entry for `liveflame ps`, which any user can write: it is left out, or is fit to be called.

Input: fields, one a line, that are added to a true entry. It takes libFuzzer's arguments.
"""

import os
import socket
import sys
import tempfile
from urllib.parse import urlsplit

import atheris

with atheris.instrument_imports(include=["liveflame"]):
    from liveflame import _family, _registry


def true_entry(held):
    pid, _, started = _family.identity(os.getpid()).partition(":")
    return (
        f"pid={pid}\nstarted={started}\ndescriptor={held.fileno()}\n"
        f"inode={os.fstat(held.fileno()).st_ino}\ncommand=app.py\nurl=http://127.0.0.1:1/\ntoken=t\n"
    ).encode()


@atheris.instrument_func
def fuzz(data):
    with open(os.path.join(FOLDER, "liveflame-dashboard-0"), "wb") as file:
        file.write((ENTRY + data).replace(b"\n", b"\0"))
    found = _registry.read(FOLDER)
    assert found or data
    for dashboard in found:
        assert dashboard.pid == os.getpid()
        if dashboard.path:
            assert os.path.isabs(dashboard.path)
        else:
            url = urlsplit(dashboard.link)
            assert (url.path, url.query, url.username) == ("/", "", None)
            assert url.port
            assert dashboard.link.isascii()
            assert dashboard.link.isprintable()


if __name__ == "__main__":
    with socket.socket() as held, tempfile.TemporaryDirectory() as FOLDER:
        ENTRY = true_entry(held)
        atheris.Setup(sys.argv, fuzz)
        atheris.Fuzz()
