"""Classes, templates and imports stand among the Python frames."""

import sys
from pathlib import Path

import pytest

from harness import wait_until

LIBRARY = """
import asyncio, threading, time

class View:
    def dispatch(self, work):
        return self.handle(work)

    def handle(self, work):
        def inner():  # so `self` is in a cell
            return self, work()
        return inner()

    async def wait(self):
        await asyncio.Event().wait()

class LibrarysView(View):
    pass

def spin():
    while True:
        sum(range(100))

def sleep():
    time.sleep(1000)

def start(**targets):
    for name, target in targets.items():
        threading.Thread(target=target, name=name, daemon=True).start()
"""


@pytest.fixture
def installed(tmp_path):
    """An `env` in which `library` is an installed package."""
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "library.py").write_text(LIBRARY)
    return {"PYTHONPATH": folder}


def shown(frame):
    name = frame["function"].rpartition(".")[2]
    return f"{frame['context']} {frame['function']}" if "context" in frame else name


def stacks_in(profile):
    """Each sample's frames, outermost first."""
    stacks = []
    for parent, frame in profile["stacks"]:
        stacks.append([*(stacks[parent] if parent >= 0 else ()), profile["frames"][frame]])
    return [stacks[sample["stack"]] for sample in profile["samples"]]


def stacks_with(child, function, **query):
    def find():
        stacks = stacks_in(child.profile(lines="true", **query))
        return [stack for stack in stacks if function in map(shown, stack)]

    return wait_until(find)


def after(name, stack):
    names = [shown(frame) for frame in stack]
    return names[names.index(name) + 1 :]


def contexts_in(stack):
    return [frame for frame in stack if "context" in frame]


def test_the_users_class_stands_before_the_library_methods_that_run_for_it(spawn, installed):
    child = spawn.profiled(
        """
        import dataclasses, library

        class Books(library.View): pass
        class Authors(library.View):
            def override(self):
                self.dispatch(library.sleep)

        @dataclasses.dataclass
        class Order:
            lines: None = dataclasses.field(default_factory=library.sleep)

        def running(): Books().dispatch(library.spin)
        def waiting(): Books().dispatch(lambda: Authors().dispatch(library.sleep))
        def overriding(): Authors().override()
        def librarys(): library.LibrarysView().dispatch(library.sleep)
        def generated(): Order()

        library.start(a=running, b=waiting, c=overriding, d=librarys, e=generated)
        input()
        """,
        env=installed,
    )
    methods = ["dispatch", "handle", "inner"]
    for stack in stacks_with(child, "spin", mode="cpu"):
        assert after("running", stack) == ["class Books", *methods, "spin"]
        (frame,) = contexts_in(stack)
        assert frame["own"] and frame["file"] == stack[-6]["file"]
        assert frame["line"] == (4 if sys.version_info >= (3, 13) else 0)

    def waits_as(function, expected):
        stacks = stacks_with(child, function, mode="wall")
        return [*expected, "sleep"] in [after(function, stack) for stack in stacks]

    nested = ["class Books", *methods, "<lambda>", "class Authors", *methods]
    wait_until(lambda: waits_as("waiting", nested))
    wait_until(lambda: waits_as("overriding", ["override", *methods]))
    wait_until(lambda: waits_as("librarys", methods))
    wait_until(lambda: waits_as("generated", ["class Order", "__init__"]))


def test_a_class_never_gets_the_name_of_one_that_was_at_its_address(spawn, installed):
    child = spawn.profiled(
        """
        import gc, itertools, time, library

        def burn():
            end = time.thread_time() + 0.01
            while time.thread_time() < end: pass
        def first(view): view.dispatch(burn)
        def second(view): view.dispatch(burn)

        gc.freeze()
        names, has_told = {}, False
        for call in itertools.cycle([first, second, second]):
            made = type(call.__name__.title(), (library.View,), {})
            if names.setdefault(id(made), call) is not call and not has_told:
                has_told = print("reused") or True
            call(made())
            time.sleep(0.005)
            del made
            gc.collect()
        """,
        options=["--hz", "1000"],
        env=installed,
    )
    child.expect("reused")

    def pairs():
        stacks = stacks_with(child, "burn", mode="wall")
        return {(shown(s[1]), shown(frame)) for s in stacks for frame in contexts_in(s)}

    right = {("first", "class First"), ("second", "class Second")}
    wait_until(lambda: pairs() >= right and child.status()["samples"] > 40)
    assert pairs() == right


