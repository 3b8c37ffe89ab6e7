"""Redis and PostgreSQL for a test, each on a Unix socket in a folder of its own."""

import contextlib
import glob
import os
import pwd
import shutil
import signal
import socket
import tempfile

from harness import wait_until


def _accepts(path):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(path) == 0


@contextlib.contextmanager
def redis_socket(spawn):
    # A test's own folder can be too long for the path of a socket.
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/redis"
        spawn.command("redis-server", "--port", "0", "--unixsocket", path, "--save", "")
        wait_until(lambda: _accepts(path))
        yield path


def _as_nobody():
    nobody = pwd.getpwnam("nobody")
    os.setgid(nobody.pw_gid)
    os.setuid(nobody.pw_uid)


@contextlib.contextmanager
def postgresql_folder(spawn):
    """The `host` of a server whose user and database are `postgres`. It refuses to run as root."""
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        keywords = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            keywords["preexec_fn"] = _as_nobody
        options = "--no-sync", "--no-locale", "-EUTF8", "--auth=trust", "--username=postgres"
        spawn.command(f"{programs}/initdb", *options, "data", **keywords).finish()
        options = "-D", "data", "-k", folder, "-F", "-c", "listen_addresses="
        server = spawn.command(f"{programs}/postgres", *options, **keywords)
        try:
            wait_until(lambda: "ready to accept connections" in server.stderr)
            yield folder
        finally:
            server.signal(signal.SIGQUIT)
            server.wait()
