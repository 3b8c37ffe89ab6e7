"""A line is one row of `report`, whichever comprehensions and lambdas run on it."""

import json

import pytest

from liveflame._terminal.target import Saved
from terminal import made_up, section

pytestmark = pytest.mark.once


def test_a_line_with_a_generator_and_a_comprehension_is_one_row():
    samples = {"f.<locals>.<genexpr>": 30, "f;f.<locals>.<listcomp>": 20, "f": 10, "other": 40}
    profile = made_up(samples, lines=True)
    for frame in profile["frames"]:
        frame["line"] = 7 if frame["function"] == "other" else 6
    text = Saved("p", json.dumps(profile).encode()).profile({"format": "text", "width": "200"})
    rows = [row.split()[2:] for row in section(text.decode(), "Your lines")[1:]]
    assert rows == [["60%", "f", "(shop.py:6)"], ["40%", "other", "(shop.py:7)"]]
