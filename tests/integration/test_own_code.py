"""Code that is the user's though its file does not show it."""

import sys

import pytest

from harness import Api, wait_until

pytestmark = pytest.mark.once

SHOP = """
import framework

class Books(framework.View):
    pass

def sell():
    Books().dispatch()
"""

FRAMEWORK = """
import time

class View:
    def dispatch(self):
        time.sleep(1000)
"""

# Stands in for a server: only its name matters.
SERVER = "import shop; shop.sell()"

STUB = "#!/usr/bin/python3\nimport sys\nfrom shop import sell\nsys.exit(sell())\n"


def owners(child, function):
    """Whether each frame is the user's, once `function` has been seen."""

    def find():
        frames = child.profile(mode="wall")["frames"]
        found = {frame["function"].rpartition(".")[2]: frame["own"] for frame in frames}
        return function in found and found

    return wait_until(find)


@pytest.mark.parametrize(
    ("words", "env", "installer", "is_own"),
    [
        pytest.param(["-m", "shop"], {}, None, True, id="module"),
        pytest.param(["-um", "shop", "-m", "framework"], {}, None, True, id="joined flags"),
        pytest.param(["bin/shop"], {}, None, True, id="console script"),
        pytest.param(["-m", "daphne", "-v", "shop.asgi:app"], {}, None, True, id="server"),
        pytest.param(["run.py"], {"DJANGO_SETTINGS_MODULE": "shop.conf"}, None, True, id="django"),
        pytest.param(["run.py"], {}, "pip", True, id="from a folder"),
        pytest.param(["run.py"], {}, "conda", False, id="conda's"),
        pytest.param(["-m", "daphne", "--name", "shop"], {}, None, False, id="option's value"),
        pytest.param(["-m", "daphne", "-b", "shop://", "-S", "shop:A"], {}, None, False, id="URL"),
    ],
)
def test_an_installed_application_is_the_users(spawn, words, env, installer, is_own):
    files = {
        "site-packages/shop/__init__.py": SHOP,
        "site-packages/shop/__main__.py": SERVER,
        "site-packages/framework.py": FRAMEWORK,
        "site-packages/daphne.py": SERVER,
        "bin/shop": STUB,
        "run.py": SERVER,
    }
    if installer:
        info = "site-packages/shop-1.0.dist-info"
        files[f"{info}/direct_url.json"] = '{"dir_info": {}, "url": "file:///src"}'
        files[f"{info}/INSTALLER"] = installer
        files[f"{info}/RECORD"] = "../../bin/shop,,\nshop/__init__.py,sha256=0,1\n"
    for name, text in files.items():
        (spawn.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (spawn.directory / name).write_text(text)
    env = {**env, "PYTHONPATH": spawn.directory / "site-packages"}
    child = spawn.cli("run", "--port", "0", "--", sys.executable, *words, env=env)
    found = owners(child, "dispatch")
    assert (found["sell"], found.get("Books", False), found["dispatch"]) == (is_own, is_own, False)
    assert child.status()["command"] in ("shop", "daphne", "run.py")


@pytest.mark.slow
def test_what_joblib_has_pickled_is_the_users(spawn):
    child = spawn.profiled(
        """
        import joblib, json, time

        class Encoder(json.JSONEncoder):
            pass

        def job():
            Encoder(default=lambda _: time.sleep(1000)).encode(object())

        joblib.Parallel(n_jobs=2)(joblib.delayed(job)() for _ in range(2))
        """
    )
    found = owners(child, "iterencode")
    assert (found["job"], found["Encoder"], found["iterencode"]) == (True, True, False)


@pytest.mark.slow
def test_a_notebooks_cells_have_names_and_source(spawn):
    cells = [
        "def before():\n    while True:\n        sum(range(100))",
        "import liveflame; print(liveflame.serve(port=0).url)",
        "import threading\nthreading.Thread(target=lambda: before(), daemon=True).start()",
    ]
    notebook = spawn.plain(
        """
        import sys
        from jupyter_client.manager import start_new_kernel

        manager, client = start_new_kernel()
        for cell in sys.argv[1:]:
            client.execute_interactive(cell)
        input()
        manager.shutdown_kernel(now=True)
        """,
        *cells,
        env={"IPYTHONDIR": spawn.directory, "JUPYTER_RUNTIME_DIR": spawn.directory},
    )
    kernel = Api(notebook.readline())
    try:
        assert owners(kernel, "before")["before"]
        frames = kernel.profile(mode="wall")["frames"]
        files = {frame["function"]: frame["file"] for frame in frames}
        assert files["before"] == "Cell In[1]"
        for number in (1, 3):
            source = kernel.get("api/v1/source", file=f"Cell In[{number}]").ok().json()
            assert (source["text"], source["changed"]) == (cells[number - 1].splitlines(), False)
    finally:
        notebook.send()
        notebook.wait()
