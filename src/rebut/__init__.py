"""Rebut makes AI agents argue about a decision, and holds them to rules.

The names here and in `rebut.testing` are the public interface. They load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rebut.api.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("rebut")
    # `from rebut import cli` asks here before it looks for the submodule.
    if name == "__all__" or not (name.startswith("_") or import_module("importlib.util").find_spec(f"rebut.{name}")):
        public = import_module("rebut.api.public")
        if name == "__all__" or name in public.__all__:
            return getattr(public, name)
    raise AttributeError(f"module 'rebut' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
