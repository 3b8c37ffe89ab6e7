"""What `liveflame ps` finds: after a takeover, a change of user, a kill, and among forgeries."""

import os
import re
import sys

import pytest

from families import kill
from harness import wait_until
from liveflame import _registry
from ways import (
    OWNER,
    STRANGER,
    WAYS,
    Door,
    ask_as,
    bearer,
    needs_root,
    options_for,
    public_folder,
)

pytestmark = pytest.mark.once

RELAYED = {"Via": "1.1 relay"}

# The interpreter's own files may be out of that user's reach, so it has run the command once.
PS_AS = """
    import os, sys
    from liveflame._cli import main
    sys.argv[1:], user, screen = ["ps"], int(sys.argv[1]), [os.dup(1), os.dup(2)]
    for number in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), number)
    main()
    for number in (1, 2):
        os.dup2(screen[number - 1], number)
    os.setuid(user)
    sys.exit(main())
"""


@pytest.fixture
def folder(spawn):
    with public_folder() as spawn.registry:
        yield spawn.registry


def ps_as(spawn, user):
    """{pid: link}"""
    child = spawn.plain(PS_AS, user)
    assert child.wait() == 0, child.stderr
    return {int(row.split()[0]): row.split()[-1] for row in child.stdout.splitlines()[1:]}


def listed(spawn):
    return {each.pid: each for each in _registry.read(str(spawn.registry))}


def entries(spawn):
    return sorted(spawn.registry.glob("liveflame-dashboard-*"))


def test_each_server_is_listed_until_it_closes(spawn):
    child = spawn.plain("""
        import liveflame
        first, second = liveflame.serve(port=0), liveflame.serve(port=0, token="a/b&c")
        print(first.url, second.url)
        input()
        first.close()
        print("closed")
        input()
    """)
    first, second = child.readline().split()
    rows = [row.split() for row in spawn.cli("ps").finish().splitlines()[1:]]
    assert {(pid, command) for pid, command, _ in rows} == {(str(child.pid), "program1.py")}
    tokens = dict(link.split("#token=") for _, _, link in rows)
    assert tokens.keys() == {first, second}
    assert tokens[second] == "a%2Fb%26c"
    Door(first, token=tokens[first]).get("api/v1/status", RELAYED).ok()
    assert [entry.stat().st_mode & 0o777 for entry in entries(spawn)] == [0o600, 0o600]
    child.send()
    child.expect("closed")
    assert len(entries(spawn)) == 1
    assert listed(spawn)[child.pid].url == second
    child.send()
    child.finish()
    assert not entries(spawn)


@pytest.mark.parametrize("end", ["kill", "exec"])
def test_a_service_that_could_not_clear_up_is_not_listed(spawn, end):
    child = spawn.profiled("import os; input(); os.execlp('sh', 'sh', '-c', 'echo sh; read x')")
    assert child.url == listed(spawn)[child.pid].url
    if end == "exec":
        child.send()
        child.expect("sh")
    else:
        kill(child.pid)  # a zombie until it is waited for
    assert not listed(spawn)
    child.close()
    after = spawn.profiled("input()")
    assert after.url == listed(spawn)[after.pid].url
    assert len(entries(spawn)) == 1


FAMILY = """
    import os, sys, liveflame
    if not os.fork():
        liveflame.status()
        if sys.argv[1:]:
            os.setuid(int(sys.argv[1]))
        print(os.getpid())
        os.read(os.pipe()[0], 1)
    input()
"""


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("end", ["exit", "kill"])
def test_the_worker_that_takes_over_is_listed_with_the_same_token(spawn, folder, way, end):
    page = spawn.profiled(FAMILY, options=options_for(way, folder))
    worker = int(page.readline())
    (before,) = listed(spawn).values()
    assert (before.pid, before.url) == (page.pid, page.url)
    if end == "exit":
        page.send()
    else:
        kill(page.pid)
    wait_until(lambda: listed(spawn).keys() == {worker})
    assert listed(spawn)[worker] == before._replace(pid=worker)
    door = Door(page.url, folder)
    assert door.get("api/v1/status", RELAYED).status == 401
    assert door.get("api/v1/status", {**RELAYED, **bearer(before.token)}).json()["pid"] == worker


