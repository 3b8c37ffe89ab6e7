"""The C extension, loaded at its first use."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

__all__ = ["extension"]


class _LazyExtension:
    """Keeps the module once it has it: a program such as pex later empties `sys.modules`."""

    _module: ModuleType | None = None

    def __getattr__(self, name: str) -> object:
        if not self._module:
            # libwebsockets links the system's OpenSSL. Were that loaded first, an interpreter that
            # brings a newer one could no longer import `ssl`.
            try:
                __import__("_ssl")
            except ImportError:
                pass
            from liveflame._options import defaults_for_c

            module = __import__("liveflame._native", fromlist=["call"])
            module.set_defaults(defaults_for_c())
            self._module = module
        return getattr(self._module, name)


if TYPE_CHECKING:
    from liveflame import _native as extension
else:
    extension = _LazyExtension()
