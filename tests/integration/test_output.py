"""The `output` file, and the `summary`."""

import gzip
import json
import os
import signal

import pytest

from harness import parse_folded, weight_under
from profiles import MODES
from terminal import flat, line_of, section

# Returns once the profile has CPU time under `work`, and wall time under `rest`.
BUSY = """
import liveflame, os, sys, time

def work():
    sum(range(300_000))

def rest():
    time.sleep(0.03)

def be_seen():
    while b"work (" not in liveflame.export("folded"):
        work()
    for _ in range(5):
        rest()
    while b"rest (" not in liveflame.export("folded", mode="wall"):
        rest()
"""


def files_in(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.fixture
def place(tmp_path):
    (tmp_path / "place").mkdir()
    return tmp_path / "place"


@pytest.mark.once
def test_json_holds_every_mode(spawn, place):
    spawn.profiled(BUSY + "be_seen()", options=["--output", "place/p.json", "--mode=gil"]).finish()
    profile = json.loads((place / "p.json").read_text())
    assert profile["modes"] == MODES
    assert {"work", "rest"} <= {frame["function"] for frame in profile["frames"]}
    assert files_in(place) == ["p.json"]


@pytest.mark.once
def test_folded_holds_the_mode_and_cpu_by_default(spawn, place):
    children = [
        spawn.profiled(BUSY + "be_seen()", options=["--output", f"place/{name}.folded", *mode])
        for name, mode in (("cpu", []), ("wall", ["--mode", "wall"]))
    ]
    for child in children:
        child.finish()
    cpu, wall = (parse_folded((place / name).read_text()) for name in files_in(place))
    assert weight_under(cpu, "work") > 0
    assert weight_under(cpu, "rest") < 50_000 < weight_under(wall, "rest")
    assert not [frame for stack in wall for frame in stack if "/_output.py" in frame]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os.chdir('/')", 0),
        ("sys.exit(3)", 3),
        ("1 / 0", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("sys.stderr.close(); liveflame.stop()", 0),
    ],
)
def test_it_is_written_however_the_program_ends(spawn, place, ending, status):
    child = spawn.profiled(f"{BUSY}be_seen(); {ending}", options=["--output", "place/p.folded"])
    assert child.wait() == status
    assert weight_under(parse_folded((place / "p.folded").read_text()), "work") > 0


def test_it_includes_the_programs_own_exit_hooks(spawn, place):
    source = BUSY + "import atexit; atexit.register(be_seen)"
    spawn.profiled(source, options=["--output", "place/p.folded"]).finish()
    assert "work (" in (place / "p.folded").read_text()


def test_each_server_writes_its_own_once_at_close_or_at_exit(spawn, place):
    child = spawn.plain(
        BUSY
        + """
import pathlib
liveflame.serve(port=0, output="place/at-exit.json")
with liveflame.serve(port=0, output=pathlib.Path("place/at-close.folded")) as server:
    be_seen()
    print(os.listdir("place"))
print(os.listdir("place"), "work (" in open("place/at-close.folded").read())
os.remove("place/at-close.folded")
server.close()
"""
    )
    assert child.finish().splitlines() == ["[]", "['at-close.folded'] True"]
    assert files_in(place) == ["at-exit.json"]


@pytest.mark.once
def test_a_link_is_written_through_and_permissions_are_kept(spawn, place):
    (place / "real.json").write_text("old")
    (place / "real.json").chmod(0o640)
    (place / "link.json").symlink_to("real.json")
    spawn.profiled("", options=["--output", "place/link.json"]).finish()
    assert (place / "link.json").is_symlink()
    assert json.loads((place / "real.json").read_text())["format"] == "liveflame.profile"
    assert (place / "real.json").stat().st_mode & 0o777 == 0o640


@pytest.mark.once
def test_a_new_file_is_private(spawn, place):
    spawn.profiled("", options=["--output", "place/p.json"]).finish()
    spawn.cli("report", "place/p.json", "--output", "place/p.html").finish()
    assert [path.stat().st_mode & 0o777 for path in place.iterdir()] == [0o600] * 2


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("p.svg", 2, "--output must end in .json"),
        ("p", 2, "--output must end in .json"),
        ("absent/p.json", 1, "(--output): No such file or directory"),
        ("directory.json", 1, "(--output): Not a plain file"),
        ("pipe.json", 1, "(--output): Not a plain file"),
        ("pipe.json/p.json", 1, "(--output): Not a directory"),
        ("p" * 300 + ".json", 1, "(--output): File name too long"),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.once