@needs_root
def test_a_worker_of_another_user_takes_over_with_a_key_that_it_cannot_read(spawn, folder):
    page = spawn.profiled(FAMILY, OWNER, options=options_for("tls", folder))
    worker = int(page.readline())
    assert not (folder / "tls.key").stat().st_mode & 0o077
    assert ps_as(spawn, OWNER) == {}
    kill(page.pid)
    wait_until(lambda: worker in listed(spawn))
    assert ps_as(spawn, OWNER) == {worker: listed(spawn)[worker].link}
    assert Door(page.url, folder).status()["pid"] == worker


@needs_root
@pytest.mark.parametrize("may_write", [True, False])
def test_an_operator_gets_in_by_doing_as_the_refusal_says(spawn, folder, may_write):
    folder.chmod(0o1777 if may_write else 0o700)
    program = f"import os; os.setuid({OWNER}); print('ready'); input()"
    child = spawn.profiled(program, options=["--paused"])
    child.expect("ready")
    child.status()  # so that the server has run since
    ((status, refusal),) = ask_as(spawn, STRANGER, child.url)
    assert status == 401
    assert ps_as(spawn, STRANGER) == {}
    user = int(
        re.search(r"`sudo -u '#(\d+)' env LIVEFLAME_RUNTIME_DIR=\w+ liveflame ps`", refusal)[1]
    )
    assert user == (OWNER if may_write else 0)
    url, token = ps_as(spawn, user)[child.pid].split("#token=")
    assert ask_as(spawn, STRANGER, url, headers=bearer(token))[0][0] == 200
    assert [each.user for each in _registry.read(str(folder))] == [OWNER]


@needs_root
def test_an_entry_that_the_kernel_does_not_bear_out_is_ignored(spawn, folder):
    child = spawn.profiled("input()")
    url = child.url.encode()
    (entry,) = entries(spawn)
    true, found = entry.read_bytes(), listed(spawn)

    def plant(name, content, user=0):
        path = folder / f"liveflame-dashboard-{name}"
        path.write_bytes(content)
        os.chown(path, user, user)

    other = true.replace(url, b"http://127.0.0.1:1/")
    plant("stranger", other, STRANGER)
    plant("earlier", re.sub(rb"started=\d+", b"started=1", other))
    plant("socket", re.sub(rb"inode=\d+", b"inode=1", other))
    plant("half", other[:-1])
    plant("named", true.replace(url, b"http://example.test:1/"))
    plant("escape", other.replace(b"token=", b"token=\x1b"))
    plant("junk", b"\xff\0=\0pid\0")
    os.mkfifo(folder / "liveflame-dashboard-pipe")
    (folder / "liveflame-dashboard-folder").mkdir()
    (folder / "linked").write_bytes(other)
    (folder / "liveflame-dashboard-link").symlink_to("linked")
    assert _registry.read(str(folder)) == [found[child.pid]]
    plant("control", other)
    assert len(_registry.read(str(folder))) == 2


def test_by_default_it_needs_no_variable_and_no_folder_of_a_login(spawn):
    if spawn.command("unshare", "--mount", "true").wait():
        pytest.skip("this user may make no mount namespace")
    bare = dict.fromkeys(["LIVEFLAME_RUNTIME_DIR", "HOME", "XDG_RUNTIME_DIR", "TMPDIR"])
    own = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs shm /dev/shm && exec "$@"', "sh"]
    liveflame = [sys.executable, "-m", "liveflame"]
    child = spawn.command(*own, *liveflame, "run", "--port=0", spawn.script("input()"), env=bare)
    refusal = Door(child.url).get("api/v1/status", RELAYED).json()["error"]["message"]
    assert f"`sudo -u '#{os.geteuid()}' liveflame ps`" in refusal
    shown = spawn.command("nsenter", "--mount", f"--target={child.pid}", *liveflame, "ps", env=bare)
    assert f"{child.url}#token=" in shown.finish()
    assert len(os.listdir(f"/proc/{child.pid}/root/dev/shm")) == 1
