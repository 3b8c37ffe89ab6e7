"""Files that the first release saved open with the same numbers.

first_release/ has a JSON profile, an offline page and a record folder of a small asyncio program,
with their paths made neutral. self_weights.json is what that release's `report` read from each.
"""

import gzip
import json
import resource
from collections import Counter
from pathlib import Path

import pytest

from harness import function_of, parse_folded
from liveflame._terminal.target import Saved, resolve
from terminal import output

pytestmark = pytest.mark.once

FOLDER = Path(__file__).with_name("first_release")
SELF_WEIGHTS = json.loads((FOLDER / "self_weights.json").read_text())


def content_of(name):
    if name == "records":
        return max((FOLDER / name).iterdir()).read_bytes()
    if name == "profile.json":
        return (FOLDER / name).read_bytes()
    page = gzip.decompress((FOLDER / name).read_bytes()).decode()
    start = page.index('{"format":"liveflame.profile"')
    return page[start : json.JSONDecoder().raw_decode(page, start)[1]].encode()


def opened(name):
    is_page = name == "page.html.gz"
    return Saved(name, content_of(name)) if is_page else resolve(str(FOLDER / name), {}, str)


@pytest.mark.parametrize("name", SELF_WEIGHTS)
def test_each_mode_and_filter_has_the_same_weights(name):
    for flags, expected in SELF_WEIGHTS[name].items():
        pairs = (flag[2:].partition("=") for flag in flags.split())
        query = {"format": "folded", **{key: value or "true" for key, _, value in pairs}}
        weights = Counter()
        for stack, weight in parse_folded(opened(name).profile(query).decode()).items():
            weights[function_of(stack[-1])] += weight
        assert expected and weights == expected, flags


def without_new_fields(new, old):
    if isinstance(old, dict):
        return {field: without_new_fields(new[field], old[field]) for field in old}
    if isinstance(old, list) and len(new) == len(old):
        return list(map(without_new_fields, new, old))
    return new


@pytest.mark.parametrize("name", SELF_WEIGHTS)
def test_nothing_is_lost_when_it_is_saved_again(name):
    old, new = json.loads(content_of(name)), opened(name).whole({})
    assert [mode["name"] for mode in new["mode_table"]] == old["modes"]
    # The rows of these are numbered anew; the test above has their weights.
    for table in ("threads", "frames", "stacks", "samples", "labels"):
        assert len(new[table]) == len(old.pop(table))
    assert without_new_fields(new, old) == old


def test_the_commands_read_them_within_little_address_space(spawn):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))

    profile, records = str(FOLDER / "profile.json"), str(FOLDER / "records")
    assert "price (shop.py:6)" in output(spawn, "report", profile, preexec_fn=limit)
    assert "loop_blocked" in output(spawn, "dump", records, preexec_fn=limit)
    assert "Operations: CPU time a call" in output(
        spawn, "diff", profile, profile, preexec_fn=limit
    )
