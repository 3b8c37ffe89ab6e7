"""What all integrations share: the ways in, failures, and that nothing counts twice."""

import textwrap

import pytest

from calls import counts
from harness import wait_until

pytestmark = pytest.mark.once

FLASK = """
import flask
app = flask.Flask("shop")
app.add_url_rule("/items/<id>", "item", lambda id: "done")
def get(): assert app.test_client().get("/items/1").text == "done"
"""
COUNTS = """
import json, liveflame, liveflame._control
def counts():
    rows = json.loads(liveflame._control._request("GET", "operations", {}))["operations"]
    return {row["name"]: row["count"] for row in rows}
"""
ITEM = "GET /items/<id>"


def program(*parts):
    return "\n".join(map(textwrap.dedent, parts))


@pytest.mark.parametrize(
    ("before", "after", "env"),
    [
        ("liveflame.serve(port=0)", "", {}),
        ("", "get(); liveflame.serve(port=0)", {}),
        ("", "", {"LIVEFLAME": 1, "LIVEFLAME_PORT": 0}),
    ],
    ids=["serve_first", "serve_last", "variable"],
)
def test_either_may_be_imported_first(spawn, before, after, env):
    parts = "import liveflame", before, FLASK, after, "get(); print('ready'); input()"
    child = spawn.plain(program(*parts), env=env)
    child.expect("ready")
    assert counts(child) == {ITEM: 1}


def test_no_library_is_imported_and_the_option_turns_all_off(spawn):
    listing = "import sys; print([m for m in sys.modules if 'flask' in m or 'django' in m])"
    assert spawn.profiled(listing).finish() == "[]\n"
    parts = FLASK, COUNTS, "get(); print(counts(), hasattr(flask.Flask.__call__, '__wrapped__'))"
    child = spawn.profiled(program(*parts), options=["--integrations=off"])
    assert child.finish() == "{} False\n"


def test_a_program_may_empty_sys_modules_as_pex_does(spawn):
    emptying = """
        import sys
        for name in [name for name in sys.modules if name.startswith("liveflame")]:
            del sys.modules[name]
    """
    child = spawn.profiled(program(emptying, FLASK, "get(); print('ready'); input()"))
    child.expect("ready")
    assert counts(child) == {ITEM: 1}


def test_hooks_can_be_taken_out_and_put_back(spawn):
    steps = """
        from liveflame import _integrations
        original = flask.Flask.__call__.__wrapped__
        _integrations.uninstall()
        get()
        is_hooked = hasattr(flask.Flask.preprocess_request, "__wrapped__")
        print(flask.Flask.__call__ is original, is_hooked, counts())
        _integrations.install()
        get()
        print(counts())
    """
    output = spawn.profiled(program(FLASK, COUNTS, steps)).finish()
    assert output == f"True False {{}}\n{{'{ITEM}': 1}}\n"


def test_a_wrapped_method_still_passes_for_the_function(spawn):
    steps = """
        import copy, inspect, pickle, traceback
        from unittest import mock

        method = flask.Flask.process_response
        assert inspect.isfunction(method) and method.__code__ is method.__wrapped__.__code__
        assert list(inspect.signature(app.process_response).parameters)[-1] == "response"
        assert pickle.loads(pickle.dumps(method)) is method is copy.deepcopy(method)
        mock.create_autospec(flask.Flask, instance=True)({}, None)
        try:
            app({}, None)
        except KeyError:
            print("liveflame/" in traceback.format_exc())
    """
    assert spawn.profiled(program(FLASK, steps)).finish() == "False\n"


def test_a_middleware_or_an_operation_of_the_same_name_counts_nothing_twice(spawn):
    steps = f"""
        import werkzeug.test
        same = liveflame.operation("{ITEM}")
        werkzeug.test.Client(liveflame.WSGIMiddleware(app)).get("/items/1")
        with same:
            get()
        app.view_functions["item"] = same(app.view_functions["item"])
        get()
        app.wsgi_app = liveflame.WSGIMiddleware(app.wsgi_app)
        get()
        print(counts())
    """
    assert spawn.profiled(program(FLASK, COUNTS, steps)).finish() == f"{{'{ITEM}': 4}}\n"


