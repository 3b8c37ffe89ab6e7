"""The bundled wheel in a root without its libraries, and the Dockerfile: `make test-shipping`.

Both take minutes to build, and need root. The image needs buildah, and debootstrap unless BASE
names an image. WHEEL names a wheel that is already built.
"""

import json
import os
import re
import shutil
import signal
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from harness import ROOT, TIMEOUT, parse_folded, wait_until, weight_under
from launching import run
from ways import Door, make_certificate, private_network, subprotocols

pytestmark = pytest.mark.timeout(3600)

TOKEN = "open-sesame"
# All that a manylinux wheel may expect of the system, as far as we or an interpreter use it.
SYSTEM = re.compile(r"ld-linux|lib(c|m|dl|rt|util|pthread|z|expat|python[\d.t]*)\.so")


def require(*programs):
    assert os.geteuid() == 0, "these tests need root"
    missing = [name for name in programs if not shutil.which(name)]
    assert not missing, f"install {' and '.join(missing)}"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    if os.environ.get("WHEEL"):
        return Path(os.environ["WHEEL"]).resolve()
    folder = tmp_path_factory.mktemp("dist")
    script = ROOT / "packaging/wheel.sh"
    run("bash", script, folder / "work", folder, env={**os.environ, "PYTHON": sys.executable})
    (wheel,) = folder.glob("liveflame-*-manylinux_*.whl")
    return wheel


