"""A sample has the line that ran, or none; and the name of the code that ran."""

import collections
import sys

import pytest

from profiles import Profile, check_generated_functions, record, with_burn

FAST = ["--hz", "1000"]


def leaf_lines(profile, functions):
    """CPU seconds by line, of the samples that end in one of these functions."""
    seconds = collections.Counter()
    for sample in profile.samples:
        if sample.functions[-1] in functions:
            seconds[sample.frames[-1]["line"] or 0] += sample.cpu / 1e6
    return seconds


# 3.10 to 3.12 give no line to the jumps back in these loops.
LOOPS = """\
import time

def nested(items):
    for x in items:  # runs
        if x:  # runs
            if x < 0:  # runs
                pass

def guarded(items):
    for x in items:  # runs
        try:  # runs
            if x < 0:  # runs
                x = 1
        except ValueError:
            pass

def long(items):
    for x in items:  # runs
        if x:  # runs
            if x < 0:  # runs
                x = [PADDING]

items = [1] * 100000
for function in (nested, guarded, long):
    end = time.thread_time() + 0.25
    while time.thread_time() < end:
        function(items)
""".replace("PADDING", "x, " * 300)


def test_a_jump_without_a_line_gets_the_line_that_it_leads_to(spawn):
    _, profile = record(spawn, LOOPS, options=FAST)
    seconds = leaf_lines(profile, {"nested", "guarded", "long"})
    running = {n for n, text in enumerate(LOOPS.splitlines(), 1) if text.endswith("# runs")}
    assert seconds[0] == 0
    assert sum(seconds[line] for line in running) > 0.6
    # Before 3.10 the compiler itself gives such a jump the last line of the loop's body.
    assert sys.version_info < (3, 10) or sum(seconds[n] for n in set(seconds) - running) < 0.01


ARITHMETIC = """\
import time

def loop(n):
    x, y = 1.5, 2.5
    for _ in range(n):
        x = x * 1.0000001 + 0.5
        y = y * 1.0000001 + x * 0.0 + y * 0.0 + x * 0.0 + y * 0.0 + x * 0.0 + y * 0.0 + x * 0.0

end = time.thread_time() + 0.8
while time.thread_time() < end:
    loop(100_000)
"""


def test_compiled_code_gives_its_true_line_or_none(spawn):
    # As on a build whose JIT is on by default, the environment does not tell.
    program = f"""
        import os, liveflame
        del os.environ["PYTHON_JIT"]
        liveflame.start(hz=1000)
        exec({ARITHMETIC!r})
        print(liveflame.export("json", mode="all").decode().replace("\\n", ""))
    """
    profile = Profile(spawn.plain(program, env={"PYTHON_JIT": "1"}).read_json())
    seconds = leaf_lines(profile, {"loop"})
    assert sum(seconds.values()) > 0.7
    assert seconds[5] + seconds[6] <= max(seconds[7], 0.05), seconds


def test_code_that_was_known_lends_no_one_its_name(spawn):
    # Each function runs until the sampler has taken in a sample of it, and so knows its address.
    program = with_burn("""
        import gc, liveflame

        def even(function):
            function()

        def odd(function):
            function()

        addresses = set()
        for n in range(100, 130):
            scope = {"burn": burn}
            padding = "\\n" * (n % 7)
            exec(compile(f"def f{n}():\\n{padding}    burn(0.012)", f"m{n}", "exec"), scope)
            function = scope.pop(f"f{n}")
            addresses.add(id(function.__code__))
            for _ in range(2):
                (odd if n % 2 else even)(function)
                liveflame.export("folded")
            del function, scope
            gc.collect()
        print(len(addresses))
    """)
    stdout, profile = record(spawn, program, options=FAST)
    assert int(stdout) < 20, "the addresses did not repeat"
    assert len(check_generated_functions(profile)) > 20


@pytest.mark.once
def test_names_stay_right_when_the_known_code_outgrows_its_memory(spawn):
    program = with_burn("""
        import liveflame

        kept = []
        for n in range(100, 160):
            scope = {"burn": burn}
            large = "x = 1\\n        " * 6000  # a line table of over 30 KiB
            source = f"def f{n}():\\n    burn(0.012)\\n    if not burn:\\n        {large}"
            exec(compile(source, f"m{n}", "exec"), scope)
            caller = f"def g{n}():\\n    f{n}()"
            exec(compile(caller, f"m{n}", "exec"), scope)
            kept.append(scope[f"g{n}"])
            for function in (kept[-1], kept[0]):
                function()
            liveflame.status()
    """)
    _, profile = record(spawn, program, options=[*FAST, "--profiler-memory", "8MiB"])
    stacks = {sample.functions for sample in profile.samples if sample.functions[-1] == "burn"}
    assert len(stacks) > 40
    assert all(caller[1:] == function[1:] for _, caller, function, _ in stacks)