def test_an_asgi_middleware_inside_or_outside_counts_nothing_twice(spawn):
    steps = """
        import asyncio, httpx
        from starlette.applications import Starlette
        from starlette.responses import Response
        from starlette.routing import Route

        def copying(app):
            return lambda scope, receive, send: app(dict(scope), receive, send)

        async def get(app):
            async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
                await client.get("http://localhost/")

        app = Starlette(routes=[Route("/", Response("done"))])
        app.add_middleware(liveflame.ASGIMiddleware)
        app.add_middleware(copying)
        asyncio.run(get(app))
        asyncio.run(get(liveflame.ASGIMiddleware(copying(app))))
        print(counts())
    """
    assert spawn.profiled(program(COUNTS, steps)).finish() == "{'GET /': 2}\n"


def test_a_library_that_is_not_as_we_know_it_turns_only_its_integration_off(spawn):
    libraries = {
        "celery/__init__.py": "__version__ = '99.0'",
        "_pytest/__init__.py": "",
        "_pytest/runner.py": "",
        "tornado/__init__.py": "",
        "tornado/web.py": """
            class Application:
                def add_handlers(self): pass
            class RequestHandler:
                def flush(self): pass
                def _execute(self): return "served"
        """,
    }
    for name, text in libraries.items():
        (spawn.directory / name).parent.mkdir(exist_ok=True)
        (spawn.directory / name).write_text(textwrap.dedent(text))
    steps = """
        import celery, _pytest.runner
        from tornado.web import RequestHandler
        print(RequestHandler()._execute(), hasattr(RequestHandler._execute, "__wrapped__"))
        get()
        print(counts(), *sorted(liveflame.status()["integration_notes"]), sep="\\n")
    """
    assert spawn.profiled(program(FLASK, COUNTS, steps)).finish().splitlines() == [
        "served False",
        f"{{'{ITEM}': 1}}",
        "celery: turned off, because version 99.0 is not known",
        "pytest: turned off, because this version has no runtestprotocol",
        "tornado: turned off, because a hook raised AttributeError",
    ]


def test_a_time_limit_that_strikes_inside_a_hook_reaches_the_program(spawn):
    steps = """
        import signal

        def on_alarm(*arguments):
            raise RuntimeError("time is up")

        class Environ(dict):
            def __contains__(self, key):
                signal.raise_signal(signal.SIGALRM)

        signal.signal(signal.SIGALRM, on_alarm)
        try:
            app(Environ(), None)
        except RuntimeError as error:
            get()
            print(error, counts())
    """
    output = spawn.profiled(program(FLASK, COUNTS, steps)).finish()
    assert output == f"time is up {{'{ITEM}': 1}}\n"


@pytest.mark.once
def test_a_query_that_a_dead_greenlet_never_ends_passes_to_no_other_context(spawn):
    steps = """
        import contextvars, greenlet, threading
        from liveflame._operations._calls import SQLITE, begin_query, wrap

        def begin():
            return begin_query("SELECT 1", SQLITE)

        def abandon():
            kept.append(greenlet.greenlet(wrap(greenlet.getcurrent().switch, begin, None, print)))
            kept[-1].switch()

        kept = []
        for _ in range(50):
            thread = threading.Thread(target=abandon)
            thread.start()
            thread.join()
        kept.clear()
        contexts = [contextvars.Context() for _ in range(1000)]
        print(sum(context.run(begin) is None for context in contexts))
    """
    assert spawn.profiled(steps).readline() == "0"


def test_a_query_is_current_only_in_its_own_task_and_while_it_runs(spawn):
    steps = """
        import asyncio, time
        from liveflame._operations._calls import SQLITE, begin_query

        async def querying():
            run = begin_query("SELECT 1", SQLITE)
            inheritor = asyncio.create_task(inheriting())
            run.leave()
            run = begin_query("SELECT a", SQLITE)
            await inheritor

        async def inheriting():
            print("ready")
            time.sleep(600)

        asyncio.run(querying())
    """
    child = spawn.profiled(steps)
    child.expect("ready")
    stacks = wait_until(lambda: [s for s in child.folded(mode="wall") if "inheriting" in str(s)])
    assert "SELECT" not in str(stacks)
    waits = wait_until(lambda: [s for s in child.folded(mode="tasks") if "SELECT a" in s[-1]])
    assert "querying" in waits[0][-2]