def test_each_bundled_library_has_its_licence_and_source(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (index,) = [name for name in names if name.endswith("/licenses/bundled/README.txt")]
        table = archive.read(index).decode().partition("SOURCE=VERSION\n")[2]
        rows = {row[0]: row[1:] for row in map(str.split, table.splitlines())}
        libraries = {Path(name).name for name in names if re.match(r"liveflame\.libs/.", name)}
        assert rows.keys() == libraries | {"libiberty.a"}
        for needed in ["microhttpd", "websockets", "cjson", "gnutls", "dw", "elf"]:
            assert any(name.startswith(f"lib{needed}-") for name in libraries)
        for package, source in rows.values():
            assert len(archive.read(index.replace("README", package))) > 500
            assert re.fullmatch(r"\S+=\d\S*", source)
        assert index.replace("README.txt", "common-licenses/LGPL-2.1") in names


def make_bare_root(root):
    """This interpreter, its standard library and the C library. Returns the interpreter's path."""
    python, library = os.path.realpath(sys.executable), sysconfig.get_path("stdlib")
    modules = Path(library).glob("lib-dynload/*.so")
    needed = set(re.findall(r"(/\S+) \(0x", run("ldd", python, *modules)))
    for path in {python, *(path for path in needed if SYSTEM.match(Path(path).name))}:
        os.makedirs(f"{root}{os.path.dirname(path)}", exist_ok=True)
        shutil.copy(path, f"{root}{path}")
    unused = shutil.ignore_patterns("*-packages", "test", "__pycache__", "config-*", "sitecustom*")
    shutil.copytree(library, f"{root}{library}", ignore=unused)
    for name in ["proc", "dev/shm"]:
        (root / name).mkdir(parents=True)
    run("cp", "--archive", "/dev/null", "/dev/urandom", root / "dev")
    return python


def test_the_wheel_runs_where_none_of_its_libraries_is(spawn, tmp_path, wheel):
    require("unshare")
    root = tmp_path / "root"
    python = make_bare_root(root)
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", root / "site", wheel)
    make_certificate(root)
    (root / "app.py").write_text("while True: sorted(map(str, range(100_000)))")
    options = f"--port=0 --native --token={TOKEN} --tls-cert=/tls.crt --tls-key=/tls.key".split()
    inside = ["unshare", "--mount-proc", f"--root={root}", python, "-m", "liveflame"]
    env = {"PYTHONPATH": "/site", "LIVEFLAME_RUNTIME_DIR": None}
    child = spawn.command(*inside, "run", *options, "/app.py", env=env)

    door = Door(child.url, root, TOKEN)
    assert Door(child.url, root).get("api/v1/status").status == 401
    wait_until(lambda: re.search(rb"app\.py:1\);.* \((lib)?python", folded(door)))
    with door.stream(subprotocols=subprotocols(TOKEN), additional_headers={}) as stream:
        assert json.loads(stream.recv(TIMEOUT))["status"]["native"]
    assert f"{child.url}#token={TOKEN}" in spawn.command(*inside, "ps", env=env).finish()

    mapped = set(re.findall(r"/\S+\.so[\d.]*$", Path(f"/proc/{child.pid}/maps").read_text(), re.M))
    bundled = {Path(path).name for path in mapped if "/liveflame.libs/" in path}
    assert bundled == set(os.listdir(root / "site/liveflame.libs"))
    assert child.extra_stderr == ""


def folded(door):
    return door.get("api/v1/profile?format=folded").ok().body


def make_base(buildah, folder):
    """Debian's smallest system, which trusts the certificates that this one does."""
    require("debootstrap")
    run("debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", folder)
    for certificate in Path("/usr/local/share/ca-certificates").glob("*.crt"):
        shutil.copy(certificate, folder / "usr/local/share/ca-certificates")
    run("chroot", folder, "update-ca-certificates")
    run("chroot", folder, "apt-get", "clean")
    container = run(*buildah, "from", "scratch").strip()
    run(*buildah, "add", container, folder, "/")
    trust = "PIP_CERT=/etc/ssl/certs/ca-certificates.crt"
    run(
        *buildah, "config", "--env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "--env", trust, container
    )
    run(*buildah, "commit", "--rm", container, "localhost/base")
    return "localhost/base"


def test_the_image_runs_the_demo_as_a_user_with_a_token_and_is_healthy(spawn, tmp_path):
    require("buildah")
    storage = tmp_path / "storage"
    buildah = ["buildah", "--storage-driver=vfs", f"--root={storage}", f"--runroot={storage}/run"]
    try:
        base = os.environ.get("BASE") or make_base(buildah, tmp_path / "base")
        # Only Docker's format has a health check. A chroot needs no container runtime.
        options = ["--format=docker", "--isolation=chroot", f"--build-arg=BASE={base}"]
        run(*buildah, "build", *options, "--tag=localhost/demo", ROOT)
        check_image(spawn, buildah, "localhost/demo")
    finally:
        spawn.close()
        run("rm", "-rf", "--one-file-system", storage, tmp_path / "base")


def check_image(spawn, buildah, image):
    config = json.loads(run(*buildah, "inspect", "--type=image", image))["Docker"]["config"]
    container = run(*buildah, "from", image).strip()
    network = private_network(spawn)

    def start(*words, env=()):
        options = ["--isolation=chroot", *(f"--env={each}" for each in env)]
        return spawn.command(*network, *buildah, "run", *options, container, "--", *words)

    def get(path, token):
        words = ["curl", "-s", "--noproxy", "*", "--oauth2-bearer", token]
        return run(*network, *words, f"http://127.0.0.1:6160/api/v1/{path}")

    kind, *health_check = config["Healthcheck"]["Test"]
    assert kind == "CMD"
    assert start(*health_check).wait() == 1
    for given in [TOKEN, None]:
        env = [f"LIVEFLAME_TOKEN={given}"] if given else []
        demo = start(*config["Entrypoint"], *config["Cmd"], env=env)
        assert demo.url == "http://0.0.0.0:6160/"
        assert "A little shop" in demo.readline()
        assert start(*health_check).wait() == 0
        assert json.loads(get("status", "guess"))["error"]["code"] == "unauthorized"
        listed = start("liveflame", "ps").finish()
        pid, token = re.search(r"(\d+) +shop\.py +\S+#token=(\S+)", listed).groups()
        assert token == given or not given
        assert token not in demo.stderr + demo.stdout
        assert os.stat(f"/proc/{pid}").st_uid == int(config["User"]) > 0

        def weight(token=token):
            return weight_under(parse_folded(get("profile?format=folded", token)), "edit_distance")

        wait_until(weight)
        os.kill(int(pid), signal.SIGTERM)
        assert demo.wait() == 0
