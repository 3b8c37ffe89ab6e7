"""liveflame in a real ipykernel, driven as Jupyter drives it."""

import json

import pytest

from harness import Api
from launching import free_port
from loops import findings

pytestmark = [pytest.mark.once, pytest.mark.slow]

CLIENT = """
import json, sys
from jupyter_client.manager import KernelManager

manager = KernelManager(transport="ipc", ip="kernel")
manager.start_kernel()
client = manager.client()
client.start_channels()
client.wait_for_ready(60)
for line in sys.stdin:
    reply = client.execute_interactive(json.loads(line), output_hook=lambda message: None)
    print(reply["content"].get("evalue", "ok"))
manager.shutdown_kernel(now=True)
"""
COMPUTE = """\
import time
def crunch():
    until = time.thread_time() + 0.6
    while time.thread_time() < until: sum(range(1000))
crunch()
"""


def test_cells_have_names_and_source_and_can_be_run_again(spawn):
    folders = dict.fromkeys(("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"), spawn.directory)
    notebook = spawn.plain(CLIENT, env=folders)
    port = free_port()
    api = Api(f"http://127.0.0.1:{port}/")
    serving = f"import liveflame; server = liveflame.serve(port={port})"
    try:
        for cell in (serving, COMPUTE, serving):
            notebook.send(json.dumps(cell))
            notebook.expect("ok")
        assert "loop_blocked" not in [each["kind"] for each in findings(api)]
        (file,) = {each["file"] for each in api.profile()["frames"] if each["function"] == "crunch"}
        assert "In[2]" in file
        assert "sum(range(1000))" in api.get("api/v1/source", file=file).ok().body.decode()
    finally:
        notebook.process.stdin.close()  # the kernel is in a session of its own
        notebook.wait()
