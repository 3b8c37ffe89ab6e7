"""What the kernel or the host takes away gives a fallback or a message, never silence."""

import platform

import pytest

from harness import wait_until
from profiles import Profile, thread_named, with_burn

# The program is profiled after its `setup`, and prints its rest's length, status and profile.
PROGRAM = """
        import ctypes, json, os, resource, struct, liveflame

        def deny(action, *calls, everywhere=False):
            rules = [(0x20, 0, 0, 0)]  # load the call's number
            for call in calls:
                rules += [(0x15, 0, 1, call), (0x06, 0, 0, action)]
            rules.append((0x06, 0, 0, 0x7FFF0000))
            code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *r) for r in rules))
            program = struct.pack("HP", len(rules), ctypes.addressof(code))
            prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
            assert prctl(38, word(1), word(0), word(0), word(0)) == 0  # no new privileges
            seccomp = 317 if os.uname().machine == "x86_64" else 277
            assert ctypes.CDLL(None).syscall(*map(word, (seccomp, 1, everywhere)), program) == 0

        def use_up_descriptors():
            resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))
            try:
                while True:
                    os.dup(0)
            except OSError:
                pass

        def work():
            burn(0.4)

        def rest():
            began = time.monotonic()
            time.sleep(0.3)
            print(time.monotonic() - began)

        {setup}
        liveflame.start()
        {later}
        rest()
        work()
        print(json.dumps(liveflame.status()))
        print(liveflame.export("json", mode="all").decode().replace("\\n", ""))
"""

CALLS = {
    "x86_64": {"readv": 310, "writev": 311, "timer_create": 222, "pipe2": 293, "close_range": 436},
    "aarch64": {"readv": 270, "writev": 271, "timer_create": 107, "pipe2": 59, "close_range": 436},
}[platform.machine()]
REFUSE, KILL = 0x00050001, 0x80000000


def denying(action, *names, everywhere=False):
    return f"deny({action}, *{[CALLS[name] for name in names]}, everywhere={everywhere})"


def once(*values):
    return pytest.param(*values, marks=pytest.mark.once)


# Each way to read runs on every interpreter, but each reason to fall back on it need not.
@pytest.mark.parametrize(
    ("setup", "later", "capture", "note"),
    [
        (denying(REFUSE, "writev"), "", "timer", None),
        (denying(REFUSE, "readv", "writev"), "", "timer", "through a pipe"),
        once("", denying(REFUSE, "readv", "writev", everywhere=True), "timer", "through a pipe"),
        once(denying(KILL, "readv", "writev", "close_range"), "", "timer", "through a pipe"),
        once(denying(KILL, "timer_create"), "", "read", "refused some threads a timer"),
        once("resource.setrlimit(resource.RLIMIT_SIGPENDING, (0, 0))", "", "read", "ulimit -i"),
        once("", "use_up_descriptors()", "timer", None),
        once("liveflame.serve(port=0)", "os.closerange(3, 1024)", "timer", None),
        ("liveflame.serve(port=0, capture='read')", "", "read", None),
    ],
    ids=[
        "vm_write refused",
        "both refused",
        "both refused later",
        "seccomp kills",
        "seccomp kills for timers",
        "no timers left",
        "no descriptors left",
        "every descriptor closed",
        "read by choice",
    ],
)
@pytest.mark.heavy
def test_the_profile_is_still_right(spawn, setup, later, capture, note):
    child = spawn.plain(with_burn(PROGRAM.format(setup=setup, later=later)))
    rested, status = child.read_json(), child.read_json()
    profile = Profile(child.read_json())
    assert status["capture"] == capture
    assert note in status["capture_note"] if note else status["capture_note"] is None
    assert (status["lost"]["no_timer"] > 0) == (capture == "read" and note is not None)
    assert profile.seconds("cpu", "work") == pytest.approx(0.4, abs=0.08)
    assert 0.3 - 0.08 <= profile.seconds("wall", "rest") <= rested + 0.08
    child.finish()


@pytest.mark.once
def test_with_no_way_to_read_memory_the_start_says_so(spawn):
    setup = denying(REFUSE, "readv", "writev", "pipe2")
    child = spawn.plain(with_burn(PROGRAM.format(setup=setup, later="")))
    assert child.wait() == 1
    assert "neither with process_vm_readv nor through a pipe" in child.stderr.splitlines()[-1]


@pytest.mark.once
def test_serving_without_descriptors_is_an_error_that_names_them(spawn):
    setup = "liveflame.status(); use_up_descriptors(); liveflame.serve(port=0)"
    child = spawn.plain(with_burn(PROGRAM.format(setup=setup, later="")))
    assert child.wait() == 1
    assert "Too many open files" in child.stderr.splitlines()[-1]


@pytest.mark.once
def test_a_service_that_drops_its_rights_is_still_profiled(spawn):
    # This is what setuid does to /proc, and it needs no root.
    child = spawn.profiled(
        with_burn("""
        import ctypes, os, threading

        ctypes.CDLL(None).prctl(4, ctypes.c_ulong(0))
        if os.getuid() == 0:
            os.setuid(65534)
        burn(0.3)
        threading.Thread(target=time.sleep, args=(1000,), name="later").start()
        input("ready\\n")
        """)
    )
    child.expect("ready")
    wait_until(lambda: thread_named(child, "later")["state"] == "waiting")
    # The main thread's file may be open from before.
    wait_until(lambda: thread_named(child, "MainThread")["state"] in ("waiting", "io_wait"))
    assert thread_named(child, "MainThread")["stack"][0]["function"] == "<module>"
    assert Profile.of(child).seconds("cpu", "burn") == pytest.approx(0.3, abs=0.05)
