"""Learns routes, jobs, queries, tests and traces from the libraries that the program imports.

Each library has a file here, whose `HOOKS` name the modules to hook, with a function for each.
`ROUTES` are likewise, but only name a request, so the middlewares need them too. Neither the file
nor the library is imported until the program imports the library.
"""

from __future__ import annotations

import sys

from liveflame._integrations import imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from liveflame._integrations.integration import Integration

# By the package to import: its file here, and its major versions that are known.
_LIBRARIES = {
    "aiohttp": ("aiohttp", range(3, 4)),
    "asyncpg": ("asyncpg", range(1)),
    "celery": ("celery", range(4, 6)),
    "django": ("django", range(3, 7)),
    "fastapi": ("fastapi", range(2)),
    "flask": ("flask", range(1, 4)),
    "IPython": ("ipython", range(7, 10)),
    "opentelemetry.context": ("opentelemetry", range(1, 2)),
    "psycopg": ("psycopg", range(3, 4)),
    "_pytest": ("pytest", range(6, 10)),
    "rq": ("rq", range(1, 4)),
    "sqlalchemy": ("sqlalchemy", range(1, 3)),
    "starlette": ("starlette", range(2)),
    "tornado": ("tornado", range(6, 7)),
    "werkzeug": ("werkzeug", range(1, 4)),
}

_wanted: set[str] = set()
_integrations: dict[str, Integration] = {}
_own_modules: dict[str, ModuleType] = {}
_options = {"integrations": True}


def configure(is_on: object) -> None:
    """Apply the option `integrations`."""
    _options["integrations"] = bool(is_on)
    if is_on:
        install()
    elif "HOOKS" in _wanted:
        uninstall()


def install() -> None:
    """Hook the libraries, now or as they are imported, unless the option is off."""
    if _options["integrations"]:
        _integrate(True)
        _want("HOOKS")


def follow_routes() -> None:
    """What the middlewares need, with or without the profiler."""
    _want("ROUTES")


def uninstall() -> None:
    """Undo `install`. What the middlewares need stays."""
    _integrate(False)
    has_middlewares = "ROUTES" in _wanted
    _wanted.clear()
    while _integrations:
        _integrations.popitem()[1].turn_off()
    if has_middlewares:
        follow_routes()


def _integrate(is_on: bool) -> None:
    """Importing liveflame loads no extension."""
    name = "liveflame._operations._calls"
    (_own_modules.get(name) or __import__(name, fromlist=["integrate"])).integrate(is_on)


def _want(table: str) -> None:
    if table not in _wanted:
        _wanted.add(table)
        loaded = sys.modules.copy().items()
        _own_modules.update(each for each in loaded if each[0].partition(".")[0] == "liveflame")
        for package in _LIBRARIES:
            imports.when_imported(package, _on_import)
    imports.catch_up()


def _on_import(package: ModuleType) -> None:
    if not _wanted or package.__name__ not in _LIBRARIES:
        return
    name, versions = _LIBRARIES[package.__name__]
    try:
        # A program such as pex empties `sys.modules`, and leaves us off its path.
        for own_name, module in _own_modules.items():
            sys.modules.setdefault(own_name, module)
        from liveflame._integrations.integration import Integration
    except ImportError:  # our files are gone, or the interpreter is exiting
        return
    integration = _integrations.setdefault(name, Integration(name))
    try:
        integration.check_version(package, versions)
        __import__(f"{__name__}.{name}")
        ours = vars(sys.modules[f"{__name__}.{name}"])
        for table in ("ROUTES", "HOOKS") if "HOOKS" in _wanted else ("ROUTES",):
            integration.follow(ours.get(table, {}))
    except Exception as error:
        integration.fail(error)
