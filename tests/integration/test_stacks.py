"""Only stacks that existed, with the right names and lines."""

import platform
import runpy

import pytest

from harness import WORKLOADS, parse_folded, wait_until
from loops import HAS_GIL
from profiles import (
    Profile,
    check_generated_functions,
    functions_of,
    record,
    thread_named,
    with_burn,
)

FAST = ["--hz", "1000"]
MARKERS = ("[gc]", "[truncated]")


def sample_until(child, enough):
    """The profile, once `enough` holds for it."""

    def profile_if_enough():
        profile = Profile.of(child)
        return enough(profile) and profile

    return wait_until(profile_if_enough, timeout=90, interval=0.25)


def stack_when_reading(child, name="MainThread"):
    """The thread's stack, once it waits for its next line of input."""

    def row_if_reading():
        row = thread_named(child, name)
        return row and row["state"] == "io_wait" and row

    return wait_until(row_if_reading)["stack"]


# The kernel's tick allows a few hundred samples a second, and a frame is half linked for a few
# instructions. A second timer that sends the profiler's own signal gives thousands. It is slower on
# other processors, which `make test-arm` emulates: the handler must end before the next signal.
HAMMER_NS = 47_000 if platform.machine() == "x86_64" else 97_000
HAMMER = f"""
    import ctypes, re, runpy, signal, struct, sys, threading

    with open("/proc/self/timers") as timers:
        tokens = re.findall(r"signal: \\d+/(\\w+)", timers.read())
    token = max(int(token, 16) for token in tokens)  # the sampler's own alarm has none
    to_thread = 4
    event = struct.pack("Piii44x", token, signal.SIGURG, to_thread, threading.get_native_id())
    library, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
    assert library.timer_create(1, event, ctypes.byref(timer)) == 0
    schedule = struct.pack("4l", 0, {HAMMER_NS}, 0, {HAMMER_NS})
    assert library.timer_settime(timer, 0, schedule, None) == 0
    runpy.run_path(sys.argv[1])["drive"](1000)
"""
SAMPLES = pytest.mark.parametrize(
    "samples", [20_000, pytest.param(100_000, marks=pytest.mark.slow)]
)


def stacks_below_drive(child, workload):
    stacks = set()
    for sample in Profile.of(child).samples:
        names = tuple(name for name in sample.functions if name not in MARKERS)
        inside = [f["file"].endswith(workload) for f in sample.frames if f["function"] != "[gc]"]
        if any(inside) and "run_path" not in names:
            assert names[:2] == ("<module>", "drive")
            stacks.add(names[2:])
    return stacks


def hammer(spawn, workload, samples, real):
    """Every `real` stack shows in the end, and no other does in at least that many samples."""
    child = spawn.profiled(HAMMER, WORKLOADS / workload, options=FAST)
    wait_until(lambda: child.status()["samples"] > samples, timeout=100, interval=0.25)
    wait_until(lambda: stacks_below_drive(child, workload) >= real, interval=0.25)
    status = child.post("api/v1/stop").ok().json()
    assert status["lost"]["unreadable"] < status["samples"] * 0.05
    assert stacks_below_drive(child, workload) == real


CHAINS = [tuple(f"{letter}{n}" for n in (1, 2, 3, 4)) for letter in "ab"]
PREFIXES = {chain[:depth] for chain in CHAINS for depth in range(5)}


@SAMPLES
def test_two_chains_never_mix(spawn, samples):
    hammer(spawn, "chains.py", samples, PREFIXES)


def test_two_chains_read_from_outside_keep_their_caller_and_never_mix(spawn):
    program = """
        import runpy, signal, sys

        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
        runpy.run_path(sys.argv[1])["drive"](1000)
    """
    child = spawn.profiled(program, WORKLOADS / "chains.py", options=FAST)
    wait_until(lambda: child.status()["samples"] > 3000, timeout=100, interval=0.25)
    status = child.post("api/v1/stop").ok().json()
    assert status["lost"]["unreadable"] < status["samples"] * 0.05
    assert {()} <= stacks_below_drive(child, "chains.py") <= PREFIXES


@SAMPLES
def test_generators_and_callbacks_keep_their_callers(spawn, samples):
    callers = runpy.run_path(str(WORKLOADS / "switches.py"))["CALLERS"]

    def path_to(name):
        return () if name == "drive" else (*path_to(callers[name]), name)

    hammer(spawn, "switches.py", samples, {(), *map(path_to, callers)})


@SAMPLES
def test_code_that_is_made_again_gives_no_false_stack(spawn, samples):
    child = spawn.profiled(HAMMER, WORKLOADS / "remade.py", options=FAST)

    def chains_in(profile):
        stacks = [[name for name in each if name not in MARKERS] for each in profile.below("drive")]
        return [stack for stack in stacks if any(name.startswith("link") for name in stack)]

    wait_until(lambda: child.status()["samples"] > samples, timeout=100, interval=0.25)
    # The samples come at the same rate on a slow machine, but the code is made again less often.
    for caller, *links in chains_in(
        sample_until(child, lambda so_far: len(chains_in(so_far)) > 30)
    ):
        number = int(links[0].split("_")[1])
        assert caller == ("odd" if number % 2 else "even")
        assert links == [f"link{depth}_{number}" for depth in (1, 2, 3)][: len(links)]


