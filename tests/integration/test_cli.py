"""The command line's own words: help, version, and what it says to a mistake."""

import re
import sys
from pathlib import Path

import pytest

from harness import ROOT
from liveflame._demo.options import DEMO_OPTIONS

pytestmark = pytest.mark.once

# What is released stays for good.
FLAGS = """
    --host --port --unix-socket --token --token-file --tls-cert --tls-key --hz --native
    --heap --integrations --paused
    --capture --profiler-memory --children --service --tag --output --mode --summary
    --record-dir --record-limit --otlp-endpoint --log-findings --blocked-after --slow-after
""".split()
OWN_FLAGS = {"attach": ["--timeout"], "demo": [option.flag for option in DEMO_OPTIONS]}


def test_the_console_script_and_the_module_give_the_version_of_the_build(spawn):
    version = re.search(r"^ *version: '(.+)'", (ROOT / "meson.build").read_text(), re.M).group(1)
    script = Path(sys.executable).with_name("liveflame")
    assert spawn.command(script, "--version").finish() == f"liveflame {version}\n"
    assert spawn.cli("--version").finish() == f"liveflame {version}\n"


@pytest.mark.parametrize(
    "words", ["--help", "-h", "run --help", "run --hz 5 -h", "demo --help", "attach -h"]
)
def test_help_lists_every_option_and_fits_a_terminal(spawn, words):
    text = spawn.cli(*words.split()).finish()
    assert text.startswith("usage: liveflame " + ("run" if words[0] == "-" else words.split()[0]))
    assert re.findall(r"^  (--[a-z-]+)", text, re.M) == FLAGS + OWN_FLAGS.get(words.split()[0], [])
    assert max(map(len, text.splitlines())) <= 80


def test_the_usage_page_has_every_option():
    page = (ROOT / "docs" / "usage.md").read_text()
    cells = " ".join(re.findall(r"^\| (`--[^|]+)", page, re.M))
    assert set(FLAGS) - set(re.findall(r"--[a-z-]+", cells)) == set()


@pytest.mark.parametrize("command", ["ps", "dump", "report", "diff"])
def test_the_terminal_page_has_every_flag_of_its_commands(spawn, command):
    text = spawn.cli(command, "--help").finish()
    assert text.startswith(f"usage: liveflame {command}")
    page = (ROOT / "docs" / "terminal.md").read_text()
    assert [flag for flag in re.findall(r"^  (--[a-z-]+)", text, re.M) if flag not in page] == []


def test_no_arguments_is_a_mistake_that_shows_the_help(spawn):
    child = spawn.cli()
    assert (child.wait(), child.stdout) == (2, "")
    assert child.stderr.startswith("usage: liveflame")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("profile", "unknown command 'profile'; the commands are run, attach, demo, doctor, ps,"),
        ("app.py", "try liveflame run app.py"),
        ("--port 0 run app.py", "a command such as run must come before '--port'"),
        ("run", "run needs a SCRIPT, -m MODULE or -- COMMAND"),
        ("run -m", "run needs a SCRIPT, -m MODULE or -- COMMAND"),
        ("run --port", "--port needs a value"),
        ("run --output --paused app.py", "--output needs a value"),
        ("run --hz -m app", "--hz needs a value"),
        ("run --prot 0 app.py", "unknown option '--prot'"),
        ("run -u app.py", "python -u -m liveflame run"),
        ("run --", "run needs a COMMAND after '--'"),
        ("run --hz 0 -- echo ran", "--hz must be a whole number"),
        ("run --output x.svg -- echo ran", "--output must end in .json"),
        ("run --timeout 5 app.py", "unknown option '--timeout'"),
        ("attach", "attach needs one process id"),
        ("attach gunicorn", "attach needs one process id, not 'gunicorn'"),
        ("attach 99999998 99999999", "attach needs one process id, not '99999998 99999999'"),
        ("attach 99999999 --timeout 0", "--timeout must be a whole number of seconds"),
        ("doctor now", "doctor takes no arguments"),
        ("run absent.py", "cannot open 'absent.py': No such file or directory"),
        ("run gunicorn", "for a module, use -m gunicorn"),
        ("ps now", "unrecognized arguments: now; see liveflame ps --help"),
        ("diff a.json", "required: AFTER"),
        ("dump --width 5 app.py", "--width must be from 40 to 1000, not 5"),
        ("report --from yesterday app.py", "--from must be Unix seconds, or a date"),
        ("report --output x.svg app.py", "--output must end in .json"),
        ("dump ftp://localhost", "a URL must be http://HOST or https://HOST"),
        ("demo app.py", "demo takes options only, not 'app.py'"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(spawn, tmp_path, words, message):
    (tmp_path / "app.py").write_text("print('ran')")
    child = spawn.cli(*words.split())
    assert (child.wait(), child.stdout) == (2, "")
    assert re.fullmatch(f"liveflame: .*{re.escape(message)}.*\n", child.stderr)


@pytest.mark.parametrize("flag", ["-I", "-E", "-S"])
def test_flags_that_would_run_the_program_unprofiled_are_refused(spawn, flag):
    import liveflame

    found_at = Path(liveflame.__file__).parents[1]  # -S would not look there
    script = spawn.script("print('ran')")
    child = spawn.command(
        sys.executable, flag, "-m", "liveflame", "run", script, env={"PYTHONPATH": found_at}
    )
    assert (child.wait(), child.stdout) == (2, "")
    assert f"Python's {flag} keeps the profiler from loading" in child.stderr
