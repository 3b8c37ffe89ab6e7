"""A profile has the process's size as of its end, not as of the last periodic measure."""

import json

import pytest

pytestmark = pytest.mark.once

SIZE = 50 << 20


@pytest.mark.parametrize(
    ("options", "ending"),
    [([], ""), (["--heap=off"], "import liveflame; liveflame.stop()")],
    ids=["exit", "stop"],
)
def test_the_output_has_memory_that_was_allocated_just_before(spawn, tmp_path, options, ending):
    output = tmp_path / "profile.json"
    program = f"print('ready'); input(); kept = b'x' * {SIZE}\n{ending}"
    child = spawn.profiled(program, options=["--output", str(output), *options])
    child.expect("ready")
    (before,) = child.get("api/v1/memory").ok().json()["processes"]
    child.send()
    assert child.wait() == 0
    (process,) = json.loads(output.read_text())["processes"]
    assert process["memory"]["peak_rss"] >= process["memory"]["rss"] > before["rss"] + SIZE * 0.9
