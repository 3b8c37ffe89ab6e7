"""The start-up check of the interpreter's internal layouts."""

import sys

import pytest

from loops import listing

BEFORE_START = {
    "nothing": "",
    "asyncio": "import asyncio",
    "replaced functions": "import _thread as t; t.allocate_lock = lambda f=t.allocate_lock: f()",
    "a switch interval": "sys.setswitchinterval(0.000123)",
    "a frozen heap": "import gc; gc.freeze()",
}


@pytest.mark.parametrize("before", BEFORE_START)
def test_every_check_passes(spawn, before):
    child = spawn.plain(f"""
        import sys, threading, liveflame
        {BEFORE_START[before]}
        liveflame.start()
        print(liveflame.status()["layout_note"])
    """)
    assert child.finish() == "None\n"


def test_the_check_leaves_a_running_loop_in_place(spawn):
    child = spawn.plain("""
        import asyncio, liveflame

        async def main():
            loop = asyncio.get_running_loop()
            liveflame.start()
            print(liveflame.status()["layout_note"], asyncio.get_running_loop() is loop)

        asyncio.run(main())
    """)
    assert child.finish() == "None True\n"


@pytest.mark.skipif(sys.version_info < (3, 13), reason="it publishes no offsets to falsify")
def test_a_feature_whose_check_fails_is_off_and_the_status_says_why(spawn):
    child = spawn.plain("""
        import asyncio, ctypes, sys, liveflame

        # _PyRuntime begins with the offsets that it publishes. One is that of `sys.modules`.
        ctypes.pythonapi.PyInterpreterState_Main.restype = ctypes.c_size_t
        interpreter = ctypes.pythonapi.PyInterpreterState_Main()
        published = (ctypes.c_uint64 * 16).in_dll(ctypes.pythonapi, "_PyRuntime")
        for index, offset in list(enumerate(published))[8:]:
            if ctypes.c_size_t.from_address(interpreter + offset).value == id(sys.modules):
                published[index] += 8

        async def main():
            with liveflame.serve(port=0):
                liveflame.start()
                print("ready")
                input()

        asyncio.run(main())
    """)
    child.expect("ready")
    note = child.status()["layout_note"]
    assert note.endswith("Turned off: asyncio's tasks and blocked loops.")
    assert note.startswith(f"Python {sys.version.split()[0]} ")
    assert listing(child)["total"] == 0
    assert "main" in [frame["function"] for frame in child.threads()[0]["stack"]]
    child.send()
    child.finish()