def test_a_bad_place_is_refused_before_the_program_starts(spawn, place, name, status, message):
    (place / "directory.json").mkdir()
    os.mkfifo(place / "pipe.json")
    child = spawn.profiled("print('ran')", options=["--output", place / name])
    assert (child.wait(), child.stdout) == (status, "")
    (line,) = child.stderr.splitlines()
    assert message in line
    assert files_in(place) == ["directory.json", "pipe.json"]


@pytest.mark.once
def test_a_write_cut_short_keeps_the_old_file_and_the_exit_status(spawn, place):
    (place / "p.json").write_text("old")
    child = spawn.profiled(
        "import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)); sys.exit(3)",
        options=["--output", "place/p.json"],
    )
    assert child.wait() == 3
    assert child.extra_stderr == (
        f"liveflame: cannot write '{place}/p.json' (--output): File too large\n"
    )
    assert (files_in(place), (place / "p.json").read_text()) == (["p.json"], "old")


@pytest.mark.once
def test_a_failure_at_close_is_raised_once_the_server_is_closed(spawn, place):
    child = spawn.plain("""
        import liveflame, os
        server = liveflame.serve(port=0, output="place/p.json")
        os.rmdir("place")
        try:
            server.close()
        except FileNotFoundError as error:
            print("(output)" in str(error), liveflame.status()["sampling"])
    """)
    assert child.finish() == "True False\n"


def test_a_forked_child_writes_only_what_it_asks_for_itself(spawn, place):
    source = """
        import liveflame, os, sys
        inherited = liveflame.serve(port=0, output="place/inherited.json")
        if os.fork() == 0:
            liveflame.serve(port=0, output="place/child.json")
            inherited.close()
            sys.exit(0 if liveflame.status()["sampling"] else 1)
        print(os.wait()[1], os.listdir("place"))
    """
    child = spawn.profiled(source, options=["--output", "place/run.json"])
    assert child.finish() == "0 ['child.json']\n"
    pids = {name: json.loads((place / name).read_text())["pid"] for name in files_in(place)}
    assert pids["inherited.json"] == pids["run.json"] == child.pid != pids["child.json"]


@pytest.mark.once
def test_the_ending_gives_the_format(spawn, place):
    names = ["p.html", "p.pb.gz", "p.speedscope.json", "p.TXT"]
    opening = f"\nfor name in {names}: liveflame.serve(port=0, output='place/' + name)\n"
    spawn.plain(BUSY + opening + "be_seen()").finish()
    page, pprof, speedscope, text = ((place / name).read_bytes() for name in names)
    assert page.lower().startswith(b"<!doctype html") and b'"function":"rest"' in page
    assert b"work" in gzip.decompress(pprof)
    assert "work" in {frame["name"] for frame in json.loads(speedscope)["shared"]["frames"]}
    assert "work (" in "".join(section(text.decode(), "Your lines by CPU"))


def test_the_summary_comes_once_after_the_programs_words_and_keeps_its_status(spawn):
    source = f"""{BUSY}
be_seen()
if os.fork() == 0:
    sys.exit()
os.wait()
sys.exit("last words")
"""
    child = spawn.profiled(source, options=["--summary"], env={"COLUMNS": 50})
    assert (child.wait(), child.stdout) == (1, "")
    assert child.extra_stderr.startswith(f"last words\n\nprogram1.py (pid {child.pid},")
    assert child.stderr.count("Your lines by CPU") == 1
    assert max(map(len, child.extra_stderr.splitlines())) <= 50


SUITE = """
import json, socket, threading, time
import pytest

def fetch_rates():
    ours, theirs = socket.socketpair()
    threading.Timer(2, theirs.send, [b"x"]).start()
    return ours.recv(1)

@pytest.fixture
def database():
    time.sleep(0.05)

@pytest.mark.parametrize("size", range(10))
def test_encoding(size):
    assert json.loads(json.dumps([size] * 1000))

def test_checkout(database):
    assert fetch_rates()

def test_refund(database):
    pass
"""


@pytest.mark.once
@pytest.mark.slow
def test_the_summary_of_a_pytest_run_names_the_slow_test_and_where_it_waits(spawn):
    (spawn.directory / "test_shop.py").write_text(SUITE)
    words = ["run", "--port=0", "--summary", "-m", "pytest", "-q"]
    child = spawn.cli(*words, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "COLUMNS": 100})
    assert child.wait() == 0 and "12 passed" in child.stdout
    wait = f"fetch_rates (test_shop.py:{line_of(SUITE, 'ours.recv')})"
    first = flat(section(child.stderr, "Where your lines wait")[1])
    assert wait in first and first.endswith("under test_checkout")
    assert "test_checkout (test_shop.py:" in section(child.stderr, "Your entry points")[1]