def test_the_module_being_imported_replaces_importlibs_frames(spawn, installed, tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").write_text("from . import cart")
    (tmp_path / "shop/cart.py").write_text("import library; library.spin()")
    child = spawn.profiled("import importlib; importlib.import_module('shop')", env=installed)
    expected = ["<module>", "import shop", "<module>", "import shop.cart", "<module>", "spin"]
    for stack in stacks_with(child, "spin", mode="cpu"):
        assert [shown(frame) for frame in stack] == expected
        assert not any(frame["own"] for frame in contexts_in(stack))


PAGE = "<ul>\n{% for n in 'a' %}\n\n{% include 'row.html' %}{% endfor %}\n</ul>\n"
ROW = "<li>\n{{ CALL }}\n</li>\n"

JINJA = """
import jinja2, library
engine = jinja2.Environment(loader=jinja2.FileSystemLoader("templates"))
engine.get_template("page.html").render(work=library.spin)
"""

DJANGO = """
import django.conf, django.template, library
django.conf.settings.configure()
engine = django.template.Engine(dirs=["templates"])
engine.get_template("page.html").render(django.template.Context({"work": library.spin}))
"""


@pytest.mark.parametrize(
    ("program", "call", "expected"),
    [
        pytest.param(JINJA, "work()", [("page.html", 4), ("row.html", 2)], id="jinja"),
        pytest.param(
            DJANGO,
            "work",
            [("page.html", 2), ("page.html", 4), ("row.html", 2)],
            id="django",
            marks=pytest.mark.once,
        ),
    ],
)
def test_a_template_has_its_own_line_and_source(spawn, installed, program, call, expected):
    folder = spawn.directory / "templates"
    folder.mkdir()
    (folder / "page.html").write_text(PAGE)
    (folder / "row.html").write_text(ROW.replace("CALL", call))
    child = spawn.profiled(program, env=installed)
    for stack in stacks_with(child, "spin", mode="cpu"):
        frames = contexts_in(stack)
        assert [(frame["function"], frame["line"]) for frame in frames] == expected
        assert all(frame["context"] == "template" and frame["own"] for frame in frames)
    assert Path(frames[-1]["file"]).name == "row.html"
    source = child.get("api/v1/source", file=frames[-1]["file"]).ok().json()
    assert source["text"] == ROW.replace("CALL", call).splitlines()


@pytest.mark.once
def test_a_template_never_gets_the_place_of_one_that_was_at_its_address(spawn):
    child = spawn.profiled(
        """
        import django.conf, django.template, gc, itertools, time

        django.conf.settings.configure()
        engine = django.template.Engine()

        def render(name, line):
            origin = django.template.Origin(name, name)
            text = "\\n" * (line - 1) + "{{ work }}"
            page = django.template.Template(text, origin, engine=engine)
            page.render(django.template.Context({"work": lambda: time.sleep(0.005) or ""}))
        def first(): render("à.html", 2)
        def second(): render("é.html", 2)
        def third(): render("é.html", 3)

        gc.freeze()
        for call in itertools.cycle([first, second, third]):
            call()
            gc.collect()
        """,
        options=["--hz", "1000"],
    )

    def places():
        stacks = stacks_with(child, "<lambda>", mode="wall")
        return {(shown(s[1]), f["function"], f["line"]) for s in stacks for f in templates_in(s)}

    def templates_in(stack):
        return [frame for frame in contexts_in(stack) if frame["context"] == "template"]

    right = {("first", "à.html", 2), ("second", "é.html", 2), ("third", "é.html", 3)}
    wait_until(lambda: places() >= right)
    assert places() == right


def test_tasks_in_the_same_frames_keep_their_own_classes(spawn, installed):
    child = spawn.profiled(
        """
        import asyncio, library

        class Books(library.View): pass
        class Authors(library.View): pass

        async def task(view): await view.wait()
        async def main():
            await asyncio.gather(*(task(view()) for view in [Books, Authors, library.View] * 2))

        asyncio.run(main())
        """,
        env=installed,
    )

    def chains():
        return {tuple(after("task", stack)) for stack in stacks_with(child, "task", mode="tasks")}

    waits = ("wait", "wait")
    wait_until(lambda: chains() >= {("class Books", *waits), ("class Authors", *waits), waits})


def test_a_running_task_in_a_wrapper_of_ours_begins_with_what_that_wraps(spawn, installed):
    child = spawn.profiled(
        """
        import asyncio, library, sys
        from liveflame._integrations.integration import Integration

        async def handle(): library.spin()
        Integration("test").around(sys.modules[__name__], "handle", lambda: None)
        asyncio.run(handle())
        """,
        env=installed,
    )
    expected = ["handle", "spin"]
    wait_until(
        lambda: expected in [list(map(shown, s)) for s in stacks_with(child, "spin", mode="tasks")]
    )
