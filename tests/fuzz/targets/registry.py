"""An entry for `liveflame ps`, which any user can write: it is left out, or is fit to be called.

Input: fields, one a line, that are added to a true entry. It takes libFuzzer's arguments.
"""

import os
import socket
import sys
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
    os.ftruncate(FILE, os.pwrite(FILE, (ENTRY + data).replace(b"\n", b"\0"), 0))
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
    # Beside the corpus, since libFuzzer's exit leaves no time to remove it.
    FOLDER = os.path.join(os.path.dirname(os.path.abspath(sys.argv[-1])), "registry-entries")
    os.makedirs(FOLDER, exist_ok=True)
    FILE = os.open(os.path.join(FOLDER, "liveflame-dashboard-0"), os.O_WRONLY | os.O_CREAT, 0o600)
    with socket.socket() as held:
        ENTRY = true_entry(held)
        atheris.Setup(sys.argv, fuzz)
        atheris.Fuzz()
