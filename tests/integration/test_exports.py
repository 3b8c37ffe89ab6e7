"""Every export holds the same stacks, whatever their names and their depth."""

import json
import unicodedata

import pytest

import exports
from exports import ODD, SHOWN

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def awkward(module_spawn):
    return exports.open_awkward(module_spawn)


def export(child, name, **query):
    return child.get("api/v1/profile", format=name, mode="wall", **query).ok().body


@pytest.fixture(scope="module")
def stacks(awkward):
    return exports.read_json(export(awkward, "json"), "wall")


def test_json_has_the_odd_name_and_both_ends_of_the_deep_stack(stacks):
    assert any(SHOWN in stack for stack in stacks)
    for stack in (stack for stack in stacks if "bottom" in stack):
        assert stack.index("top") < stack.index("[truncated]") < stack.index("bottom")
    assert 900 < max(map(len, stacks)) <= 1024


@pytest.mark.parametrize("name", ["pprof", "speedscope"])
def test_another_tools_format_has_the_same_stacks(awkward, stacks, name):
    assert getattr(exports, f"read_{name}")(export(awkward, name)) == stacks


def test_folded_has_them_without_its_separators(awkward, stacks):
    plain = SHOWN.translate(str.maketrans(";\n\u2028\x1b", ",   "))
    expected = {tuple(plain if f == SHOWN else f for f in stack): w for stack, w in stacks.items()}
    assert exports.read_folded(export(awkward, "folded")) == expected


def test_no_name_gets_out_of_the_pages_profile(awkward, stacks):
    text = exports.profile_in(export(awkward, "html"))
    assert "<" not in text
    assert exports.read_json(text, "wall") == stacks
    assert {"operation": SHOWN, SHOWN: SHOWN} in json.loads(text)["labels"]


@pytest.mark.parametrize("width", [40, 200])
def test_text_is_short_and_has_no_control_character(awkward, width):
    lines = export(awkward, "text", width=width).decode().split("\n")
    assert len(lines) < 100
    assert max(map(len, lines)) <= width
    assert not {unicodedata.category(each) for each in "".join(lines)} & {"Cc", "Zl", "Zp"}
    assert width == 40 or "関" in "".join(lines)


def test_the_odd_file_has_its_lines_weighed(awkward):
    source = awkward.get("api/v1/source", file=SHOWN, mode="wall").ok().json()
    assert (source["file"], source["text"], bool(source["lines"])) == (SHOWN, None, True)


def test_export_gives_every_format_and_takes_every_filter(spawn):
    spawn.plain(f"""
        import gzip, json, os, liveflame

        def work():
            sum(range(300_000))

        liveflame.start()
        with liveflame.operation("job"), liveflame.label(tenant={ODD!a}):
            while b"work (" not in liveflame.export("folded"):
                work()
        liveflame.stop()
        call = json.loads(liveflame.export(mode="all"))["operations"][0]["slowest"][0]["id"]
        filters = dict(pid=os.getpid(), label="tenant:" + {ODD!a}, operation_id=call)
        for name in ["json", "folded", "pprof", "speedscope", "html", "text"]:
            for only in filters.items():
                body = liveflame.export(name, **dict([only]))
                assert b"work" in (gzip.decompress(body) if name == "pprof" else body), (name, only)
        assert liveflame.export("folded", label="tenant:other") == b""
        assert max(map(len, liveflame.export("text", width=40).decode().splitlines())) <= 40
        try:
            liveflame.export(operation_id=call + 1)
        except ValueError as error:
            assert "operation_id" in str(error)
        else:
            raise AssertionError("not refused")
    """).finish()