def test_freed_code_lends_no_one_its_name(spawn):
    # Every name has the same length, so every object takes the place of the one before it.
    program = with_burn("""
        import gc

        addresses = set()

        def even(function):
            function()

        def odd(function):
            function()

        for n in range(1000, 1600):
            scope = {"burn": burn}
            padding = "\\n" * (n % 7)
            exec(compile(f"def f{n}():\\n{padding}    burn(0.002)", f"m{n}", "exec"), scope)
            function = scope.pop(f"f{n}")
            addresses.add(id(function.__code__))
            (odd if n % 2 else even)(function)
            del function, scope
            if n % 5 == 0:
                gc.collect()  # a free-threaded build frees code only here
        print(len(addresses))
    """)
    stdout, profile = record(spawn, program, options=FAST)
    assert int(stdout) < 300, "the addresses did not repeat"
    assert len(check_generated_functions(profile)) > 80


STOPS = """
    import json, sys

    def stop(*_):
        frame, stack = sys._getframe(1), []
        while frame:
            code = frame.f_code
            name = getattr(code, "co_qualname", code.co_name)
            stack.insert(0, {"function": name, "file": code.co_filename, "line": frame.f_lineno})
            frame = frame.f_back
        print(json.dumps(stack))
        sys.stdin.readline()
        return 1
"""


def test_lines_are_cpythons_own(spawn):
    child = spawn.profiled(
        STOPS
        + """
    class Guard:
        def __enter__(self):
            stop()

        def __exit__(self, *_):
            stop()

    def numbers():
        yield stop()
        yield (
            stop()
        )

    def shapes():
        stop(
            stop(),
            [stop()
             for _ in range(2)],
        )
        for _ in numbers():
            while stop() != 1:
                pass
        try:
            try:
                raise KeyError
            except KeyError:
                stop()
                return (stop() +

                        stop())
        finally:
            with Guard():
                (lambda: stop())()

    def decorated(function):
        return function

    @decorated
    def last():
        stop()

    shapes()
    last()
    body = "".join(
        "    x = (1,\\n" + "\\n" * (n % 300) + "  x)\\n" + ("    stop()\\n" if n % 997 == 0 else "")
        for n in range(5000)
    )
    exec(compile("def huge(x):\\n" + body + "    stop()\\nhuge(0)", "huge.py", "exec"))
    print("null")
    """
    )
    stops = 0
    for expected in iter(child.read_json, None):
        # The line has been printed, so the next wait for input is the one after it.
        stack = stack_when_reading(child)[:-1]
        assert [{key: frame[key] for key in expected[0]} for frame in stack] == expected
        stops += 1
        child.send()
    assert stops == 22
    child.finish()


def test_running_code_is_split_by_line(spawn):
    program = with_burn("""
        def work():
            burn(0.6)  # heavy
            burn(0.2)  # light

        work()
    """)
    _, profile = record(spawn, program)
    lines = program.split("\n")
    by_comment = {"heavy": 0, "light": 0}
    for sample in profile.samples:
        if sample.functions[1:] == ("work", "burn"):
            by_comment[lines[sample.frames[1]["line"] - 1].split("# ")[1]] += sample.cpu / 1e6
    assert by_comment == pytest.approx({"heavy": 0.6, "light": 0.2}, abs=0.06)


def test_a_junk_line_table_gives_an_unknown_line(spawn):
    child = spawn.profiled(
        with_burn("""
        import random, sys

        def victim(action, argument):
            action(argument)

        field = "co_linetable" if sys.version_info >= (3, 10) else "co_lnotab"
        good = victim.__code__
        generator = random.Random(4)
        for size in range(200):
            junk = bytes(generator.randrange(256) for _ in range(size))
            victim.__code__ = good.replace(**{field: junk})
            victim(burn, 0.001)
        victim.__code__ = good.replace(**{field: b"\\x01"})
        print("ready")
        victim(sys.stdin.readline, -1)
        """),
        options=FAST,
    )
    child.expect("ready")
    frame = stack_when_reading(child)[-1]
    assert (frame["function"], frame["line"]) == ("victim", 0)
    assert Profile.of(child).seconds("cpu", "victim") > 0.1
    child.send()
    child.finish()


NAMES = {
    "größe": "größe",
    "処理_Обработка_معالجة": "処理_Обработка_معالجة",
    "🔥𝒇": "🔥𝒇",
    "<img src=x onerror=alert(1)>": "<img src=x onerror=alert(1)>",
    'a;b 7\nc\r"d\\': 'a;b 7\nc\r"d\\',
    "lone\udc80": None,
    "nul\0end": None,
}


def test_any_name_is_kept_as_text(spawn):
    child = spawn.profiled(f"""
        import sys, threading, types

        class Name(str):
            pass

        def rename(code, name):
            fields = {{"co_name": name, "co_filename": name}}
            if sys.version_info >= (3, 11):
                fields["co_qualname"] = name
            return code.replace(**fields)

        def wait(done):
            done.acquire()

        done = threading.Lock()
        done.acquire()
        for name in {list(NAMES)!a} + ["x" * 100_000]:
            function = types.FunctionType(rename(wait.__code__, name), {{}})
            threading.Thread(target=function, args=(done,), name=name, daemon=True).start()
        print("ready")
        input()
    """)
    child.expect("ready")

    def waiting_rows():
        rows = [row for row in child.threads() if row["state"] == "lock_wait"]
        return len(rows) == len(NAMES) + 1 and rows

    rows = sorted(wait_until(waiting_rows), key=lambda row: row["id"])
    shown = {(row["name"], row["stack"][-1]["function"], row["stack"][-1]["file"]) for row in rows}
    assert {(name, name, name) for name in NAMES.values() if name} < shown
    assert sorted(texts[1][:4] for texts in shown if "\ufffd" in texts[1]) == ["lone", "nul\ufffd"]
    assert all(0 < len(text) < 1000 for texts in shown for text in texts)

    profile = Profile.of(child, seconds=0.1)
    assert {texts[1] for texts in shown} <= {s.frames[-1]["function"] for s in profile.samples}
    folded = child.get("api/v1/profile", format="folded", mode="wall", seconds=0.1).body.decode()
    assert len(folded.splitlines()) == folded.count("\n")
    threads = [stack for stack in parse_folded(folded) if "_bootstrap" in stack[0]]
    assert [len(stack) for stack in threads] == [4] * len(rows)


@pytest.mark.parametrize("running", [False, True])
def test_deep_recursion_keeps_both_ends(spawn, running):
    child = spawn.profiled(f"""
        import gc, sys, threading

        def bottom():
            print("ready")
            while {running}:
                pass
            sys.stdin.readline()

        def descend(depth):
            return descend(depth - 1) if depth else bottom()

        def top():
            descend(50_000)

        gc.disable()  # its marker would be one more frame
        sys.setrecursionlimit(60_000)
        threading.stack_size(512 << 20)
        threading.Thread(target=top, name="deep").start()
    """)
    child.expect("ready")
    mode = "cpu" if running else "wall"
    profile = sample_until(child, lambda p: p.seconds(mode, "bottom") > 0.3)
    stacks = [s.functions for s in profile.samples if "bottom" in s.functions]
    for names in [*stacks, functions_of(thread_named(child, "deep"))]:
        assert (names[3], names[-1], len(names)) == ("top", "bottom", 1001)
        assert names.index("[truncated]") == 500
    assert profile.lost["truncated"] > 0
    assert max(map(len, child.folded(mode=mode))) == 1001


def test_a_stack_as_deep_as_the_default_limit_is_whole(spawn):
    # Long names from many addresses: were each not kept once only, they would not fit.
    child = spawn.profiled("""
        def make(n):
            name = f"f{n:02}" + "_" * 200
            call = "ring[depth % 40](depth - 1) if depth else input(prompt)"
            exec(compile(f"def {name}(depth): return {call}", name + ".py", "exec"), globals())
            return globals()[name]

        prompt = "ready\\n"
        ring = [make(n) for n in range(40)]
        ring[0](980)
    """)
    child.expect("ready")
    names = [frame["function"].rstrip("_") for frame in stack_when_reading(child)]
    assert names == ["<module>", "f00", *(f"f{depth % 40:02}" for depth in range(980, 0, -1))]


def test_collections_show_under_the_line_that_set_them_off(spawn):
    program = with_burn("""
        import gc

        class Slow:
            def __del__(self):
                burn(0.2)

        def collect():
            began = time.thread_time()
            while time.thread_time() < began + 0.4:
                gc.collect()

        def finalize():
            cycle = Slow()
            cycle.me = cycle
            del cycle
            gc.collect()

        kept = [[] for _ in range(200_000)]
        collect()
        finalize()
        burn(0.1)
    """)
    _, profile = record(spawn, program)
    in_collect = [s for s in profile.samples if s.functions == ("<module>", "collect", "[gc]")]
    assert sum(s.cpu for s in in_collect) / 1e6 > 0.9 * profile.seconds("cpu", "collect") > 0.3
    assert {s.functions for s in profile.samples if s.functions[-1] == "burn"} == {
        ("<module>", "finalize", "[gc]", "__del__", "burn"),
        ("<module>", "burn"),
    }


@pytest.mark.skipif(not HAS_GIL, reason="needs a GIL to hand over")
def test_a_collection_is_not_blamed_on_a_thread_that_runs_meanwhile(spawn):
    program = with_burn("""
        import gc, threading

        class Waits:
            def __del__(self):
                other = threading.Thread(target=burn, args=(0.3,), name="other")
                other.start()
                other.join()

        cycle = Waits()
        cycle.me = cycle
        del cycle
        gc.collect()
    """)
    _, profile = record(spawn, program)
    assert profile.seconds("cpu", "burn", "other") > 0.2
    assert profile.seconds("wall", "[gc]", "other") == 0
    assert profile.seconds("wall", "[gc]", "MainThread") > 0.2
